//! What one client can make a server hold or wait for. The size of a body is for each route to limit.

use std::time::Duration;

/// The request line and the headers: room for the longest token in both.
pub const MAX_HEAD_BYTES: usize = 16 * 1024;

/// For the TLS handshake, for a head, and between requests: each a few round trips, with several losses.
pub const CLIENT_PATIENCE: Duration = Duration::from_secs(15);

/// For a whole body: some megabytes on a poor link.
pub const BODY_PATIENCE: Duration = Duration::from_secs(60);

/// For a client to take any more of an answer, once the kernel's buffers are full.
pub const READER_PATIENCE: Duration = Duration::from_secs(30);

/// After it, the next answer is a connection's last. So a busy client comes to see a new certificate.
pub const MAX_AGE: Duration = Duration::from_secs(300);

/// For the answers that are under way when a server is dropped. An endless one ends then.
pub const LAST_ANSWER: Duration = Duration::from_secs(15);

/// To close with input unread resets the connection, which can destroy the answer. So that much is read and discarded.
pub const MAX_LINGER_BYTES: u64 = 1024 * 1024;

/// A round trip on a poor link.
pub const LINGER: Duration = Duration::from_secs(2);

/// More than the processes that one host runs.
pub const PORTS_TRIED: u16 = 64;
