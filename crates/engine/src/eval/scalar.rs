//! Operators on values, with Esper's treatment of null.

use std::cmp::Ordering;

use throng_epl::{Arithmetic, Bitwise, Comparison, Math};
use throng_model::{Geometry, Surface, Type, Value};

#[inline]
pub fn arithmetic(arithmetic: Arithmetic, ty: &Type, left: &Value, right: &Value) -> Value {
    match (left, right) {
        (&Value::Float(a), &Value::Float(b)) => Value::Float(match arithmetic {
            Arithmetic::Add => a + b,
            Arithmetic::Subtract => a - b,
            Arithmetic::Multiply => a * b,
            Arithmetic::Divide => a / b,
            Arithmetic::Remainder => a % b,
        }),
        (&Value::Int(a), &Value::Int(b)) => {
            let result = match arithmetic {
                Arithmetic::Add => a.wrapping_add(b),
                Arithmetic::Subtract => a.wrapping_sub(b),
                Arithmetic::Multiply => a.wrapping_mul(b),
                Arithmetic::Divide | Arithmetic::Remainder if b == 0 => return Value::Null,
                Arithmetic::Divide => a.wrapping_div(b),
                Arithmetic::Remainder => a.wrapping_rem(b),
            };
            cast(Value::Int(result), ty)
        }
        _ => Value::Null,
    }
}

#[inline]
pub fn compare(comparison: Comparison, left: &Value, right: &Value) -> Value {
    if left.is_null() || right.is_null() {
        return Value::Null;
    }
    Value::Bool(match comparison {
        Comparison::Equal => left == right,
        Comparison::NotEqual => left != right,
        _ => order(left, right).is_some_and(|order| fits(comparison, order)),
    })
}

#[inline]
pub fn fits(comparison: Comparison, order: Ordering) -> bool {
    // A bit each for less, equal and greater. To branch on the order would often be guessed wrong.
    let accepted = match comparison {
        Comparison::Less => 0b001,
        Comparison::Equal => 0b010,
        Comparison::LessOrEqual => 0b011,
        Comparison::Greater => 0b100,
        Comparison::NotEqual => 0b101,
        Comparison::GreaterOrEqual => 0b110,
    };
    accepted >> (order as i8 + 1) & 1 == 1
}

pub fn equal(left: &Value, right: &Value) -> Value {
    compare(Comparison::Equal, left, right)
}

/// NaN is neither less nor greater than anything.
#[inline]
fn order(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Float(a), Value::Float(b)) => a.partial_cmp(b),
        _ => Some(left.cmp(right)),
    }
}

/// `and` is decided by the first false, and `or` by the first true. Failing that, a null leaves it open.
#[inline]
pub fn decided_by(decisive: bool, operands: impl Iterator<Item = Value>) -> Value {
    let mut result = Value::Bool(!decisive);
    for operand in operands {
        match operand {
            Value::Bool(b) if b == decisive => return operand,
            Value::Bool(_) => {}
            _ => result = Value::Null,
        }
    }
    result
}

/// Whether the comparison holds with `all` of an array's elements, or else with any. As in Esper, a null array is empty, and
/// a null element leaves the answer open, except that `< any` and its kin pass over it if there is another.
pub fn quantified(comparison: Comparison, all: bool, value: &Value, array: &Value) -> Value {
    let elements = if let Value::Row(elements) = array { &elements[..] } else { &[] };
    let orders =
        !all && !matches!(comparison, Comparison::Equal | Comparison::NotEqual) && !elements.iter().all(Value::is_null);
    let compared = elements.iter().filter(|element| !(orders && element.is_null()));
    decided_by(!all, compared.map(|element| compare(comparison, value, element)))
}

pub fn bitwise(bitwise: Bitwise, left: &Value, right: &Value) -> Value {
    let apply = |a: i64, b: i64| match bitwise {
        Bitwise::And => a & b,
        Bitwise::Or => a | b,
        Bitwise::Xor => a ^ b,
    };
    match (left, right) {
        (Value::Int(a), Value::Int(b)) => Value::Int(apply(*a, *b)),
        (Value::Bool(a), Value::Bool(b)) => Value::Bool(apply((*a).into(), (*b).into()) != 0),
        _ => Value::Null,
    }
}

pub fn not(value: &Value) -> Value {
    if let Value::Bool(b) = value { Value::Bool(!b) } else { Value::Null }
}

pub fn concat(left: Value, right: &Value) -> Value {
    match (left, right) {
        (Value::Text(left), Value::Text(right)) if left.len() + right.len() <= MAX_TEXT_BYTES => {
            Value::Text(left + right.as_str())
        }
        _ => Value::Null,
    }
}

pub fn between(value: &Value, [a, b]: [&Value; 2], open: [bool; 2], negated: bool) -> Value {
    if value.is_null() || a.is_null() || b.is_null() {
        return Value::Bool(false);
    }
    let (low, high) = if order(a, b) == Some(Ordering::Greater) { (b, a) } else { (a, b) };
    let below = |a, b, open: bool| order(a, b).is_some_and(|order| order.is_lt() || order.is_eq() && !open);
    Value::Bool((below(low, value, open[0]) && below(value, high, open[1])) != negated)
}

/// Null and NaN both pass through, which the planner's bounds rely on.
#[inline]
pub fn extreme(a: Value, b: Value, pick: fn(Value, Value) -> Value) -> Value {
    match (&a, &b) {
        (Value::Null, _) | (_, Value::Null) => Value::Null,
        (Value::Float(x), Value::Float(y)) if x.is_nan() || y.is_nan() => Value::Float(f64::NAN),
        _ => pick(a, b),
    }
}

#[inline]
pub fn element(of: &Value, place: Option<usize>) -> Value {
    match (of, place) {
        (Value::Row(row), Some(place)) => row.get(place).cloned().unwrap_or_default(),
        _ => Value::Null,
    }
}

/// Text that does not spell a value of the type gives null.
#[inline]
pub fn cast(value: Value, ty: &Type) -> Value {
    match (value, ty) {
        (Value::Int(n), Type::Int) => Value::Int((n as i32).into()),
        (Value::Int(n), Type::Double) => Value::Float(n as f64),
        (Value::Float(x), Type::Int) => Value::Int((x as i32).into()),
        (Value::Float(x), Type::Long) => Value::Int(x as i64),
        (Value::Int(n), Type::String) => n.to_string().as_str().into(),
        (Value::Bool(b), Type::String) => b.to_string().as_str().into(),
        (Value::Float(x), Type::String) => spell_double(x).as_str().into(),
        (Value::Geometry(shape), Type::String) => shape.to_string().as_str().into(),
        (Value::Text(text), _) => parse(text.trim(), ty).unwrap_or_default(),
        (value, _) => value,
    }
}

fn parse(text: &str, ty: &Type) -> Option<Value> {
    match ty {
        Type::Bool => text.to_ascii_lowercase().parse().ok().map(Value::Bool),
        Type::Int => text.parse::<i32>().ok().map(|n| Value::Int(n.into())),
        Type::Long => text.parse().ok().map(Value::Int),
        Type::Geometry => Geometry::parse(text, Surface::Globe).ok().map(Value::Geometry),
        _ => text.parse().ok().map(Value::Float),
    }
}

/// As Java spells it: plain from 0.001 up to 10,000,000, and with an exponent beyond.
fn spell_double(x: f64) -> String {
    if x.is_infinite() {
        return format!("{}Infinity", if x < 0.0 { "-" } else { "" });
    }
    if x == 0.0 || x.is_nan() || (1e-3..1e7).contains(&x.abs()) {
        return format!("{x:?}");
    }
    let spelt = format!("{x:E}");
    if spelt.contains('.') { spelt } else { spelt.replace('E', ".0E") }
}

pub fn math(math: Math, first: &Value, second: Option<Value>) -> Value {
    match (math, first) {
        (Math::Abs, Value::Int(n)) => Value::Int(n.wrapping_abs()),
        (Math::Abs, Value::Float(x)) => Value::Float(x.abs()),
        (Math::Ceil, Value::Float(x)) => Value::Float(x.ceil()),
        (Math::Floor, Value::Float(x)) => Value::Float(x.floor()),
        // Halves go up, also below zero.
        (Math::Round, Value::Float(x)) => Value::Int(if x - x.floor() >= 0.5 { x.ceil() } else { x.floor() } as i64),
        (Math::Sqrt, Value::Float(x)) => Value::Float(x.sqrt()),
        (Math::Pow, Value::Float(x)) => {
            second.and_then(|y| y.as_f64()).map_or(Value::Null, |y| Value::Float(libm::pow(*x, y)))
        }
        _ => Value::Null,
    }
}

/// `||` gives null past this: a chain of rules that each double a text would otherwise fill the memory.
pub const MAX_TEXT_BYTES: usize = 1 << 20;
