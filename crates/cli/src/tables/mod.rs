//! Reads the reference tables that rules join against.

mod origin;
mod source;

pub use origin::database;
pub use source::Source;

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use throng_epl::StreamId;
use throng_formats::Sheet;
use throng_model::{Field, Row, Type};
use throng_repo::{Repository, Rules, Storage, Table};

use crate::rules::Planned;
use crate::terminal::described;
use origin::Origin;

/// Reads each table once, for its columns and for its rows. A pipe could not be read twice.
pub struct Tables<'a> {
    repository: &'a Repository,
    /// Those that were read for their columns, by name.
    sheets: HashMap<String, Sheet>,
}

/// The rows of a table at one time.
pub struct Contents {
    pub stream: StreamId,
    pub rows: Row,
    /// A line for each kind of row or value that was skipped or mended.
    pub notes: Vec<String>,
}

impl<'a> Tables<'a> {
    pub fn new(repository: &'a Repository) -> Self {
        Tables { repository, sheets: HashMap::new() }
    }

    pub fn rules(&mut self, choice: &throng_repo::Choice) -> Result<Rules> {
        Ok(self.repository.rules_inferring(choice, &mut |table| self.infer(table))?)
    }

    pub fn infer(&mut self, table: &Table) -> Result<Vec<Field>, String> {
        let origin = Origin::new(self.repository, table);
        // The live commands come here on a thread of tokio's, where a database cannot be read.
        let read = std::thread::scope(|scope| scope.spawn(|| origin.read(None)).join());
        let mut sheet =
            read.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map_err(|error| match table.storage {
                Storage::File(_) => described(&error),
                Storage::Database(..) => format!(
                    "{}\nTo check and plan rules without the database, declare `columns` in [tables.{}].",
                    described(&error),
                    table.name
                ),
            })?;
        let mut fields = sheet.infer(&table.name).fields;
        // Rules that name fences must still pass once the last fence has been removed.
        if self.holds_fences(table) && fields.iter().all(|field| field.ty == Type::Geometry) {
            fields.insert(0, Field { name: "name".into(), ty: Type::String });
        }
        self.sheets.insert(table.name.clone(), sheet);
        Ok(fields)
    }

    /// With the table's name before each note.
    pub fn contents(&mut self, source: &Source) -> Result<Contents> {
        let name = source.name();
        let mut contents = source.contents(self.sheets.remove(name)).with_context(|| format!("the table `{name}`"))?;
        contents.notes.iter_mut().for_each(|note| *note = format!("{name}: {note}"));
        Ok(contents)
    }

    /// Of the tables that the running statements read.
    pub fn for_replay(mut self, Planned { rules, plan, .. }: &Planned) -> Result<Vec<Contents>> {
        let read: HashSet<_> = plan.running().flat_map(|(_, step)| step.statement.reads()).collect();
        let sources = Source::all(self.repository, rules);
        sources.iter().filter(|source| read.contains(&source.stream)).map(|source| self.contents(source)).collect()
    }

    fn holds_fences(&self, table: &Table) -> bool {
        let Storage::File(path) = &table.storage else { return false };
        let fences = self.repository.path(&self.repository.settings.console.fences).canonicalize();
        fences.is_ok_and(|fences| path.canonicalize().is_ok_and(|path| path == fences))
    }
}
