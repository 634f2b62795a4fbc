use std::fmt;

use throng_link::LinkError;

use crate::Fingerprint;

/// What a [`Client`](crate::Client) cannot do. A lost connection is no error: the client mends it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The builder was given something that cannot work.
    #[error("cannot start the client: {0}")]
    Settings(String),
    /// Each gateway was tried once, and none took the client.
    #[error("cannot connect to any gateway: {}", list(.0))]
    Unreachable(Vec<Failure>),
    /// The event is beyond a limit of the protocol. It was not sent, and took no sequence number.
    #[error("cannot send the event: {0}")]
    InvalidEvent(String),
    /// The client's folder cannot be read or written. It names the file and the cause.
    #[error("{0}")]
    Storage(String),
    /// A moving query was refused, or cannot go on.
    #[error("the moving query cannot run: {0}")]
    Query(String),
    /// The client was closed before the verdict came. The event may or may not have arrived.
    #[error("the client was closed before the event was acknowledged")]
    Closed,
}

/// What went wrong with one gateway.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// The gateway's address, as `HOST:PORT`.
    pub address: String,
    /// What happened there.
    pub cause: Cause,
}

/// Why a connection could not be made, or was lost.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// Nothing came back in time: the gateway or the network is down.
    #[error("no answer")]
    NoAnswer,
    /// Something answered, but not with the pinned certificate.
    #[error("its certificate has the fingerprint {found}, but {expected} was expected")]
    #[non_exhaustive]
    WrongFingerprint {
        /// The fingerprint that the client was given.
        expected: Fingerprint,
        /// The fingerprint of the certificate that was shown.
        found: Fingerprint,
    },
    /// No trusted authority vouches for its certificate.
    #[error("its certificate is not trusted: {0}")]
    Untrusted(String),
    /// The token is missing, wrong, expired or revoked. The gateway's words say which.
    #[error("{0}")]
    Unauthorized(String),
    /// The gateway and this library have no version of the protocol in common.
    #[error("{}", LinkError::WrongVersion)]
    WrongVersion,
    /// The gateway is at a limit, or is being drained.
    #[error("it takes no more connections")]
    Refused,
    /// Events went unacknowledged for too long.
    #[error("it stopped acknowledging events")]
    Stalled,
    /// Anything else, in words for people. A later release may give such a case a variant of its own.
    #[error("{0}")]
    Other(String),
}

impl Cause {
    pub(crate) fn of(error: LinkError) -> Self {
        match error {
            LinkError::NoAnswer => Cause::NoAnswer,
            LinkError::WrongFingerprint { expected, found } => Cause::WrongFingerprint { expected, found },
            LinkError::Untrusted(why) => Cause::Untrusted(why),
            LinkError::Unauthorized(why) => Cause::Unauthorized(why),
            LinkError::WrongVersion => Cause::WrongVersion,
            LinkError::Refused => Cause::Refused,
            other => Cause::Other(other.to_string()),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.address, self.cause)
    }
}

fn list(failures: &[Failure]) -> String {
    failures.iter().map(Failure::to_string).collect::<Vec<_>>().join("; ")
}
