//! The values of checked expressions.

mod scalar;

use smallvec::SmallVec;
use throng_epl::{Expr, Op};
use throng_model::{Row, Time, Value, geo};

/// One event from each source, however it is stored.
pub trait Fields {
    fn field(&self, source: usize, field: usize) -> Value;
    fn event(&self, source: usize) -> Row;
}

/// The values of a list of expressions.
pub type Key = SmallVec<[Value; 2]>;

/// All that an expression can read.
pub struct Env<'a, F: ?Sized> {
    fields: &'a F,
    aggregates: &'a [Value],
    now: Time,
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

    fn event(&self, _: usize) -> Row {
        self.clone()
    }
}

impl<'a, F: Fields + ?Sized> Env<'a, F> {
    #[inline]
    pub fn new(fields: &'a F, now: Time) -> Self {
        Env { fields, aggregates: &[], now }
    }

    pub(crate) fn with_aggregates(self, aggregates: &'a [Value]) -> Self {
        Env { aggregates, ..self }
    }

    #[inline]
    pub fn value(&self, expr: &Expr) -> Value {
        match expr {
            Expr::Const(value) => value.clone(),
            Expr::Event(source) => Value::Row(self.fields.event(*source)),
            Expr::Field { source, field } => self.fields.field(*source, *field),
            Expr::Aggregate(number) => self.aggregates[*number].clone(),
            Expr::Now => Value::Int(self.now),
            Expr::Call(op, operands) => self.call(op, operands),
        }
    }

    #[inline]
    pub fn holds(&self, condition: &Expr) -> bool {
        match condition {
            Expr::Const(value) => value.is_true(),
            _ => self.value(condition).is_true(),
        }
    }

    /// NaN for null.
    #[inline]
    pub fn number(&self, expr: &Expr) -> f64 {
        self.value(expr).as_f64().unwrap_or(f64::NAN)
    }

    #[inline]
    pub fn key(&self, exprs: &[Expr]) -> Key {
        exprs.iter().map(|expr| self.value(expr)).collect()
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
            Op::Cast(ty) => scalar::cast(operand(0), ty),
            Op::Member(field) => scalar::element(&operand(0), Some(*field)),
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
        }
    }
}
