//! The files and databases that tables are read from, and that sinks write to.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toml::Spanned;

use crate::files::fault;
use crate::{Error, Repository};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Storage {
    File(PathBuf),
    /// PostgreSQL, by its name under `[databases]`.
    Database(String, Login),
}

/// `[databases.NAME]`. It has one of `url` and `url_env`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Login {
    pub url: Option<String>,
    pub url_env: Option<String>,
    pub password_env: Option<String>,
}

impl Repository {
    /// A path of the settings, which is relative to the repository.
    pub fn path(&self, relative: &Path) -> PathBuf {
        self.home.as_deref().filter(|home| *home != Path::new(".")).unwrap_or(Path::new("")).join(relative)
    }

    pub(crate) fn check_storage(&self) -> Result<(), Error> {
        for (name, login) in &self.settings.databases {
            if login.url.as_deref().is_some_and(holds_password) {
                let what = format!(
                    "the URL of the database `{name}` holds a password; put that in an environment variable, and name \
                     the variable in `password_env`"
                );
                return Err(self.settings_file.refuse_key(&["databases", name.get_ref(), "url"], what));
            } else if login.url.is_some() == login.url_env.is_some() {
                let message = "a database has one of `url` and `url_env`".to_owned();
                return Err(fault(&self.settings_file, name.span(), message, None));
            }
        }
        self.check_connectors()?;
        self.check_tables()
    }

    pub(crate) fn storage(
        &self,
        entry: Range<usize>,
        file: Option<&Path>,
        database: Option<&Spanned<String>>,
    ) -> Result<Option<Storage>, Error> {
        let Some(name) = database else { return Ok(file.map(|file| Storage::File(self.path(file)))) };
        let databases = &self.settings.databases;
        match databases.get(name) {
            _ if file.is_some() => {
                Err(fault(&self.settings_file, entry, "give `file` or `database`, not both".to_owned(), None))
            }
            Some(login) => Ok(Some(Storage::Database(name.get_ref().clone(), login.clone()))),
            None if name.get_ref().contains("://") => {
                let what = "`database` takes the name of a section [databases.NAME], not a URL".to_owned();
                Err(self.settings_file.refuse_at(name.span(), what))
            }
            None => {
                let known = databases.keys().map(|name| name.get_ref().as_str());
                Err(Error::unknown("", "database", name.get_ref(), known).at(&self.settings_file, name.span()))
            }
        }
    }
}

fn holds_password(url: &str) -> bool {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    rest.contains("password=") || rest.rsplit_once('@').is_some_and(|(user, _)| user.contains(':'))
}
