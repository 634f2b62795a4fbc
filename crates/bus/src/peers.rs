//! The list of peers: what it may hold, and the addresses that it stands for at the moment.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::task::Waker;
use std::thread;
use std::time::Duration;

use crate::{Error, MAX_PEERS, Options};

/// Keeps the addresses of the listed hosts up to date. Each name has a thread, so that a slow one delays no other.
pub(crate) struct Peers(Arc<Mutex<Answers>>);

struct Answers {
    /// For each entry of the list.
    addresses: Vec<Vec<Ipv4Addr>>,
    waker: Option<Waker>,
}

impl Peers {
    pub fn watch(options: &Options) -> Result<Self, Error> {
        // Processes on one host find each other anyway.
        let peers = if options.interface.is_loopback() { &[] } else { options.peers.as_slice() };
        let addresses = peers.iter().map(|peer| peer.parse().into_iter().collect()).collect();
        let answers = Arc::new(Mutex::new(Answers { addresses, waker: None }));
        for (index, name) in peers.iter().enumerate().filter(|(_, peer)| peer.parse::<Ipv4Addr>().is_err()) {
            let (name, answers) = (name.clone(), Arc::downgrade(&answers));
            let follow = move || follow(&name, index, &answers);
            thread::Builder::new().name("bus-resolver".into()).spawn(follow).map_err(Error::Thread)?;
        }
        Ok(Self(answers))
    }

    /// The addresses if they have changed since the last call. Has `waker` woken when they do.
    pub fn changed(&self, waker: &Waker) -> Option<Vec<Ipv4Addr>> {
        let mut answers = lock(&self.0);
        // A change takes the waker away.
        answers.waker.is_none().then(|| {
            answers.waker = Some(waker.clone());
            answers.addresses.concat()
        })
    }
}

/// Checks the list, and that the interface can reach what it names.
pub(crate) fn check_reach(options: &Options) -> Result<(), Error> {
    check(&options.peers)?;
    // Other names are refused unresolved, as even a look-up would leave the host.
    let local = |peer: &String| peer.parse().map_or(peer == "localhost", |host: Ipv4Addr| host.is_loopback());
    match options.peers.iter().find(|peer| options.interface.is_loopback() && !local(peer)) {
        Some(peer) => Err(Error::PeerOffHost(peer.clone())),
        None => Ok(()),
    }
}

pub(crate) fn check(peers: &[String]) -> Result<(), Error> {
    if peers.len() > MAX_PEERS {
        return Err(Error::TooManyPeers(peers.len()));
    }
    match peers.iter().find(|peer| !peer.parse().map_or_else(|_| is_host_name(peer), is_unicast)) {
        Some(peer) => Err(Error::Peer(peer.clone())),
        None => Ok(()),
    }
}

/// The addresses of other hosts that an entry stands for, in the resolver's order. It may block for seconds.
pub(crate) fn resolve(peer: &str) -> io::Result<Vec<Ipv4Addr>> {
    let addresses = (peer, 0).to_socket_addrs()?.filter_map(|address| match address {
        SocketAddr::V4(address) => Some(*address.ip()),
        SocketAddr::V6(_) => None,
    });
    Ok(addresses.filter(|&address| is_unicast(address) && !address.is_loopback()).take(MAX_PEERS).collect())
}

pub(crate) fn is_unicast(address: Ipv4Addr) -> bool {
    !(address.is_unspecified() || address.is_multicast() || address.is_broadcast())
}

/// A last label that is a number would make the resolver read a mistyped address, such as 10.0.1, as another one.
fn is_host_name(name: &str) -> bool {
    let name = name.strip_suffix('.').unwrap_or(name);
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    let is_number = |label: &str| match label.strip_prefix("0x").or(label.strip_prefix("0X")) {
        Some(digits) => digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        None => label.bytes().all(|byte| byte.is_ascii_digit()),
    };
    name.len() <= 253 && name.split('.').all(is_label) && !name.rsplit('.').next().is_some_and(is_number)
}

/// Resolves a name until the bus is gone. A failure keeps the last answer: the name server may be all that is down.
fn follow(name: &str, index: usize, answers: &Weak<Mutex<Answers>>) {
    let mut failing = false;
    while answers.strong_count() > 0 {
        let answer = resolve(name);
        let was_failing = std::mem::replace(&mut failing, answer.is_err());
        match (answer, answers.upgrade()) {
            (Ok(mut addresses), Some(answers)) => {
                addresses.sort_unstable();
                let mut answers = lock(&answers);
                if answers.addresses[index] != addresses {
                    tracing::debug!("the peer {name} is at {addresses:?}");
                    answers.addresses[index] = addresses;
                    answers.waker.take().into_iter().for_each(Waker::wake);
                }
            }
            (Err(error), _) if !was_failing => tracing::warn!("still trying to resolve the peer {name}: {error}"),
            _ => {}
        }
        thread::sleep(RESOLVE_PAUSE);
    }
}

fn lock(answers: &Mutex<Answers>) -> MutexGuard<'_, Answers> {
    answers.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A service's name starts to resolve only when its container runs, and this adds to the time until it is found.
const RESOLVE_PAUSE: Duration = Duration::from_secs(1);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_one_hosts_address_or_a_name() {
        for good in ["10.0.0.1", "balancer", "my_app-1", "bus.default.svc.cluster.local.", "3com.example"] {
            assert!(check(&[good.into()]).is_ok(), "{good}");
        }
        let long = "x".repeat(64);
        let addresses = ["10.0.1", "10.0.0.256", "10.0.0.0/24", "::1", "0.0.0.0", "239.255.0.1", "255.255.255.255"];
        for bad in addresses.into_iter().chain(["", ".", "a..b", "a b", "a,b", "balancer:7400", "0x7f000001", &long]) {
            assert!(matches!(check(&[bad.into()]), Err(Error::Peer(_))), "{bad}");
        }
        assert!(check(&vec!["a".into(); MAX_PEERS]).is_ok());
        assert!(matches!(check(&vec!["a".into(); MAX_PEERS + 1]), Err(Error::TooManyPeers(_))));
    }
}
