use serde::{Deserialize, Serialize};
use throng_model::{Root, Time};

use super::Batch;

/// What one member sends to another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Parcel {
    Batch(Batch),
    Notes(Vec<Note>),
}

/// It belongs to no epoch, and is lost if the two members lose touch. Events are encoded as on the link.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Note {
    /// To the courier: a client listens on this connection, and wants all that waits for it.
    Attach {
        connection: u64,
        id: String,
    },
    Detach {
        connection: u64,
    },
    /// To the courier: a client has taken a letter.
    Receipt {
        id: String,
        number: u64,
    },
    /// From the courier.
    Letter {
        number: u64,
        expires: Time,
        event: Vec<u8>,
        connections: Vec<u64>,
    },
    /// To a gateway: log this event with the present time, if that is before the deadline.
    Post {
        deadline: Time,
        root: Root,
        event: Vec<u8>,
    },
}
