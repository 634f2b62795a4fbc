//! One connection, from its welcome to its end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use throng_link::{Downward, LinkError, Reader, Session, Writer};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};

use crate::Gateway;
use crate::driver::dial;
use crate::shared::Shared;

pub(crate) enum End {
    Link(LinkError),
    Stalled,
    Suspended,
    /// It was asked to move, and has been welcomed there.
    Moved(Box<(Gateway, Session)>),
}

struct Exchange<'a> {
    shared: &'a Arc<Shared>,
    gateway: &'a Gateway,
    asked_to_move: Notify,
    has_moved: AtomicBool,
    takes_queries: bool,
}

pub(crate) async fn exchange(shared: &Arc<Shared>, gateway: &Gateway, mut session: Session, patience: Duration) -> End {
    shared.books().inbox.reset(Some(session.clock));
    let this = Exchange {
        shared,
        gateway,
        asked_to_move: Notify::new(),
        has_moved: AtomicBool::new(false),
        takes_queries: session.takes_queries,
    };
    let mut successor = None;
    let moving = async {
        successor = Some(this.follow().await);
        this.has_moved.store(true, Relaxed);
        shared.sendable.notify_one();
        sleep(PARTING).await;
    };
    // Verdicts that have already arrived count, even if the connection has failed since.
    let end = tokio::select! {
        biased;
        Err(error) = this.read(&mut session.reader) => End::Link(error),
        outcome = this.write(&mut session.writer) => outcome.map_or_else(End::Link, |()| End::Suspended),
        () = this.stall(patience) => End::Stalled,
        () = moving => End::Stalled,
    };
    let mut books = shared.books();
    books.outbox.rewind();
    books.inbox.reset(None);
    books.queries.rewind();
    books.listening.iter_mut().for_each(|listening| (listening.is_told, listening.unanswered) = (false, 0));
    if shared.is_suspended() { End::Suspended } else { successor.map_or(end, End::Moved) }
}

impl Exchange<'_> {
    async fn read(&self, reader: &mut Reader) -> Result<(), LinkError> {
        loop {
            let (frame, shared) = (reader.next().await?, self.shared);
            let mut books = shared.books();
            match frame {
                Downward::Ack(ack) => {
                    let freed = books.outbox.acknowledge(ack, Instant::now())?;
                    let repaid = freed.min(books.excess);
                    books.excess -= repaid;
                    shared.room.add_permits(freed - repaid);
                    drop(shared.settle_journal());
                }
                Downward::Message(letter) => books.inbox.arrive(letter)?,
                Downward::Answer(number, answer) => books.queries.arrive(number, answer)?,
                Downward::Granted(granted) => {
                    if let Some(listening) = books.listening.as_mut().filter(|listening| listening.unanswered > 0) {
                        listening.unanswered -= 1;
                        listening.granted = (listening.is_told && listening.unanswered == 0).then_some(granted);
                    }
                }
                Downward::Gateways { list, moves } if books.greeting.follows => {
                    books.announced = list.into_iter().map(|entry| self.gateway.colleague(entry)).collect();
                    if moves {
                        self.asked_to_move.notify_one();
                    }
                }
                Downward::Gateways { .. } => {}
            }
            shared.sendable.notify_one();
            shared.arrived.notify_waiters();
        }
    }

    /// Returns once the client has parted, and the gateway has had its time to send the last verdicts.
    async fn write(&self, writer: &mut Writer) -> Result<(), LinkError> {
        loop {
            let parts = self.has_moved.load(Relaxed) || self.shared.is_suspended();
            let (interests, receipts, requests, batch) = {
                let books = &mut *self.shared.books();
                if books.inbox.is_adrift() {
                    return Err(LinkError::Transport("this device has slept, or its clock was set".into()));
                }
                let interests = books.listening.as_mut().filter(|listening| !listening.is_told).map(|listening| {
                    (listening.is_told, listening.unanswered) = (true, listening.unanswered + 1);
                    listening.asked.clone()
                });
                let batch = if parts { None } else { books.outbox.next_batch(Instant::now()) };
                if !self.takes_queries {
                    books.queries.end("the gateway is of a release that has none");
                    self.shared.arrived.notify_waiters();
                }
                (interests, books.inbox.due_receipts(), books.queries.due_requests(), batch)
            };
            if let Some(interests) = &interests {
                writer.interests(interests).await?;
            }
            if !receipts.is_empty() {
                writer.receipts(&receipts).await?;
            }
            for (number, request) in &requests {
                writer.request(*number, request).await?;
            }
            match batch {
                Some(batch) => {
                    self.shared.launched.notify_one();
                    writer.events(&batch).await?;
                }
                None if parts => {
                    writer.finish();
                    sleep(PARTING).await;
                    return Ok(());
                }
                None => self.shared.sendable.notified().await,
            }
        }
    }

    /// Returns once the gateway has owed a verdict for `patience`.
    async fn stall(&self, patience: Duration) {
        loop {
            let deadline = self.shared.books().outbox.owed_since().map(|since| since + patience);
            match deadline {
                None => self.shared.launched.notified().await,
                Some(deadline) if deadline > Instant::now() => sleep_until(deadline).await,
                Some(_) => return,
            }
        }
    }

    /// Connects to the gateway that it is asked to move to. Until that works, this connection goes on.
    async fn follow(&self) -> Box<(Gateway, Session)> {
        loop {
            self.asked_to_move.notified().await;
            let target = self.shared.books().announced.first().filter(|&first| first != self.gateway).cloned();
            if let Some(target) = target
                && let Ok(session) = Box::pin(dial(self.shared, &target)).await
            {
                return Box::new((target, session));
            }
        }
    }
}

/// For the last receipts to leave and the last verdicts to come: a round trip on a poor link.
pub(crate) const PARTING: Duration = Duration::from_secs(1);
