//! The functions of text.

use std::rc::Rc;

use regex::{Captures, Regex};
use throng_epl::TextFunction::{self, *};
use throng_epl::{Pattern, Replacement, compile_regex};
use throng_model::{Row, Value};

use super::memo::Memo;
use super::scalar::MAX_TEXT_BYTES;
use super::spell::plain;

#[derive(Debug, thiserror::Error)]
#[error("passed the limit of {MAX_TEXT_BYTES} bytes")]
pub struct TooLong;

pub fn apply(function: TextFunction, values: &[Value]) -> Result<Option<Value>, TooLong> {
    let value = match (function, values) {
        (Concat, _) => Some(build(values.iter().filter(|value| !value.is_null()).map(plain))),
        (ValueOf, [value]) => Some(Value::Text(plain(value))),
        (ParseBoolean, [value]) => Some(Value::Bool(plain(value).eq_ignore_ascii_case("true"))),
        (Equals | EqualsIgnoreCase, [Value::Text(_), Value::Null]) => Some(Value::Bool(false)),
        (_, [Value::Text(text), rest @ ..]) if !rest.iter().any(Value::is_null) => of_text(function, text, rest),
        _ => None,
    };
    match value {
        Some(Value::Text(text)) if text.len() > MAX_TEXT_BYTES => Err(TooLong),
        value => Ok(value),
    }
}

/// No argument is null, so one that is missing was left out.
fn of_text(function: TextFunction, text: &str, arguments: &[Value]) -> Option<Value> {
    let other =
        |place: usize| if let Some(Value::Text(text)) = arguments.get(place) { Some(text.as_str()) } else { None };
    let number = |place: usize| if let Some(Value::Int(n)) = arguments.get(place) { Some(*n) } else { None };
    let place_of = |byte: Option<usize>| byte.map_or(-1, |byte| length(&text[..byte]));
    Some(match function {
        CharAt => text[offset(text, number(0)?)?..].chars().next()?.encode_utf8(&mut [0; 4])[..].into(),
        CompareTo => {
            let other = other(0)?;
            let differing = text.chars().zip(other.chars()).find(|(a, b)| a != b);
            Value::Int(differing.map_or_else(|| length(text) - length(other), |(a, b)| a as i64 - b as i64))
        }
        Contains => Value::Bool(text.contains(other(0)?)),
        EndsWith => Value::Bool(text.ends_with(other(0)?)),
        Equals => Value::Bool(text == other(0)?),
        EqualsIgnoreCase => Value::Bool(text.chars().map(fold_case).eq(other(0)?.chars().map(fold_case))),
        IndexOf => {
            let from = clamped(text, number(1).unwrap_or(0));
            Value::Int(place_of(text[from..].find(other(0)?).map(|byte| from + byte)))
        }
        IsBlank => Value::Bool(text.trim().is_empty()),
        IsEmpty => Value::Bool(text.is_empty()),
        Join => {
            let Value::Row(parts) = &arguments[0] else { return None };
            build(parts.iter().flat_map(|part| [text.into(), plain(part)]).skip(1))
        }
        LastIndexOf => Value::Int(place_of(text.rfind(other(0)?))),
        Length => Value::Int(length(text)),
        Like(escape) => {
            let (pattern, key) = (other(0)?, format!("{escape}{}", other(0)?));
            Value::Bool(LIKES.with(|memo| memo.get(&key, |_| Pattern::like(pattern, escape).ok()))?.matches(text))
        }
        Lower => text.to_lowercase().as_str().into(),
        Lpad | Rpad => {
            let (width, filler) = (number(0)?, other(1).unwrap_or(" "));
            let missing = (width.saturating_sub(length(text))).clamp(0, MAX_TEXT_BYTES as i64 + 1) as usize;
            let padding: String = filler.chars().cycle().take(missing).collect();
            let kept = &text[..clamped(text, width)];
            build(if function == Lpad { [&padding, kept] } else { [kept, &padding] })
        }
        Ltrim => text.trim_start().into(),
        Matches => {
            let pattern = other(0)?;
            Value::Bool(WHOLES.with(|memo| memo.get(pattern, |pattern| Pattern::regexp(pattern).ok()))?.matches(text))
        }
        ParseInt => Value::Int(text.parse::<i32>().ok()?.into()),
        ParseLong => Value::Int(text.parse().ok()?),
        RegexpExtract => {
            regex(other(0)?)?.captures(text)?.get(usize::try_from(number(1).unwrap_or(0)).ok()?)?.as_str().into()
        }
        Repeat => build(std::iter::repeat_n(text, usize::try_from(number(0)?).ok()?.min(MAX_TEXT_BYTES + 1))),
        Replace => {
            let new = other(1)?;
            build(text.split(other(0)?).flat_map(|part| [new, part]).skip(1))
        }
        ReplaceAll => replace(text, &*regex(other(0)?)?, other(1)?, usize::MAX)?,
        ReplaceFirst => replace(text, &*regex(other(0)?)?, other(1)?, 1)?,
        Rtrim => text.trim_end().into(),
        Split => split(text, &*regex(other(0)?)?, number(1).unwrap_or(0)),
        SplitPart => {
            let parts: Vec<_> = if other(0)?.is_empty() { vec![text] } else { text.split(other(0)?).collect() };
            let place = match number(1)? {
                0 => return None,
                from_end @ ..0 => parts.len() as i64 + from_end,
                from_start => from_start - 1,
            };
            usize::try_from(place).ok().and_then(|place| parts.get(place).copied()).unwrap_or_default().into()
        }
        StartsWith => Value::Bool(text.starts_with(other(0)?)),
        Strip => text.trim().into(),
        Strpos => Value::Int(place_of(text.find(other(0)?)) + 1),
        Substr => {
            let start = number(0)?.saturating_sub(1);
            let end = match number(1) {
                Some(..0) => return None,
                Some(count) => clamped(text, start.saturating_add(count)),
                None => text.len(),
            };
            text[clamped(text, start)..end].into()
        }
        Substring => {
            let end = number(1).map_or(Some(text.len()), |end| offset(text, end))?;
            text.get(offset(text, number(0)?)?..end)?.into()
        }
        Trim => text.trim_matches(|c| c <= ' ').into(),
        Upper => text.to_uppercase().as_str().into(),
        Concat | ParseBoolean | ValueOf => return None,
    })
}

fn length(text: &str) -> i64 {
    text.chars().count() as i64
}

/// The byte at which the character of this number starts, or at which one more would.
fn offset(text: &str, place: i64) -> Option<usize> {
    text.char_indices().map(|(byte, _)| byte).chain([text.len()]).nth(usize::try_from(place).ok()?)
}

fn clamped(text: &str, place: i64) -> usize {
    offset(text, place.max(0)).unwrap_or(text.len())
}

fn fold_case(c: char) -> Option<char> {
    let upper = c.to_uppercase();
    (if upper.len() == 1 { upper.last()? } else { c }).to_lowercase().next()
}

/// Stops as soon as the text is too long, which `apply` then sees.
fn build(parts: impl IntoIterator<Item: AsRef<str>>) -> Value {
    let mut text = String::new();
    for part in parts {
        text += part.as_ref();
        if text.len() > MAX_TEXT_BYTES {
            break;
        }
    }
    text.as_str().into()
}

fn regex(pattern: &str) -> Option<Rc<Regex>> {
    REGEXES.with(|memo| memo.get(pattern, |pattern| compile_regex(pattern).ok()))
}

/// As Java finds them: unlike in `captures_iter`, an empty match may touch the match before it.
fn all_matches<'t>(text: &'t str, regex: &Regex) -> impl Iterator<Item = Captures<'t>> {
    std::iter::successors(regex.captures(text), move |last| {
        let last = last.get_match();
        let step = if last.is_empty() { text[last.end()..].chars().next()?.len_utf8() } else { 0 };
        regex.captures_at(text, last.end() + step)
    })
}

fn replace(text: &str, regex: &Regex, replacement: &str, most: usize) -> Option<Value> {
    let replacement = Replacement::read(replacement, regex).ok()?;
    let (mut result, mut done) = (String::new(), 0);
    for found in all_matches(text, regex).take(most) {
        result += &text[done..found.get_match().start()];
        done = found.get_match().end();
        for part in &replacement {
            match part {
                _ if result.len() > MAX_TEXT_BYTES => return Some(result.as_str().into()),
                Replacement::Literal(c) => result.push(*c),
                Replacement::Group(group) => result += found.get(*group).map_or("", |group| group.as_str()),
            }
        }
    }
    Some(build([&result, &text[done..]]))
}

/// A positive `limit` is the most parts to give. With 0, empty parts at the end are dropped.
fn split(text: &str, regex: &Regex, limit: i64) -> Value {
    let cuts = all_matches(text, regex).map(|found| found.get_match()).filter(|cut| cut.end() > 0);
    let (mut parts, mut done) = (Vec::new(), 0);
    for cut in cuts.take(if limit > 0 { limit as usize - 1 } else { usize::MAX }) {
        parts.push(&text[done..cut.start()]);
        done = cut.end();
    }
    parts.push(&text[done..]);
    while limit == 0 && done > 0 && parts.pop_if(|last| last.is_empty()).is_some() {}
    Value::Row(Row::new(parts.into_iter().map(Value::from)))
}

thread_local! {
    /// By the escape character, then the pattern.
    static LIKES: Memo<Pattern> = Memo::new();
    static WHOLES: Memo<Pattern> = Memo::new();
    static REGEXES: Memo<Regex> = Memo::new();
}
