use std::ops::Range;

use throng_engine::Message;
use throng_epl::{Program, StreamId, StreamKind};
use throng_model::Time;
use throng_slicing::wire::TableState;
use tracing::{info, warn};

use crate::versions::{Version, Versions};

/// The reference tables, in the one gateway that reads them.
pub struct Tables {
    tables: Vec<(StreamId, Versions, TableState)>,
    /// Until the present epoch has been sent the versions in force at its start.
    pub opening: bool,
}

/// What came of reading a table's source.
#[derive(Debug)]
pub enum Reading {
    /// With a line for each kind of row that was skipped or mended.
    Changed(Version, Vec<String>),
    Unchanged,
    Failed(String),
}

impl Tables {
    pub fn new(program: &Program) -> Self {
        let table = |stream| {
            (stream, Versions::new(stream), TableState { name: program.name(stream).to_owned(), ..Default::default() })
        };
        let references = (0..program.streams.len()).filter(|&id| program.streams[id].kind == StreamKind::Reference);
        Tables { tables: references.map(table).collect(), opening: true }
    }

    pub fn states(&self) -> Vec<TableState> {
        self.tables.iter().map(|(.., state)| state.clone()).collect()
    }

    /// Rules must not run before this, as they would take a table that is not there yet for an empty one.
    pub fn are_ready(&self) -> bool {
        self.tables.iter().all(|(_, versions, _)| !versions.is_empty())
    }

    pub fn take(&mut self, stream: StreamId, reading: Reading, at: Time) {
        let Some((_, versions, state)) = self.tables.iter_mut().find(|(of, ..)| *of == stream) else { return };
        let last_fault = std::mem::take(&mut state.fault);
        match reading {
            Reading::Changed(version, notes) => {
                (state.rows, state.versions) = (version.rows().len() as u64, state.versions + 1);
                state.since = versions.add(version, at);
                info!(table = state.name, rows = state.rows, since = state.since, "logged a version");
                state.notes = notes;
            }
            Reading::Unchanged => {}
            Reading::Failed(fault) => {
                if fault != last_fault {
                    let effect = if versions.is_empty() { "results wait" } else { "its last version stays in force" };
                    warn!("the table {} cannot be read, so {effect}: {fault}", state.name);
                }
                state.fault = fault;
            }
        }
    }

    /// The versions to send in this span, in order.
    pub fn during(&mut self, span: Range<Time>) -> Vec<Message> {
        let opens = std::mem::take(&mut self.opening);
        let mut due: Vec<_> = self.tables.iter().flat_map(|(_, all, _)| all.during(span.clone(), opens)).collect();
        due.sort_by(|a, b| a.order.cmp(&b.order));
        due
    }

    pub fn forget(&mut self, before: Time) {
        self.tables.iter_mut().for_each(|(_, versions, state)| state.forgotten += versions.forget(before));
    }
}
