//! Values as `String.format` spells them.

use throng_epl::Conversion;
use throng_model::{Text, Type, Value};

use super::scalar;

pub fn convert(conversion: &Conversion, value: &Value) -> Value {
    let Conversion { letter, left, width, precision, .. } = *conversion;
    let spelt = match (letter, value) {
        ('d', &Value::Int(n)) => signed(conversion, n < 0, &n.unsigned_abs().to_string(), ""),
        ('x', Value::Int(n)) => signed(conversion, false, &format!("{n:x}"), ""),
        ('X', Value::Int(n)) => signed(conversion, false, &format!("{n:X}"), ""),
        ('f', &Value::Float(x)) if x.is_finite() => {
            let places = precision.unwrap_or(6);
            let digits = format!("{:0>1$}", decimal(x, places as i32), places + 1);
            let (whole, fraction) = digits.split_at(digits.len() - places);
            signed(conversion, x.is_sign_negative(), whole, fraction)
        }
        ('f', Value::Float(_)) => plain(value).to_string(),
        ('b', Value::Null) => "false".to_owned(),
        _ => plain(value).chars().take(precision.unwrap_or(usize::MAX)).collect(),
    };
    if left { format!("{spelt:<width$}") } else { format!("{spelt:>width$}") }.as_str().into()
}

/// As `String.valueOf` gives it.
pub fn plain(value: &Value) -> Text {
    match value {
        Value::Text(text) => text.clone(),
        _ => match scalar::cast(value.clone(), &Type::String) {
            Value::Text(text) => text,
            _ => "null".into(),
        },
    }
}

/// The digits of |x| × 10^places, rounded half up to a whole number. It rounds the shortest spelling of `x`, as people
/// and Java do: 2.675 gives 2.68, though the nearest double is a little less.
pub fn decimal(x: f64, places: i32) -> String {
    let spelt = format!("{:e}", x.abs());
    let (mantissa, exponent) = spelt.split_once('e').unwrap_or((&spelt, "0"));
    let Ok(kept) = usize::try_from(exponent.parse().unwrap_or(0) + 1 + places) else { return "0".into() };
    let mut digits: Vec<u8> = [b'0'].into_iter().chain(mantissa.bytes().filter(u8::is_ascii_digit)).collect();
    let mut carry = digits.get(kept + 1).is_some_and(|next| *next >= b'5');
    digits.resize(kept + 1, b'0');
    for digit in digits.iter_mut().rev() {
        if carry {
            carry = *digit == b'9';
            *digit = if carry { b'0' } else { *digit + 1 };
        }
    }
    let first = digits.iter().position(|digit| *digit != b'0').unwrap_or(kept);
    digits[first..].iter().map(|digit| char::from(*digit)).collect()
}

fn signed(conversion: &Conversion, negative: bool, whole: &str, fraction: &str) -> String {
    let mut number = String::new();
    for (place, digit) in whole.char_indices() {
        if conversion.commas && place > 0 && (whole.len() - place).is_multiple_of(3) {
            number.push(',');
        }
        number.push(digit);
    }
    if !fraction.is_empty() {
        number.extend([".", fraction]);
    }
    let sign = match (negative, conversion.plus) {
        (true, _) => "-",
        (false, true) => "+",
        (false, false) => "",
    };
    let width = if conversion.zeros { conversion.width.saturating_sub(sign.len()) } else { 0 };
    format!("{sign}{number:0>width$}")
}
