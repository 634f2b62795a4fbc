//! Rules as they were written, before any name is resolved.

mod pattern;
mod recognize;
mod statement;

use throng_model::{Type, Value};

use crate::{Arithmetic, Bitwise, Comparison, Span};
pub use pattern::*;
pub use recognize::*;
pub use statement::*;

#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Debug)]
pub struct TypeName {
    pub name: Name,
    pub array: bool,
}

#[derive(Debug)]
pub struct Call {
    pub name: Name,
    pub distinct: bool,
    pub arguments: Vec<Expr>,
    pub named: Vec<Named>,
}

/// `name: value`, or `name: (value desc, value)`.
#[derive(Debug)]
pub struct Named {
    pub name: Name,
    pub values: Vec<(Expr, Descending)>,
}

pub type Descending = bool;

#[derive(Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
    /// Of the tree below, which the parser bounds so that no later walk can overflow the stack.
    pub height: usize,
}

#[derive(Debug)]
pub enum ExprKind {
    Literal(Value, Type),
    /// `1 min 30 sec`: amounts, each with its unit.
    Period(Vec<(Expr, Unit)>),
    Name(Name),
    /// The argument of `count(*)`.
    Star,
    Member(Box<Expr>, Name),
    /// The array or the table, then the index or the parts of the key.
    Index(Vec<Expr>),
    Call(Call),
    /// `value.name(…)`.
    Method(Box<Expr>, Call),
    /// `(a, b) => body`, as an argument.
    Lambda(Vec<Name>, Box<Expr>),
    /// `value desc`, as an argument.
    Descending(Box<Expr>),
    Cast(Box<Expr>, TypeName),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Arithmetic(Arithmetic, Box<[Expr; 2]>),
    Compare(Comparison, Box<[Expr; 2]>),
    Bitwise(Bitwise, Box<[Expr; 2]>),
    /// The value, then the list.
    Quantified {
        comparison: Comparison,
        all: bool,
        operands: Vec<Expr>,
    },
    Subquery(Box<Select>),
    Exists(Box<Select>),
    Is(Box<[Expr; 2]>),
    Concat(Box<[Expr; 2]>),
    /// The value, then the list.
    In(Vec<Expr>),
    /// The value, then the bounds.
    Between {
        operands: Box<[Expr; 3]>,
        open: [bool; 2],
        negated: bool,
        /// Whether it was written `in [low:high]`.
        range: bool,
    },
    Like {
        operands: Box<[Expr; 2]>,
        escape: Option<Box<Expr>>,
    },
    Regexp(Box<[Expr; 2]>),
    Case {
        subject: Option<Box<Expr>>,
        branches: Vec<[Expr; 2]>,
        otherwise: Option<Box<Expr>>,
    },
    Array(Vec<Expr>),
    /// `new { name = value }`.
    Record(Vec<(Name, Expr)>),
}

#[derive(Clone, Copy, Debug)]
pub enum Unit {
    Millis(i64),
    Months(i64),
}

impl ExprKind {
    pub fn children(&self) -> Vec<&Expr> {
        use ExprKind::*;
        match self {
            Literal(..) | Name(_) | Star | Subquery(_) | Exists(_) => Vec::new(),
            Period(parts) => parts.iter().map(|(amount, _)| amount).collect(),
            Member(one, _) | Cast(one, _) | Negate(one) | Not(one) | Lambda(_, one) | Descending(one) => vec![one],
            Bitwise(_, two) | Arithmetic(_, two) | Compare(_, two) | Is(two) | Concat(two) | Regexp(two) => {
                two.iter().collect()
            }
            And(list) | Or(list) | In(list) | Array(list) | Index(list) | Quantified { operands: list, .. } => {
                list.iter().collect()
            }
            Call(call) => call.children().collect(),
            Method(of, call) => call.children().chain([&**of]).collect(),
            Between { operands, .. } => operands.iter().collect(),
            Like { operands, escape } => operands.iter().chain(escape.as_deref()).collect(),
            Case { subject, branches, otherwise } => {
                branches.iter().flatten().chain(subject.as_deref()).chain(otherwise.as_deref()).collect()
            }
            Record(fields) => fields.iter().map(|(_, value)| value).collect(),
        }
    }
}

impl Call {
    fn children(&self) -> impl Iterator<Item = &Expr> {
        self.arguments.iter().chain(self.named.iter().flat_map(|named| &named.values).map(|(value, _)| value))
    }
}
