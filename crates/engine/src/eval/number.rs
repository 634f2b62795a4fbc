//! The functions of numbers. They come from `libm`, since the hosts' own libraries differ in the last bit.

use throng_epl::NumberFunction::{self, *};
use throng_model::Value;

use super::spell::decimal;

pub fn apply(function: NumberFunction, values: &[Value]) -> Option<Value> {
    let x = values[0].as_f64()?;
    let y = || values[1].as_f64();
    Some(Value::Float(match function {
        Acos => libm::acos(x),
        Asin => libm::asin(x),
        Atan => libm::atan(x),
        Atan2 => libm::atan2(x, y()?),
        Cbrt => libm::cbrt(x),
        // The sign of a computed NaN depends on the processor.
        CopySign => x.copysign(y().map(|y| if y.is_nan() { 1.0 } else { y })?),
        Cos => libm::cos(x),
        Cosh => libm::cosh(x),
        Exp => libm::exp(x),
        Expm1 => libm::expm1(x),
        FloorDiv => return floor_division(values).map(|(quotient, _)| Value::Int(quotient)),
        FloorMod => return floor_division(values).map(|(_, remainder)| Value::Int(remainder)),
        Hypot => libm::hypot(x, y()?),
        IeeeRemainder => libm::remainder(x, y()?),
        IsFinite => return Some(Value::Bool(x.is_finite())),
        IsInfinite => return Some(Value::Bool(x.is_infinite())),
        IsNaN => return Some(Value::Bool(x.is_nan())),
        Log => libm::log(x),
        Log10 => libm::log10(x),
        Log1p => libm::log1p(x),
        Rint => x.round_ties_even(),
        RoundTo => round_to(x, y()?.clamp(-MAX_PLACES, MAX_PLACES) as i32)?,
        Signum if x == 0.0 => x,
        Signum => x.signum(),
        Sin => libm::sin(x),
        Sinh => libm::sinh(x),
        Tan => libm::tan(x),
        Tanh => libm::tanh(x),
        ToDegrees => x * (180.0 / std::f64::consts::PI),
        ToRadians => x * (std::f64::consts::PI / 180.0),
    }))
}

fn floor_division(values: &[Value]) -> Option<(i64, i64)> {
    let [Value::Int(a), Value::Int(b @ (..=-1 | 1..))] = *values else { return None };
    let (quotient, remainder) = (a.wrapping_div(b), a.wrapping_rem(b));
    Some(if remainder != 0 && (remainder < 0) != (b < 0) {
        (quotient - 1, remainder + b)
    } else {
        (quotient, remainder)
    })
}

fn round_to(x: f64, places: i32) -> Option<f64> {
    if !x.is_finite() {
        return Some(x);
    }
    format!("{}e{}", decimal(x, places), -places).parse().ok().map(|size: f64| size.copysign(x) + 0.0)
}

/// No double has a digit further from the point.
const MAX_PLACES: f64 = 400.0;
