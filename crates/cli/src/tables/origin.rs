use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail};
use throng_formats::{Container, Sheet};
use throng_model::Schema;
use throng_repo::{Repository, Storage, Table};
use throng_store::{Database, Query, Server};

/// The file or the database of one table.
#[derive(Clone)]
pub struct Origin {
    pub table: Table,
    /// What the paths in a URL are relative to.
    folder: PathBuf,
}

/// The size and the date of each file.
pub type Stamp = Vec<(u64, SystemTime)>;

impl Origin {
    pub fn new(repository: &Repository, table: &Table) -> Self {
        Origin { table: table.clone(), folder: repository.path(Path::new("")) }
    }

    pub fn read(&self, expected: Option<&Schema>) -> Result<Sheet> {
        let Table { name, storage, table, query, optional, .. } = &self.table;
        if let Storage::File(path) = storage {
            if *optional && path.try_exists().is_ok_and(|exists| !exists) {
                return Ok(Sheet::absent(path));
            }
            match Container::of(path)? {
                Container::Sqlite => {}
                _ if query.is_some() => bail!("{} is not an SQLite database, so it takes no `query`", path.display()),
                Container::Text => return Ok(Sheet::read(path, expected)?),
                Container::Gtfs if table == name => {
                    let hint = |error| anyhow!("{error}\nRules read the parts of a feed as `{name}_stops` and so on.");
                    return Sheet::read_gtfs(path, table).map_err(hint);
                }
                Container::Gtfs => return Ok(Sheet::read_gtfs(path, table)?),
            }
        }
        let database = database(storage, &self.folder)?;
        database.read(query.as_deref().map_or(Query::Table(table), Query::Sql)).map_err(|e| anyhow!("{database}: {e}"))
    }

    pub fn place(&self) -> String {
        match &self.table.storage {
            Storage::File(path) => path.display().to_string(),
            Storage::Database(name, _) => format!("the database `{name}`"),
        }
    }

    /// None for a database, whose answer may change with the time alone.
    pub fn stamp(&self) -> Option<Stamp> {
        let Storage::File(path) = &self.table.storage else { return None };
        let mut files = match Container::of(path).ok()? {
            Container::Sqlite => return None,
            _ if path.is_dir() => fs::read_dir(path).ok()?.flatten().map(|entry| entry.path()).collect(),
            _ => vec![path.clone()],
        };
        files.sort();
        files.iter().map(|file| file.metadata().and_then(|about| Ok((about.len(), about.modified()?))).ok()).collect()
    }
}

/// Takes what the settings leave to the environment.
pub fn database(storage: &Storage, folder: &Path) -> Result<Database> {
    let (name, login) = match storage {
        Storage::File(path) => return Ok(Database::Sqlite(path.clone())),
        Storage::Database(name, login) => (name, login),
    };
    // The key is named and not its value, in case somebody wrote the secret itself there.
    let variable = |key: &str, variable: &String| {
        let unset = || anyhow!("the environment variable that `{key}` names in [databases.{name}] is not set");
        env::var_os(variable).ok_or_else(unset)
    };
    let url = match &login.url_env {
        Some(url_env) => variable("url_env", url_env)?.to_string_lossy().into_owned(),
        None => login.url.clone().unwrap_or_default(),
    };
    let mut server = Server::parse(&url, folder).with_context(|| format!("the database `{name}`"))?;
    if let Some(password_env) = &login.password_env {
        server.set_password(variable("password_env", password_env)?.as_encoded_bytes());
    }
    Ok(Database::Postgres(Box::new(server)))
}
