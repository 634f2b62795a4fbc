//! Runs rules over any span of an input, with streams known by name, so that different rules can share that input.

use std::ops::Range;

use throng_engine::Limits;
use throng_model::Schema;
use throng_model::Type::{Double, String as Text};
use throng_model::time::next_boundary;

use super::*;

/// Rules of which all run, as they do live. They may read the reference table `fences`.
pub struct Rules {
    pub layout: Arc<Layout>,
    pub watched: Vec<StreamId>,
}

/// With its time, and the name of its stream.
pub type Event = (Time, String, Row);

impl Rules {
    pub fn new(before: &str, rules: &str) -> Option<Self> {
        Rules::within(Limits::default(), before, rules)
    }

    pub fn within(limits: Limits, before: &str, rules: &str) -> Option<Self> {
        let fences = Schema::new("fences", [("name", Text), ("lat", Double), ("lon", Double)]);
        let module = Module { tables: vec![Arc::new(fences)], ..Module::default() };
        let program = compile_in(module, &format!("{before}{SCHEMAS}\n{NOW};\n{rules}")).ok()?;
        let watched = program.printable().filter(|(_, name)| name.starts_with("Out")).map(|(id, _)| id).collect();
        let all = Vec::from_iter(0..program.streams.len());
        let mut plan = Plan::new(program, &all, true);
        plan.limits = limits;
        Some(Rules { layout: Arc::new(Layout::new(Arc::new(plan))), watched })
    }

    pub fn start(&self, time: Time, input: &[Event], rng: &mut ChaCha8Rng) -> Local {
        let mut local = Local::new(self.layout.clone(), rng.random_range(1..6), self.watched.clone(), time);
        if rng.random() {
            local.recut(self.cuts(input, rng), carry);
        }
        local
    }

    /// Any that a balancer might make: uneven, with empty slices, and with borders on the very codes of events.
    pub fn cuts(&self, input: &[Event], rng: &mut ChaCha8Rng) -> Vec<Cuts> {
        let mut of_stage = |kind: &Kind| {
            let code = |_| {
                let (.., row) = input.choose(rng).unwrap();
                let number = |field| row.get(field).and_then(Value::as_f64).unwrap_or_default();
                let own = match kind {
                    Kind::Spatial(cells) => cells.code([number(1), number(2)]).unwrap_or_default(),
                    _ => crate::keys::code(&row[..1]),
                };
                let any = rng.random();
                *[own, own, own, own, any, any, 0, u64::MAX].choose(rng).unwrap()
            };
            let codes = (0..5).map(code).collect();
            Cuts::dividing(codes, if matches!(kind, Kind::Global(..)) { 1 } else { rng.random_range(1..7) })
        };
        self.layout.stages.iter().map(|stage| of_stage(&stage.kind)).collect()
    }

    /// Gives the results of a span of the input, and leaves the cuts as they are.
    pub fn run(&self, local: &mut Local, input: &[Event], span: Range<Time>) -> Vec<Event> {
        let mut results = Results(self.watched.clone(), Vec::new());
        (local.events, local.next_cut) = (input.partition_point(|(time, ..)| *time < span.start) as u64, u64::MAX);
        local.feed(&self.chunk(input, span), &mut results);
        self.named(results)
    }

    /// What one engine gives that runs the rules as written. Nothing if it stops a statement.
    pub fn replay(&self, input: &[Event], span: Range<Time>) -> Option<Vec<Event>> {
        let mut plan = Plan::new(self.program().clone(), &Vec::from_iter(0..self.program().streams.len()), false);
        plan.limits = self.layout.plan.limits;
        let (mut engine, mut results) =
            (Engine::new(Arc::new(plan), span.start), Results(self.watched.clone(), Vec::new()));
        let chunk = self.chunk(input, span);
        engine.feed(&chunk, &mut results);
        engine.faults().is_empty().then(|| self.named(results))
    }

    fn chunk(&self, input: &[Event], span: Range<Time>) -> Chunk {
        let tables = vec![Table::default(); self.program().streams.len()];
        let mut chunk = Chunk { tables, clock: Some(span.end), ..Chunk::default() };
        for (time, name, row) in input.iter().filter(|(time, ..)| span.contains(time)) {
            let stream = self.program().stream_named(name).unwrap();
            if chunk.tables[stream].columns.is_empty() {
                chunk.tables[stream] = Table::new(row.len());
            }
            chunk.tables[stream].push(row);
            chunk.types.push(stream as u32);
            chunk.times.push(*time);
        }
        chunk
    }

    fn named(&self, results: Results) -> Vec<Event> {
        results.1.into_iter().map(|(time, stream, row)| (time, self.program().name(stream).to_owned(), row)).collect()
    }

    fn program(&self) -> &Program {
        &self.layout.plan.program
    }
}

/// An input with two versions of `fences`, and the span that holds it and all its results.
pub fn timeline(rng: &mut ChaCha8Rng) -> (Vec<Event>, Range<Time>) {
    let named = |(time, stream, row): (Time, usize, Row)| (time, ["P", "Q"][stream].to_owned(), row);
    let mut events: Vec<_> =
        input(rng).iter().flat_map(|chunk| chunk.events().map(named).collect::<Vec<_>>()).collect();
    let span = events[0].0..events[events.len() - 1].0 + 6_000;
    let versions = [events.len() / 2, 0].map(|place| {
        let fence = |name: &str| {
            let (.., row) = events.choose(rng).unwrap();
            Value::Row(Row::new([name.into(), row[1].clone(), row[2].clone()]))
        };
        (place, Row::new([Value::Row(Row::new(["park", "pier", "depot"].map(fence)))]))
    });
    for (place, version) in versions {
        events.insert(place, (events[place].0, "fences".into(), version));
    }
    (events, span)
}

/// The time of one of these events, or one at which timers are likely to be due.
pub fn moment(events: &[Event], rng: &mut ChaCha8Rng) -> Time {
    let time = events.choose(rng).unwrap().0;
    if rng.random() { time } else { next_boundary(time, 1_000) }
}

/// Says how many rows agreed.
pub fn agree(got: &[Event], expected: &[Event], case: &str) -> usize {
    let place = expected.iter().zip(got).position(|(a, b)| a != b).unwrap_or(expected.len().min(got.len()));
    assert_eq!(got.get(place), expected.get(place), "row {place} of {case}");
    got.len()
}

/// The shipped `clusters`, over `P`.
pub fn clusters(distance: u32, neighbours: u32) -> String {
    let file = |name| {
        let root = env!("CARGO_MANIFEST_DIR");
        std::fs::read_to_string(format!("{root}/../../config-repo/networks/clusters/{name}.epl")).unwrap()
    };
    let rules = ["MNsTooClose", "MNCloseNeighbors", "ClusterList"].map(file).join("\n");
    let constants = [("D", distance), ("CN", neighbours), ("MAX_AGE", 3), ("EVERY", 1), ("MAX_ERROR", 25)];
    let constants = constants.map(|(name, value)| format!("create constant variable int {name} = {value};")).concat();
    constants + &rules.replace("MNLocationReport", "P").replace(".accuracy", ".r").replace("ClusterList", "Out")
}

/// Entries into circles of 40 m, and exits from them.
pub fn geofence(margin: u32, forget: u32) -> String {
    format!(
        "create table Inside(id string primary key, fence string primary key);
         insert into Near select p.id as id, f.name as fence, distance(circle(f.lat, f.lon, 40), p.lat, p.lon) as metres
         from P(id is not null) as p, fences as f;
         on Near as n merge Inside as i where i.id = n.id and i.fence = n.fence
           when not matched and n.metres = 0
             then insert select id, fence then insert into OutEntered select n.id as id, n.fence as fence
           when matched and n.metres > {margin}
             then insert into OutExited select n.id as id, n.fence as fence then delete;
         on pattern [every a=P -> (timer:interval({forget}) and not P(id = a.id))] delete from Inside as i where i.id = a.id"
    )
}

/// For [`draw`](super::generated::draw). Its partial matches hold no rows.
pub const FOLDED: &str = "
    insert into Out select * from <stream> match_recognize (partition by id measures A.id as id, <measure> as n
    pattern (A B+ C) define B as B.v > 0, C as C.v < 3)";

/// Likewise. Its aggregates follow the versions of a reference table.
pub const FENCED: &str = "
    <into> Out select p.id as id, count(*) as n from P<placed> as p, fences as f where d(p, f) < 60 group by p.id <output>";

/// It shifts the numbers of all other streams and statements.
pub const UNRELATED: &str = "
    create schema Z(id string); create variable int other = 1; create table Zs(id string primary key, n count(*));
    into table Zs select count(*) as n from Z group by id; on Z set other = 2;
    insert into Early select id, other, count(*) as n from Q#time(1) group by id;";
