use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

/// Where an input comes from.
pub enum Source {
    /// Read to its end, and sorted by time. It may be a named pipe.
    File(PathBuf),
    /// Several such, in any formats. Ties keep the order of the files, and then that of their rows.
    Files(Vec<PathBuf>),
    /// A stream, reordered only within the allowed lateness.
    Stdin,
    /// Any other stream, treated like standard input.
    Stream { name: String, bytes: Box<dyn Read + Send> },
}

/// How far reading has come, for another thread to poll. Compressed input counts in compressed bytes.
#[derive(Debug, Default)]
pub struct Progress {
    read: AtomicU64,
    /// Zero while unknown.
    total: AtomicU64,
}

pub(crate) type Bytes = Box<dyn Read + Send>;

/// One input, of which nothing has been read.
pub(crate) struct Opened {
    pub bytes: Bytes,
    /// Its name without folders and extensions, which is the id of fixes that name nobody.
    pub stem: String,
    /// If it is a regular file, which can be read again and in any order.
    pub file: Option<File>,
    pub progress: Arc<Progress>,
}

impl Progress {
    pub fn bytes_read(&self) -> u64 {
        self.read.load(Relaxed)
    }

    pub fn bytes_total(&self) -> Option<u64> {
        Some(self.total.load(Relaxed)).filter(|&total| total > 0)
    }

    pub(crate) fn expect(&self, total: u64) {
        self.total.store(total, Relaxed);
    }

    pub(crate) fn add(&self, read: u64) {
        self.read.fetch_add(read, Relaxed);
    }
}

impl Opened {
    pub fn file(path: &Path, progress: Arc<Progress>) -> io::Result<Self> {
        let file = File::open(path)?;
        let regular = file.metadata()?.is_file().then(|| file.try_clone()).transpose()?;
        let is_packed = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
        let unpacked = if is_packed { path.with_extension("") } else { path.into() };
        let stem = unpacked.file_stem().unwrap_or_default().to_string_lossy();
        Ok(Opened { file: regular, ..Opened::stream(Box::new(file), &stem, progress) })
    }

    pub fn stream(bytes: Bytes, stem: &str, progress: Arc<Progress>) -> Self {
        let bytes = Box::new(Counted { bytes, progress: progress.clone() });
        Opened { bytes, stem: stem.to_owned(), file: None, progress }
    }
}

struct Counted {
    bytes: Bytes,
    progress: Arc<Progress>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = loop {
            match self.bytes.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => break result?,
            }
        };
        self.progress.add(count as u64);
        Ok(count)
    }
}

/// Takes off gzip, UTF-16 and a byte-order mark. Gives the first bytes, and the rest.
pub(crate) fn unwrap(mut bytes: Bytes) -> io::Result<(Cursor<Vec<u8>>, Bytes)> {
    let rejoin = |head: Vec<u8>, rest: Bytes| Cursor::new(head).chain(rest);
    let mut head = peek(&mut bytes)?;
    if head.starts_with(b"\x1f\x8b") {
        bytes = Box::new(Gunzip(MultiGzDecoder::new(rejoin(head, bytes))));
        head = peek(&mut bytes)?;
    }
    if let Some(encoding) = utf16(&head) {
        bytes = Box::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(rejoin(head, bytes)));
        head = peek(&mut bytes)?;
    }
    if head.starts_with(UTF8_MARK) {
        head.drain(..UTF8_MARK.len());
    }
    Ok((Cursor::new(head), bytes))
}

/// Says that an error comes from decompression, which flate2's own messages do not.
struct Gunzip<R>(MultiGzDecoder<R>);

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let explain = |error: io::Error| io::Error::new(error.kind(), format!("its gzip data is damaged ({error})"));
        self.0.read(buffer).map_err(explain)
    }
}

/// Waits for no more than a magic number, so that a slow stream is not held up.
fn peek(bytes: &mut Bytes) -> io::Result<Vec<u8>> {
    let mut head = vec![0; HEAD_BYTES];
    let mut filled = 0;
    while filled < MAGIC_BYTES {
        match bytes.read(&mut head[filled..])? {
            0 => break,
            count => filled += count,
        }
    }
    head.truncate(filled);
    Ok(head)
}

fn utf16(head: &[u8]) -> Option<&'static Encoding> {
    match head {
        [0xff, 0xfe, 0, 0, ..] => None,
        [0xff, 0xfe, ..] | [b'\t'..=b'~', 0, b'\t'..=b'~', 0, ..] => Some(UTF_16LE),
        [0xfe, 0xff, ..] | [0, b'\t'..=b'~', 0, b'\t'..=b'~', ..] => Some(UTF_16BE),
        _ => None,
    }
}

const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";

/// Shorter than the shortest useful input, `{"ts":0}`.
const MAGIC_BYTES: usize = 8;

/// Enough to reach the name of a zip file's first member, or a log's first whole sentence.
pub(crate) const HEAD_BYTES: usize = 1024;
