//! What a gateway can say to one client.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use quinn::Connection;
use tokio::sync::Notify;

use super::Caller;
use crate::limits::{MAX_QUERIES, MESSAGE_WINDOW, QUERY_WINDOW};
use crate::transport::Close;
use crate::wire::{Frame, Kind};
use crate::{Answer, Attachment, Denial, Interests, Letter, WireError, now};

/// A client that has been welcomed. No call blocks, and none fails once the client has gone.
#[derive(Debug)]
pub struct Peer {
    pub caller: Arc<Caller>,
    /// Whether it takes lists of gateways.
    pub follows: bool,
    pub(super) connection: Connection,
    pub(super) outgoing: Arc<Outgoing>,
}

/// Why a gateway ends a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dismissal {
    ShuttingDown,
    /// The client should connect again, here or elsewhere, for this reason.
    Reconnect(&'static str),
    Unauthorized(Denial),
}

/// What waits to be written, besides verdicts.
#[derive(Debug, Default)]
pub(super) struct Outgoing {
    /// Whether the hello offered moving queries.
    pub asks: bool,
    queue: Mutex<Queue>,
    changed: Notify,
}

#[derive(Debug, Default)]
struct Queue {
    /// Only the latest list counts.
    gateways: Option<Vec<u8>>,
    granted: VecDeque<Vec<u8>>,
    answers: VecDeque<Vec<u8>>,
    letters: VecDeque<Letter>,
    /// Letters that have no receipt yet.
    unanswered: usize,
}

impl Peer {
    pub fn address(&self) -> SocketAddr {
        self.connection.remote_address()
    }

    /// In order of preference. With `moves`, it is asked to go to the first.
    pub fn tell_gateways(&self, list: &[Attachment], moves: bool) {
        self.push(|queue| queue.gateways = Some(Frame::encode_gateways(list, moves)));
    }

    /// Answers its oldest interests that have no answer, with a part of them.
    pub fn grant(&self, interests: &Interests) {
        self.push(|queue| queue.granted.extend(Frame::encode_interests(Kind::Granted, interests)));
    }

    /// It is not sent if it expires first.
    pub fn deliver(&self, letter: Letter) {
        self.push(|queue| {
            if queue.letters.len() == MAX_WAITING_LETTERS {
                let now = now();
                queue.letters.retain(|letter| letter.expires > now);
            }
            queue.letters.push_back(letter);
        });
    }

    /// The caller keeps to the query's credit.
    pub fn answer(&self, number: u64, answer: &Answer) {
        self.push(|queue| queue.answers.push_back(Frame::encode_answer(number, answer)));
    }

    pub fn dismiss(&self, why: Dismissal) {
        why.close(&self.connection);
    }

    fn push(&self, change: impl FnOnce(&mut Queue)) {
        let mut queue = self.outgoing.queue();
        change(&mut queue);
        if queue.letters.len() > MAX_WAITING_LETTERS
            || queue.granted.len() > MAX_WAITING_GRANTS
            || queue.answers.len() > MAX_WAITING_ANSWERS
        {
            (queue.letters, queue.granted, queue.answers) = Default::default();
            self.dismiss(Dismissal::Reconnect("too much waits for this client"));
        }
        self.outgoing.changed.notify_one();
    }
}

impl Dismissal {
    pub(super) fn close(self, connection: &Connection) {
        let (code, reason) = match self {
            Dismissal::ShuttingDown => (Close::ShuttingDown, SHUTTING_DOWN.to_owned()),
            Dismissal::Reconnect(reason) => (Close::Unacknowledged, reason.to_owned()),
            Dismissal::Unauthorized(Denial::Unready) => (Close::Unacknowledged, Denial::Unready.to_string()),
            Dismissal::Unauthorized(denial) => (Close::Unauthorized, denial.to_string()),
        };
        connection.close(code.into(), reason.as_bytes());
    }
}

impl Outgoing {
    pub fn new(asks: bool) -> Self {
        Outgoing { asks, ..Outgoing::default() }
    }

    /// The next frame. Cancel-safe.
    pub async fn next(&self) -> Vec<u8> {
        loop {
            if let Some(frame) = self.queue().next() {
                return frame;
            }
            self.changed.notified().await;
        }
    }

    pub fn answered(&self, receipts: usize) -> Result<(), WireError> {
        let mut queue = self.queue();
        queue.unanswered = queue.unanswered.checked_sub(receipts).ok_or(WireError::Window)?;
        self.changed.notify_one();
        Ok(())
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Queue {
    fn next(&mut self) -> Option<Vec<u8>> {
        let letter = || {
            let (has_room, now) = (self.unanswered < MESSAGE_WINDOW, now());
            let mut letters = std::iter::from_fn(|| self.letters.pop_front_if(|_| has_room));
            let letter = letters.find(|letter| letter.expires > now)?;
            self.unanswered += 1;
            Some(Frame::encode_message(&letter))
        };
        self.gateways.take().or_else(|| self.granted.pop_front()).or_else(letter).or_else(|| self.answers.pop_front())
    }
}

pub(super) const SHUTTING_DOWN: &str = "the gateway is shutting down";

/// A full mailbox, several times over. Nothing is lost past it, as the mailbox is sent afresh to the next connection.
const MAX_WAITING_LETTERS: usize = 32_768;

/// Only a client that has stopped reading has so many.
const MAX_WAITING_GRANTS: usize = 64;

/// Twice all credit, as cancelled queries may have left theirs. Only a client that has stopped reading has more.
const MAX_WAITING_ANSWERS: usize = 2 * MAX_QUERIES * QUERY_WINDOW;
