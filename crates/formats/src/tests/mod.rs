//! Tests of the whole reader. They are inside the crate so that they can choose where blocks are cut.

mod documents;
mod fcd;
mod files;
mod gpx;
mod gtfs_realtime;
mod json;
mod nmea;
mod properties;
mod references;
mod results;
mod streams;
mod tables;

use std::io::Write;
use std::sync::Arc;

use throng_model::{Chunk, Schema, Time, Type, Value};

use crate::batch::Limits;
use crate::{Error, Options, Reader, Source, Summary};

const T: Time = 1_700_000_000_000;

fn schemas() -> Vec<Arc<Schema>> {
    use Type::*;
    let report = [("id", String), ("ts", Long), ("lat", Double), ("lon", Double), ("speed", Double), ("route", String)];
    let point = Event(Arc::new(Schema::new("Point", [("x", Double), ("y", Double)])));
    let trip = [("ts", Long), ("n", Int), ("ok", Bool), ("stops", Array(Box::new(point)))];
    vec![Arc::new(Schema::new("MNLocationReport", report)), Arc::new(Schema::new("Trip", trip))]
}

fn report(id: &str, ts: Time, lat: f64, lon: f64) -> Vec<Value> {
    vec![id.into(), Value::Int(ts), Value::Float(lat), Value::Float(lon), Value::Null, Value::Null]
}

#[derive(Debug)]
struct Outcome {
    chunks: Vec<Chunk>,
    summary: Summary,
}

impl Outcome {
    fn of(mut reader: Reader) -> Result<Self, Error> {
        let chunks = reader.by_ref().collect::<Result<_, _>>()?;
        Ok(Outcome { chunks, summary: reader.summary().clone() })
    }

    fn rows(&self) -> Vec<Vec<Value>> {
        let mut rows = Vec::new();
        for chunk in &self.chunks {
            for (place, &ty) in chunk.types.iter().enumerate() {
                let row = chunk.types[..place].iter().filter(|&&other| other == ty).count();
                rows.push(chunk.tables[ty as usize].row(row).to_vec());
            }
        }
        rows
    }

    fn times(&self) -> Vec<Time> {
        self.chunks.iter().flat_map(|chunk| chunk.times.clone()).collect()
    }

    /// Each finding's cause, count and first line.
    fn findings(&self) -> Vec<(&str, u64, u64)> {
        self.summary.findings.iter().map(|found| (found.cause, found.count, found.first_line)).collect()
    }
}

fn read_in_blocks(bytes: impl AsRef<[u8]>, options: Options, block_bytes: usize) -> Result<Outcome, Error> {
    read_within(bytes, options, Limits { block_bytes, ..Limits::default() })
}

fn read_within(bytes: impl AsRef<[u8]>, options: Options, limits: Limits) -> Result<Outcome, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let source = Source::File(file.path().into());
    Outcome::of(Reader::open_within(source, &schemas(), options, Arc::default(), limits)?)
}

fn read_files(files: &[(&str, impl AsRef<[u8]>)], options: Options) -> Result<Outcome, Error> {
    let folder = tempfile::tempdir().unwrap();
    let paths: Vec<_> = files.iter().map(|(name, _)| folder.path().join(name)).collect();
    paths.iter().zip(files).for_each(|(path, (_, bytes))| std::fs::write(path, bytes).unwrap());
    Outcome::of(Reader::open(Source::Files(paths), &schemas(), options, Arc::default())?)
}

fn gzipped(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(bytes.as_ref()).unwrap();
    gzip.finish().unwrap()
}

fn read_with(bytes: impl AsRef<[u8]>, options: Options) -> Result<Outcome, Error> {
    read_in_blocks(bytes, options, crate::blocks::BLOCK_BYTES)
}

fn read(bytes: impl AsRef<[u8]>) -> Outcome {
    read_with(bytes, Options::default()).unwrap()
}

fn columns(map: &str) -> Options {
    Options { columns: map.parse().unwrap(), ..Options::default() }
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, options: Options, words: &[&str]) {
    let message = read_with(bytes, options).unwrap_err().to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}
