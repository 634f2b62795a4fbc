//! The ways in which apps write a time.

use jiff::Timestamp;

/// In milliseconds since the Unix epoch. A time without a zone is UTC.
pub fn parse(text: &str) -> Option<i64> {
    if let Ok(number) = text.parse::<f64>() {
        let (_, scale) = UNITS.into_iter().find(|&(end, _)| (0.0..end).contains(&number))?;
        return Some((number * scale).round() as i64);
    }
    // In a query, a `+` that was not escaped has become a space.
    let mended = || text.rsplit_once(' ').and_then(|(time, offset)| format!("{time}+{offset}").parse().ok());
    let in_utc = || format!("{text}Z").parse().ok();
    text.parse::<Timestamp>().ok().or_else(mended).or_else(in_utc).map(|time| time.as_millisecond())
}

pub fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

/// Seconds, milliseconds and microseconds, each with its milliseconds. Each ends in the year 5138, where the next is in 1973.
const UNITS: [(f64, f64); 3] = [(1e11, 1e3), (1e14, 1.0), (1e17, 1e-3)];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_spellings_give_the_same_time() {
        for text in [
            "1700000000.25",
            "1700000000250",
            "1700000000250000",
            "2023-11-14T22:13:20.250Z",
            "2023-11-14 22:13:20.25",
            "2023-11-14T19:13:20.250-03:00",
            "2023-11-14T23:13:20.250 01:00",
            "2023-11-14 23:13:20.250+0100",
        ] {
            assert_eq!(parse(text), Some(1_700_000_000_250), "{text}");
        }
        assert_eq!(["{2}", "NaN", "inf", "-5", "1e30", "14/11/2023 22:13"].map(parse), [None; 6]);
    }
}
