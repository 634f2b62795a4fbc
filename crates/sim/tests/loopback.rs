//! Simulations against real gateways' servers, over QUIC on loopback.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use throng_link::{Access, Arrival, Certificate, Grant, Identity, Quotas, Server, TokenKey, Verdict};
use throng_model::geo::distance;
use throng_model::time::now;
use throng_sim::{
    Attractor, Conditions, Control, Crowd, Error, Event, Gateway, Outages, Recorded, TokenList, Tokens, Value,
    attractor, replay,
};
use tokio::task::JoinHandle;
use tokio::time::sleep;

/// A gateway that notes what it is sent, and when.
struct Station {
    gateway: Gateway,
    log: Arc<Mutex<Vec<(Recorded, i64)>>>,
    task: JoinHandle<()>,
}

impl Station {
    fn new(judge: fn(&Recorded) -> Verdict) -> Station {
        Station::guarded(Access::open(), judge)
    }

    fn guarded(access: Access, judge: fn(&Recorded) -> Verdict) -> Station {
        let identity = Identity::generate().unwrap();
        let (certificate, access) = (Certificate::new(identity.clone()), Arc::new(access));
        let mut server = Server::bind(([127, 0, 0, 1], 0).into(), &certificate, access, Quotas::default()).unwrap();
        let gateway = Gateway::new(server.local_addr(), identity.fingerprint());
        let log = Arc::new(Mutex::new(Vec::new()));
        let its_log = log.clone();
        let task = tokio::spawn(async move {
            while let Some(arrival) = server.next(true).await {
                let Arrival::Events(mut delivery) = arrival else { continue };
                let (client, run) = (Arc::<str>::from(&*delivery.caller.hello.id), delivery.caller.hello.run);
                let verdicts = (delivery.first_sequence..)
                    .zip(delivery.events.drain(..).map(|it| it.unwrap().event()))
                    .map(|(sequence, event)| {
                        let recorded = Recorded { client: client.clone(), run, sequence, event };
                        let verdict = judge(&recorded);
                        its_log.lock().unwrap().push((recorded, now()));
                        verdict
                    });
                let verdicts = verdicts.collect();
                delivery.acknowledge(verdicts);
            }
        });
        Station { gateway, log, task }
    }

    fn accepting() -> Station {
        Station::new(|_| Verdict::OnTime)
    }

    fn list(&self) -> [Gateway; 1] {
        [self.gateway.clone()]
    }

    fn received(&self) -> Vec<Recorded> {
        self.log.lock().unwrap().iter().map(|(recorded, _)| recorded.clone()).collect()
    }
}

fn recording() -> Control {
    Control { record: true, ..Control::default() }
}

fn crowd(nodes: usize, period_millis: u64, periods: u32) -> Attractor {
    let period = Duration::from_millis(period_millis);
    Attractor { crowd: Crowd { nodes, period, duration: period * periods, ..Crowd::default() }, ..Attractor::default() }
}

fn event(id: Value, time: i64) -> Event {
    Event { kind: "Tick".into(), time, fields: vec![("id".into(), id), ("was".into(), Value::Int(time))] }
}

fn text(id: &str) -> Value {
    Value::Text(id.into())
}

async fn first_verdict(control: &Control) {
    while control.progress.acked.load(Relaxed) == 0 {
        sleep(Duration::from_millis(5)).await;
    }
}

#[tokio::test]
async fn a_crowd_spreads_over_the_gateways_and_records_what_was_on_time() {
    let stations = [(); 2].map(|()| {
        Station::new(|recorded| match recorded.sequence {
            1 => Verdict::Late,
            2 => Verdict::Refused("third".into()),
            _ => Verdict::OnTime,
        })
    });
    let gateways = stations.each_ref().map(|station| station.gateway.clone());
    let (mut spec, control) = (crowd(40, 100, 4), recording());
    spec.crowd.accuracy = Some(5.0);
    let (centre, progress) = (spec.crowd.centre, control.progress.clone());
    let outcome = tokio::spawn(async move { attractor(&spec, &gateways, control).await }).await.unwrap().unwrap();

    let counts = [outcome.connected, outcome.sent, outcome.acked, outcome.on_time, outcome.late, outcome.refused];
    assert_eq!((counts, outcome.first_refusal.as_deref()), ([40, 160, 160, 80, 40, 40], Some("third")));
    assert_eq!([&progress.connected, &progress.sent, &progress.acked].map(|n| n.load(Relaxed)), [40, 160, 160]);
    assert!(progress.reporting.load(Relaxed));
    let received = stations.each_ref().map(Station::received);
    assert_eq!(received.each_ref().map(Vec::len), [80, 80]);
    assert_eq!(outcome.recorded.len(), 80);
    assert!(outcome.recorded.is_sorted_by_key(|recorded| recorded.event.time));
    for recorded in &outcome.recorded {
        assert!([0, 3].contains(&recorded.sequence) && received.iter().any(|log| log.contains(recorded)));
        assert!(recorded.event.time >= outcome.started_at + 100 * recorded.sequence as i64);
        let [(_, id), (_, Value::Float(lat)), (_, Value::Float(lon)), (_, accuracy)] = &recorded.event.fields[..]
        else {
            panic!("{recorded:?}")
        };
        assert_eq!((id, accuracy), (&text(&recorded.client), &Value::Float(5.0)));
        assert!(recorded.sequence > 0 || distance(*lat, *lon, centre.0, centre.1) < 15.0);
    }
}

#[tokio::test]
async fn nodes_that_share_connections_go_the_same_ways() {
    let station = Station::accepting();
    let run = async |connections| {
        let outcome = attractor(
            &Attractor { crowd: Crowd { connections, ..crowd(10, 50, 2).crowd }, ..Attractor::default() },
            &station.list(),
            recording(),
        )
        .await
        .unwrap();
        let fixes = outcome.recorded.iter().map(|recorded| format!("{:?}", recorded.event.fields));
        (outcome.connected, outcome.on_time, BTreeSet::from_iter(fixes))
    };
    let (apart, together) = (run(None).await, run(Some(3)).await);
    assert_eq!((apart.0, apart.1), (10, 20));
    assert_eq!(together, (3, 20, apart.2));
}

#[tokio::test]
async fn a_stop_ends_a_long_run_with_its_outcome() {
    let (station, control) = (Station::accepting(), Control::default());
    let (spec, gateways) = (crowd(5, 50, 1_000_000), station.list());
    let stopping = async {
        first_verdict(&control).await;
        control.stop.stop();
    };
    let outcome = tokio::join!(attractor(&spec, &gateways, control.clone()), stopping).0.unwrap();
    assert!(outcome.acked > 0 && outcome.recorded.is_empty());
    assert_eq!(attractor(&spec, &gateways, control).await.unwrap().sent, 0);
}

#[tokio::test]
async fn what_cannot_work_is_refused_at_the_start() {
    let socket = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = socket.local_addr().unwrap();
    let silent = [Gateway::new(address, Identity::generate().unwrap().fingerprint())];
    let (small, huge) = (crowd(5, 50, 2), crowd(7_500, 1_000, 3_600));
    let none = std::iter::empty;
    let results = tokio::join!(
        attractor(&small, &silent, recording()),
        replay(none(), 1.0, &silent, recording()),
        attractor(&small, &[], recording()),
        attractor(&huge, &silent, recording()),
        replay(none(), f64::NAN, &silent, recording()),
    );
    let unreachable = format!("cannot connect to any gateway: {address}: no answer");
    let expected = [
        &unreachable,
        &unreachable,
        "cannot start the client: it has 0 gateways, but needs 1 to 256",
        "cannot record 27000000 events: the limit is 5000000",
        "speed is NaN, but must be a number above 0",
    ];
    assert_eq!(<[_; 5]>::from(results).map(|result| result.unwrap_err().to_string()), expected);
}

/// Runs a simulation whose gateway dies after the first verdict. From there on the clock jumps.
async fn losing_the_gateway<T>(simulation: impl AsyncFnOnce(&[Gateway], Control) -> T) -> T {
    let (station, control) = (Station::accepting(), Control::default());
    let gateways = station.list();
    let killing = async {
        first_verdict(&control).await;
        station.task.abort();
        sleep(Duration::from_millis(200)).await;
        tokio::time::pause();
    };
    tokio::join!(simulation(&gateways, control.clone()), killing).0
}

#[tokio::test]
async fn a_short_run_without_its_gateways_ends_with_the_counts() {
    let outcome =
        losing_the_gateway(async |gateways, control| attractor(&crowd(2, 1_000, 10), gateways, control).await);
    let outcome = outcome.await.unwrap();
    assert!(outcome.sent == 20 && (1..20).contains(&outcome.acked), "{outcome:?}");
}

#[tokio::test]
async fn a_long_run_gives_its_gateways_up() {
    let spec = crowd(2, 1_000, 1_000_000);
    let error = losing_the_gateway(async |gateways, control| attractor(&spec, gateways, control).await).await;
    assert!(matches!(error, Err(Error::GatewaysLost { outcome, .. }) if outcome.sent > outcome.acked));
}

#[tokio::test]
async fn an_endless_replay_gives_its_gateways_up() {
    let events = (0..).map(|second| event(text("a"), second * 1_000));
    let error = losing_the_gateway(async |gateways, control| replay(events, 1.0, gateways, control).await).await;
    assert!(matches!(error, Err(Error::GatewaysLost { outcome, .. }) if outcome.sent > outcome.acked));
}

#[tokio::test]
async fn a_replay_keeps_order_and_spacing_with_a_client_per_id() {
    let station = Station::accepting();
    let ids = [text("a"), text("b"), Value::Int(7), Value::Null, text(""), text("a")];
    let events: Vec<_> = ids.into_iter().zip(0..).map(|(id, index)| event(id, 1_000_000 + index * 600)).collect();
    let oversized = event(text(&"x".repeat(40_000)), 1_003_000);
    let (input, gateways) = (events.clone().into_iter().chain([oversized]), station.list());
    let outcome =
        tokio::spawn(async move { replay(input, 10.0, &gateways, recording()).await }).await.unwrap().unwrap();

    assert_eq!([outcome.connected, outcome.sent, outcome.on_time, outcome.refused], [4, 7, 6, 1]);
    assert!(outcome.first_refusal.unwrap().contains("32768 bytes"));
    let clients: Vec<_> = outcome.recorded.iter().map(|recorded| &*recorded.client).collect();
    assert_eq!(clients, ["a", "b", "7", "replay", "replay", "a"]);
    assert!(
        outcome.recorded.iter().map(|recorded| &recorded.event.fields).eq(events.iter().map(|event| &event.fields))
    );
    // A busy machine may hold the replay up, which adds over half a second.
    for pair in outcome.recorded.windows(2) {
        assert!(matches!(pair[1].event.time - pair[0].event.time, 60 | 560..), "{pair:?}");
    }
    let log = station.log.lock().unwrap();
    assert!(log.iter().all(|(recorded, arrival)| (outcome.started_at..=arrival + 1).contains(&recorded.event.time)));
}

#[tokio::test]
async fn an_input_that_blocks_moves_the_schedule_back() {
    let station = Station::accepting();
    let (sender, input) = std::sync::mpsc::channel();
    let (control, gateways) = (recording(), station.list());
    let feeding = async {
        sender.send(event(text("a"), 0)).unwrap();
        first_verdict(&control).await;
        sleep(Duration::from_secs(1)).await;
        let resumed = now();
        sender.send(event(text("b"), 1)).unwrap();
        drop(sender);
        resumed
    };
    let (outcome, resumed) = tokio::join!(replay(input.into_iter(), 1.0, &gateways, control.clone()), feeding);
    assert!(outcome.unwrap().recorded[1].event.time >= resumed - 2);
}

#[tokio::test]
async fn a_replay_at_full_speed_sends_everything_in_each_ids_order() {
    let station = Station::accepting();
    let events = (0..20_000).map(|time| event(Value::Int(time % 30), time));
    let outcome = replay(events, 1e9, &station.list(), Control::default()).await.unwrap();
    assert_eq!([outcome.connected, outcome.sent, outcome.on_time], [30, 20_000, 20_000]);
    let mut sequences = BTreeMap::<_, BTreeSet<_>>::new();
    for Recorded { client, sequence, event, .. } in station.received() {
        assert_eq!(event.fields[1].1, Value::Int(sequence as i64 * 30 + client.parse::<i64>().unwrap()));
        sequences.entry(client).or_default().insert(sequence);
    }
    assert_eq!(sequences.values().map(BTreeSet::len).sum::<usize>(), 20_000);
}

#[tokio::test]
async fn an_empty_input_is_no_error_but_a_broken_one_is() {
    let gateways = Station::accepting().list();
    assert_eq!(replay(std::iter::empty(), 1.0, &gateways, recording()).await.unwrap().sent, 0);
    let broken = std::iter::from_fn(|| panic!("a fault in the reader"));
    assert!(matches!(replay(broken, 1.0, &gateways, recording()).await, Err(Error::Input(_))));
}

#[tokio::test]
async fn nodes_get_in_with_made_or_listed_tokens_and_not_without() {
    let (key, access) = (TokenKey::generate(), Access::closed());
    access.require(key.clone(), [].into());
    let gateways = Station::guarded(access, |_| Verdict::OnTime).list();
    let line = |id: &str| key.issue(&Grant { holder: id.into(), ..Grant::default() }).unwrap().reveal().to_owned();
    let listed = Tokens::Listed(TokenList::parse("list", &["n1", "n0"].map(line).join("\n")).unwrap());
    let run = async |nodes, tokens| {
        let outcome = attractor(&crowd(nodes, 20, 2), &gateways, Control { tokens, ..Control::default() }).await;
        outcome.map(|outcome| outcome.on_time).map_err(|error| error.to_string())
    };
    assert_eq!(run(3, Tokens::Made(key.clone())).await, Ok(6));
    assert_eq!(run(2, listed.clone()).await, Ok(4));
    assert!(run(3, listed).await.unwrap_err().starts_with("list has no token for the node \"n2\""));
    assert!(run(3, Tokens::None).await.unwrap_err().ends_with("this gateway needs a token"));
}

#[tokio::test]
async fn mishaps_delay_reports_but_change_none() {
    let station = Station::accepting();
    let (every, length) = (Duration::from_millis(300), Duration::from_millis(400));
    let noisy = Conditions { seed: 7, noise: Some(10.0), ..Conditions::default() };
    let rough = Conditions { outages: Some(Outages { every, length }), address_change_every: Some(every), ..noisy };
    let run = async |conditions| {
        let outcome = attractor(&crowd(20, 100, 15), &station.list(), Control { conditions, ..recording() }).await;
        let mut outcome = outcome.unwrap();
        let reports = outcome.recorded.drain(..).map(|sent| ((sent.client, sent.sequence), sent.event.fields));
        (BTreeMap::from_iter(reports), outcome)
    };
    let ((exact, _), (expected, calm), (reports, outcome)) =
        tokio::join!(run(Conditions::default()), run(noisy), run(rough));
    assert!(reports.len() == 300 && reports == expected);
    assert!(reports.iter().all(|(key, fields)| fields[..3] != exact[key][..3] && fields[3].1 == Value::Float(10.0)));
    assert_eq!((calm.outages, calm.address_changes, outcome.acknowledging.count()), (0, 0, 300));
    assert!(outcome.outages >= 20 && outcome.address_changes >= 16, "{outcome:?}");
    assert!(outcome.acknowledging.percentile(100) >= Some(length / 2));
}

#[tokio::test]
async fn an_outage_neither_holds_a_replay_up_nor_outlasts_it() {
    let outages = Some(Outages { every: Duration::from_millis(1), length: Duration::from_secs(3_600) });
    let control = Control { conditions: Conditions { outages, ..Conditions::default() }, ..recording() };
    let events = (0..6_000).map(|time| event(Value::Int(time % 3), time));
    let outcome = replay(events, 5.0, &Station::accepting().list(), control).await.unwrap();
    assert_eq!((outcome.outages, outcome.on_time), (3, 6_000));
}

#[tokio::test]
async fn the_nodes_of_a_dead_gateway_count_their_fail_over() {
    let (stations, control) = ([Station::accepting(), Station::accepting()], Control::default());
    let (spec, gateways) = (crowd(6, 100, 10), stations.each_ref().map(|station| station.gateway.clone()));
    let killing = async {
        first_verdict(&control).await;
        stations[0].task.abort();
    };
    let outcome = tokio::join!(attractor(&spec, &gateways, control.clone()), killing).0.unwrap();
    let links = outcome.links;
    assert_eq!([outcome.on_time, links.losses, links.reconnecting.count(), links.moves], [60, 3, 3, 0]);
    assert!(Some(outcome.started_at) <= links.last_loss_at && links.last_loss_at < links.last_reconnection_at);
}
