use std::time::Duration;

use throng_model::Value;
use tokio_postgres::types::{ToSql, Type as Native};

use super::{Server, Session, qualified, within};
use crate::Error;
use crate::sink::{Failure, Inserter, Kind, Layout, Record};

/// Sends a batch as one statement, with an array for each column.
pub(crate) struct PostgresWriter {
    session: Session,
    insert: String,
    kinds: Vec<Kind>,
}

impl PostgresWriter {
    pub fn open(server: &Server, layout: &Layout) -> Result<Self, Error> {
        let (session, table) = (Session::open(server)?, qualified(&layout.table));
        let kinds: Vec<_> = layout.columns.iter().map(|column| column.kind).collect();
        let arrays = kinds.iter().zip(1..).map(|(&kind, number)| format!("${number}::{}[]", type_name(kind)));
        let insert = layout.insert(&table, &format!("select * from unnest({})", Vec::from_iter(arrays).join(", ")));
        within(&session.runtime, LONGEST_WRITE, async {
            // Asking first spares a user whose table is ready the right to create one.
            let sql = "select attname::text from pg_attribute where attrelid = to_regclass($1) and not attisdropped";
            let rows = session.client.query_typed(sql, &[(&table, Native::TEXT)]).await?;
            let present: Vec<String> = rows.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?;
            let has = |name: &str| present.iter().any(|other| other == name);
            for sql in layout.preparation(&table, !present.is_empty(), has, type_name)? {
                session.client.batch_execute(&sql).await?;
            }
            Ok(())
        })?;
        let mut writer = PostgresWriter { session, insert, kinds };
        // A batch of nothing shows whether the table's types and key suit the stream.
        writer.write(&[])?;
        Ok(writer)
    }

    fn write(&mut self, records: &[Record]) -> Result<u64, Error> {
        let arrays: Vec<_> = self.kinds.iter().enumerate().map(|(place, &kind)| array(records, place, kind)).collect();
        let parameters: Vec<_> = arrays.iter().map(|(array, native)| (&**array, native.clone())).collect();
        let Session { client, runtime } = &self.session;
        within(runtime, LONGEST_WRITE, async { Ok(client.execute_typed(&self.insert, &parameters).await?) })
    }
}

impl Inserter for PostgresWriter {
    fn insert(&mut self, records: &[Record]) -> Result<u64, Failure> {
        self.write(records).map_err(|error| {
            let code = if let Error::Postgres(error) = &error { error.code() } else { None };
            match code.is_some_and(|code| ABOUT_A_ROW.iter().any(|class| code.code().starts_with(class))) {
                true => Failure::Refused(error.to_string()),
                false => Failure::Away(error.to_string()),
            }
        })
    }
}

fn array(records: &[Record], place: usize, kind: Kind) -> (Box<dyn ToSql + Sync + '_>, Native) {
    let cells = records.iter().map(|record| &record[place]);
    match kind {
        Kind::Bool => {
            let truths = cells.map(|cell| if let Value::Bool(b) = cell { Some(*b) } else { None });
            (Box::new(Vec::from_iter(truths)), Native::BOOL_ARRAY)
        }
        Kind::Whole => {
            let numbers = cells.map(|cell| if let Value::Int(n) = cell { Some(*n) } else { None });
            (Box::new(Vec::from_iter(numbers)), Native::INT8_ARRAY)
        }
        Kind::Double => (Box::new(Vec::from_iter(cells.map(Value::as_f64))), Native::FLOAT8_ARRAY),
        Kind::Text | Kind::Json => {
            let texts = cells.map(|cell| if let Value::Text(text) = cell { Some(text.as_str()) } else { None });
            (Box::new(Vec::from_iter(texts)), Native::TEXT_ARRAY)
        }
    }
}

fn type_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Bool => "boolean",
        Kind::Whole => "bigint",
        Kind::Double => "double precision",
        Kind::Text => "text",
        Kind::Json => "jsonb",
    }
}

/// The classes of SQLSTATE for bad data, a broken constraint, a value past a limit, and a trigger's exception.
const ABOUT_A_ROW: [&str; 4] = ["22", "23", "54", "P0"];

/// A batch takes milliseconds. One that takes this long is tried again on a new connection.
const LONGEST_WRITE: Duration = Duration::from_secs(20);
