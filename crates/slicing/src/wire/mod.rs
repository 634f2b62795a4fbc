//! What the members of a deployment tell each other. `idl/throng.idl` describes the same types: change both together.

mod assignment;
mod batch;
mod bridge;
mod graph;
mod member;
mod note;

use std::time::Duration;

pub use assignment::{Assignment, Checkpoint, Era, Flaw, Folder, Placement, Source, Span, Standing, Subscriber};
pub use batch::{Batch, Origin, SliceId, Target};
pub use bridge::{BridgeState, Mark};
pub use graph::{Cursor, Demand, GraphCounts, GraphNeed, LEASE, QueryCounts, Reply};
pub use member::{
    BalancerState, ConsoleState, CourierState, GatewayState, Holdings, Member, NodeState, Refusal, Request, Role,
    SinkState, SliceLoad, SourceState, Subscription, TableState,
};
pub use note::{Note, Parcel, Verdict};

pub use crate::cuts::Cuts;

/// Names one run of one process.
pub type MemberId = u64;

/// Names one version of the rules, by its content.
pub type Digest = u64;

/// Of these types.
pub const VERSION: u32 = 1;

/// Each pair of stages has a [lane](Assignment::address) of its own. These are the other lanes.
pub const WATCH_LANE: u32 = u32::MAX;
pub const RECEIPT_LANE: u32 = u32::MAX - 1;
pub const NOTE_LANE: u32 = u32::MAX - 2;
pub const CALL_LANE: u32 = u32::MAX - 3;

/// How often a member announces its counts.
pub const STATUS_PERIOD: Duration = Duration::from_millis(500);
