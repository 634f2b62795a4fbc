//! Dates and times of day in ISO 8601 and other common spellings. A time without a zone is UTC.

use jiff::civil::{self, Date, DateTime};
use jiff::fmt::{rfc2822, temporal::Pieces};
use throng_model::Time;

use super::Stamp;

pub(super) fn parse(text: &str) -> Option<Stamp> {
    if text.len() > MAX_TIME_BYTES {
        return None;
    }
    iso(text).map(Stamp::At).or_else(|| loose(text)).or_else(|| {
        // Mail's dates are the one place where the names of American zones have a fixed meaning.
        let zone = text.rsplit(' ').next()?;
        let known = matches!(zone.as_bytes(), [b'E' | b'C' | b'M' | b'P', b'S' | b'D', b'T']);
        let instant = known.then(|| rfc2822::DateTimeParser::new().parse_timestamp(text).ok())??;
        Some(Stamp::At(instant.as_millisecond()))
    })
}

pub(super) fn millis(civil: DateTime, offset_seconds: i32) -> Time {
    let since = civil.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0));
    (since.as_secs() - i64::from(offset_seconds)) * 1_000 + i64::from(since.subsec_nanos().div_euclid(1_000_000))
}

fn iso(text: &str) -> Option<Time> {
    // jiff's errors are costly, so it sees only what starts well.
    if !text.as_bytes().get(..4)?.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let pieces = Pieces::parse(text).ok()?;
    let offset = match pieces.to_numeric_offset() {
        Some(offset) => offset.seconds(),
        None if pieces.time_zone_annotation().is_some() => return None,
        None => 0,
    };
    Some(millis(pieces.date().to_datetime(pieces.time().unwrap_or_default()), offset))
}

/// Three parts of a date, then perhaps a time of day, a half of the day and a zone. `ctime` puts the year last.
fn loose(text: &str) -> Option<Stamp> {
    let mut rest = Scanner(text);
    // Colons may part a date too, as in EXIF, but 13:05:09 is no day in May.
    if rest.at_clock() {
        return None;
    }
    let first = rest.date_part()?;
    let second = rest.date_part()?;
    let year_last = matches!(first, Part::Month(_)) && rest.at_clock();
    let third = if year_last { None } else { Some(rest.date_part()?) };
    let (clock, offset) = if rest.at_clock() { (rest.clock()?, rest.zone()?) } else { Default::default() };
    let third = third.or_else(|| rest.date_part())?;
    if !rest.0.is_empty() {
        return None;
    }
    let at = |year: i16, month: i16, day: i16| {
        let date = Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()?;
        Some(millis(date.to_datetime(clock), offset))
    };
    // The pivot is POSIX's.
    let full = |year: i16| year + if year < 69 { 2000 } else { 1900 };
    use Part::{Month, Short, Year};
    match (first, second, third) {
        (Year(year), Short(month) | Month(month), Short(day))
        | (Short(day), Month(month), Year(year))
        | (Month(month), Short(day), Year(year)) => at(year, month, day).map(Stamp::At),
        (Short(day), Month(month), Short(year)) | (Month(month), Short(day), Short(year)) => {
            at(full(year), month, day).map(Stamp::At)
        }
        (Short(a), Short(b), Year(year) | Short(year)) => {
            let short_year = matches!(third, Short(_));
            let year = if short_year { full(year) } else { year };
            let (day_first, month_first) = (at(year, b, a), at(year, a, b));
            day_first.or(month_first).map(|_| Stamp::Numeric { day_first, month_first, short_year })
        }
        _ => None,
    }
}

#[derive(Clone, Copy)]
enum Part {
    Year(i16),
    Month(i16),
    /// One or two digits.
    Short(i16),
}

struct Scanner<'a>(&'a str);

impl<'a> Scanner<'a> {
    fn take(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.find(|c| !wanted(c)).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }

    fn digits(&mut self) -> &'a str {
        self.take(|c| c.is_ascii_digit())
    }

    fn eat(&mut self, word: &str) -> bool {
        let found = self.0.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        self.0 = &self.0[if found { word.len() } else { 0 }..];
        found
    }

    fn date_part(&mut self) -> Option<Part> {
        loop {
            self.take(|c| c.is_whitespace() || matches!(c, '-' | '/' | '.' | ',' | ':'));
            let digits = self.digits();
            match digits.len() {
                0 => {}
                1 | 2 => return digits.parse().ok().map(Part::Short),
                4 => return digits.parse().ok().map(Part::Year),
                _ => return None,
            }
            let word = self.take(|c| c.is_ascii_alphabetic());
            let begins = |name: &str| word.len() >= 3 && Scanner(name).eat(word);
            if let Some(month) = MONTHS.split(' ').position(begins) {
                return Some(Part::Month(month as i16 + 1));
            }
            WEEKDAYS.split(' ').position(begins)?;
        }
    }

    /// Steps to the time of day, if one comes next.
    fn at_clock(&mut self) -> bool {
        let next = self.0.trim_start_matches(|c: char| c.is_whitespace() || matches!(c, ',' | 'T' | ':' | '_'));
        let found = matches!(next.as_bytes(), [b'0'..=b'9', b':', ..] | [b'0'..=b'9', b'0'..=b'9', b':', ..]);
        if found {
            self.0 = next;
        }
        found
    }

    fn clock(&mut self) -> Option<civil::Time> {
        let hour: i8 = self.digits().parse().ok()?;
        self.eat(":");
        let minute = self.digits().parse().ok()?;
        let (mut second, mut millis) = (0, 0);
        if self.eat(":") {
            second = self.digits().parse().ok()?;
            if self.eat(".") || self.eat(",") {
                let digits = self.digits().bytes().chain(*b"000").take(3);
                millis = digits.fold(0, |sum, digit| sum * 10 + i32::from(digit - b'0'));
            }
        }
        self.take(char::is_whitespace);
        let hour = match [("am", 0), ("a.m.", 0), ("pm", 12), ("p.m.", 12)].iter().find(|(word, _)| self.eat(word)) {
            Some(_) if hour > 12 => return None,
            Some((_, half)) => hour % 12 + half,
            None => hour,
        };
        civil::Time::new(hour, minute, second, millis * 1_000_000).ok()
    }

    /// The offset from UTC in seconds.
    fn zone(&mut self) -> Option<i32> {
        self.take(char::is_whitespace);
        let _ = self.eat("UTC") || self.eat("GMT") || self.eat("Z");
        let Some((_, sign)) = [("+", 1), ("-", -1)].into_iter().find(|(sign, _)| self.eat(sign)) else {
            return Some(0);
        };
        let (hours, minutes) = match self.digits() {
            digits if digits.len() == 4 => digits.split_at(2),
            hours => (hours, if self.eat(":") { self.digits() } else { "0" }),
        };
        let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
        // Go and JavaScript name the zone after its offset.
        let name = self.0.trim_start().replace('.', "").to_ascii_lowercase();
        let is_more_time = name.starts_with(|c: char| c.is_ascii_digit()) || name == "am" || name == "pm";
        if self.0.starts_with([' ', '[', '(']) && !is_more_time {
            self.0 = "";
        }
        (hours < 24 && minutes < 60).then(|| sign * (i32::from(hours) * 3_600 + i32::from(minutes) * 60))
    }
}

const MONTHS: &str = "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";

/// Longer than a JavaScript date with its zone's name in full.
const MAX_TIME_BYTES: usize = 100;
