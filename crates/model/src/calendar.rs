//! Moments that recur, by the clock or by the calendar of a time zone.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
pub use jiff::tz::TimeZone;
use jiff::tz::TimeZoneDatabase;

use crate::Time;
use crate::time::next_boundary;

#[derive(Clone, Debug, PartialEq)]
pub enum Schedule {
    /// The multiples of this many milliseconds since the epoch.
    Every(i64),
    Cron(Arc<Cron>),
}

/// The seconds at which a zone's clock shows a member of each set. A set has a bit for each member.
///
/// If all hours are in, it follows the clock through a change of offset. Otherwise each of its times comes once a day: a
/// skipped one when the gap ends, and a repeated one the first time.
#[derive(Clone, Debug, PartialEq)]
pub struct Cron {
    pub seconds: u64,
    pub minutes: u64,
    pub hours: u64,
    pub days: Days,
    /// January is 1.
    pub months: u64,
    pub zone: TimeZone,
}

/// Sunday is day 0 of the week.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Days {
    OfMonth(u64),
    OfWeek(u64),
    Last,
    /// The month's last day that is this day of the week.
    LastOfWeek(i8),
    /// The day from Monday to Friday that is nearest to this day of the month, and in the month.
    WorkdayNear(i8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    Hour,
    Day,
    /// From Monday.
    Week,
    Month,
    Year,
}

impl Schedule {
    /// The moments at which such a period begins.
    pub fn starts_of(period: Period, zone: TimeZone) -> Self {
        let (hours, days, months) = match period {
            Period::Hour => (ALL, Days::OfMonth(ALL), ALL),
            Period::Day => (1, Days::OfMonth(ALL), ALL),
            Period::Week => (1, Days::OfWeek(1 << 1), ALL),
            Period::Month => (1, Days::OfMonth(1 << 1), ALL),
            Period::Year => (1, Days::OfMonth(1 << 1), 1 << 1),
        };
        Schedule::Cron(Arc::new(Cron { seconds: 1, minutes: 1, hours, days, months, zone }))
    }

    /// Its first moment after `time`, if it has one.
    pub fn next_after(&self, time: Time) -> Option<Time> {
        match self {
            Schedule::Every(period) => Some(next_boundary(time, *period)),
            Schedule::Cron(cron) => cron.next_after(time.div_euclid(1_000)).map(|second| second * 1_000),
        }
    }
}

impl Cron {
    /// In seconds. It searches each stretch of one offset in turn.
    fn next_after(&self, second: i64) -> Option<i64> {
        let at = |second: i64| Timestamp::from_second(second).ok();
        let once_a_day = self.hours & WHOLE_DAY != WHOLE_DAY;
        let (mut within, mut from) = (at(second)?, at(second + 1)?);
        loop {
            let offset = self.zone.to_offset(within);
            let shown = self.first_from(offset.to_datetime(from))?;
            let found = offset.to_timestamp(shown).ok()?;
            let change = self.zone.following(within).next().map(|change| change.timestamp());
            if let Some(change) = change.filter(|change| *change <= found) {
                if once_a_day && shown < self.zone.to_datetime(change) {
                    return Some(change.as_second());
                }
                (within, from) = (change, change);
            } else if once_a_day && self.zone.to_ambiguous_timestamp(shown).earlier().ok()? < found {
                from = at(found.as_second() + 1)?;
            } else {
                return Some(found.as_second());
            }
        }
    }

    fn first_from(&self, from: DateTime) -> Option<DateTime> {
        let (mut date, mut earliest) = (from.date(), [from.hour(), from.minute(), from.second()]);
        while date.year() - from.year() <= LONGEST_WAIT_YEARS {
            if !has(self.months, date.month()) {
                date = date.last_of_month();
            } else if self.days.include(date)
                && let Some([hour, minute, second]) = self.time_from(earliest)
            {
                return Some(date.at(hour, minute, second, 0));
            }
            (date, earliest) = (date.tomorrow().ok()?, [0; 3]);
        }
        None
    }

    fn time_from(&self, [hour, minute, second]: [i8; 3]) -> Option<[i8; 3]> {
        let least =
            |set: u64, from: i8, end: i8| Some((set >> from << from).trailing_zeros() as i8).filter(|n| *n < end);
        let (first_minute, first_second) = (least(self.minutes, 0, 60)?, least(self.seconds, 0, 60)?);
        let this_minute = least(self.seconds, second, 60).filter(|_| has(self.minutes, minute));
        let this_hour = match this_minute {
            Some(second) => Some([hour, minute, second]),
            None => least(self.minutes, minute + 1, 60).map(|minute| [hour, minute, first_second]),
        };
        let later = || least(self.hours, hour + 1, 24).map(|hour| [hour, first_minute, first_second]);
        this_hour.filter(|_| has(self.hours, hour)).or_else(later)
    }
}

impl Days {
    fn include(self, date: Date) -> bool {
        let (day, last, weekday) = (date.day(), date.days_in_month(), date.weekday().to_sunday_zero_offset());
        match self {
            Days::OfMonth(days) => has(days, day),
            Days::OfWeek(days) => has(days, weekday),
            Days::Last => day == last,
            Days::LastOfWeek(wanted) => weekday == wanted && day + 7 > last,
            Days::WorkdayNear(wanted) => {
                let wanted = wanted.min(last);
                day == match (weekday + wanted - day).rem_euclid(7) {
                    6 if wanted == 1 => 3,
                    6 => wanted - 1,
                    0 if wanted == last => last - 2,
                    0 => wanted + 1,
                    _ => wanted,
                }
            }
        }
    }
}

/// A zone of the database that the binary carries, so that no answer depends on a host's.
pub fn zone(name: &str) -> Option<TimeZone> {
    TimeZoneDatabase::bundled().get(name).ok()
}

fn has(set: u64, member: i8) -> bool {
    set >> member & 1 == 1
}

const ALL: u64 = u64::MAX;

const WHOLE_DAY: u64 = (1 << 24) - 1;

/// From 29 February 2096 to the next. What has not come by then never does.
const LONGEST_WAIT_YEARS: i16 = 8;

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// The next moments, in UTC and to the minute.
    fn after(schedule: &Schedule, start: &str, count: usize) -> Vec<String> {
        let start = format!("{start}Z").parse::<Timestamp>().unwrap().as_millisecond();
        let times = std::iter::successors(Some(start), |time| schedule.next_after(*time)).skip(1).take(count);
        times.map(|time| Timestamp::from_millisecond(time).unwrap().strftime("%F %R").to_string()).collect()
    }

    fn periods(period: Period, name: &str) -> Schedule {
        Schedule::starts_of(period, zone(name).unwrap())
    }

    fn cron(minutes: u64, hours: u64, days: Days, months: u64, name: &str) -> Schedule {
        Schedule::Cron(Arc::new(Cron { seconds: 1, minutes, hours, days, months, zone: zone(name).unwrap() }))
    }

    #[test]
    fn days_have_23_or_25_hours_when_the_clocks_change() {
        let days = periods(Period::Day, "America/New_York");
        assert_eq!(after(&days, "2026-03-08 00:00", 2), ["2026-03-08 05:00", "2026-03-09 04:00"]);
        assert_eq!(after(&days, "2026-11-01 00:00", 2), ["2026-11-01 04:00", "2026-11-02 05:00"]);
    }

    #[test]
    fn a_day_starts_once_though_its_midnight_is_skipped_or_repeated() {
        let havana = periods(Period::Day, "America/Havana");
        assert_eq!(after(&havana, "2024-03-10 04:59:59.999", 2), ["2024-03-10 05:00", "2024-03-11 04:00"]);
        assert_eq!(after(&havana, "2024-11-03 00:00", 2), ["2024-11-03 04:00", "2024-11-04 05:00"]);
        // Samoa had no 30 December 2011.
        let apia = periods(Period::Day, "Pacific/Apia");
        assert_eq!(after(&apia, "2011-12-29 12:00", 2), ["2011-12-30 10:00", "2011-12-31 10:00"]);
    }

    #[test]
    fn other_periods_start_by_the_local_clock() {
        let hours = periods(Period::Hour, "America/New_York");
        assert_eq!(after(&hours, "2026-11-01 04:00", 3), ["2026-11-01 05:00", "2026-11-01 06:00", "2026-11-01 07:00"]);
        assert_eq!(after(&periods(Period::Hour, "Asia/Kathmandu"), "2026-01-01 00:00", 1), ["2026-01-01 00:15"]);
        assert_eq!(after(&periods(Period::Week, "UTC"), "1969-12-25 00:00", 1), ["1969-12-29 00:00"]);
        assert_eq!(after(&periods(Period::Month, "Europe/Berlin"), "2026-03-01 00:00", 1), ["2026-03-31 22:00"]);
        assert_eq!(after(&periods(Period::Year, "Asia/Tokyo"), "2026-03-01 00:00", 1), ["2026-12-31 15:00"]);
    }

    #[test]
    fn a_time_of_day_comes_once_when_the_clocks_change() {
        let half_past = |hour: u8| cron(1 << 30, 1 << hour, Days::OfMonth(ALL), ALL, "America/New_York");
        assert_eq!(after(&half_past(2), "2026-03-08 00:00", 2), ["2026-03-08 07:00", "2026-03-09 06:30"]);
        assert_eq!(after(&half_past(1), "2026-11-01 00:00", 2), ["2026-11-01 05:30", "2026-11-02 06:30"]);
    }

    #[test]
    fn special_days_stay_in_their_month() {
        let first = |days, start| after(&cron(1, 1, days, ALL, "UTC"), start, 1).remove(0);
        assert_eq!(first(Days::Last, "2028-02-01 00:00"), "2028-02-29 00:00");
        assert_eq!(first(Days::LastOfWeek(5), "2026-01-01 00:00"), "2026-01-30 00:00");
        assert_eq!(first(Days::WorkdayNear(1), "2026-07-02 00:00"), "2026-08-03 00:00");
        assert_eq!(first(Days::WorkdayNear(31), "2026-05-01 00:00"), "2026-05-29 00:00");
    }

    #[test]
    fn rare_days_come_and_impossible_ones_do_not() {
        let february = |day: u8| cron(1, 1, Days::OfMonth(1 << day), 1 << 2, "Europe/Paris");
        assert_eq!(after(&february(29), "2096-03-01 00:00", 1), ["2104-02-28 23:00"]);
        assert_eq!(february(30).next_after(0), None);
        for time in [crate::time::MAX_TIME, Time::MAX, Time::MIN] {
            assert_eq!(february(29).next_after(time), None);
        }
    }

    #[test]
    fn the_search_finds_what_trying_each_second_does() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        for _ in 0..100 {
            let mut set = |end: u8| (0..3).fold(0, |set, _| set | 1 << random.random_range(0..end));
            let (seconds, minutes, hours) = (set(60), set(60), set(24));
            let cron = Cron { seconds, minutes, hours, days: Days::OfMonth(ALL), months: ALL, zone: TimeZone::UTC };
            let fits = |second: &i64| {
                let shows = |set, unit: i64, end| has(set, second.div_euclid(unit).rem_euclid(end) as i8);
                shows(seconds, 1, 60) && shows(minutes, 60, 60) && shows(hours, 3_600, 24)
            };
            let mut second = random.random_range(-1_000_000..1_000_000);
            for _ in 0..12 {
                let next = (second + 1..).find(fits);
                assert_eq!(cron.next_after(second), next);
                second = next.unwrap();
            }
        }
    }
}
