//! A date and a time of day in two columns.

use crate::Cause;
use crate::columns::{Binding, date_beside};
use crate::error::quoted;
use crate::scalar::{self, Decimal};
use crate::time::{TimeFormat, is_compact_clock, is_time_of_day, without_midnight};

/// The columns of the date, if it has one of its own, and of the time. `values` gives a column's first values that
/// are not empty, and `names` is empty where there is no header.
pub(super) fn find<'a, I: Iterator<Item = &'a str>>(
    binding: &Binding,
    format: &TimeFormat,
    names: &[&str],
    width: usize,
    values: impl Fn(usize) -> I,
    notes: &mut Vec<String>,
) -> Result<(Option<usize>, usize), Cause> {
    let time = binding.time;
    if binding.date.is_some() {
        return Ok((binding.date, time));
    }
    let mostly =
        |column, is: fn(&str) -> bool| values(column).filter(|text| is(text)).count() * 2 > values(column).count();
    let is_free = |column: &usize| *column != time && binding.fields.iter().all(|(_, taken)| taken != column);
    let others = |is| Vec::from_iter((0..width).filter(is_free).filter(|&column| mostly(column, is)));
    let shown = |column: usize| names.get(column).map_or(format!("column {}", column + 1), |name| quoted(name));
    // Under any other name, times at midnight may be just the first of a day.
    let is_named_date = names.get(time).is_some_and(|name| name.eq_ignore_ascii_case("date"));
    let (date, clock) = if mostly(time, is_time_of_day) {
        match (date_beside(names, time), &others(is_date)[..]) {
            (Some(date), _) | (None, &[date]) => (date, time),
            (None, []) => return Ok((None, time)),
            (None, &[a, b, ..]) => {
                return Err(Cause::Columns(format!(
                    "{} has only the time of day, and the date could be {} or {}; \
                     choose with --columns ts={}+{clock} or --columns ts={}+{clock}",
                    shown(time),
                    shown(a),
                    shown(b),
                    a + 1,
                    b + 1,
                    clock = time + 1
                )));
            }
        }
    } else if let Some(date) = date_beside(names, time)
        && *format == TimeFormat::Usual(None)
        && mostly(time, is_small_number)
    {
        if !values(time).filter(|text| is_small_number(text)).all(is_compact_clock) {
            return Err(Cause::Columns(format!(
                "{} has small numbers, which could be times of day for {}, or seconds; \
                 write times of day as 09:05:00 or 090500, or pass --time-format s",
                shown(time),
                shown(date)
            )));
        }
        (date, time)
    } else if mostly(time, is_date) || is_named_date && mostly(time, |text| is_date(without_midnight(text))) {
        match others(is_time_of_day)[..] {
            [] => return Ok((None, time)),
            [clock] if clock.abs_diff(time) == 1 => (time, clock),
            [clock, ..] => {
                let (name, date, number) = (shown(clock), time + 1, clock + 1);
                notes.push(format!(
                    "ts has only dates; to add the time of day from {name}, pass --columns ts={date}+{number}"
                ));
                return Ok((None, time));
            }
        }
    } else {
        return Ok((None, time));
    };
    notes.retain(|note| !note.starts_with("ts is read from"));
    notes.push(format!("the date is read from {}, and the time of day from {}", shown(date), shown(clock)));
    Ok((Some(date), clock))
}

/// With no time of day. A plain number could be anything.
fn is_date(text: &str) -> bool {
    !text.contains(':')
        && TimeFormat::Usual(None).parse(&format!("{text} 00:00")).is_ok()
        && text.parse::<f64>().is_err()
}

fn is_small_number(text: &str) -> bool {
    scalar::double(text, Decimal::Either).is_some_and(|number| (0.0..COMPACT_MIDNIGHT).contains(&number))
}

/// 24:00:00. A time of day is less than this as `hhmmss`, as seconds, and as a spreadsheet's part of a day.
const COMPACT_MIDNIGHT: f64 = 240_000.0;
