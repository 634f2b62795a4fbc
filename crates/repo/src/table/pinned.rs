//! The tables of a copy of a repository, fixed so that those who open the copy need not reach the sources.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Table;
use crate::files::{Files, parse_toml, write};
use crate::{Error, Repository, Storage};

#[derive(Serialize, Deserialize)]
struct Pinned {
    tables: Vec<Table>,
}

impl Repository {
    /// Adds to a copy that `copy_to` wrote.
    pub fn pin_tables(copy: &Path, mut tables: Vec<Table>) -> Result<(), Error> {
        for table in &mut tables {
            if let Storage::File(path) = &mut table.storage {
                *path = std::path::absolute(&path).map_err(|cause| Error::Io { path: path.clone(), cause })?;
            }
        }
        let path = copy.join(FILE);
        let text = toml::to_string(&Pinned { tables });
        write(&path, text.map_err(|cause| Error::File { path: path.clone(), what: cause.to_string() })?)
    }
}

pub fn read_pinned(copy: &Path) -> Result<Vec<Table>, Error> {
    let Some(file) = Files::Folder(copy.to_owned()).read(FILE)? else { return Ok(Vec::new()) };
    parse_toml(&file).map(|Pinned { tables }| tables)
}

const FILE: &str = "tables.toml";
