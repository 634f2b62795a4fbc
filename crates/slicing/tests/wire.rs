//! Holds the wire types to the bytes in `tests/idl/samples.txt`, which `tests/idl/check.py` holds to `idl/throng.idl`.
//!
//! Neighbouring fields have different values, so that a swap shows.

use std::fmt::Debug;

use byteorder::LittleEndian;
use serde::Serialize;
use serde::de::DeserializeOwned;
use throng_engine::Message;
use throng_model::{Geometry, Order, Rank, Root, Row, Surface, Value};
use throng_slicing::wire::{
    Assignment, Batch, Cuts, GatewayState, Member, NodeState, Origin, Placement, Role, SinkState, SliceId, TableState,
    Target, VERSION,
};

#[test]
fn members_have_the_recorded_bytes() {
    let gateway = GatewayState {
        address: "127.0.0.1:4747".into(),
        fingerprint: "ab12".into(),
        connections: 1,
        on_time: 2,
        late: 3,
        refused: 4,
        dropped_fields: 5,
        backlog: 6,
        refused_connections: 7,
        malformed_frames: 8,
        tables: vec![TableState {
            name: "stops".into(),
            versions: 9,
            forgotten: 10,
            rows: 11,
            since: AT,
            notes: vec!["odd".into()],
            fault: "away".into(),
        }],
    };
    let sink = SinkState {
        name: "alerts".into(),
        stream: "Speeding".into(),
        stored: 1,
        repeats: 2,
        waiting: 3,
        refused: 4,
        dropped: 5,
        altered: 6,
        gaps: 7,
        fault: "full".into(),
    };
    let node = NodeState { slices: 3, handled: 1 << 40, lag: -12, faults: vec!["too many rows".into(), String::new()] };
    let stages = vec![
        Placement { cuts: Cuts::even(2), owners: vec![21, 22] },
        Placement { cuts: Cuts::even(1), owners: vec![23] },
    ];
    let assignment = Assignment { epoch: 9, start: AT, warm: AT + 30_000, gateways: vec![11, u64::MAX], stages };
    let member = |(name, role): (&'static str, Role)| {
        let (pid, rules, broken) = (4242, 0xfedc_ba98_7654_3210, name == "node");
        (name, Member { version: VERSION, name: name.into(), pid, started: AT, rules, epoch: 7, broken, role })
    };
    let roles = [
        ("observer", Role::Observer),
        ("gateway", Role::Gateway(gateway)),
        ("node", Role::Node(node)),
        ("idle-balancer", Role::Balancer(None)),
        ("balancer", Role::Balancer(Some(assignment))),
        ("watcher", Role::Watcher(vec!["ClusterList".into(), "MNsTooClose".into()])),
        ("sink", Role::Sink(vec![sink])),
    ];
    assert_recorded("Member", &roles.map(member));
}

#[test]
fn batches_have_the_recorded_bytes() {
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
    let batch = |from, to, messages| Batch { epoch: 7, from, to, messages, frontier: AT + 2_000 };
    let batches = [
        ("reports", batch(Origin::Gateway(4), Target::Slice(slice), reports)),
        ("firing", batch(Origin::Slice(slice), Target::Watcher { watcher: 31, since: -1 }, firing)),
        ("cut-off", batch(Origin::Gateway(0), Target::CutOff { watcher: 32 }, Vec::new())),
        ("shapes", batch(Origin::Gateway(4), Target::Slice(slice), shapes)),
    ];
    assert_recorded("Batch", &batches);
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

const AT: i64 = 1_700_000_000_000;
