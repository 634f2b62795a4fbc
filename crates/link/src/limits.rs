//! The limits that are part of the protocol: a peer that passes one has sent a malformed frame.

/// All that a frame's 16-bit length can say, so no peer can make another buffer more.
pub const MAX_FRAME_BYTES: usize = u16::MAX as usize;

/// Some 500 times a position report, and small enough to cross a 2G link in seconds.
pub const MAX_EVENT_BYTES: usize = 32 * 1024;

/// About as many position reports as fit in a frame. It bounds the work that one frame of tiny events can cause.
pub const MAX_BATCH_EVENTS: usize = 1024;

/// For a client's id, a type's name and a field's name: far above a UUID or a URN.
pub const MAX_NAME_BYTES: usize = 256;

/// How many lists and records may enclose a value. Both ends recurse this deep.
pub const MAX_DEPTH: usize = 16;

/// Room for a few sentences on why an event was refused.
pub const MAX_REASON_BYTES: usize = 1000;

/// It fits in a URL or a header, and lists some hundreds of ids.
pub const MAX_TOKEN_BYTES: usize = 4096;

/// Of groups, and of streams, that one client asks for. All together fit in one event.
pub const MAX_INTERESTS: usize = 50;

/// A client that has tried this many gateways in vain has no network.
pub const MAX_ATTACHMENTS: usize = 16;

/// Messages that a gateway sends ahead of their receipts, and so all that a client must hold.
pub const MESSAGE_WINDOW: usize = 64;

/// Moving queries on one connection: more than one screen shows.
pub const MAX_QUERIES: usize = 8;

/// The most credit that a moving query can have, in answers, and so all that either end must hold for it.
pub const QUERY_WINDOW: usize = 8;

/// A corner every 100 m of a two hours' drive. A longer route is given in parts.
pub const MAX_ROUTE_POINTS: usize = 1024;

/// Ten times what a gateway puts in one.
pub const MAX_BOOKMARK_BYTES: usize = 1024;
