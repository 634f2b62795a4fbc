use throng_epl::{EventPattern, Expr, PatternOp, PatternTerm, StreamId};
use throng_model::{Row, Value};

use super::pairs::PairPlan;
use crate::plan::Lookup;

/// All that can be worked out before a pattern runs. Every partition of a context shares it.
#[derive(Debug)]
pub struct PatternPlan {
    /// By atom: how an event, as source 0, finds the partial matches that wait there.
    pub lookups: Vec<Lookup>,
    pub(super) filters: Vec<Filter>,
    /// The pattern's terms in the order of the text, so the whole is the first.
    pub(super) steps: Vec<Step>,
    pub(super) no_tags: Row,
    /// Its [head](EventPattern::head), without which its state does not divide.
    pub(super) head: Option<StepId>,
    /// Whether it does not matter when a matcher starts.
    pub(super) starts_alike: bool,
    pub(super) pairs: Option<Box<PairPlan>>,
}

#[derive(Debug)]
pub struct Step {
    pub op: PatternOp,
    pub operands: Vec<StepId>,
    /// Among the operands of its parent.
    pub place: usize,
    /// Whether its parent can run any number of it at once, so that each counts as a partial match.
    pub is_attempt: bool,
    /// The tags that it and the steps below it set.
    pub tags: Vec<usize>,
}

pub type StepId = u16;

/// An atom, ready to run.
#[derive(Debug)]
pub struct Filter {
    pub stream: StreamId,
    pub tag: Option<usize>,
    /// The part of the condition that is the same for all partial matches, and the rest.
    pub of_event: Expr,
    pub with_tags: Expr,
    /// The longest chain of other filters from which it can be made by adding conditions. The highest sees an event first.
    pub strictness: usize,
}

impl PatternPlan {
    pub fn new(pattern: &EventPattern, optimize: bool) -> Self {
        let filters = pattern.atoms.iter().zip(strictness(pattern)).map(|(atom, strictness)| {
            let is_common = |test: &Expr| optimize && test.sources() <= 1 && !test.is_volatile();
            let (common, rest): (Vec<_>, Vec<_>) = atom.filter.conjuncts().into_iter().cloned().partition(is_common);
            let (of_event, with_tags) = (Expr::all(common), Expr::all(rest));
            Filter { stream: atom.stream, tag: atom.tag, of_event, with_tags, strictness }
        });
        let mut plan = PatternPlan {
            lookups: pattern.atoms.iter().map(|atom| Lookup::choose(&atom.filter, 1, 1, optimize)).collect(),
            filters: filters.collect(),
            steps: Vec::new(),
            no_tags: Row::new(vec![Value::Null; pattern.schema.fields.len()]),
            head: pattern.head().map(|_| StepId::from(!pattern.root.is_every())),
            starts_alike: starts_alike(&pattern.root),
            pairs: None,
        };
        plan.pairs = PairPlan::new(pattern, &plan.filters).filter(|_| optimize).map(Box::new);
        plan.add(&pattern.root, 0, false);
        plan
    }

    #[inline]
    pub(super) fn step(&self, step: StepId) -> &Step {
        &self.steps[usize::from(step)]
    }

    /// The operands of an `and`, other than its `not`s.
    pub(super) fn affirmed(&self, and: &Step) -> impl Iterator<Item = &Step> {
        and.operands.iter().map(|&operand| self.step(operand)).filter(|step| !matches!(step.op, PatternOp::Not))
    }

    fn add(&mut self, term: &PatternTerm, place: usize, is_attempt: bool) -> StepId {
        let tag = |term: &PatternTerm| if let PatternOp::Atom(atom) = term.op { self.filters[atom].tag } else { None };
        let tags = term.terms().into_iter().filter_map(tag).collect();
        let number = self.steps.len();
        self.steps.push(Step { op: term.op.clone(), operands: Vec::new(), place, is_attempt, tags });
        let multiplies = term.is_every() || term.op == PatternOp::FollowedBy;
        self.steps[number].operands =
            term.operands.iter().enumerate().map(|(at, term)| self.add(term, at, multiplies)).collect();
        number as StepId
    }
}

impl Step {
    pub fn is_every(&self) -> bool {
        matches!(self.op, PatternOp::Every | PatternOp::EveryDistinct { .. })
    }
}

fn starts_alike(term: &PatternTerm) -> bool {
    match &term.op {
        PatternOp::Interval(_) | PatternOp::At(_) | PatternOp::Within { .. } => false,
        PatternOp::Repeat { least, most, .. } if least.iter().chain(most).any(Expr::is_volatile) => false,
        PatternOp::FollowedBy => {
            let at_once = term.operands.iter().take_while(|operand| operand.is_immediate()).count();
            term.operands.iter().take(at_once + 1).all(starts_alike)
        }
        _ => term.operands.iter().all(starts_alike),
    }
}

fn strictness(pattern: &EventPattern) -> Vec<usize> {
    let tests: Vec<_> = pattern.atoms.iter().map(|atom| atom.filter.conjuncts()).collect();
    let adds_to = |more: usize, fewer: usize| {
        pattern.atoms[more].stream == pattern.atoms[fewer].stream
            && tests[more].len() > tests[fewer].len()
            && tests[fewer].iter().all(|test| tests[more].contains(test))
    };
    let mut shortest_first: Vec<_> = (0..tests.len()).collect();
    shortest_first.sort_by_key(|&atom| tests[atom].len());
    let mut chains = vec![0; tests.len()];
    for atom in shortest_first {
        let through = (0..tests.len()).filter(|&other| adds_to(atom, other)).map(|other| chains[other] + 1);
        chains[atom] = through.max().unwrap_or(0);
    }
    chains
}
