use std::fmt;
use std::sync::Arc;

use throng_model::Schema;

use super::{Destination, Event, Failure, Layout, Record, Writer, Written};
use crate::postgres::PostgresWriter;
use crate::sqlite::SqliteWriter;
use crate::{Database, Error};

/// A table of a database, as a sink's destination.
pub struct Table {
    database: Database,
    name: String,
}

pub(crate) trait Inserter {
    /// Stores all or none. Says how many were new.
    fn insert(&mut self, records: &[Record]) -> Result<u64, Failure>;
}

struct Connection {
    layout: Layout,
    inserter: Box<dyn Inserter>,
}

impl Table {
    /// Fails only for names that the database cannot have. It does not connect.
    pub fn new(database: Database, name: &str, schema: &Arc<Schema>) -> Result<Self, Error> {
        Layout::new(&database, name, schema.clone())?;
        Ok(Table { database, name: name.to_owned() })
    }

    fn connect(&self, schema: &Arc<Schema>) -> Result<Connection, Error> {
        let layout = Layout::new(&self.database, &self.name, schema.clone())?;
        let inserter: Box<dyn Inserter> = match &self.database {
            Database::Sqlite(path) => Box::new(SqliteWriter::open(path, &layout)?),
            Database::Postgres(server) => Box::new(PostgresWriter::open(server, &layout)?),
        };
        Ok(Connection { layout, inserter })
    }
}

impl Destination for Table {
    fn open(&self, schema: &Arc<Schema>) -> Result<Box<dyn Writer>, String> {
        Ok(Box::new(self.connect(schema).map_err(|error| error.to_string())?))
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.database.fmt(f)
    }
}

impl Writer for Connection {
    fn write(&mut self, events: &[Event]) -> Result<Written, Failure> {
        let mut altered = 0;
        let record = |Event { id, at, row }: &Event| {
            let mut is_altered = false;
            let record = self.layout.record(id, *at, row, &mut is_altered);
            altered += u64::from(is_altered);
            record
        };
        let records: Vec<_> = events.iter().map(record).collect();
        Ok(Written { repeats: (events.len() as u64).saturating_sub(self.inserter.insert(&records)?), altered })
    }
}
