//! Tells people how results differ from the expected ones.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use throng_model::Time;

use super::results::Line;
use crate::terminal::counted;

/// Describes the first instant that differs. Order counts within a stream, but not between streams.
pub fn difference(expected: &[Line], actual: &[Line]) -> Option<String> {
    let mut instants: BTreeMap<Time, BTreeMap<&str, [Vec<&Line>; 2]>> = BTreeMap::new();
    for (side, line) in [expected, actual].iter().enumerate().flat_map(|(n, lines)| lines.iter().map(move |l| (n, l))) {
        instants.entry(line.at).or_default().entry(&line.stream).or_default()[side].push(line);
    }
    let agree = |[expected, actual]: &[Vec<&Line>; 2]| {
        expected.len() == actual.len() && expected.iter().zip(actual).all(|(a, b)| same(&a.event, &b.event))
    };
    let mut differing = instants.iter().filter(|(_, streams)| !streams.values().all(agree));
    let (&at, streams) = differing.next()?;
    let mut told: Vec<_> = streams.values().filter(|sides| !agree(sides)).flat_map(describe).collect();
    if told.len() > MAX_SHOWN {
        let more = told.drain(MAX_SHOWN..).count();
        told.push(format!("and {more} more"));
    }
    let date = jiff::Timestamp::from_millisecond(at).map_or(String::new(), |date| format!(" ({date})"));
    let later = match differing.count() {
        0 => String::new(),
        count => format!("\nand at {}", counted(count, "later instant")),
    };
    Some(format!("first at {at}{date}:\n  {}{later}", told.join("\n  ")))
}

/// The events of one stream at one instant. Those that both sides have are set aside, and each of the rest is paired
/// with the one that it is most like.
fn describe([expected, actual]: &[Vec<&Line>; 2]) -> Vec<String> {
    let agreeing = expected.iter().zip(actual).take_while(|(a, b)| same(&a.event, &b.event)).count();
    let [expected, actual] = [expected, actual].map(|side| &side[agreeing..]);
    let (mut missing, mut unexpected) = (Vec::new(), actual.to_vec());
    for (place, line) in expected.iter().enumerate() {
        match unexpected.iter().take(MAX_SEARCHED).position(|other| same(&line.event, &other.event)) {
            Some(found) => drop(unexpected.remove(found)),
            None => missing.push(*line),
        }
        if missing.len() > MAX_SEARCHED {
            unexpected.truncate(unexpected.len().saturating_sub(expected.len() - place));
            break;
        }
    }
    if missing.is_empty() && unexpected.is_empty() {
        let (Line { stream, number, event, .. }, instead) = (expected[0], &actual[0].event);
        return vec![
            format!("reordered  {stream} has the expected events, but in another order"),
            format!("    expected {} (line {number})", brief(event)),
            format!("    got      {}", brief(instead)),
        ];
    }
    let mut told = Vec::new();
    for (place, Line { stream, number, event, .. }) in missing.iter().enumerate() {
        let distance = |other: &Line| changes(event, &other.event).len();
        let nearest = unexpected.iter().take(MAX_SEARCHED).map(|other| distance(other)).enumerate().min_by_key(|x| x.1);
        // Where too few are left for all, an event goes to the one that it is most like.
        let nearest = nearest.filter(|&(found, least)| {
            let mut rivals = missing[place + 1..].iter();
            rivals.len() < unexpected.len()
                || rivals.all(|r| changes(&r.event, &unexpected[found].event).len() >= least)
        });
        let Some((found, _)) = nearest else {
            told.push(format!("missing    {stream} {} (line {number})", brief(event)));
            continue;
        };
        told.push(format!("changed    {stream} {} (line {number})", brief(event)));
        told.extend(changes(event, &unexpected.remove(found).event).iter().map(|change| format!("    {change}")));
    }
    told.extend(unexpected.iter().map(|line| format!("unexpected {} {}", line.stream, brief(&line.event))));
    told
}

/// A field that is not expected may be null, so that an optional field can be added to a type. The last digits of a
/// fraction may differ, as they do between the mathematics libraries of hosts.
fn same(expected: &Value, actual: &Value) -> bool {
    match (expected, actual) {
        (Value::Object(expected), Value::Object(actual)) => {
            expected.iter().all(|(name, value)| actual.get(name).is_some_and(|other| same(value, other)))
                && actual.iter().all(|(name, value)| value.is_null() || expected.contains_key(name))
        }
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64().zip(b.as_f64()).is_some_and(|(a, b)| {
                a == b || (a.fract() != 0.0 || b.fract() != 0.0) && (a - b).abs() <= TOLERANCE * a.abs().max(b.abs())
            })
        }
        _ => expected == actual,
    }
}

fn changes(expected: &Value, actual: &Value) -> Vec<String> {
    let mut found = Vec::new();
    add_changes("", Some(expected), Some(actual), &mut found);
    found
}

fn add_changes(path: &str, expected: Option<&Value>, actual: Option<&Value>, found: &mut Vec<String>) {
    match (expected, actual) {
        (Some(expected), Some(actual)) if same(expected, actual) => {}
        (Some(Value::Object(expected)), Some(Value::Object(actual))) => {
            let actual_names = actual.iter().filter(|(_, value)| !value.is_null()).map(|(name, _)| name);
            for name in expected.keys().chain(actual_names).collect::<BTreeSet<_>>() {
                let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
                add_changes(&path, expected.get(name), actual.get(name), found);
            }
        }
        (Some(Value::Array(expected)), Some(Value::Array(actual))) => {
            for place in 0..expected.len().max(actual.len()) {
                add_changes(&format!("{path}[{place}]"), expected.get(place), actual.get(place), found);
            }
        }
        (Some(expected), Some(actual)) => {
            found.push(format!("{path}: expected {}, got {}", brief(expected), brief(actual)));
        }
        (Some(expected), None) => found.push(format!("{path}: missing, expected {}", brief(expected))),
        (None, actual) => found.extend(actual.map(|actual| format!("{path}: unexpected, got {}", brief(actual)))),
    }
}

pub fn brief(value: &Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(MAX_VALUE_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

/// Relative. On the globe it is a tenth of a millimetre at most.
const TOLERANCE: f64 = 1e-12;

/// Lines of one difference: a screenful.
const MAX_SHOWN: usize = 24;

/// Two lines of a terminal.
const MAX_VALUE_CHARS: usize = 160;

/// How far apart two events of one instant are still matched, since the search is quadratic.
const MAX_SEARCHED: usize = 500;

#[cfg(test)]
mod tests {
    use super::*;

    /// Each side is events of one stream at one instant.
    fn told(expected: &[&str], actual: &[&str]) -> Option<String> {
        let read = |events: &[&str]| {
            let text: String = events.iter().map(|e| format!("{{\"type\":\"T\",\"at\":0,\"event\":{e}}}\n")).collect();
            crate::test::results::read("", &text).unwrap()
        };
        difference(&read(expected), &read(actual)).map(|text| text.split_once('\n').unwrap().1.to_owned())
    }

    #[test]
    fn spelling_nulls_and_last_digits_make_no_difference() {
        assert_eq!(told(&[r#"{"x":1,"y":0.3}"#], &[r#"{"y":0.30000000000000004,"x":1.0,"z":null}"#]), None);
        for (expected, actual) in [
            (r#"{"x":1700000000000000001}"#, r#"{"x":1700000000000000002}"#),
            (r#"{"x":1700000000000.0}"#, r#"{"x":1700000000001.0}"#),
            (r#"{"x":0.3}"#, r#"{"x":0.3000001}"#),
            (r#"{"x":"1"}"#, r#"{"x":1}"#),
            (r#"{"misspelt":null}"#, "{}"),
        ] {
            assert!(told(&[expected], &[actual]).is_some(), "{expected}");
        }
    }

    #[test]
    fn each_event_is_held_against_the_one_that_it_is_most_like() {
        let (a, b, c) = (r#"{"id":"a","n":[1]}"#, r#"{"id":"b","n":[2]}"#, r#"{"id":"c","n":[3]}"#);
        let expected =
            format!("  missing    T {a} (line 1)\n  changed    T {b} (line 2)\n      n[1]: unexpected, got 5");
        assert_eq!(told(&[a, b, c], &[r#"{"id":"b","n":[2,5]}"#, c]), Some(expected));
        assert_eq!(told(&[a], &[a, a]), Some(format!("  unexpected T {a}")));
        assert!(told(&[a, b, c], &[a, c, b]).unwrap().contains(&format!("expected {b} (line 2)")));
    }
}
