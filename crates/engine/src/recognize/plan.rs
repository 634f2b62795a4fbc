//! What can be known of a `match_recognize` before it runs.

use smallvec::SmallVec;
use throng_epl::{Expr, MatchTerm, Recognize, Reporting, RowAnchor, Skip};

use super::automaton::Automaton;
use super::path::Path;

/// Every partition of a context shares it.
#[derive(Debug)]
pub struct RecognizePlan {
    pub(super) clause: Recognize,
    pub(super) automaton: Automaton,
    /// Whether each variable's condition is the same for all partial matches, so that a row needs testing once.
    pub(super) shared: Vec<bool>,
    /// By variable: its condition over one event, if it reads only the row at hand.
    pub(super) alone: Vec<Option<Expr>>,
    /// All that conditions read of a partial match, if that is little. Two that agree on it, and on their place, have the
    /// same future, and only the preferred one can be reported.
    traits: Option<Vec<Trait>>,
    /// Whether the matches that wait are sure to be reported in the order of their first rows, each ending the others
    /// that it overlaps.
    pub(super) first_wins: bool,
    /// Whether its events will leave again.
    pub(super) windowed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Trait {
    Row(RowAnchor),
    Count(Option<usize>),
}

impl RecognizePlan {
    pub fn new(clause: &Recognize, windowed: bool) -> Self {
        let read: Vec<_> = (0..clause.variables.len()).map(|variable| traits(clause, variable)).collect();
        let shared = read.iter().map(|traits| traits.as_ref().is_some_and(Vec::is_empty)).collect();
        let exclusive = clause.skip == Skip::PastLastRow;
        // Only where any match ends all others, and nothing else does, can an earlier start stand in for a later one.
        let start = (windowed || !exclusive || clause.reporting != Reporting::AtOnce)
            .then_some(Trait::Row(RowAnchor::First { of: None, offset: 0 }));
        let traits = read.into_iter().collect::<Option<Vec<_>>>().filter(|_| !clause.all_matches);
        RecognizePlan {
            clause: clause.clone(),
            automaton: Automaton::new(&clause.pattern),
            shared,
            alone: (0..clause.variables.len()).map(|variable| alone(clause, variable)).collect(),
            traits: traits.map(|traits| traits.into_iter().flatten().chain(start).collect()),
            windowed,
            first_wins: exclusive && clause.interval.as_ref().is_none_or(|interval| matches!(interval, Expr::Const(_))),
        }
    }

    /// Nothing if partial matches cannot stand in for each other.
    pub(super) fn signature(&self, path: &Path) -> Option<SmallVec<[Option<usize>; 4]>> {
        let value = |one: &Trait| match *one {
            Trait::Row(anchor) => path.find(anchor, path.end),
            Trait::Count(of) => Some(path.count(of)),
        };
        Some(self.traits.as_ref()?.iter().map(value).collect())
    }
}

pub(super) fn alone(clause: &Recognize, variable: usize) -> Option<Expr> {
    let condition =
        clause.variables[variable].condition.rewrite(&|part| match &clause.terms[MatchTerm::number(part)?] {
            MatchTerm::Pick { anchor: RowAnchor::AtHand, back: 0, value } => Some(value.clone()),
            MatchTerm::Pick { anchor: RowAnchor::Last { of, offset: 0 }, back: 0, value }
                if of.is_none_or(|of| of == variable) =>
            {
                Some(value.clone())
            }
            _ => None,
        });
    (condition.sources() <= 1).then_some(condition)
}

/// What a variable's condition reads of the rows before, or nothing if a few numbers cannot tell it.
fn traits(clause: &Recognize, variable: usize) -> Option<Vec<Trait>> {
    let mut traits = Vec::new();
    let reads_more = clause.variables[variable].condition.any(&mut |part| {
        let Some(term) = MatchTerm::number(part) else { return false };
        match &clause.terms[term] {
            MatchTerm::Pick { value, .. } if value.any(&mut |part| MatchTerm::number(part).is_some()) => return true,
            MatchTerm::Pick { anchor, .. } => match *anchor {
                RowAnchor::AtHand => {}
                RowAnchor::Last { of, offset: 0 } if of.is_none_or(|of| of == variable) => {}
                RowAnchor::First { offset: 0, .. } | RowAnchor::Last { offset: 0, .. } => {
                    traits.push(Trait::Row(*anchor));
                }
                _ => return true,
            },
            MatchTerm::Count { of } => traits.push(Trait::Count(*of)),
            MatchTerm::Classifier => {}
            MatchTerm::Rows(_) | MatchTerm::Aggregate { .. } | MatchTerm::Final(_) => return true,
        }
        false
    });
    (!reads_more).then_some(traits)
}
