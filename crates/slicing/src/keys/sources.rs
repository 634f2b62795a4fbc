//! The keys that the sources of one statement, its join and its groups have in common.

use throng_engine::Holder;
use throng_engine::plan::{Step, equalities, is_null_when_missing, pattern_keys};
use throng_epl::{Expr, Op, Origin, Read, Statement, StreamKind};

use super::limits::{divides, keeps_groups};
use super::{Choice, Found};
use crate::WhyGlobal;

/// One way to divide one source.
struct Facet {
    keys: Vec<(Holder, Expr)>,
    /// Expressions over the rows that the statement sees of it, as source 0, that equal the key.
    seen: Vec<Expr>,
}

pub fn choices<'a>(known: &Choice<'a>, step: &Step) -> Found<Vec<Choice<'a>>> {
    let statement = &step.statement;
    let is_reference = |&source: &usize| matches!(statement.sources[source].origin, Origin::Store(store) if known.plan.program.streams[store].kind == StreamKind::Reference);
    let divided: Vec<_> = (0..statement.sources.len()).filter(|source| !is_reference(source)).collect();
    let facets = divided.iter().map(|&source| Ok((source, facets(known, step, source)?))).collect::<Found<Vec<_>>>()?;
    let joined: Vec<_> = facets[0].1.iter().filter_map(|first| join(known, statement, first, &facets)).collect();
    let is_tied = || {
        let mut conditions =
            statement.sources.iter().flat_map(|source| &source.join).map(|join| &join.on).chain([&statement.condition]);
        conditions.any(|condition| {
            equalities(condition).iter().any(|[a, b]| a.sources() * b.sources() != 0 && a.sources() != b.sources())
        })
    };
    if joined.is_empty() && divided.len() > 1 && !is_tied() {
        return Err(WhyGlobal::UnboundedJoin);
    }
    let keeps_groups =
        |choice: &Choice| !keeps_groups(step) || choice.class.iter().any(|member| statement.groups_by(member));
    Some(joined.into_iter().filter(keeps_groups).collect::<Vec<_>>())
        .filter(|all| !all.is_empty())
        .ok_or(WhyGlobal::NoCommonKey)
}

/// Follows the join's equalities from a key of its first source to one of each other.
fn join<'a>(
    known: &Choice<'a>,
    statement: &Statement,
    first: &Facet,
    facets: &[(usize, Vec<Facet>)],
) -> Option<Choice<'a>> {
    let take = |choice: &Choice<'a>, source: usize, facet: &Facet| {
        let mut choice = choice.clone();
        choice.class.extend(facet.seen.iter().map(|key| key.on_source(source)));
        facet.keys.iter().all(|(holder, key)| choice.assign(*holder, Some(key))).then_some(choice)
    };
    let mut choice = take(&Choice { class: Vec::new(), ..known.clone() }, facets[0].0, first)?;
    let mut open: Vec<_> = facets[1..].iter().collect();
    while !open.is_empty() {
        let tie = |(source, facets): &(usize, Vec<Facet>)| {
            let condition = statement.sources[*source].join.as_ref().map_or(&statement.condition, |join| &join.on);
            let is_sure = |other: &Expr| is_always_there(statement, other) || is_null_when_missing(&other.on_source(0));
            let mut ties = equalities(condition);
            ties.retain(|[own, other]| own.sources() == 1 << source && choice.class.contains(other) && is_sure(other));
            let mut tied =
                facets.iter().filter(|facet| ties.iter().any(|[own, _]| facet.seen.contains(&own.on_source(0))));
            tied.find_map(|facet| take(&choice, *source, facet))
        };
        let (place, next) = open.iter().enumerate().find_map(|(place, facets)| Some((place, tie(facets)?)))?;
        open.remove(place);
        choice = next;
    }
    choice.class.retain(|member| is_always_there(statement, member));
    Some(choice)
}

/// Whether every row has an event of the source that this reads.
fn is_always_there(statement: &Statement, expr: &Expr) -> bool {
    statement.always_has(expr.sources().trailing_zeros() as usize)
}

fn facets(known: &Choice, step: &Step, number: usize) -> Found<Vec<Facet>> {
    let (statement, source) = (&step.statement, &step.statement.sources[number]);
    let (matches, keeps_rows) = (
        Holder::Matches { statement: step.number, source: number },
        statement.is_aggregated() || statement.rate.is_some(),
    );
    let of_matches = |mut keys: Vec<_>, seen: Vec<Expr>, are_kept: bool| {
        keys.extend(seen.first().map(|key| (matches, key.clone())));
        (!are_kept || !seen.is_empty()).then_some(Facet { keys, seen })
    };
    let (facets, why): (Vec<_>, _) = match (&source.origin, &source.recognize) {
        (Origin::Pattern(pattern), _) => {
            let facet = |mut key: throng_engine::plan::PatternKey| {
                key.of_match.retain(|key| divides(&source.window, key));
                let keys = pattern.atoms.iter().map(|atom| Holder::Stream(atom.stream)).zip(key.of_atoms).collect();
                of_matches(keys, key.of_match, keeps_rows || source.window.is_present())
            };
            (pattern_keys(pattern).into_iter().filter_map(facet).collect(), WhyGlobal::Pattern)
        }
        (Origin::Stream(stream) | Origin::Mirror(stream) | Origin::Store(stream), Some(clause)) => {
            let facet = |key: &Expr| {
                let seen = clause.carriers(key).into_iter().map(|field| Expr::Field { source: 0, field }).collect();
                of_matches(vec![(Holder::Stream(*stream), key.clone())], seen, keeps_rows)
            };
            let keys = clause.partition_by.iter().filter(|key| divides(&source.window, key));
            (
                keys.filter_map(facet).collect(),
                if clause.partition_by.is_empty() { WhyGlobal::Sequence } else { WhyGlobal::NoCommonKey },
            )
        }
        (Origin::Stream(stream) | Origin::Mirror(stream) | Origin::Store(stream), None) => {
            let keys =
                known.key_of(*stream).map_or_else(|| candidates(known, statement, number), |key| vec![key.clone()]);
            let facet = |key: Expr| Facet { keys: vec![(Holder::Stream(*stream), key.clone())], seen: vec![key] };
            let is_everywhere = known.keys.get(&Holder::Stream(*stream)) == Some(&None);
            let keys = keys.into_iter().filter(|key| !is_everywhere && divides(&source.window, key));
            (keys.map(facet).collect(), if is_everywhere { WhyGlobal::Variable } else { WhyGlobal::NoCommonKey })
        }
    };
    if facets.is_empty() { Err(why) } else { Ok(facets) }
}

/// The widest first.
fn candidates(known: &Choice, statement: &Statement, number: usize) -> Vec<Expr> {
    let source = &statement.sources[number];
    let conditions =
        statement.sources.iter().flat_map(|source| &source.join).map(|join| &join.on).chain([&statement.condition]);
    let mut named: Vec<Expr> =
        conditions.flat_map(equalities).map(|[own, _]| own).chain(&statement.group_by).cloned().collect();
    named.extend(
        known
            .key_of(statement.target)
            .filter(|_| !statement.columns.is_empty())
            .map(|key| super::stores::over(key, &statement.columns)),
    );
    for expr in statement.expressions() {
        expr.any(&mut |part| {
            if let Expr::Call(Op::Read(Read::Subquery(_) | Read::TableRow(_)), arguments) = part {
                named.extend_from_slice(arguments);
            }
            false
        });
    }
    named.retain(|key| key.sources() == 1 << number);
    let own = source.window.group_by.iter().chain(source.window.unique().flatten()).cloned();
    let fields = (0..source.schema.fields.len()).map(|field| Expr::Field { source: 0, field });

    let mut all = Vec::new();
    for key in [Expr::Event(0)].into_iter().chain(named.iter().map(|key| key.on_source(0))).chain(own).chain(fields) {
        all.extend((!all.contains(&key)).then_some(key));
    }
    all
}
