//! The functions of dates and times. Each gives null beyond the years ±9999.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use throng_epl::DateField::{self, *};
use throng_epl::DateFunction::{self, *};
use throng_epl::TimeLayout;
use throng_model::{Time, Value, calendar};

use super::memo::Memo;
use super::{layout, scalar};

/// A moment, and what the calendar and the clocks of a zone say then.
pub struct Local<'z> {
    pub zone: &'z TimeZone,
    pub instant: Timestamp,
    pub civil: DateTime,
}

/// Year, month from 0, day, hour, minute, second and millisecond, each of which may be out of its range.
type Parts = [i64; 7];

pub fn apply(function: DateFunction, values: &[Value]) -> Option<Value> {
    let [first, arguments @ .., Value::Text(zone)] = values else {
        return if function == Between { between(values) } else { None };
    };
    let zone = &*ZONES.with(|memo| memo.get(zone, calendar::zone))?;
    let local = match (first, arguments) {
        (Value::Int(time), _) => Local::new(*time, zone)?,
        (Value::Text(text), [Value::Text(pattern)]) => {
            let layout = READING.with(|memo| memo.get(pattern, |pattern| TimeLayout::for_reading(pattern).ok()))?;
            return layout::read(&layout, text, zone).map(Value::Int);
        }
        _ => return None,
    };
    let given = |from: usize| {
        let mut parts = local.parts();
        for (part, value) in parts[from..].iter_mut().zip(arguments) {
            if let Value::Int(value) = value {
                *part = *value;
            }
        }
        local.moved_to(carry(parts)?)
    };
    Some(Value::Int(match (function, arguments) {
        (Format, [Value::Text(pattern)]) => {
            let layout = WRITING.with(|memo| memo.get(pattern, |pattern| TimeLayout::for_writing(pattern).ok()))?;
            return Some(layout::write(&layout, &local).as_str().into());
        }
        (Get(field), _) => local.get(field),
        (Plus, &[Value::Float(months), Value::Float(days), Value::Float(millis)]) => {
            local.plus(months, days, millis)?
        }
        (RoundFloor(field), _) => local.boundary(field, 0)?,
        (RoundCeiling(field), _) => local.boundary(field, i64::from(field != Millisecond))?,
        (RoundHalf(field), _) => local.boundary(field, i64::from(local.is_past_half(field)))?,
        (Set(field), &[Value::Int(value)]) => local.set(field, value)?,
        (Set(_), _) => local.time(),
        (WithDate, _) => given(0)?,
        (WithTime, _) => given(3)?,
        (WithMin(field), _) => local.set(field, FIRST[place(field)])?,
        (WithMax(field), _) => {
            local.set(field, [0, 11, local.civil.days_in_month().into(), 23, 59, 59, 999][place(field)])?
        }
        _ => return None,
    }))
}

fn between(values: &[Value]) -> Option<Value> {
    let open = [3, 4].map(|place| values.get(place).is_some_and(|included| !included.is_true()));
    (!values.iter().any(Value::is_null)).then(|| scalar::between(&values[0], [&values[1], &values[2]], open, false))
}

impl<'z> Local<'z> {
    fn new(time: Time, zone: &'z TimeZone) -> Option<Self> {
        let instant = Timestamp::from_millisecond(time).ok()?;
        Some(Local { zone, instant, civil: zone.to_datetime(instant) })
    }

    pub fn get(&self, field: DateField) -> i64 {
        match field {
            Era => (self.civil.year() > 0).into(),
            MonthNumber => self.civil.month().into(),
            Week => (i64::from(self.saturday().day_of_year()) + 6) / 7,
            DayOfYear => self.civil.day_of_year().into(),
            DayOfWeek => self.civil.weekday().to_sunday_one_offset().into(),
            _ => self.parts()[place(field)],
        }
    }

    /// The last day of its week, whose year the week belongs to.
    pub fn saturday(&self) -> Date {
        self.civil.date().saturating_add(SignedDuration::from_hours(24 * (7 - self.get(DayOfWeek))))
    }

    fn time(&self) -> Time {
        self.instant.as_millisecond()
    }

    fn parts(&self) -> Parts {
        let civil = self.civil;
        let [month, day, hour, minute, second] =
            [civil.month() - 1, civil.day(), civil.hour(), civil.minute(), civil.second()].map(i64::from);
        [civil.year().into(), month, day, hour, minute, second, civil.millisecond().into()]
    }

    /// Of a time that the clocks show twice, this takes the one with the present offset. One they skip is moved on.
    fn moved_to(&self, civil: DateTime) -> Option<Time> {
        let same = self.zone.to_offset(self.instant).to_timestamp(civil).ok();
        let same = same.filter(|instant| self.zone.to_datetime(*instant) == civil);
        same.or_else(|| self.zone.to_timestamp(civil).ok()).map(Timestamp::as_millisecond)
    }

    fn set(&self, field: DateField, value: i64) -> Option<Time> {
        let mut parts = self.parts();
        parts[place(field)] = match field {
            Week => {
                // Late in December, this is 53 where `get` gives week 1 of the next year.
                let present = (self.get(DayOfYear) - self.get(DayOfWeek) + 13) / 7;
                value.checked_sub(present)?.checked_mul(7)?.checked_add(self.get(Day))?
            }
            _ => value,
        };
        self.moved_to(carry(parts)?)
    }

    /// A month after 31 January is the last of February.
    fn plus(&self, months: f64, days: f64, millis: f64) -> Option<Time> {
        let millis = Some((millis + days.fract() * 86_400_000.0).round()).filter(|millis| millis.is_finite())?;
        let mut parts = self.parts();
        parts[1] = parts[1].checked_add(months as i64)?;
        let month = carry([parts[0], parts[1], 1, 0, 0, 0, 0])?;
        parts[2] = parts[2].min(month.days_in_month().into()).checked_add(days as i64)?;
        let time = self.moved_to(carry(parts)?)?.checked_add(millis as i64)?;
        Timestamp::from_millisecond(time).is_ok().then_some(time)
    }

    /// The start of its year, day, hour or the like, or of the one that many `later`.
    fn boundary(&self, field: DateField, later: i64) -> Option<Time> {
        let (mut parts, place) = (self.parts(), place(field));
        if place >= 3 {
            let into: i64 = (place + 1..7).map(|smaller| parts[smaller] * MILLIS[smaller - 2]).sum();
            return Some(self.time() - into + later * MILLIS[place - 2]);
        }
        parts[place + 1..].copy_from_slice(&FIRST[place + 1..]);
        parts[place] += if field == Week { 7 * later - self.days_since_monday() } else { later };
        self.zone.to_timestamp(carry(parts)?).ok().map(Timestamp::as_millisecond)
    }

    /// Esper does not round to weeks, so these are the weeks of calendar windows.
    fn days_since_monday(&self) -> i64 {
        self.civil.weekday().to_monday_zero_offset().into()
    }

    /// Going by the next smaller field alone, as Esper does.
    fn is_past_half(&self, field: DateField) -> bool {
        match field {
            Year => self.get(Month) >= 6,
            Month => self.get(Day) - 1 > (i64::from(self.civil.days_in_month()) - 1) / 2,
            Week => self.days_since_monday() > 3,
            Day => self.get(Hour) >= 12,
            Hour => self.get(Minute) >= 30,
            Minute => self.get(Second) >= 30,
            Second => self.get(Millisecond) >= 500,
            _ => false,
        }
    }
}

/// Which of the parts holds the field, or changes with it.
fn place(field: DateField) -> usize {
    match field {
        Era | Year => 0,
        Month | MonthNumber => 1,
        Week | DayOfYear | DayOfWeek | Day => 2,
        Hour => 3,
        Minute => 4,
        Second => 5,
        Millisecond => 6,
    }
}

/// What is out of range carries over: hour 25 is one o'clock on the next day.
fn carry([year, month, day, rest @ ..]: Parts) -> Option<DateTime> {
    let year = i16::try_from(year.checked_add(month.div_euclid(12))?).ok()?;
    let first = Date::new(year, month.rem_euclid(12) as i8 + 1, 1).ok()?.at(0, 0, 0, 0);
    let amounts = [day.checked_sub(1)?].into_iter().chain(rest).zip(MILLIS);
    let millis: i128 = amounts.map(|(amount, unit)| i128::from(amount) * i128::from(unit)).sum();
    first.checked_add(SignedDuration::from_millis(millis.try_into().ok()?)).ok()
}

/// The least value of each part but the year.
const FIRST: Parts = [0, 0, 1, 0, 0, 0, 0];

/// The length of each part from the day on.
const MILLIS: [i64; 5] = [86_400_000, 3_600_000, 60_000, 1_000, 1];

thread_local! {
    static ZONES: Memo<TimeZone> = Memo::new();
    static READING: Memo<TimeLayout> = Memo::new();
    static WRITING: Memo<TimeLayout> = Memo::new();
}
