//! Holds the wire types to the bytes in `tests/idl/samples.txt`, which `tests/idl/check.py` holds to `idl/throng.idl`.
//!
//! Neighbouring fields have different values, so that a swap shows.

use std::fmt::Debug;

use byteorder::LittleEndian;
use serde::Serialize;
use serde::de::DeserializeOwned;
use throng_engine::Message;
use throng_model::{Geometry, Order, Rank, Root, Row, Surface, Time, Value};
use throng_slicing::wire::{
    Assignment, BalancerState, Batch, BridgeState, Checkpoint, ConsoleState, CourierState, Cursor, Cuts, Demand, Era,
    Flaw, Folder, GatewayState, GraphCounts, GraphNeed, Holdings, Mark, Member, NodeState, Note, Origin, Parcel,
    Placement, QueryCounts, Refusal, Reply, Request, Role, SinkState, SliceId, SliceLoad, Source, SourceState, Span,
    Standing, Subscriber, Subscription, TableState, Target, VERSION, Verdict,
};

#[test]
fn members_have_the_recorded_bytes() {
    let refusals = vec![Refusal { operator: 41, why: "no such rules".into() }];
    let balancer = BalancerState { assignment: Some(Box::new(assignment())), leads: true, refusals };
    let watcher = Subscription { names: vec!["ClusterList".into(), "MNs*".into()], given: None, behind: true };
    let subscription = Subscription { names: vec!["Speeding".into()], given: Some(AT + 2), behind: false };
    let courier = CourierState {
        subscription: subscription.clone(),
        stored: Some(AT + 4),
        listeners: 1,
        waiting: 2,
        dropped: 3,
        gaps: 4,
    };
    let console = ConsoleState {
        subscription: subscription.clone(),
        url: "http://a:3".into(),
        positions: 1,
        followers: 2,
        dropped: 3,
        gaps: 4,
        unauthorized: 5,
    };
    let member = |(name, role): (&'static str, Role)| {
        let member = Member {
            version: VERSION,
            name: name.into(),
            pid: 4242,
            started: AT,
            serial: 8,
            epoch: 7,
            rules: RULES,
            unfit: name == "node",
            fault: "slow".into(),
            lost: vec![24],
            leaving: name == "gateway",
            seen: vec![Time::MIN, AT + 1],
            monitor: "http://a:3".into(),
            holdings: Holdings { folder: 25, logs: vec![26] },
            role,
        };
        (name, member)
    };
    let roles = [
        ("observer", Role::Observer),
        ("gateway", Role::Gateway(gateway())),
        ("idle-node", Role::Node(NodeState::default())),
        ("node", Role::Node(node())),
        ("idle-balancer", Role::Balancer(BalancerState::default())),
        ("balancer", Role::Balancer(balancer)),
        ("watcher", Role::Watcher(watcher)),
        ("courier", Role::Courier(courier)),
        ("console", Role::Console(console)),
        ("sink", Role::Sink { subscription, stored: Some(AT + 3), sinks: vec![sink()] }),
        ("deploy", Role::Operator(Request::Deploy(51))),
        ("rollback", Role::Operator(Request::Rollback)),
        ("drain", Role::Operator(Request::Drain(52))),
    ];
    assert_recorded("Member", &roles.map(member));
}

#[test]
fn parcels_have_the_recorded_bytes() {
    let row = |values: &[Value]| Row::new(values.iter().cloned());
    let input = Order::input(AT, Root { origin: 0x8877_6655_4433_2211, sequence: 5 });
    let scalars = row(&[Value::Null, Value::Bool(true), Value::Int(-2), Value::Float(-22.9711), "São Conrado".into()]);
    let head = Value::Row(row(&["n1".into(), Value::Int(21)]));
    let nested = row(&[Value::Row(row(&[head, Value::Row(row(&[]))])), Value::Bool(false)]);
    let timer = Order::timer(AT + 1_000);
    let firing = vec![
        Message { stream: 3, order: timer.derive(2, &Rank::new(&[0], [&input])), row: Some(nested) },
        Message { stream: 3, order: timer.derive(1, &Rank::last(0)).derive(2, &Rank::last(0)), row: None },
    ];
    let circle = Geometry::circle(Surface::Plane, [1.0, 2.0], 3.0).unwrap();
    let parts = "GEOMETRYCOLLECTION(LINESTRING(1 2, 3 4), POLYGON((5 6, 7 8, 9 6, 5 6)))";
    let shapes = row(&[circle, Geometry::parse(parts, Surface::Globe).unwrap()].map(Value::Geometry));
    let shapes = vec![Message { stream: 1, order: input.clone(), row: Some(shapes) }];
    let reports = vec![Message { stream: 1, order: input, row: Some(scalars) }];
    let slice = SliceId { stage: 1, slice: 2 };
    let batch = |from, to, messages| Batch { epoch: 7, from, to, messages, through: AT + 3_000, frontier: AT + 2_000 };
    let batches = [
        ("reports", batch(Origin::Gateway(4), Target::Slice(slice), reports)),
        ("firing", batch(Origin::Slice(slice), Target::Watcher { watcher: 31, since: -1 }, firing)),
        ("cut-off", batch(Origin::Gateway(0), Target::CutOff { watcher: 32 }, Vec::new())),
        ("receipt", batch(Origin::Slice(slice), Target::Gateway(4), Vec::new())),
        ("shapes", batch(Origin::Gateway(4), Target::Slice(slice), shapes)),
    ];
    let notes = [
        Note::Attach { connection: 1, id: "bus7".into() },
        Note::Detach { connection: 2 },
        Note::Receipt { id: "bus8".into(), number: 3 },
        Note::Letter { number: 4, expires: AT, event: vec![5, 6], connections: vec![7] },
        Note::Post { deadline: AT + 1, root: Root { origin: 8, sequence: 9 }, event: vec![10] },
        Note::Submit { sender: "ana".into(), run: 11, events: vec![vec![12, 13]] },
        Note::Verdicts { run: 14, verdicts: vec![Verdict::OnTime, Verdict::Late, Verdict::Refused("no".into())] },
    ];
    let need = GraphNeed {
        rules: RULES,
        network: "near".into(),
        lat: 1.0,
        lon: 2.0,
        radius: 3.0,
        earliest: AT,
        from: AT + 1,
        urgent: true,
    };
    let after = Cursor { time: AT, count: 4 };
    let demands = [
        Demand::Hold(need),
        Demand::Renew,
        Demand::Release,
        Demand::Read { after, until: AT + 2 },
        Demand::Survey { radius: 5.0, from: AT },
    ];
    let replies = [
        Reply::Ready { from: AT, until: AT + 1, events: 2, took: 3 },
        Reply::Results { after, events: vec![vec![5, 6]], until: AT + 2 },
        Reply::Surveyed { events: 7, places: vec![[8.0, 9.0]] },
        Reply::Warning("odd".into()),
        Reply::Spent(AT),
        Reply::Lapsed,
        Reply::Failed("no".into()),
    ];
    let (demands, replies) =
        (demands.map(|demand| Note::Demand { hold: 15, demand }), replies.map(|reply| Note::Reply { hold: 16, reply }));
    let notes = [&notes[..], &demands, &replies].concat();
    let parcels = batches.into_iter().map(|(name, batch)| (name, Parcel::Batch(batch)));
    let calls =
        [("call", Parcel::Call { number: 1, body: vec![2] }), ("answer", Parcel::Answer { number: 1, body: vec![3] })];
    assert_recorded("Parcel", &Vec::from_iter(parcels.chain(calls).chain([("notes", Parcel::Notes(notes))])));
}

fn gateway() -> GatewayState {
    GatewayState {
        address: "127.0.0.1:4747".into(),
        fingerprint: "ab12".into(),
        advertised: "a:1".into(),
        region: "POINT(1 2)".into(),
        trackers: "http://a:2".into(),
        needs_tokens: true,
        bridge: Some(BridgeState {
            serves: true,
            writers: 1,
            marks: vec![Mark { writer: [7; 16], number: 10 }],
            streams: vec!["ClusterList".into()],
            handed_over: Some(AT),
            mismatched: 2,
            received: 3,
            undecodable: 4,
            lost: 5,
            published: 6,
            dropped: 7,
            altered: 8,
            gaps: 9,
            complaint: "odd".into(),
        }),
        connections: 1,
        moved: 21,
        unauthorized: 22,
        unpublished: 23,
        on_time: 2,
        late: 3,
        refused: 4,
        dropped_fields: 5,
        unfit: 6,
        refused_connections: 7,
        malformed_frames: 8,
        log: 9,
        log_bytes: 10,
        log_end: 77,
        backlog: 11,
        open: true,
        clock: AT + 1,
        watermark: AT + 2,
        published: AT + 3,
        delivered: AT + 4,
        drained: Some(AT + 5),
        damage: "torn".into(),
        tables: vec![TableState {
            name: "stops".into(),
            versions: 9,
            forgotten: 10,
            rows: 11,
            since: AT,
            notes: vec!["odd".into()],
            fault: "away".into(),
        }],
        source: Some(SourceState {
            name: "buses".into(),
            from: "https://a:443".into(),
            lateness: 31,
            connected: true,
            messages: 32,
            repeats: 33,
            unreadable: 34,
            missed: 35,
            complaint: "no JSON".into(),
        }),
        queries: QueryCounts { open: 1, refused: 2, prepared: 3, fresh: 4, delay: 5, results: 6, shed: 7 },
    }
}

fn node() -> NodeState {
    NodeState {
        slices: 3,
        handled: 1 << 40,
        frontiers: Some([AT + 1, AT + 2]),
        loads: vec![SliceLoad { slice: SliceId { stage: 1, slice: 2 }, load: 4, codes: vec![5, u64::MAX] }],
        saved: Some(AT + 3),
        save_millis: 6,
        missed: Some(AT + 4),
        unusable: "gone".into(),
        faults: vec!["too many rows".into(), String::new()],
        made: vec![7, 8],
        reached: vec![AT + 5],
        graphs: GraphCounts { running: 1, holds: 2, started: 3, load: 4, bytes: 5, dropped: 6 },
    }
}

fn sink() -> SinkState {
    SinkState {
        name: "alerts".into(),
        stream: "Speeding".into(),
        stored: 1,
        repeats: 2,
        waiting: 3,
        refused: 4,
        dropped: 5,
        altered: 6,
        gaps: 7,
        spool_bytes: 8,
        fault: "full".into(),
    }
}

fn assignment() -> Assignment {
    let source = |log, standing, until| {
        let spans = vec![Span { from: AT, until }];
        Source { log, name: format!("gateway-{log}"), member: log + 10, standing, spans, end: 9 }
    };
    Assignment {
        serial: 10,
        epoch: 9,
        origin: AT,
        eras: vec![Era { from: AT + 2, rules: RULES, warm_up_from: AT + 1, opener: 77 }],
        versions: vec![51, RULES],
        folders: vec![Folder { place: 61, rules: 51 }],
        answered: vec![42],
        checkpoints: vec![Checkpoint { at: AT + 4, epoch: 9, rules: RULES, cuts: vec![Cuts::even(2), Cuts::even(1)] }],
        resume: Checkpoint { at: AT + 3, epoch: 0, rules: 51, cuts: Vec::new() },
        warm: AT + 5,
        cut: Some(AT + 6),
        halted: true,
        turn: 4,
        sources: vec![
            source(1, Standing::Sending, Time::MAX),
            source(2, Standing::Fenced, Time::MAX),
            source(3, Standing::Out, AT + 7),
        ],
        reader: 1,
        nodes: vec![21, 22, 23],
        stages: vec![
            Placement { cuts: Cuts::even(2), owners: vec![21, 22] },
            Placement { cuts: Cuts::even(1), owners: vec![23] },
        ],
        subscribers: vec![Subscriber { member: 31, names: vec!["Cluster*".into()], since: AT + 8 }],
        stored: Some(AT + 9),
        mailed: Some(AT + 11),
        flaws: vec![Flaw { serial: 5, from: AT + 10, text: "a log is lost".into() }],
    }
}

/// The file must have these samples of the type and no others, and each must decode to its value.
fn assert_recorded<T: Serialize + DeserializeOwned + PartialEq + Debug>(kind: &str, samples: &[(&str, T)]) {
    let line = |(name, value): &(&str, T)| {
        let bytes = cdr_encoding::to_vec::<T, LittleEndian>(value).unwrap();
        let (decoded, used) = cdr_encoding::from_bytes::<T, LittleEndian>(&bytes).unwrap();
        assert_eq!((&decoded, used), (value, bytes.len()));
        format!("{kind} {name} {}", bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>())
    };
    let lines: Vec<_> = samples.iter().map(line).collect();
    let recorded: Vec<_> = SAMPLES.lines().filter(|line| line.split(' ').next() == Some(kind)).collect();
    assert!(lines == recorded, "the bytes differ from tests/idl/samples.txt. They are now:\n{}\n", lines.join("\n"));
}

const SAMPLES: &str = include_str!("../../../tests/idl/samples.txt");

const AT: Time = 1_700_000_000_000;
const RULES: u64 = 0xfedc_ba98_7654_3210;
