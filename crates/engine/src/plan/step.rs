//! How one statement runs.

use throng_epl::{Action, Edge, Expr, Op, Opens, Origin, Part, Read, Selector, Source, Statement, StreamId, When};
use throng_model::Row;
use throng_model::calendar::Schedule;

use super::join::{Filings, Joining, Joins, SubqueryPlan};
use super::{DistanceJoin, Lookup, Onward, Pass, Places, Shortcut, Spot, sliding, sweep};
use crate::Area;
use crate::pattern::PatternPlan;
use crate::recognize::{FoldPlan, RecognizePlan};

#[derive(Debug)]
pub struct Step {
    pub number: usize,
    /// As it runs: a fused statement reads the sources of the join that it was fused into.
    pub statement: Statement,
    pub method: Method,
    /// The bound on the distance between its two sources, if it is such an inner join.
    pub distance: Option<DistanceJoin>,
    pub places: Option<Places>,
    pub subqueries: Vec<SubqueryPlan>,
    /// How the events of each stream find the partitions of its context that they concern.
    pub partition_lookups: Vec<(StreamId, Lookup)>,
    pub is_stateless: bool,
    pub trigger: Option<usize>,
    /// Whether a keyed context forgets a key whose partition holds nothing, as nothing could tell that it had.
    pub forgets_idle_keys: bool,
    /// By source.
    pub(crate) finders: Vec<Finder>,
    /// The source that has a `match_recognize`.
    pub(crate) recognizing: Option<usize>,
    /// The patterns that start and end the partitions of its context.
    pub(crate) edges: [Option<PatternPlan>; 2],
    /// The aggregates that name a grouping of their own.
    pub(crate) own_groupings: Vec<usize>,
    pub(crate) per_group: bool,
    /// Whether it only filters and projects the matches of its one source.
    pub(crate) projects_matches: bool,
    /// Whether the events of a stream go straight to its `match_recognize`, and nowhere else.
    pub(crate) only_recognizes: bool,
    pub(crate) shortcut: Option<Shortcut>,
    pub(crate) onward: Option<Onward>,
    pub(crate) has_departures: bool,
    /// Whether all its sources are batches, each of which is a firing even if it gives no row.
    pub(crate) takes_batches: bool,
    /// Whether it is plain, and all its rows come at once in place of those before.
    pub(crate) is_batched: bool,
    /// That, or a plain snapshot of windows.
    pub(crate) is_whole: bool,
    /// Whether a snapshot lists the batch that is filling, as Esper's does of a lone source.
    pub(crate) lists_filling: bool,
    /// Whether a snapshot works its aggregates out from the rows that it lists.
    pub(crate) lists_afresh: bool,
    /// Whether it needs the rows that enter and leave at each step.
    pub(crate) follows_rows: bool,
    /// Whether something besides its events has a say in which rows it gives.
    reads_clock: bool,
    /// Whether some stream that `#instant` reads has several writers. Then even an empty firing after an empty one
    /// matters, as it may replace another writer's.
    pub(crate) shares_instants: bool,
}

#[derive(Debug)]
pub enum Method {
    /// Windows that change event by event.
    Incremental(Joins),
    /// Grouped aggregates over a `#time` window of this length, which keep only their inputs.
    Sliding(i64),
    /// A distance join that is read only at instants, and so builds a flat grid afresh at each.
    Sweep(Pass),
    /// Aggregates that the sweep of statement `into` works out, without building its pairs.
    Fused { into: usize, pass: Pass },
}

/// What finds matches in a source.
#[derive(Debug)]
pub enum Finder {
    None,
    Pattern(PatternPlan),
    Recognize(Box<RecognizePlan>),
    Fold(Box<FoldPlan>),
}

impl Step {
    /// `stores` gathers, by stream, the ways in which tables and named windows must be filed.
    pub(super) fn new(number: usize, statement: &Statement, optimize: bool, stores: &mut [Filings]) -> Step {
        let is_inner_pair = statement.sources.len() == 2 && statement.sources[1].join.is_none();
        let distance = is_inner_pair.then(|| DistanceJoin::find(&statement.condition, 0, 1)).flatten();
        let method = match &distance {
            Some(join) if optimize && sweep::suits(statement) => {
                Method::Sweep(Pass::new(statement, join, statement.rate.is_none()))
            }
            _ => match sliding::length(statement).filter(|_| optimize) {
                Some(length) => Method::Sliding(length),
                None => Method::Incremental(Joins::new(statement, optimize, stores)),
            },
        };
        let pattern = |edge: Option<&Edge>| {
            if let Some(Edge::Pattern(pattern)) = edge { Some(PatternPlan::new(pattern, optimize)) } else { None }
        };
        let finder = |source: &Source| match (&source.origin, &source.recognize) {
            (Origin::Pattern(pattern), _) => Finder::Pattern(PatternPlan::new(pattern, optimize)),
            (Origin::Stream(_), Some(clause))
                if optimize
                    && only_recognizes(statement)
                    && let Some(plan) = FoldPlan::new(clause) =>
            {
                Finder::Fold(Box::new(plan))
            }
            (_, Some(clause)) => Finder::Recognize(Box::new(RecognizePlan::new(clause, source.window.is_present()))),
            _ => Finder::None,
        };
        let context = statement.context.as_deref();
        let subqueries =
            Vec::from_iter(statement.subqueries.iter().map(|query| SubqueryPlan::new(query, optimize, stores)));
        Step {
            finders: statement.sources.iter().map(finder).collect(),
            edges: [
                pattern(context.and_then(|context| context.start())),
                pattern(context.and_then(|context| context.end.as_ref())),
            ],
            partition_lookups: partition_lookups(statement, optimize),
            shortcut: Shortcut::of(statement, &method, &subqueries).filter(|_| optimize),
            subqueries,
            ..Step::with_method(number, statement.clone(), distance, method)
        }
    }

    /// Whether its `match_recognize` works out the measures as it goes, and holds no rows.
    pub fn folds_matches(&self) -> bool {
        matches!(self.finders[..], [Finder::Fold(_)])
    }

    /// Of a statement with no pattern, subquery or context.
    pub(super) fn with_method(
        number: usize,
        statement: Statement,
        distance: Option<DistanceJoin>,
        method: Method,
    ) -> Step {
        let (sources, is_plain) = (&statement.sources, sweep::is_plain(&statement));
        let is_batched = matches!(method, Method::Fused { .. })
            || is_plain && statement.rate.is_none() && sweep::releases_together(&statement);
        let has_departures = statement.trigger().is_none() && sources.iter().any(Source::has_departures);
        let lists_filling = statement.is_snapshot()
            && matches!(&sources[..], [only] if only.window.batch.is_some() && !only.window.is_instant());
        let lists_afresh =
            has_departures && !lists_filling && !statement.aggregates.iter().any(|aggregate| aggregate.ever);
        let by_clock = |rate: &throng_epl::Rate| {
            !matches!(rate.when, Some(When::Events(_))) && !matches!(rate.after, Some(throng_epl::Lapse::Events(_)))
        };
        let only_lists = statement.is_snapshot() && lists_afresh && statement.rate.as_ref().is_some_and(by_clock);
        let moving = || sources.iter().filter(|source| !matches!(source.origin, Origin::Store(_)));
        let deciding = Statement { columns: Vec::new(), ..statement.clone() };
        Step {
            number,
            places: Places::find(&statement, distance.as_ref(), is_batched),
            subqueries: Vec::new(),
            partition_lookups: Vec::new(),
            is_stateless: statement.is_stateless(),
            trigger: statement.trigger(),
            forgets_idle_keys: forgets_idle_keys(&statement),
            finders: Vec::new(),
            shortcut: None,
            onward: None,
            recognizing: sources.iter().position(|source| source.recognize.is_some()),
            edges: [None, None],
            own_groupings: (0..statement.aggregates.len())
                .filter(|&n| statement.aggregates[n].group_by.is_some())
                .collect(),
            per_group: statement.is_row_per_group(),
            only_recognizes: only_recognizes(&statement),
            projects_matches: matches!(&sources[..], [only] if !only.has_departures() && only.priors == 0)
                && matches!(statement.action, Action::Insert)
                && statement.selector == Selector::Arrivals
                && statement.is_direct()
                && !statement.is_aggregated(),
            takes_batches: moving().all(|source| source.window.batch.is_some() && source.recognize.is_none()),
            is_whole: is_batched || is_plain && only_lists,
            follows_rows: !is_batched && !only_lists,
            reads_clock: deciding.expressions().iter().any(|expr| expr.is_volatile())
                || moving().count() < sources.len(),
            shares_instants: false,
            has_departures,
            is_batched,
            lists_filling,
            lists_afresh,
            statement,
            distance,
            method,
        }
    }

    /// Every slice that reads a variable runs such a statement, on all its events.
    pub fn sets_variables(&self) -> bool {
        matches!(self.statement.action, Action::Set(_))
    }

    /// Whether the statement inserts the rows of its remove stream, or else the others.
    #[inline]
    pub(crate) fn inserts(&self, leaving: bool) -> bool {
        self.statement.selector != if leaving { Selector::Arrivals } else { Selector::Departures }
    }

    #[inline]
    pub(crate) fn joining(&self) -> &Joining {
        match &self.method {
            Method::Incremental(joins) => &joins.joining,
            _ => unreachable!("a sweep joins on its own grid"),
        }
    }

    /// The ways in which a source's events are filed.
    #[inline]
    pub(crate) fn filings(&self, source: usize) -> &[Lookup] {
        if let Method::Incremental(joins) = &self.method { &joins.filings[source] } else { &[] }
    }

    /// How a pattern's events find the partial matches that wait at each of its atoms.
    pub fn atom_lookups(&self, source: usize) -> &[Lookup] {
        if let Some(Finder::Pattern(plan)) = self.finders.get(source) { &plan.lookups } else { &[] }
    }

    /// Of a sweep that the clock fires.
    pub(crate) fn period(&self) -> Option<i64> {
        match self.statement.schedule().or(self.statement.sources[0].window.schedule()) {
            Some(Schedule::Every(period)) => Some(*period),
            _ => None,
        }
    }

    /// Whether a snapshot that gave no row may give one later, though no event comes or goes.
    pub(crate) fn changes_with_clock(&self, occupied: bool) -> bool {
        let has_total = self.statement.is_aggregated() && self.statement.group_by.is_empty();
        self.reads_clock && (occupied || has_total)
    }

    #[inline]
    pub fn anchor(&self) -> Option<usize> {
        self.places.as_ref()?.anchor
    }

    /// Where an event lies, by the number of its spot among the `places`. NaN stands for null.
    pub fn position(&self, spot: usize, row: &Row) -> [f64; 2] {
        self.spot(spot).map_or([f64::NAN; 2], |spot| spot.position(row))
    }

    /// Whether a spatial slice keeps an event that comes in at this spot.
    #[inline]
    pub(crate) fn is_in_sight(&self, area: Option<&dyn Area>, spot: usize, row: &Row) -> bool {
        area.is_none_or(|area| self.spot(spot).is_none_or(|spot| area.sees(spot.position(row))))
    }

    fn spot(&self, number: usize) -> Option<&Spot> {
        self.places.as_ref()?.spots.get(number)?.as_ref()
    }
}

/// An event is source 0 to them, and a partition's properties are source 1.
fn partition_lookups(statement: &Statement, optimize: bool) -> Vec<(StreamId, Lookup)> {
    let Some(context) = &statement.context else { return Vec::new() };
    let starts = context.start().map_or(0, Edge::inlet_count);
    let is_divided = |stream| match &context.opens {
        Opens::ByKey(keys) => keys.iter().any(|keyed| keyed.stream == stream),
        Opens::Categories { stream: own, .. } => *own == stream,
        Opens::Periods { .. } => false,
    };
    let (edges, own): (Vec<_>, Vec<_>) = statement.ports().into_iter().partition(|port| port.part == Part::Context);
    let mut lookups = Vec::new();
    for port in own.iter().chain(&edges[starts..]).filter(|port| !is_divided(port.stream)) {
        let tests = port.filter.conjuncts().into_iter().filter(|test| test.sources() <= 1).map(over_properties);
        let found = (port.stream, Lookup::choose(&Expr::all(tests.filter(|test| !test.is_volatile())), 1, 1, optimize));
        lookups.extend((!lookups.contains(&found)).then_some(found));
    }
    lookups
}

/// Reads the properties of a partition as source 1.
pub fn over_properties(expr: &Expr) -> Expr {
    expr.rewrite(&|part| match part {
        Expr::Call(Op::Read(Read::Context(field)), _) => Some(Expr::Field { source: 1, field: *field }),
        _ => None,
    })
}

fn forgets_idle_keys(statement: &Statement) -> bool {
    let Some(context) = statement.context.as_deref().filter(|context| context.end.is_none()) else { return false };
    let Opens::ByKey(keys) = &context.opens else { return false };
    let own = throng_epl::Context::OWN..throng_epl::Context::OWN + keys[0].key.len();
    let is_start =
        |part: &Expr| matches!(part, Expr::Call(Op::Read(Read::Context(property)), _) if !own.contains(property));
    statement.rate.is_none()
        && statement.ports().iter().all(|port| keys.iter().any(|keyed| keyed.stream == port.stream))
        && !statement.all_expressions().iter().any(|expr| expr.any(&mut |part| is_start(part)))
}

fn only_recognizes(statement: &Statement) -> bool {
    statement.context.is_none()
        && statement.subqueries.is_empty()
        && matches!(&statement.sources[..], [only] if only.recognize.is_some() && !only.window.is_present())
}
