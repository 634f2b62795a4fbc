//! Finds a key by which the state of some statements divides.

mod context;
mod limits;
mod sources;
mod stores;

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use throng_engine::plan::Step;
use throng_engine::{Holder, Plan};
use throng_epl::{Action, Expr, StreamId, StreamKind};
use throng_model::{StableHasher, Value};

use crate::WhyGlobal;
use crate::units::Unit;
pub use limits::{check_output, looks_back};

/// For each kind of row, a key over one of them, such that rows with different keys never affect each other's results. The
/// rows that have none go to every slice.
pub type Keys = BTreeMap<Holder, Vec<Expr>>;

/// One part of a key, as far as it has been chosen.
#[derive(Clone)]
struct Choice<'a> {
    plan: &'a Plan,
    /// None for what goes to every slice.
    keys: BTreeMap<Holder, Option<Expr>>,
    /// Expressions over the rows of the statement at hand that equal the key.
    class: Vec<Expr>,
}

type Found<T> = Result<T, WhyGlobal>;

struct Search<'a> {
    steps: Vec<&'a Step>,
    /// The streams and stores that these statements both write and read.
    internal: &'a [StreamId],
    found: Vec<Choice<'a>>,
    /// Of the statement that was reached last.
    failure: (usize, WhyGlobal),
    budget: usize,
}

/// If there is none, it says why, and of which statement.
pub fn divide(plan: &Plan, unit: &Unit, internal: &[StreamId]) -> Result<Keys, (usize, WhyGlobal)> {
    let mut steps: Vec<&Step> = unit.members.iter().flat_map(|&number| plan.steps[number].as_deref()).collect();
    steps.sort_by_key(|step| !matches!(step.statement.action, Action::Keep));
    if let Some(step) = steps.get(MAX_STATEMENTS) {
        return Err((step.number, WhyGlobal::Store));
    }
    if let Some(step) = steps
        .iter()
        .find(|step| plan.is_in_cycle(step.number) || internal.iter().any(|&stream| plan.marks_firings(stream)))
    {
        return Err((step.number, WhyGlobal::Cycle));
    }
    let mut start = Choice { plan, keys: BTreeMap::new(), class: Vec::new() };
    for &setter in &unit.setters {
        start
            .keys
            .extend(plan.program.statements[setter].ports().iter().map(|port| (Holder::Stream(port.stream), None)));
    }
    let mut search =
        Search { steps, internal, found: Vec::new(), failure: (0, WhyGlobal::NoCommonKey), budget: MAX_TRIES };
    search.extend(0, &start);
    let keyed = |choice: &Choice| {
        choice.keys.iter().filter(|(_, key)| key.is_some()).map(|(holder, _)| *holder).collect::<Vec<_>>()
    };
    let Some(best) = search.found.iter().rev().map(keyed).max_by_key(Vec::len) else {
        return Err((search.steps[search.failure.0].number, search.failure.1));
    };
    let mut keys: Keys = best.iter().map(|&holder| (holder, Vec::new())).collect();
    for choice in search.found.iter().filter(|choice| keyed(choice) == best) {
        if choice.keys.values().flatten().zip(keys.values()).any(|(part, key)| !part.follows_from(key)) {
            keys.values_mut().zip(choice.keys.values().flatten()).for_each(|(key, part)| key.push(part.clone()));
        }
    }
    Ok(keys)
}

impl<'a> Search<'a> {
    fn extend(&mut self, place: usize, known: &Choice<'a>) {
        let Some(&step) = self.steps.get(place) else { return self.found.push(known.clone()) };
        let seeds = match &step.statement.context {
            _ if step.sets_variables() => Err(WhyGlobal::Variable),
            Some(context) if !context.is_fixed() => context::choices(known, step, context),
            _ => limits::check(step).and_then(|()| sources::choices(known, step)),
        };
        let mut why = seeds.as_ref().err().copied();
        for mut choice in seeds.into_iter().flatten() {
            match stores::follow(&mut choice, step, self.internal) {
                Ok(()) if self.budget > 0 => {
                    self.budget -= 1;
                    self.extend(place + 1, &choice);
                }
                result => why = why.or(result.err()),
            }
        }
        if let Some(why) = why.filter(|_| place >= self.failure.0) {
            // With a key that came from another statement, the fault is that they have none in common.
            let is_shared = why == WhyGlobal::NoCommonKey && self.steps.len() > 1;
            self.failure = (place, if is_shared { WhyGlobal::Store } else { why });
        }
    }
}

impl Choice<'_> {
    fn key_of(&self, stream: StreamId) -> Option<&Expr> {
        self.keys.get(&Holder::Stream(stream))?.as_ref()
    }

    /// Gives a kind of row its key, or none, and says whether that agrees with what was chosen before. An event enters all
    /// that read its stream, so they must agree on where it goes.
    fn assign(&mut self, holder: Holder, key: Option<&Expr>) -> bool {
        let kind = if let Holder::Stream(stream) = holder {
            &self.plan.program.streams[stream].kind
        } else {
            &StreamKind::Events
        };
        let suits = match (kind, key) {
            (StreamKind::Table(table), Some(key)) => {
                key.follows_from(&table.key.iter().map(|&field| Expr::Field { source: 0, field }).collect::<Vec<_>>())
            }
            (StreamKind::Table(_) | StreamKind::NamedWindow { .. }, None) => false,
            _ => true,
        };
        suits
            && key.is_none_or(|key| key.sources() == 1 && !key.is_volatile())
            && self.keys.entry(holder).or_insert_with(|| key.cloned()).as_ref() == key
    }
}

pub fn code(key: &[Value]) -> u64 {
    let mut hasher = StableHasher::default();
    key.iter().for_each(|part| part.hash(&mut hasher));
    hasher.finish()
}

/// Choices that one search tries, beyond which it makes do with what it has.
const MAX_TRIES: usize = 50_000;

/// The search goes one call deeper for each statement. More that share their state stay global.
const MAX_STATEMENTS: usize = 1_000;
