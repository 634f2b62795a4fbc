//! What the functions of dates and times take and give.

use throng_model::Type::{self, Bool, Double, Int, Long, String as Text};
use throng_model::{Value, calendar};

use super::Outcome;
use super::function::count_arguments;
use super::scope::{Scope, Typed};
use super::signature::{Refusal, Signature, known_text};
use crate::DateField::{self, *};
use crate::DateFunction::{self, *};
use crate::ast::{self, ExprKind, Unit};
use crate::{Arithmetic, Comparison, Diagnostic, Expr, Function, Math, Op, Span, TimeLayout};

/// Those that take lengths of time, which no signature describes.
pub const METHODS: [&str; 5] = ["after", "before", "coincides", "minus", "plus"];

pub fn signatures() -> Vec<Signature> {
    let getters = [
        ("getDayOfMonth", Day),
        ("getDayOfWeek", DayOfWeek),
        ("getDayOfYear", DayOfYear),
        ("getEra", Era),
        ("getHourOfDay", Hour),
        ("getMillisOfSecond", Millisecond),
        ("getMinuteOfHour", Minute),
        ("getMonthOfYear", Month),
        ("getSecondOfMinute", Second),
        ("getWeekyear", Week),
        ("getYear", Year),
    ];
    // The field of each is a stand-in, which `name_field` replaces.
    let by_field = [
        ("get", &[Long, Text][..], Int, Get(Year)),
        ("roundCeiling", &[Long, Text], Long, RoundCeiling(Year)),
        ("roundFloor", &[Long, Text], Long, RoundFloor(Year)),
        ("roundHalf", &[Long, Text], Long, RoundHalf(Year)),
        ("set", &[Long, Text, Long], Long, Set(Year)),
        ("withMax", &[Long, Text], Long, WithMax(Year)),
        ("withMin", &[Long, Text], Long, WithMin(Year)),
    ];
    let mut methods = vec![
        Signature::new("between", &[Long, Long, Long], Bool, op(Between)),
        Signature::new("between", &[Long, Long, Long, Bool, Bool], Bool, op(Between)),
        Signature::new("format", &[Long], Text, op(Format)).prepared(|_, operands| {
            operands.extend([text("M/d/yy, h:mm a"), text(UTC)]);
            Ok(())
        }),
        Signature::new("toMillisec", &[Long], Long, Op::Cast(Long)),
    ];
    methods.extend(getters.into_iter().flat_map(|(name, field)| zoned(name, &[Long], Int, Get(field))));
    for (name, parameters, result, function) in by_field {
        let [plain, zoned] = zoned(name, parameters, result, function);
        methods.push(plain.prepared(|op, operands| in_utc(op, operands).and_then(|()| name_field(op, operands))));
        methods.push(zoned.prepared(|op, operands| check(op, operands).and_then(|()| name_field(op, operands))));
    }
    methods.extend(zoned("format", &[Long, Text], Text, Format));
    methods.extend(zoned("withDate", &[Long, Long, Long, Long], Long, WithDate));
    methods.extend(zoned("withTime", &[Long, Long, Long, Long, Long], Long, WithTime));
    let of_sql =
        [("year", Year), ("month", MonthNumber), ("day", Day), ("hour", Hour), ("minute", Minute), ("second", Second)];
    let mut all: Vec<_> = methods.into_iter().map(Signature::method).collect();
    all.extend(of_sql.into_iter().flat_map(|(name, field)| zoned(name, &[Long], Int, Get(field))));
    all.push(Signature::new("parse_time", &[Text], Long, op(Parse)).prepared(|_, operands| {
        operands.extend([text("iso"), text(UTC)]);
        Ok(())
    }));
    all.extend(zoned("parse_time", &[Text, Text], Long, Parse));
    all
}

impl Scope<'_, '_> {
    /// Nothing unless the method is one of [`METHODS`].
    pub fn time_method(&mut self, time: &Expr, call: &ast::Call, span: Span) -> Outcome<Option<Typed>> {
        let (name, arguments) = (&call.name.text, &call.arguments[..]);
        let count = |wanted| count_arguments(name, span, arguments.len(), wanted);
        let lower = name.to_ascii_lowercase();
        Ok(Some(match lower.as_str() {
            "plus" | "minus" => {
                count(1..=2)?;
                self.shift(time, &arguments[0], if lower == "plus" { 1 } else { -1 }, arguments.get(1))?
            }
            "after" | "before" => {
                count(1..=3)?;
                let mut sides = vec![time.clone(), self.expr_of(&arguments[0], &Long)?];
                if lower == "before" {
                    sides.reverse();
                }
                if arguments.len() == 1 {
                    return Ok(Some(self.call(Op::Compare(Comparison::Greater), sides, Bool)));
                }
                let mut operands = vec![self.compute(Arithmetic::Subtract, sides, Long)];
                for bound in &arguments[1..] {
                    operands.push(self.length_in_millis(bound)?);
                }
                let test = if arguments.len() == 2 { Op::Compare(Comparison::GreaterOrEqual) } else { op(Between) };
                self.call(test, operands, Bool)
            }
            "coincides" => {
                count(1..=2)?;
                let sides = vec![time.clone(), self.expr_of(&arguments[0], &Long)?];
                let Some(most) = arguments.get(1) else {
                    return Ok(Some(self.call(Op::Compare(Comparison::Equal), sides, Bool)));
                };
                let gap = self.call(Op::Math(Math::Abs), vec![self.compute(Arithmetic::Subtract, sides, Long)], Long);
                let most = self.length_in_millis(most)?;
                self.call(Op::Compare(Comparison::LessOrEqual), vec![gap.expr, most], Bool)
            }
            _ if LEFT_OUT.contains(&lower.as_str()) => {
                return Err(Diagnostic::unsupported(call.name.span, &format!("the method `{name}`"))
                    .with_help("a time is one moment, as a number of milliseconds"));
            }
            _ => return Ok(None),
        }))
    }

    /// Months and days go by the calendar, and the smaller units by the clock.
    fn shift(&mut self, time: &Expr, length: &ast::Expr, sign: i64, zone: Option<&ast::Expr>) -> Outcome<Typed> {
        let double = |x: i64| Expr::Const(Value::Float(x as f64));
        let mut amounts = Vec::new();
        if let ExprKind::Period(parts) = &length.kind {
            for (amount, unit) in parts {
                amounts.push(match *unit {
                    Unit::Months(months) => (0, self.expr_of(amount, &Long)?, months),
                    Unit::Millis(millis) if millis % DAY == 0 => (1, self.number(amount)?.expr, millis / DAY),
                    Unit::Millis(millis) => (2, self.number(amount)?.expr, millis),
                });
            }
        } else {
            amounts.push((2, self.length_in_millis(length)?, 1));
        }
        let mut sums = [0; 3].map(double);
        for (place, amount, factor) in amounts {
            let amount = self.call(Op::Cast(Double), vec![amount], Double).expr;
            let part = self.compute(Arithmetic::Multiply, vec![amount, double(sign * factor)], Double);
            let so_far = std::mem::replace(&mut sums[place], double(0));
            sums[place] = self.compute(Arithmetic::Add, vec![so_far, part], Double);
        }
        let mut operands: Vec<_> = [time.clone()].into_iter().chain(sums).collect();
        operands.push(zone.map_or(Ok(text(UTC)), |zone| self.expr_of(zone, &Text))?);
        let place = zone.unwrap_or(length).span;
        check(&mut op(Plus), &mut operands).map_err(|(_, cause)| Diagnostic::error(place, cause))?;
        Ok(self.call(op(Plus), operands, Long))
    }

    /// These methods take a plain number for milliseconds, though a length of time is a number of seconds.
    fn length_in_millis(&mut self, length: &ast::Expr) -> Outcome<Expr> {
        if !self.is_in_seconds(length) {
            let number = self.number(length)?;
            return Ok(self.call(Op::Cast(Long), vec![number.expr], Long).expr);
        }
        let factors = vec![self.expr_of(length, &Double)?, Expr::Const(Value::Float(1e3))];
        Ok(self.call(Op::Math(Math::Round), vec![self.compute(Arithmetic::Multiply, factors, Double)], Long).expr)
    }

    fn compute(&self, arithmetic: Arithmetic, operands: Vec<Expr>, ty: Type) -> Expr {
        self.call(Op::Arithmetic(arithmetic, ty.clone()), operands, ty).expr
    }
}

fn op(function: DateFunction) -> Op {
    Op::Function(Function::Date(function))
}

fn text(text: &str) -> Expr {
    Expr::Const(text.into())
}

/// Without a zone's name as a last argument, and with one.
fn zoned(name: &'static str, parameters: &[Type], result: Type, function: DateFunction) -> [Signature; 2] {
    [
        Signature::new(name, parameters, result.clone(), op(function)).prepared(in_utc),
        Signature::new(name, &[parameters, &[Text]].concat(), result, op(function)).prepared(check),
    ]
}

fn in_utc(op: &mut Op, operands: &mut Vec<Expr>) -> Result<(), Refusal> {
    operands.push(text(UTC));
    check(op, operands)
}

/// Refuses a constant zone or pattern that would give null for every event.
#[expect(clippy::ptr_arg, reason = "it must be a `Prepare`")]
fn check(op: &mut Op, operands: &mut Vec<Expr>) -> Result<(), Refusal> {
    let last = operands.len() - 1;
    if let Some(name) = known_text(operands, last).filter(|name| calendar::zone(name).is_none()) {
        return Err((last, format!("unknown time zone `{name}`; write one like 'Europe/Paris'")));
    }
    let layout = match op {
        Op::Function(Function::Date(Format)) => TimeLayout::for_writing,
        Op::Function(Function::Date(Parse)) => TimeLayout::for_reading,
        _ => return Ok(()),
    };
    known_text(operands, 1).map(layout).transpose().map(drop).map_err(|cause| (1, cause))
}

/// Moves the field from the operands into the operator.
fn name_field(op: &mut Op, operands: &mut Vec<Expr>) -> Result<(), Refusal> {
    let Op::Function(Function::Date(function)) = op else { return Ok(()) };
    let (field, choices) = match function {
        Get(field) | RoundCeiling(field) | RoundFloor(field) | RoundHalf(field) | Set(field) => (field, FIELDS),
        WithMax(field) | WithMin(field) => (field, &FIELDS[2..]),
        _ => return Ok(()),
    };
    let name = known_text(operands, 1).unwrap_or_default().to_ascii_lowercase();
    let name = match name.strip_suffix('s').unwrap_or(&name) {
        "min" => "minute",
        "sec" => "second",
        "msec" => "millisecond",
        name => name,
    };
    (_, *field) = *choices.iter().find(|(known, _)| *known == name).ok_or_else(|| {
        let choices: Vec<_> = choices.iter().map(|(name, _)| format!("'{name}'")).collect();
        (1, format!("this must be one of the constants {}", choices.join(", ")))
    })?;
    operands.remove(1);
    Ok(())
}

const UTC: &str = "UTC";

const DAY: i64 = 86_400_000;

/// The first two have no least and greatest value.
const FIELDS: &[(&str, DateField)] = &[
    ("year", Year),
    ("week", Week),
    ("month", Month),
    ("day", Day),
    ("hour", Hour),
    ("minute", Minute),
    ("second", Second),
    ("millisecond", Millisecond),
];

/// Esper's methods for events that last, and for Java's classes of dates.
const LEFT_OUT: &[&str] = &[
    "during",
    "finishedby",
    "finishes",
    "includes",
    "meets",
    "metby",
    "overlappedby",
    "overlaps",
    "startedby",
    "starts",
    "tocalendar",
    "todate",
];
