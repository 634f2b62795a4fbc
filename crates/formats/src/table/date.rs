//! A date and a time of day in two columns.

use crate::Cause;
use crate::columns::{Binding, date_beside};
use crate::error::quoted;
use crate::time::{TimeFormat, is_time_of_day};

/// The columns of the date, if it has one of its own, and of the time. `values` gives a column's first values that
/// are not empty, and `names` is empty where there is no header.
pub(super) fn find<'a, I: Iterator<Item = &'a str>>(
    binding: &Binding,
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
    } else if mostly(time, is_date) {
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
