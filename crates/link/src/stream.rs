//! Frames from a QUIC stream.

use std::time::Duration;

use quinn::{ReadError, ReadExactError, RecvStream};

use crate::WireError;
use crate::wire::{Frame, Kind};

pub(crate) enum StreamError {
    /// The peer finished the stream between two frames.
    Finished,
    Lost(ReadError),
    Malformed(WireError),
}

impl From<WireError> for StreamError {
    fn from(error: WireError) -> Self {
        StreamError::Malformed(error)
    }
}

impl From<ReadExactError> for StreamError {
    fn from(error: ReadExactError) -> Self {
        match error {
            ReadExactError::FinishedEarly(_) => WireError::Truncated.into(),
            ReadExactError::ReadError(error) => StreamError::Lost(error),
        }
    }
}

/// The next frame of a known type. `skipped` takes the size of each other one, and gives a pause. Not cancel-safe.
pub(crate) async fn read_frame(
    stream: &mut RecvStream,
    mut skipped: impl FnMut(usize) -> Duration,
) -> Result<Frame, StreamError> {
    loop {
        let mut header = [0; 3];
        match stream.read_exact(&mut header).await {
            Err(ReadExactError::FinishedEarly(0)) => return Err(StreamError::Finished),
            read => read?,
        }
        let [kind, len @ ..] = header;
        let mut body = vec![0; u16::from_be_bytes(len).into()];
        stream.read_exact(&mut body).await?;
        match Kind::from_byte(kind) {
            Some(kind) => return Ok(Frame { kind, body }),
            None => pause(skipped(body.len())).await,
        }
    }
}

/// Buffered reads never yield by themselves, and a window may hold thousands of frames.
pub(crate) async fn pause(length: Duration) {
    match length {
        Duration::ZERO => tokio::task::coop::consume_budget().await,
        length => Box::pin(tokio::time::sleep(length)).await,
    }
}
