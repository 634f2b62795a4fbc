//! A `match_recognize` that holds no rows. Each partial match works out its measures as it goes.
//!
//! That serves where conditions read only the row at hand, and the first complete match ends all others. Then partial
//! matches at one place have the same future, so a partition needs at most one for each place, however long they grow.

use std::hint::black_box;
use std::ops::BitXor;

use indexmap::IndexMap;
use indexmap::map::RawEntryApiV1;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use throng_epl::{Aggregate, AggregateKind, Expr, MatchTerm, Op, Recognize, Reporting, RowAnchor, Skip};
use throng_model::{Order, Row, Value};

use super::automaton::Automaton;
use super::plan::alone;
use crate::eval::{Env, Fields, Key, Moment, is_same_key};
use crate::operator::{Accumulator, Ahead, Hints, Match};
use crate::{Limits, Overflow};

#[derive(Debug)]
pub struct FoldPlan {
    clause: Recognize,
    automaton: Automaton,
    /// By variable, over one event.
    conditions: Vec<Expr>,
    /// By term: its place among the registers, if it has one.
    places: Vec<Option<usize>>,
    /// By variable: the registers that its rows change, each with its term.
    changes: Vec<Vec<(usize, usize)>>,
    blank: Registers,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Folder {
    #[serde(with = "indexmap::map::serde_seq")]
    partitions: IndexMap<Key, Partition, foldhash::fast::RandomState>,
    /// How many partitions have no partial match. They wait for their key's next until they far outnumber the others.
    #[serde(skip)]
    empty: usize,
}

#[derive(Clone, Serialize, Deserialize)]
struct Partition {
    /// By first row, and then by preference.
    partials: Partials,
    /// Any of its events, which tells the slice that it belongs to.
    sample: Row,
}

#[derive(Clone, Serialize, Deserialize)]
struct Partial {
    place: u16,
    first: Order,
    registers: Registers,
}

type Partials = SmallVec<[Partial; 1]>;
type Registers = SmallVec<[Register; 2]>;

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Register {
    Picked(Option<Value>),
    Aggregated(Accumulator),
}

/// A complete match, as its measures see it.
struct Complete<'a> {
    plan: &'a FoldPlan,
    partial: &'a Partial,
    last: &'a Row,
}

impl FoldPlan {
    /// For a source with no window. Nothing if the clause needs its rows.
    pub fn new(clause: &Recognize) -> Option<Self> {
        let first_ends_all = clause.skip == Skip::PastLastRow && clause.reporting == Reporting::AtOnce;
        if !first_ends_all || clause.all_matches || clause.all_rows || clause.lookback > 0 {
            return None;
        }
        let automaton = Automaton::new(&clause.pattern);
        if automaton.places.len() > MAX_PLACES || clause.variables.len() > MAX_PLACES {
            return None;
        }
        let variables = 0..clause.variables.len();
        let conditions = variables.clone().map(|variable| alone(clause, variable)).collect::<Option<_>>()?;
        let (mut places, mut changes, mut blank) =
            (vec![None; clause.terms.len()], vec![Vec::new(); variables.len()], Registers::new());
        for (number, term) in clause.terms.iter().enumerate() {
            let reads = |measure: &Expr| measure.any(&mut |part| MatchTerm::number(part) == Some(number));
            if !clause.measures.iter().any(reads) || *term == MatchTerm::Classifier {
                continue;
            }
            let (of, register) = register(term)?;
            places[number] = Some(blank.len());
            let changing = variables.clone().filter(|&variable| of.is_none_or(|of| of == variable));
            changing.for_each(|variable| changes[variable].push((blank.len(), number)));
            blank.push(register);
        }
        Some(FoldPlan { clause: clause.clone(), automaton, conditions, places, changes, blank })
    }

    /// Gives a row to the variable of a place.
    #[inline]
    fn take(&self, partial: &mut Partial, place: u16, env: &Env<Row>) {
        partial.place = place;
        for &(register, term) in &self.changes[self.variable(place)] {
            match (&mut partial.registers[register], &self.clause.terms[term]) {
                (Register::Picked(Some(_)), MatchTerm::Pick { anchor: RowAnchor::First { .. }, .. }) => {}
                (Register::Picked(picked), MatchTerm::Pick { value, .. }) => *picked = Some(env.value(value)),
                (Register::Aggregated(sum), MatchTerm::Aggregate { aggregate, .. }) => sum.apply(aggregate, env, 1),
                (Register::Aggregated(Accumulator::Count(count)), _) => *count += 1,
                _ => unreachable!("each register was made for its term"),
            }
        }
    }

    #[inline]
    fn variable(&self, place: u16) -> usize {
        self.automaton.places[usize::from(place)].variable.into()
    }

    /// Offers a row to each partial match, and to a new one. Says whether that completes one.
    #[inline(always)]
    fn step(&self, partials: &mut Partials, order: &Order, env: &Env<Row>) -> bool {
        // A bit for each variable, and one for each place that a preferred partial match has reached.
        let (mut known, mut taking, mut reached, mut is_complete) = (0u64, 0u64, 0u64, false);
        let mut number = 0;
        loop {
            let from = partials.get(number).map(|partial| usize::from(partial.place));
            if from.is_none() && is_complete {
                return true;
            }
            let (mut ways, choices) = (0u64, &self.automaton.places[from.unwrap_or(0)].next);
            for &next in choices {
                let variable = self.variable(next);
                if known >> variable & 1 == 0 {
                    known |= 1 << variable;
                    taking |= u64::from(env.holds(&self.conditions[variable])) << variable;
                }
                ways |= (taking >> variable & 1) << next & !reached;
            }
            reached |= ways;
            match (from, ways) {
                (None, 0) => return false,
                (Some(_), 0) => drop(partials.remove(number)),
                (None, _) => self.begin(partials, order),
                (Some(_), _) => {}
            }
            for &way in choices {
                if ways >> way & 1 == 1 {
                    ways &= !(1 << way);
                    if ways != 0 {
                        partials.insert(number, partials[number].clone());
                    }
                    self.take(&mut partials[number], way, env);
                    (number, is_complete) = (number + 1, is_complete | self.accepts(way));
                }
            }
            if from.is_none() {
                return is_complete;
            }
        }
    }

    fn begin(&self, partials: &mut Partials, order: &Order) {
        let number = partials.len();
        partials.push(Partial { place: 0, first: order.clone(), registers: Registers::new() });
        self.blank.iter().for_each(|register| partials[number].registers.push(register.clone()));
    }

    #[inline]
    fn accepts(&self, place: u16) -> bool {
        self.automaton.places[usize::from(place)].accepts
    }

    /// The measures of the first complete match, which ends all.
    fn report(&self, partials: &mut Partials, last: &Row, moment: Moment) -> Option<Match> {
        let partial = partials.iter().find(|partial| self.accepts(partial.place))?;
        let row = Env::at(&Complete { plan: self, partial, last }, moment).row(&self.clause.measures);
        let witness = Some(partial.first.clone());
        partials.clear();
        Some(Match { row, witness })
    }
}

impl Folder {
    /// Takes an event, and puts the match that it completes in `found`. Few complete one, and a match is large to return.
    #[inline]
    pub fn event(
        &mut self,
        plan: &FoldPlan,
        (order, row): (&Order, &Row),
        hint: usize,
        moment: Moment,
        limits: &Limits,
        found: &mut Option<Match>,
    ) -> Result<(), Overflow> {
        let env = &Env::at(row, moment);
        let scratch = &mut Key::new();
        let key = env.key_in(&plan.clause.partition_by, scratch);
        let is_there = self.partitions.get_index(hint).is_some_and(|(own, _)| is_same_key(own, key));
        let (place, fresh) =
            (is_there.then_some(hint).or_else(|| self.partitions.get_index_of(key)), &mut Partials::new());
        let partials = place.map_or(&mut *fresh, |place| &mut self.partitions[place].partials);
        let was_empty = partials.is_empty();
        if plan.step(partials, order, env) {
            *found = plan.report(partials, row, moment);
        }
        let is_empty = partials.is_empty();
        if place.is_none() {
            if !fresh.is_empty() {
                self.partitions.insert(key.into(), Partition { partials: std::mem::take(fresh), sample: row.clone() });
            }
            return limits.check_groups(self.partitions.len() - self.empty);
        }
        self.empty = self.empty + usize::from(is_empty) - usize::from(was_empty);
        if self.empty > EMPTY_PER_LIVE * (self.partitions.len() - self.empty) {
            self.retain(&|_| true);
            self.partitions.shrink_to(2 * self.partitions.len());
        }
        Ok(())
    }

    /// Reads a little of the partitions of the next events, which brings them into the cache, and tells where they lie.
    pub fn foresee(&self, plan: &FoldPlan, ahead: &Ahead) -> Hints {
        let find = |hash| self.partitions.raw_entry_v1().index_from_hash(hash, |_| true).map(|place| place as u32);
        let hints = Hints::new(ahead, &plan.clause.partition_by, self.partitions.hasher(), find);
        let read = |(key, partition): (&Key, &Partition)| key.capacity() ^ partition.partials.capacity();
        black_box(hints.all().filter_map(|place| self.partitions.get_index(place)).map(read).fold(0, BitXor::bitxor));
        hints
    }

    pub fn is_idle(&self) -> bool {
        self.partitions.is_empty()
    }

    /// Adds the partitions of another slice.
    pub fn merge(&mut self, other: Folder) {
        self.partitions.extend(other.partitions.into_iter().filter(|(_, partition)| !partition.partials.is_empty()));
    }

    /// Keeps the partitions whose events pass.
    pub fn retain(&mut self, keeps: &dyn Fn(&Row) -> bool) {
        self.partitions.retain(|_, partition| !partition.partials.is_empty() && keeps(&partition.sample));
        self.empty = 0;
    }
}

impl Fields for Complete<'_> {
    fn field(&self, source: usize, field: usize) -> Value {
        if source != MatchTerm::SOURCE {
            return self.last[field].clone();
        }
        let FoldPlan { clause, places, .. } = self.plan;
        match (places[field].map(|place| &self.partial.registers[place]), &clause.terms[field]) {
            (None, _) => clause.variables[self.plan.variable(self.partial.place)].name[..].into(),
            (Some(Register::Picked(picked)), _) => picked.clone().unwrap_or_default(),
            (Some(Register::Aggregated(sum)), MatchTerm::Aggregate { aggregate, .. }) => sum.value(aggregate),
            (Some(Register::Aggregated(Accumulator::Count(count))), _) => Value::Int(*count),
            _ => unreachable!("each register was made for its term"),
        }
    }

    fn event(&self, _: usize) -> Value {
        Value::Row(self.last.clone())
    }
}

/// The variable whose rows a term reads, and what it is before the first of them. Nothing if it needs more than a fixed room.
fn register(term: &MatchTerm) -> Option<(Option<usize>, Register)> {
    // It is worked out for matches that never complete, so it must neither fail nor depend on when that is done.
    let is_plain = |expr: &Expr| {
        let may_fail = expr.any(&mut |part| matches!(part, Expr::Call(Op::Function(_) | Op::Enumerate(_), _)));
        expr.sources() <= 1 && !expr.is_volatile() && !may_fail
    };
    match term {
        MatchTerm::Pick { anchor, back: 0, value } if is_plain(value) => match *anchor {
            RowAnchor::AtHand => Some((None, Register::Picked(None))),
            RowAnchor::First { of, offset: 0 } | RowAnchor::Last { of, offset: 0 } => {
                Some((of, Register::Picked(None)))
            }
            _ => None,
        },
        MatchTerm::Count { of } => Some((*of, Register::Aggregated(Accumulator::Count(0)))),
        MatchTerm::Aggregate { of, aggregate } => {
            use AggregateKind::{Avg, Count, Max, Min, Stddev, Sum};
            let Aggregate { kind, value, filter, distinct, .. } = &**aggregate;
            let is_small = matches!(kind, Count | Sum | Avg | Min | Max | Stddev) && !distinct;
            (is_small && is_plain(value) && is_plain(filter))
                .then(|| (*of, Register::Aggregated(Accumulator::new(aggregate, false))))
        }
        _ => None,
    }
}

/// One for each bit of a word.
const MAX_PLACES: usize = 64;

/// Keys come and go between matches, and making a partition anew costs more than keeping an empty one.
const EMPTY_PER_LIVE: usize = 3;
