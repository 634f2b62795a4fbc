use throng_client::Failure;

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

fn list(failures: &[Failure]) -> String {
    failures.iter().map(|failure| format!("; {failure}")).collect()
}
