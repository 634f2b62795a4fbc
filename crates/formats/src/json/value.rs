//! Reads JSON by a schema, without building a tree.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use throng_model::{Row, Type, Value};

use crate::blocks::split_line;
use crate::scalar::{self, Decimal};

/// A key, and its value as JSON text.
pub(crate) type Member<'a> = (Cow<'a, str>, &'a str);

/// Puts an object's members in `members`. False if the text is anything but one object.
pub(crate) fn parse_object<'a>(text: &'a str, members: &mut Vec<Member<'a>>) -> bool {
    members.clear();
    Members { members, limit: MAX_KEYS }.parse(text)
}

/// The members of an object that may be a whole table, and so may have any number.
pub(crate) fn entries(json: &str) -> Option<Vec<Member<'_>>> {
    let mut members = Vec::new();
    (json.starts_with('{') && Members { members: &mut members, limit: usize::MAX }.parse(json)).then_some(members)
}

/// None if the JSON does not fit the type. Numbers may be in quotes, and text may be a number.
pub(crate) fn parse_value(json: &str, ty: &Type) -> Option<Value> {
    match (json.as_bytes().first()?, ty) {
        _ if json == "null" => Some(Value::Null),
        (b'[', Type::Array(element)) => {
            let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
            let values: Option<Vec<_>> = items.iter().map(|item| parse_value(item.get(), element)).collect();
            Some(Value::Row(Row::new(values?)))
        }
        (b'{', Type::Event(schema)) => {
            let mut members = Vec::new();
            parse_object(json, &mut members).then_some(())?;
            let values = schema.fields.iter().map(|field| match member(&members, &field.name) {
                Some(json) => parse_value(json, &field.ty),
                None => Some(Value::Null),
            });
            Some(Value::Row(Row::new(values.collect::<Option<Vec<_>>>()?)))
        }
        (b'{', Type::Geometry) => scalar::parse(json, ty, Decimal::Point),
        // As a table's cell holds them.
        (b'"', Type::Array(_) | Type::Event(_)) => {
            parse_value(Some(string(json)?.trim()).filter(|inner| inner.starts_with(['[', '{']))?, ty)
        }
        (b'[' | b'{', _) | (_, Type::Array(_) | Type::Event(_)) => None,
        (b'"', _) => match string(json)? {
            text if text.is_empty() && *ty != Type::String => Some(Value::Null),
            text => scalar::parse(&text, ty, Decimal::Unknown),
        },
        _ if json == NOT_FINITE => None,
        _ => scalar::parse(json, ty, Decimal::Point),
    }
}

/// Of repeated keys the last counts, as in most parsers.
pub(crate) fn member<'a>(members: &[Member<'a>], key: &str) -> Option<&'a str> {
    members.iter().rfind(|(name, _)| name == key).map(|&(_, json)| json)
}

/// The text of a JSON string.
pub(crate) fn string(json: &str) -> Option<Cow<'_, str>> {
    let inner = json.strip_prefix('"')?.strip_suffix('"')?;
    if inner.contains('\\') { serde_json::from_str::<String>(json).ok().map(Cow::Owned) } else { Some(inner.into()) }
}

/// Python writes `NaN` and `Infinity`, which this makes [`NOT_FINITE`]. People leave a comma after the last item, which
/// this drops. None if there is nothing to mend.
pub(crate) fn mend(line: &str) -> Option<String> {
    let mut mended = String::with_capacity(line.len());
    let (mut rest, mut in_string, mut escaped) = (line, false, false);
    while let Some(c) = rest.chars().next() {
        let word = ["NaN", "Infinity", "-Infinity"].iter().find_map(|word| rest.strip_prefix(word));
        if let Some(after) = word.filter(|_| !in_string) {
            mended.push_str(NOT_FINITE);
            rest = after;
            continue;
        }
        in_string ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        rest = &rest[c.len_utf8()..];
        let is_last_comma =
            c == ',' && !in_string && matches!(rest.trim_start().chars().next(), None | Some(']' | '}'));
        mended.push(if is_last_comma { ' ' } else { c });
    }
    (mended != line).then_some(mended)
}

/// People put comments above JSON, which has none, and paste it with Markdown's fences.
pub(crate) fn uncommented(mut text: &str) -> &str {
    while ["//", "#", "```"].iter().any(|mark| text.trim_start().starts_with(mark)) {
        text = split_line(text.trim_start()).1;
    }
    text
}

/// Valid JSON, but too large for any type.
pub(crate) const NOT_FINITE: &str = "1e999";

struct Members<'a, 'b> {
    members: &'b mut Vec<Member<'a>>,
    limit: usize,
}

impl<'a> Members<'a, '_> {
    fn parse(self, text: &'a str) -> bool {
        let mut json = serde_json::Deserializer::from_str(text);
        json.deserialize_map(self).and_then(|()| json.end()).is_ok()
    }
}

#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Visitor<'a> for Members<'a, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some((Key(key), value)) = map.next_entry::<Key, &RawValue>()? {
            if self.members.len() == self.limit {
                return Err(serde::de::Error::custom("too many keys"));
            }
            self.members.push((key, value.get()));
        }
        Ok(())
    }
}

/// As many as a table may have columns.
pub(super) const MAX_KEYS: usize = 16_384;
