use std::time::Duration;

use throng_client::Failure;
use throng_link::WireError;

use crate::{MAX_RECORDED, Outcome};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// `name` is that of the field or the argument.
    #[error("{name} is {value}, but must be {expected}")]
    Invalid { name: &'static str, value: String, expected: String },
    #[error("cannot record {0} events: the limit is {MAX_RECORDED}")]
    TooManyToRecord(u128),
    /// No gateway could be reached at the start, or there is none.
    #[error(transparent)]
    Client(#[from] throng_client::Error),
    /// The simulation was cut short. `outcome` is what it had done by then.
    #[error("the gateways stopped answering after {} nodes had connected and {} of {} events were acknowledged{}",
        outcome.connected, outcome.acked, outcome.sent, list(failures))]
    GatewaysLost { failures: Vec<Failure>, outcome: Box<Outcome> },
    #[error("cannot read the events: {0}")]
    Input(String),
    /// It does not show the line, which may be a secret with one letter wrong.
    #[error("{file}, line {line}: this is not a token, as `throng token issue` prints them")]
    NotAToken { file: String, line: u64 },
    #[error("{0} has no tokens")]
    NoTokens(String),
    #[error("{file} has no token for the node {id:?}; `throng token issue` makes one")]
    NoTokenFor { file: String, id: String },
    #[error("cannot make a token: {0}")]
    Issue(WireError),
}

/// Refuses a value for which `holds` is false.
pub(crate) fn require(
    holds: bool,
    name: &'static str,
    value: impl std::fmt::Debug,
    expected: impl Into<String>,
) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Invalid { name, value: format!("{value:?}"), expected: expected.into() }) }
}

pub(crate) fn require_span(name: &'static str, span: Duration) -> Result<(), Error> {
    require((MIN_SPAN..=MAX_SPAN).contains(&span), name, span, "1 ms to 3650 days")
}

fn list(failures: &[Failure]) -> String {
    failures.iter().map(|failure| format!("; {failure}")).collect()
}

/// The resolution of event time.
const MIN_SPAN: Duration = Duration::from_millis(1);

/// As good as forever, and far from overflowing a clock.
const MAX_SPAN: Duration = Duration::from_secs(3_650 * 86_400);
