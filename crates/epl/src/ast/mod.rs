//! Rules as they were written, before any name is resolved.

mod pattern;
mod recognize;

use throng_model::{Type, Value};

use crate::{Arithmetic, Comparison, Span};
pub use pattern::*;
pub use recognize::*;

#[derive(Debug)]
pub enum Item {
    Schema(Schema),
    Constant(Constant),
    Expression(Declared),
    Select(Box<Select>),
}

#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Debug)]
pub struct Schema {
    pub name: Name,
    pub fields: Vec<(Name, TypeName)>,
}

#[derive(Debug)]
pub struct TypeName {
    pub name: Name,
    pub array: bool,
}

#[derive(Debug)]
pub struct Constant {
    pub name: Name,
    pub ty: TypeName,
    pub value: Expr,
}

/// `expression name { (a, b) => body }`.
#[derive(Debug)]
pub struct Declared {
    pub name: Name,
    pub parameters: Vec<Name>,
    pub body: Expr,
}

#[derive(Debug)]
pub struct Select {
    pub declared: Vec<Declared>,
    pub into: Name,
    /// The names in `insert into Stream(a, b)`.
    pub into_columns: Vec<Name>,
    /// The `rstream` or `irstream` after `select`.
    pub selector: Option<Name>,
    pub columns: Vec<Column>,
    pub sources: Vec<Source>,
    /// Each `on`, then `where`.
    pub conditions: Vec<Expr>,
    pub group_by: Vec<Expr>,
    pub having: Option<Expr>,
    pub snapshot: Option<Expr>,
}

#[derive(Debug)]
pub enum Column {
    /// `*`, or `alias.*`.
    All {
        of: Option<Name>,
        span: Span,
    },
    One {
        expr: Expr,
        alias: Option<Name>,
    },
}

#[derive(Debug)]
pub struct Source {
    pub stream: Name,
    pub filters: Vec<Expr>,
    pub windows: Vec<Call>,
    pub alias: Option<Name>,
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
    Index(Box<[Expr; 2]>),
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
    Is(Box<[Expr; 2]>),
    Concat(Box<[Expr; 2]>),
    /// The value, then the list.
    In(Vec<Expr>),
    /// The value, then the bounds.
    Between {
        operands: Box<[Expr; 3]>,
        open: [bool; 2],
        negated: bool,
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
            Literal(..) | Name(_) | Star => Vec::new(),
            Period(parts) => parts.iter().map(|(amount, _)| amount).collect(),
            Member(one, _) | Cast(one, _) | Negate(one) | Not(one) | Lambda(_, one) | Descending(one) => vec![one],
            Index(two) | Arithmetic(_, two) | Compare(_, two) | Is(two) | Concat(two) | Regexp(two) => {
                two.iter().collect()
            }
            And(list) | Or(list) | In(list) | Array(list) => list.iter().collect(),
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
