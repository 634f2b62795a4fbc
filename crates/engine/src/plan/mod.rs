//! Decides which statements run, and how. Each rewrite has its own file, and none changes a result.

mod bounds;
mod distance;
mod flow;
mod fusion;
mod gap;
mod join;
mod lookup;
mod memory;
mod narrowing;
mod pattern;
mod places;
mod shortcut;
mod sliding;
mod step;
mod sweep;
mod thinning;

use std::sync::Arc;

use throng_epl::{Action, Program, Release, Source, Stream, StreamId, StreamKind, When};
use throng_model::Time;

use crate::Limits;
use crate::past::Archive;
pub use distance::{DistanceJoin, Spot, same_points};
use flow::Flow;
pub(crate) use fusion::Onward;
use join::Filings;
pub use join::{Joining, Joins, OuterProbes, Probe, is_null_when_missing};
pub use lookup::{Lookup, equalities};
pub(crate) use memory::copied;
pub use narrowing::{Narrowing, Recall};
pub use pattern::{PatternKey, pattern_keys};
pub use places::Places;
pub(crate) use shortcut::{Glance, Shortcut};
pub(crate) use step::Finder;
pub use step::{Method, Step, over_properties};
pub(crate) use sweep::known_key;
pub use sweep::{Pass, Strategy};
pub use thinning::Thinning;

#[derive(Clone, Debug)]
pub struct Plan {
    pub program: Program,
    /// By statement number. A statement that feeds no wanted stream has none.
    pub steps: Vec<Option<Arc<Step>>>,
    pub limits: Limits,
    pub optimized: bool,
    /// By stream: the ways in which a table or a named window is filed for those that look it up.
    pub(crate) filings: Vec<Vec<Lookup>>,
    pub(crate) archive: Option<Arc<Archive>>,
    pub(crate) flow: Flow,
}

impl Plan {
    /// Plans the statements that feed the `wanted` streams. Without `optimize` they run as written.
    pub fn new(program: Program, wanted: &[StreamId], optimize: bool) -> Plan {
        let unfiled = |stream: &Stream| Filings { is_fixed: stream.kind == StreamKind::Reference, ways: Vec::new() };
        let (flow, mut filings) = (Flow::new(&program, wanted), Vec::from_iter(program.streams.iter().map(unfiled)));
        let mut steps: Vec<_> = (program.statements.iter().enumerate())
            .map(|(number, statement)| {
                flow.needed[number].then(|| Step::new(number, statement, optimize, &mut filings))
            })
            .collect();
        fusion::fuse(&program, &mut steps, &flow.in_cycle);
        let shared =
            (0..program.streams.len()).any(|stream| flow.marks_firings[stream] && flow.writers[stream].len() > 1);
        steps.iter_mut().flatten().for_each(|step| step.shares_instants = shared);
        if optimize {
            fusion::fold(&program, &mut steps);
        }
        let steps = steps.into_iter().map(|step| step.map(Arc::new)).collect();
        let filings = filings.into_iter().map(|filings| filings.ways).collect();
        Plan { program, steps, limits: Limits::default(), optimized: optimize, filings, archive: None, flow }
    }

    /// The statements that run, with their numbers.
    pub fn running(&self) -> impl Iterator<Item = (usize, &Arc<Step>)> {
        self.steps.iter().enumerate().filter_map(|(number, step)| Some((number, step.as_ref()?)))
    }

    /// The statements that insert into a stream, or change it.
    pub fn writers(&self, stream: StreamId) -> &[usize] {
        &self.flow.writers[stream]
    }

    pub(crate) fn is_written(&self, stream: StreamId) -> bool {
        !self.writers(stream).is_empty()
    }

    /// Whether some `#instant` needs to know where the stream's firings end.
    pub fn marks_firings(&self, stream: StreamId) -> bool {
        self.flow.marks_firings[stream]
    }

    /// Those of a statement's targets for which that holds.
    #[inline]
    pub(crate) fn closed_by(&self, statement: usize) -> &[StreamId] {
        &self.flow.closes[statement]
    }

    /// Whether what a statement emits can come back to it.
    pub fn is_in_cycle(&self, statement: usize) -> bool {
        self.flow.in_cycle[statement]
    }

    /// Whether the aggregates of a table ever have a row taken away.
    pub(crate) fn loses_rows(&self, table: StreamId) -> bool {
        let mut writers = self.writers(table).iter().map(|&writer| &self.program.statements[writer]);
        writers.any(|writer| {
            matches!(writer.action, Action::Accumulate(_)) && writer.sources.iter().any(Source::has_departures)
        })
    }

    /// The first moment after `time` of each periodic output and batch that runs.
    pub fn boundaries_after(&self, time: Time) -> impl Iterator<Item = Time> {
        let schedules = self.running().flat_map(|(_, step)| {
            let rate = step.statement.rate.as_ref().filter(|rate| rate.release != Release::First);
            let output =
                rate.and_then(|rate| if let Some(When::At(schedule)) = &rate.when { Some(schedule) } else { None });
            step.statement.sources.iter().filter_map(|source| source.window.schedule()).chain(output)
        });
        schedules.filter_map(move |schedule| schedule.next_after(time))
    }
}
