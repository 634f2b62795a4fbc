//! The values of checked expressions.

mod date;
mod enumerate;
mod function;
mod layout;
mod memo;
mod number;
mod scalar;
mod space;
mod spell;
mod text;

use std::hash::{BuildHasher, Hash, Hasher};

use smallvec::SmallVec;
use throng_epl::{Expr, ExternalFunction, Function, Op, Read};
use throng_model::{Column, Order, Row, Table, Time, Value, geo};

use crate::Overflow;
use crate::operator::Entry;

/// One event from each source, however it is stored.
pub trait Fields {
    fn field(&self, source: usize, field: usize) -> Value;
    /// Null on the missing side of an outer join.
    fn event(&self, source: usize) -> Value;

    /// The same as `field`, where that lies in memory as it is.
    #[inline]
    fn stored(&self, _source: usize, _field: usize) -> Option<&Value> {
        None
    }

    /// The same as `field`, if that is a double.
    #[inline]
    fn float(&self, source: usize, field: usize) -> Option<f64> {
        let float = |value: &Value| if let Value::Float(x) = *value { Some(x) } else { None };
        self.stored(source, field).map_or_else(|| float(&self.field(source, field)), float)
    }

    /// The event as its window holds it, for `prev` and `prior`.
    fn entry(&self, _source: usize) -> Option<&Entry> {
        None
    }
}

/// What a running statement knows besides the row at hand.
pub trait World {
    /// `entry` is that of the first operand, if this is a source's event.
    fn read(&self, read: Read, operands: &[Value], entry: Option<(usize, &Entry)>) -> Value;
    /// Stops the statement before it emits anything more.
    fn fail(&self, cause: Overflow);
}

/// When and where an expression is worked out.
#[derive(Clone, Copy)]
pub struct Moment<'a> {
    pub now: Time,
    /// Only volatile expressions need one.
    pub world: Option<&'a dyn World>,
}

/// The values of a list of expressions.
pub type Key = SmallVec<[Value; 2]>;

/// All that an expression can read.
pub struct Env<'a, F: ?Sized> {
    fields: &'a F,
    aggregates: &'a [Value],
    moment: Moment<'a>,
    /// Whether the row is one that leaves.
    leaving: bool,
    /// The parameters of the lambdas that are being applied, by number.
    locals: &'a [(usize, Value)],
    budget: Option<&'a enumerate::Budget>,
}

/// The same as `==`, which is not inlined.
#[inline(always)]
pub(crate) fn is_same_key(a: &[Value], b: &[Value]) -> bool {
    if let ([a], [b]) = (a, b) { a == b } else { a == b }
}

/// For loops over many keys of one length. `hash_one` is not inlined, and hashes the length too.
#[inline(always)]
pub fn hash_key(hasher: &impl BuildHasher, key: &[Value]) -> u64 {
    let mut state = hasher.build_hasher();
    Value::hash_slice(key, &mut state);
    state.finish()
}

/// The usual key is one column of ids, which needs no evaluation and no copy.
pub fn key_column<'t>(key: &[Expr], table: &'t Table) -> Option<&'t [Value]> {
    let [Expr::Field { field, .. }] = key else { return None };
    if let Column::Values(ids) = table.columns.get(*field)? { Some(ids) } else { None }
}

/// The value of an expression that reads no event.
pub fn fold(expr: &Expr) -> Value {
    Env::new(&Row::new([]), 0).value(expr)
}

/// A lone event stands for whichever source is asked for.
impl Fields for Row {
    #[inline]
    fn field(&self, _: usize, field: usize) -> Value {
        self[field].clone()
    }

    #[inline]
    fn stored(&self, _: usize, field: usize) -> Option<&Value> {
        self.get(field)
    }

    fn event(&self, _: usize) -> Value {
        Value::Row(self.clone())
    }
}

impl<const N: usize> Fields for [&Row; N] {
    #[inline]
    fn field(&self, source: usize, field: usize) -> Value {
        self[source][field].clone()
    }

    #[inline]
    fn stored(&self, source: usize, field: usize) -> Option<&Value> {
        self[source].get(field)
    }

    fn event(&self, source: usize) -> Value {
        Value::Row(self[source].clone())
    }
}

impl<'a, F: Fields + ?Sized> Env<'a, F> {
    #[inline]
    pub fn new(fields: &'a F, now: Time) -> Self {
        Env::at(fields, Moment { now, world: None })
    }

    #[inline]
    pub(crate) fn at(fields: &'a F, moment: Moment<'a>) -> Self {
        Env { fields, aggregates: &[], moment, leaving: false, locals: &[], budget: None }
    }

    pub(crate) fn leaving(self, leaving: bool) -> Self {
        Env { leaving, ..self }
    }

    pub(crate) fn with_aggregates(self, aggregates: &'a [Value]) -> Self {
        Env { aggregates, ..self }
    }

    pub(crate) fn fields(&self) -> &'a F {
        self.fields
    }

    /// The orders of its events, which tell this row of `from` from all others.
    pub(crate) fn orders(&self) -> impl Iterator<Item = &Order> {
        (0..).map_while(|source| self.fields.entry(source)).map(|entry| &entry.order)
    }

    #[inline(always)]
    pub fn value(&self, expr: &Expr) -> Value {
        match expr {
            Expr::Field { source, field } => self.fields.field(*source, *field),
            _ => self.worked_out(expr),
        }
    }

    /// The same, into a place.
    #[inline(always)]
    pub(crate) fn store(&self, expr: &Expr, place: &mut Value) {
        match self.stored(expr) {
            Some(value) => place.set(value),
            None => place.put(self.value(expr)),
        }
    }

    fn worked_out(&self, expr: &Expr) -> Value {
        match expr {
            Expr::Const(value) => value.clone(),
            Expr::Event(source) => self.fields.event(*source),
            Expr::Field { source, field } => self.fields.field(*source, *field),
            Expr::Aggregate(number) => self.aggregates[*number].clone(),
            Expr::Now => Value::Int(self.moment.now),
            Expr::Local(number) => self.local(*number),
            Expr::Call(op, operands) => self.call(op, operands),
        }
    }

    #[inline(always)]
    pub fn holds(&self, condition: &Expr) -> bool {
        match condition {
            Expr::Const(value) => value.is_true(),
            Expr::Call(op, operands) => self.test(op, operands),
            _ => self.worked_out(condition).is_true(),
        }
    }

    /// Most conditions are comparisons of fields and constants, joined by `and`, which need no value to be copied.
    fn test(&self, op: &Op, operands: &[Expr]) -> bool {
        match (op, operands) {
            (Op::And, _) => operands.iter().all(|operand| self.holds(operand)),
            (Op::Or, _) => operands.iter().any(|operand| self.holds(operand)),
            (Op::Is, [left, right]) => self.are_same(left, right),
            (Op::Not, [Expr::Call(Op::Is, sides)]) => !self.are_same(&sides[0], &sides[1]),
            (Op::Function(Function::Space(space)), _) => self.space(space, operands).is_true(),
            (Op::Compare(comparison), [left, right]) => match self.stored(left).zip(self.stored(right)) {
                Some((&Value::Float(left), &Value::Float(right))) if !left.is_nan() && !right.is_nan() => {
                    scalar::fits(*comparison, (left > right).cmp(&(left < right)))
                }
                Some((Value::Int(left), Value::Int(right))) => scalar::fits(*comparison, left.cmp(right)),
                Some((left, right)) => scalar::compare(*comparison, left, right).is_true(),
                None => scalar::compare(*comparison, &self.value(left), &self.value(right)).is_true(),
            },
            _ => self.call(op, operands).is_true(),
        }
    }

    #[inline]
    fn are_same(&self, left: &Expr, right: &Expr) -> bool {
        match (self.stored(left), self.stored(right)) {
            (Some(left), Some(right)) => left == right,
            (None, Some(right)) => self.value(left) == *right,
            _ => self.value(left) == self.value(right),
        }
    }

    #[inline(always)]
    fn stored<'e>(&'e self, expr: &'e Expr) -> Option<&'e Value> {
        match expr {
            Expr::Const(value) => Some(value),
            Expr::Field { source, field } => self.fields.stored(*source, *field),
            Expr::Aggregate(number) => self.aggregates.get(*number),
            _ => None,
        }
    }

    /// NaN for null.
    #[inline]
    pub fn number(&self, expr: &Expr) -> f64 {
        self.stored(expr).map_or_else(|| self.value(expr).as_f64(), Value::as_f64).unwrap_or(f64::NAN)
    }

    #[inline]
    pub fn key(&self, exprs: &[Expr]) -> Key {
        let mut key = Key::new();
        exprs.iter().for_each(|expr| key.push(self.value(expr)));
        key
    }

    /// The same, but a key that is one field stays where it lies. Others go to an empty `scratch`.
    #[inline(always)]
    pub fn key_in<'k>(&'k self, exprs: &'k [Expr], scratch: &'k mut Key) -> &'k [Value] {
        if let [only] = exprs
            && let Some(value) = self.stored(only)
        {
            return std::slice::from_ref(value);
        }
        *scratch = self.key(exprs);
        scratch
    }

    pub(crate) fn row(&self, exprs: &[Expr]) -> Row {
        Row::new(exprs.iter().map(|expr| self.value(expr)))
    }

    fn call(&self, op: &Op, operands: &[Expr]) -> Value {
        let operand = |place: usize| self.value(&operands[place]);
        let mut all = operands.iter().map(|operand| self.value(operand));
        match op {
            Op::Arithmetic(arithmetic, ty) => scalar::arithmetic(*arithmetic, ty, &operand(0), &operand(1)),
            Op::Compare(comparison) => scalar::compare(*comparison, &operand(0), &operand(1)),
            Op::Is => Value::Bool(operand(0) == operand(1)),
            Op::And => scalar::decided_by(false, all),
            Op::Or => scalar::decided_by(true, all),
            Op::Not => scalar::not(&operand(0)),
            Op::Concat => scalar::concat(operand(0), &operand(1)),
            Op::In => {
                let value = operand(0);
                scalar::decided_by(true, all.skip(1).map(|member| scalar::equal(&value, &member)))
            }
            Op::Quantified { comparison, all } => scalar::quantified(*comparison, *all, &operand(0), &operand(1)),
            Op::Bitwise(bitwise) => scalar::bitwise(*bitwise, &operand(0), &operand(1)),
            Op::Between { open, negated } => scalar::between(&operand(0), [&operand(1), &operand(2)], *open, *negated),
            Op::Matches(pattern) => match operand(0) {
                Value::Text(text) => Value::Bool(pattern.matches(&text)),
                _ => Value::Null,
            },
            Op::Case => {
                let taken = operands.chunks_exact(2).position(|branch| self.holds(&branch[0]));
                operand(taken.map_or(operands.len() - 1, |branch| 2 * branch + 1))
            }
            Op::Coalesce => all.find(|value| !value.is_null()).unwrap_or_default(),
            Op::Least => all.reduce(|a, b| scalar::extreme(a, b, Ord::min)).unwrap_or_default(),
            Op::Greatest => all.reduce(|a, b| scalar::extreme(a, b, Ord::max)).unwrap_or_default(),
            Op::Unnest => operand(0),
            Op::Cast(ty) => scalar::cast(operand(0), ty),
            Op::Member(field) => match self.stored(&operands[0]) {
                Some(event) => scalar::element(event, Some(*field)),
                None => scalar::element(&operand(0), Some(*field)),
            },
            Op::Index => match operand(1) {
                Value::Int(index) => scalar::element(&operand(0), usize::try_from(index).ok()),
                _ => Value::Null,
            },
            Op::Row => Value::Row(self.row(operands)),
            Op::Math(math) => scalar::math(*math, &operand(0), all.nth(1)),
            Op::Distance => {
                let [lat_a, lon_a, lat_b, lon_b] = [0, 1, 2, 3].map(|place| self.number(&operands[place]));
                let known = geo::on_globe(lat_a, lon_a) && geo::on_globe(lat_b, lon_b);
                if known { Value::Float(geo::distance(lat_a, lon_a, lat_b, lon_b)) } else { Value::Null }
            }
            Op::Function(function) => self.function(function, operands),
            Op::Enumerate(enumeration) => self.enumerate(enumeration, operands),
            Op::External(function) => self.external(function, &self.key(operands)),
            Op::Read(Read::Arriving) => Value::Bool(!self.leaving),
            Op::Read(Read::Previous(_)) if self.leaving => Value::Null,
            Op::Read(read) => {
                let entry = match operands {
                    [Expr::Event(source), ..] => self.fields.entry(*source).map(|entry| (*source, entry)),
                    _ => None,
                };
                let mut values = SmallVec::<[Value; 8]>::new();
                operands.iter().for_each(|operand| values.push(self.value(operand)));
                self.moment.world.map_or(Value::Null, |world| world.read(*read, &values, entry))
            }
        }
    }

    fn external(&self, ExternalFunction(function): &ExternalFunction, arguments: &[Value]) -> Value {
        if arguments.iter().any(Value::is_null) {
            return Value::Null;
        }
        function
            .call(arguments)
            .unwrap_or_else(|cause| self.fail(format!("the function `{}` failed: {cause}", function.name())))
    }
}
