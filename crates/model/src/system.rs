//! The event types that Throng itself publishes or obeys. No client may send them. `config-repo/types` declares them.

pub const LATE: &str = "LateEvent";
pub const CONNECTED: &str = "MNConnected";
pub const DISCONNECTED: &str = "MNDisconnected";
pub const LISTENING: &str = "MNListening";
pub const MESSAGE: &str = "MNMessage";
pub const JOINED: &str = "MNJoined";
pub const LEFT: &str = "MNLeft";
pub const ADDRESSED: &str = "MNAddressed";
pub const DELIVERED: &str = "MNDelivered";
pub const EXPIRED: &str = "MNExpired";

pub const ALL: [&str; 10] =
    [LATE, CONNECTED, DISCONNECTED, LISTENING, MESSAGE, JOINED, LEFT, ADDRESSED, DELIVERED, EXPIRED];
