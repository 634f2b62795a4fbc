//! Reads one value from text.

use throng_model::{Geometry, Surface, Type, Value};

/// The mark before a number's fraction, as far as the file shows it. It only matters for the likes of `1,234` and
/// `1.234`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Decimal {
    Point,
    Comma,
    /// Both are read, and three digits after one are a fraction: right for degrees, which never reach a thousand.
    Either,
    /// A point is read, and a comma where it cannot be grouping thousands.
    Unknown,
}

/// None if the text is no finite value of this type. Arrays and events are not scalars.
#[inline]
pub(crate) fn parse(text: &str, ty: &Type, decimal: Decimal) -> Option<Value> {
    match ty {
        Type::String => Some(text.into()),
        Type::Double => double(text, decimal).map(Value::Float),
        Type::Long => whole(text, decimal).map(Value::Int),
        Type::Int => whole(text, decimal).filter(|&n| i32::try_from(n).is_ok()).map(Value::Int),
        Type::Bool => boolean(text).map(Value::Bool),
        Type::Geometry => Geometry::parse(text, Surface::Globe).ok().map(Value::Geometry),
        Type::Null | Type::Array(_) | Type::Event(_) => None,
    }
}

#[inline(always)]
pub(crate) fn double(text: &str, decimal: Decimal) -> Option<f64> {
    let plain = if decimal == Decimal::Comma && text.contains('.') { None } else { fast_float2::parse(text).ok() };
    plain.or_else(|| fast_float2::parse(respell(text, decimal)?).ok()).filter(|x: &f64| x.is_finite())
}

/// The mark that this number cannot be read without, if any.
pub(crate) fn decimal_shown(text: &str) -> Option<Decimal> {
    match (double(text, Decimal::Point), double(text, Decimal::Comma)) {
        (Some(a), Some(b)) if a != b => None,
        (None, None) => None,
        _ => text.rfind([',', '.']).map(|at| if text[at..].starts_with(',') { Decimal::Comma } else { Decimal::Point }),
    }
}

fn whole(text: &str, decimal: Decimal) -> Option<i64> {
    let digits = text.strip_suffix(".0").unwrap_or(text);
    let exact = |x: &f64| x.fract() == 0.0 && x.abs() < (1_u64 << f64::MANTISSA_DIGITS) as f64;
    digits.parse().ok().or_else(|| double(text, decimal).filter(exact).map(|x| x as i64))
}

fn boolean(text: &str) -> Option<bool> {
    let among = |words: [&str; 6]| words.iter().any(|word| word.eq_ignore_ascii_case(text.trim()));
    let yes = among(["true", "1", "yes", "t", "y", "1.0"]);
    (yes || among(["false", "0", "no", "f", "n", "0.0"])).then_some(yes)
}

/// Rewrites a number with a decimal comma, grouped thousands or a typographic minus in the plain way.
#[inline(never)]
fn respell(text: &str, decimal: Decimal) -> Option<throng_model::Text> {
    let text = text.trim();
    let (sign, digits) = text.strip_prefix(['-', '\u{2212}']).map_or(("", text), |digits| ("-", digits));
    let last_mark = digits.rfind([',', '.']);
    let all_grouping = match (last_mark.map(|at| digits.as_bytes()[at]), decimal) {
        (None, _) | (_, Decimal::Either) => false,
        _ if !is_grouped(digits) => false,
        (Some(mark), _) if digits.bytes().filter(|&byte| byte == mark).count() > 1 => true,
        (Some(b','), Decimal::Unknown) => return None,
        (Some(b','), Decimal::Point) | (Some(b'.'), Decimal::Comma) => true,
        _ => false,
    };
    let (integer, fraction) = match last_mark {
        Some(at) if !all_grouping => (&digits[..at], Some(&digits[at + 1..])),
        _ => (digits, None),
    };
    if integer.contains(GROUP_MARKS) && !is_grouped(integer) {
        return None;
    }
    let mut plain = throng_model::Text::from(sign);
    integer.split(GROUP_MARKS).for_each(|group| plain.push_str(group));
    if let Some(fraction) = fraction {
        plain.push('.');
        plain.push_str(fraction);
    }
    Some(plain)
}

/// Whether these are digits in groups of three, with one kind of mark between them.
pub(crate) fn is_grouped(text: &str) -> bool {
    let Some(mark) = text.chars().find(|c| GROUP_MARKS.contains(c)) else { return false };
    !text.starts_with('0')
        && text.split(mark).enumerate().all(|(place, group)| {
            (group.len() == 3 || place == 0 && matches!(group.len(), 1 | 2))
                && group.bytes().all(|b| b.is_ascii_digit())
        })
}

const GROUP_MARKS: [char; 6] = [',', '.', ' ', '\'', '\u{a0}', '\u{202f}'];

#[cfg(test)]
mod tests {
    use super::Decimal::*;
    use super::*;

    #[test]
    fn numbers_are_read_with_either_mark_unless_that_is_a_guess() {
        let cases = [
            ("12,5", Unknown, Some(12.5)),
            ("\u{2212}0,125", Unknown, Some(-0.125)),
            ("1,234", Unknown, None),
            ("1,234", Point, Some(1234.0)),
            ("1,234", Comma, Some(1.234)),
            ("-43,182", Either, Some(-43.182)),
            ("1.234", Comma, Some(1234.0)),
            ("1.25", Comma, Some(1.25)),
            ("1,234.567", Unknown, Some(1234.567)),
            ("1.234,567", Unknown, Some(1234.567)),
            ("1\u{a0}234,5", Comma, Some(1234.5)),
            ("1,234,567", Unknown, Some(1_234_567.0)),
            ("1,5e3", Comma, Some(1500.0)),
            ("1,2,3", Point, None),
            ("12 5", Point, None),
            ("NaN", Point, None),
            ("-inf", Point, None),
            ("1e999", Point, None),
            (",", Comma, None),
        ];
        for (text, decimal, expected) in cases {
            assert_eq!(double(text, decimal), expected, "{text} with {decimal:?}");
        }
        assert_eq!(["1,25", "1.25", "1,250", "12"].map(decimal_shown), [Some(Comma), Some(Point), None, None]);
    }

    #[test]
    fn whole_numbers_are_exact_or_unreadable() {
        let long = |text| parse(text, &Type::Long, Point);
        assert_eq!(["12.0", "1.2e1", "+12"].map(long), [const { Some(Value::Int(12)) }; 3]);
        assert_eq!(long("9223372036854775807"), Some(Value::Int(i64::MAX)));
        assert_eq!(["12.5", "9223372036854775808", "1e18"].map(long), [None, None, None]);
        assert_eq!(parse("2147483648", &Type::Int, Point), None);
    }
}
