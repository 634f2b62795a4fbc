//! SUMO's floating-car data, turned into a table of reports as it is read.
//!
//! Each row is put on the line that its element has in the XML, so that the table's findings name the right line.

use std::io::{self, Cursor, Read};

use quick_xml::events::{BytesStart, Event};
use throng_model::geo::on_globe;

use crate::Cause;
use crate::error::{Fault, quoted};
use crate::xml::{Xml, attributes, line_ends};

pub(crate) struct Fcd {
    xml: Xml,
    /// Of the open `<timestep>`, in milliseconds.
    time: Option<i64>,
    rows: Cursor<String>,
    lines_written: u64,
}

impl Fcd {
    pub fn new(xml: Xml) -> Result<Fcd, Cause> {
        if lacks_geo(&xml.comments) {
            return Err(Cause::Malformed(format!("its header shows that x and y are metres; {USE_GEO}")));
        }
        Ok(Fcd { xml, time: None, rows: Cursor::new(HEADER.to_owned()), lines_written: 1 })
    }

    /// Takes one piece of markup. False at the end of the input.
    fn advance(&mut self) -> Result<bool, Fault> {
        let Some((event, line)) = self.xml.next()? else { return Ok(false) };
        let flaw = |why| Cause::Malformed(why).at(line);
        match event {
            Event::Start(tag) => match tag.name().0 {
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
            _ => {}
        }
        Ok(true)
    }
}

impl Read for Fcd {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.rows.position() == self.rows.get_ref().len() as u64 && self.advance().map_err(io::Error::other)? {}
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

pub(crate) const ROOT: &str = "fcd-export";

/// SUMO's speed is in metres a second, and its angle runs clockwise from north, as a report's do.
const HEADER: &str = "ts,id,lat,lon,speed,heading\n";

const USE_GEO: &str = "run SUMO with --fcd-output.geo, on a network that has a projection";
