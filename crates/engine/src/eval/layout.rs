//! Times to text and back, by Java's pattern letters, in American English.

use jiff::civil::{self, Date};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use throng_epl::DateField::*;
use throng_epl::{TimeLayout, TimePart};
use throng_model::{Time, calendar};

use super::date::Local;

pub fn write(layout: &TimeLayout, local: &Local) -> String {
    let TimeLayout::Parts(parts) = layout else {
        return format!("{:.3}{}", local.civil, field('X', 3, local));
    };
    let spell = |part: &TimePart| match *part {
        TimePart::Literal(c) => c.to_string(),
        TimePart::Field(letter, width) => field(letter, width, local),
    };
    parts.iter().map(spell).collect()
}

fn field(letter: char, width: usize, local: &Local) -> String {
    let name = |names: &[&str], place: i64| {
        let name = names[place as usize];
        name[..if width < 4 { 3 } else { name.len() }].to_owned()
    };
    let year = |year: i64| (if year > 0 { year } else { 1 - year }) % if width == 2 { 100 } else { i64::MAX };
    let number = match letter {
        'G' => return ["BC", "AD"][local.get(Era) as usize].into(),
        'M' | 'L' if width > 2 => return name(&MONTHS, local.get(Month)),
        'E' => return name(&WEEKDAYS, local.get(DayOfWeek) - 1),
        'a' => return ["AM", "PM"][local.get(Hour) as usize / 12].into(),
        'z' if width < 4 => return local.zone.to_offset_info(local.instant).abbreviation().into(),
        'z' => return local.zone.iana_name().unwrap_or_default().into(),
        'Z' | 'X' => {
            let minutes = local.zone.to_offset(local.instant).seconds() / 60;
            let hours = format!("{}{:02}", if minutes < 0 { '-' } else { '+' }, minutes.abs() / 60);
            return match (letter, width) {
                ('X', _) if minutes == 0 => "Z".into(),
                ('X', 1) => hours,
                ('X', 3..) => format!("{hours}:{:02}", minutes.abs() % 60),
                _ => format!("{hours}{:02}", minutes.abs() % 60),
            };
        }
        'y' => year(local.get(Year)),
        'Y' => year(local.saturday().year().into()),
        'M' | 'L' => local.get(MonthNumber),
        'w' => local.get(Week),
        'W' => (local.get(Day) - local.get(DayOfWeek) + 13) / 7,
        'D' => local.get(DayOfYear),
        'd' => local.get(Day),
        'F' => (local.get(Day) + 6) / 7,
        'u' => local.civil.weekday().to_monday_one_offset().into(),
        'H' => local.get(Hour),
        'k' => (local.get(Hour) + 23) % 24 + 1,
        'K' => local.get(Hour) % 12,
        'h' => (local.get(Hour) + 11) % 12 + 1,
        'm' => local.get(Minute),
        's' => local.get(Second),
        _ => local.get(Millisecond),
    };
    format!("{number:0width$}")
}

/// The whole text must be a time that exists. An offset in it comes before `zone`.
pub fn read(layout: &TimeLayout, text: &str, zone: &TimeZone) -> Option<Time> {
    let instant = match layout {
        TimeLayout::Iso => read_iso(text.trim(), zone),
        TimeLayout::Parts(parts) => read_parts(parts, text.trim(), zone),
    }?;
    Some(instant.as_nanosecond().div_euclid(1_000_000) as Time)
}

fn read_iso(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    let pieces = Pieces::parse(text).ok()?;
    let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    match (pieces.to_numeric_offset(), text.split_once('[')) {
        (Some(offset), _) => offset.to_timestamp(civil).ok(),
        (None, Some((_, name))) => calendar::zone(name.strip_suffix(']')?)?.to_timestamp(civil).ok(),
        (None, None) => zone.to_timestamp(civil).ok(),
    }
}

fn read_parts(parts: &[TimePart], mut text: &str, zone: &TimeZone) -> Option<Timestamp> {
    let (mut year, mut month, mut day, mut day_of_year) = (1970, 1, 1, None);
    let (mut hour, mut minute, mut second, mut milli) = (0, 0, 0, 0);
    let (mut half, mut on_dial, mut offset) = (0, true, None);
    for (place, part) in parts.iter().enumerate() {
        match *part {
            TimePart::Literal(c) => text = text.strip_prefix(c)?,
            TimePart::Field('M' | 'L', 3..) => month = name(&mut text, &MONTHS)? + 1,
            TimePart::Field('E', _) => _ = name(&mut text, &WEEKDAYS)?,
            TimePart::Field('a', _) => half = name(&mut text, &["AM", "PM"])?,
            TimePart::Field('z' | 'Z' | 'X', _) => offset = Some(read_offset(&mut text)?),
            TimePart::Field(letter, width) => {
                // Only the width can tell where one number ends if the next touches it.
                let touches = matches!(parts.get(place + 1), Some(&TimePart::Field(next, width))
                    if "yDdHkKhmsS".contains(next) || "ML".contains(next) && width < 3);
                let before = text.len();
                let number = digits(&mut text, if touches { width } else { usize::MAX })?;
                match (letter, number) {
                    // Java takes the century from today's date, which would change a replay.
                    ('y', _) if width <= 2 && before - text.len() == 2 => year = 1969 + (number + 31) % 100,
                    ('y', _) => year = number,
                    ('M' | 'L', _) => month = number,
                    ('D', _) => day_of_year = Some(number),
                    ('d', _) => day = number,
                    ('H', ..24) | ('k', 1..=24) => (hour, on_dial) = (number % 24, false),
                    ('K', ..12) | ('h', 1..=12) => hour = number % 12,
                    ('m', _) => minute = number,
                    ('s', _) => second = number,
                    ('S', ..1_000) => milli = number,
                    _ => return None,
                }
            }
        }
    }
    let small = |number: i16| i8::try_from(number).ok();
    let mut date = Date::new(year, small(month)?, small(day)?).ok().filter(|_| text.is_empty())?;
    if let Some(day) = day_of_year {
        date = date.with().day_of_year(day).build().ok()?;
    }
    let hour = if on_dial { hour + 12 * half } else { hour };
    let time = civil::Time::new(small(hour)?, small(minute)?, small(second)?, i32::from(milli) * 1_000_000).ok()?;
    let civil = date.to_datetime(time);
    offset.map_or_else(|| zone.to_timestamp(civil).ok(), |offset| offset.to_timestamp(civil).ok())
}

fn digits(text: &mut &str, most: usize) -> Option<i16> {
    let (digits, rest) = text.split_at(text.bytes().take(most).take_while(u8::is_ascii_digit).count());
    *text = rest;
    digits.parse().ok()
}

/// Which of the names comes next, in full or by its first three letters.
fn name(text: &mut &str, names: &[&str]) -> Option<i16> {
    let full = names.iter().copied().zip(0..);
    let short = names.iter().map(|name| name.get(..3).unwrap_or(name)).zip(0..);
    let starts = |name: &str| text.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
    let (name, place) = full.chain(short).find(|(name, _)| starts(name))?;
    *text = &text[name.len()..];
    Some(place)
}

/// `Z`, `UTC`, `GMT+2`, `-03`, `+0530` or `+05:30`.
fn read_offset(text: &mut &str) -> Option<Offset> {
    let named = name(text, &["Z", "UTC", "GMT"]);
    let Some(negative) = name(text, &["+", "-"]) else { return named.map(|_| Offset::UTC) };
    let hours = digits(text, 2).filter(|hours| *hours < 24)?;
    let minutes = match name(text, &[":"]) {
        Some(_) => digits(text, 2)?,
        None => digits(text, 2).unwrap_or(0),
    };
    let length = SignedDuration::from_mins(i64::from((1 - 2 * negative) * (60 * hours + minutes)));
    Offset::try_from(length).ok().filter(|_| minutes < 60)
}

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
