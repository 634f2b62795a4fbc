//! Joins exchanges by a network that loses, repeats, reorders and cuts, and checks what their applications see.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Claim, Exchange, Notice, Uptime};
use crate::limits::HEARTBEAT;
use crate::wire::Sample;
use crate::{Address, CREDIT_WINDOW, HIGH_MARK, Lane, PEER_TIMEOUT};

struct World {
    rng: ChaCha8Rng,
    now: Duration,
    processes: Vec<Process>,
    /// Samples by time of arrival, and then by a serial number.
    network: BTreeMap<(Duration, u64), Sample>,
    serial: u64,
    loss: f64,
    /// Until when the way from one process to another is cut.
    cuts: BTreeMap<(Address, Address), Duration>,
}

/// An exchange that is polled only when it asks to be, and an application that checks all it hears.
struct Process {
    exchange: Exchange,
    uptime: Uptime,
    poll_at: Uptime,
    suspended_until: Duration,
    state: u64,
    peers: BTreeMap<Address, View>,
    held: Vec<Claim>,
    /// It never releases this lane's permits.
    hoarded: Option<Lane>,
    drained: usize,
}

/// What an application knows of a peer since that was last gone.
#[derive(Default)]
struct View {
    departures: u64,
    state: Option<u64>,
    sent: [u64; LANES],
    received: [u64; LANES],
    /// The peer's own count of departures when it sent what we received.
    their_departures: Option<u64>,
}

impl World {
    fn new(seed: u64, loss: f64) -> Self {
        let process = |index| Process {
            exchange: Exchange::new(Address(index), pack(&[0], 8), crate::limits::SAMPLE_BYTES),
            uptime: Uptime::ZERO,
            poll_at: Uptime::ZERO,
            suspended_until: Duration::ZERO,
            state: 0,
            peers: BTreeMap::new(),
            held: Vec::new(),
            hoarded: None,
            drained: 0,
        };
        Self {
            rng: ChaCha8Rng::seed_from_u64(seed),
            now: Duration::ZERO,
            processes: (0..PROCESSES).map(process).collect(),
            network: BTreeMap::new(),
            serial: 0,
            loss,
            cuts: BTreeMap::new(),
        }
    }

    fn run(&mut self, span: Duration, mut each_step: impl FnMut(&mut Self)) {
        let end = self.now + span;
        while self.now < end {
            self.now += STEP;
            each_step(self);
            for index in 0..self.processes.len() {
                if self.processes[index].suspended_until <= self.now {
                    self.step(index);
                }
            }
        }
    }

    fn step(&mut self, index: usize) {
        let (address, now) = (Address(index as u64), self.now);
        let process = &mut self.processes[index];
        process.uptime += STEP;
        let arrivals: Vec<_> = self.network.extract_if(..(now, 0), |_, sample| sample.to == address).collect();
        let beacons = now.as_millis().is_multiple_of(HEARTBEAT.as_millis());
        let mut samples = Vec::new();
        if beacons || !arrivals.is_empty() || process.exchange.wants_poll() || process.poll_at <= process.uptime {
            process.exchange.advance(process.uptime);
            arrivals.into_iter().for_each(|(_, sample)| process.exchange.receive(sample));
            for peer in (0..PROCESSES).map(Address).filter(|&peer| beacons && peer != address) {
                process.exchange.discover(peer);
            }
            process.poll_at = process.exchange.poll(&mut samples);
        }
        // The application lags, so that it sometimes sends to a peer that it has yet to hear is gone.
        if self.rng.random_bool(0.2) {
            while let Some(notice) = process.exchange.take_notice() {
                process.hear(address, notice);
            }
            for claim in process.held.extract_if(.., |claim| Some(claim.lane) != process.hoarded) {
                process.exchange.release(claim);
            }
        }
        samples.into_iter().for_each(|sample| self.carry(sample));
    }

    fn carry(&mut self, sample: Sample) {
        let cut = self.cuts.get(&(sample.from, sample.to)).is_some_and(|&until| self.now < until);
        if cut || self.rng.random_bool(self.loss) {
            return;
        }
        let jitter = if self.loss > 0.0 { 4 } else { 0 };
        let mut delays = vec![STEP * self.rng.random_range(0..=jitter)];
        if self.rng.random_bool(self.loss) {
            // Some repeats come late enough to land in a later session.
            delays.push(Duration::from_millis(1 << self.rng.random_range(0..14)));
        }
        for delay in delays {
            self.serial += 1;
            self.network.insert((self.now + delay, self.serial), sample.clone());
        }
    }

    /// One application may announce or send something.
    fn chatter(&mut self) {
        let process = &mut self.processes[self.rng.random_range(0..PROCESSES) as usize];
        if process.suspended_until > self.now {
            return;
        }
        let size = match self.rng.random_range(0..1000) {
            0 => CREDIT_WINDOW + 1,
            1..50 => self.rng.random_range(24..40_000),
            _ => self.rng.random_range(24..200),
        };
        if self.rng.random_bool(0.05) {
            process.announce(size.min(40_000));
        } else {
            process.send(Address(self.rng.random_range(0..PROCESSES)), self.rng.random_range(0..LANES as Lane), size);
        }
    }

    /// Heals the network, lets it settle, and checks that all which was sent since the last departure has arrived.
    fn assert_complete(&mut self) {
        self.loss = 0.0;
        self.run(4 * PEER_TIMEOUT, |_| {});
        for (from, sender) in (0..).map(Address).zip(&self.processes) {
            for (to, receiver) in (0..).map(Address).zip(&self.processes) {
                assert_eq!(receiver.peers[&from].received, sender.peers[&to].sent, "from {from} to {to}");
                assert_eq!(receiver.peers[&from].state, (from != to).then_some(sender.state));
                assert!((0..LANES as Lane).all(|lane| sender.exchange.backlog(to, lane) == 0));
            }
        }
    }

    fn departures(&self) -> u64 {
        self.processes.iter().flat_map(|process| process.peers.values()).map(|view| view.departures).sum()
    }
}

impl Process {
    fn announce(&mut self, size: usize) {
        self.state += 1;
        self.exchange.announce(pack(&[self.state], size));
    }

    /// Sends unless the lane is congested.
    fn send(&mut self, to: Address, lane: Lane, size: usize) {
        if self.exchange.backlog(to, lane) <= HIGH_MARK {
            self.force(to, lane, size);
        }
    }

    fn force(&mut self, to: Address, lane: Lane, size: usize) {
        let view = self.peers.entry(to).or_default();
        let message = pack(&[view.departures, view.sent[lane as usize], self.state], size);
        self.exchange.send(to, lane, message).unwrap();
        view.sent[lane as usize] += 1;
    }

    fn hear(&mut self, own: Address, notice: Notice) {
        match notice {
            Notice::State { from, state } => {
                let [state] = unpack(&state);
                let before = self.peers.entry(from).or_default().state.replace(state);
                assert!(before < Some(state), "an old state came after a newer one");
            }
            Notice::Gone { from } => {
                let view = self.peers.entry(from).or_default();
                *view = View { departures: view.departures + 1, ..View::default() };
            }
            Notice::Message { claim, message } => {
                let [departures, number, state] = unpack(&message);
                let view = self.peers.entry(claim.from).or_default();
                assert!(claim.from == own || view.state >= Some(state), "a message overtook a state");
                assert_eq!(*view.their_departures.get_or_insert(departures), departures, "only one side saw an end");
                assert_eq!(number, view.received[claim.lane as usize], "a hole or a repeat");
                view.received[claim.lane as usize] += 1;
                self.held.push(claim);
            }
            Notice::Drained => self.drained += 1,
        }
    }
}

/// The numbers, then filling that is out of step with the samples, so that a misplaced piece shows.
fn pack(numbers: &[u64], size: usize) -> Bytes {
    let mut bytes = (0..251).collect::<Vec<u8>>().repeat(size / 251 + 1);
    bytes.truncate(size);
    bytes.splice(..8 * numbers.len(), numbers.iter().flat_map(|number| number.to_le_bytes()));
    bytes.into()
}

fn unpack<const N: usize>(bytes: &Bytes) -> [u64; N] {
    let numbers = std::array::from_fn(|index| u64::from_le_bytes(bytes[8 * index..][..8].try_into().unwrap()));
    assert!(pack(&numbers, bytes.len()) == bytes, "the bytes were damaged");
    numbers
}

const PROCESSES: u64 = 3;
const LANES: usize = 3;
const STEP: Duration = Duration::from_millis(5);
const SECOND: Duration = Duration::from_secs(1);

#[test]
fn loss_repeats_and_reordering_are_all_repaired() {
    for seed in 0..20 {
        println!("seed {seed}");
        let mut world = World::new(seed, 0.01 * (seed + 1) as f64);
        world.run(10 * SECOND, World::chatter);
        world.assert_complete();
        assert_eq!(world.departures(), 0);
        assert!(world.processes.iter().all(|process| process.exchange.counters.repaired > 0));
    }
}

#[test]
fn heavy_loss_does_not_end_an_idle_session() {
    // Heartbeats alone would fail several times here.
    let mut world = World::new(0, 0.25);
    world.run(1000 * SECOND, |_| {});
    assert_eq!(world.departures(), 0);
}

#[test]
fn after_cuts_and_suspensions_both_sides_start_afresh() {
    let mut departures = 0;
    for seed in 0..20 {
        println!("seed {seed}");
        let mut world = World::new(seed, 0.1);
        world.run(40 * SECOND, |world| {
            world.chatter();
            let [one, other] = [(); 2].map(|()| world.rng.random_range(0..PROCESSES));
            let until = world.now + PEER_TIMEOUT.mul_f64(world.rng.random_range(0.7..2.0));
            match world.rng.random_range(0..1200) {
                0 => world.processes[one as usize].suspended_until = until,
                1..4 => world.cuts.extend([((Address(one), Address(other)), until)]),
                _ => {}
            }
        });
        world.run(3 * PEER_TIMEOUT, World::chatter);
        world.assert_complete();
        departures += world.departures();
    }
    assert!(departures > 100, "{departures} departures are too few to test anything");
}

#[test]
fn a_hoarded_lane_is_bounded_and_stops_nothing_else() {
    let mut world = World::new(0, 0.02);
    world.processes[1].hoarded = Some(0);
    let size = 50_000;
    (0..3 * CREDIT_WINDOW / size).for_each(|_| world.processes[0].force(Address(1), 0, size));
    world.run(60 * SECOND, |world| world.processes[0].send(Address(1), 1, 100));
    let held: usize = world.processes[1].held.iter().map(|claim| claim.cost).sum();
    assert!((CREDIT_WINDOW..CREDIT_WINDOW + 2 * size).contains(&held), "{held} bytes are held");
    assert!(world.processes[1].peers[&Address(0)].received[1] > 11_000);
    assert_eq!((world.departures(), world.processes[0].drained), (0, 0));

    world.processes[1].hoarded = None;
    world.run(2 * SECOND, World::chatter);
    world.assert_complete();
    assert!(world.processes[0].drained > 0);
}

#[test]
fn steady_talk_needs_no_extra_samples() {
    let mut world = World::new(0, 0.0);
    let talk = |world: &mut World| {
        for (from, to) in [(0, 1), (0, 2), (1, 0), (2, 0)] {
            if (world.now.as_millis() + 15 * from).is_multiple_of(50) {
                (0..3).for_each(|lane| world.processes[from as usize].send(Address(to), lane, 100));
            }
        }
    };
    world.run(SECOND, talk);
    let before = world.processes[0].exchange.counters;
    world.run(10 * SECOND, talk);
    let after = world.processes[0].exchange.counters;
    assert_eq!((after.samples_sent - before.samples_sent, after.repaired), (2 * 200, before.repaired));
}

#[test]
fn states_alone_take_one_sample_for_each_beat() {
    let mut world = World::new(0, 0.0);
    let announce = |world: &mut World| {
        if world.now.as_millis().is_multiple_of(HEARTBEAT.as_millis()) {
            world.processes[..2].iter_mut().for_each(|process| process.announce(100));
        }
    };
    let counts = |world: &World| Vec::from_iter(world.processes.iter().map(|process| process.exchange.counters));
    world.run(2 * SECOND, announce);
    let before = counts(&world);
    world.run(20 * HEARTBEAT, announce);
    for (before, after) in before.into_iter().zip(counts(&world)) {
        assert_eq!((after.samples_sent - before.samples_sent, after.repaired), (20 * (PROCESSES - 1), before.repaired));
    }
}

#[test]
fn messages_for_nobody_are_dropped_counted_and_forgotten() {
    let (mut world, nobody) = (World::new(0, 0.0), Address(99));
    world.processes[0].force(nobody, 0, 100);
    world.processes[0].force(nobody, 1, 2 * HIGH_MARK);
    world.run(PEER_TIMEOUT - SECOND, |_| {});
    assert_eq!(world.departures(), 0);
    world.run(2 * SECOND, |_| {});
    let process = &world.processes[0];
    assert_eq!((process.peers[&nobody].departures, process.exchange.counters.dropped, process.drained), (1, 2, 1));
    assert!(!process.exchange.knows(nobody));
}
