use std::io::{self, IsTerminal, Write};

use indicatif::ProgressBar;
use throng_engine::{Message, Sink};
use throng_epl::{Program, StreamId};
use throng_formats::write_event;
use throng_model::Time;

/// Prints events as JSON lines, only ever in whole lines. After a failed write it wants no more, which cuts a firing
/// short.
pub struct Printer<'a> {
    program: &'a Program,
    /// By stream.
    wanted: Vec<bool>,
    lines: Vec<u8>,
    failure: Option<io::Error>,
    /// A bar on the same screen, which must make way.
    bar: Option<ProgressBar>,
    /// If it keeps its lines and prints none: how many bytes of them at most.
    keeps: Option<usize>,
}

impl<'a> Printer<'a> {
    pub fn new(program: &'a Program, streams: &[StreamId], bar: Option<ProgressBar>) -> Self {
        let wanted = (0..program.streams.len()).map(|stream| streams.contains(&stream)).collect();
        let bar = bar.filter(|_| io::stdout().is_terminal());
        Printer { program, wanted, lines: Vec::new(), failure: None, bar, keeps: None }
    }

    pub fn keeping(self, limit: usize) -> Self {
        Printer { keeps: Some(limit), ..self }
    }

    pub fn streams(&self) -> impl Iterator<Item = StreamId> {
        (0..self.wanted.len()).filter(|&stream| self.wanted[stream])
    }

    pub fn into_kept(self) -> Vec<u8> {
        self.lines
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.write();
        self.failure
            .take()
            .map_or(Ok(()), |error| Err(io::Error::new(error.kind(), format!("cannot write the results: {error}"))))
    }

    /// Adds the sender to the line, if there is one.
    pub fn emit_from(&mut self, message: &Message, sender: Option<&str>) {
        if let Some(row) = &message.row {
            write_event(&mut self.lines, &self.program.streams[message.stream].schema, message.order.at, row);
            if let Some(sender) = sender {
                self.lines.truncate(self.lines.len() - "}\n".len());
                self.lines.extend(format!(",\"sender\":{}}}\n", serde_json::Value::from(sender)).as_bytes());
            }
        }
        if self.lines.len() > BUFFER_BYTES {
            self.write();
        }
    }

    fn write(&mut self) {
        if let Some(limit) = self.keeps {
            let too_many = || io::Error::other(format!("they are larger than the limit of {} MB", limit >> 20));
            self.failure = (self.lines.len() > limit).then(too_many);
            return;
        }
        if self.failure.is_none() && !self.lines.is_empty() {
            let write = || {
                let mut stdout = io::stdout().lock();
                stdout.write_all(&self.lines).and_then(|()| stdout.flush())
            };
            self.failure = self
                .bar
                .as_ref()
                .filter(|bar| !bar.message().is_empty())
                .map_or_else(write, |bar| bar.suspend(write))
                .err();
        }
        self.lines.clear();
    }
}

impl Sink for Printer<'_> {
    fn wants(&self, stream: StreamId) -> bool {
        self.wanted[stream] && self.failure.is_none()
    }

    fn emit(&mut self, message: &Message) {
        self.emit_from(message, None);
    }

    fn proceeds_to(&mut self, _: Time) -> bool {
        self.failure.is_none()
    }
}

/// What a pipe holds.
const BUFFER_BYTES: usize = 64 << 10;
