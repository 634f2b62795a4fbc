use std::mem;
use std::sync::Arc;

use throng_model::report::{self, BadFix, REPORT_TYPE};
use throng_model::{Chunk, Column, Schema, Table, Text, Time, Type, Value};

use crate::blocks::{BLOCK_BYTES, MAX_LINE_BYTES};
use crate::error::{Fault, quoted};
use crate::feeds::{NO_ID, NO_POSITION, check_id, describe};
use crate::time::{DayOrder, Sightings, Stamp, TimeFormat};
use crate::{Cause, Effect, Options, Summary};

/// What one block of text holds, in the order of the input. Its line numbers count from the start of the block.
#[derive(Debug, Default)]
pub(crate) struct Batch {
    /// Clock lines are among the events, with the type [`CLOCK`].
    pub events: Chunk,
    /// Each event's line. Kept for streams only, whose rows may yet turn out late.
    pub event_lines: Vec<u64>,
    pub summary: Summary,
    pub dates: Sightings,
    /// Why the first JSON object without the needed keys could not be used.
    pub unbound: Option<String>,
    /// What stopped the parser.
    pub fault: Option<Fault>,
    pub lines: u64,
    /// The bytes at the end of the block that begin a row with an open quote.
    pub unfinished: usize,
}

/// What stays the same for a whole input.
#[derive(Clone)]
pub(crate) struct Context {
    pub targets: Vec<Target>,
    pub options: Options,
    pub time_format: TimeFormat,
    pub stream: bool,
    pub limits: Limits,
}

/// The sizes that must not change what is read. Tests make them small.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub block_bytes: usize,
    /// The most JSON that is looked at as a whole.
    pub record_bytes: usize,
    /// The most text that waits for a date to tell day from month, before the file is searched for one.
    pub unsettled_bytes: usize,
}

/// An event type, with the places of the fields that the reader fills or checks itself.
#[derive(Clone)]
pub(crate) struct Target {
    pub schema: Arc<Schema>,
    pub ts: Option<usize>,
    pub id: Option<usize>,
    pub fix: Option<[usize; 2]>,
}

/// Fills a batch row by row, and counts what is wrong. Tables and JSON lines share it, so they share their verdicts.
pub(crate) struct Builder<'a> {
    pub context: &'a Context,
    pub batch: Batch,
    /// The line on which the current row starts.
    pub line: u64,
    order: Option<DayOrder>,
    /// All null between rows.
    row: Vec<Value>,
    /// Counted only once the row is known to stay.
    unreadable: Vec<(usize, Text)>,
}

impl Context {
    pub fn new(schemas: &[Arc<Schema>], options: Options, stream: bool, limits: Limits) -> Result<Self, Cause> {
        let time_format = TimeFormat::new(options.time_format.as_deref())?;
        Ok(Context { targets: schemas.iter().map(Target::new).collect(), options, time_format, stream, limits })
    }

    pub fn table_target(&self) -> Result<&Target, Cause> {
        self.targets.get(self.options.table_type).ok_or(Cause::NoTableType)
    }

    /// Whether an object under this key may fill a field whole, so that its members are no columns.
    pub fn takes_whole(&self, key: &str) -> bool {
        let fields = self.targets.iter().flat_map(|target| &target.schema.fields);
        let mut objects = fields.filter(|field| matches!(field.ty, Type::Geometry | Type::Event(_)));
        objects.any(|field| self.options.columns.column(&field.name).unwrap_or(&field.name).eq_ignore_ascii_case(key))
    }
}

impl Default for Limits {
    /// A record's limit leaves it room within a line's. The other is little beside the memory for sorting.
    fn default() -> Self {
        Limits { block_bytes: BLOCK_BYTES, record_bytes: MAX_LINE_BYTES / 2, unsettled_bytes: 16 << 20 }
    }
}

impl Target {
    pub fn new(schema: &Arc<Schema>) -> Self {
        let of_report = |name| schema.position(name).filter(|_| schema.name == REPORT_TYPE);
        let degrees = |name| of_report(name).filter(|&field| schema.fields[field].ty.is_numeric());
        let fix = degrees("lat").zip(degrees("lon")).map(Into::into);
        Target { schema: schema.clone(), ts: schema.position("ts"), id: of_report("id"), fix }
    }

    pub fn requires(&self, field: usize) -> bool {
        self.id == Some(field) || self.fix.is_some_and(|fix| fix.contains(&field))
    }
}

impl<'a> Builder<'a> {
    pub fn new(context: &'a Context, order: Option<DayOrder>) -> Self {
        let mut batch = Batch::default();
        batch.events.tables = vec![Table::default(); context.targets.len()];
        let widest = context.targets.iter().map(|target| target.schema.fields.len()).max().unwrap_or(0);
        Builder { context, batch, line: 1, order, row: vec![Value::Null; widest], unreadable: Vec::new() }
    }

    #[inline]
    pub fn stopped(&self) -> bool {
        self.batch.fault.is_some()
    }

    #[cold]
    pub fn count(&mut self, effect: Effect, field: &str, cause: &'static str, example: impl FnOnce() -> String) {
        if self.stopped() {
            return;
        }
        self.batch.summary.count(effect, field, cause, self.line, example);
        if let Some(finding) = self.batch.summary.first_fault().filter(|_| self.context.options.strict) {
            self.batch.fault = Some(Cause::Strict(finding.describe()).at(self.line));
        }
    }

    pub fn skip(&mut self, cause: &'static str, example: &str) {
        self.count(Effect::Skipped, "", cause, || quoted(example));
    }

    /// The error is the cause to skip the row for.
    #[inline]
    pub fn time(&mut self, format: &TimeFormat, text: &str) -> Result<Time, &'static str> {
        match format.parse(text)? {
            Stamp::At(time) => {
                if time.abs() < SMALL_TIME && *format == TimeFormat::Usual(None) && text.parse::<f64>().is_ok() {
                    let cause = "time is a small number, read as seconds; for another unit pass --time-format ms";
                    self.count(Effect::Noted, "", cause, || quoted(text));
                }
                Ok(time)
            }
            Stamp::Numeric { day_first, month_first, short_year } => {
                if short_year {
                    let cause = "the last two digits of the date are read as its year; else pass --time-format";
                    self.count(Effect::Noted, "", cause, || quoted(text));
                }
                let dates = &mut self.batch.dates;
                let (time, sighting) = match (day_first, month_first, self.order) {
                    (Some(time), None, _) => (time, &mut dates.day_first),
                    (None, Some(time), _) => (time, &mut dates.month_first),
                    (Some(time), Some(other), None) if time != other => (time, &mut dates.ambiguous),
                    (_, time, Some(DayOrder::MonthFirst)) | (time, _, _) => return time.ok_or(crate::time::MISSING),
                };
                sighting.get_or_insert_with(|| (self.line, text.to_owned()));
                Ok(time)
            }
        }
    }

    /// Gives a field of the current row its value, or None if `text` could not be read.
    #[inline(always)]
    pub fn set(&mut self, field: usize, value: Option<Value>, text: &str) {
        match value {
            Some(value) => self.row[field] = value,
            None => self.set_unreadable(field, text),
        }
    }

    /// Like `set`, but the value is built in its place, which is much faster than moving it there.
    #[inline(always)]
    pub fn set_double(&mut self, field: usize, value: Option<f64>, text: &str) {
        match (&mut self.row[field], value) {
            (place @ Value::Null, Some(x)) => *place = Value::Float(x),
            (_, value) => self.set(field, value.map(Value::Float), text),
        }
    }

    #[cold]
    fn set_unreadable(&mut self, field: usize, text: &str) {
        self.unreadable.push((field, text.into()));
    }

    #[inline]
    pub fn set_ts(&mut self, target: &Target, time: Time) {
        let Some(field) = target.ts else { return };
        match &target.schema.fields[field].ty {
            Type::Long => self.row[field] = Value::Int(time),
            ty => {
                let mut digits = itoa::Buffer::new();
                let digits = digits.format(time);
                self.set(field, crate::scalar::parse(digits, ty, crate::scalar::Decimal::Point), digits);
            }
        }
    }

    /// Ends the current row, whose text starts `text`, and says whether it became an event.
    #[inline]
    pub fn commit(&mut self, ty: usize, time: Time, text: &str) -> bool {
        let target = &self.context.targets[ty];
        let verdict = self.check(target);
        if (verdict.is_err() || !self.unreadable.is_empty()) && !self.count_faults(target, verdict, text) {
            self.row.fill(Value::Null);
            return false;
        }
        let table = &mut self.batch.events.tables[ty];
        if table.columns.is_empty() {
            *table = Table::new(target.schema.fields.len());
        }
        for (column, value) in table.columns.iter_mut().zip(&mut self.row) {
            match (column, &*value) {
                (Column::Nulls(count), Value::Null) => *count += 1,
                // Moving a whole value just after its parts were stored stalls the processor.
                (Column::Floats(floats), &Value::Float(x)) => {
                    floats.push(x);
                    *value = Value::Null;
                }
                (Column::Ints(ints), &Value::Int(n)) => {
                    ints.push(n);
                    *value = Value::Null;
                }
                (column, _) => column.push(mem::take(value)),
            }
        }
        self.batch.summary.used += 1;
        self.push(ty as u32, time);
        true
    }

    #[inline]
    pub fn push(&mut self, ty: u32, time: Time) {
        self.batch.events.times.push(time);
        self.batch.events.types.push(ty);
        if self.context.stream {
            self.batch.event_lines.push(self.line);
        }
    }

    /// Sizes each column that holds values for so many rows in all, or for just those that it has.
    pub fn fit(&mut self, rows: usize) {
        fn fit<T>(values: &mut Vec<T>, rows: usize) {
            values.reserve_exact(rows.saturating_sub(values.len()));
            values.shrink_to(rows);
        }
        let events = &mut self.batch.events;
        fit(&mut events.times, rows);
        fit(&mut events.types, rows);
        for column in events.tables.iter_mut().flat_map(|table| &mut table.columns) {
            match column {
                Column::Nulls(_) => {}
                Column::Ints(values) => fit(values, rows),
                Column::Floats(values) => fit(values, rows),
                Column::Values(values) => fit(values, rows),
            }
        }
    }

    pub fn finish(mut self) -> Batch {
        self.fit(0);
        self.batch.lines = self.line - 1;
        self.batch
    }

    #[inline]
    fn check(&self, target: &Target) -> Result<(), &'static str> {
        match target.id.map(|id| &self.row[id]) {
            Some(Value::Null) => return Err(NO_ID),
            Some(Value::Text(id)) => check_id(id)?,
            _ => {}
        }
        let Some(fix) = target.fix else { return Ok(()) };
        let verdict = match fix.map(|field| self.row[field].as_f64()) {
            [Some(lat), Some(lon)] => report::check_fix(lat, lon),
            _ if self.unreadable.iter().any(|(field, _)| fix.contains(field)) => Err(BadFix::NotANumber),
            _ => return Err(NO_POSITION),
        };
        verdict.map_err(describe)
    }

    /// Says whether the row stays.
    #[cold]
    fn count_faults(&mut self, target: &Target, verdict: Result<(), &'static str>, text: &str) -> bool {
        let mut unreadable = mem::take(&mut self.unreadable);
        match verdict {
            Err(cause) => self.skip(cause, crate::blocks::split_line(text).0),
            Ok(()) => {
                for (field, text) in &unreadable {
                    let field = &target.schema.fields[*field];
                    self.count(Effect::Nulled, &field.name, expectation(&field.ty), || quoted(text));
                }
            }
        }
        unreadable.clear();
        self.unreadable = unreadable;
        verdict.is_ok() && !self.stopped()
    }
}

fn expectation(ty: &Type) -> &'static str {
    match ty {
        Type::Null => "is not null",
        Type::Bool => "is not true or false",
        Type::Int => "is not a whole number of 32 bits",
        Type::Long => "is not a whole number of 64 bits",
        Type::Double => "is not a number",
        Type::String => "is not text",
        Type::Geometry => "is not a shape in GeoJSON or WKT, with longitude before latitude",
        Type::Array(_) => "is not an array of the declared type",
        Type::Event(_) => "is not an object of the declared type",
    }
}

/// The type of a clock line.
pub(crate) const CLOCK: u32 = u32::MAX;

/// March 1973. Before it, the size of a number does not tell its unit.
const SMALL_TIME: Time = 100_000_000_000;
