use std::io::{self, BufWriter, Write};
use std::ops::Range;

use throng_model::{Schema, Time, Type, Value};

use super::json::{separated, write_value};

/// Writes events as CSV with a header, which [`Reader`](crate::Reader) reads back exactly.
pub struct ReportWriter<W: Write> {
    out: BufWriter<W>,
    types: Vec<Type>,
    ts: Option<usize>,
    /// What is yet to be written: at first, the header.
    line: Vec<u8>,
}

impl<W: Write> ReportWriter<W> {
    pub fn new(out: W, schema: &Schema) -> Self {
        let mut line = Vec::new();
        separated(&mut line, schema.field_names(), write_text);
        line.push(b'\n');
        let types = schema.fields.iter().map(|field| field.ty.clone()).collect();
        ReportWriter { out: BufWriter::new(out), types, ts: schema.position("ts"), line }
    }

    /// The row has the schema's fields in order. Any that it lacks at the end are null.
    pub fn write(&mut self, row: &[Value]) -> io::Result<()> {
        separated(&mut self.line, self.types.iter().enumerate(), |line, (field, ty)| match row.get(field) {
            Some(Value::Int(time)) if self.ts == Some(field) && !PLAIN_TIMES.contains(time) => {
                line.extend(itoa::Buffer::new().format(*time).bytes().chain(*b"ms"));
            }
            value => write_cell(line, ty, value.unwrap_or(&Value::Null)),
        });
        self.line.push(b'\n');
        let written = self.out.write_all(&self.line);
        self.line.clear();
        written
    }

    /// Flushes, and gives the writer back.
    pub fn finish(mut self) -> io::Result<W> {
        self.out.write_all(&self.line)?;
        self.out.flush()?;
        self.out.into_inner().map_err(io::IntoInnerError::into_error)
    }
}

pub(super) fn write_cell(out: &mut Vec<u8>, ty: &Type, value: &Value) {
    match value {
        Value::Null => {}
        Value::Text(text) => write_text(out, text),
        Value::Float(x) => out.extend(zmij::Buffer::new().format(*x).bytes()),
        Value::Row(_) | Value::Geometry(_) => {
            let mut json = Vec::new();
            write_value(&mut json, ty, value);
            write_text(out, &String::from_utf8_lossy(&json));
        }
        _ => write_value(out, ty, value),
    }
}

/// Quotes all text that a reader might trim, split, or take for null or a comment.
pub(super) fn write_text(out: &mut Vec<u8>, text: &str) {
    let is_guarded = needs_guard(text);
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.:/+@".contains(&byte);
    if !is_guarded && !text.is_empty() && text.bytes().all(is_plain) {
        out.extend_from_slice(text.as_bytes());
    } else {
        out.extend_from_slice(if is_guarded { b"\"'" } else { b"\"" });
        out.extend_from_slice(text.replace('"', "\"\"").as_bytes());
        out.push(b'"');
    }
}

/// Whether a spreadsheet could take text for a formula, so that it gets an apostrophe before it. Text that looks as
/// though it had got one gets another, and a reader can then always take one off.
pub(crate) fn needs_guard(text: &str) -> bool {
    let text = text.trim_start_matches(|c: char| c == '\'' || c.is_whitespace() || c.is_control());
    match text.strip_prefix(['+', '-']) {
        Some(number) => !number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'),
        None => text.starts_with(['=', '@', '＝', '＋', '－', '＠']),
    }
}

/// From 2001 to 2286, a number of milliseconds can be taken for nothing else. Other times get their unit after them.
const PLAIN_TIMES: Range<Time> = 1_000_000_000_000..10_000_000_000_000;
