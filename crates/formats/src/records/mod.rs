//! Formats that are made of records, but not of lines. Each is turned into JSON lines, one for each record, so that all
//! share one way to find columns, read times and count bad rows.

pub(crate) mod document;
pub(crate) mod gpx;
pub(crate) mod parquet;
pub(crate) mod saved;
pub(crate) mod shape;

mod feature;
mod results;
mod scanner;
mod wkb;

use std::io::{self, Cursor, Read};
use std::mem;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;

use crate::batch::Context;
use crate::error::Fault;
use crate::source::Bytes;
use crate::write::write_string;
use results::OpenList;

/// Takes the records of an input.
pub(crate) struct Records {
    context: Context,
    /// Whole lines, and then perhaps the start of a result whose list is open.
    text: Vec<u8>,
    list: Option<OpenList>,
    sender: SyncSender<Vec<u8>>,
}

/// The lines, for the reader's thread.
struct Lines {
    piece: Cursor<Vec<u8>>,
    receiver: Receiver<Vec<u8>>,
    thread: Option<JoinHandle<Result<(), Fault>>>,
}

impl Records {
    /// Runs `read` on a thread of its own, which ends at its next record once nobody reads the lines.
    pub fn lines(
        context: &Context,
        read: impl FnOnce(&Context, &mut Records) -> Result<(), Fault> + Send + 'static,
    ) -> io::Result<Bytes> {
        let (sender, receiver) = sync_channel(MAX_WAITING_PIECES);
        let mut records = Records { context: context.clone(), text: Vec::new(), list: None, sender };
        let thread = std::thread::Builder::new().name("records".into()).spawn(move || {
            let outcome = read(&records.context.clone(), &mut records);
            records.close_list();
            records.send().and(outcome)
        })?;
        Ok(Box::new(Lines { piece: Cursor::default(), receiver, thread: Some(thread) }))
    }

    /// Adds a record that is JSON already.
    fn json(&mut self, json: &str) -> Result<(), Fault> {
        self.close_list();
        let start = self.text.len();
        self.text.extend_from_slice(json.as_bytes());
        self.end_line(start)
    }

    /// Adds an object, given as keys and the JSON of their values.
    fn object<'a>(&mut self, members: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<(), Fault> {
        self.close_list();
        let start = self.text.len();
        self.text.push(b'{');
        for (place, (key, json)) in members.into_iter().enumerate() {
            self.text.extend((place > 0).then_some(b','));
            write_string(&mut self.text, key);
            self.text.push(b':');
            self.text.extend_from_slice(json.as_bytes());
        }
        self.text.push(b'}');
        self.end_line(start)
    }

    fn end_line(&mut self, start: usize) -> Result<(), Fault> {
        self.join_lines(start);
        self.text.push(b'\n');
        self.send_if_due()
    }

    /// In JSON a line end can only be white space.
    fn join_lines(&mut self, start: usize) {
        for byte in &mut self.text[start..] {
            *byte = if matches!(*byte, b'\n' | b'\r') { b' ' } else { *byte };
        }
    }

    fn send_if_due(&mut self) -> Result<(), Fault> {
        if self.context.stream || self.text.len() >= PIECE_BYTES { self.send() } else { Ok(()) }
    }

    fn send(&mut self) -> Result<(), Fault> {
        let piece = mem::take(&mut self.text);
        self.sender.send(piece).map_err(|_| io::Error::from(io::ErrorKind::BrokenPipe).into())
    }
}

impl Read for Lines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.position() == self.piece.get_ref().len() as u64 {
            let Ok(piece) = self.receiver.recv() else {
                return match self.thread.take().map(JoinHandle::join) {
                    None | Some(Ok(Ok(()))) => Ok(0),
                    Some(Ok(Err(fault))) => Err(io::Error::other(fault)),
                    Some(Err(panic)) => std::panic::resume_unwind(panic),
                };
            };
            self.piece = Cursor::new(piece);
        }
        self.piece.read(buffer)
    }
}

/// Text as a JSON string.
fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Large enough that handing a piece to another thread costs nothing beside making it.
const PIECE_BYTES: usize = 256 << 10;

/// Enough to keep the thread at work while a group of blocks is parsed.
const MAX_WAITING_PIECES: usize = 16;
