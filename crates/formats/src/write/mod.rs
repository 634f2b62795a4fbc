//! Writes results and reports.

mod csv;
mod json;
mod layout;
mod parquet;

pub use csv::ReportWriter;
pub use json::{write_event, write_value};

pub(crate) use csv::needs_guard;
pub(crate) use json::write_string;
pub(crate) use layout::POSITION;

use std::io::{self, Write};
use std::sync::Arc;

use throng_model::{Schema, Time, Value};

use json::separated;
use layout::{Layout, Place};
use parquet::ParquetWriter;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputFormat {
    JsonLines,
    Csv,
    GeoJson,
    Parquet,
}

/// Writes the events of some streams to one file, which [`Reader`](crate::Reader) reads back. Text goes out only in
/// whole lines.
pub struct ResultWriter<W: Write + Send> {
    schemas: Vec<Arc<Schema>>,
    form: Form<W>,
}

enum Form<W: Write + Send> {
    JsonLines(Lines<W>),
    Csv(Layout, Lines<W>),
    /// With whether a feature has been written.
    GeoJson(Layout, Lines<W>, bool),
    Parquet(Layout, Box<ParquetWriter<W>>),
}

struct Lines<W> {
    text: Vec<u8>,
    out: W,
}

impl<W: Write + Send> ResultWriter<W> {
    /// Writes nothing yet.
    pub fn new(format: OutputFormat, schemas: Vec<Arc<Schema>>, out: W) -> io::Result<Self> {
        let form = match format {
            OutputFormat::JsonLines => Form::JsonLines(Lines { text: Vec::new(), out }),
            OutputFormat::Csv => {
                let (layout, mut text) = (Layout::new(&schemas)?, Vec::new());
                separated(&mut text, layout.columns.iter(), |text, column| csv::write_text(text, &column.name));
                text.push(b'\n');
                Form::Csv(layout, Lines { text, out })
            }
            OutputFormat::GeoJson => {
                let text = b"{\"type\":\"FeatureCollection\",\"features\":[\n".to_vec();
                Form::GeoJson(Layout::new(&schemas)?, Lines { text, out }, false)
            }
            OutputFormat::Parquet => {
                let layout = Layout::new(&schemas)?;
                let writer = ParquetWriter::new(&layout.columns, out)?;
                Form::Parquet(layout, Box::new(writer))
            }
        };
        Ok(ResultWriter { schemas, form })
    }

    /// `stream` is a place among the schemas.
    pub fn write(&mut self, stream: usize, at: Time, event: &[Value]) -> io::Result<()> {
        match &mut self.form {
            Form::JsonLines(lines) => lines.add(|text| write_event(text, &self.schemas[stream], at, event)),
            Form::Csv(layout, lines) => layout.rows(stream, at, event, |cells| {
                lines.add(|text| {
                    let cells = layout.columns.iter().zip(cells);
                    separated(text, cells, |text, (column, cell)| csv::write_cell(text, &column.ty, cell));
                    text.push(b'\n');
                })
            }),
            Form::GeoJson(layout, lines, has_begun) => layout.rows(stream, at, event, |cells| {
                lines.add(|text| {
                    text.extend(std::mem::replace(has_begun, true).then_some(b','));
                    write_feature(text, layout, stream, cells);
                })
            }),
            Form::Parquet(layout, writer) => layout.rows(stream, at, event, |cells| writer.write(cells)),
        }
    }

    /// Hands on the text so far. Parquet is of no use before its end, and keeps its rows together.
    pub fn flush(&mut self) -> io::Result<()> {
        match &mut self.form {
            Form::JsonLines(lines) | Form::Csv(_, lines) | Form::GeoJson(_, lines, _) => lines.flush(),
            Form::Parquet(..) => Ok(()),
        }
    }

    /// Ends the file, and gives the writer back.
    pub fn finish(mut self) -> io::Result<W> {
        if let Form::GeoJson(_, lines, _) = &mut self.form {
            lines.text.extend(b"]}\n");
        }
        match self.form {
            Form::JsonLines(mut lines) | Form::Csv(_, mut lines) | Form::GeoJson(_, mut lines, _) => {
                lines.flush().map(|()| lines.out)
            }
            Form::Parquet(_, writer) => writer.finish(),
        }
    }
}

impl<W: Write> Lines<W> {
    fn add(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        write(&mut self.text);
        if self.text.len() > BUFFER_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        let written = self.out.write_all(&self.text);
        self.text.clear();
        written
    }
}

fn write_feature(text: &mut Vec<u8>, layout: &Layout, stream: usize, cells: &[Value]) {
    let geometry = layout.places(stream).iter().find_map(|place| match *place {
        Place::Shape(column) if let Value::Geometry(shape) = &cells[column] => Some(shape.to_string()),
        Place::Shape(_) => None,
        Place::Point { lat, lon } => {
            let (lat, lon) = (cells[lat].as_f64()?, cells[lon].as_f64()?);
            Some(format!(r#"{{"type":"Point","coordinates":[{lon:?},{lat:?}]}}"#))
        }
    });
    text.extend(br#"{"type":"Feature","geometry":"#);
    text.extend(geometry.as_deref().unwrap_or("null").bytes());
    text.extend(br#","properties":{"#);
    separated(text, layout.columns_of(stream), |text, column| {
        write_string(text, &layout.columns[column].name);
        text.push(b':');
        write_value(text, &layout.columns[column].ty, &cells[column]);
    });
    text.extend(b"}}\n");
}

/// What a pipe holds.
const BUFFER_BYTES: usize = 64 << 10;
