//! Finds an input's format, and a table's delimiter, header and conventions, from its first lines.

use std::cmp::Reverse;

use super::split::{Cell, Split, Splitter};
use super::{BAD_QUOTE, Fill, Layout, date};
use crate::Cause;
use crate::batch::{Context, Target};
use crate::blocks::split_line;
use crate::columns::{self, Binding, Unbound};
use crate::error::{Fault, quoted};
use crate::json::Origin;
use crate::scalar::{self, Decimal};
use crate::time::{Stamp, TimeFormat, is_time_of_day};

pub(crate) enum Format {
    Table(Layout),
    Json(Origin),
}

pub(crate) struct Sniffed {
    pub format: Format,
    /// The bytes and the lines above the first row of data.
    pub skip: (usize, u64),
    pub notes: Vec<String>,
}

/// One line, split in one way.
struct Row<'a> {
    line: u64,
    /// Where it starts and ends in the text.
    span: (usize, usize),
    delimiter: u8,
    cells: Vec<Cell<'a>>,
}

/// None if more text is needed. That is never so once a row of data has come, or the input has `ended`.
pub(crate) fn sniff(text: &str, ended: bool, context: &Context) -> Result<Option<Sniffed>, Fault> {
    let mut delimiters = DELIMITERS.to_vec();
    let mut seen: Vec<Row> = Vec::new();
    let mut header: Option<(Row, Binding)> = None;
    let mut titles = Vec::new();
    let (mut rest, mut line) = (text, 0);
    while !rest.is_empty() && titles.len() < MAX_TITLE_LINES {
        let (content, after) = split_line(rest);
        let span = (text.len() - rest.len(), text.len() - after.len());
        (rest, line) = (after, line + 1);
        if content.trim().is_empty() {
            continue;
        } else if let Some(delimiter) = declared_delimiter(content) {
            delimiters = vec![delimiter];
            continue;
        } else if header.is_none() && is_json(content) {
            return Ok(Some(Sniffed { format: Format::Json(Origin::Lines), skip: (0, 0), notes: Vec::new() }));
        }
        titles.push((line, content));
        let split = |delimiter| Row::new(text, span, line, delimiter);
        let mut ways: Vec<_> = delimiters.iter().filter_map(|&delimiter| split(delimiter)).collect();
        ways.sort_by_key(|row| Reverse(row.cells.len()));
        let Some(widest) = ways.first().and_then(|row| split(row.delimiter)) else { continue };
        seen.push(widest);
        let Ok(target) = context.table_target() else { continue };

        if let Some((names, binding)) = &header
            && split(names.delimiter).is_some_and(|row| row.is_data(binding, context))
        {
            break;
        }
        let bound = ways.into_iter().find_map(|row| Some((row.bind(target, context).ok()?, row)));
        match (bound, &header) {
            (Some((binding, row)), None) if !row.is_header() => {
                return layout(text, row, binding, &titles, target, context).map(Some);
            }
            (Some((binding, row)), None) => header = Some((row, binding)),
            // A title may name a time too, and a row of group names fits column numbers as well as the header under it.
            (Some((binding, row)), Some((best, known)))
                if row.is_header() && (binding.fields.len(), row.named()) > (known.fields.len(), best.named()) =>
            {
                header = Some((row, binding));
            }
            _ => {}
        }
        if rest.is_empty() && !ended {
            return Ok(None);
        }
    }
    let undecided = !ended && titles.len() < MAX_TITLE_LINES;
    match header {
        Some((row, _)) if undecided && seen.last().is_some_and(|last| last.line == row.line) => Ok(None),
        Some((row, binding)) => layout(text, row, binding, &titles, context.table_target()?, context).map(Some),
        None if undecided => Ok(None),
        None if let ([], [(line, content), ..]) = (&seen[..], &titles[..]) => {
            let why =
                format!("{BAD_QUOTE}, or there is no comma, semicolon, tab or pipe after it: {}", quoted(content));
            Err(Cause::Columns(why).at(*line))
        }
        None => Err(explain(&seen, context)),
    }
}

impl<'a> Row<'a> {
    fn new(text: &'a str, span: (usize, usize), line: u64, delimiter: u8) -> Option<Self> {
        let mut splitter = Splitter::new(delimiter);
        let Split::Row { bytes, .. } = splitter.split(&text[span.0..]) else { return None };
        Some(Row { line, span: (span.0, span.0 + bytes), delimiter, cells: splitter.cells })
    }

    fn names(&self) -> Vec<&'a str> {
        self.cells.iter().map(|cell| cell.trimmed()).collect()
    }

    fn named(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trimmed().is_empty()).count()
    }

    /// A header has no numbers or times, unless a usual name shows it for one, or pandas numbered its columns from 0.
    fn is_header(&self) -> bool {
        let is_value = |name: &&str| TimeFormat::Usual(None).parse(name).is_ok();
        let names = self.names();
        let values = names.iter().copied().filter(is_value).count();
        let is_usual =
            |name: &&str| ["ts", "timestamp", "lat", "latitude"].iter().any(|usual| name.eq_ignore_ascii_case(usual));
        values == 0
            || names.iter().any(is_usual)
            || names.len() > 2 && names.iter().enumerate().all(|(place, name)| name.parse() == Ok(place))
    }

    fn is_data(&self, binding: &Binding, context: &Context) -> bool {
        let time = self.cells.get(binding.time).map_or("", |cell| cell.trimmed());
        binding.date.is_some() && time.starts_with(|c: char| c.is_ascii_digit())
            || is_time_of_day(time)
            || context.time_format.parse(time).is_ok()
    }

    fn bind(&self, target: &Target, context: &Context) -> Result<Binding, Unbound> {
        let names = if self.is_header() { self.names() } else { vec![""; self.cells.len()] };
        columns::bind(&names, target, &context.options.columns, false)
    }
}

/// `first` is the header, or else the first row of data.
fn layout(
    text: &str,
    first: Row,
    binding: Binding,
    titles: &[(u64, &str)],
    target: &Target,
    context: &Context,
) -> Result<Sniffed, Fault> {
    let (fields, mut notes) = (&binding.fields, binding.notes.clone());
    let header = if first.is_header() { first.names() } else { Vec::new() };
    let start = if header.is_empty() { first.span.0 } else { first.span.1 };
    let skip = (start, crate::blocks::count_line_ends(&text[..start]) as u64);
    let sample = sample(&text[start..], first.delimiter);
    let column = |column: usize| {
        sample.iter().filter_map(move |row| row.get(column)).map(|cell| cell.trimmed()).filter(|cell| !cell.is_empty())
    };

    match titles.iter().take_while(|(line, _)| *line < first.line).count() {
        0 => {}
        count => notes.push(format!("passed over {count} line(s) above the table, from {}", quoted(titles[0].1))),
    }
    let columns = &context.options.columns.0;
    if !header.is_empty() && !columns.is_empty() && columns.iter().all(|(_, column)| column.parse::<usize>().is_ok()) {
        notes.push(format!("line {} is taken as the header", first.line));
    }
    let absent = target.schema.field_names().enumerate().filter(|&(field, _)| {
        Some(field) != target.ts && target.id.is_none() && fields.iter().all(|&(filled, _)| filled != field)
    });
    notes.extend(absent.map(|(_, name)| format!("no column for {name}, so it is null; give one with --columns")));

    let width = match header.iter().rposition(|name| !name.is_empty()) {
        Some(last) => last + 1..=header.len(),
        None => commonest(sample.iter().map(Vec::len)).map_or(1..=1, |width| width..=width),
    };
    let time_format = context.time_format.or_unit(binding.unit);
    let (date, time) = date::find(&binding, &time_format, &header, *width.end(), column, &mut notes)?;
    let time_format = match time_format {
        TimeFormat::Usual(None) if date.is_none() => numbers_as_dates(&column(time).collect::<Vec<_>>(), &mut notes)?,
        format => format,
    };

    let is_degrees = |field: usize| matches!(&*target.schema.fields[field].name, "lat" | "lon") && target.fix.is_some();
    let numbers = fields.iter().filter(|&&(field, _)| target.schema.fields[field].ty.is_numeric());
    let shown = numbers.flat_map(|&(_, place)| column(place)).filter_map(scalar::decimal_shown);
    let decimal = match commonest(shown.map(|decimal| decimal == Decimal::Comma)) {
        Some(true) => Decimal::Comma,
        Some(false) => Decimal::Point,
        None => Decimal::Unknown,
    };
    let fill = |(field, column): (usize, usize)| {
        let decimal = if is_degrees(field) { Decimal::Either } else { decimal };
        Fill { field, column, ty: target.schema.fields[field].ty.clone(), decimal }
    };
    let layout = Layout {
        delimiter: first.delimiter,
        quotes_mean_text: !header.is_empty() && !first.cells[time].quoted,
        header: header.into_iter().map(str::to_owned).collect(),
        fields: fields.iter().copied().map(fill).collect(),
        width,
        time,
        date,
        time_format,
    };
    Ok(Sniffed { format: Format::Table(layout), skip, notes })
}

pub(crate) fn sample(mut text: &str, delimiter: u8) -> Vec<Vec<Cell<'_>>> {
    let mut splitter = Splitter::new(delimiter);
    let mut rows = Vec::new();
    for _ in 0..SAMPLE_ROWS {
        text = match splitter.split(text) {
            Split::Row { bytes, .. } => {
                rows.extend(
                    splitter.cells.iter().any(|cell| !cell.trimmed().is_empty()).then(|| splitter.cells.clone()),
                );
                &text[bytes..]
            }
            _ => split_line(text).1,
        };
    }
    rows
}

/// Catches the numbers that are not counts since the epoch: `20240131130509`, and a spreadsheet's `45322.54`.
fn numbers_as_dates(times: &[&str], notes: &mut Vec<String>) -> Result<TimeFormat, Fault> {
    let numbers: Vec<_> =
        times.iter().filter_map(|&time| Some((time, scalar::double(time, Decimal::Either)?))).collect();
    let Some(&(first, _)) = numbers.first().filter(|_| numbers.len() * 2 >= times.len()) else {
        return Ok(TimeFormat::Usual(None));
    };
    for (digits, layout) in [(14, "%Y%m%d%H%M%S"), (12, "%Y%m%d%H%M"), (8, "%Y%m%d")] {
        let format = TimeFormat::Layout(layout.to_owned());
        let fits = |time| matches!(format.parse(time), Ok(Stamp::At(time)) if (0..YEAR_2100).contains(&time));
        let dates = numbers.iter().filter(|(time, _)| time.len() == digits && fits(time)).count();
        if dates * 10 >= numbers.len() * 9 {
            notes.push(format!("times such as {} are read as {layout}; else pass --time-format", quoted(first)));
            return Ok(format);
        }
    }
    let fractions = numbers.iter().any(|(_, number)| number.fract() != 0.0);
    if fractions && numbers.iter().all(|(_, number)| SPREADSHEET_DAYS.contains(number)) {
        return Err(Cause::AmbiguousNumber(quoted(first)).into());
    }
    if first.contains(['e', 'E']) {
        notes.push(format!("times such as {} may have been rounded by a spreadsheet", quoted(first)));
    }
    Ok(TimeFormat::Usual(None))
}

/// Why no line gave the needed columns, told of the line that is most likely the top of the table.
fn explain(seen: &[Row], context: &Context) -> Fault {
    let shape = |row: &Row| (row.cells.len(), row.delimiter);
    let Some(usual) = commonest(seen.iter().map(shape)) else { return Cause::Empty.into() };
    let target = match context.table_target() {
        Ok(target) => target,
        Err(cause) => return cause.into(),
    };
    let top = seen.iter().take_while(|row| row.is_header() || shape(row) != usual).filter(|row| row.is_header());
    let header = top.filter(|row| row.named() * 2 > usual.0).min_by_key(|row| Reverse(row.named()));
    let row = header.or(seen.iter().find(|row| shape(row) == usual)).unwrap_or(&seen[0]);
    let message = match row.bind(target, context) {
        Err(Unbound::Refused(message)) => message,
        Err(Unbound::Missing(message)) if row.is_header() && row.cells.len() == 1 => {
            format!("there is no comma, semicolon, tab or pipe between columns: {message}")
        }
        Err(Unbound::Missing(message)) if row.is_header() => message,
        _ => {
            let required = target.schema.field_names().enumerate().filter(|&(field, _)| target.requires(field));
            let example: String = required.map(|(_, name)| format!(",{name}=N")).collect();
            let (count, cells) = (row.cells.len(), columns::list(&row.names()));
            format!(
                "there is no header; give columns by number, from 1 to {count}, with --columns ts=N{example}; found {cells}"
            )
        }
    };
    Cause::Columns(message).at(row.line)
}

/// The greatest, among equally common ones.
pub(crate) fn commonest<T: Ord + Copy>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values.chunk_by(PartialEq::eq).max_by_key(|run| run.len()).map(|run| run[0])
}

/// A spreadsheet's `sep=;`.
pub(crate) fn declared_delimiter(line: &str) -> Option<u8> {
    match line.trim_matches('"').as_bytes() {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter] => Some(*delimiter),
        _ => None,
    }
}

/// A GUID in braces may start a table's row too.
fn is_json(line: &str) -> bool {
    line.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with(['"', '\'', '}']))
}

/// The comma comes last, and so loses ties, because it may be the decimal mark.
pub(crate) const DELIMITERS: [u8; 4] = *b"\t;|,";

/// Lines that are not blank above a table's first row. Loggers and agencies write a few dozen.
const MAX_TITLE_LINES: usize = 200;

/// Enough rows to outvote the bad ones.
const SAMPLE_ROWS: usize = 200;

const YEAR_2100: i64 = 4_102_444_800_000;

/// From 1982 to 2064.
const SPREADSHEET_DAYS: std::ops::Range<f64> = 30_000.0..60_000.0;
