//! `match_recognize` as it was written.

use super::{Expr, Name};
use crate::{Skip, Span};

#[derive(Clone, Debug)]
pub struct Recognize {
    /// Of the keyword.
    pub span: Span,
    pub partition_by: Vec<Expr>,
    pub order_by: Option<Expr>,
    pub measures: Vec<(Name, Expr)>,
    pub per_match: Option<PerMatch>,
    pub all_matches: bool,
    pub skip: Option<Skip>,
    pub mode: Option<MatchMode>,
    pub pattern: RowPattern,
    pub interval: Option<Expr>,
    pub or_terminated: bool,
    pub define: Vec<(Name, Expr)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PerMatch {
    OneRow,
    AllRows,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatchMode {
    Incremental,
    Maximal,
}

#[derive(Clone, Debug)]
pub enum RowPattern {
    Variable(Name),
    Sequence(Vec<RowPattern>),
    Either(Vec<RowPattern>),
    Permute(Vec<RowPattern>),
    Repeat { body: Box<RowPattern>, quantifier: RowQuantifier, greedy: bool },
}

#[derive(Clone, Debug)]
pub enum RowQuantifier {
    Optional,
    Any,
    AtLeastOne,
    Exactly(Box<Expr>),
    Between(Box<[Option<Expr>; 2]>),
}

impl Recognize {
    /// Whether it has words that only SQL knows.
    pub fn is_sql(&self) -> bool {
        self.order_by.is_some() || self.per_match.is_some() || self.mode.is_some()
    }
}
