//! Event time, and lengths of time as people write them.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Milliseconds since the Unix epoch.
pub type Time = i64;

/// The last millisecond of the year 9999. Times stay within ± this, so that adding a period cannot overflow.
pub const MAX_TIME: Time = 253_402_300_799_999;

/// The longest window or period: 1,000 years.
pub const MAX_PERIOD: i64 = 1_000 * 366 * DAY;

const DAY: i64 = 86_400_000;

/// The first multiple of `period` after `time`.
pub fn next_boundary(time: Time, period: i64) -> Time {
    (time.div_euclid(period) + 1) * period
}

/// The wall clock. Only the shells of the live roles may ask it.
pub fn now() -> Time {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as Time)
}

/// A pause of about a period, which ends on a multiple of it. Chores that keep to those wake an idle host all at once,
/// which costs far less than one by one.
pub fn until_beat(period: Duration) -> Duration {
    let (now, period) = (now(), period.as_millis() as i64);
    // A timer may ring a little before the wall clock gets there.
    Duration::from_millis((next_boundary(now + period / 10, period) - now) as u64)
}

/// The milliseconds in a unit of time, by any of its names.
pub fn unit_millis(unit: &str) -> Option<i64> {
    Some(match unit.to_ascii_lowercase().as_str() {
        "ms" | "msec" | "millisecond" | "milliseconds" => 1,
        "s" | "sec" | "secs" | "second" | "seconds" => 1_000,
        "m" | "min" | "mins" | "minute" | "minutes" => 60_000,
        "h" | "hour" | "hours" => 3_600_000,
        "d" | "day" | "days" => DAY,
        "week" | "weeks" => 7 * DAY,
        _ => return None,
    })
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PeriodError {
    #[error("`{0}` is not a length of time; write it like 500ms, 30s, 5min or 1h30min")]
    Unreadable(String),
    #[error("`{0}` is longer than the limit of 1,000 years")]
    TooLong(String),
}

/// Reads `30s`, `1.5 min` or `1h 30min` as milliseconds. A bare number is seconds, as in the rule language.
pub fn parse_period(text: &str) -> Result<i64, PeriodError> {
    let unreadable = || PeriodError::Unreadable(text.to_owned());
    let mut rest = text.trim();
    let mut total = 0.0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len()));
        let tail = tail.trim_start();
        let (unit, tail) = tail.split_at(tail.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(tail.len()));
        let millis = if number == text.trim() { 1_000 } else { unit_millis(unit).ok_or_else(unreadable)? };
        total += number.parse::<f64>().map_err(|_| unreadable())? * millis as f64;
        rest = tail.trim_start();
        if rest.is_empty() {
            break;
        }
    }
    if total > MAX_PERIOD as f64 { Err(PeriodError::TooLong(text.to_owned())) } else { Ok(total.round() as i64) }
}

/// Writes milliseconds in the largest unit that divides them.
pub fn format_period(millis: i64) -> String {
    let units = [(DAY, "d"), (3_600_000, "h"), (60_000, "min"), (1_000, "s")];
    match units.iter().find(|(unit, _)| millis >= *unit && millis % unit == 0) {
        Some((unit, name)) => format!("{}{name}", millis / unit),
        None => format!("{millis}ms"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_are_read_as_people_write_them() {
        for (text, millis) in [("30s", 30_000), ("30", 30_000), ("1.5 min", 90_000), ("1h 30m", 5_400_000), ("0ms", 0)]
        {
            assert_eq!(parse_period(text), Ok(millis), "{text}");
            assert_eq!(parse_period(&format_period(millis)), Ok(millis));
        }
        for text in ["", "s", "-1s", "5 parsecs", "1h 30", "1..2s", "é"] {
            assert_eq!(parse_period(text), Err(PeriodError::Unreadable(text.into())));
        }
        assert!(matches!(parse_period("99999999999999999999d"), Err(PeriodError::TooLong(_))));
    }

    #[test]
    fn boundaries_are_multiples_since_the_epoch() {
        assert_eq!([-1_001, -1_000, -1, 0, 999].map(|t| next_boundary(t, 1_000)), [-1_000, 0, 0, 1_000, 1_000]);
    }
}
