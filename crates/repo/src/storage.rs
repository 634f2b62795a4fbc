//! The files and databases that tables are read from, and that sinks write to.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use throng_epl::{Program, StreamId};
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

/// Stores a stream in a table.
#[derive(Clone, Debug, PartialEq)]
pub struct Sink {
    pub name: String,
    pub stream: StreamId,
    pub storage: Storage,
    pub table: String,
}

/// `[sinks.NAME]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SinkEntry {
    stream: Spanned<String>,
    file: Option<PathBuf>,
    database: Option<Spanned<String>>,
    table: Option<String>,
}

impl Repository {
    /// Each sink by name, or why these rules cannot feed it.
    pub fn sinks(&self, program: &Program) -> Vec<(&str, Result<Sink, Error>)> {
        let sink = |name: &Spanned<String>, entry: &SinkEntry| {
            let wanted = entry.stream.get_ref();
            let Some((stream, _)) = program.printable().find(|(_, name)| name == wanted) else {
                let unknown = Error::unknown("", "stream", wanted, program.printable().map(|(_, name)| name));
                return Err(unknown.at(&self.settings_file, entry.stream.span()));
            };
            let (storage, name) = (self.sink_storage(name, entry)?, name.get_ref().clone());
            Ok(Sink { stream, storage, table: entry.table.clone().unwrap_or_else(|| name.clone()), name })
        };
        self.settings.sinks.iter().map(|(name, entry)| (name.get_ref().as_str(), sink(name, entry))).collect()
    }

    pub fn has_sinks(&self) -> bool {
        !self.settings.sinks.is_empty()
    }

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
        for (name, entry) in &self.settings.sinks {
            let plain = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
            if name.get_ref().is_empty() || !name.get_ref().chars().all(plain) {
                let message = "a sink's name has only letters, digits, `_` and `-`".to_owned();
                let help = "`table` may give its table any name".to_owned();
                return Err(fault(&self.settings_file, name.span(), message, Some(help)));
            }
            self.sink_storage(name, entry)?;
        }
        self.check_tables()
    }

    fn sink_storage(&self, name: &Spanned<String>, entry: &SinkEntry) -> Result<Storage, Error> {
        let message = "a sink needs a `file` for SQLite, or a `database`";
        self.storage(name.span(), entry.file.as_deref(), entry.database.as_ref())?
            .ok_or_else(|| fault(&self.settings_file, name.span(), message.to_owned(), None))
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
