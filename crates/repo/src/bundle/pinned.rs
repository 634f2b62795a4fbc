//! The tables of a bundle, fixed so that those who open it need not reach the sources to learn the columns.

use std::path::{Path, PathBuf, absolute};

use serde::{Deserialize, Serialize};

use super::Bundle;
use crate::files::parse_toml;
use crate::{Error, Repository, Storage, Table};

/// Part of the bundle's format, and so are the fields of `Table`.
#[derive(Serialize, Deserialize)]
struct Pinned {
    #[serde(default)]
    tables: Vec<Table>,
}

impl Bundle {
    /// Takes the tables that the rules of `repository` read, in place of any that were pinned before.
    pub fn pin_tables(&mut self, repository: &Repository, mut tables: Vec<Table>) {
        if tables.is_empty() {
            self.entries.remove(FILE);
            return;
        }
        tables.sort_by(|a, b| a.name.cmp(&b.name));
        move_files(&mut tables, |path| portable(repository, path));
        let text = toml::to_string(&Pinned { tables }).expect("TOML holds any table whose path is UTF-8");
        self.entries.insert(FILE.to_owned(), text.as_bytes().into());
    }

    pub(super) fn pinned_tables(&self, opener: &Repository) -> Result<Vec<Table>, Error> {
        let Pinned { mut tables } = parse_toml(&self.generated(FILE)?)?;
        move_files(&mut tables, |path| opener.path(path));
        Ok(tables)
    }
}

fn move_files(tables: &mut [Table], to: impl Fn(&Path) -> PathBuf) {
    for table in tables {
        if let Storage::File(path) = &mut table.storage {
            *path = to(path);
        }
    }
}

/// Relative to the repository if it is reached from there, and else absolute. Always UTF-8.
fn portable(repository: &Repository, path: &Path) -> PathBuf {
    let path = absolute(path).unwrap_or_else(|_| path.to_owned());
    let roots = [absolute(repository.path(Path::new("."))).ok(), repository.folder().ok()];
    let inside = roots.iter().flatten().find_map(|root| path.strip_prefix(root).ok());
    inside.unwrap_or(&path).to_string_lossy().into_owned().into()
}

const FILE: &str = "tables.toml";
