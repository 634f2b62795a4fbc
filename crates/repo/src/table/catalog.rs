use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use throng_epl::{Checked, Diagnostic, Module, Program, SourceFile, Unknown, check};
use throng_model::{Schema, nearest_name};

use super::entry::Refresh;
use super::{Column, Expected, Infer, Table};
use crate::files::{Files, fault};
use crate::{Choice, Error, Repository, Storage};

/// All the tables that some rules could read. Where several places tell of one, the choice comes first, then
/// `throng.toml`, then the networks, then the folder `tables/`.
pub struct Catalog<'a> {
    repository: &'a Repository,
    choice: &'a Choice,
    expected: BTreeMap<String, Expected>,
    /// Those in `tables/`. A bundle has their names, and the deployment's folder their content.
    files: Vec<(String, PathBuf)>,
}

impl<'a> Catalog<'a> {
    pub fn new(repository: &'a Repository, choice: &'a Choice) -> Result<Self, Error> {
        let files = table_files(&repository.files, FOLDER)?.into_iter();
        let files = files.map(|(name, file)| (name, repository.path(Path::new(&file))));
        Ok(Catalog { repository, choice, expected: BTreeMap::new(), files: files.collect() })
    }

    /// Takes the tables of a network. Their names get the module's prefix, as those of its streams do.
    pub fn expect(&mut self, tables: Vec<(String, Expected)>, module: &mut Module) -> Result<(), Error> {
        for (written, expected) in tables {
            module.own_tables.push(written.clone());
            let name = module.table_name(&written);
            if self.choice.is_confined && expected.file.as_ref().is_some_and(|file| self.is_set(file)) {
                return Err(Error::Table { name, cause: "to choose its file takes the right to `change`".into() });
            } else if self.expected.insert(name.clone(), expected.clone()).is_some_and(|other| other != expected) {
                let cause = "two networks describe it differently; give one a `prefix` where it is used".to_owned();
                return Err(Error::Table { name, cause });
            }
        }
        Ok(())
    }

    /// Checks rules together with the tables that they read, and touches no other table.
    ///
    /// The checker itself says which those are: each is an unknown stream until it is declared.
    pub fn check(
        &self,
        files: &[SourceFile],
        modules: &mut [Module],
        infer: Infer,
    ) -> Result<(Checked, Vec<Table>), Error> {
        let mut tables: Vec<Table> = Vec::new();
        loop {
            let (mut checked, known) = (check(files, modules, throng_engine::eval::fold), tables.len());
            for diagnostic in checked.diagnostics.iter_mut().filter(|fault| fault.unknown == Some(Unknown::Stream)) {
                let span = diagnostic.span;
                let written = files[span.file].text[span.start..span.end].trim_matches('`');
                let module = modules.iter().find(|module| module.files.contains(&span.file));
                let name = &*module.map_or(written.to_owned(), |module| module.table_name(written));
                if tables.iter().any(|table| table.name == name) {
                    continue;
                } else if let Some(table) = self.table(name)? {
                    tables.push(with_columns(table, infer)?);
                } else if let Some(near) = nearest_name(name, self.names()) {
                    diagnostic.help = Some(format!("did you mean the table `{near}`?"));
                }
            }
            if tables.len() == known {
                if let Some(clash) = checked.program.as_ref().and_then(|program| self.clash(program, &tables)) {
                    checked = Checked { program: None, diagnostics: vec![clash], ..checked };
                }
                return Ok((checked, tables));
            }
            modules[0].tables.extend(tables[known..].iter().map(|table| {
                let fields = table.columns.iter().map(|Column(field)| field.clone()).collect();
                Arc::new(Schema { name: table.name.clone(), fields })
            }));
        }
    }

    /// A stream with the name of a table would hide it.
    fn clash(&self, program: &Program, read: &[Table]) -> Option<Diagnostic> {
        let unread = self.names().filter(|name| read.iter().all(|table| table.name != *name));
        let stream = &program.streams[unread.filter_map(|name| program.stream_named(name)).min()?];
        let message = format!("`{}` is a reference table, which rules cannot write or declare", stream.schema.name);
        Some(Diagnostic::error(stream.span, message).with_help("rename the table or the stream"))
    }

    /// The names that `table` knows, but for parts.
    fn names(&self) -> impl Iterator<Item = &str> {
        let declared = self.repository.settings.tables.keys().map(|name| name.get_ref()).chain(self.expected.keys());
        declared.chain(self.choice.tables.iter().chain(&self.files).map(|(name, _)| name)).map(String::as_str)
    }

    /// The table that rules know by this name, if there is one. `FEED_PART` is a part of a source that holds several.
    fn table(&self, name: &str) -> Result<Option<Table>, Error> {
        let Repository { pinned_tables, settings, settings_file, .. } = self.repository;
        if let Some(pinned) = pinned_tables.iter().find(|table| table.name == name) {
            return Ok(Some(pinned.clone()));
        }
        let entry = settings.tables.get(name).cloned().unwrap_or_default();
        let expected = self.expected.get(name).cloned().unwrap_or_default();
        let parts = name.rmatch_indices('_').map(|(at, _)| (&name[..at], &name[at + 1..]));
        for (whole, part) in [(name, name)].into_iter().chain(parts) {
            let Some(storage) = self.storage(whole)? else { continue };
            if whole != name && !matches!(&storage, Storage::File(path) if may_hold_several(path)) {
                continue;
            }
            let usual = if matches!(storage, Storage::File(_)) { FILE_REFRESH } else { DATABASE_REFRESH };
            let refresh = self.refresh(name).or(self.refresh(whole));
            return Ok(Some(Table {
                name: name.to_owned(),
                storage,
                table: entry.table.or(expected.table).unwrap_or_else(|| part.to_owned()),
                // A file that is given for the time being stands for the whole answer of a query.
                query: entry.query.filter(|_| self.given(name).is_none()),
                columns: if entry.columns.0.is_empty() { expected.columns.0 } else { entry.columns.0 },
                refresh: refresh.map_or(Some(usual), |Refresh(period)| period),
                optional: expected.optional && self.given(name).is_none(),
                headings: expected.headings,
            }));
        }
        let lack = format!("it has no `file` and no `database`, and is not in {FOLDER}/");
        match settings.tables.get_key_value(name) {
            Some((key, _)) => Err(fault(settings_file, key.span(), format!("the table `{name}`: {lack}"), None)),
            None if self.expected.contains_key(name) => Err(Error::Table {
                name: name.to_owned(),
                cause: format!("{lack}; `--table {name}=FILE` gives it one"),
            }),
            None => Ok(None),
        }
    }

    fn refresh(&self, name: &str) -> Option<Refresh> {
        let set = self.repository.settings.tables.get(name).and_then(|entry| entry.refresh);
        set.or_else(|| self.expected.get(name)?.refresh)
    }

    /// The file that the choice names for a table, directly or as the value of a parameter.
    fn given(&self, name: &str) -> Option<PathBuf> {
        let by_parameter =
            || self.expected.get(name)?.file.as_ref().filter(|file| self.is_set(file)).map(PathBuf::from);
        self.choice.tables.iter().rfind(|(of, _)| of == name).map(|(_, file)| file.clone()).or_else(by_parameter)
    }

    fn is_set(&self, file: &str) -> bool {
        self.choice.set.iter().any(|(_, value)| value == file)
    }

    fn storage(&self, name: &str) -> Result<Option<Storage>, Error> {
        if let Some(file) = self.given(name) {
            return Ok(Some(Storage::File(file)));
        } else if let Some((key, entry)) = self.repository.settings.tables.get_key_value(name)
            && let Some(storage) =
                self.repository.storage(key.span(), entry.file.as_deref(), entry.database.as_ref())?
        {
            return Ok(Some(storage));
        } else if let Some(file) = self.expected.get(name).and_then(|expected| expected.file.as_ref()) {
            return Ok(Some(Storage::File(self.repository.path(Path::new(file)))));
        }
        let mut files = self.files.iter().filter(|(of, _)| of == name).map(|(_, path)| path.clone());
        match (files.next(), files.next()) {
            (Some(path), Some(other)) => {
                let what = format!("this and {} would both be the table `{name}`; rename one", other.display());
                Err(Error::File { path, what })
            }
            (path, _) => Ok(path.map(Storage::File)),
        }
    }
}

/// The tables in a folder: the name of each, and its path among the files.
pub fn table_files(files: &Files, folder: &str) -> Result<Vec<(String, String)>, Error> {
    let table = |file: String| {
        let relative = format!("{folder}/{file}");
        let unpacked = file.strip_suffix(".gz").unwrap_or(&file);
        let stem = match unpacked.rsplit_once('.') {
            _ if files.is_folder(&relative) => &file,
            Some((stem, extension)) if !is_among(extension, &NOT_TABLES) && !file.ends_with('~') => stem,
            Some(_) => return None,
            None => unpacked,
        };
        Some((stem.replace(|c: char| !c.is_alphanumeric(), "_"), relative))
    };
    Ok(files.list(folder)?.into_iter().filter_map(table).collect())
}

fn with_columns(mut table: Table, infer: Infer) -> Result<Table, Error> {
    if table.columns.is_empty() {
        let fields = infer(&table).map_err(|cause| Error::Table { name: table.name.clone(), cause })?;
        table.columns = fields.into_iter().map(Column).collect();
    }
    Ok(table)
}

fn may_hold_several(path: &Path) -> bool {
    let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
    path.is_dir() || is_among(extension, &["zip", "sqlite", "sqlite3", "db"])
}

/// SQLite keeps `NAME.db-wal` and the like beside a database.
fn is_among(extension: &str, known: &[&str]) -> bool {
    let last = extension.rsplit('-').next().unwrap_or(extension);
    known.iter().any(|known| known.eq_ignore_ascii_case(last))
}

const FOLDER: &str = "tables";

/// What lies beside a table under its name: notes, GDAL's side files, and the leavings of editors, downloads and SQLite.
const NOT_TABLES: [&str; 13] =
    ["md", "csvt", "prj", "qmd", "bak", "orig", "tmp", "new", "part", "swp", "wal", "shm", "journal"];

/// A file that has not changed costs one look at its size and date.
const FILE_REFRESH: i64 = 10_000;
const DATABASE_REFRESH: i64 = 60_000;
