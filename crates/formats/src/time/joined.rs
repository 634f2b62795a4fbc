//! A date and a time of day that stand in two columns.

use super::{TimeFormat, by_layout};

impl TimeFormat {
    /// Writes the two as one time. A layout of the user's is for the cells as they are.
    pub fn join(&self, date: &str, clock: &str, joined: &mut String) {
        joined.clear();
        if matches!(self, TimeFormat::Layout(_)) {
            return joined.extend([date, " ", clock]);
        }
        match day_of_millis(date) {
            Some(day) => joined.push_str(&day),
            None => joined.push_str(without_midnight(date)),
        }
        match without_day_zero(clock) {
            clock if is_compact_clock(clock) => joined.extend([" ", &clock[..2], ":", &clock[2..4], ":", &clock[4..]]),
            clock => joined.extend([" ", clock]),
        }
    }
}

/// Whether a time needs a date from another column.
pub(crate) fn is_time_of_day(text: &str) -> bool {
    matches!(without_day_zero(text).as_bytes(), [b'0'..=b'9', b':', ..] | [b'0'..=b'9', b'0'..=b'9', b':', ..])
}

/// `130509` or `130509.25`, which only a date beside it shows to be a time of day.
pub(crate) fn is_compact_clock(text: &str) -> bool {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    whole.len() == 6
        && whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit())
        && by_layout("%F %H%M%S", &format!("1970-01-01 {whole}")).is_some()
}

/// Databases and spreadsheets write a date with the time at which its day begins.
pub(crate) fn without_midnight(date: &str) -> &str {
    let Some(colon) = date.find(':') else { return date };
    let (day, clock) = date.split_at(date[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len());
    let clock = clock
        .strip_suffix(['M', 'm'])
        .and_then(|clock| clock.strip_suffix(['A', 'a']))
        .map_or(clock, |clock| clock.strip_prefix("12").unwrap_or(clock).trim_end());
    let is_midnight = clock.trim_end_matches('Z').bytes().all(|byte| b"0:.".contains(&byte));
    if is_midnight && !day.is_empty() { day.trim_end_matches([' ', 'T', ',']) } else { date }
}

fn without_day_zero(clock: &str) -> &str {
    let rest = DAYS_ZERO.iter().find_map(|day| clock.strip_prefix(day)?.strip_prefix([' ', 'T']));
    rest.unwrap_or(clock)
}

/// A date that pandas holds as a timestamp comes from Parquet and JSON as milliseconds.
fn day_of_millis(date: &str) -> Option<String> {
    let millis = Some(date).filter(|date| date.len() >= MILLIS_DIGITS)?.parse::<i64>().ok()?;
    let instant = jiff::Timestamp::from_millisecond(millis).ok().filter(|_| millis % DAY == 0)?;
    Some(instant.strftime("%F").to_string())
}

/// The dates that Access, R's readers of spreadsheets, and pandas put before a bare time of day.
const DAYS_ZERO: [&str; 3] = ["1899-12-30", "1899-12-31", "1900-01-01"];

/// From March 1973 on.
const MILLIS_DIGITS: usize = 12;

const DAY: i64 = 86_400_000;
