//! The limits that more than one part of the bus, or its callers, rely on.

use std::time::Duration;

/// The largest encoded message. A receiver holds each message whole, so this bounds its memory.
pub const MAX_MESSAGE: usize = 64 << 20;

/// The largest encoded state. Each change goes to every peer, ahead of all messages.
pub const MAX_STATE: usize = 1 << 20;

/// A lane whose backlog is past this is congested. It is enough to keep a lane busy while its producer wakes up.
pub const HIGH_MARK: usize = 1 << 20;

/// A lane starts no message while this much is sent and not credited. It is above [`HIGH_MARK`], so that what a
/// producer sends as it notices the congestion still gets through.
pub const CREDIT_WINDOW: usize = 2 << 20;

/// A lane refuses messages past this backlog, which only a producer that ignores congestion reaches.
pub const MAX_BACKLOG: usize = 4 * MAX_MESSAGE;

/// A peer that is silent this long is gone. That is six heartbeats, so a busy host is not taken for a dead one, and
/// leaves time to resume a dead node's slices within 5 s.
pub const PEER_TIMEOUT: Duration = Duration::from_secs(3);

/// The most entries in a list of peers, and the most addresses that are taken from one name. Each name costs a thread
/// and a look-up a second, and one live host is enough.
pub const MAX_PEERS: usize = 64;

/// The last domain whose RTPS ports all fit in 16 bits.
pub const MAX_DOMAIN: u16 = 231;

/// In bytes. Escaped, such a name still fits the 256 characters that DDS implementations allow a topic's name.
pub const MAX_DEPLOYMENT_NAME: usize = 64;

/// The largest sample that is taken from another program, and the largest answer at a desk. rustdds bounds its caches in
/// samples, so this bounds their bytes.
pub const MAX_DESK_SAMPLE: usize = 64 << 10;

/// Likewise for an event that is written for other programs: a list of some 4,000 clusters.
pub const MAX_EVENT_SAMPLE: usize = 256 << 10;

/// The longest name of a desk's topic, without the deployment's part: what is left of the 256 characters.
pub const MAX_TOPIC_NAME: usize = 48;

/// How long a leaving process waits for its last messages or answers to arrive.
pub(crate) const LINGER: Duration = Duration::from_millis(250);

/// Between attempts to replace a participant, so that a lasting failure neither spins nor floods the log.
pub(crate) const REOPEN_PAUSE: Duration = Duration::from_secs(1);

/// About the longest that a process stays silent.
pub(crate) const HEARTBEAT: Duration = Duration::from_millis(500);

/// The payload of a full sample. Smaller ones are slow in rustdds; larger ones overrun default socket buffers.
pub(crate) const SAMPLE_BYTES: usize = 8 << 10;

/// On loopback a sample is one packet, whatever its size.
pub(crate) const LOOPBACK_SAMPLE_BYTES: usize = 32 << 10;

/// The most samples in flight to one peer: as many as a receipt has bits.
pub(crate) const MAX_FLIGHT: usize = u64::BITS as usize;

/// The `max_samples` of a process's reader, past which rustdds drops samples. Its peers share half of it for their
/// flights, and the rest is room for receipts and repeats.
pub(crate) const INBOX_SAMPLES: usize = 2048;
