//! Rules as they were written, before any name is resolved.

mod declaration;
mod pattern;
mod recognize;
mod statement;

use throng_model::{Type, Value};

use crate::{Arithmetic, Bitwise, Comparison, Span};
pub use declaration::*;
pub use pattern::*;
pub use recognize::*;
pub use statement::*;

#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct TypeName {
    pub name: Name,
    pub array: bool,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub name: Name,
    pub distinct: bool,
    pub arguments: Vec<Expr>,
    pub named: Vec<Named>,
}

/// `name: value`, or `name: (value desc, value)`.
#[derive(Clone, Debug)]
pub struct Named {
    pub name: Name,
    pub values: Vec<(Expr, Descending)>,
}

pub type Descending = bool;

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
    /// Of the tree below, which the parser bounds so that no later walk can overflow the stack.
    pub height: usize,
}

#[derive(Clone, Debug)]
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
    Operator(Operator),
    /// A null in place of an event of this stream.
    Absent(Name),
    /// `avg(a, b, …)` in a declaration.
    Mean(Vec<Expr>),
    /// `distance(a, b)` in a declaration.
    Separation(Box<[Expr; 2]>),
}

#[derive(Clone, Copy, Debug)]
pub enum Unit {
    Millis(i64),
    Months(i64),
}

impl Expr {
    /// Itself and all below it, in the order of the text, but not what lies in a subquery.
    pub fn parts(&self) -> Vec<&Expr> {
        let (mut parts, mut open) = (Vec::new(), vec![self]);
        while let Some(part) = open.pop() {
            parts.push(part);
            open.extend(part.kind.children().into_iter().rev());
        }
        parts
    }
}

/// One list of the children for both kinds of reference.
macro_rules! children {
    ($kind:expr, $iter:ident, $as_deref:ident, $($reference:tt)+) => {{
        use ExprKind::*;
        match $kind {
            Literal(..) | Name(_) | Star | Subquery(_) | Exists(_) | Absent(_) => Vec::new(),
            Period(parts) => parts.$iter().map(|(amount, _)| amount).collect(),
            Member(one, _) | Cast(one, _) | Negate(one) | Not(one) | Lambda(_, one) | Descending(one) => {
                vec![$($reference)+ **one]
            }
            Bitwise(_, two) | Arithmetic(_, two) | Compare(_, two) => two.$iter().collect(),
            Is(two) | Concat(two) | Regexp(two) | Separation(two) => two.$iter().collect(),
            And(list) | Or(list) | In(list) | Array(list) | Index(list) | Mean(list) => list.$iter().collect(),
            Quantified { operands, .. } => operands.$iter().collect(),
            Call(call) => arguments!(call, $iter).collect(),
            Method(of, call) => [$($reference)+ **of].into_iter().chain(arguments!(call, $iter)).collect(),
            Between { operands, .. } => operands.$iter().collect(),
            Like { operands, escape } => operands.$iter().chain(escape.$as_deref()).collect(),
            Case { subject, branches, otherwise } => {
                subject.$as_deref().into_iter().chain(branches.$iter().flatten()).chain(otherwise.$as_deref()).collect()
            }
            Record(fields) => fields.$iter().map(|(_, value)| value).collect(),
            Operator(operator) => operator.operands.$iter().chain(operator.window.$as_deref()).collect(),
        }
    }};
}

macro_rules! arguments {
    ($call:expr, $iter:ident) => {
        $call
            .arguments
            .$iter()
            .chain($call.named.$iter().flat_map(|named| named.values.$iter()).map(|(value, _)| value))
    };
}

impl ExprKind {
    pub fn children(&self) -> Vec<&Expr> {
        children!(self, iter, as_deref, &)
    }

    pub fn children_mut(&mut self) -> Vec<&mut Expr> {
        children!(self, iter_mut, as_deref_mut, &mut)
    }
}
