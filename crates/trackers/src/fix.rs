//! One position, in Throng's names and units, whichever app it came from.

use std::collections::BTreeMap;

use serde_json::Value as Json;
use throng_link::limits::MAX_NAME_BYTES;
use throng_link::{Event, Token, Value};
use xxhash_rust::xxh3::Xxh3;

#[derive(Debug, PartialEq)]
pub struct Fix {
    pub id: String,
    pub time: i64,
    pub fields: BTreeMap<String, Value>,
}

/// Why something that an app sent can never become a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unusable {
    #[error("the device's id has more than {MAX_NAME_BYTES} bytes, or is a token")]
    BadId,
    #[error("it has no number for the latitude or the longitude")]
    NoPosition,
    #[error("its time cannot be read")]
    BadTime,
    #[error("the device marks it as not valid")]
    Invalid,
    #[error("the message is not a location")]
    OtherMessage,
    #[error("its topic names no user and device")]
    NoDevice,
    #[error("the message is encrypted; clear the app's encryption key")]
    Encrypted,
}

impl Fix {
    /// One with no time is taken to be of `now`.
    pub fn new(id: &str, time: Option<&str>, now: i64, [lat, lon]: [Option<f64>; 2]) -> Result<Fix, Unusable> {
        if id.len() > MAX_NAME_BYTES || is_token(id) {
            return Err(Unusable::BadId);
        }
        let (lat, lon) = lat.zip(lon).ok_or(Unusable::NoPosition)?;
        let time = time.map_or(Some(now), crate::time::parse).ok_or(Unusable::BadTime)?;
        let fields = [("lat".into(), Value::Float(lat)), ("lon".into(), Value::Float(lon))].into();
        Ok(Fix { id: id.into(), time, fields })
    }

    pub fn set(&mut self, name: &str, value: Option<Value>) {
        self.fields.extend(value.map(|value| (name.into(), value)));
    }

    /// For what cannot be negative: phones say -1 where they do not know.
    pub fn measure(&mut self, name: &str, value: Option<f64>) {
        self.set(name, value.filter(|value| *value >= 0.0).map(Value::Float));
    }

    /// For a field that the protocol does not define. It cannot replace another, or bring a secret into the log.
    pub fn add(&mut self, name: &str, value: Value) {
        let is_secret =
            name.to_ascii_lowercase().contains("token") || matches!(&value, Value::Text(text) if is_token(text));
        if !is_secret && !is_token(name) && !["id", "ts", "sender"].contains(&name) {
            self.fields.entry(name.into()).or_insert(value);
        }
    }

    /// Tells a repeat from a new fix, at every gateway and in every release.
    pub fn digest(&self) -> u64 {
        let mut hash = Xxh3::new();
        let mut feed = |bytes: &[u8]| {
            hash.update(&(bytes.len() as u64).to_le_bytes());
            hash.update(bytes);
        };
        feed(self.id.as_bytes());
        feed(&self.time.to_le_bytes());
        for (name, value) in &self.fields {
            feed(name.as_bytes());
            match value {
                Value::Bool(flag) => feed(&[u8::from(*flag)]),
                Value::Int(number) => feed(&number.to_le_bytes()),
                Value::Float(number) => feed(&number.to_le_bytes()),
                Value::Text(text) => feed(text.as_bytes()),
                Value::Null | Value::List(_) | Value::Record(_) => feed(&[]),
            }
        }
        hash.digest()
    }

    pub fn into_event(self) -> Event {
        let fields = [("id".into(), Value::Text(self.id))].into_iter().chain(self.fields).collect();
        Event { kind: "MNLocationReport".into(), time: self.time, fields }
    }
}

/// Some phones write a decimal comma, as their language does.
pub fn number(text: &str) -> Option<f64> {
    text.trim().replacen(',', ".", 1).parse().ok().filter(|number: &f64| number.is_finite())
}

pub fn json_number(value: &Json) -> Option<f64> {
    value.as_f64().or_else(|| number(value.as_str()?))
}

pub fn json_text(value: &Json) -> Option<String> {
    match value {
        Json::Null => None,
        Json::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        other => Some(other.to_string()),
    }
}

/// Also as a part of the text, as a URL that was put together wrongly has it.
fn is_token(text: &str) -> bool {
    let mut words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && !"-_".contains(letter));
    words.any(|word| Token::new(word).claims().is_some())
}
