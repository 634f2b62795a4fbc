use throng_model::{Type, Value};

use crate::{Enumeration, ExternalFunction, Function, StreamId};

/// A checked expression: names are resolved, declared expressions are written out, constants are folded, and both
/// operands of an operator have one representation.
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Const(Value),
    /// The whole event of a source, by its place in `from`.
    Event(usize),
    Field {
        source: usize,
        field: usize,
    },
    /// The value of the statement's aggregate of this number.
    Aggregate(usize),
    /// `current_timestamp`.
    Now,
    /// The parameter of a lambda, by a number above those of the lambdas around it.
    Local(usize),
    Call(Op, Vec<Expr>),
}

/// Unless a variant says otherwise, a null operand gives null.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// With the type of the result, as `int` wraps at 32 bits.
    Arithmetic(Arithmetic, Type),
    Compare(Comparison),
    /// Equality that is never null.
    Is,
    /// Three-valued, over any number of operands.
    And,
    Or,
    Not,
    Concat,
    /// The value, then the list. A null member makes a miss null.
    In,
    /// A value compared with `any` or `all` of the elements of an array. A null element leaves it open, as in `In`.
    Quantified {
        comparison: Comparison,
        all: bool,
    },
    /// On whole numbers or on booleans.
    Bitwise(Bitwise),
    /// The value, then two bounds in either order. A null operand gives false.
    Between {
        open: [bool; 2],
        negated: bool,
    },
    Matches(Pattern),
    /// Conditions and results in turn, then the result for when none holds.
    Case,
    Coalesce,
    Least,
    Greatest,
    Cast(Type),
    /// A field of a nested event.
    Member(usize),
    Index,
    /// Builds an array or a record. Nulls are members like any other.
    Row,
    Math(Math),
    /// Latitude and longitude of one point, then of the other. Null if either is off the globe.
    Distance,
    Function(Function),
    Enumerate(Enumeration),
    External(ExternalFunction),
    Read(Read),
    /// Only as a whole column, of which a row has at most one. Its value is an array, and the row is inserted once for each
    /// element, with that in its place.
    Unnest,
}

/// What an expression reads besides the events of its row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Read {
    /// A filter sees the `settled` value: that from before any statement saw the present event.
    Variable { stream: StreamId, settled: bool },
    /// A property of the context's partition.
    Context(usize),
    /// The statement's subquery of this number. The operands are its arguments.
    Subquery(usize),
    /// The row of a table. The operands are its primary key.
    TableRow(StreamId),
    /// An event of a source's window. The operands are the source's `Event`, and how many places away it lies.
    Previous(Previous),
    /// The event that arrived this many before the `Event` that is the operand.
    Prior(usize),
    /// `istream()`.
    Arriving,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Previous {
    FromNewest,
    FromOldest,
    Count,
    /// An array, newest first.
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bitwise {
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Math {
    Abs,
    Ceil,
    Floor,
    Round,
    Sqrt,
    Pow,
}

/// A `like` or `regexp` pattern, anchored at both ends.
#[derive(Clone, Debug)]
pub struct Pattern(pub(crate) regex::Regex);

impl Expr {
    pub const TRUE: Expr = Expr::Const(Value::Bool(true));

    /// Whether this or any part of it passes the test.
    pub fn any(&self, test: &mut impl FnMut(&Expr) -> bool) -> bool {
        test(self) || matches!(self, Expr::Call(_, operands) if operands.iter().any(|operand| operand.any(test)))
    }

    /// A bit for each source that this reads outside aggregates.
    pub fn sources(&self) -> u32 {
        match self {
            Expr::Event(source) | Expr::Field { source, .. } => 1 << source,
            Expr::Call(_, operands) => operands.iter().fold(0, |sources, operand| sources | operand.sources()),
            Expr::Const(_) | Expr::Aggregate(_) | Expr::Now | Expr::Local(_) => 0,
        }
    }

    /// Whether its value takes more than the events of its row, so that only the running statement can work it out.
    pub fn is_volatile(&self) -> bool {
        self.any(&mut |part| matches!(part, Expr::Now | Expr::Call(Op::Read(_) | Op::External(_), _)))
    }

    /// The part of this condition that an event can be tested by on its own, wherever it is.
    pub fn by_itself(&self) -> Expr {
        Expr::all(self.conjuncts().into_iter().filter(|test| test.sources() <= 1 && !test.is_volatile()).cloned())
    }

    /// Whether rows that agree on all these keys agree on this too.
    pub fn follows_from(&self, keys: &[Expr]) -> bool {
        keys.contains(self)
            || match self {
                Expr::Field { source, .. } => keys.contains(&Expr::Event(*source)),
                Expr::Event(_) => false,
                Expr::Call(_, operands) => operands.iter().all(|operand| operand.follows_from(keys)),
                Expr::Const(_) | Expr::Aggregate(_) | Expr::Now | Expr::Local(_) => true,
            }
    }

    /// A copy in which `replace` has had the choice of each part, outermost first.
    pub fn rewrite(&self, replace: &impl Fn(&Expr) -> Option<Expr>) -> Expr {
        replace(self).unwrap_or_else(|| match self {
            Expr::Call(op, operands) => Expr::call(op.clone(), operands.iter().map(|e| e.rewrite(replace)).collect()),
            leaf => leaf.clone(),
        })
    }

    /// A copy that reads the given source wherever this reads any.
    pub fn on_source(&self, source: usize) -> Expr {
        self.rewrite(&|part| match *part {
            Expr::Event(_) => Some(Expr::Event(source)),
            Expr::Field { field, .. } => Some(Expr::Field { source, field }),
            _ => None,
        })
    }

    /// A copy that reads this event, or a field of it, wherever this reads any source.
    pub fn of_event(&self, event: &Expr) -> Expr {
        self.rewrite(&|part| match *part {
            Expr::Event(_) => Some(event.clone()),
            Expr::Field { field, .. } => Some(Expr::call(Op::Member(field), vec![event.clone()])),
            _ => None,
        })
    }

    /// Keeps one spelling for a field of a source, so that equal expressions compare equal.
    pub fn call(op: Op, mut operands: Vec<Expr>) -> Expr {
        match (&op, &mut operands[..]) {
            (&Op::Member(field), &mut [Expr::Event(source)]) => Expr::Field { source, field },
            (&Op::Member(field), [Expr::Call(Op::Row, fields)]) => fields.swap_remove(field),
            _ => Expr::Call(op, operands),
        }
    }

    /// The conditions that must all hold for this to hold.
    pub fn conjuncts(&self) -> Vec<&Expr> {
        match self {
            Expr::Call(Op::And, operands) => operands.iter().flat_map(Expr::conjuncts).collect(),
            Expr::Const(Value::Bool(true)) => Vec::new(),
            other => vec![other],
        }
    }

    pub fn all(conditions: impl IntoIterator<Item = Expr>) -> Expr {
        let mut conditions: Vec<_> = conditions.into_iter().filter(|condition| *condition != Expr::TRUE).collect();
        if conditions.len() > 1 { Expr::Call(Op::And, conditions) } else { conditions.pop().unwrap_or(Expr::TRUE) }
    }

    #[inline]
    pub fn is_unnested(&self) -> bool {
        matches!(self, Expr::Call(Op::Unnest, _))
    }

    pub fn size(&self) -> usize {
        match self {
            Expr::Call(_, operands) => 1 + operands.iter().map(Expr::size).sum::<usize>(),
            _ => 1,
        }
    }

    pub(crate) fn height(&self) -> usize {
        match self {
            Expr::Call(_, operands) => 1 + operands.iter().map(Expr::height).max().unwrap_or(0),
            _ => 1,
        }
    }
}

impl Pattern {
    pub fn matches(&self, text: &str) -> bool {
        self.0.is_match(text)
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}
