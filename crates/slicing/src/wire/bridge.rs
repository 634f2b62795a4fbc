use serde::{Deserialize, Serialize};
use throng_model::Time;

/// What a gateway does for DDS programs. `docs/dds.md` tells what the counts mean.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BridgeState {
    /// Whether it is the one that serves them.
    pub serves: bool,
    /// The programs' writers that it reads.
    pub writers: u64,
    /// Of the latest of them, for its successor.
    pub marks: Vec<Mark>,
    /// Those that it publishes.
    pub streams: Vec<String>,
    /// It has published them up to this frontier, and leaves the rest to its successor.
    pub handed_over: Option<Time>,
    pub mismatched: u64,
    pub received: u64,
    pub undecodable: u64,
    pub lost: u64,
    pub published: u64,
    pub dropped: u64,
    pub altered: u64,
    pub gaps: u64,
    /// What last went wrong, or empty.
    pub complaint: String,
}

/// The gateway has judged a writer's samples up to this sequence number.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// Its GUID.
    pub writer: [u8; 16],
    pub number: i64,
}
