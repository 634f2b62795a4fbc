//! One client's connection, from its handshake to its end.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use quinn::{Connection, Incoming, RecvStream, SendStream};
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::{Instant, timeout, timeout_at};

use super::delivery::Reply;
use super::{Delivery, Shared};
use crate::stream::{StreamError, read_frame};
use crate::transport::Close;
use crate::wire::Frame;
use crate::{Hello, WireError};

/// Why a connection ends.
enum End {
    Done,
    Malformed(WireError),
    NoHello,
    Unacknowledged,
}

pub(super) async fn serve(
    incoming: Incoming,
    shared: Arc<Shared>,
    _place: OwnedSemaphorePermit,
    handshake: OwnedSemaphorePermit,
) {
    // Boxed, so that the task does not keep the handshake's memory for the life of the connection.
    let Some((connection, hello, send, receive)) = Box::pin(greet(Box::new(incoming), &shared)).await else {
        shared.refused_connections.fetch_add(1, Relaxed);
        return;
    };
    drop(handshake);
    shared.connections.fetch_add(1, Relaxed);
    let end = tokio::select! {
        end = exchange(Arc::new(hello), send, receive, &shared) => end,
        _ = connection.closed() => End::Done,
    };
    close(&connection, end, &shared);
    shared.connections.fetch_sub(1, Relaxed);
}

async fn greet(incoming: Box<Incoming>, shared: &Shared) -> Option<(Connection, Hello, SendStream, RecvStream)> {
    let deadline = Instant::now() + HELLO_PATIENCE;
    let connection = timeout_at(deadline, incoming.accept().ok()?).await.ok()?.ok()?;
    let hello = async {
        let (send, mut receive) = connection.accept_bi().await.map_err(|_| End::Done)?;
        let hello = read_frame(&mut receive).await?.hello().map_err(End::Malformed)?;
        Ok((hello, send, receive))
    };
    match timeout_at(deadline, hello).await.unwrap_or(Err(End::NoHello)) {
        Ok((hello, send, receive)) => Some((connection, hello, send, receive)),
        Err(end) => {
            close(&connection, end, shared);
            None
        }
    }
}

async fn exchange(client: Arc<Hello>, mut send: SendStream, mut receive: RecvStream, shared: &Shared) -> End {
    let (replies, awaited) = mpsc::channel(MAX_UNACKNOWLEDGED_BATCHES);
    let mut closing = shared.closing.subscribe();
    // When the reader stops, it drops `replies`, and the writer ends after the verdicts that are still due.
    let reader = async {
        tokio::select! {
            Err(error) = read_events(client, &mut receive, replies, shared) => match error {
                StreamError::Finished => Ok(()),
                error => Err(error.into()),
            },
            _ = closing.wait_for(|closing| *closing) => Ok(()),
        }
    };
    let writer = async {
        let end = write_acks(&mut send, awaited).await;
        // Closing the connection would discard verdicts that are still on their way.
        if send.finish().is_ok() {
            timeout(FLUSH_PATIENCE, send.stopped()).await.ok();
        }
        end
    };
    tokio::select! {
        Err(end) = reader => end,
        end = writer => end,
    }
}

/// Returns `Ok` if nobody wants more events.
async fn read_events(
    client: Arc<Hello>,
    stream: &mut RecvStream,
    replies: mpsc::Sender<Reply>,
    shared: &Shared,
) -> Result<(), StreamError> {
    let mut next_sequence = None;
    while let Ok(slot) = replies.reserve().await {
        let frame = read_frame(stream).await?;
        // Room comes before decoding, because decoded events are many times larger.
        let cost = frame.body.len().max(MIN_FRAME_COST) as u32;
        let Ok(room) = shared.room.clone().acquire_many_owned(cost).await else { break };
        let (found, events) = frame.events()?;
        if let Some(expected) = next_sequence.filter(|&expected| expected != found) {
            return Err(WireError::OutOfSequence { expected, found }.into());
        }
        next_sequence = Some(found + events.len() as u64);
        let (delivery, reply) = Delivery::new(client.clone(), found, events);
        slot.send(reply);
        if shared.queue.send((delivery, room)).is_err() {
            break;
        }
    }
    Ok(())
}

async fn write_acks(stream: &mut SendStream, mut awaited: mpsc::Receiver<Reply>) -> End {
    let mut frames = Frame::encode_welcome();
    while stream.write_all(&std::mem::take(&mut frames)).await.is_ok() {
        let Some(reply) = awaited.recv().await else { break };
        let Ok(acks) = reply.await else { return End::Unacknowledged };
        frames = acks;
    }
    End::Done
}

fn close(connection: &Connection, end: End, shared: &Shared) {
    let (code, reason) = match end {
        End::Malformed(error) => {
            shared.malformed_frames.fetch_add(1, Relaxed);
            tracing::debug!(client = %connection.remote_address(), %error, "malformed frame");
            (Close::Malformed, format!("malformed frame: {error}"))
        }
        _ if *shared.closing.borrow() => (Close::ShuttingDown, SHUTTING_DOWN.to_owned()),
        End::Done => (Close::Done, String::new()),
        End::NoHello => (Close::NoHello, "no hello came in time".to_owned()),
        End::Unacknowledged => (Close::Unacknowledged, "the gateway could not take the events".to_owned()),
    };
    connection.close(code.into(), reason.as_bytes());
}

impl From<StreamError> for End {
    fn from(error: StreamError) -> Self {
        match error {
            StreamError::Finished | StreamError::Lost(_) => End::Done,
            StreamError::Malformed(error) => End::Malformed(error),
        }
    }
}

pub(super) const SHUTTING_DOWN: &str = "the gateway is shutting down";

/// For the handshake and the hello together: two round trips, with several losses.
const HELLO_PATIENCE: Duration = Duration::from_secs(15);

/// For the last verdicts to arrive: a round trip on a poor link.
const FLUSH_PATIENCE: Duration = Duration::from_secs(1);

/// Per connection. Beyond it the connection is not read, so one client holds only a part of the queue.
const MAX_UNACKNOWLEDGED_BATCHES: usize = 16;

/// What even the smallest delivery takes in memory.
const MIN_FRAME_COST: usize = 256;
