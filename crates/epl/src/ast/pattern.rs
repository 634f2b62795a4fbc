//! Event patterns as they were written.

use super::{Expr, Name};
use crate::Span;

#[derive(Clone, Debug)]
pub struct Pattern {
    pub kind: PatternKind,
    pub operands: Vec<Pattern>,
    pub span: Span,
    /// The parts of the tree from here down, which the parser bounds so that no later walk can overflow the stack.
    pub size: usize,
}

#[derive(Clone, Debug)]
pub enum PatternKind {
    Atom {
        tag: Option<Name>,
        stream: Name,
        filters: Vec<Expr>,
    },
    Interval(Expr),
    At(Cron),
    Every,
    EveryDistinct(Vec<Expr>),
    Not,
    And,
    Or,
    FollowedBy,
    /// The operands are what repeats, and then the `until` if there is one.
    Repeat(Option<Times>),
    Within(Expr),
    WithinMax(Box<[Expr; 2]>),
    While(Expr),
}

#[derive(Clone, Debug)]
pub enum Times {
    Exactly(Expr),
    Between(Box<[Option<Expr>; 2]>),
}

/// The fields of `timer:at(…)`, `output … at (…)` and a context's `start (…)`.
#[derive(Clone, Debug)]
pub struct Cron {
    pub fields: Vec<CronField>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct CronField {
    /// Several if it is a list.
    pub parts: Vec<CronPart>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum CronPart {
    /// `*`.
    Any,
    One(Expr),
    /// `low:high`.
    Range(Box<[Expr; 2]>),
    /// `*/n`.
    Multiples(Expr),
    /// `last`, or `5 last`.
    Last(Option<Expr>),
    /// `15 weekday`, or with no day `lastweekday`.
    Weekday(Option<Expr>),
}
