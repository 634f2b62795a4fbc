//! Reads the lines that `run` prints.

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Map, Value};
use throng_model::Time;

use super::difference::brief;

pub struct Line {
    /// In its file, from 1.
    pub number: usize,
    pub stream: String,
    pub at: Time,
    /// An object.
    pub event: Value,
}

/// In order of time, and else of the text. An object may span lines, as it does after `jq`.
pub fn read(name: &str, text: &str) -> Result<Vec<Line>> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let (mut lines, mut number, mut counted) = (Vec::new(), 1, 0);
    loop {
        let start = text.len() - text[values.byte_offset()..].trim_start().len();
        number += text[counted..start].matches('\n').count();
        counted = start;
        let Some(value) = values.next() else { break };
        let line = value.map_err(|error| anyhow!("this is not JSON: {error}")).and_then(|value| line(number, value));
        lines.push(line.with_context(|| format!("{name}:{number}"))?);
    }
    lines.sort_by_key(|line| line.at);
    Ok(lines)
}

fn line(number: usize, value: Value) -> Result<Line> {
    let mut keys = if let Value::Object(keys) = value { keys } else { Map::new() };
    match (keys.remove("type"), keys.remove("at"), keys.remove("event")) {
        (Some(Value::String(stream)), Some(at), Some(event @ Value::Object(_))) if keys.is_empty() => {
            let at = at.as_i64().with_context(|| {
                format!(
                    "`at` must be a whole number of milliseconds, with no point, exponent or quotes, but is {}",
                    brief(&at)
                )
            })?;
            Ok(Line { number, stream, at, event })
        }
        _ => bail!(r#"write a result as `run` prints it: {{"type":"NAME","at":MILLISECONDS,"event":{{…}}}}"#),
    }
}
