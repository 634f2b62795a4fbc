//! Runs a distance join that is read only at instants as one pass over a flat grid.

use throng_epl::{AggregateKind, Comparison, Expr, Op, Rate, Release, Source, Statement, When};
use throng_model::Value;
use throng_model::calendar::Schedule;

use super::{DistanceJoin, same_points};
use crate::eval::fold;
use crate::operator::empty_aggregates;

/// A statement's condition, sorted by what each part reads.
#[derive(Debug)]
pub struct Pass {
    /// Whether both sources hold the same events at the same positions, so that one table serves.
    pub shared: bool,
    /// What each source's event must satisfy by itself.
    pub alone: [Expr; 2],
    /// Whether the condition rules out an event's pair with itself.
    pub excludes_self: bool,
    /// What a pair in reach must satisfy besides.
    pub rest: Expr,
    pub strategy: Strategy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Visits each pair in reach.
    Visit,
    /// Only counts the partners of each event of the first source.
    Count,
    /// Counts likewise, and needs no table of groups, because each such event is a group.
    CountEach,
}

pub fn suits(statement: &Statement) -> bool {
    let first = statement.sources[0].window.schedule();
    is_plain(statement)
        && matches!(statement.schedule().or(first), None | Some(Schedule::Every(_)))
        && match statement.rate {
            Some(_) => statement.sources.iter().all(|source| source.window.batch.is_none()),
            None => releases_together(statement),
        }
}

/// Whether its results follow from the events that its windows hold and the time, and go out as they are: at once, or as a
/// snapshot by the clock.
pub(super) fn is_plain(statement: &Statement) -> bool {
    let is_snapshot = |rate: &Rate| {
        matches!(rate, Rate { after: None, release: Release::Snapshot, when: Some(When::At(_)), at_end: false })
    };
    let reads_more = |expr: &&Expr| expr.any(&mut |part| matches!(part, Expr::Call(Op::Read(_) | Op::External(_), _)));
    statement.is_bare_insert()
        && !statement.is_arranged()
        && statement.levels.is_empty()
        && statement.rate.as_ref().is_none_or(is_snapshot)
        && statement.sources.iter().all(|source| source.is_simple() && source.window.is_plain())
        && statement.aggregates.iter().all(|aggregate| !aggregate.ever && aggregate.group_by.is_none())
        && !statement.all_expressions().iter().any(reads_more)
}

/// Whether all the sources replace their events at the same moments.
pub(super) fn releases_together(statement: &Statement) -> bool {
    let first = &statement.sources[0];
    let is_like_first = |source: &Source| {
        source.window.batch == first.window.batch && (!first.window.is_instant() || source.origin == first.origin)
    };
    first.window.batch.is_some() && statement.sources.iter().all(is_like_first)
}

impl Pass {
    /// `batched` says whether each firing comes in place of the last, as opposed to being a snapshot.
    pub fn new(statement: &Statement, join: &DistanceJoin, batched: bool) -> Pass {
        let a = &statement.sources[0];
        let shared = same_points((a, &join.spots[0]), (&statement.sources[1], &join.spots[1]));
        let (mut alone, mut rest, mut excludes_self) = ([Vec::new(), Vec::new()], Vec::new(), false);
        for test in statement.condition.conjuncts() {
            if let Some(key) =
                differing_key(test).filter(|key| shared && a.window.unique().any(|unique| *unique == [key.clone()]))
            {
                // No two events of the window have one key, but `!=` holds for no null.
                let known = is_known(key);
                alone.iter_mut().for_each(|tests| tests.push(known.clone()));
                excludes_self = true;
            } else if test.sources() < 0b11 {
                alone[usize::from(test.sources() == 0b10)].push(test.on_source(0));
            } else if !(join.exact && *test == join.test) {
                rest.push(test.clone());
            }
        }
        let strategy = match rest.is_empty() && only_counts_partners(statement) {
            true if groups_are_fresh(statement, batched) && groups_by_event(statement, 0) => Strategy::CountEach,
            true => Strategy::Count,
            false => Strategy::Visit,
        };
        Pass { shared, alone: alone.map(Expr::all), excludes_self, rest: Expr::all(rest), strategy }
    }
}

fn is_known(key: Expr) -> Expr {
    Expr::Call(Op::Not, vec![Expr::Call(Op::Is, vec![key, Expr::Const(Value::Null)])])
}

/// The key of a test that `is_known` has made.
pub(crate) fn known_key(test: &Expr) -> Option<&[Expr]> {
    let Expr::Call(Op::Not, negated) = test else { return None };
    let [Expr::Call(Op::Is, sides)] = &negated[..] else { return None };
    sides.strip_suffix(&[Expr::Const(Value::Null)])
}

/// The `key` of `key(A) != key(B)`.
fn differing_key(test: &Expr) -> Option<Expr> {
    let Expr::Call(Op::Compare(Comparison::NotEqual), sides) = test else { return None };
    let apart = sides[0].sources() * sides[1].sources() == 0b10;
    Some(sides[0].on_source(0)).filter(|key| apart && *key == sides[1].on_source(0))
}

fn only_counts_partners(statement: &Statement) -> bool {
    let is_count_all = |aggregate: &throng_epl::Aggregate| {
        aggregate.kind == AggregateKind::Count
            && !aggregate.distinct
            && [&aggregate.value, &aggregate.filter] == [&Expr::TRUE; 2]
    };
    statement.is_row_per_group()
        && statement.aggregates.iter().all(is_count_all)
        && statement.group_by.iter().all(|key| key.sources() <= 1)
}

/// Whether the rows of a group all share one event of this source.
pub fn groups_by_event(statement: &Statement, source: usize) -> bool {
    let mut keys = statement.sources[source].window.unique();
    keys.any(|key| key.iter().all(|part| part.on_source(source).follows_from(&statement.group_by)))
}

/// Whether a firing's rows owe nothing to earlier groups. After a batch, a group that has vanished gives one more row,
/// unless `having` is sure to reject it.
pub fn groups_are_fresh(statement: &Statement, batched: bool) -> bool {
    let empty = empty_aggregates(&statement.aggregates);
    let rejects_empty = |test: &Expr| {
        let known =
            |part: &Expr| if let Expr::Aggregate(n) = part { Some(Expr::Const(empty[*n].clone())) } else { None };
        test.sources() == 0 && !test.is_volatile() && !fold(&test.rewrite(&known)).is_true()
    };
    let vanished_are_silent =
        || !statement.is_row_per_group() || statement.having.conjuncts().into_iter().any(rejects_empty);
    statement.is_snapshot() || batched && vanished_are_silent()
}
