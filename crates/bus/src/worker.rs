use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Waker;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use crate::dds::{Input, Transport};
use crate::limits::HEARTBEAT;
use crate::protocol::{Exchange, Uptime};
use crate::shared::Shared;

/// The bus's thread: it carries samples between the transport and the exchange, and tells both the time.
pub(crate) struct Worker {
    shared: Arc<Shared>,
    transport: Transport,
    clock: Clock,
}

/// Measures uptime, which leaves out suspensions: a process that slept has no evidence that its peers were silent.
struct Clock {
    uptime: Uptime,
    instant: Instant,
    wall: SystemTime,
}

impl Worker {
    pub fn new(shared: Arc<Shared>, transport: Transport) -> Self {
        let clock = Clock { uptime: Uptime::ZERO, instant: Instant::now(), wall: SystemTime::now() };
        Self { shared, transport, clock }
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

impl Clock {
    /// Moves on, and says what happened if it is something that a rustdds participant does not survive.
    fn advance(&mut self, instant: Instant, wall: SystemTime) -> Option<&'static str> {
        let elapsed = instant - std::mem::replace(&mut self.instant, instant);
        self.uptime += elapsed.min(MAX_STEP);
        // Only the wall clock runs while the whole machine sleeps.
        match wall.duration_since(std::mem::replace(&mut self.wall, wall)) {
            Ok(passed) if passed.max(elapsed) > MAX_SUSPENSION => Some("the process was suspended"),
            Err(back) if back.duration() > MAX_SETBACK => Some("the system's clock was set back"),
            _ => None,
        }
    }
}

/// How long a leaving process waits for its last messages to arrive.
const LINGER: Duration = Duration::from_millis(250);

/// The thread wakes at least once a heartbeat, so time beyond this was spent suspended.
const MAX_STEP: Duration = HEARTBEAT.saturating_mul(2);

/// rustdds renews its lease of 50 s every 10 s, and never matches a participant again once that has run out.
const MAX_SUSPENSION: Duration = Duration::from_secs(30);

/// A rustdds reader yields nothing until the wall clock is back where it was. A shorter wait is cheaper than rejoining.
const MAX_SETBACK: Duration = Duration::from_millis(500);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::PEER_TIMEOUT;

    #[test]
    fn suspensions_do_not_count_and_long_ones_need_a_new_participant() {
        let (instant, wall) = (Instant::now(), SystemTime::now());
        let after = |instant_after, wall_after| {
            let mut clock = Clock { uptime: Uptime::ZERO, instant, wall };
            let rejoin = clock.advance(instant + instant_after, wall_after).is_some();
            (clock.uptime, rejoin)
        };
        let (pause, hour) = (2 * PEER_TIMEOUT, Duration::from_secs(3600));
        assert_eq!(after(HEARTBEAT, wall + HEARTBEAT), (HEARTBEAT, false));
        assert_eq!(after(pause, wall + pause), (MAX_STEP, false));
        assert_eq!(after(hour, wall + hour), (MAX_STEP, true));
        assert_eq!(after(HEARTBEAT, wall + hour), (HEARTBEAT, true));
        assert_eq!(after(HEARTBEAT, wall - hour), (HEARTBEAT, true));
    }
}
