use std::pin::Pin;
use std::task::{Context, Poll};

use throng_link as link;
use tokio::sync::oneshot;

use crate::Error;

/// Stands for an event in the outbox. Await it for the verdict, or drop it: the event is sent either way.
#[derive(Debug)]
pub struct Receipt {
    pub(crate) sequence: u64,
    pub(crate) verdict: oneshot::Receiver<link::Verdict>,
}

/// A gateway's final word on an event. The client never sends that event again.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// The gateway has it, and rules will see it.
    OnTime,
    /// It reached the gateway after its time had passed, so the live rules will not see it.
    Late,
    /// The gateway will not take it, for example because its position is off the globe.
    #[non_exhaustive]
    Refused {
        /// Why, in words for people.
        reason: String,
    },
}

impl Receipt {
    /// The event's number within the client's run, from 0.
    pub fn sequence(&self) -> u64 {
        self.sequence
    }
}

impl Future for Receipt {
    type Output = Result<Verdict, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.verdict).poll(cx).map(|verdict| match verdict {
            Ok(link::Verdict::OnTime) => Ok(Verdict::OnTime),
            Ok(link::Verdict::Late) => Ok(Verdict::Late),
            Ok(link::Verdict::Refused(reason)) => Ok(Verdict::Refused { reason }),
            Err(_) => Err(Error::Closed),
        })
    }
}
