//! Queries and their fleet, with the nodes' replies given by hand.

use std::sync::Arc;

use throng_engine::Plan;
use throng_engine::eval::fold;
use throng_epl::{Module, SourceFile, check};
use throng_link::{Caller, Hello, Value};
use throng_moving::{Circle, Place, Scope};
use throng_slicing::wire::{
    Assignment, Checkpoint, Cuts, Demand, Era, GraphCounts, GraphNeed, Member, NodeState, Placement, Role,
};
use throng_slicing::{Kind, Layout};

use super::survey::Survey;
use super::*;

const NOW: Time = 1_800_000_000_000;
const RULES: Digest = 1;
const HERE: Place = Place { lat: 1.0, lon: 1.0 };
const THERE: Place = Place { lat: 40.0, lon: 40.0 };

/// A gateway that knows of the nodes 1 and 2.
struct Bench {
    directory: Directory,
    offer: Offer,
    fleet: Fleet,
    now: Time,
}

impl Bench {
    fn new() -> Self {
        let offer = Offer {
            networks: [("near".into(), Vec::new())].into(),
            max_radius: 500.0,
            max_history: 60_000,
            renew_after: 600_000,
            max_queries: 1,
            max_graphs: 8,
        };
        let directory = Directory::new(0, Member::new("gateway".into(), 0, 0));
        let mut bench = Bench { directory, offer, fleet: Fleet::default(), now: NOW };
        (1..=2).for_each(|node| _ = bench.announce(node, 0, 0));
        bench
    }

    fn announce(&mut self, node: MemberId, load: u64, running: u64) -> &mut Member {
        let graphs = GraphCounts { load, running, ..GraphCounts::default() };
        let role = Role::Node(NodeState { graphs, ..NodeState::default() });
        let member = Member { rules: RULES, role, ..Member::new("node".into(), 0, 0) };
        self.directory.peers.entry(node).insert_entry(member).into_mut()
    }

    /// Runs a distance join in two slices, of which the first has `HERE` and the second `THERE`.
    fn slice(&mut self, owners: [MemberId; 2]) {
        let text = "create schema R(lat double, lon double);
            insert into Out select A.lat as lat from R#time(5 sec) as A, R#time(5 sec) as B
            where distance(A.lat, A.lon, B.lat, B.lon) <= 100 output snapshot every 1 sec;";
        let files = [SourceFile { path: "test.epl".into(), text: text.into() }];
        let program = check(&files, &[Module { files: vec![0], ..Module::default() }], fold).program.unwrap();
        let out = program.stream_named("Out").unwrap();
        let layout = Layout::new(Arc::new(Plan::new(program, &[out], true)));
        let stages = layout.stages.iter().map(|stage| {
            let Kind::Spatial(cells) = &stage.kind else { return Placement { cuts: Cuts::even(1), owners: vec![1] } };
            let [here, there] = [HERE, THERE].map(|place| cells.code([place.lat, place.lon]).unwrap());
            assert!(here < there);
            Placement { cuts: Cuts::dividing(vec![here.midpoint(there)], 2), owners: owners.into() }
        });
        self.directory.follow(Assignment {
            epoch: 1,
            eras: vec![Era { from: 0, rules: RULES, warm_up_from: 0, opener: 0 }],
            checkpoints: vec![Checkpoint::default()],
            nodes: owners.into(),
            stages: stages.collect(),
            ..Assignment::default()
        });
        self.directory.learn(RULES, Ok(Arc::new(layout)));
    }

    fn with<T>(&mut self, work: impl FnOnce(&mut Fleet, &Scene) -> T) -> T {
        work(&mut self.fleet, &Scene { directory: &self.directory, rules: RULES, offer: &self.offer, now: self.now })
    }

    /// Those asked for since the last call, each with its node and number.
    fn holds(&mut self) -> Vec<(MemberId, u64, GraphNeed)> {
        let notes = std::mem::take(&mut self.fleet.notes).into_iter();
        let notes = notes.flat_map(|(node, notes)| notes.into_iter().map(move |note| (node, note)));
        Vec::from_iter(notes.filter_map(|(node, note)| match note {
            Note::Demand { hold, demand: Demand::Hold(need) } => Some((node, hold, need)),
            _ => None,
        }))
    }

    /// The node for a graph that takes a tenth of a core.
    fn place(&mut self, Place { lat, lon }: Place, from: Time, urgent: bool) -> Option<MemberId> {
        let network = "near".into();
        let need = GraphNeed { rules: RULES, network, lat, lon, radius: 500.0, earliest: from, from, urgent };
        self.with(|fleet, scene| fleet.hold((1, 1), need, 0.1, &Survey::default(), scene))?;
        Some(self.holds()[0].0)
    }

    /// A lazy query, perhaps with a bookmark of a graph that began at this time.
    fn ask(&mut self, from: Option<Time>) -> Query {
        let terms = [("radius", 500), ("history", 60_000), ("sensitivity", 100), ("eagerness", 0)];
        let scope = from.map(|from| Scope { circle: Circle { centre: HERE, radius: 500.0 }, from });
        let asked = throng_link::Query {
            network: "near".into(),
            terms: terms.map(|(name, value)| (name.into(), Value::Int(value))).into(),
            bookmark: scope.map_or(Vec::new(), |scope| postcard::to_stdvec(&(RULES, scope)).unwrap()),
            ..Default::default()
        };
        let caller = Caller { hello: Hello { id: "user".into(), run: 1 }, grant: None, connection: 1 };
        let mut query = Query::new((1, 1), caller.into(), asked).unwrap();
        query.stream.credit(8);
        query.locate(Fix { at: NOW, place: HERE });
        query
    }

    /// Gives the query these replies a second later, and says what its client is told.
    fn step(&mut self, query: &mut Query, replies: &[(u64, Reply)]) -> Result<Vec<String>, String> {
        self.now += 1_000;
        self.with(|fleet, scene| {
            replies.iter().try_for_each(|(hold, reply)| query.take(*hold, reply.clone(), fleet, scene))?;
            query.settle(fleet, &mut QueryCounts::default(), scene)
        })?;
        Ok(Vec::from_iter(query.stream.answers.drain(..).map(|answer| match answer {
            Answer::Warning(text) => text,
            Answer::Switch(_) => "switch".into(),
            other => panic!("{other:?}"),
        })))
    }

    /// The one hold that has been asked for, and the reply that makes it ready.
    fn ready(&mut self) -> (u64, Reply) {
        let [(_, hold, need)] = self.holds().try_into().unwrap();
        (hold, Reply::Ready { from: need.from, until: self.now, events: 0, took: 0 })
    }
}

#[test]
fn a_graph_goes_to_the_node_with_its_events_unless_that_is_busy_full_or_unfit() {
    for [home, other] in [[1, 2], [2, 1]] {
        let mut bench = Bench::new();
        bench.slice([home, other]);
        bench.announce(home, 600_000, 0);
        assert_eq!([HERE, THERE].map(|place| bench.place(place, 0, false)), [Some(home), Some(other)]);

        bench.announce(home, 750_000, 0);
        assert_eq!(bench.place(HERE, 1, false), Some(other));
        assert_eq!(bench.place(HERE, 0, false), Some(home), "sharing costs nothing");
        bench.announce(other, 900_000, 0);
        assert_eq!([false, true].map(|urgent| bench.place(HERE, 2, urgent)), [None, Some(home)]);

        bench.announce(other, 0, 0);
        bench.announce(home, 0, 6);
        assert_eq!([bench.place(HERE, 3, false), bench.place(HERE, 4, true)], [Some(other), Some(home)]);
        bench.announce(home, 0, 0).leaving = true;
        assert_eq!(bench.place(HERE, 5, true), Some(other));
        bench.announce(other, 0, 0).rules = RULES + 1;
        assert_eq!(bench.place(HERE, 6, true), None);
    }
}

#[test]
fn a_graph_that_cannot_be_run_again_gives_way_and_only_a_fresh_one_that_fails_ends_the_query() {
    let failed = || Reply::Failed("too much".into());
    let mut bench = Bench::new();
    let mut query = bench.ask(None);
    bench.step(&mut query, &[]).unwrap();
    let first = bench.ready();
    let lapse = (first.0, Reply::Lapsed);
    assert_eq!(bench.step(&mut query, &[first, lapse]).unwrap(), ["switch"]);
    let (again, _) = bench.ready();
    let told = bench.step(&mut query, &[(again, failed())]).unwrap();
    assert_eq!(told, ["the rest of this area's results cannot be had: too much"]);
    let (fresh, ready) = bench.ready();
    assert_eq!(bench.step(&mut query, &[(fresh, ready)]).unwrap(), ["switch"]);
    assert_eq!(bench.step(&mut query, &[(fresh, failed())]), Err("too much".into()));

    let mut query = bench.ask(None);
    bench.step(&mut query, &[]).unwrap();
    let (fresh, _) = bench.ready();
    assert_eq!(bench.step(&mut query, &[(fresh, failed())]), Err("too much".into()));
}

#[test]
fn a_user_hears_why_its_graph_is_held_up_while_it_waits_and_not_afterwards() {
    let mut bench = Bench::new();
    let mut query = bench.ask(None);
    bench.step(&mut query, &[]).unwrap();
    for told in [&["the store fails"][..], &[]] {
        let (hold, _) = bench.ready();
        let replies = [(hold, Reply::Warning("the store fails".into())), (hold, Reply::Lapsed)];
        assert_eq!(bench.step(&mut query, &replies).unwrap(), told);
    }
    let ready = bench.ready();
    assert_eq!(bench.step(&mut query, &[ready]).unwrap(), ["switch"]);
}

#[test]
fn a_bookmark_reaches_no_further_back_than_a_graph_can_be_old() {
    // Twice the history, `renew_after`, and five minutes.
    let oldest = NOW + 1_000 - 120_000 - 600_000 - 300_000;
    for from in [Time::MIN, 0, oldest - 1, oldest, NOW, NOW + 2_000, Time::MAX] {
        let mut bench = Bench::new();
        let mut query = bench.ask(Some(from));
        let told = bench.step(&mut query, &[]).unwrap();
        let starts = Vec::from_iter(bench.holds().iter().map(|(.., need)| need.from));
        assert!(!starts.is_empty() && starts.iter().all(|start| (oldest..=NOW).contains(start)), "{from}");
        assert_eq!([starts.contains(&from), told.is_empty()], [(oldest..=NOW).contains(&from); 2], "{from}");
    }
}
