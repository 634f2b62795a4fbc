//! Finds whether all the events that bear on a row lie within some distance of one of them.

use throng_epl::{Expr, Op, Origin, Read, Source, Statement};

use super::{DistanceJoin, Spot, pattern, sweep};

/// Slicing needs it even with no rewrites.
#[derive(Debug)]
pub struct Places {
    /// Where the events of each source lie, and then those of each subquery. For a pattern, those of each atom. A subquery
    /// that no distance bounds has none.
    pub spots: Vec<Option<Spot>>,
    /// The greatest distance at which they meet. It may be infinite.
    pub halo: f64,
    /// The source whose position decides which slice speaks for a row. There is none for a pattern, where its first event
    /// does, or if a group's rows may lie anywhere.
    pub anchor: Option<usize>,
}

impl Places {
    /// `join` is the bound in the statement's condition, if it has two sources.
    pub(super) fn find(statement: &Statement, join: Option<&DistanceJoin>, is_batched: bool) -> Option<Places> {
        let mut places = match &statement.sources[..] {
            [Source { origin: Origin::Pattern(pattern), .. }] => return pattern::reach(pattern),
            [_] => around_subqueries(statement)?,
            [_, Source { join: Some(outer), .. }] => of_join(&DistanceJoin::find(&outer.on, 0, 1)?),
            _ => of_join(join?),
        };
        places.spots.resize(statement.sources.len() + statement.subqueries.len(), None);
        let is_fresh = sweep::is_plain(statement) && sweep::groups_are_fresh(statement, is_batched);
        let speaks = |&source: &usize| {
            let keeps_groups = statement.is_aggregated() && (statement.trigger().is_none() || statement.rate.is_some());
            let groups_by_position =
                |spot: &Spot| [&spot.lat, &spot.lon].iter().all(|part| statement.groups_by(&part.on_source(source)));
            statement.trigger().is_none_or(|trigger| trigger == source)
                && statement.always_has(source)
                && (!keeps_groups
                    || places.spots[source].as_ref().is_some_and(groups_by_position)
                    || is_fresh && sweep::groups_by_event(statement, source))
        };
        places.anchor = (0..statement.sources.len()).find(speaks);
        Some(places)
    }
}

fn of_join(join: &DistanceJoin) -> Places {
    Places { spots: join.spots.iter().cloned().map(Some).collect(), halo: join.longest(), anchor: None }
}

/// For the subqueries of a lone source that look only near its events.
fn around_subqueries(statement: &Statement) -> Option<Places> {
    let mut places = Places { spots: vec![None], halo: 0.0, anchor: None };
    for (number, query) in statement.subqueries.iter().enumerate() {
        let near = DistanceJoin::find(&query.condition, 1, 0).zip(arguments(statement, number)).and_then(
            |(join, arguments)| {
                let [lat, lon, reach] = [&join.spots[0].lat, &join.spots[0].lon, &join.spots[0].reach]
                    .map(|part| part.of_event(&arguments));
                let own = places.spots[0].get_or_insert(Spot { lat: lat.clone(), lon: lon.clone(), reach });
                ((&own.lat, &own.lon) == (&lat, &lon)).then_some(join)
            },
        );
        places.halo = near.as_ref().map_or(0.0, DistanceJoin::longest).max(places.halo);
        places.spots.push(near.map(|join| join.spots[1].clone()));
    }
    places.spots[0].is_some().then_some(places)
}

/// What every use of a subquery passes it, as one record.
fn arguments(statement: &Statement, number: usize) -> Option<Expr> {
    let mut uses = Vec::new();
    for expr in statement.all_expressions() {
        expr.any(&mut |part| {
            if let Expr::Call(Op::Read(Read::Subquery(own)), operands) = part {
                uses.extend((*own == number).then(|| Expr::Call(Op::Row, operands.clone())));
            }
            false
        });
    }
    uses.dedup();
    uses.pop().filter(|only| uses.is_empty() && !only.is_volatile())
}
