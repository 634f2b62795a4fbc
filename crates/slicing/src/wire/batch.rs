use serde::{Deserialize, Serialize};
use throng_engine::Message;
use throng_model::Time;

use super::MemberId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    pub epoch: u64,
    pub from: Origin,
    pub to: Target,
    /// In order, also from one batch to the next.
    pub messages: Vec<Message>,
    /// With this batch, the sender has sent all that comes before the input stamped with this time.
    pub through: Time,
    /// How far the receiver may work. A gateway holds it back until all slices have what lies under it.
    pub frontier: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Origin {
    /// By its place among the assignment's sources.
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
    /// A receipt for one batch with messages.
    Gateway(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SliceId {
    pub stage: u32,
    pub slice: u32,
}
