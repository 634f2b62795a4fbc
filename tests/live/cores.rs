//! The roles with no sockets and a clock that jumps, for what is too slow or too rare to wait for.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use throng_balancer::Balancer;
use throng_engine::Plan;
use throng_gateway::{Gateway, Timing};
use throng_link::{Event, Hello, Value, Verdict};
use throng_model::Time;
use throng_node::Node;
use throng_repo::{Choice, Repository};
use throng_slicing::wire::{GatewayState, Member, MemberId, Role, VERSION};
use throng_slicing::{Directory, Layout, Seen, Watch};

/// A lane is congested while its receiver holds the permits of this many batches.
const CREDIT: usize = 4;

/// Members 1 and 2 are gateways, 3 and up are nodes, and 0 watches the reports. Member 9 is the balancer.
struct World {
    layout: Arc<Layout>,
    now: Time,
    balancer: Balancer,
    gateways: [Gateway; 2],
    nodes: BTreeMap<MemberId, Node<Rc<()>>>,
    watch: Watch<Rc<()>>,
    permits: BTreeMap<(MemberId, MemberId, u32), Rc<()>>,
    /// A member that takes its mail in, and does nothing with it.
    stalled: Option<MemberId>,
    seen: Vec<Seen>,
}

fn directory(layout: &Arc<Layout>, id: MemberId, started: Time) -> Directory {
    let name = id.to_string();
    let me =
        Member { version: VERSION, name, pid: 0, started, rules: 0, epoch: 0, broken: false, role: Role::Observer };
    Directory::new(id, me, layout.clone())
}

impl World {
    fn new(watched: &str) -> Self {
        let choice = Choice { set: vec![("CN".into(), "0".into())], ..Choice::default() };
        let program = Repository::here_or_library().unwrap().rules(&choice).unwrap().program;
        let (watched, all) = (program.stream_named(watched).unwrap(), Vec::from_iter(0..program.streams.len()));
        let (layout, now) = (Arc::new(Layout::new(Arc::new(Plan::new(program, &all, true)))), 1_700_000_000_000);
        let timing = Timing { lateness: 2_000, max_ahead: 60_000 };
        let mut world = World {
            balancer: Balancer::new(directory(&layout, 9, now), 2_000),
            gateways: [1, 2].map(|id| Gateway::new(directory(&layout, id, now), GatewayState::default(), timing)),
            nodes: [3, 4].map(|id| (id, Node::new(directory(&layout, id, now), 2_000))).into(),
            watch: Watch::new(directory(&layout, 0, now), vec![watched]),
            permits: BTreeMap::new(),
            stalled: None,
            seen: Vec::new(),
            layout,
            now,
        };
        world.pass(1_000);
        assert_eq!(std::mem::take(&mut world.seen), [Seen::Begun]);
        world
    }

    fn pass(&mut self, millis: i64) {
        for _ in 0..millis / 100 {
            self.now += 100;
            self.announce();
            self.gateways.iter_mut().for_each(|gateway| gateway.tick(self.now));
            while self.step() {}
        }
    }

    fn announce(&mut self) {
        self.balancer.decide(self.now);
        let mut states = vec![(0, self.watch.announcement()), (9, self.balancer.announcement())];
        states.extend(self.gateways.iter().map(|gateway| (gateway.directory.id, gateway.announcement())));
        states.extend(self.nodes.iter().map(|(&id, node)| (id, node.announcement(self.now))));
        for (id, state) in states {
            self.gateways.iter_mut().for_each(|gateway| _ = gateway.observe(id, state.clone()));
            self.nodes.values_mut().for_each(|node| _ = node.observe(id, state.clone()));
            self.watch.observe(id, state.clone());
            if id != 9 {
                self.balancer.directory.observe(id, state);
            }
        }
    }

    fn step(&mut self) -> bool {
        let mut busy = self.gateways.iter_mut().fold(false, |busy, gateway| gateway.work() | busy);
        for (_, node) in self.nodes.iter_mut().filter(|(id, _)| Some(**id) != self.stalled) {
            busy |= node.work();
        }
        if self.stalled != Some(0) {
            self.seen.extend(self.watch.poll());
        }
        let mut sent = Vec::new();
        let nodes = self.nodes.values_mut().map(|node| &mut node.directory);
        for Directory { id, mail, .. } in self.gateways.iter_mut().map(|gateway| &mut gateway.directory).chain(nodes) {
            let full = |permit: &Rc<()>| Rc::strong_count(permit) > CREDIT;
            while let Some(((to, lane), batch)) =
                mail.next(|(to, lane)| self.permits.get(&(*id, to, lane)).is_some_and(full))
            {
                sent.push((to, batch, self.permits.entry((*id, to, lane)).or_default().clone()));
            }
        }
        busy |= !sent.is_empty();
        for (to, batch, permit) in sent {
            match self.nodes.get_mut(&to) {
                Some(node) => node.receive(batch, permit),
                None if to == 0 => self.watch.receive(batch, permit),
                None => {}
            }
        }
        busy
    }

    /// `bytes` of padding make few reports weigh much.
    fn report(&mut self, gateway: usize, id: &str, sequence: u64, time: Time, bytes: usize) -> Verdict {
        let fields =
            [("lat", Value::Float(10.0)), ("lon", Value::Float(20.0)), ("route", Value::Text("x".repeat(bytes)))];
        let event = Event {
            kind: "MNLocationReport".into(),
            time,
            fields: fields.map(|(name, value)| (name.into(), value)).into(),
        };
        self.gateways[gateway].accept(&Hello { id: id.into(), run: 7 }, sequence, &event, self.now)
    }

    fn times(&self) -> Vec<Time> {
        let times = |seen: &Seen| match seen {
            Seen::Events(events) => events.iter().map(|event| event.order.at).collect::<Vec<_>>(),
            other => panic!("{other:?}"),
        };
        self.seen.iter().flat_map(times).collect()
    }
}

#[test]
fn a_retry_keeps_its_verdict_and_is_seen_once_whichever_gateway_takes_it() {
    let mut world = World::new("MNLocationReport");
    let time = world.now;
    assert_eq!([0, 0, 1].map(|gateway| world.report(gateway, "a", 0, time, 0)), [const { Verdict::OnTime }; 3]);
    world.pass(5_000);
    assert_eq!([0, 1].map(|sequence| world.report(0, "a", sequence, time, 0)), [Verdict::OnTime, Verdict::Late]);
    world.pass(5_000);
    assert_eq!(world.report(0, "a", 1, time, 0), Verdict::Late);
    assert_eq!((world.times(), world.gateways[0].state.late), (vec![time], 1));
}

#[test]
fn a_watcher_is_told_when_a_gateway_takes_its_reports_with_it() {
    let mut world = World::new("ClusterList");
    let timing = Timing { lateness: 2_000, max_ahead: 60_000 };
    world.gateways[1] = Gateway::new(directory(&world.layout, 8, world.now), GatewayState::default(), timing);
    world.balancer.directory.forget(2);
    world.pass(1_000);
    assert_eq!(world.seen, [Seen::GatewayLost]);
}

#[test]
fn a_slow_node_slows_the_gateways_and_then_the_clients_and_nothing_is_lost() {
    let mut world = World::new("MNLocationReport");
    world.stalled = Some(3);
    let mut accepted = Vec::new();
    while world.gateways[0].is_open() {
        assert!(accepted.len() < 1_000, "the gateway never closed");
        assert_eq!(world.report(0, "a", accepted.len() as u64, world.now, 1 << 20), Verdict::OnTime);
        accepted.push(world.now);
        world.pass(100);
    }
    world.stalled = None;
    world.pass(3_000);
    assert!(world.gateways[0].is_open());
    assert_eq!(world.times(), accepted);
}

#[test]
fn a_slow_watcher_is_cut_off_and_slows_nobody() {
    let mut world = World::new("MNLocationReport");
    world.stalled = Some(0);
    for sequence in 0..550 {
        world.report(0, "a", sequence, world.now, 1 << 20);
        world.pass(100);
    }
    assert!(matches!(world.nodes[&3].announcement(world.now).role, Role::Node(state) if state.lag == 0));
    world.stalled = None;
    world.pass(100);
    assert!(world.seen.contains(&Seen::CutOff));
}

#[test]
fn nodes_come_and_go_in_an_old_deployment_and_no_instant_is_missed_or_repeated() {
    let mut world = World::new("ClusterList");
    let start = world.now;
    for second in 0..200 {
        if second % 25 == 0 {
            ["a", "b"].iter().zip(0..).for_each(|(id, gateway)| drop(world.report(gateway, id, second, world.now, 0)));
        }
        match second {
            90 => drop(world.nodes.insert(5, Node::new(directory(&world.layout, 5, world.now), 2_000))),
            140 => drop(world.nodes.remove(&3)),
            144 => world.balancer.directory.forget(3),
            _ => {}
        }
        world.pass(1_000);
    }
    assert_eq!(world.times(), Vec::from_iter((1..=198).map(|second| start + second * 1_000)));
    assert!(matches!(world.nodes[&5].announcement(world.now).role, Role::Node(state) if state.slices >= 2));
}
