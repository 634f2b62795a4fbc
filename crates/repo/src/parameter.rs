//! The values of parameters, from the text in which people give them.

use serde::{Deserialize, Serialize};
use throng_epl::Parameter;
use throng_model::geo::parse_distance;
use throng_model::time::parse_period;
use throng_model::{Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Metres, in a rule.
    Distance,
    /// Seconds, in a rule.
    Duration,
    Count,
    Integer,
    Number,
    Boolean,
    Text,
}

impl Kind {
    /// For a parameter that declares no type.
    pub fn guess(text: &str) -> Result<Kind, String> {
        let kinds = [Kind::Integer, Kind::Number, Kind::Boolean, Kind::Distance, Kind::Duration];
        match kinds.into_iter().filter(|kind| kind.read("", text).is_ok()).collect::<Vec<_>>()[..] {
            [Kind::Distance, Kind::Duration] => {
                Err(format!("`{text}` could be metres or minutes; leave the unit out for metres, or write `min`"))
            }
            [first, ..] => Ok(first),
            [] => Ok(Kind::Text),
        }
    }

    pub fn read(self, name: &str, text: &str) -> Result<Parameter, String> {
        let not = |what: &str| format!("`{text}` is not {what}");
        let whole = |n: i64| (Value::Int(n), if i32::try_from(n).is_ok() { Type::Int } else { Type::Long });
        let double = |x: f64| (Value::Float(x), Type::Double);
        let (value, ty) = match self {
            Kind::Distance => double(parse_distance(text).map_err(|error| error.to_string())?),
            Kind::Duration => match parse_period(text).map_err(|error| error.to_string())? {
                0 => return Err(not("at least a millisecond")),
                millis => double(millis as f64 / 1_000.0),
            },
            Kind::Count => {
                whole(text.trim().parse().ok().filter(|n| *n >= 0).ok_or_else(|| not("a whole number from 0 up"))?)
            }
            Kind::Integer => whole(text.trim().parse().map_err(|_| not("a whole number"))?),
            Kind::Number => {
                double(text.trim().parse().ok().filter(|x: &f64| x.is_finite()).ok_or_else(|| not("a number"))?)
            }
            Kind::Boolean => {
                (Value::Bool(text.trim().to_lowercase().parse().map_err(|_| not("true or false"))?), Type::Bool)
            }
            Kind::Text => (text.into(), Type::String),
        };
        Ok(Parameter { name: name.to_owned(), value, ty, text: text.to_owned(), is_period: self == Kind::Duration })
    }
}

/// A TOML value as it would be given to `--set`.
pub fn spell(value: &toml::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
