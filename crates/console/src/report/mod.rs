//! A replay as one web page that needs no server. Its size is bounded, so of a large replay it keeps a sample.

mod document;
mod results;
mod tracks;

use std::io::{self, Write};

use throng_engine::Message;
use throng_epl::Program;
use throng_model::{Chunk, Value};

use crate::positions::reports;
use results::Results;
use tracks::Tracks;

pub struct Report<'a> {
    program: &'a Program,
    source: Option<(usize, [usize; 3])>,
    tracks: Tracks,
    results: Results,
}

impl<'a> Report<'a> {
    pub fn new(program: &'a Program) -> Self {
        let source = reports(program);
        Report { program, source, tracks: Tracks::new(MAX_NODES, MAX_FIXES), results: Results::new(MAX_RESULT_BYTES) }
    }

    pub fn add_input(&mut self, chunk: &Chunk) {
        let Some((stream, fields)) = self.source else { return };
        let times = chunk.times.iter().zip(&chunk.types).filter(|&(_, &ty)| ty as usize == stream);
        for (row, (&at, _)) in times.enumerate() {
            let [id, lat, lon] = fields.map(|field| chunk.tables[stream].columns[field].get(row));
            if let (Value::Text(id), Some(lat), Some(lon)) = (id, lat.as_f64(), lon.as_f64()) {
                self.tracks.add(id, at, lat, lon);
            }
        }
    }

    pub fn add_result(&mut self, message: &Message) {
        if let Some(row) = &message.row {
            self.results.add(message.stream, &self.program.streams[message.stream].schema, message.order.at, row);
        }
    }

    /// A sentence for each thing that it leaves out.
    pub fn omissions(&self) -> Vec<String> {
        self.tracks.omission().into_iter().chain(self.results.omissions()).collect()
    }

    /// The page shows the `notes` above its results.
    pub fn write(&self, out: &mut impl Write, title: &str, notes: &[String]) -> io::Result<()> {
        let mut data = b"{\"title\":".to_vec();
        serde_json::to_writer(&mut data, title)?;
        data.extend(b",\"notes\":");
        serde_json::to_writer(&mut data, notes)?;
        write!(data, ",\"reports\":{},\"events\":{},\"tracks\":", self.tracks.reports(), self.results.events())?;
        self.tracks.write(&mut data)?;
        data.extend(b",\"results\":");
        self.results.write(&mut data)?;
        data.push(b'}');
        document::write(out, &data)
    }
}

/// As many as a browser can move smoothly.
const MAX_NODES: usize = 10_000;

/// About 7 MB of text. With the results, a report still fits in an e-mail.
const MAX_FIXES: usize = 500_000;
const MAX_RESULT_BYTES: usize = 8_000_000;
