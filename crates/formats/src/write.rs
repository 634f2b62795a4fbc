use std::io::{self, BufWriter, Write};
use std::ops::Range;

use throng_model::{Schema, Time, Type, Value};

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
        separated(&mut line, schema.field_names(), write_cell);
        line.push(b'\n');
        let types = schema.fields.iter().map(|field| field.ty.clone()).collect();
        ReportWriter { out: BufWriter::new(out), types, ts: schema.position("ts"), line }
    }

    /// The row has the schema's fields in order. Any that it lacks at the end are null.
    pub fn write(&mut self, row: &[Value]) -> io::Result<()> {
        separated(&mut self.line, self.types.iter().enumerate(), |line, (field, ty)| match row.get(field) {
            None | Some(Value::Null) => {}
            Some(Value::Text(text)) => write_cell(line, text),
            Some(Value::Float(x)) => line.extend(zmij::Buffer::new().format(*x).bytes()),
            Some(Value::Int(time)) if self.ts == Some(field) && !PLAIN_TIMES.contains(time) => {
                line.extend(itoa::Buffer::new().format(*time).bytes().chain(*b"ms"));
            }
            Some(value @ (Value::Row(_) | Value::Geometry(_))) => {
                let mut json = Vec::new();
                write_value(&mut json, ty, value);
                write_cell(line, &String::from_utf8_lossy(&json));
            }
            Some(value) => write_value(line, ty, value),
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

/// Appends one line of results: `{"type":…,"at":…,"event":{…}}`.
pub fn write_event(out: &mut Vec<u8>, schema: &Schema, at: Time, row: &[Value]) {
    out.extend_from_slice(b"{\"type\":");
    write_string(out, &schema.name);
    out.extend_from_slice(b",\"at\":");
    out.extend_from_slice(itoa::Buffer::new().format(at).as_bytes());
    out.extend_from_slice(b",\"event\":");
    write_object(out, schema, row);
    out.extend_from_slice(b"}\n");
}

fn write_object(out: &mut Vec<u8>, schema: &Schema, row: &[Value]) {
    out.push(b'{');
    separated(out, schema.fields.iter().enumerate(), |out, (place, field)| {
        write_string(out, &field.name);
        out.push(b':');
        write_value(out, &field.ty, row.get(place).unwrap_or(&Value::Null));
    });
    out.push(b'}');
}

/// Appends one value as JSON.
pub fn write_value(out: &mut Vec<u8>, ty: &Type, value: &Value) {
    match (value, ty) {
        (Value::Bool(true), _) => out.extend_from_slice(b"true"),
        (Value::Bool(false), _) => out.extend_from_slice(b"false"),
        (Value::Int(n), Type::Double) => write_value(out, ty, &Value::Float(*n as f64)),
        (Value::Int(n), _) => out.extend_from_slice(itoa::Buffer::new().format(*n).as_bytes()),
        (Value::Float(x), _) if x.is_finite() => {
            out.extend_from_slice(zmij::Buffer::new().format_finite(*x).as_bytes())
        }
        (Value::Null | Value::Float(_), _) => out.extend_from_slice(b"null"),
        (Value::Text(text), _) => write_string(out, text),
        (Value::Geometry(geometry), _) => out.extend_from_slice(geometry.to_string().as_bytes()),
        (Value::Row(row), Type::Event(schema)) => write_object(out, schema, row),
        (Value::Row(items), _) => {
            let element = if let Type::Array(element) = ty { element } else { &Type::Null };
            out.push(b'[');
            separated(out, items.iter(), |out, item| write_value(out, element, item));
            out.push(b']');
        }
    }
}

fn write_string(out: &mut Vec<u8>, text: &str) {
    let start = out.len();
    serde_json::to_writer(&mut *out, text).expect("writing to a vector cannot fail");
    // JSON lets DEL and the C1 controls stand, but terminals act on them.
    if text.bytes().any(|byte| byte == 0x7f || byte == 0xc2) {
        for c in String::from_utf8_lossy(&out.split_off(start)).chars() {
            match c.is_control() {
                true => out.extend(format!("\\u{:04x}", u32::from(c)).bytes()),
                false => out.extend(c.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
    }
}

/// Quotes all text that a reader might trim, split, or take for null or a comment.
fn write_cell(out: &mut Vec<u8>, text: &str) {
    if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.:/+@".contains(&byte)) {
        out.extend_from_slice(text.as_bytes());
    } else {
        out.push(b'"');
        out.extend_from_slice(text.replace('"', "\"\"").as_bytes());
        out.push(b'"');
    }
}

fn separated<T>(out: &mut Vec<u8>, items: impl Iterator<Item = T>, mut write: impl FnMut(&mut Vec<u8>, T)) {
    for (place, item) in items.enumerate() {
        if place > 0 {
            out.push(b',');
        }
        write(out, item);
    }
}

/// From 2001 to 2286, a number of milliseconds can be taken for nothing else. Other times get their unit after them.
const PLAIN_TIMES: Range<Time> = 1_000_000_000_000..10_000_000_000_000;
