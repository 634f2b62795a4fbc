use tokio::sync::watch;

use crate::shared::Status;
use crate::{Failure, Gateway};

/// How a client's link stands.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinkState {
    /// It is trying its gateways, and none has failed yet.
    Connecting,
    /// As far as it knows: a silent failure shows only at the next event or keep-alive.
    Connected(Gateway),
    /// It has no connection, and keeps trying. These are the latest failures at each gateway.
    Offline(Vec<Failure>),
    /// It sends nothing until it is resumed.
    Suspended,
}

/// Tells of the changes of a [`LinkState`].
#[derive(Debug)]
pub struct LinkStates {
    pub(crate) status: watch::Receiver<Status>,
    pub(crate) last: Option<LinkState>,
}

impl LinkStates {
    /// The present state at first, and then each time that it is another. A state that passes before this is called
    /// is left out. None once the client is gone. Cancel-safe.
    pub async fn next(&mut self) -> Option<LinkState> {
        let state = self.status.wait_for(|status| Some(status.state()) != self.last).await.ok()?.state();
        Some(self.last.insert(state).clone())
    }
}
