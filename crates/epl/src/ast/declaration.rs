//! `primitive` and `complex` declarations as they were written, and the expressions that only they have.

use super::{Expr, Name};

#[derive(Debug)]
pub struct Declaration {
    pub name: Name,
    pub is_primitive: bool,
    /// Without `node`. There is at least one.
    pub subevents: Vec<Subevent>,
    pub attributes: Vec<(Name, Expr)>,
    pub condition: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Subevent {
    pub stream: Name,
    pub alias: Name,
}

/// `seq(A, B; window)`.
#[derive(Clone, Debug)]
pub struct Operator {
    pub kind: OperatorKind,
    pub operands: Vec<Expr>,
    pub window: Option<Box<Expr>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperatorKind {
    And,
    Or,
    Seq,
}
