//! Checked event patterns.

use std::sync::Arc;

use throng_model::calendar::Schedule;
use throng_model::time::MAX_PERIOD;
use throng_model::{Schema, Value};

use crate::{Expr, StreamId};

/// All its expressions read the tags so far as source 1.
#[derive(Clone, Debug, PartialEq)]
pub struct EventPattern {
    /// Of a match: a field for each tag.
    pub schema: Arc<Schema>,
    /// In the order of the text.
    pub atoms: Vec<Atom>,
    pub root: PatternTerm,
}

/// One place in a pattern that waits for an event.
#[derive(Clone, Debug, PartialEq)]
pub struct Atom {
    pub stream: StreamId,
    /// It reads the arriving event as source 0, and the tags so far as source 1.
    pub filter: Expr,
    /// The field of a match that takes the event.
    pub tag: Option<usize>,
}

/// A part of a pattern. Once started it may match any number of times, until it finishes or fails.
#[derive(Clone, Debug, PartialEq)]
pub struct PatternTerm {
    pub op: PatternOp,
    pub operands: Vec<PatternTerm>,
}

/// Lengths of time are expressions in seconds. No operand of `Every`, `EveryDistinct`, `Not` or `Repeat` matches the moment
/// that it starts, so nothing loops.
#[derive(Clone, Debug, PartialEq)]
pub enum PatternOp {
    /// By its number.
    Atom(usize),
    Interval(Expr),
    At(Schedule),
    Every,
    EveryDistinct {
        keys: Vec<Expr>,
        /// In milliseconds.
        expiry: Option<i64>,
    },
    Not,
    And,
    Or,
    FollowedBy,
    /// The operands are what repeats, and then the `until` if there is one.
    Repeat {
        least: Option<Expr>,
        most: Option<Expr>,
        /// The tags that it makes arrays of, each with whether a repeat inside it has done so already.
        gathers: Vec<(usize, bool)>,
    },
    Within {
        length: Expr,
        most: Option<Expr>,
    },
    While(Expr),
}

impl EventPattern {
    /// Every expression in it.
    pub fn expressions(&self) -> Vec<&Expr> {
        let mut all: Vec<_> = self.atoms.iter().map(|atom| &atom.filter).collect();
        for term in self.root.terms() {
            match &term.op {
                PatternOp::Interval(one) | PatternOp::While(one) => all.push(one),
                PatternOp::EveryDistinct { keys, .. } => all.extend(keys),
                PatternOp::Repeat { least, most, .. } => all.extend(least.iter().chain(most)),
                PatternOp::Within { length, most } => all.extend(most.iter().chain([length])),
                _ => {}
            }
        }
        all
    }

    /// The `every` or `every-distinct` of atom 0, if the pattern is that alone or that followed by others. Each event that
    /// it lets through then starts an attempt that no other attempt affects.
    pub fn head(&self) -> Option<&PatternOp> {
        let first = if self.root.op == PatternOp::FollowedBy { &self.root.operands[0] } else { &self.root };
        (first.is_every() && first.operands[0].op == PatternOp::Atom(0)).then_some(&first.op)
    }

    /// How long after its first event a match can end, in milliseconds. There is none if it may wait for ever. Earlier
    /// events may still decide whether it starts, unless the pattern's head is a plain `every`.
    pub fn horizon(&self) -> Option<i64> {
        self.root.after_first_event()
    }
}

impl PatternTerm {
    /// This and all below it, in the order of the text.
    pub fn terms(&self) -> Vec<&PatternTerm> {
        [self].into_iter().chain(self.operands.iter().flat_map(Self::terms)).collect()
    }

    pub fn is_every(&self) -> bool {
        matches!(self.op, PatternOp::Every | PatternOp::EveryDistinct { .. })
    }

    /// Whether it matches the moment that it starts.
    pub fn is_immediate(&self) -> bool {
        match self.op {
            PatternOp::Not => true,
            PatternOp::And | PatternOp::FollowedBy => self.operands.iter().all(Self::is_immediate),
            _ => self.operands.iter().any(Self::is_immediate),
        }
    }

    fn after_first_event(&self) -> Option<i64> {
        let first = || self.operands[0].after_first_event();
        match &self.op {
            PatternOp::Atom(_) | PatternOp::Interval(_) | PatternOp::At(_) => Some(0),
            PatternOp::Every | PatternOp::While(_) => first(),
            PatternOp::EveryDistinct { expiry, .. } => Some(first()?.max((*expiry)?)),
            PatternOp::Within { .. } => first().into_iter().chain(self.lifetime()).min(),
            PatternOp::Or => longest(self.operands.iter().map(Self::after_first_event)),
            PatternOp::FollowedBy => total(self.operands[1..].iter().map(Self::lifetime).chain([first()])),
            PatternOp::Not | PatternOp::And | PatternOp::Repeat { .. } => self.lifetime(),
        }
    }

    /// How long after its start it is surely over.
    fn lifetime(&self) -> Option<i64> {
        let constant = |length: &Expr| if let Expr::Const(value) = length { timer_millis(value) } else { None };
        let mut each = self.operands.iter().map(Self::lifetime);
        match (&self.op, &self.operands[..]) {
            (PatternOp::Interval(length), _) => constant(length),
            (PatternOp::Within { length, .. }, _) => each.chain([constant(length)]).flatten().min(),
            (PatternOp::While(_) | PatternOp::Or, _) => longest(each),
            (PatternOp::And, all) => longest(all.iter().filter(|term| term.op != PatternOp::Not).map(Self::lifetime)),
            (PatternOp::FollowedBy, _) => total(each),
            (PatternOp::Repeat { .. }, [_, until]) => until.lifetime(),
            (PatternOp::Repeat { most: Some(Expr::Const(Value::Int(times))), .. }, _) => {
                each.next()??.checked_mul(*times).filter(|all| *all <= MAX_PERIOD)
            }
            _ => None,
        }
    }
}

/// How long a timer of so many seconds runs. It is at least a millisecond, so that time passes in every loop.
pub fn timer_millis(seconds: &Value) -> Option<i64> {
    let seconds = seconds.as_f64().filter(|seconds| !seconds.is_nan())?;
    Some(((seconds * 1_000.0).round() as i64).clamp(1, MAX_PERIOD))
}

fn longest(mut lengths: impl Iterator<Item = Option<i64>>) -> Option<i64> {
    lengths.try_fold(0, |most, length| Some(length?.max(most)))
}

fn total(lengths: impl Iterator<Item = Option<i64>>) -> Option<i64> {
    lengths.sum::<Option<i64>>().filter(|all| *all <= MAX_PERIOD)
}
