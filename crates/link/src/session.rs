use std::io;
use std::sync::Arc;

use quinn::{Connection, ConnectionError, ReadError, RecvStream, SendStream, TransportErrorCode, WriteError};
use rustls::AlertDescription;

use crate::stream::{StreamError, read_frame};
use crate::transport::Close;
use crate::{Ack, Batch, Fingerprint, WireError, tls};

/// A mobile node's connection to a gateway that has welcomed it. Dropping it closes the connection.
#[derive(Debug)]
pub struct Session {
    pub events: EventWriter,
    pub acks: AckReader,
}

#[derive(Debug)]
pub struct EventWriter(SendStream);

#[derive(Debug)]
pub struct AckReader {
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
        read_frame(&mut receive).await?.welcome()?;
        Ok(Session { events: EventWriter(send), acks: AckReader { stream: receive, connection } })
    }
}

impl EventWriter {
    /// Waits while the gateway is not reading. If it is cancelled, the session must be dropped.
    pub async fn send(&mut self, batch: &Batch) -> Result<(), LinkError> {
        Ok(self.0.write_all(&batch.bytes).await?)
    }
}

impl AckReader {
    /// If it is cancelled, the session must be dropped.
    pub async fn next(&mut self) -> Result<Ack, LinkError> {
        Ok(read_frame(&mut self.stream).await?.ack()?)
    }
}

impl Drop for AckReader {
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
