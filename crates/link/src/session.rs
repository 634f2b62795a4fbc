use std::io;
use std::sync::Arc;
use std::time::Duration;

use quinn::{Connection, ConnectionError, ReadError, RecvStream, SendStream, TransportErrorCode, WriteError};
use rustls::AlertDescription;

use crate::stream::{StreamError, read_frame};
use crate::transport::Close;
use crate::wire::{Frame, Kind};
use crate::{Batch, Downward, Fingerprint, Interests, Receipt, Request, WireError, tls};

/// A mobile node's connection to a gateway that has welcomed it. Dropping it closes the connection.
#[derive(Debug)]
pub struct Session {
    pub writer: Writer,
    pub reader: Reader,
    /// The gateway's, as it sent its welcome.
    pub clock: i64,
    pub takes_queries: bool,
}

/// Its calls wait while the gateway is not reading. If one is cancelled, the session must be dropped.
#[derive(Debug)]
pub struct Writer(SendStream);

#[derive(Debug)]
pub struct Reader {
    stream: RecvStream,
    connection: Connection,
}

/// Why a session could not be opened, or has ended.
#[derive(Clone, Debug, thiserror::Error)]
pub enum LinkError {
    #[error("no answer")]
    NoAnswer,
    #[error("its certificate has the fingerprint {found}, but {expected} was expected")]
    WrongFingerprint { expected: Fingerprint, found: Fingerprint },
    #[error("its certificate is not trusted: {0}")]
    Untrusted(String),
    #[error("its name cannot be resolved: {0}")]
    Unresolved(String),
    #[error("{0}")]
    Unauthorized(String),
    #[error("it does not speak this version of the protocol, {}", tls::ALPN)]
    WrongVersion,
    #[error("it takes no more connections")]
    Refused,
    #[error("it has restarted, or forgotten the connection")]
    Reset,
    #[error("it closed the connection: {0}")]
    Closed(String),
    #[error("the protocol was broken: {0}")]
    Malformed(#[from] WireError),
    #[error("cannot open a UDP socket: {0}")]
    Socket(Arc<io::Error>),
    #[error("the connection failed: {0}")]
    Transport(String),
}

impl Session {
    pub(crate) async fn open(connection: Connection, hello: &[u8]) -> Result<Session, LinkError> {
        let (mut send, mut receive) = connection.open_bi().await?;
        send.write_all(hello).await?;
        let (clock, takes_queries) = read_frame(&mut receive, |_| Duration::ZERO).await?.welcome()?;
        Ok(Session { writer: Writer(send), reader: Reader { stream: receive, connection }, clock, takes_queries })
    }
}

impl Writer {
    pub async fn events(&mut self, batch: &Batch) -> Result<(), LinkError> {
        Ok(self.0.write_all(&batch.bytes).await?)
    }

    pub async fn interests(&mut self, interests: &Interests) -> Result<(), LinkError> {
        Ok(self.0.write_all(&Frame::encode_interests(Kind::Interests, interests)?).await?)
    }

    pub async fn receipts(&mut self, receipts: &[Receipt]) -> Result<(), LinkError> {
        Ok(self.0.write_all(&Frame::encode_receipts(receipts)).await?)
    }

    /// About the moving query of this number.
    pub async fn request(&mut self, number: u64, request: &Request) -> Result<(), LinkError> {
        Ok(self.0.write_all(&Frame::encode_request(number, request)?).await?)
    }

    /// The gateway then sends the verdicts that are due, and ends the session.
    pub fn finish(&mut self) {
        // It fails only if the session has ended.
        self.0.finish().ok();
    }
}

impl Reader {
    /// If it is cancelled, the session must be dropped.
    pub async fn next(&mut self) -> Result<Downward, LinkError> {
        Ok(read_frame(&mut self.stream, |_| Duration::ZERO).await?.downward()?)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.connection.close(Close::Done.into(), b"");
    }
}

impl From<ConnectionError> for LinkError {
    fn from(error: ConnectionError) -> Self {
        let no_protocol = TransportErrorCode::crypto(AlertDescription::NoApplicationProtocol.into());
        match error {
            ConnectionError::TimedOut => LinkError::NoAnswer,
            ConnectionError::Reset => LinkError::Reset,
            ConnectionError::VersionMismatch => LinkError::WrongVersion,
            ConnectionError::TransportError(error) if error.code == no_protocol => LinkError::WrongVersion,
            ConnectionError::ConnectionClosed(close) if close.error_code == no_protocol => LinkError::WrongVersion,
            ConnectionError::ConnectionClosed(close) if close.error_code == TransportErrorCode::CONNECTION_REFUSED => {
                LinkError::Refused
            }
            ConnectionError::TransportError(ref error)
                if let Some(why) = error.reason.strip_prefix(BAD_CERTIFICATE) =>
            {
                LinkError::Untrusted(why.to_owned())
            }
            ConnectionError::ApplicationClosed(close) if close.error_code == Close::Unauthorized.into() => {
                LinkError::Unauthorized(String::from_utf8_lossy(&close.reason).into_owned())
            }
            ConnectionError::ApplicationClosed(close) => LinkError::Closed(close.to_string()),
            error => LinkError::Transport(error.to_string()),
        }
    }
}

impl From<WriteError> for LinkError {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::ConnectionLost(error) => error.into(),
            error => LinkError::Transport(error.to_string()),
        }
    }
}

impl From<StreamError> for LinkError {
    fn from(error: StreamError) -> Self {
        match error {
            StreamError::Finished => LinkError::Closed("it takes no more events".to_owned()),
            StreamError::Lost(ReadError::ConnectionLost(error)) => error.into(),
            StreamError::Lost(error) => LinkError::Transport(error.to_string()),
            StreamError::Malformed(error) => error.into(),
        }
    }
}

/// QUIC passes only text on from a failed handshake.
const BAD_CERTIFICATE: &str = "invalid peer certificate: ";
