//! Finds a key by which a statement's state divides.

use std::hash::{Hash, Hasher};

use throng_engine::plan::equalities;
use throng_epl::{Expr, Statement};
use throng_model::{StableHasher, Value};

use crate::WhyGlobal;

/// For each source, a key over one of its events, such that events with different keys never affect each other's
/// results.
pub fn divide(statement: &Statement) -> Result<Vec<Vec<Expr>>, WhyGlobal> {
    let sources = &statement.sources;
    if sources.iter().any(|source| source.window.length.is_some()) {
        return Err(WhyGlobal::CountsEvents);
    }
    if statement.is_aggregated() && statement.group_by.is_empty() {
        return Err(WhyGlobal::Ungrouped);
    }
    let candidates: Vec<Vec<Expr>> = match &sources[..] {
        [only] => {
            let keys = statement.group_by.iter().chain(only.window.unique.iter().flatten());
            keys.cloned().chain([Expr::Event(0)]).filter(|key| key.sources() != 0).map(|key| vec![key]).collect()
        }
        _ => shared_by_all(statement),
    };
    if candidates.is_empty() {
        return Err(WhyGlobal::UnboundedJoin);
    }
    let mut keys = vec![Vec::new(); sources.len()];
    for candidate in candidates.iter().filter(|candidate| divides(statement, candidate)) {
        if !candidate[0].follows_from(&keys[0]) {
            keys.iter_mut().zip(candidate).for_each(|(key, part)| key.push(part.on_source(0)));
        }
    }
    if keys[0].is_empty() { Err(WhyGlobal::NoCommonKey) } else { Ok(keys) }
}

/// The lists of one expression per source that the join's condition makes equal.
fn shared_by_all(statement: &Statement) -> Vec<Vec<Expr>> {
    let mut equalities = equalities(&statement.condition);
    equalities.retain(|sides| sides.iter().all(|side| side.sources().is_power_of_two() && !side.is_volatile()));
    let from_first = |first: &Expr| {
        let mut class = vec![first];
        for _ in 1..statement.sources.len() {
            let covered = class.iter().fold(0, |covered, member| covered | member.sources());
            class
                .push(equalities.iter().find(|[known, new]| class.contains(known) && new.sources() & covered == 0)?[1]);
        }
        class.sort_by_key(|member| member.sources());
        Some(class.into_iter().cloned().collect())
    };
    equalities.iter().filter(|[first, _]| first.sources() == 1).filter_map(|[first, _]| from_first(first)).collect()
}

fn divides(statement: &Statement, candidate: &[Expr]) -> bool {
    let parts = || statement.sources.iter().zip(candidate).map(|(source, part)| (source, part.on_source(0)));
    // An event enters all the sources that read its stream, so they must agree on where it goes.
    let agree = parts().all(|(a, key_a)| parts().all(|(b, key_b)| a.stream != b.stream || key_a == key_b));
    let keeps_keys = parts().all(|(source, part)| source.window.unique.iter().all(|key| part.follows_from(key)));
    let keeps_groups =
        !statement.is_aggregated() || candidate.iter().any(|part| part.follows_from(&statement.group_by));
    agree && keeps_keys && keeps_groups && !candidate.iter().any(Expr::is_volatile)
}

pub fn code(key: &[Value]) -> u64 {
    let mut hasher = StableHasher::default();
    key.iter().for_each(|part| part.hash(&mut hasher));
    hasher.finish()
}
