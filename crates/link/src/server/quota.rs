//! What keeps one client, or one host, from taking all of a gateway.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quotas {
    pub connections: usize,
    /// For each id, in a second. A small frame counts as one event, and so do each 256 bytes.
    pub events: u32,
    /// For each IPv4 address or IPv6 /64. Without it there is a default, from which loopback is exempt.
    pub connections_per_host: Option<usize>,
    /// Likewise, in a second.
    pub handshakes_per_host: Option<u32>,
}

/// A rate, with a second's worth to spend at once.
#[derive(Clone, Copy, Debug)]
pub struct Bucket {
    /// When all that was spent will have been earned.
    repaid: Instant,
}

/// A bucket for each id, which its connections share and which outlives them until it is full.
#[derive(Debug, Default)]
pub(super) struct Accounts {
    by_id: HashMap<String, Arc<Mutex<Bucket>>>,
    next_sweep: usize,
}

/// Counts the connections and handshakes of each host.
#[derive(Clone, Debug)]
pub struct Turnstile {
    quotas: Quotas,
    hosts: Arc<Mutex<Hosts>>,
}

/// One connection's place in its host's count, until it is dropped.
#[derive(Debug)]
pub struct Pass {
    turnstile: Turnstile,
    host: IpAddr,
    is_pending: bool,
}

#[derive(Debug, Default)]
struct Hosts {
    all: HashMap<IpAddr, Host>,
    /// The size at which those that have gone are forgotten.
    next_sweep: usize,
}

#[derive(Debug)]
struct Host {
    connections: usize,
    /// Those of them that have yet to say who they are.
    pending: usize,
    handshakes: Bucket,
}

impl Default for Quotas {
    fn default() -> Self {
        Quotas { connections: CONNECTIONS, events: EVENTS, connections_per_host: None, handshakes_per_host: None }
    }
}

impl Bucket {
    pub fn new(now: Instant) -> Self {
        Bucket { repaid: now }
    }

    /// Spends on credit, and gives the time for which nothing more should be spent.
    pub fn spend(&mut self, units: usize, per_second: u32, now: Instant) -> Duration {
        self.repaid = self.repaid.max(now) + Duration::from_secs(units as u64) / per_second.max(1);
        self.debt(now)
    }

    pub fn debt(&self, now: Instant) -> Duration {
        self.repaid.saturating_duration_since(now + BURST)
    }

    /// Whether it is as good as new.
    pub fn is_full(&self, now: Instant) -> bool {
        self.repaid <= now
    }
}

impl Accounts {
    pub fn of(&mut self, id: &str, now: Instant) -> Arc<Mutex<Bucket>> {
        if self.by_id.len() >= self.next_sweep {
            let is_owing = |bucket: &Mutex<Bucket>| bucket.lock().is_ok_and(|bucket| !bucket.is_full(now));
            self.by_id.retain(|_, bucket| Arc::strong_count(bucket) > 1 || is_owing(bucket));
            self.next_sweep = 2 * self.by_id.len() + SWEEP_FROM;
        }
        self.by_id.entry(id.to_owned()).or_insert_with(|| Arc::new(Mutex::new(Bucket::new(now)))).clone()
    }
}

impl Turnstile {
    pub fn new(quotas: Quotas) -> Self {
        Turnstile { quotas, hosts: Arc::default() }
    }

    /// None if the host is past a limit.
    pub fn enter(&self, address: IpAddr, now: Instant) -> Option<Pass> {
        let (key, mut hosts) = (host_of(address), self.hosts());
        if hosts.all.len() >= hosts.next_sweep {
            hosts.all.retain(|_, host| host.connections > 0 || !host.handshakes.is_full(now));
            hosts.next_sweep = 2 * hosts.all.len() + SWEEP_FROM;
        }
        let host = hosts.all.entry(key).or_insert(Host { connections: 0, pending: 0, handshakes: Bucket::new(now) });
        let is_bound = !key.is_loopback();
        let most = self.quotas.connections_per_host.or(is_bound.then_some(CONNECTIONS_PER_HOST));
        if most.is_some_and(|most| host.connections >= most)
            || is_bound && host.pending >= PENDING_PER_HOST
            || !host.handshakes.debt(now).is_zero()
        {
            return None;
        }
        if let Some(rate) = self.quotas.handshakes_per_host.or(is_bound.then_some(HANDSHAKES_PER_HOST)) {
            host.handshakes.spend(1, rate, now);
        }
        (host.connections, host.pending) = (host.connections + 1, host.pending + 1);
        Some(Pass { turnstile: self.clone(), host: key, is_pending: true })
    }

    /// Whether a host has so many handshakes under way that a forged address could use up its share.
    pub(super) fn is_busy(&self, address: IpAddr) -> bool {
        let key = host_of(address);
        !key.is_loopback() && self.hosts().all.get(&key).is_some_and(|host| host.pending >= UNPROVEN_PER_HOST)
    }

    fn hosts(&self) -> MutexGuard<'_, Hosts> {
        self.hosts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Pass {
    /// The connection has said who it is.
    pub fn settle(&mut self) {
        self.update(0);
    }

    fn update(&mut self, ended: usize) {
        if let Some(host) = self.turnstile.hosts().all.get_mut(&self.host) {
            host.pending -= usize::from(std::mem::take(&mut self.is_pending));
            host.connections -= ended;
        }
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        self.update(1);
    }
}

/// One subscriber has a whole /64.
pub fn host_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) if !address.is_loopback() => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

const BURST: Duration = Duration::from_secs(1);

/// Some gigabytes of idle connections. Further clients are refused, and try their next gateway.
const CONNECTIONS: usize = 100_000;

/// A server that speaks for 10,000 vehicles, and a small part of what a gateway can take.
const EVENTS: u32 = 10_000;

/// A carrier's NAT puts some thousands of phones behind one address.
const CONNECTIONS_PER_HOST: usize = 10_000;

/// About a quarter of a core.
const HANDSHAKES_PER_HOST: u32 = 250;

/// An eighth of the gateway's.
const PENDING_PER_HOST: usize = 512;

const UNPROVEN_PER_HOST: usize = 4;

const SWEEP_FROM: usize = 1024;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_allows_a_burst_and_then_its_rate() {
        let (now, millis) = (Instant::now(), Duration::from_millis);
        let mut bucket = Bucket::new(now);
        assert_eq!([100, 50, 50].map(|units| bucket.spend(units, 100, now)), [0, 500, 1_000].map(millis));
        assert_eq!(bucket.spend(150, 100, now + millis(60_000)), millis(500));
    }

    #[test]
    fn a_host_is_held_to_its_quotas_and_others_are_not() {
        let quotas = Quotas { connections_per_host: Some(3), handshakes_per_host: Some(4), ..Quotas::default() };
        let (turnstile, now) = (Turnstile::new(quotas), Instant::now());
        let enter = |address: &str, now| turnstile.enter(address.parse().unwrap(), now);
        let held = ["2001:db8::1", "2001:db8::2", "2001:db8::3"].map(|address| enter(address, now).unwrap());
        assert!(enter("2001:db8::4", now).is_none() && enter("2001:db8:0:1::4", now).is_some());
        drop(held);
        assert_eq!([(); 3].map(|()| enter("2001:db8::4", now).is_some()), [true, true, false]);
        assert!(enter("2001:db8::4", now + Duration::from_millis(250)).is_some());
    }

    #[test]
    fn hosts_that_have_gone_are_forgotten() {
        let (turnstile, start) = (Turnstile::new(Quotas::default()), Instant::now());
        for number in 0..100_000 {
            let address = std::net::Ipv4Addr::from_bits(0x0a00_0000 + number);
            assert!(turnstile.enter(address.into(), start + Duration::from_millis(number.into())).is_some());
        }
        assert!(turnstile.hosts().all.len() < 2 * SWEEP_FROM);
    }
}
