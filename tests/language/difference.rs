//! Compares printed lines with expected ones.

use std::collections::BTreeSet;

use serde_json::Value;

/// Enough to see what kind of fault it is, and few enough to read.
const LINES_SHOWN: usize = 24;

/// The expected lines that are missing (`-`) and the printed lines that are not expected (`+`), by time.
/// Unless `ordered`, the lines of one time may come in any order.
pub fn difference(expected: &str, printed: &str, ordered: bool) -> Result<Option<String>, String> {
    let (expected, printed) = (lines(expected)?, lines(printed)?);
    if let Some(pair) = printed.windows(2).find(|pair| pair[0].at > pair[1].at) {
        return Ok(Some(format!("time goes back:\n+ {}\n+ {}", pair[0].text, pair[1].text)));
    }
    let times: BTreeSet<_> = expected.iter().chain(&printed).map(|line| line.at).collect();
    let mut report = Vec::new();
    for at in times {
        let mut left: Vec<_> = printed.iter().filter(|line| line.at == at).collect();
        let mut skipped = Vec::new();
        for want in expected.iter().filter(|line| line.at == at) {
            match left.iter().position(|got| same(&want.value, &got.value)) {
                Some(found) => {
                    left.remove(found);
                    if ordered {
                        skipped.extend(left.drain(..found));
                    }
                }
                None => report.push(format!("- {}", want.text)),
            }
        }
        report.extend(skipped.iter().chain(&left).map(|got| format!("+ {}", got.text)));
    }
    if report.len() > LINES_SHOWN {
        let more = report.len() - LINES_SHOWN;
        report.splice(LINES_SHOWN.., [format!("and {more} more")]);
    }
    Ok((!report.is_empty()).then(|| format!("- expected, + printed\n{}", report.join("\n"))))
}

struct Line<'a> {
    at: i64,
    value: Value,
    text: &'a str,
}

fn lines(text: &str) -> Result<Vec<Line<'_>>, String> {
    let line = |text| {
        let value: Value = serde_json::from_str(text).map_err(|error| format!("{error}: {text}"))?;
        Ok(Line { at: value["at"].as_i64().ok_or_else(|| format!("no `at`: {text}"))?, value, text })
    };
    text.lines().filter(|text| !text.trim().is_empty()).map(line).collect()
}

/// Whole numbers agree exactly, and others to nine digits.
fn same(want: &Value, got: &Value) -> bool {
    match (want, got) {
        (Value::Object(want), Value::Object(got)) => {
            want.len() == got.len() && want.iter().all(|(key, want)| got.get(key).is_some_and(|got| same(want, got)))
        }
        (Value::Array(want), Value::Array(got)) => {
            want.len() == got.len() && want.iter().zip(got).all(|(want, got)| same(want, got))
        }
        (Value::Number(want), Value::Number(got)) if want.is_f64() || got.is_f64() => {
            let (want, got) = (want.as_f64().unwrap(), got.as_f64().unwrap());
            (want - got).abs() <= 1e-9 * want.abs().max(got.abs()).max(1.0)
        }
        _ => want == got,
    }
}
