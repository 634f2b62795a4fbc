//! What one client can make a gateway hold or wait for.

use std::time::Duration;

/// With a full body on each, some 700 MB. Apps hold a connection only while they report.
pub const MAX_CONNECTIONS: usize = 8192;

/// One host may hold one in so many of the connections.
pub const HOST_SHARE: usize = 8;

/// The request line and the headers: room for the longest token in both.
pub const MAX_HEAD_BYTES: usize = 16 * 1024;

/// The longest token, and as much again for a fix.
pub const MAX_URL_BYTES: usize = 2 * throng_link::limits::MAX_TOKEN_BYTES;

/// A batch of a hundred fixes in JSON.
pub const MAX_BODY_BYTES: usize = 64 * 1024;

/// More than fit in a body as apps write them. It bounds the work that a body of tiny ones can cause.
pub const MAX_FIXES: usize = 256;

/// So many bytes count as one event against a sender's rate, as on the link.
pub const BYTES_PER_EVENT: usize = 256;

/// For the TLS handshake, for a head, for a body, and between requests: each a few round trips, with several losses.
pub const CLIENT_PATIENCE: Duration = Duration::from_secs(15);

/// For the verdicts. A gateway that takes longer is closed or overloaded, and the app should hear so before it gives up.
pub const GATEWAY_PATIENCE: Duration = Duration::from_secs(10);

/// A sender that is further ahead of its rate is sent away, so that it fills no connections with requests that wait.
pub const MAX_PAUSE: Duration = Duration::from_secs(2);

/// After it, the next answer is a connection's last. So a busy client comes to see a new certificate.
pub const MAX_AGE: Duration = Duration::from_secs(300);

/// Beyond `MAX_AGE`, for the last exchange. It ends a client that does not read its answers.
pub const LAST_EXCHANGE: Duration = Duration::from_secs(60);

/// To close with input unread resets the connection, which can destroy the answer. So that much is read and discarded.
pub const MAX_LINGER_BYTES: u64 = 1024 * 1024;

/// A round trip on a poor link.
pub const LINGER: Duration = Duration::from_secs(2);
