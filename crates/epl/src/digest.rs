//! Tells which statements and streams of two programs mean the same.

use std::fmt::Debug;
use std::hash::Hasher;
use std::sync::Arc;

use throng_model::StableHasher;

use crate::{
    Action, Aggregate, AggregateKind, Atom, Clause, Context, Edge, Effect, EventPattern, Expr, Join, KeyedBy,
    MatchTerm, Op, Opens, Origin, PatternOp, PatternTerm, Peaks, Program, Read, Recognize, RowVariable, SortKey,
    Source, Statement, Stream, StreamId, StreamKind, Subquery,
};

/// Hashes of checked rules, in which parameters, constants, declared expressions and contexts are written out. Numbers,
/// places in the text, aliases and pins have no part in them. They hold across processes, but not across releases.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Digests {
    /// By stream: of its name, its fields and its declaration.
    pub streams: Vec<u64>,
    /// By statement: of all that it does, and of the streams that it reads and writes.
    pub statements: Vec<u64>,
}

impl Program {
    pub fn digests(&self) -> Digests {
        let mut windows = vec![None; self.streams.len()];
        for keeper in self.statements.iter().filter(|statement| matches!(statement.action, Action::Keep)) {
            let source = &keeper.sources[0];
            source.origin.stream().into_iter().chain([keeper.target]).for_each(|id| windows[id] = Some(&source.window));
        }
        let mut streams = Vec::new();
        for (Stream { schema, declared, kind, span: _ }, window) in self.streams.iter().zip(windows) {
            let mut digest = Digest { streams: &streams, hasher: StableHasher::default() };
            streams.push(digest.plain((schema, declared, window)).part(kind).hasher.finish());
        }
        let of =
            |statement| Digest { streams: &streams, hasher: StableHasher::default() }.part(statement).hasher.finish();
        Digests { statements: self.statements.iter().map(of).collect(), streams }
    }
}

struct Digest<'a> {
    streams: &'a [u64],
    hasher: StableHasher,
}

/// What may name a stream. Each names all its fields, so that no new one can be forgotten.
trait Part {
    fn add_to<'d, 's>(&self, digest: &'d mut Digest<'s>) -> &'d mut Digest<'s>;
}

impl Digest<'_> {
    /// For what names no stream. Unlike `Hash`, its text tells 0.0 from -0.0, and covers the whole of a shape.
    fn plain(&mut self, value: impl Debug) -> &mut Self {
        self.hasher.write(format!("{value:?}").as_bytes());
        self
    }

    /// A declaration can name only the streams that were made before it.
    fn stream(&mut self, stream: &StreamId) -> &mut Self {
        self.hasher.write_u64(self.streams[*stream]);
        self
    }

    fn part(&mut self, part: &impl Part) -> &mut Self {
        part.add_to(self)
    }

    fn each<T>(&mut self, items: &[T], add: impl for<'d> Fn(&'d mut Self, &T) -> &'d mut Self) -> &mut Self {
        items.iter().fold(self.plain(items.len()), add)
    }
}

/// For each type, its variants, each with what it adds to the digest `d`.
macro_rules! parts {
    ($d:ident; $($ty:ty { $($variant:pat => $adds:expr,)+ })+) => {$(
        impl Part for $ty {
            fn add_to<'d, 's>(&self, $d: &'d mut Digest<'s>) -> &'d mut Digest<'s> {
                match self { $($variant => $adds,)+ }
            }
        }
    )+};
}

parts! { d;
    StreamKind {
        StreamKind::NamedWindow { inlet: _ } => d.plain("window"),
        StreamKind::Table(table) => d.plain(&table.key).each(&table.aggregates, |d, (at, what)| d.plain(at).part(what)),
        kind @ (StreamKind::Events | StreamKind::Reference | StreamKind::Inlet | StreamKind::Variable(_)) => d.plain(kind),
    }
    Statement {
        Statement {
            span: _, nodes: _, context, sources, subqueries, condition, group_by, levels, aggregates, having, columns,
            selector, distinct, order_by, limit, rate, action, target,
        } => {
            d.part(context).part(sources).part(subqueries).part(condition).part(group_by).part(aggregates).part(having);
            d.part(columns).part(order_by).each(limit.as_slice().as_flattened(), |d, bound| d.part(bound));
            d.plain((levels, selector, distinct, rate)).part(action).stream(target)
        },
    }
    Source {
        Source { alias: _, schema, origin, filter, window, is_history, recognize, unidirectional, join, priors } => {
            let d = if *is_history { d.plain("history") } else { d };
            d.plain((schema, window, unidirectional, priors)).part(origin).part(filter).part(recognize).part(join)
        },
    }
    Origin {
        Origin::Stream(stream) => d.plain("stream").stream(stream),
        Origin::Pattern(pattern) => d.plain("pattern").part(pattern),
        Origin::Mirror(stream) => d.plain("mirror").stream(stream),
        Origin::Store(stream) => d.plain("store").stream(stream),
    }
    Join {
        Join { on, keeps } => d.part(on).plain(keeps),
    }
    Subquery {
        Subquery { source, condition, group_by, aggregates, having, value, gives, is_record } => {
            d.part(source).part(condition).part(group_by).part(aggregates);
            d.part(having).part(value).plain((gives, is_record))
        },
    }
    Action {
        Action::Merge(clauses) => d.plain("merge").part(clauses),
        Action::Set(values) => d.plain("set").each(values, |d, (variable, value)| d.stream(variable).part(value)),
        action @ (Action::Insert | Action::Query { .. } | Action::Keep | Action::Accumulate(_)) => d.plain(action),
    }
    Clause {
        Clause { matched, condition, effects } =>
            d.plain(matched).part(condition).each(effects, |d, (condition, effect)| d.part(condition).part(effect)),
    }
    Effect {
        Effect::Delete => d.plain("delete"),
        Effect::Update(values) => d.plain("update").each(values, |d, (field, value)| d.plain(field).part(value)),
        Effect::Insert { target, columns } => d.plain("insert").stream(target).part(columns),
    }
    Expr {
        Expr::Call(Op::Read(Read::Variable { stream, settled }), operands) =>
            d.plain(("variable", settled)).stream(stream).part(operands),
        Expr::Call(Op::Read(Read::TableRow(table)), key) => d.plain("row").stream(table).part(key),
        Expr::Call(Op::External(function), operands) =>
            d.plain(("external", function.0.name(), function.0.digest())).part(operands),
        Expr::Call(op, operands) => d.plain(op).part(operands),
        leaf @ (Expr::Const(_) | Expr::Event(_) | Expr::Field { .. } | Expr::Aggregate(_) | Expr::Now | Expr::Local(_)) =>
            d.plain(leaf),
    }
    Aggregate {
        Aggregate { kind, value, ty, distinct, ever, filter, group_by } =>
            d.part(kind).part(value).plain((ty, distinct, ever)).part(filter).part(group_by),
    }
    AggregateKind {
        AggregateKind::Sorted { by, first } => d.plain(("sorted", first)).part(by),
        AggregateKind::Peaks(peaks) => d.plain("peaks").part(&**peaks),
        kind => d.plain(kind),
    }
    Peaks {
        Peaks { lat, lon, within, margin, order_by } => d.part(lat).part(lon).plain(within).part(margin).part(order_by),
    }
    SortKey {
        SortKey { expr, descending } => d.part(expr).plain(descending),
    }
    Context {
        Context { name, properties, opens, end } => d.plain((name, properties)).part(opens).part(end),
    }
    Opens {
        Opens::ByKey(keys) => d.plain("key").part(keys),
        Opens::Categories { stream, filter, categories } =>
            d.plain("categories").stream(stream).part(filter).each(categories, |d, (label, is)| d.plain(label).part(is)),
        Opens::Periods { now, start, overlapping, distinct } => d.plain((now, overlapping)).part(start).part(distinct),
    }
    KeyedBy {
        KeyedBy { stream, filter, key } => d.stream(stream).part(filter).part(key),
    }
    Edge {
        Edge::Event { stream, filter } => d.plain("event").stream(stream).part(filter),
        Edge::Pattern(pattern) => d.plain("pattern").part(pattern),
        Edge::After(seconds) => d.plain("after").part(seconds),
        Edge::At(schedule) => d.plain(schedule),
    }
    EventPattern {
        EventPattern { schema, atoms, root } => d.plain(schema).part(atoms).part(root),
    }
    Atom {
        Atom { stream, filter, tag } => d.stream(stream).part(filter).plain(tag),
    }
    PatternTerm {
        PatternTerm { op, operands } => d.part(op).part(operands),
    }
    PatternOp {
        PatternOp::Interval(length) => d.plain("interval").part(length),
        PatternOp::EveryDistinct { keys, expiry } => d.plain(("distinct", expiry)).part(keys),
        PatternOp::Repeat { least, most, gathers } => d.plain(("repeat", gathers)).part(least).part(most),
        PatternOp::Within { length, most } => d.plain("within").part(length).part(most),
        PatternOp::While(condition) => d.plain("while").part(condition),
        op @ (PatternOp::Atom(_) | PatternOp::At(_) | PatternOp::Every | PatternOp::Not) => d.plain(op),
        op @ (PatternOp::And | PatternOp::Or | PatternOp::FollowedBy) => d.plain(op),
    }
    Recognize {
        Recognize {
            schema, partition_by, variables, pattern, terms, measures, all_rows, all_matches, skip, interval, reporting,
            lookback,
        } => {
            d.plain((schema, pattern, all_rows, all_matches, skip, reporting, lookback));
            d.part(partition_by).part(variables).part(terms).part(measures).part(interval)
        },
    }
    RowVariable {
        RowVariable { name, condition } => d.plain(name).part(condition),
    }
    MatchTerm {
        MatchTerm::Pick { anchor, back, value } => d.plain((anchor, back)).part(value),
        MatchTerm::Aggregate { of, aggregate } => d.plain(of).part(&**aggregate),
        MatchTerm::Final(value) => d.plain("final").part(value),
        term @ (MatchTerm::Rows(_) | MatchTerm::Count { .. } | MatchTerm::Classifier) => d.plain(term),
    }
}

impl<T: Part> Part for Vec<T> {
    fn add_to<'d, 's>(&self, digest: &'d mut Digest<'s>) -> &'d mut Digest<'s> {
        digest.each(self, |digest, item| digest.part(item))
    }
}

impl<T: Part> Part for Option<T> {
    fn add_to<'d, 's>(&self, digest: &'d mut Digest<'s>) -> &'d mut Digest<'s> {
        digest.each(self.as_slice(), |digest, item| digest.part(item))
    }
}

impl<T: Part> Part for Arc<T> {
    fn add_to<'d, 's>(&self, digest: &'d mut Digest<'s>) -> &'d mut Digest<'s> {
        digest.part(&**self)
    }
}
