//! Decides which statements run, and how. Each rewrite has its own file, and none changes a result.

mod bounds;
mod distance;
mod fusion;
mod gap;
mod join;
mod lookup;
mod sweep;

use std::sync::Arc;

use throng_epl::{Program, Statement, StreamId};
use throng_model::Row;

use crate::Limits;
pub use distance::{DistanceJoin, Spot, same_points};
pub use join::Probe;
pub use lookup::{Lookup, equalities};
pub use sweep::{Pass, Strategy};

#[derive(Debug)]
pub struct Plan {
    pub program: Program,
    /// By statement number. A statement that feeds no wanted stream has none.
    pub steps: Vec<Option<Arc<Step>>>,
    pub limits: Limits,
    /// By stream: whether some `#instant` needs to know where its firings end.
    marks_firings: Vec<bool>,
}

/// How one statement runs.
#[derive(Debug)]
pub struct Step {
    /// As it runs: a fused statement reads the sources of the join that it was fused into.
    pub statement: Statement,
    /// The bound on the distance between its two sources, if it is such a join. Slicing needs it even with no rewrites.
    pub distance: Option<DistanceJoin>,
    pub method: Method,
    /// Whether `current_timestamp` has a say in which rows it gives.
    reads_clock: bool,
    /// Whether some stream that `#instant` reads has several writers. Then even an empty firing after an empty one
    /// matters, as it may replace another writer's.
    pub(crate) shares_instants: bool,
}

#[derive(Debug)]
pub enum Method {
    /// Windows that change event by event. A join has, for each source, the probes that extend its events to whole
    /// rows.
    Incremental(Vec<Vec<Probe>>),
    /// A distance join that is read only at instants, and so builds a flat grid afresh at each.
    Sweep(Pass),
    /// Aggregates that the sweep of statement `into` works out, without building its pairs.
    Fused { into: usize, pass: Pass },
}

impl Plan {
    /// Plans the statements that feed the `wanted` streams. Without `optimize` they run as written.
    pub fn new(program: Program, wanted: &[StreamId], optimize: bool) -> Plan {
        let mut needed = vec![false; program.streams.len()];
        wanted.iter().for_each(|&stream| needed[stream] = true);
        spread_upstream(&program, &mut needed, |_| true);
        let mut steps: Vec<_> = (program.statements.iter())
            .map(|statement| needed[statement.target].then(|| Arc::new(Step::new(statement, optimize))))
            .collect();
        fusion::fuse(&program, &mut steps);
        let mut marks_firings = vec![false; program.streams.len()];
        for source in program.statements.iter().filter(|s| needed[s.target]).flat_map(|s| &s.sources) {
            marks_firings[source.stream] |= source.window.instant;
        }
        spread_upstream(&program, &mut marks_firings, Statement::is_stateless);
        let shared =
            (0..marks_firings.len()).any(|stream| marks_firings[stream] && program.writers(stream).count() > 1);
        steps.iter_mut().flatten().filter_map(Arc::get_mut).for_each(|step| step.shares_instants = shared);
        Plan { program, steps, limits: Limits::default(), marks_firings }
    }

    /// The statements that run, with their numbers.
    pub fn running(&self) -> impl Iterator<Item = (usize, &Arc<Step>)> {
        self.steps.iter().enumerate().filter_map(|(number, step)| Some((number, step.as_ref()?)))
    }

    pub fn marks_firings(&self, stream: StreamId) -> bool {
        self.marks_firings[stream]
    }

    /// The period of each `output snapshot` and `#time_batch` that runs.
    pub fn periods(&self) -> impl Iterator<Item = i64> {
        self.running().flat_map(|(_, step)| {
            step.statement.sources.iter().filter_map(|source| source.window.batch).chain(step.statement.snapshot)
        })
    }
}

impl Step {
    fn new(statement: &Statement, optimize: bool) -> Step {
        let distance = (statement.sources.len() == 2).then(|| DistanceJoin::find(&statement.condition, 0, 1)).flatten();
        let method = match &distance {
            Some(join) if optimize && sweep::suits(statement) => {
                Method::Sweep(Pass::new(statement, join, statement.snapshot.is_none()))
            }
            _ => Method::Incremental(join::probes(statement, optimize)),
        };
        Step::with_method(statement.clone(), distance, method)
    }

    fn with_method(statement: Statement, distance: Option<DistanceJoin>, method: Method) -> Step {
        let mut deciding = Statement { columns: Vec::new(), ..statement.clone() };
        let reads_clock = deciding.expressions_mut().iter().any(|expr| expr.is_volatile());
        Step { statement, distance, method, reads_clock, shares_instants: false }
    }

    /// Whether a snapshot that gave no row may give one later, though no event comes or goes.
    pub(crate) fn changes_with_clock(&self, occupied: bool) -> bool {
        self.reads_clock && (occupied || self.statement.is_aggregated() && self.statement.group_by.is_empty())
    }

    /// Where an event of this source lies, if this is a distance join. NaN stands for null.
    pub fn position(&self, source: usize, row: &Row) -> [f64; 2] {
        self.distance.as_ref().map_or([f64::NAN; 2], |join| join.spots[source].position(row))
    }

    /// Whether all its rows come at once, in place of those before.
    pub(crate) fn is_batched(&self) -> bool {
        let together = matches!(self.method, Method::Fused { .. }) || sweep::releases_together(&self.statement);
        together && self.statement.snapshot.is_none()
    }

    /// The source of a distance join whose position decides which slice speaks for a row. There is none if a group's
    /// rows may lie anywhere.
    pub fn anchor(&self) -> Option<usize> {
        let (statement, join) = (&self.statement, self.distance.as_ref()?);
        (0..2).find(|&source| {
            let position = [&join.spots[source].lat, &join.spots[source].lon];
            !statement.is_aggregated()
                || position.iter().all(|part| part.on_source(source).follows_from(&statement.group_by))
                || sweep::groups_are_fresh(statement, self.is_batched()) && sweep::groups_by_event(statement, source)
        })
    }
}

/// Marks the sources of each marked stream's writers, as far as `through` lets it go on.
fn spread_upstream(program: &Program, marked: &mut [bool], through: impl Fn(&Statement) -> bool) {
    let mut pending: Vec<_> = (0..marked.len()).filter(|&stream| marked[stream]).collect();
    while let Some(stream) = pending.pop() {
        let writers = program.writers(stream).map(|number| &program.statements[number]);
        for source in writers.filter(|writer| through(writer)).flat_map(|writer| &writer.sources) {
            if !std::mem::replace(&mut marked[source.stream], true) {
                pending.push(source.stream);
            }
        }
    }
}
