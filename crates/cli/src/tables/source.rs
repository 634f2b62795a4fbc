use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use throng_epl::StreamId;
use throng_formats::Sheet;
use throng_model::{Row, Schema};
use throng_repo::{Repository, Rules, Table};

use super::Contents;
use super::origin::{Origin, Stamp};
use crate::terminal::{brief, described};

/// A reference table that rules read, with its columns settled.
#[derive(Clone)]
pub struct Source {
    pub(super) stream: StreamId,
    schema: Arc<Schema>,
    origin: Origin,
    /// Of its files, when it was last refreshed.
    stamp: Option<Stamp>,
}

impl Source {
    pub fn all(repository: &Repository, rules: &Rules) -> Vec<Source> {
        let source = |(stream, table): &(StreamId, Table)| {
            let schema = rules.program.streams[*stream].schema.clone();
            Source { stream: *stream, schema, origin: Origin::new(repository, table), stamp: None }
        };
        rules.tables.iter().map(source).collect()
    }

    pub fn name(&self) -> &str {
        &self.schema.name
    }

    pub fn table(&self) -> &Table {
        &self.origin.table
    }

    /// Whether it is known to be as it was when it was last refreshed.
    pub fn is_current(&self) -> bool {
        self.stamp.is_some() && self.stamp == self.origin.stamp()
    }

    /// Reads it, unless that has just been done.
    pub(super) fn contents(&self, read: Option<Sheet>) -> Result<Contents> {
        let (mut schema, headings) = (Schema::clone(&self.schema), &self.table().headings);
        for field in &mut schema.fields {
            field.name = headings.get(&field.name).unwrap_or(&field.name).clone();
        }
        let sheet = read.map_or_else(|| self.origin.read(Some(&schema)), Ok)?;
        headings.values().try_for_each(|heading| sheet.require(heading)).with_context(|| self.origin.place())?;
        let (rows, summary) = sheet.conform(&schema).with_context(|| self.origin.place())?;
        Ok(Contents { stream: self.stream, rows, notes: summary.to_string().lines().map(str::to_owned).collect() })
    }
}

impl throng_gateway::Source for Source {
    fn stream(&self) -> StreamId {
        self.stream
    }

    fn period(&self) -> Option<Duration> {
        self.table().refresh.map(|millis| Duration::from_millis(millis as u64))
    }

    fn read(&mut self) -> Result<Option<(Row, Vec<String>)>, String> {
        if self.is_current() {
            return Ok(None);
        }
        let stamp = self.origin.stamp();
        self.stamp = None;
        let Contents { rows, notes, .. } = self.contents(None).map_err(|error| brief(&described(&error)))?;
        if stamp != self.origin.stamp() {
            return Err(format!("{} changed while it was read", self.origin.place()));
        }
        // A second change within the grain of the file system's clock would leave the same date.
        self.stamp = stamp.filter(|files| files.iter().all(|(_, date)| date.elapsed().is_ok_and(|age| age > GRAIN)));
        Ok(Some((rows, notes.iter().take(MAX_NOTES).map(|note| brief(note)).collect())))
    }
}

/// FAT has the coarsest.
const GRAIN: Duration = Duration::from_secs(2);

/// For `status`, to which each goes twice a second.
const MAX_NOTES: usize = 5;
