//! What one client can make a gateway hold or wait for.

use std::time::Duration;

/// With a full body on each, some 700 MB. Apps hold a connection only while they report.
pub const MAX_CONNECTIONS: usize = 8192;

/// One host may hold one in so many of the connections.
pub const HOST_SHARE: usize = 8;

/// The longest token, and as much again for a fix.
pub const MAX_URL_BYTES: usize = 2 * throng_link::limits::MAX_TOKEN_BYTES;

/// A batch of a hundred fixes in JSON.
pub const MAX_BODY_BYTES: usize = 64 * 1024;

/// More than fit in a body as apps write them. It bounds the work that a body of tiny ones can cause.
pub const MAX_FIXES: usize = 256;

/// So many bytes count as one event against a sender's rate, as on the link.
pub const BYTES_PER_EVENT: usize = 256;

/// For the verdicts. A gateway that takes longer is closed or overloaded, and the app should hear so before it gives up.
pub const GATEWAY_PATIENCE: Duration = Duration::from_secs(10);

/// A sender that is further ahead of its rate is sent away, so that it fills no connections with requests that wait.
pub const MAX_PAUSE: Duration = Duration::from_secs(2);
