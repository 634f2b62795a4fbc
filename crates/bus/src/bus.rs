use std::collections::HashSet;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{self, JoinHandle};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::dds::Transport;
use crate::limits::{LOOPBACK_SAMPLE_BYTES, SAMPLE_BYTES};
use crate::protocol::Notice;
use crate::shared::Shared;
use crate::worker::Worker;
use crate::{Address, Counters, Error, Event, HIGH_MARK, Lane, MAX_MESSAGE, MAX_STATE, Options, Permit, wire};

/// One process's place in a deployment: it announces a state `S`, and exchanges messages `M` with its peers.
///
/// It has a thread of its own, so it needs no runtime, and heartbeats go on while its owner computes. Dropping it gives
/// queued messages a quarter of a second to arrive, and then says goodbye.
pub struct Bus<S, M> {
    address: Address,
    shared: Arc<Shared>,
    worker: Option<JoinHandle<()>>,
    /// Peers whose latest state could not be decoded. They speak of other types, so their messages mean nothing here.
    strangers: HashSet<Address>,
    types: PhantomData<fn() -> (S, M)>,
}

impl<S: Serialize + DeserializeOwned, M: Serialize + DeserializeOwned> Bus<S, M> {
    /// Joins a deployment as one DDS participant. It does not wait for peers: they arrive as [`Event::State`].
    pub fn join(options: &Options, state: &S) -> Result<Self, Error> {
        let address = Address(rand::random());
        let sample_bytes = if options.interface.is_loopback() { LOOPBACK_SAMPLE_BYTES } else { SAMPLE_BYTES };
        let shared = Arc::new(Shared::new(address, wire::encode("state", state, MAX_STATE)?, sample_bytes));
        let worker = Worker::new(Arc::clone(&shared), Transport::open(options, address)?);
        let worker = thread::Builder::new().name("bus".into()).spawn(move || worker.run()).map_err(Error::Thread)?;
        Ok(Self { address, shared, worker: Some(worker), strangers: HashSet::new(), types: PhantomData })
    }

    pub fn address(&self) -> Address {
        self.address
    }

    /// Replaces this process's state, and sends it at once if it has changed.
    ///
    /// A state that is over [`MAX_STATE`] or cannot be encoded is logged as an error, and the last one stays in force.
    pub fn announce(&self, state: &S) {
        match wire::encode("state", state, MAX_STATE) {
            Ok(state) => self.shared.update(|exchange| exchange.announce(state)),
            Err(error) => tracing::error!("peers keep this process's previous state: {error}"),
        }
    }

    /// Queues a message for one peer, or for this process. It never blocks.
    ///
    /// Messages for an unknown peer wait until it is discovered, or are dropped with [`Event::Gone`] after
    /// [`PEER_TIMEOUT`](crate::PEER_TIMEOUT).
    pub fn send(&self, to: Address, lane: Lane, message: &M) -> Result<(), Error> {
        let message = wire::encode("message", message, MAX_MESSAGE)?;
        self.shared.update(|exchange| exchange.send(to, lane, message))
    }

    /// The bytes that are queued on a lane or not yet credited, counting a small overhead for each message.
    pub fn backlog(&self, to: Address, lane: Lane) -> usize {
        self.shared.lock().backlog(to, lane)
    }

    /// Whether the backlog is past [`HIGH_MARK`]. If so, stop producing until [`Event::Drained`].
    pub fn congested(&self, to: Address, lane: Lane) -> bool {
        self.backlog(to, lane) > HIGH_MARK
    }

    /// Waits for the next event. If it is cancelled, no event is lost.
    pub async fn next(&mut self) -> Event<S, M> {
        // A flood of events must not starve the runtime's other tasks and timers.
        tokio::task::coop::consume_budget().await;
        loop {
            if let Some(event) = self.try_next() {
                return event;
            }
            self.shared.arrivals.notified().await;
        }
    }

    pub fn try_next(&mut self) -> Option<Event<S, M>> {
        loop {
            let notice = self.shared.lock().take_notice()?;
            match self.decode(notice) {
                Some(event) => return Some(event),
                None => self.shared.lock().counters.undecodable += 1,
            }
        }
    }

    pub fn counters(&self) -> Counters {
        self.shared.lock().counters
    }

    fn decode(&mut self, notice: Notice) -> Option<Event<S, M>> {
        match notice {
            Notice::State { from, state, .. } => match wire::decode(&state) {
                Ok(state) => {
                    self.strangers.remove(&from);
                    Some(Event::State { from, state })
                }
                Err(error) => {
                    if self.strangers.insert(from) {
                        tracing::warn!("ignoring peer {from}, which may run another release: its state is {error}");
                    }
                    None
                }
            },
            Notice::Gone { from } => {
                self.strangers.remove(&from);
                Some(Event::Gone { from })
            }
            Notice::Message { claim, message } => {
                let (from, lane) = (claim.from, claim.lane);
                let permit = Permit { shared: Arc::downgrade(&self.shared), claim };
                if self.strangers.contains(&from) {
                    return None;
                }
                let message = wire::decode(&message)
                    .inspect_err(|error| tracing::warn!("skipping a message from {from} on lane {lane}: it is {error}"))
                    .ok()?;
                Some(Event::Message { from, lane, message, permit })
            }
            Notice::Drained => Some(Event::Drained),
        }
    }
}

impl<S, M> Drop for Bus<S, M> {
    fn drop(&mut self) {
        self.shared.leaving.store(true, Ordering::SeqCst);
        self.shared.wake_worker();
        if self.worker.take().is_some_and(|worker| worker.join().is_err()) {
            tracing::error!("the bus's thread panicked");
        }
    }
}
