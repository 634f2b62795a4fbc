//! What the members of a deployment tell each other. `idl/throng.idl` describes the same types: change both together.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use throng_engine::Message;
use throng_model::Time;

pub use crate::cuts::Cuts;

/// Names one run of one process.
pub type MemberId = u64;

/// What each process keeps announcing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// [`VERSION`].
    pub version: u32,
    pub name: String,
    pub pid: u32,
    pub started: Time,
    /// A fingerprint of its rules and settings. Members work together only if theirs are equal.
    pub rules: u64,
    /// Of the assignment that it follows, or 0.
    pub epoch: u64,
    /// Whether only a new epoch can go on: it lost touch with another member in that one, or is a sink that has just
    /// started.
    pub broken: bool,
    pub role: Role,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Role {
    /// Takes no part.
    Observer,
    Gateway(GatewayState),
    Node(NodeState),
    /// With no assignment until there is a gateway and a node.
    Balancer(Option<Assignment>),
    /// Wants the events of these streams, by name.
    Watcher(Vec<String>),
    /// A watcher that stores what it sees.
    Sink(Vec<SinkState>),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GatewayState {
    /// Where mobile nodes connect, and the SHA-256 of the certificate that they will see.
    pub address: String,
    pub fingerprint: String,
    pub connections: u64,
    pub on_time: u64,
    pub late: u64,
    pub refused: u64,
    /// Fields that were unknown or of the wrong type, in events that were otherwise good.
    pub dropped_fields: u64,
    /// Events that wait for slow receivers.
    pub backlog: u64,
    /// Connections that were turned away at a limit, and frames that broke the link protocol.
    pub refused_connections: u64,
    pub malformed_frames: u64,
    /// Empty but in the gateway that reads them.
    pub tables: Vec<TableState>,
}

/// Of a reference table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TableState {
    pub name: String,
    /// How many this gateway has logged.
    pub versions: u64,
    /// Those that were forgotten for lack of room, while a new assignment could still have wanted them.
    pub forgotten: u64,
    /// Of the last version: its size, when it was logged, and what was skipped or mended in it.
    pub rows: u64,
    pub since: Time,
    pub notes: Vec<String>,
    /// Why the last reading failed, or empty.
    pub fault: String,
}

/// `docs/tables.md` tells what the counts mean.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SinkState {
    pub name: String,
    pub stream: String,
    pub stored: u64,
    pub repeats: u64,
    pub waiting: u64,
    pub refused: u64,
    pub dropped: u64,
    pub altered: u64,
    pub gaps: u64,
    /// Why nothing can be stored at present, or empty.
    pub fault: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeState {
    pub slices: u64,
    /// Messages that its slices have handled.
    pub handled: u64,
    /// Milliseconds by which its slowest slice is behind its clock less the allowed lateness.
    pub lag: i64,
    /// The rules that were stopped here, and why.
    pub faults: Vec<String>,
}

/// Who runs what. It holds until the members change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    pub epoch: u64,
    /// The rules start at this time, and the gateways send again all that they hold from then on.
    pub start: Time,
    /// From this time on, the windows are full again and results are published.
    pub warm: Time,
    /// Oldest first. The first reads the reference tables.
    pub gateways: Vec<MemberId>,
    pub stages: Vec<Placement>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub cuts: Cuts,
    /// By slice.
    pub owners: Vec<MemberId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    pub epoch: u64,
    pub from: Origin,
    pub to: Target,
    /// In order, also from one batch to the next.
    pub messages: Vec<Message>,
    /// With this batch, the sender has sent all that comes before the input stamped with this time.
    pub frontier: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Origin {
    /// By its place in the assignment.
    Gateway(u32),
    Slice(SliceId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Target {
    Slice(SliceId),
    /// The sender sends all from the frontier `since` on.
    Watcher {
        watcher: MemberId,
        since: Time,
    },
    /// The watcher fell too far behind, and gets no more.
    CutOff {
        watcher: MemberId,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SliceId {
    pub stage: u32,
    pub slice: u32,
}

impl Member {
    /// Whether it is a gateway or a processing node.
    pub fn has_work(&self) -> bool {
        matches!(self.role, Role::Gateway(_) | Role::Node(_))
    }

    /// The names of the streams that it wants to be sent, if it is a watcher of any kind.
    pub fn watched(&self) -> Option<Vec<&str>> {
        match &self.role {
            Role::Watcher(names) => Some(names.iter().map(String::as_str).collect()),
            Role::Sink(sinks) => Some(sinks.iter().map(|sink| sink.stream.as_str()).collect()),
            _ => None,
        }
    }
}

impl Assignment {
    pub fn owner(&self, slice: SliceId) -> MemberId {
        self.stages[slice.stage as usize].owners[slice.slice as usize]
    }

    /// Its gateways and processing nodes, some more than once.
    pub fn members(&self) -> impl Iterator<Item = MemberId> {
        self.gateways.iter().chain(self.stages.iter().flat_map(|stage| &stage.owners)).copied()
    }

    /// The member that a batch goes to, and the lane. Each stage has a lane of its own, so that a full stage never
    /// blocks the later ones which would relieve it.
    pub fn address(&self, to: Target) -> (MemberId, u32) {
        match to {
            Target::Slice(slice) => (self.owner(slice), slice.stage),
            Target::Watcher { watcher, .. } | Target::CutOff { watcher } => (watcher, WATCH_LANE),
        }
    }
}

/// Of these types.
pub const VERSION: u32 = 1;

pub const WATCH_LANE: u32 = u32::MAX;

/// How often a member announces its counts.
pub const STATUS_PERIOD: Duration = Duration::from_millis(500);
