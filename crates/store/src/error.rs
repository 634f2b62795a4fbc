use std::time::Duration;

/// Why a database cannot be read or written. Its text never holds a password.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the URL cannot be used: {0}")]
    Url(String),
    #[error("{0}")]
    Sqlite(#[from] rusqlite::Error),
    #[error("{}", describe(.0))]
    Postgres(tokio_postgres::Error),
    #[error("TLS cannot be set up: {0}")]
    Tls(String),
    #[error("{0}")]
    Io(#[from] std::io::Error),
    #[error("there was no answer within the limit of {} s", .0.as_secs())]
    Timeout(Duration),
    #[error("the query must be one statement that gives rows and changes nothing")]
    NotAQuery,
    #[error("it has no table `{wanted}`; it has {}", if known.is_empty() { "none".into() } else { known.join(", ") })]
    NoTable { wanted: String, known: Vec<String> },
    #[error("{0}")]
    Rows(#[from] throng_formats::Cause),
    #[error("the name `{name}` {why}")]
    Name { name: String, why: &'static str },
    #[error("the table `{0}` exists, but has no column `_id`; give the sink a table of its own")]
    Occupied(String),
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        Error::Postgres(error)
    }
}

/// The library's own text gives only the kind of error.
pub(crate) fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}
