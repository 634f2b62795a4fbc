//! What the functions of numbers take and give.

use throng_model::Type::{Bool, Double, Int, Long};
use throng_model::Value;

use super::scope::Typed;
use super::signature::Signature;
use crate::NumberFunction::*;
use crate::{Arithmetic, Function, Math, Op};

pub fn signatures() -> Vec<Signature> {
    let op = |function| Op::Function(Function::Number(function));
    let mut all = vec![
        Signature::new("Math.round", &[Double], Long, Op::Math(Math::Round)),
        Signature::new("Math.round", &[Double, Long], Double, op(RoundTo)),
    ];
    for ty in [Int, Long, Double] {
        let (one, two) = (std::slice::from_ref(&ty), &[ty.clone(), ty.clone()]);
        all.push(Signature::new("Math.abs", one, ty.clone(), Op::Math(Math::Abs)));
        all.push(Signature::new("mod", two, ty.clone(), Op::Arithmetic(Arithmetic::Remainder, ty.clone())));
        if ty != Double {
            all.push(Signature::new("Math.floorDiv", two, ty.clone(), op(FloorDiv)));
            all.push(Signature::new("Math.floorMod", two, ty.clone(), op(FloorMod)));
        }
    }
    for from in [Long, Double] {
        for (name, to) in [("intValue", Int), ("longValue", Long), ("doubleValue", Double)] {
            all.push(Signature::new(name, std::slice::from_ref(&from), to.clone(), Op::Cast(to)).method());
        }
    }
    let of_one = [
        ("Math.acos", op(Acos)),
        ("Math.asin", op(Asin)),
        ("Math.atan", op(Atan)),
        ("Math.cbrt", op(Cbrt)),
        ("Math.ceil", Op::Math(Math::Ceil)),
        ("Math.cos", op(Cos)),
        ("Math.cosh", op(Cosh)),
        ("Math.exp", op(Exp)),
        ("Math.expm1", op(Expm1)),
        ("Math.floor", Op::Math(Math::Floor)),
        ("Math.log", op(Log)),
        ("Math.log10", op(Log10)),
        ("Math.log1p", op(Log1p)),
        ("Math.rint", op(Rint)),
        ("Math.signum", op(Signum)),
        ("Math.sin", op(Sin)),
        ("Math.sinh", op(Sinh)),
        ("Math.sqrt", Op::Math(Math::Sqrt)),
        ("Math.tan", op(Tan)),
        ("Math.tanh", op(Tanh)),
        ("Math.toDegrees", op(ToDegrees)),
        ("Math.toRadians", op(ToRadians)),
        ("ceiling", Op::Math(Math::Ceil)),
        ("degrees", op(ToDegrees)),
        ("ln", op(Log)),
        ("radians", op(ToRadians)),
        ("sign", op(Signum)),
    ];
    let of_two = [
        ("Math.atan2", op(Atan2)),
        ("Math.copySign", op(CopySign)),
        ("Math.hypot", op(Hypot)),
        ("Math.IEEEremainder", op(IeeeRemainder)),
        ("Math.pow", Op::Math(Math::Pow)),
        ("power", Op::Math(Math::Pow)),
    ];
    let tests = [("Double.isFinite", IsFinite), ("Double.isInfinite", IsInfinite), ("Double.isNaN", IsNaN)];
    all.extend(of_one.map(|(name, op)| Signature::new(name, &[Double], Double, op)));
    all.extend(of_two.map(|(name, op)| Signature::new(name, &[Double, Double], Double, op)));
    all.extend(tests.map(|(name, test)| Signature::new(name, &[Double], Bool, op(test))));
    all
}

/// Java's named numbers.
pub fn constant(name: &str) -> Option<Typed> {
    let (value, ty) = match name {
        "Math.PI" => (Value::Float(std::f64::consts::PI), Double),
        "Math.E" => (Value::Float(std::f64::consts::E), Double),
        "Integer.MAX_VALUE" => (Value::Int(i32::MAX.into()), Int),
        "Integer.MIN_VALUE" => (Value::Int(i32::MIN.into()), Int),
        "Long.MAX_VALUE" => (Value::Int(i64::MAX), Long),
        "Long.MIN_VALUE" => (Value::Int(i64::MIN), Long),
        "Double.MAX_VALUE" => (Value::Float(f64::MAX), Double),
        "Double.MIN_VALUE" => (Value::Float(f64::from_bits(1)), Double),
        "Double.NaN" => (Value::Float(f64::NAN), Double),
        "Double.POSITIVE_INFINITY" => (Value::Float(f64::INFINITY), Double),
        "Double.NEGATIVE_INFINITY" => (Value::Float(f64::NEG_INFINITY), Double),
        _ => return None,
    };
    Some(Typed::constant(value, ty))
}
