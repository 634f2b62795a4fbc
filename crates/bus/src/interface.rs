//! Chooses the interface for a host whose address is not known in advance.

use std::net::{IpAddr, Ipv4Addr, UdpSocket};

use crate::{Error, peers};

/// The address of this host's only non-loopback IPv4 interface that is up. With several, it is the one that routes to
/// the first of `peers` that resolves and has a route, or else that of the default route.
///
/// It sends nothing, but with several interfaces it waits for the system's resolver, which may ask a name server.
/// Interfaces are read from Linux's routing table. On other systems only `peers` can decide.
pub fn own_address(peers: &[String]) -> Result<Ipv4Addr, Error> {
    peers::check(peers)?;
    // An interface that is down has no routes, and one without routes reaches nobody.
    let table = std::fs::read_to_string("/proc/net/route").unwrap_or_default();
    let routes = table.lines().filter_map(Route::parse);
    let routes: Vec<_> = routes.filter_map(|route| Some((source_for(route.next_hop)?, route))).collect();
    let mut addresses: Vec<_> = routes.iter().map(|&(address, _)| address).collect();
    addresses.sort_unstable();
    addresses.dedup();
    if let [only] = addresses[..] {
        return Ok(only);
    }
    let to_peer = peers.iter().filter_map(|peer| peers::resolve(peer).ok()).flatten().find_map(source_for);
    let by_default = routes.iter().filter(|(_, route)| route.is_default).min_by_key(|(_, route)| route.metric);
    match to_peer.or(by_default.map(|&(address, _)| address)) {
        Some(address) => Ok(address),
        None if addresses.is_empty() => Err(Error::NoInterface),
        None => Err(Error::SeveralInterfaces(addresses)),
    }
}

struct Route {
    /// An address that is reached through the route's interface.
    next_hop: Ipv4Addr,
    is_default: bool,
    metric: u32,
}

impl Route {
    fn parse(line: &str) -> Option<Self> {
        let fields: Vec<_> = line.split_whitespace().collect();
        let [_interface, destination, gateway, _flags, _, _, metric, mask, ..] = fields[..] else { return None };
        let bits = |field| u32::from_str_radix(field, 16).ok().map(u32::from_be);
        let (destination, gateway, mask) = (bits(destination)?, bits(gateway)?, bits(mask)?);
        let next_hop = match (gateway, mask) {
            (0, 0) => ELSEWHERE,
            // A network's own address may count as a broadcast.
            (0, _) => Ipv4Addr::from(destination | (!mask & 1)),
            _ => Ipv4Addr::from(gateway),
        };
        Some(Self { next_hop, is_default: mask == 0, metric: metric.parse().unwrap_or(u32::MAX) })
    }
}

/// Connecting a UDP socket only looks up the route.
fn source_for(destination: Ipv4Addr) -> Option<Ipv4Addr> {
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).ok()?;
    socket.connect((destination, ANY_PORT)).ok()?;
    match socket.local_addr().ok()?.ip() {
        IpAddr::V4(source) if peers::is_unicast(source) && !source.is_loopback() => Some(source),
        _ => None,
    }
}

/// Reserved for documentation, so only a default route leads there.
const ELSEWHERE: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 1);

const ANY_PORT: u16 = 9;
