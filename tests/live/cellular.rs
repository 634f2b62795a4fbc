//! A thousand clients on a host of their own, behind a carrier that loses, delays and renumbers their packets.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use nix::sched::{CloneFlags, setns};
use throng_client::{Client, Gateway, Interests, LocationReport, Socket, Timestamp};
use throng_model::time::now;
use tokio::net::UdpSocket;
use tokio::runtime::Runtime;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::deployment::{Deployment, THRONG, each, eventually};
use crate::network::Network;

const CLIENTS: usize = 1_000;
const REPORTS: usize = 12;

const SETTINGS: &str = "networks = ['echo']
    link = { auth = 'tokens', advertise = '127.0.0.1' }
    balancer.patience = '3s'";

#[test]
#[ignore = "makes network namespaces: run .ci/faults"]
fn a_thousand_clients_lose_and_repeat_nothing_on_a_bad_link_as_a_gateway_dies() {
    let network = Rc::new(Network::new(2));
    network.run(2, "ip addr add 10.77.0.102/24 dev eth0");
    network.drop_on_arrival("iifname eth0 numgen random mod 100 < 20");
    let (hosts, echo) =
        (network.clone(), "insert into MNMessage select id as to_node, trip as body from MNLocationReport");
    let mut deployment =
        Deployment::new(&[("throng.toml", SETTINGS), ("networks/echo/Echo.epl", echo)]).launched_by(move |_| {
            let mut command = hosts.command(1);
            command.args(["env", "THRONG_LINK_LISTEN=10.77.0.1:4747", THRONG]);
            command
        });
    deployment.add("balancer-1 gateway-1 gateway-2 gateway-3 node-1");
    let ids = Vec::from_iter((0..CLIENTS).map(|number| format!("n{number}")));
    let tokens = deployment.start(&format!("token issue {}", ids.join(" "))).output();
    let (status, delivered) = (deployment.status(), deployment.watch("MNDelivered MNExpired"));

    let runtime = runtime_on(&network, 2);
    let _context = runtime.enter();
    let (nat, fingerprint) = (Arc::new(AtomicU8::new(0)), status["gateways"][0]["fingerprint"].as_str().unwrap());
    let gateways = Vec::from_iter(each(&status, "gateways", "address").into_iter().map(|address| {
        let far: SocketAddr = address.as_str().unwrap().parse().unwrap();
        tokio::spawn(carry(far, nat.clone()));
        Gateway::new(([127, 0, 0, 1], far.port()).into(), fingerprint.parse().unwrap())
    }));
    let sockets = Vec::from_iter((0..25).map(|_| Socket::new()));
    let (heard, mut reporting) = (Arc::new(Mutex::new(BTreeMap::<String, Vec<String>>::new())), JoinSet::new());
    for (number, (id, token)) in ids.iter().zip(tokens.lines()).enumerate() {
        let builder =
            Client::builder(id).token(token).socket(&sockets[number % sockets.len()]).listen(Interests::new());
        let builder = builder.gateways(gateways.iter().cycle().skip(number).take(3).cloned());
        let client = Arc::new(builder.keep_alive(Duration::from_secs(3)).start().unwrap());
        reporting.spawn(report(client.clone()));
        let heard = heard.clone();
        tokio::spawn(async move {
            while let Ok(message) = client.receive().await {
                heard.lock().unwrap().entry(client.id().into()).or_default().extend(message.body());
            }
        });
    }
    let changes = tokio::spawn(async move {
        for turn in 0.. {
            sleep(Duration::from_millis(700)).await;
            sockets[turn % sockets.len()].rebind().unwrap();
            nat.fetch_add(u8::from(turn % 10 == 9), Relaxed);
        }
    });
    eventually(|| (heard.lock().unwrap().values().flatten().count() > CLIENTS).then_some(()));
    deployment.status_when(|now| now["gateways"][0]["connections"].as_u64() > Some(100));
    deployment.kill("gateway-1");
    runtime.block_on(async { tokio::time::timeout(Duration::from_secs(180), reporting.join_all()).await }).unwrap();
    changes.abort();

    let stored = |options: &str| {
        let mut trips = BTreeMap::<String, Vec<String>>::new();
        for line in deployment.start(&format!("export MNLocationReport {options}")).finish() {
            let text = |field: &str| line["event"][field].as_str().unwrap().to_owned();
            trips.entry(text("id")).or_default().push(text("trip"));
        }
        trips
    };
    let (mut all, sent) = (stored(""), Vec::from_iter((0..REPORTS).map(|number| format!("{number:02}"))));
    all.values_mut().for_each(|trips| trips.sort());
    assert!(all.len() == CLIENTS && all.values().all(|trips| *trips == sent));

    deployment.status_when(|status| status["missing_gateways"][0]["sealed_at"].is_i64());
    let (echoed, mut outcomes) = (stored("--on-time"), BTreeSet::new());
    while outcomes.len() < echoed.values().flatten().count() {
        let line = delivered.event();
        assert!(line["type"] == "MNDelivered" && outcomes.insert(line["event"]["number"].as_u64()), "{line}");
    }
    assert!(*heard.lock().unwrap() == echoed && outcomes.len() > CLIENTS * REPORTS / 4);
    assert!(!network.run(2, "nft list ruleset").contains("counter packets 0 "));
    println!("{} reports, and {} messages for those that were on time", CLIENTS * REPORTS, outcomes.len());
}

async fn report(client: Arc<Client>) {
    client.connected().await;
    for number in 0..REPORTS {
        sleep(Duration::from_millis(rand::random_range(1_000..3_000))).await;
        let report = LocationReport::new(client.id(), Timestamp::from_millis(now()), 1.0, 1.0);
        client.send(report.trip(format!("{number:02}"))).await.unwrap();
    }
    client.flush().await;
}

/// Its threads inherit the namespace from the one that makes it.
fn runtime_on(network: &Network, host: u8) -> Runtime {
    let namespace = std::fs::File::open(format!("/run/netns/{}", network.namespace(host))).unwrap();
    std::thread::spawn(move || setns(namespace, CloneFlags::CLONE_NEWNET).map(|()| Runtime::new()))
        .join()
        .unwrap()
        .unwrap()
        .unwrap()
}

/// A NAT between a gateway and the same port on loopback. With each new value of `nat` it forgets its flows, and gives
/// them another address and port.
async fn carry(gateway: SocketAddr, nat: Arc<AtomicU8>) {
    let inner = Arc::new(UdpSocket::bind(("127.0.0.1", gateway.port())).await.unwrap());
    let (mut flows, mut answers, mut known, mut packet) = (HashMap::new(), JoinSet::new(), 0, [0; 1_500]);
    loop {
        let Ok((length, client)) = inner.recv_from(&mut packet).await else { continue };
        if std::mem::replace(&mut known, nat.load(Relaxed)) != known {
            (flows, answers) = Default::default();
        }
        if let std::collections::hash_map::Entry::Vacant(flow) = flows.entry(client) {
            let outer =
                Arc::new(UdpSocket::bind((["10.77.0.2", "10.77.0.102"][usize::from(known % 2)], 0)).await.unwrap());
            let (outer, inner) = (flow.insert(outer).clone(), inner.clone());
            answers.spawn(async move {
                while let Ok(length) = outer.recv(&mut packet).await {
                    delay(inner.clone(), packet[..length].into(), client);
                }
            });
        }
        delay(flows[&client].clone(), packet[..length].into(), gateway);
    }
}

/// The kernel may have no `netem`. Packets overtake each other too.
fn delay(socket: Arc<UdpSocket>, packet: Vec<u8>, to: SocketAddr) {
    tokio::spawn(async move {
        sleep(Duration::from_millis(rand::random_range(40..100))).await;
        socket.send_to(&packet, to).await.ok();
    });
}
