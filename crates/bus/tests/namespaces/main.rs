//! Real processes on hosts that the tests make from network namespaces. They need root, iproute2 and nftables:
//!
//! `cargo test --test namespaces -- --ignored namespaces --skip past_its_lease --test-threads 1`
#![cfg(target_os = "linux")]

mod member;
mod network;

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::{Duration, Instant};

use member::{MESSAGE_BYTES, Member, chosen_address};
use network::Network;
use throng_bus::PEER_TIMEOUT;

#[track_caller]
fn until(what: &str, patience: Duration, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < patience, "{what}: not within {patience:?}");
        sleep(Duration::from_millis(10));
    }
    println!("{what}: {:.2?}", start.elapsed());
}

/// Waits until each member sees all the others, and nobody else.
#[track_caller]
fn meet(what: &str, members: &[Member]) {
    let names: BTreeSet<_> = members.iter().map(|member| &member.name).collect();
    let sees_all =
        |member: &Member| member.view().peers.iter().eq(names.iter().copied().filter(|&name| *name != member.name));
    until(what, PATIENCE, || members.iter().all(sees_all));
}

/// Has each member send messages to the next.
#[track_caller]
fn talk(members: &[Member], messages: u64) {
    let before: Vec<_> = members.iter().map(|member| member.view().received).collect();
    members.iter().zip(members.iter().cycle().skip(1)).for_each(|(from, to)| from.send(to, messages));
    let arrived = || members.iter().zip(&before).all(|(member, before)| member.view().received == before + messages);
    until("messages arrive", 3 * PATIENCE, arrived);
}

/// Has one member send 10 MB to another, and prints the rate.
#[track_caller]
fn stream(what: &str, from: &Member, to: &Member) {
    let (before, start) = (to.view().received, Instant::now());
    from.send(to, STREAM_MESSAGES);
    until(what, 3 * PATIENCE, || to.view().received == before + STREAM_MESSAGES);
    println!("{what}: {:.1} MB/s", (STREAM_MESSAGES * MESSAGE_BYTES) as f64 / 1e6 / start.elapsed().as_secs_f64());
}

/// Cuts off host 2, after the death of the only listed host.
fn cut_off(network: &Network, peers: &str, hosts: &[u8], outage: Duration) {
    let mut members: Vec<_> = hosts.iter().chain(&[1]).map(|&host| Member::start(network, host, peers)).collect();
    meet("all meet", &members);
    members.pop();
    network.set_link(2, "down");
    let cut = Instant::now();
    let neighbours = |host| hosts.iter().filter(|&&other| (other == 2) == (host == 2)).count() - 1;
    let parted = || members.iter().zip(hosts).all(|(member, &host)| member.view().peers.len() == neighbours(host));
    until("the cut is noticed", PEER_TIMEOUT + SECOND, parted);
    sleep(outage.saturating_sub(cut.elapsed()));
    network.set_link(2, "up");
    meet(&format!("{hosts:?} with the list {peers:?} meet again"), &members);
    sleep(outage / 10);
    talk(&members, 10);
    for (member, &host) in members.iter().zip(hosts) {
        assert_eq!(member.view().departures, hosts.len() - neighbours(host), "a bystander was lost");
    }
}

const STREAM_MESSAGES: u64 = 10_000;

const SECOND: Duration = Duration::from_secs(1);

/// Generous for a busy machine, but too short for the announcements that rustdds repeats every 10 s to do the work.
const PATIENCE: Duration = Duration::from_secs(9);

#[test]
#[ignore = "needs root"]
fn in_namespaces_one_listed_host_is_enough_and_may_die() {
    let network = Network::without_multicast(5);
    let start = |host| Member::start(&network, host, "10.77.0.1");
    let mut members = Vec::from([2, 3, 3].map(start));
    sleep(SECOND);
    assert!(members[0].view().peers.is_empty(), "multicast got through");
    members.push(start(1));
    meet("all meet when the listed host starts", &members);
    members.insert(0, start(4));
    meet("a late joiner is found", &members);
    members[0] = start(5);
    until("a process with a new address is found", PATIENCE, || members[0].view().peers.len() == 4);
    members.pop();
    meet("the dead are gone", &members);
    talk(&members, 10);
    assert!(members[1..].iter().all(|member| member.view().departures == 2));
}

#[test]
#[ignore = "needs root"]
fn in_namespaces_a_name_may_resolve_late_to_many_hosts_and_change() {
    let network = Network::without_multicast(4);
    let start = |host| Member::start(&network, host, "nowhere balancers");
    let mut members = Vec::from([1, 2].map(start));
    sleep(SECOND / 2);
    network.set_names("10.77.0.4 balancers\n10.77.0.1 balancers\n");
    meet("the name resolves", &members);
    network.set_names("10.77.0.3 balancers\n");
    members.push(start(3));
    meet("the name moves", &members);
}

#[test]
#[ignore = "needs root"]
fn in_namespaces_traffic_for_one_peer_reaches_no_other() {
    let network = Network::new(3);
    let members = [1, 2, 3].map(|host| Member::start(&network, host, ""));
    meet("all meet by multicast", &members);
    let received = || [2, 3].map(|host| network.statistic(host, "rx_bytes"));
    let before = received();
    stream("a stream without loss", &members[0], &members[1]);
    let after = received();
    let (receiver, bystander) = (after[0] - before[0], after[1] - before[1]);
    println!("the receiver got {receiver} bytes, and the bystander {bystander}");
    assert!(receiver > STREAM_MESSAGES * MESSAGE_BYTES && bystander < receiver / 50);
}

#[test]
#[ignore = "needs root"]
fn in_namespaces_more_than_twelve_on_a_host_meet() {
    let network = Network::without_multicast(2);
    let crowd = |interface, peers| Vec::from([1; 15].map(|host| Member::start_on(&network, host, interface, peers)));
    meet("15 meet on loopback", &crowd("127.0.0.1", ""));

    // The first twelve take the ids that rustdds probes, and are dead when another host calls.
    let start = |host| Member::start(&network, host, "10.77.0.1");
    let mut members = Vec::from([1; 12].map(start));
    meet("12 meet with a list", &members);
    members.extend([1; 3].map(start));
    meet("15 meet with a list", &members);
    members.drain(..12);
    let caller = start(2);
    until("high ids are found from afar", PATIENCE, || caller.view().peers.len() == 3);
    drop((members, caller));

    network.run(1, "ip link set eth0 multicast off");
    meet("15 meet with neither a list nor multicast", &crowd("auto", ""));
}

#[test]
#[ignore = "needs root"]
fn in_namespaces_lost_packets_lose_no_message_and_no_peer() {
    let network = Network::without_multicast(3);
    network.drop_on_arrival("iifname eth0 numgen random mod 100 < 5");
    let members = [1, 2, 3].map(|host| Member::start(&network, host, "10.77.0.1"));
    meet("all meet in spite of loss", &members);
    stream("a stream with loss", &members[0], &members[1]);
    talk(&members, 2000);
    sleep(PEER_TIMEOUT + SECOND);
    assert!(members.iter().all(|member| member.view().departures == 0));
    assert!(!network.run(1, "nft list ruleset | grep numgen").contains("packets 0 "), "nothing was lost");
}

#[test]
#[ignore = "needs root"]
fn in_namespaces_a_peer_that_was_cut_off_is_found_again() {
    cut_off(&Network::without_multicast(4), "10.77.0.1", &[2, 3, 4], PEER_TIMEOUT + SECOND);
}

#[test]
#[ignore = "needs root"]
fn in_namespaces_a_frozen_peer_is_found_again_without_the_listed_host() {
    let network = Network::without_multicast(4);
    let mut members = Vec::from([2, 3, 4, 1].map(|host| Member::start(&network, host, "10.77.0.1")));
    meet("all meet", &members);
    members.pop();
    members[0].signal("STOP");
    meet("the frozen one is given up", &members[1..]);
    members[0].signal("CONT");
    until("it is back", PEER_TIMEOUT, || members[1..].iter().all(|member| member.view().peers.len() == 2));
    meet("all meet again", &members);
    talk(&members, 10);
    assert!(members[1..].iter().all(|member| member.view().departures == 2), "a bystander was lost");
}

#[test]
#[ignore = "needs root, and takes over a minute"]
fn in_namespaces_a_peer_that_was_cut_off_past_its_lease_is_found_again() {
    std::thread::scope(|scope| {
        for hosts in [&[2, 3, 4][..], &[2, 2, 3, 4]] {
            scope.spawn(|| cut_off(&Network::without_multicast(4), "10.77.0.1", hosts, 60 * SECOND));
            scope.spawn(|| cut_off(&Network::new(4), "", hosts, 60 * SECOND));
        }
    });
}

#[test]
#[ignore = "needs root"]
fn in_namespaces_loopback_refuses_other_hosts() {
    let network = Network::new(2);
    network.set_names("10.77.0.2 balancer\n");
    for peer in ["10.77.0.2", "balancer"] {
        let member = Member::start_on(&network, 1, "127.0.0.1", peer);
        until("it is refused", PATIENCE, || member.view().refusal.as_ref().is_some_and(|error| error.contains(peer)));
    }
}

#[test]
#[ignore = "needs root"]
fn in_namespaces_a_host_chooses_its_address_in_silence() {
    let network = Network::new(2);
    network.set_names("10.88.0.1 second\n");
    // IPv6 would chatter by itself.
    network.run(1, "file=/proc/sys/net/ipv6/conf/all/disable_ipv6; test ! -e $file || echo 1 > $file");
    network.run(1, "ip link add eth1 type veth peer end1; ip link set end1 up; ip addr add 10.88.0.1/24 dev eth1");
    let sent = network.statistic(1, "tx_packets");
    let chosen = |peers| chosen_address(&network, 1, peers);
    assert_eq!(chosen("second"), "10.77.0.1");

    network.run(1, "ip link set eth1 up");
    assert!(chosen("nowhere").starts_with("cannot choose among the interfaces [10.77.0.1, 10.88.0.1]"));
    assert_eq!(chosen("10.77.0.2 second"), "10.77.0.1");
    network.run(1, "ip route add default via 10.77.0.2");
    assert_eq!(chosen("nowhere"), "10.77.0.1");
    assert_eq!(chosen("nowhere second 10.77.0.2"), "10.88.0.1");
    assert_eq!(network.statistic(1, "tx_packets"), sent);

    // As some Kubernetes networks set up a pod.
    network.run(1, "ip link set eth1 down; ip addr flush dev eth0; ip addr add 10.99.0.1/32 dev eth0");
    network.run(1, "ip route add 10.77.0.2 dev eth0; ip route add default via 10.77.0.2");
    assert_eq!(chosen(""), "10.99.0.1");
    network.run(1, "ip link set eth0 down");
    assert!(chosen("").contains("no IPv4 network that is up"));
}
