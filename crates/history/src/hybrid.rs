//! The store as the past of a query's `#history` sources.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use throng_engine::{Fault, Message, Past, Plan, Search, Sink};
use throng_epl::StreamId;
use throng_model::{Chunk, Order, Region, Row, Time};
use throng_slicing::{Layout, Replay, Spread};
use throng_store::history::{Event, Selection};

use crate::{Fittings, History, chunks, input_of, lock};

/// What a query's `#history` sources need to reach back before its first time.
pub struct Hybrid {
    history: History,
    /// The query's. All but its types and times bounds the past too.
    selection: Selection,
    proceeds: Box<dyn Fn() -> bool + Send + Sync>,
    missing: Mutex<Vec<String>>,
    reruns: AtomicUsize,
}

/// The past of one run: the query's own, or one that makes the past of another.
struct Behind {
    hybrid: Arc<Hybrid>,
    plan: Arc<Plan>,
    tables: Vec<(StreamId, Row)>,
    start: Time,
    /// The streams whose past this run helps to make. In such a cycle they begin with none.
    making: Vec<StreamId>,
}

type Take<'t> = &'t mut dyn FnMut(Order, Row) -> bool;

impl Hybrid {
    /// Reading fails as soon as `proceeds` says no.
    pub fn new(
        history: History,
        selection: Selection,
        proceeds: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Arc<Self> {
        let (proceeds, missing, reruns) = (Box::new(proceeds), Mutex::default(), AtomicUsize::new(0));
        Arc::new(Hybrid { history, selection, proceeds, missing, reruns })
    }

    /// The plan to run in place of this one, whose reference tables these are. It takes as long as the reading of what no
    /// index serves.
    pub fn plan(self: &Arc<Self>, plan: &Arc<Plan>, tables: &[(StreamId, Row)]) -> Result<Arc<Plan>, Fault> {
        let (hybrid, start) = (self.clone(), self.selection.times.start);
        Behind { hybrid, plan: plan.clone(), tables: tables.to_vec(), start, making: Vec::new() }.into_plan()
    }

    /// Why past events may be missing. It grows as the query goes on.
    pub fn missing(&self) -> Vec<String> {
        lock(&self.missing).clone()
    }

    fn check(&self) -> Result<(), String> {
        (self.proceeds)().then_some(()).ok_or_else(|| "the query was stopped".into())
    }

    /// Hands over batches until `take` says no.
    fn scan(&self, selection: &Selection, mut take: impl FnMut(&[Event]) -> bool) -> Result<(), String> {
        let mut scan = self.history.scan(selection).map_err(|error| error.to_string())?;
        for events in &mut scan {
            let goes_on = take(&events.map_err(|error| error.to_string())?);
            self.check()?;
            if !goes_on {
                break;
            }
        }
        let mut missing = lock(&self.missing);
        scan.missing.retain(|complaint| !missing.contains(complaint));
        missing.append(&mut scan.missing);
        Ok(())
    }

    /// What a plan reads at these times, within the query's bounds.
    fn input(&self, Selection { kinds, derived, clocks, .. }: Selection, times: Range<Time>) -> Selection {
        Selection { kinds, derived, clocks, times, ..self.selection.clone() }
    }
}

impl Past for Behind {
    fn is_indexed(&self, stream: StreamId) -> bool {
        self.plan.writers(stream).is_empty()
    }

    fn search(&self, search: &Search, take: Take) -> Result<(), String> {
        match self.plan.writers(search.stream) {
            [] => self.read(search, take),
            _ if self.making.contains(&search.stream) || search.times.start >= self.start => Ok(()),
            _ => self.remake(search, take),
        }
    }
}

impl Behind {
    fn into_plan(self) -> Result<Arc<Plan>, Fault> {
        let plan = self.plan.clone();
        if plan.looks_back() { plan.with_past(self.start, Arc::new(self)).map(Arc::new) } else { Ok(plan) }
    }

    fn read(&self, search: &Search, take: Take) -> Result<(), String> {
        let schema = &self.plan.program.streams[search.stream].schema;
        let (kinds, derived) = (vec![schema.name.clone()], vec![schema.name.clone()]);
        let bounded = self.hybrid.input(Selection { kinds, derived, ..Selection::default() }, search.times.clone());
        let circle = search.near.map(|[lat, lon, radius]| vec![Region::Circle { lat, lon, radius }]);
        let regions = circle.unwrap_or_else(|| bounded.regions.clone());
        let sought = Selection { regions, id: search.id.clone().or(bounded.id.clone()), ..bounded.clone() };
        let mut fittings = Fittings::new([(search.stream, schema)].into_iter());
        self.hybrid.scan(&sought, |events| {
            events.iter().filter(|event| bounded.covers(event)).all(|event| {
                let row = fittings.of(event).map(|(_, fitting)| Row::new(fitting.values(event, &mut 0)));
                row.is_none_or(|row| take(Order::input(event.at, event.root), row))
            })
        })
    }

    /// Runs just the statements that feed the stream, up to the timers at the start.
    fn remake(&self, &Search { stream, ref times, .. }: &Search, take: Take) -> Result<(), String> {
        let (hybrid, program) = (&self.hybrid, &self.plan.program);
        if hybrid.reruns.fetch_add(1, Relaxed) >= MAX_RERUNS {
            return Err(format!("the query passed the limit of {MAX_RERUNS} runs of its rules over the past"));
        }
        let stopped = |Fault { statement, cause }| {
            format!("{} was stopped: {cause}", program.name(program.statements[statement].target))
        };
        let mut plan = Plan::new(program.clone(), &[stream], self.plan.optimized);
        plan.limits = self.plan.limits;
        let plan = Arc::new(plan);
        let from = times.start.saturating_sub(Layout::new(plan.clone()).horizon().unwrap_or(0));
        let input = hybrid.input(input_of(&plan, &[stream]), from..self.start);
        let (making, tables) = ([&self.making[..], &[stream]].concat(), self.tables.clone());
        let plan = Behind { hybrid: hybrid.clone(), plan, tables, start: from, making }.into_plan().map_err(stopped)?;
        let mut replay = Replay::new(plan, self.tables.clone(), Spread::Whole, Vec::new());
        let (mut made, mut has_begun) =
            (Made { hybrid, stream, since: times.start, take: Some(take), count: 0 }, false);
        hybrid.scan(&input, |events| {
            chunks(program, events).for_each(|chunk| replay.feed(&chunk, &mut made));
            has_begun |= !events.is_empty();
            made.take.is_some() && replay.faults().is_empty()
        })?;
        replay.feed(&Chunk { clock: has_begun.then_some(self.start), ..Chunk::default() }, &mut made);
        replay.faults().into_iter().next().map_or_else(|| hybrid.check(), |fault| Err(stopped(fault)))
    }
}

/// Hands on what a run over the past makes of one stream.
struct Made<'a, 't> {
    hybrid: &'a Hybrid,
    stream: StreamId,
    since: Time,
    /// None once it has said no.
    take: Option<Take<'t>>,
    count: u64,
}

impl Sink for Made<'_, '_> {
    fn wants(&self, stream: StreamId) -> bool {
        stream == self.stream && self.take.is_some()
    }

    fn emit(&mut self, Message { order, row, .. }: &Message) {
        if let Some(row) = row.as_ref().filter(|_| order.at >= self.since) {
            self.count += 1;
            // So it comes before all that the query's own run has of the same time.
            let order = Order::expiry(order.at).numbered(self.count);
            self.take.take_if(|take| !take(order, row.clone()));
        }
    }

    fn proceeds_to(&mut self, _: Time) -> bool {
        self.take.is_some() && (self.hybrid.proceeds)()
    }
}

/// One for each `#history` of a stream that rules make, and again for each that those rules read. Chains of them multiply.
const MAX_RERUNS: usize = 256;
