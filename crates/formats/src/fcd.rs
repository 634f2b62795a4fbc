//! SUMO's floating-car data, turned into a table of reports as it is read.
//!
//! Each row is put on the line that its element has in the XML, so that the table's findings name the right line.

use std::io::{self, BufReader, Cursor, Read, Take};

use memchr::memchr_iter;
use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};
use throng_model::geo::on_globe;

use crate::Cause;
use crate::error::{Fault, escaped, quoted};
use crate::source::Bytes;

pub(crate) struct Fcd {
    xml: quick_xml::Reader<Take<BufReader<Bytes>>>,
    markup: Vec<u8>,
    /// Where the next markup begins.
    line: u64,
    /// Whether `<fcd-export>` is open.
    open: bool,
    /// Of the open `<timestep>`, in milliseconds.
    time: Option<i64>,
    rows: Cursor<String>,
    lines_written: u64,
}

/// Travels inside an `io::Error`.
#[derive(Debug, thiserror::Error)]
#[error("{why}")]
pub(crate) struct Flaw {
    pub line: u64,
    pub why: String,
}

impl Fcd {
    /// Reads up to the root element, which a long comment precedes. None if that is of another kind of document.
    pub fn open(bytes: Bytes) -> Result<Option<Fcd>, Fault> {
        let mut xml = quick_xml::Reader::from_reader(BufReader::new(bytes).take(MAX_MARKUP_BYTES));
        xml.config_mut().expand_empty_elements = true;
        let (mut markup, mut in_metres) = (Vec::new(), false);
        loop {
            match xml.read_event_into(&mut markup) {
                Ok(Event::Start(root)) if root.name().0 == ROOT => break,
                Ok(Event::Comment(comment)) => in_metres |= lacks_geo(&comment.into_inner()),
                Err(quick_xml::Error::Io(error)) => return Err(io::Error::new(error.kind(), error).into()),
                Ok(Event::Start(_) | Event::Eof) | Err(_) => return Ok(None),
                Ok(_) => {}
            }
        }
        if in_metres {
            return Err(Cause::Fcd(format!("its header shows that x and y are metres; {USE_GEO}")).into());
        }
        let (line, rows) = (1 + line_ends(&markup), Cursor::new(HEADER.to_owned()));
        Ok(Some(Fcd { xml, markup, line, open: true, time: None, rows, lines_written: 1 }))
    }

    /// Takes one piece of markup. False at the end of the input.
    fn advance(&mut self) -> io::Result<bool> {
        self.markup.clear();
        self.xml.get_mut().set_limit(MAX_MARKUP_BYTES);
        let line = self.line;
        let flaw = |why| io::Error::other(Flaw { line, why });
        let event = self.xml.read_event_into(&mut self.markup);
        if self.xml.get_ref().limit() == 0 {
            return Err(flaw(format!("a tag or a text is longer than the limit of {} MiB", MAX_MARKUP_BYTES >> 20)));
        }
        match event.map_err(|error| flaw(malformed(error)))? {
            Event::Start(tag) => match tag.name().0 {
                ROOT => self.open = true,
                "timestep" => self.time = Some(time(&tag).map_err(flaw)?),
                name @ ("vehicle" | "person" | "container") => {
                    let time = self.time.ok_or_else(|| flaw(format!("a <{name}> stands outside any <timestep>")))?;
                    let blank = "\n".repeat(line.saturating_sub(self.lines_written + 1) as usize);
                    self.rows = Cursor::new(blank + &row(&tag, time).map_err(flaw)?);
                    self.lines_written += line_ends(self.rows.get_ref().as_bytes());
                }
                _ => {}
            },
            Event::End(tag) if tag.name().0 == "timestep" => self.time = None,
            Event::End(tag) if tag.name().0 == ROOT => self.open = false,
            Event::Eof if self.open => return Err(flaw(format!("it ends before </{ROOT}>, so it is cut short"))),
            Event::Eof => return Ok(false),
            _ => {}
        }
        self.line += line_ends(&self.markup);
        Ok(true)
    }
}

impl Read for Fcd {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.rows.position() == self.rows.get_ref().len() as u64 && self.advance()? {}
        self.rows.read(buffer)
    }
}

/// SUMO lists its options in a comment. A small network's metres would otherwise pass for degrees.
fn lacks_geo(comment: &str) -> bool {
    comment.contains("<fcd-output value=") && !comment.contains("<fcd-output.geo value=")
        || comment.contains(r#"<fcd-output.geo value="false""#)
}

/// Seconds, or `[D:]H:M:S` as `--human-readable-time` writes them.
fn time(timestep: &BytesStart) -> Result<i64, String> {
    let [text] = attributes(timestep, ["time"])?;
    let mut units = [1e3, 6e4, 3.6e6, 8.64e7].into_iter();
    let millis: Option<f64> = text.rsplit(':').map(|part| Some(part.parse::<f64>().ok()? * units.next()?)).sum();
    let millis = millis.filter(|millis| millis.is_finite()).map(|millis| millis.round() as i64);
    millis.ok_or_else(|| format!("the time of a <timestep> is {}, but must be seconds or H:M:S", quoted(&text)))
}

/// What is missing or unreadable is left to the table's reader, which counts it.
fn row(tag: &BytesStart, time: i64) -> Result<String, String> {
    let cells = attributes(tag, ["id", "y", "x", "speed", "angle"])?;
    if let (Ok(y), Ok(x)) = (cells[1].parse::<f64>(), cells[2].parse::<f64>())
        && x.is_finite()
        && y.is_finite()
        && !on_globe(y, x)
    {
        return Err(format!("x={x} and y={y} are not degrees; {USE_GEO}"));
    }
    let quote = |cell: String| if cell.is_empty() { cell } else { format!("\"{}\"", cell.replace('"', "\"\"")) };
    Ok(format!("{time}ms,{}\n", cells.map(quote).join(",")))
}

/// Empty where there is none.
fn attributes<const N: usize>(tag: &BytesStart, names: [&str; N]) -> Result<[String; N], String> {
    let mut values = names.map(|_| String::new());
    for attribute in tag.attributes() {
        let attribute = attribute.map_err(malformed)?;
        if let Some(place) = names.iter().position(|&name| name == attribute.key.0) {
            values[place] = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(malformed)?.into_owned();
        }
    }
    Ok(values)
}

fn malformed(error: impl ToString) -> String {
    format!("its XML cannot be read: {}", escaped(&String::from_iter(error.to_string().chars().take(MAX_CAUSE_CHARS))))
}

fn line_ends(bytes: &[u8]) -> u64 {
    memchr_iter(b'\n', bytes).count() as u64
}

const ROOT: &str = "fcd-export";

/// SUMO's speed is in metres a second, and its angle runs clockwise from north, as a report's do.
const HEADER: &str = "ts,id,lat,lon,speed,heading\n";

const USE_GEO: &str = "run SUMO with --fcd-output.geo, on a network that has a projection";

/// For one tag, comment or text, and for all before the root. SUMO's longest is its header, of some kilobytes.
const MAX_MARKUP_BYTES: u64 = 1 << 20;

/// The parser's messages quote names from the input, which may be of any length.
const MAX_CAUSE_CHARS: usize = 200;
