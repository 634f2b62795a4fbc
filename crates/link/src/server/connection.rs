//! One client's connection, from its handshake to its end.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use quinn::{Connection, ConnectionError, Incoming, RecvStream, SendStream};
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::{Instant, timeout, timeout_at};

use super::delivery::{MIN_COST, Reply};
use super::peer::Outgoing;
use super::{Arrival, Caller, Dismissal, Ending, Fault, Pass, Peer, Shared};
use crate::stream::{StreamError, pause, read_frame};
use crate::transport::Close;
use crate::wire::{Frame, Kind, Upward};
use crate::{Denial, Greeting, Request, WireError, now};

/// Why a connection ends.
enum End {
    Done,
    Malformed(WireError),
    NoHello,
    Dismissed(Dismissal),
}

/// What counts a connection against the limits.
pub(super) struct Places {
    pub connection: OwnedSemaphorePermit,
    pub handshake: OwnedSemaphorePermit,
    pub pass: Pass,
}

pub(super) async fn serve(incoming: Box<Incoming>, shared: Arc<Shared>, places: Places) {
    let Places { connection: _place, handshake, mut pass } = places;
    // Boxed, so that the task does not keep the handshake's memory for the life of the connection.
    let Some((peer, mut send, mut receive)) = Box::pin(greet(incoming, &shared)).await else {
        shared.intake.count(Fault::RefusedConnection);
        return;
    };
    drop(handshake);
    pass.settle();
    shared.connections.fetch_add(1, Relaxed);
    let (caller, connection, outgoing) = (peer.caller.clone(), peer.connection.clone(), peer.outgoing.clone());
    shared.tell(Arrival::Connected(peer)).await;
    let end = tokio::select! {
        end = exchange(&caller, &outgoing, &mut send, &mut receive, &shared) => end,
        _ = connection.closed() => End::Done,
    };
    let ending = match (connection.close_reason(), &end) {
        (_, End::Malformed(_)) => Ending::Malformed,
        (Some(ConnectionError::ApplicationClosed(_)), _) | (None, End::Done) => Ending::Closed,
        (Some(ConnectionError::LocallyClosed) | None, _) => Ending::Dismissed,
        (Some(_), _) => Ending::Lost,
    };
    close(&connection, end, &shared);
    shared.connections.fetch_sub(1, Relaxed);
    shared.tell(Arrival::Disconnected { connection: caller.connection, ending }).await;
}

async fn greet(incoming: Box<Incoming>, shared: &Shared) -> Option<(Peer, SendStream, RecvStream)> {
    let deadline = Instant::now() + HELLO_PATIENCE;
    let connection = timeout_at(deadline, incoming.accept().ok()?).await.ok()?.ok()?;
    // It outlives a refusal. To drop it would finish it, and the client might hear that before the reason.
    let mut stream = None;
    let greeted = async {
        let (_, receive) = stream.insert(connection.accept_bi().await.map_err(|_| End::Done)?);
        let Greeting { hello, token, follows, asks } = read_frame(receive, |_| STRANGERS_PAUSE).await?.hello()?;
        let grant = shared.access.admit(token.as_ref())?;
        if grant.as_ref().is_some_and(|grant| grant.holder != hello.id) {
            return Err(Denial::OtherHolder.into());
        }
        let caller = Arc::new(Caller { hello, grant, connection: shared.next_connection.fetch_add(1, Relaxed) });
        let outgoing = Arc::new(Outgoing::new(asks));
        Ok(Peer { caller, follows, connection: connection.clone(), outgoing })
    };
    let greeted = timeout_at(deadline, greeted).await.unwrap_or(Err(End::NoHello));
    let peer = greeted.map_err(|end| close(&connection, end, shared)).ok()?;
    stream.map(|(send, receive)| (peer, send, receive))
}

async fn exchange(
    caller: &Arc<Caller>,
    outgoing: &Outgoing,
    send: &mut SendStream,
    receive: &mut RecvStream,
    shared: &Shared,
) -> End {
    let (replies, awaited) = mpsc::channel(MAX_UNACKNOWLEDGED_BATCHES);
    let mut closing = shared.closing.subscribe();
    // When the reader stops, it drops `replies`, and the writer ends after the verdicts that are still due.
    let reader = async {
        tokio::select! {
            outcome = read(caller, outgoing, receive, replies, shared) => outcome,
            _ = closing.wait_for(|closing| *closing) => Ok(()),
        }
    };
    let writer = async {
        let end = write(send, awaited, outgoing).await;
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

/// Returns `Ok` once the client has finished, or nobody wants more.
async fn read(
    caller: &Arc<Caller>,
    outgoing: &Outgoing,
    stream: &mut RecvStream,
    replies: mpsc::Sender<(u64, Reply)>,
    shared: &Shared,
) -> Result<(), End> {
    let account =
        shared.accounts.lock().unwrap_or_else(PoisonError::into_inner).of(&caller.hello.id, Instant::now().into());
    let spend = |units: usize| {
        account.lock().unwrap_or_else(PoisonError::into_inner).spend(units, shared.quotas.events, Instant::now().into())
    };
    let mut next_sequence = None;
    pause(spend(0)).await;
    while let Ok(slot) = replies.reserve().await {
        let frame = match read_frame(stream, |bytes| spend(1 + bytes / MIN_COST)).await {
            Err(StreamError::Finished) => break,
            frame => frame?,
        };
        caller.grant.iter().try_for_each(|grant| shared.access.check(grant))?;
        let (bytes, connection) = (frame.body.len(), caller.connection);
        let room = if frame.kind == Kind::Events { shared.intake.reserve(bytes).await } else { None };
        let upward = frame.upward()?;
        drop(frame);
        let units = match (upward, room) {
            (Upward::Events { .. }, None) => break,
            (Upward::Events { first_sequence: found, events }, Some(room)) => {
                let (count, events) = (events.len(), events.into_iter().map(Ok).collect());
                match next_sequence.replace(found + count as u64) {
                    Some(expected) if expected != found => Err(WireError::OutOfSequence { expected, found })?,
                    _ => slot.send((found, shared.intake.push(room, caller.clone(), found, events))),
                }
                count
            }
            (Upward::Interests(interests), _) => {
                shared.tell(Arrival::Interests { connection, interests }).await;
                shared.quotas.events as usize / INTERESTS_PER_SECOND
            }
            (Upward::Receipts(receipts), _) => {
                outgoing.answered(receipts.len())?;
                shared.tell(Arrival::Receipts { connection, receipts }).await;
                1
            }
            (Upward::Request(number, request), _) => {
                let plans = matches!(request, Request::Query(_) | Request::Route(_));
                shared.tell(Arrival::Request { connection, number, request }).await;
                if plans { shared.quotas.events as usize / PLANS_PER_SECOND } else { 1 }
            }
        };
        pause(spend(units.max(bytes / MIN_COST))).await;
    }
    Ok(())
}

async fn write(stream: &mut SendStream, mut awaited: mpsc::Receiver<(u64, Reply)>, outgoing: &Outgoing) -> End {
    let (mut frames, mut oldest) = (Frame::encode_welcome(now(), outgoing.asks), None::<(u64, Reply)>);
    while stream.write_all(&std::mem::take(&mut frames)).await.is_ok() {
        let acks = async {
            if oldest.is_none() {
                oldest = awaited.recv().await;
            }
            let (first_sequence, reply) = oldest.as_mut().ok_or(End::Done)?;
            let acks = reply.await.map(|verdicts| Frame::encode_acks(*first_sequence, &verdicts));
            oldest = None;
            acks.map_err(|_| End::Dismissed(Dismissal::Reconnect("the gateway could not take the events")))
        };
        frames = tokio::select! {
            biased;
            acks = acks => match acks {
                Ok(acks) => acks,
                Err(end) => return end,
            },
            frame = outgoing.next() => frame,
        };
    }
    End::Done
}

fn close(connection: &Connection, end: End, shared: &Shared) {
    match end {
        End::Malformed(error) => {
            shared.intake.count(Fault::Malformed);
            tracing::debug!(client = %connection.remote_address(), %error, "malformed frame");
            connection.close(Close::Malformed.into(), format!("malformed frame: {error}").as_bytes());
        }
        _ if *shared.closing.borrow() => Dismissal::ShuttingDown.close(connection),
        End::Done => connection.close(Close::Done.into(), b""),
        End::NoHello => connection.close(Close::NoHello.into(), b"no hello came in time"),
        End::Dismissed(why) => {
            if matches!(why, Dismissal::Unauthorized(denial) if denial != Denial::Unready) {
                shared.intake.count(Fault::Unauthorized);
            }
            why.close(connection);
        }
    }
}

impl From<StreamError> for End {
    fn from(error: StreamError) -> Self {
        match error {
            StreamError::Finished | StreamError::Lost(_) => End::Done,
            StreamError::Malformed(error) => End::Malformed(error),
        }
    }
}

impl From<WireError> for End {
    fn from(error: WireError) -> Self {
        End::Malformed(error)
    }
}

impl From<Denial> for End {
    fn from(denial: Denial) -> Self {
        End::Dismissed(Dismissal::Unauthorized(denial))
    }
}

/// For the handshake and the hello together: two round trips, with several losses.
const HELLO_PATIENCE: Duration = Duration::from_secs(15);

/// After each unknown frame that comes before the hello.
const STRANGERS_PAUSE: Duration = Duration::from_millis(100);

/// For the last verdicts to arrive: a round trip on a poor link.
const FLUSH_PATIENCE: Duration = Duration::from_secs(1);

/// Per connection. Beyond it the connection is not read, so one client holds only a part of the queue.
const MAX_UNACKNOWLEDGED_BATCHES: usize = 16;

/// Each is logged, and changes what all messages are matched against.
const INTERESTS_PER_SECOND: usize = 10;

/// Each new query or route may start graphs.
const PLANS_PER_SECOND: usize = 10;
