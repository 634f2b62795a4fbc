use std::sync::Arc;

use throng_model::Schema;
use throng_model::calendar::Schedule;

use crate::{Aggregate, Comparison, Context, EventPattern, Expr, Op, Read, Recognize, SortKey, Span, StreamId, Window};

#[derive(Clone, Debug)]
pub struct Statement {
    /// Of the name of its target.
    pub span: Span,
    /// The processing nodes that it is pinned to, by name. With none, any may run it.
    pub nodes: Vec<String>,
    pub context: Option<Arc<Context>>,
    pub sources: Vec<Source>,
    pub subqueries: Vec<Subquery>,
    /// `where`, and each `on` unless some join is an outer one.
    pub condition: Expr,
    pub group_by: Vec<Expr>,
    /// For `rollup`, `cube` and `grouping sets`: each level, as a bit for each key of `group_by` that it lacks.
    pub levels: Vec<u32>,
    pub aggregates: Vec<Aggregate>,
    pub having: Expr,
    /// One for each field of `target`, if it selects.
    pub columns: Vec<Expr>,
    pub selector: Selector,
    pub distinct: bool,
    pub order_by: Vec<SortKey>,
    /// How many rows of a release to skip, and how many to give.
    pub limit: Option<[Expr; 2]>,
    pub rate: Option<Rate>,
    pub action: Action,
    pub target: StreamId,
}

/// One stream in `from`. Its expressions read the arriving event as source 0, whatever its place in a join.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub alias: String,
    /// Of the rows that the statement sees.
    pub schema: Arc<Schema>,
    pub origin: Origin,
    pub filter: Expr,
    pub window: Window,
    /// `#history`, whose window is a `#time`. It sets nothing off, and shows only the events of earlier times.
    pub is_history: bool,
    /// It reads what enters and leaves the window, and the statement sees only its matches.
    pub recognize: Option<Arc<Recognize>>,
    pub unidirectional: bool,
    /// How it joins the sources before it, if some join of the statement is an outer one.
    pub join: Option<Join>,
    /// How far back `prior` looks.
    pub priors: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Stream(StreamId),
    Pattern(Arc<EventPattern>),
    /// A named window, of which the statement keeps a copy by hearing what enters and leaves.
    Mirror(StreamId),
    /// A table, or the named window of an `on` statement. It is looked up where it lies, and triggers nothing.
    Store(StreamId),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Join {
    pub on: Expr,
    /// Whether an unmatched row of the sources before it is kept, and whether one of its own is.
    pub keeps: [bool; 2],
}

/// Its expressions read its own source as source 0, and its arguments as the fields of source 1.
#[derive(Clone, Debug)]
pub struct Subquery {
    pub source: Source,
    pub condition: Expr,
    pub group_by: Vec<Expr>,
    pub aggregates: Vec<Aggregate>,
    pub having: Expr,
    pub value: Expr,
    pub gives: Gives,
    /// Whether `value` gathers several columns. They are null, and not the whole, where it gives no row.
    pub is_record: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gives {
    /// Null for no row, and for more than one.
    One,
    Array,
    /// For array methods: as in Esper, it is null for no row.
    Rows,
    Whether,
}

/// Which rows are inserted: `istream`, `rstream` or `irstream`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selector {
    Arrivals,
    Departures,
    Both,
}

/// The `output` clause.
#[derive(Clone, Debug, PartialEq)]
pub struct Rate {
    /// Until then, rows are dropped.
    pub after: Option<Lapse>,
    pub release: Release,
    /// With none, and not `at_end`, rows come at once.
    pub when: Option<When>,
    /// Whether it releases when its context's partition ends.
    pub at_end: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lapse {
    Millis(i64),
    Events(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    Held,
    All,
    First,
    Last,
    Snapshot,
}

#[derive(Clone, Debug, PartialEq)]
pub enum When {
    At(Schedule),
    Events(u64),
}

/// What a statement does with its rows.
#[derive(Clone, Debug)]
pub enum Action {
    Insert,
    /// `on … select`, whose aggregates speak even of no rows. It may also take the rows out of its source 1.
    Query {
        deletes: bool,
    },
    /// `create window`: the window of its source is the target's.
    Keep,
    /// `into table`: for each aggregate, its place among those of the table.
    Accumulate(Vec<usize>),
    /// `on … merge`, `update` and `delete`. The trigger is source 0, the row source 1, and that row as it was source 2.
    Merge(Vec<Clause>),
    /// Variables with their new values, in turn.
    Set(Vec<(StreamId, Expr)>),
}

#[derive(Clone, Debug)]
pub struct Clause {
    pub matched: bool,
    pub condition: Expr,
    /// Each with a condition of its own.
    pub effects: Vec<(Expr, Effect)>,
}

#[derive(Clone, Debug)]
pub enum Effect {
    Delete,
    /// Fields with their new values, in turn.
    Update(Vec<(usize, Expr)>),
    Insert {
        target: StreamId,
        columns: Vec<Expr>,
    },
}

/// One way for events into a statement.
#[derive(Clone, Copy, Debug)]
pub struct Port<'s> {
    pub stream: StreamId,
    /// It reads the event as source 0. It may be volatile, and that of an atom reads the tags as source 1.
    pub filter: &'s Expr,
    pub part: Part,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Source(usize),
    Subquery(usize),
    Context,
}

impl Statement {
    /// One that passes the rows of no source on to `target`.
    pub(crate) fn new(span: Span, target: StreamId) -> Self {
        Statement {
            span,
            nodes: Vec::new(),
            context: None,
            sources: Vec::new(),
            subqueries: Vec::new(),
            condition: Expr::TRUE,
            group_by: Vec::new(),
            levels: Vec::new(),
            aggregates: Vec::new(),
            having: Expr::TRUE,
            columns: Vec::new(),
            selector: Selector::Arrivals,
            distinct: false,
            order_by: Vec::new(),
            limit: None,
            rate: None,
            action: Action::Insert,
            target,
        }
    }

    pub fn is_aggregated(&self) -> bool {
        !self.aggregates.is_empty() || !self.group_by.is_empty()
    }

    /// Whether a group gives one row, because all that is selected is the same for each of its events. Otherwise each
    /// event gives a row, with its group's aggregates beside it.
    pub fn is_row_per_group(&self) -> bool {
        let own_keys = self.aggregates.iter().flat_map(|aggregate| aggregate.group_by.iter().flatten());
        let shown = self.columns.iter().chain([&self.having]).chain(self.order_by.iter().map(|key| &key.expr));
        self.is_aggregated() && shown.chain(own_keys).all(|expr| expr.follows_from(&self.group_by))
    }

    /// Whether every row has an event of this source, whatever its outer joins.
    pub fn always_has(&self, source: usize) -> bool {
        let keeps = |source: usize| self.sources[source].join.as_ref().map_or([false; 2], |join| join.keeps);
        self.trigger() == Some(source)
            || !keeps(source)[0] && !(source + 1..self.sources.len()).any(|later| keeps(later)[1])
    }

    /// Whether all the rows of any one group agree on this, at every level and in each aggregate's own grouping.
    pub fn groups_by(&self, expr: &Expr) -> bool {
        let present = |lacking: &u32| -> Vec<_> {
            self.group_by
                .iter()
                .enumerate()
                .filter(|(place, _)| lacking >> place & 1 == 0)
                .map(|(_, key)| key.clone())
                .collect()
        };
        expr.follows_from(&self.group_by)
            && self.levels.iter().all(|lacking| expr.follows_from(&present(lacking)))
            && self.aggregates.iter().flat_map(|aggregate| &aggregate.group_by).all(|keys| expr.follows_from(keys))
    }

    /// Whether each row goes out as it is, at once.
    pub fn is_direct(&self) -> bool {
        self.rate.is_none() && !self.is_arranged()
    }

    /// Whether the rows of one release bear on each other.
    pub fn is_arranged(&self) -> bool {
        self.distinct || self.limit.is_some() || !self.order_by.is_empty()
    }

    /// Whether it only filters and projects.
    pub fn is_stateless(&self) -> bool {
        let [source] = &self.sources[..] else { return false };
        source.is_simple()
            && !source.window.is_present()
            && !self.is_aggregated()
            && self.is_direct()
            && self.is_bare_insert()
    }

    /// Whether it inserts its arrivals, with no context and no subquery.
    pub fn is_bare_insert(&self) -> bool {
        matches!(self.action, Action::Insert)
            && self.selector == Selector::Arrivals
            && self.context.is_none()
            && self.subqueries.is_empty()
    }

    pub fn is_snapshot(&self) -> bool {
        self.rate.as_ref().is_some_and(|rate| rate.release == Release::Snapshot)
    }

    /// When its `output` clause releases by the clock.
    pub fn schedule(&self) -> Option<&Schedule> {
        match &self.rate.as_ref()?.when {
            Some(When::At(schedule)) => Some(schedule),
            _ => None,
        }
    }

    /// The source whose events alone set it off, if only one does.
    pub fn trigger(&self) -> Option<usize> {
        self.sources.iter().position(|source| source.unidirectional)
    }

    /// All that it inserts into or changes. Some may come twice.
    pub fn targets(&self) -> impl Iterator<Item = StreamId> {
        let others = match &self.action {
            Action::Query { deletes: true } => self.sources[1].origin.stream().into_iter().collect(),
            Action::Set(assignments) => assignments.iter().map(|(variable, _)| *variable).collect(),
            Action::Merge(clauses) => (clauses.iter().flat_map(|clause| &clause.effects))
                .filter_map(|(_, effect)| if let Effect::Insert { target, .. } = effect { Some(*target) } else { None })
                .collect(),
            _ => Vec::new(),
        };
        others.into_iter().chain([self.target])
    }

    pub fn ports(&self) -> Vec<Port<'_>> {
        let own = self.sources.iter().enumerate().map(|(number, source)| (Part::Source(number), source.inlets()));
        let nested = self.subqueries.iter().enumerate().map(|(n, query)| (Part::Subquery(n), query.source.inlets()));
        let edges = self.context.iter().map(|context| (Part::Context, context.inlets()));
        let ports =
            |(part, inlets): (_, Vec<_>)| inlets.into_iter().map(move |(stream, filter)| Port { stream, filter, part });
        own.chain(nested).chain(edges).flat_map(ports).collect()
    }

    /// The streams that it hears, and the stores that it looks up. Some may come twice.
    pub fn reads(&self) -> Vec<StreamId> {
        self.ports().iter().map(|port| port.stream).chain(self.stores()).collect()
    }

    /// The tables, variables and named windows that it looks up where they lie. Some may come twice.
    pub fn stores(&self) -> Vec<StreamId> {
        let mut stores: Vec<_> = (self.all_sources())
            .filter_map(|source| if let Origin::Store(store) = source.origin { Some(store) } else { None })
            .collect();
        for expr in self.all_expressions() {
            expr.any(&mut |part| {
                if let Expr::Call(Op::Read(Read::Variable { stream, .. } | Read::TableRow(stream)), _) = part {
                    stores.push(*stream);
                }
                false
            });
        }
        stores
    }

    /// Those of `from`, and those of its subqueries.
    pub fn all_sources(&self) -> impl Iterator<Item = &Source> {
        self.sources.iter().chain(self.subqueries.iter().map(|subquery| &subquery.source))
    }

    /// Every expression that is evaluated on the rows of `from`, or on their groups.
    pub fn expressions(&self) -> Vec<&Expr> {
        let mut all = vec![&self.condition, &self.having];
        all.extend(self.group_by.iter().chain(&self.columns).chain(self.limit.iter().flatten()));
        all.extend(self.order_by.iter().map(|key| &key.expr));
        all.extend(self.aggregates.iter().flat_map(Aggregate::expressions));
        all.extend(self.sources.iter().filter_map(|source| Some(&source.join.as_ref()?.on)));
        match &self.action {
            Action::Set(assignments) => all.extend(assignments.iter().map(|(_, value)| value)),
            Action::Merge(clauses) => all.extend(clauses.iter().flat_map(Clause::expressions)),
            _ => {}
        }
        all
    }

    /// Those too that its sources, subqueries and context evaluate on rows of their own.
    pub fn all_expressions(&self) -> Vec<&Expr> {
        let mut all = self.expressions();
        all.extend(self.all_sources().flat_map(Source::expressions));
        all.extend(self.subqueries.iter().flat_map(Subquery::expressions));
        all.extend(self.context.iter().flat_map(|context| context.expressions()));
        all
    }

    /// A copy in which the expressions that decide and describe its rows and groups are replaced.
    pub fn rewritten(&self, replace: &impl Fn(&Expr) -> Expr) -> Statement {
        Statement {
            condition: replace(&self.condition),
            group_by: self.group_by.iter().map(replace).collect(),
            aggregates: self.aggregates.iter().map(|aggregate| aggregate.rewritten(replace)).collect(),
            having: replace(&self.having),
            columns: self.columns.iter().map(replace).collect(),
            ..self.clone()
        }
    }
}

impl Source {
    pub(crate) fn new(alias: String, schema: Arc<Schema>, origin: Origin) -> Self {
        let (filter, window) = (Expr::TRUE, Window::default());
        let (is_history, unidirectional) = (false, false);
        Source {
            alias,
            schema,
            origin,
            filter,
            window,
            is_history,
            recognize: None,
            unidirectional,
            join: None,
            priors: 0,
        }
    }

    /// Whether it is the events of a stream, in a window or not, and no more.
    pub fn is_simple(&self) -> bool {
        matches!(self.origin, Origin::Stream(_))
            && self.recognize.is_none()
            && self.join.is_none()
            && !self.unidirectional
            && self.priors == 0
    }

    /// Whether its events never set the statement off.
    pub fn is_passive(&self) -> bool {
        self.is_history || matches!(self.origin, Origin::Store(_))
    }

    /// The stream and the period of a `#history`.
    pub fn history(&self) -> (StreamId, i64) {
        self.origin.stream().zip(self.window.time()).expect("a `#history` is a time window on a stream")
    }

    /// Whether the rows that the statement sees can leave again.
    pub fn has_departures(&self) -> bool {
        self.window.is_present() && self.recognize.is_none()
    }

    /// Whether it takes the events of this stream as they are.
    #[inline]
    pub fn hears(&self, stream: StreamId) -> bool {
        matches!(self.origin, Origin::Stream(own) | Origin::Mirror(own) if own == stream)
    }

    /// The streams that it hears, each with its filter.
    fn inlets(&self) -> Vec<(StreamId, &Expr)> {
        match &self.origin {
            Origin::Stream(stream) | Origin::Mirror(stream) => vec![(*stream, &self.filter)],
            Origin::Pattern(pattern) => pattern.atoms.iter().map(|atom| (atom.stream, &atom.filter)).collect(),
            Origin::Store(_) => Vec::new(),
        }
    }

    /// Those that may be volatile, as a window's never are.
    pub fn expressions(&self) -> Vec<&Expr> {
        let mut all = vec![&self.filter];
        if let Origin::Pattern(pattern) = &self.origin {
            all.extend(pattern.expressions());
        }
        all.extend(self.recognize.iter().flat_map(|clause| clause.expressions()));
        all
    }
}

impl Origin {
    pub fn stream(&self) -> Option<StreamId> {
        match self {
            Origin::Stream(stream) | Origin::Mirror(stream) | Origin::Store(stream) => Some(*stream),
            Origin::Pattern(_) => None,
        }
    }
}

impl Subquery {
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.deciding().chain([&self.having, &self.value])
    }

    pub fn is_aggregated(&self) -> bool {
        !self.aggregates.is_empty() || !self.group_by.is_empty()
    }

    /// What decides its groups and their aggregates.
    fn deciding(&self) -> impl Iterator<Item = &Expr> {
        self.aggregates.iter().flat_map(Aggregate::expressions).chain(&self.group_by).chain([&self.condition])
    }

    /// Whether its aggregates are the same for every row that asks, so that they can be kept up as its events come and go.
    pub fn is_running(&self) -> bool {
        let is_own = |expr: &Expr| expr.sources() <= 1 && !expr.is_volatile();
        self.is_aggregated() && !self.source.is_passive() && self.deciding().all(is_own)
    }

    /// Makes `argument in (this)` a search for one row, which an index can serve.
    pub(crate) fn search_for(&mut self, argument: usize) {
        let sides = vec![std::mem::replace(&mut self.value, Expr::TRUE), Expr::Field { source: 1, field: argument }];
        let found = Expr::Call(Op::Compare(Comparison::Equal), sides);
        self.condition = Expr::all([self.condition.clone(), found]);
        self.gives = Gives::Whether;
    }
}

impl Clause {
    fn expressions(&self) -> Vec<&Expr> {
        let mut all = vec![&self.condition];
        for (condition, effect) in &self.effects {
            all.push(condition);
            match effect {
                Effect::Delete => {}
                Effect::Update(assignments) => all.extend(assignments.iter().map(|(_, value)| value)),
                Effect::Insert { columns, .. } => all.extend(columns),
            }
        }
        all
    }
}
