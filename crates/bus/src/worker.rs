use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Waker;
use std::thread;
use std::time::{Instant, SystemTime};

use crate::clock::Clock;
use crate::dds::{Input, Transport};
use crate::limits::LINGER;
use crate::protocol::{Exchange, Uptime};
use crate::shared::Shared;

/// The bus's thread: it carries samples between the transport and the exchange, and tells both the time.
pub(crate) struct Worker {
    shared: Arc<Shared>,
    transport: Transport,
    clock: Clock,
}

impl Worker {
    pub fn new(shared: Arc<Shared>, transport: Transport) -> Self {
        Self { shared, transport, clock: Clock::start() }
    }

    pub fn run(mut self) {
        self.shared.worker.get_or_init(thread::current);
        let waker = Waker::from(Arc::clone(&self.shared));
        let mut leave_by = None;
        loop {
            let mut deadline = self.turn(&waker);
            if self.shared.leaving.load(Ordering::SeqCst) {
                let leave_by = *leave_by.get_or_insert(self.clock.uptime + LINGER);
                if self.clock.uptime >= leave_by || self.shared.lock().is_flushed() {
                    return self.transport.leave();
                }
                deadline = deadline.min(leave_by);
            }
            thread::park_timeout(deadline.saturating_sub(self.clock.uptime));
        }
    }

    /// Does all that is due, and returns when more will be.
    fn turn(&mut self, waker: &Waker) -> Uptime {
        if let Some(reason) = self.clock.advance(Instant::now(), SystemTime::now()) {
            self.transport.discard_participant(reason);
        }
        let now = self.clock.uptime;
        let inputs = self.transport.read(now, waker);
        let mut samples = Vec::new();
        let deadline = self.shared.update(|exchange| {
            exchange.advance(now);
            inputs.into_iter().for_each(|input| apply(exchange, input));
            let deadline = exchange.poll(&mut samples);
            self.transport.retain_peers(|peer| exchange.knows(peer));
            deadline
        });
        deadline.min(self.transport.write(now, samples))
    }
}

fn apply(exchange: &mut Exchange, input: Input) {
    match input {
        Input::Sample(sample) => exchange.receive(sample),
        Input::Present(peer) => exchange.discover(peer),
        Input::Reached(peer) => exchange.reached(peer),
        Input::Left(peer) => exchange.end(peer),
        Input::Undecodable => exchange.counters.undecodable += 1,
        Input::WrongVersion => exchange.counters.wrong_version += 1,
    }
}
