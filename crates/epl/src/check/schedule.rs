//! Times by the calendar.

use std::ops::RangeInclusive;
use std::sync::Arc;

use throng_model::calendar::{self, Cron, Days, Period, Schedule, TimeZone};
use throng_model::{Type, Value};

use super::Outcome;
use super::function::count_arguments;
use super::scope::Scope;
use crate::ast::{CronField, CronPart};
use crate::{Diagnostic, ast};

impl Scope<'_, '_> {
    pub fn cron(&mut self, cron: &ast::Cron) -> Outcome<Schedule> {
        let [minutes, hours, of_month, months, of_week, rest @ ..] = &cron.fields[..] else {
            return Err(Diagnostic::error(
                cron.span,
                format!("a schedule has 5 to 7 fields, not {}", cron.fields.len()),
            )
            .with_help("they are minute, hour, day of the month, month, day of the week, second and time zone"));
        };
        if let Some(finer) = rest.get(2) {
            return Err(Diagnostic::unsupported(finer.span, "a schedule's field of milliseconds"));
        }
        let schedule = Schedule::Cron(Arc::new(Cron {
            minutes: self.cron_set(minutes, &MINUTE)?,
            hours: self.cron_set(hours, &HOUR)?,
            days: self.cron_days(of_month, of_week)?,
            months: self.cron_set(months, &MONTH)?,
            seconds: rest.first().map_or(Ok(1), |seconds| self.cron_set(seconds, &SECOND))?,
            zone: match rest.get(1).map(|zone| (&zone.parts[..], zone.span)) {
                None | Some(([CronPart::Any], _)) => TimeZone::UTC,
                Some(([CronPart::One(name)], _)) => self.named_zone(name)?,
                Some((_, span)) => return Err(Diagnostic::error(span, "expected the name of a time zone")),
            },
        }));
        if schedule.next_after(0).is_none() {
            self.checker.diagnostics.push(Diagnostic::warning(cron.span, "no date fits this schedule"));
        }
        Ok(schedule)
    }

    /// The boundaries of `#calendar_batch('day', 'America/New_York')`.
    pub fn calendar(&mut self, call: &ast::Call) -> Outcome<Schedule> {
        count_arguments(&format!("#{}", call.name.text), call.name.span, call.arguments.len(), 1..=2)?;
        let name = self.constant_text(&call.arguments[0])?;
        let Some(&(_, period)) = PERIODS.iter().find(|(known, _)| known.eq_ignore_ascii_case(&name)) else {
            return Err(Diagnostic::error(call.arguments[0].span, format!("unknown calendar period `{name}`"))
                .with_choices(&name, PERIODS.iter().map(|(known, _)| *known)));
        };
        let zone = call.arguments.get(1).map_or(Ok(TimeZone::UTC), |name| self.named_zone(name))?;
        Ok(Schedule::starts_of(period, zone))
    }

    fn named_zone(&mut self, name: &ast::Expr) -> Outcome<TimeZone> {
        let text = self.constant_text(name)?;
        calendar::zone(&text).ok_or_else(|| {
            Diagnostic::error(name.span, format!("unknown time zone `{text}`"))
                .with_help("zones have their IANA names, such as 'America/New_York' and 'UTC'")
        })
    }

    fn cron_days(&mut self, of_month: &CronField, of_week: &CronField) -> Outcome<Days> {
        Ok(match (&of_month.parts[..], &of_week.parts[..]) {
            ([CronPart::Last(None)], [CronPart::Any]) => Days::Last,
            ([CronPart::Weekday(None)], [CronPart::Any]) => Days::WorkdayNear(*DAY.values.end()),
            ([CronPart::Weekday(Some(day))], [CronPart::Any]) => Days::WorkdayNear(self.cron_value(day, &DAY)?),
            (_, [CronPart::Any]) => Days::OfMonth(self.cron_set(of_month, &DAY)?),
            ([CronPart::Any], [CronPart::Last(None)]) => Days::OfWeek(1 << WEEKDAY.values.end()),
            ([CronPart::Any], [CronPart::Last(Some(day))]) => Days::LastOfWeek(self.cron_value(day, &WEEKDAY)?),
            ([CronPart::Any], _) => Days::OfWeek(self.cron_set(of_week, &WEEKDAY)?),
            _ => {
                let message = "a schedule names days of the month or days of the week, not both";
                return Err(Diagnostic::error(of_week.span, message).with_help("write `*` for one of them"));
            }
        })
    }

    fn cron_set(&mut self, field: &CronField, unit: &Unit) -> Outcome<u64> {
        let error = |message: &str| Err(Diagnostic::error(field.span, message));
        let mut set = 0;
        for part in &field.parts {
            let (values, step) = match part {
                CronPart::Any => (unit.values.clone(), 1),
                CronPart::One(value) => self.cron_value(value, unit).map(|value| (value..=value, 1))?,
                CronPart::Range(ends) => (self.cron_value(&ends[0], unit)?..=self.cron_value(&ends[1], unit)?, 1),
                CronPart::Multiples(step) => match self.constant(step, &Type::Long)? {
                    Value::Int(step @ 1..) => (unit.values.clone(), step),
                    _ => return error("the number after `*/` must be at least 1"),
                },
                CronPart::Last(_) | CronPart::Weekday(_) => {
                    return error(
                        "`last`, `lastweekday` and `15 weekday` stand alone as the day of the month, and `last` and \
                         `5 last` as the day of the week",
                    );
                }
            };
            if values.is_empty() {
                return error("a range must go from low to high");
            }
            set = values.filter(|value| i64::from(*value) % step == 0).fold(set, |set, value| set | 1 << value);
        }
        if set == 0 { error(&format!("no {} fits this", unit.name)) } else { Ok(set) }
    }

    fn cron_value(&mut self, value: &ast::Expr, Unit { name, values }: &Unit) -> Outcome<i8> {
        let number = if let Value::Int(n) = self.constant(value, &Type::Long)? { i8::try_from(n).ok() } else { None };
        number.filter(|number| values.contains(number)).ok_or_else(|| {
            let message = format!("the {name} must lie between {} and {}", values.start(), values.end());
            Diagnostic::error(value.span, message)
        })
    }
}

struct Unit {
    name: &'static str,
    values: RangeInclusive<i8>,
}

const SECOND: Unit = Unit { name: "second", values: 0..=59 };
const MINUTE: Unit = Unit { name: "minute", values: 0..=59 };
const HOUR: Unit = Unit { name: "hour", values: 0..=23 };
const DAY: Unit = Unit { name: "day of the month", values: 1..=31 };
const MONTH: Unit = Unit { name: "month", values: 1..=12 };
const WEEKDAY: Unit = Unit { name: "day of the week", values: 0..=6 };

const PERIODS: &[(&str, Period)] = &[
    ("hour", Period::Hour),
    ("day", Period::Day),
    ("week", Period::Week),
    ("month", Period::Month),
    ("year", Period::Year),
];
