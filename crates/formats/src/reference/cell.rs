//! The type of a column, and its values in that type.

use throng_model::{Type, Value};

use super::sheet::{Heading, Typing};
use crate::scalar::{self, Decimal};
use crate::time::{Stamp, TimeFormat};
use crate::write::write_value;

/// Also gives the first value that keeps a column of mostly numbers from being one.
pub(super) fn infer<'a>(column: &Heading, values: impl Iterator<Item = &'a Value>) -> (Type, Option<&'a Value>) {
    let by_spelling = match &column.typing {
        Typing::Known(ty) => return (ty.clone(), None),
        typing => matches!(typing, Typing::BySpelling),
    };
    let (mut found, mut odd, mut lead_of_numbers) = (None, None, 0_i64);
    for value in values {
        let ty = match value {
            Value::Text(text) if by_spelling && (is_missing(text) || is_failed_calculation(text)) => continue,
            Value::Text(text) if by_spelling => spelled_type(text.trim(), column.decimal),
            Value::Bool(_) => Type::Bool,
            Value::Int(_) => Type::Long,
            Value::Float(_) => Type::Double,
            _ => Type::String,
        };
        lead_of_numbers += if ty.is_numeric() { 1 } else { -1 };
        odd = odd.or((!ty.is_numeric()).then_some(value));
        found = Some(match found {
            Some(known) if known != ty && Type::is_numeric(&known) && ty.is_numeric() => Type::Double,
            Some(known) if known != ty => Type::String,
            _ => ty,
        });
    }
    (found.unwrap_or(Type::String), odd.filter(|_| lead_of_numbers > 0))
}

/// A number is one only if nothing is lost by it: `007`, `+4912` and `12E3` are codes.
fn spelled_type(text: &str, decimal: Decimal) -> Type {
    let digits = text.strip_prefix(['-', '+', '\u{2212}']).unwrap_or(text);
    let is_whole = digits.bytes().all(|byte| byte.is_ascii_digit());
    let is_code = matches!(digits.as_bytes(), [b'0', b'0'..=b'9', ..])
        || is_whole && text.starts_with('+')
        || digits.contains(['e', 'E']) && !digits.contains(['.', ',', '-', '+'])
        || decimal != Decimal::Comma && digits.matches('.').count() > 1;
    match scalar::double(text, decimal).filter(|_| !is_code) {
        Some(_) if !is_whole && !is_grouped_whole(digits, decimal) => Type::Double,
        Some(_) if scalar::parse(text, &Type::Long, decimal).is_some() => Type::Long,
        _ if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") => Type::Bool,
        _ if text.ends_with([')', '}']) && scalar::parse(text, &Type::Geometry, decimal).is_some() => Type::Geometry,
        _ => Type::String,
    }
}

fn is_grouped_whole(digits: &str, decimal: Decimal) -> bool {
    let marks: &[char] = match decimal {
        Decimal::Point => &['.'],
        Decimal::Comma => &[','],
        Decimal::Either | Decimal::Unknown => &['.', ','],
    };
    !digits.contains(marks) && scalar::is_grouped(digits)
}

/// Whether a column of this name holds ids, which stay text because those of reports are.
pub(super) fn names_an_id(name: &str) -> bool {
    let is_last_word = |word: &str| {
        let Some((before, end)) = name.len().checked_sub(word.len()).and_then(|at| name.split_at_checked(at)) else {
            return false;
        };
        let starts_word = !before.ends_with(char::is_alphabetic)
            || before.ends_with(char::is_lowercase) && end.starts_with(char::is_uppercase);
        starts_word && end.eq_ignore_ascii_case(word)
    };
    ID_ENDINGS.into_iter().any(is_last_word) || ID_NAMES.iter().any(|id| id.eq_ignore_ascii_case(name))
}

/// None if the value is not of this type.
pub(super) fn convert(value: &Value, ty: &Type, decimal: Decimal) -> Option<Value> {
    match (value, ty) {
        (Value::Null, _)
        | (Value::Text(_), Type::String)
        | (Value::Bool(_), Type::Bool)
        | (Value::Int(_), Type::Long)
        | (Value::Geometry(_), Type::Geometry) => Some(value.clone()),
        (Value::Float(x), Type::Double) => x.is_finite().then(|| value.clone()),
        (Value::Text(text), _) if is_missing(text) => Some(Value::Null),
        (Value::Text(text), Type::Long) => scalar::parse(text.trim(), ty, decimal).or_else(|| instant(text.trim())),
        (Value::Text(text), _) => scalar::parse(text.trim(), ty, decimal),
        _ => scalar::parse(&spell(value), ty, Decimal::Point),
    }
}

/// A date in milliseconds, unless it could have its day or its month first.
fn instant(text: &str) -> Option<Value> {
    match TimeFormat::Usual(None).parse(text).ok().filter(|_| scalar::double(text, Decimal::Either).is_none())? {
        Stamp::At(time) => Some(Value::Int(time)),
        Stamp::Numeric { .. } => None,
    }
}

pub(super) fn spell(value: &Value) -> String {
    let Value::Text(text) = value else {
        let mut json = Vec::new();
        write_value(&mut json, &Type::Null, value);
        return String::from_utf8_lossy(&json).into_owned();
    };
    text.to_string()
}

pub(super) fn misfit(ty: &Type) -> &'static str {
    match ty {
        Type::Bool => "is not true or false",
        Type::Int | Type::Long => "is not a whole number",
        Type::Geometry => "is not a geometry in GeoJSON or WKT",
        _ => "is not a number",
    }
}

/// What programs write for no value. In a column of text it is text, since NA is also Namibia.
fn is_missing(text: &str) -> bool {
    ["", "-", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"].iter().any(|no| no.eq_ignore_ascii_case(text.trim()))
}

/// What a calculation leaves in place of a number. It says nothing of its column's type, and is counted as a misfit.
fn is_failed_calculation(text: &str) -> bool {
    let failures = ["#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "inf", "infinity"];
    failures.iter().any(|failure| failure.eq_ignore_ascii_case(text.trim().trim_start_matches(['-', '+'])))
}

const ID_ENDINGS: [&str; 7] = ["id", "code", "zip", "phone", "mmsi", "imei", "icao24"];

/// With those of the fields of a report that are text.
const ID_NAMES: [&str; 8] = ["route", "trip", "line", "vehicle", "vehicleid", "deviceid", "postcode", "zipcode"];
