//! The least and the most that a numeric expression can be, whatever the events.

use throng_epl::{Arithmetic, Expr, Math, Op};
use throng_model::{Type, Value};

/// Null and NaN aside. Either end may be infinite.
pub fn bounds(expr: &Expr) -> [f64; 2] {
    let Expr::Call(op, operands) = expr else {
        return match expr {
            Expr::Const(Value::Null) => [0.0; 2],
            Expr::Const(value) => value.as_f64().filter(|x| !x.is_nan()).map_or(ANY, |x| [x; 2]),
            _ => ANY,
        };
    };
    let each = || operands.iter().map(bounds);
    let found = match op {
        Op::Least => each().reduce(|a, b| [a[0].min(b[0]), a[1].min(b[1])]),
        Op::Greatest => each().reduce(|a, b| [a[0].max(b[0]), a[1].max(b[1])]),
        Op::Coalesce | Op::Case => outcomes(op, operands).map(bounds).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]),
        Op::Cast(Type::Double) => each().next(),
        Op::Math(Math::Abs) => each().next().map(|[low, high]| [low.min(0.0), low.abs().max(high.abs())]),
        Op::Math(Math::Sqrt) => each().next().map(|[_, high]| [0.0, high.max(0.0).sqrt()]),
        Op::Arithmetic(arithmetic, ty) => {
            let [least, most] = match ty {
                Type::Int => [i32::MIN, i32::MAX].map(f64::from),
                Type::Long => [i64::MIN as f64, i64::MAX as f64],
                _ => ANY,
            };
            let operand = |place: usize| bounds(&operands[place]).map(|end| end.clamp(least, most));
            // Whole numbers wrap around.
            combine(*arithmetic, operand(0), operand(1)).filter(|[low, high]| least <= *low && *high <= most)
        }
        _ => None,
    };
    found.unwrap_or(ANY)
}

/// The operands of which a `case`, `coalesce`, `min` or `max` gives one.
pub fn outcomes<'e>(op: &'e Op, operands: &'e [Expr]) -> impl Iterator<Item = &'e Expr> {
    let is_outcome = move |place: usize| *op != Op::Case || place % 2 == 1 || place == operands.len() - 1;
    operands.iter().enumerate().filter(move |(place, _)| is_outcome(*place)).map(|(_, operand)| operand)
}

fn combine(arithmetic: Arithmetic, a: [f64; 2], b: [f64; 2]) -> Option<[f64; 2]> {
    let corners = |op: fn(f64, f64) -> f64| [op(a[0], b[0]), op(a[0], b[1]), op(a[1], b[0]), op(a[1], b[1])];
    let corners = match arithmetic {
        Arithmetic::Add => corners(|a, b| a + b),
        Arithmetic::Subtract => corners(|a, b| a - b),
        Arithmetic::Multiply => corners(|a, b| a * b),
        Arithmetic::Divide if b[0] > 0.0 || b[1] < 0.0 => corners(|a, b| a / b),
        Arithmetic::Divide | Arithmetic::Remainder => return None,
    };
    let ends =
        [corners.into_iter().fold(f64::INFINITY, f64::min), corners.into_iter().fold(f64::NEG_INFINITY, f64::max)];
    corners.iter().all(|corner| !corner.is_nan()).then_some(ends)
}

const ANY: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];
