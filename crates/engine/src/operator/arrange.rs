//! `order by`, `distinct` and `limit`.

use std::cmp::Reverse;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use throng_epl::SortKey;
use throng_model::{Rank, Value};

use super::results::Outcome;
use super::scene::Scene;
use crate::eval::{Env, Fields};
use crate::output::{Fired, Output};

/// The values of some sort keys, which compare as the keys say.
pub type Sorting = SmallVec<[Directed; 1]>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Directed {
    Up(Value),
    Down(Reverse<Value>),
}

pub fn sorting(keys: &[SortKey], env: &Env<impl Fields + ?Sized>) -> Sorting {
    let directed = |key: &SortKey| match env.value(&key.expr) {
        value if key.descending => Directed::Down(Reverse(value)),
        value => Directed::Up(value),
    };
    keys.iter().map(directed).collect()
}

/// Emits one release: its new rows and then its old ones, each arranged by themselves. Says whether there were any.
pub fn release(scene: &Scene, outcomes: &[Outcome], out: &mut Output) -> Fired {
    let (statement, mut any) = (&scene.step.statement, false);
    for leaving in [false, true].into_iter().filter(|&leaving| scene.step.inserts(leaving)) {
        let mut chosen: Vec<_> =
            outcomes.iter().filter(|outcome| outcome.passes && outcome.leaving == leaving).collect();
        if !statement.order_by.is_empty() {
            chosen.sort_by_cached_key(|outcome| sorting(&statement.order_by, &outcome.env(scene)));
        }
        let bound = |place: usize| match Env::at(&[][..], scene.moment()).value(&statement.limit.as_ref()?[place]) {
            Value::Int(bound) => usize::try_from(bound).ok(),
            _ => None,
        };
        let mut seen = HashSet::default();
        let rows = chosen.into_iter().map(|outcome| (outcome, outcome.env(scene).row(&statement.columns)));
        let rows = rows.filter(|(_, row)| !statement.distinct || seen.insert(Value::Row(row.clone())));
        for (outcome, row) in rows.skip(bound(0).unwrap_or(0)).take(bound(1).unwrap_or(usize::MAX)) {
            let told = || Rank::new(&[leaving.into(), outcome.repeated.into()], [&outcome.stamp]);
            out.insert(statement.target, told, row, &statement.columns)?;
            any = true;
        }
    }
    Ok(any)
}
