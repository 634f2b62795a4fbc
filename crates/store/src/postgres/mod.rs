//! PostgreSQL.

mod server;
mod tls;
mod writer;

pub use server::Server;
pub(crate) use writer::PostgresWriter;

use std::time::Duration;

use futures_util::TryStreamExt;
use throng_formats::Sheet;
use throng_model::{Type, Value};
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::types::Type as Native;
use tokio_postgres::{Client, SimpleQueryMessage};

use crate::database::quote;
use crate::{Error, Query};

/// One connection, which works only during a call.
struct Session {
    client: Client,
    runtime: Runtime,
}

impl Session {
    fn open(server: &Server) -> Result<Self, Error> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let tls = tls::connector(&server.trust)?;
        let (client, connection) = within(&runtime, LONGEST_CONNECT, async { Ok(server.config.connect(tls).await?) })?;
        runtime.spawn(connection);
        Ok(Session { client, runtime })
    }
}

fn within<T>(runtime: &Runtime, limit: Duration, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    runtime.block_on(async { tokio::time::timeout(limit, work).await.map_err(|_| Error::Timeout(limit))? })
}

/// Values come as text, the one form that every type has.
pub(crate) fn read(server: &Server, query: Query, limit: Duration) -> Result<Sheet, Error> {
    let sql = match query {
        Query::Table(table) => format!("select * from {}", qualified(table)),
        Query::Sql(sql) => sql.to_owned(),
    };
    let Session { client, runtime } = Session::open(server)?;
    within(&runtime, limit, async {
        let settings = format!(
            "begin read only; set local timezone = 'UTC'; set local datestyle = 'ISO'; \
             set local extra_float_digits = 3; set local statement_timeout = {}",
            limit.as_millis()
        );
        client.batch_execute(&settings).await?;
        // This also refuses a text of several statements.
        let statement = client.prepare(&sql).await?;
        let columns = statement.columns();
        if columns.is_empty() {
            return Err(Error::NotAQuery);
        }
        let mut sheet = Sheet::new(columns.iter().map(|c| (c.name().to_owned(), Some(type_of(c.type_())))));
        let mut messages = std::pin::pin!(client.simple_query_raw(&sql).await?);
        while let Some(message) = messages.try_next().await? {
            if let SimpleQueryMessage::Row(row) = message {
                let cell = |column| row.try_get(column).map(|text| text.map_or(Value::Null, Value::from));
                sheet.push((0..columns.len()).map(cell).collect::<Result<_, _>>()?)?;
            }
        }
        client.batch_execute("rollback").await?;
        Ok(sheet)
    })
}

fn type_of(native: &Native) -> Type {
    match *native {
        Native::BOOL => Type::Bool,
        Native::INT2 | Native::INT4 | Native::INT8 | Native::TIMESTAMP | Native::TIMESTAMPTZ => Type::Long,
        Native::FLOAT4 | Native::FLOAT8 | Native::NUMERIC => Type::Double,
        _ => Type::String,
    }
}

fn qualified(table: &str) -> String {
    table.splitn(2, '.').map(quote).collect::<Vec<_>>().join(".")
}

/// With the handshake and the login. A server that sleeps when idle takes some seconds to wake.
const LONGEST_CONNECT: Duration = Duration::from_secs(15);
