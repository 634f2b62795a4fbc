use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use throng_engine::{Message, Sink};
use throng_epl::StreamId;
use throng_formats::{OutputFormat, ResultWriter};
use throng_model::Time;

use super::Job;
use super::destination::Destination;
use super::input::refuse_to_overwrite;
use crate::args::Format;
use crate::rules::Planned;
use crate::terminal::harmless;

/// Writes results as `--output` and `--format` ask. After a failed write it wants no more.
pub struct Saver {
    writer: ResultWriter<Destination>,
    streams: Vec<StreamId>,
    /// For messages.
    name: String,
    draft: Option<PathBuf>,
    failure: Option<io::Error>,
}

impl Saver {
    /// None for JSON lines on standard output, which are the printer's.
    pub fn new(job: &Job, planned: &Planned, bar: ProgressBar) -> Result<Option<Self>> {
        let path = job.results.output.as_deref().filter(|path| path.as_os_str() != "-");
        let name = path.map_or("the results".to_owned(), |path| harmless(&path.to_string_lossy()));
        let is_packed = path.is_some_and(|path| extension(path) == "gz");
        let format = match (job.results.format, path) {
            (Some(format), _) => format,
            (None, Some(path)) if is_packed => format_of(&path.with_extension(""), &name)?,
            (None, Some(path)) => format_of(path, &name)?,
            (None, None) => Format::Jsonl,
        };
        let destination = match (path, format) {
            (None, Format::Jsonl) => return Ok(None),
            (None, Format::Parquet) if io::stdout().is_terminal() => {
                bail!("Parquet is not text; name a file with --output")
            }
            (None, _) => Destination::standard_output(bar),
            (Some(path), _) => {
                refuse_to_overwrite("--output", path, job, planned)?;
                Destination::file(path, is_packed).map_err(|error| explained(&error, &name))?
            }
        };
        let (streams, draft) = (planned.emitted.clone(), destination.draft());
        let schemas = streams.iter().map(|&stream| planned.plan.program.streams[stream].schema.clone()).collect();
        let writer =
            ResultWriter::new(format.into(), schemas, destination).map_err(|error| explained(&error, &name))?;
        Ok(Some(Saver { writer, streams, name, draft, failure: None }))
    }

    pub fn streams(&self) -> impl Iterator<Item = StreamId> {
        self.streams.iter().copied()
    }

    /// Removes the unfinished file, for whoever ends the process on a signal.
    pub fn discarder(&self) -> impl FnOnce() + Send + use<> {
        let draft = self.draft.clone();
        || drop(draft.map(std::fs::remove_file))
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.failure.take().map_or_else(|| self.writer.flush(), Err).map_err(|error| explained(&error, &self.name))
    }

    /// Without this no file appears.
    pub fn finish(self) -> io::Result<()> {
        self.writer.finish().and_then(Destination::commit).map_err(|error| explained(&error, &self.name))
    }
}

impl Sink for Saver {
    fn wants(&self, stream: StreamId) -> bool {
        self.failure.is_none() && self.streams.contains(&stream)
    }

    fn emit(&mut self, message: &Message) {
        if let (Some(row), Some(place)) =
            (&message.row, self.streams.iter().position(|&stream| stream == message.stream))
        {
            self.failure = self.writer.write(place, message.order.at, row).err();
        }
    }

    fn proceeds_to(&mut self, _: Time) -> bool {
        self.failure.is_none()
    }
}

impl From<Format> for OutputFormat {
    fn from(format: Format) -> Self {
        match format {
            Format::Jsonl => OutputFormat::JsonLines,
            Format::Csv => OutputFormat::Csv,
            Format::Geojson => OutputFormat::GeoJson,
            Format::Parquet => OutputFormat::Parquet,
        }
    }
}

/// A name that promises some other format is refused, as the file would not be what it says.
fn format_of(path: &Path, name: &str) -> Result<Format> {
    Ok(match &*extension(path) {
        "" | "jsonl" | "ndjson" | "txt" | "log" | "out" => Format::Jsonl,
        "csv" => Format::Csv,
        "geojson" => Format::Geojson,
        "parquet" | "pq" => Format::Parquet,
        _ => bail!(
            "--output {name}: its ending names no format that can be written; end it in .jsonl, .csv, .geojson or .parquet, or pass --format"
        ),
    })
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn explained(error: &io::Error, name: &str) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write {name}: {error}"))
}
