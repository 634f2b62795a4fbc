//! Reads times: numbers since the epoch, ISO 8601, common spellings, and strftime layouts.

mod day_order;
mod epoch;
mod joined;
mod reader;
mod spelled;

pub(crate) use day_order::{DayOrder, Sightings};
pub(crate) use epoch::Unit;
pub(crate) use joined::{is_compact_clock, is_time_of_day, without_midnight};
pub use reader::TimeReader;

use jiff::fmt::strtime::BrokenDownTime;
use throng_model::Time;
use throng_model::time::MAX_TIME;

use crate::Cause;
use crate::error::quoted;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum TimeFormat {
    /// Any spelling that we know. Without a unit, a number's size tells it.
    Usual(Option<Unit>),
    Layout(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stamp {
    At(Time),
    /// A date such as 03/04/2021, with what it means in each order in which it is a date at all.
    Numeric {
        day_first: Option<Time>,
        month_first: Option<Time>,
        short_year: bool,
    },
}

impl TimeFormat {
    pub fn new(option: Option<&str>) -> Result<Self, Cause> {
        let Some(text) = option else { return Ok(TimeFormat::Usual(None)) };
        match Unit::named(text) {
            Some(unit) => Ok(TimeFormat::Usual(Some(unit))),
            // Abbreviations of zones are ambiguous, and jiff reads none. This one is safe.
            None if text.contains('%') => Ok(TimeFormat::Layout(text.replace("%Z", "UTC"))),
            None => Err(Cause::TimeFormat(quoted(text))),
        }
    }

    /// This format, with a unit for numbers unless the user gave one.
    pub fn or_unit(&self, unit: Option<Unit>) -> Self {
        if *self == TimeFormat::Usual(None) { TimeFormat::Usual(unit) } else { self.clone() }
    }

    /// The error is a cause for the summary.
    #[inline]
    pub fn parse(&self, text: &str) -> Result<Stamp, &'static str> {
        let stamp = match self {
            _ if text.is_empty() => return Err(MISSING),
            TimeFormat::Usual(None) if let Some(time) = compact(text) => Stamp::At(time),
            TimeFormat::Usual(unit) => match epoch::parse(text, *unit) {
                Some(time) => Stamp::At(time),
                None => spelled::parse(text).ok_or("time cannot be read; give its layout with --time-format")?,
            },
            // So other formats hand on the times that they have read themselves.
            TimeFormat::Layout(_) if let Some(Ok(time)) = text.strip_suffix("ms").map(str::parse) => Stamp::At(time),
            TimeFormat::Layout(layout) => Stamp::At(by_layout(layout, text).ok_or("time does not fit --time-format")?),
        };
        let in_range = |time: Time| (-MAX_TIME..=MAX_TIME).contains(&time);
        let fits = match stamp {
            Stamp::At(time) => in_range(time),
            Stamp::Numeric { day_first, month_first, .. } => day_first.into_iter().chain(month_first).all(in_range),
        };
        if fits { Ok(stamp) } else { Err("time is out of range") }
    }
}

/// `20240131130509`. As milliseconds, such a number would lie in the 26th or 27th century.
#[inline]
fn compact(text: &str) -> Option<Time> {
    let plausible = text.len() == 14 && (text.starts_with("19") || text.starts_with("20"));
    plausible.then(|| by_layout("%Y%m%d%H%M%S", text))?
}

fn by_layout(layout: &str, text: &str) -> Option<Time> {
    let parts = BrokenDownTime::parse(layout, text).ok()?;
    let instant = if parts.offset().is_some() || parts.timestamp().is_some() {
        parts.to_timestamp().ok()?
    } else if parts.iana_time_zone().is_some() {
        parts.to_zoned_datetime().ok()?.timestamp()
    } else {
        return Some(spelled::millis(parts.to_datetime().ok()?, 0));
    };
    Some(instant.as_nanosecond().div_euclid(1_000_000) as Time)
}

pub(crate) const MISSING: &str = "time is missing";

#[cfg(test)]
mod tests {
    use super::*;

    /// 2024-01-31T13:05:09Z
    const T: Time = 1_706_706_309_000;

    fn read(format: Option<&str>, text: &str) -> Option<Time> {
        match TimeFormat::new(format).unwrap().parse(text).ok()? {
            Stamp::At(time) => Some(time),
            Stamp::Numeric { day_first, month_first, .. } => day_first.xor(month_first),
        }
    }

    #[test]
    fn common_spellings_mean_the_same_instant() {
        let spellings = "1706706309|1706706309000|1706706309000999|1706706309000999999|1706706309.0009|1.706706309e9\
            |1706706309000.0|1,706,706,309,000|1706706309000ms|2024-01-31T13:05:09|2024-01-31 13:05:09.000999Z\
            |2024-01-31T08:05:09-05:00|2024-01-31T18:35:09+0530|2024-01-31 14:05:09+01|2024-01-31 13:05:09 UTC\
            |2024-01-31 14:05:09 +0100|2024-01-31 10:05:09 -0300 -03|20240131T130509Z|2024/01/31 13:05:09\
            |2024-1-31 13:05:09|31/01/2024 13:05:09|1/31/2024 1:05:09 PM|1/31/24, 1:05:09\u{202f}pm|31.01.2024 13:05:09\
            |31 Jan 2024 13:05:09|31-JAN-24 13:05:09|January 31, 2024 13:05:09|Wed, 31 Jan 2024 13:05:09 GMT\
            |Wed Jan 31 13:05:09 UTC 2024|Wed, 31 Jan 2024 08:05:09 EST|31/01/2024T13:05:09Z|2024:01:31 13:05:09\
            |31/Jan/2024:14:05:09 +0100|Wed Jan 31 2024 14:05:09 GMT+0100|2024-01-31T14:05:09+01:00[Europe/Paris]";
        for text in spellings.split('|') {
            assert_eq!(read(None, text), Some(T), "{text}");
        }
        assert_eq!(read(None, "1/31/2024 12:00 AM"), read(None, "2024-01-31"));
    }

    #[test]
    fn parts_of_a_millisecond_are_floored() {
        assert_eq!(read(None, "1706706309.1239"), Some(T + 123));
        assert_eq!(read(None, "1706706309,5"), Some(T + 500));
        assert_eq!(read(None, "-0.0001"), Some(-1));
        assert_eq!(read(None, "1969-12-31T23:59:59.9999Z"), Some(-1));
        assert_eq!(read(None, "31/01/2024 13:05:09.1239"), Some(T + 123));
    }

    #[test]
    fn what_is_no_time_is_refused() {
        let bad = "|-|.|NaN|1e400|99999999999999999999999999999999999999999999|13:05:09|2024-02-30|31/31/2024|é:é\
            |2024-01-31 25:00|2024-01-31 13:05:09 IST|1/31/2024 13:05 PM|2024-01-31T13:05[Asia/Tokyo]|1.2.3|Jan 2024\
            |9999-12-31T23:59:59-05:00|2024-01-31 13:05 +99:00";
        for text in bad.split('|') {
            assert_eq!(read(None, text), None, "{text}");
        }
    }

    #[test]
    fn a_format_says_how_to_read() {
        assert_eq!(read(Some("%m-%d-%Y %H:%M:%S"), "01-31-2024 13:05:09"), Some(T));
        assert_eq!(read(Some("%d.%m.%y %H.%M.%S.%f %z"), "31.01.24 14.05.09.25 +0100"), Some(T + 250));
        assert_eq!(read(Some("%F %T %Z"), "2024-01-31 13:05:09 UTC"), Some(T));
        assert_eq!(read(Some("%s"), "1706706309.5"), Some(T + 500));
        assert_eq!(read(Some("ms"), "1500"), Some(1_500));
        assert_eq!(read(Some("spreadsheet"), "45322.5452430555"), Some(T));
        assert_eq!(read(Some("%d/%m/%Y"), "2024-01-31"), None);
        assert!(TimeFormat::new(Some("dd/MM/yyyy")).is_err());
    }
}
