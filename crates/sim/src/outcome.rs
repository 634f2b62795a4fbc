use std::sync::Arc;

use crate::{Answered, Event, Timings};

/// What a simulation did. Where `acked` is less than `sent`, the rest had no verdict when it ended.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    /// The nodes that made a connection.
    pub connected: u64,
    pub sent: u64,
    /// With any verdict: the sum of the next three.
    pub acked: u64,
    pub on_time: u64,
    pub late: u64,
    /// By a gateway, or by the client for being beyond the protocol's limits.
    pub refused: u64,
    pub first_refusal: Option<String>,
    /// When reporting began, in epoch milliseconds, or 0 if it never did.
    pub started_at: i64,
    /// From handing an event to its client to a gateway's verdict.
    pub acknowledging: Timings,
    pub outages: u64,
    /// Each moves all the nodes of one socket.
    pub address_changes: u64,
    /// Those for which no new socket could be opened.
    pub failed_address_changes: u64,
    pub links: Links,
    pub answered: Answered,
    /// The events that were on time, if they were asked for, in order of time, client and sequence number.
    pub recorded: Vec<Recorded>,
}

/// What became of the nodes' connections, outages apart. Times are in epoch milliseconds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Links {
    /// How often a node noticed that its connection was gone.
    pub losses: u64,
    pub last_loss_at: Option<i64>,
    /// From noticing that to the next welcome.
    pub reconnecting: Timings,
    pub last_reconnection_at: Option<i64>,
    /// How often a node changed its gateway with no time between.
    pub moves: u64,
    pub last_move_at: Option<i64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Recorded {
    pub client: Arc<str>,
    pub run: u64,
    pub sequence: u64,
    pub event: Event,
}

impl Outcome {
    pub(crate) fn refuse(&mut self, reason: String) {
        self.refused += 1;
        self.first_refusal.get_or_insert(reason);
    }
}

/// About 2 GB of position reports: ten minutes of 7,500 nodes that report every second.
pub const MAX_RECORDED: u64 = 5_000_000;
