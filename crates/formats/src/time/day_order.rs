use crate::Cause;
use crate::error::{Fault, quoted};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DayOrder {
    DayFirst,
    MonthFirst,
}

/// The first date of each kind in some input, with its line.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sightings {
    pub day_first: Option<(u64, String)>,
    pub month_first: Option<(u64, String)>,
    /// A date that was read by guess, because the order was not known.
    pub ambiguous: Option<(u64, String)>,
}

impl Sightings {
    /// Adds those of a later block. Dates in both orders are an error, as either kind may be the wrong one.
    pub fn append(&mut self, later: &Sightings, lines_before: u64) -> Result<(), Fault> {
        let keep_first = |known: &mut Option<(u64, String)>, later: &Option<(u64, String)>| {
            if known.is_none() {
                *known = later.clone().map(|(line, text)| (line + lines_before, text));
            }
        };
        keep_first(&mut self.day_first, &later.day_first);
        keep_first(&mut self.month_first, &later.month_first);
        keep_first(&mut self.ambiguous, &later.ambiguous);
        let (Some(a), Some(b)) = (&self.day_first, &self.month_first) else { return Ok(()) };
        let ((other_line, other), (line, value)) = (a.min(b), a.max(b));
        Err(Cause::MixedDates {
            value: quoted(value).into(),
            other: quoted(other).into(),
            other_place: "line",
            other_line: *other_line,
        }
        .at(*line))
    }

    pub fn order(&self) -> Option<DayOrder> {
        let day_first = self.day_first.as_ref().map(|_| DayOrder::DayFirst);
        day_first.or(self.month_first.as_ref().map(|_| DayOrder::MonthFirst))
    }

    /// The error to give if no more dates will come.
    pub fn doubt(&self) -> Option<Fault> {
        let (line, value) = self.ambiguous.as_ref().filter(|_| self.order().is_none())?;
        let (day_first, month_first) = (layout(value, ["%d", "%m"]).into(), layout(value, ["%m", "%d"]).into());
        Some(Cause::AmbiguousDate { value: quoted(value).into(), day_first, month_first }.at(*line))
    }
}

/// The strftime layout of a date that is all numbers, so that the user need only copy it.
fn layout(value: &str, [first, second]: [&str; 2]) -> String {
    let half_days = value.to_ascii_lowercase().contains("am") || value.to_ascii_lowercase().contains("pm");
    let mut specifiers = [first, second, "%Y", if half_days { "%I" } else { "%H" }, "%M", "%S", "%f"].into_iter();
    let mut layout = String::new();
    let mut rest = value;
    while let Some(c) = rest.chars().next() {
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        let (piece, length) = match c {
            '0'..='9' => match specifiers.next() {
                Some("%Y") if digits == 2 => ("%y", digits),
                specifier => (specifier.unwrap_or_default(), digits),
            },
            '+' | '-' if layout.contains("%M") => (if rest.contains(':') { "%:z" } else { "%z" }, rest.len()),
            'a' | 'A' | 'p' | 'P' if half_days && layout.contains("%M") => ("%p", rest.ceil_char_boundary(2)),
            _ if c.is_ascii_graphic() => (&rest[..1], 1),
            _ => (" ", c.len_utf8()),
        };
        layout.push_str(piece);
        rest = &rest[length..];
    }
    layout
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::{Stamp, TimeFormat};

    #[test]
    fn the_suggested_layout_reads_the_date() {
        let dates = ["08-02-2015 00:00:06", "1/2/24 3:04 PM", "01.02.2024", "01/02/2024T03:04:05.25-03:00"];
        for value in dates {
            let Ok(Stamp::Numeric { day_first: Some(expected), .. }) = TimeFormat::Usual(None).parse(value) else {
                panic!("{value} is not a numeric date")
            };
            assert_eq!(
                TimeFormat::Layout(layout(value, ["%d", "%m"])).parse(value),
                Ok(Stamp::At(expected)),
                "{value}"
            );
        }
    }
}
