use serde::{Deserialize, Serialize};
use throng_model::{Root, Time};

use super::{Batch, Demand, Reply};

/// What one member sends to another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Parcel {
    Batch(Batch),
    Notes(Vec<Note>),
    /// A question about stored events, which gets one answer with the same number.
    Call {
        number: u64,
        body: Vec<u8>,
    },
    Answer {
        number: u64,
        body: Vec<u8>,
    },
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
    /// To a gateway: take these events as a client's, numbered from 0. One that is not open does not answer.
    Submit {
        sender: String,
        run: u64,
        events: Vec<Vec<u8>>,
    },
    /// The answer, once they are on disk.
    Verdicts {
        run: u64,
        verdicts: Vec<Verdict>,
    },
    /// From a gateway to a node, about the graph of a moving query. The gateway numbers its holds.
    Demand {
        hold: u64,
        demand: Demand,
    },
    Reply {
        hold: u64,
        reply: Reply,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Verdict {
    OnTime,
    Late,
    Refused(String),
}
