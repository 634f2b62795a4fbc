//! The file in which a client outlives its process: its run, its outbox, and the last message that it took.
//!
//! It begins with a mark that holds the format's version. Then come records, each a `u32` length, a CRC-32 of the length
//! and another of the content, and the content: a kind, a `u64` and the rest. Numbers are little-endian. Every call blocks.

use std::collections::VecDeque;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use throng_link::{EncodedEvent, Hello};

use crate::Error;

#[derive(Debug)]
pub(crate) struct Journal {
    pub content: Content,
    path: PathBuf,
    file: File,
    length: u64,
    /// The length at which it is written afresh, without what has been acknowledged.
    next_rewrite: u64,
    lock: File,
}

#[derive(Debug)]
pub(crate) struct Content {
    pub hello: Hello,
    /// The sequence number of the first event.
    pub first: u64,
    pub events: VecDeque<EncodedEvent>,
    pub taken: u64,
}

impl Journal {
    /// Makes it for this client, if there is none.
    pub fn open(folder: &Path, hello: Hello) -> Result<Journal, Error> {
        let (path, failed) = (folder.join("journal"), |cause| fault(folder, cause));
        let lock = fs::create_dir_all(folder).and_then(|()| File::create(folder.join("lock"))).map_err(failed)?;
        lock.try_lock().map_err(|cause| match cause {
            TryLockError::WouldBlock => fault(folder, "another client is using it"),
            TryLockError::Error(cause) => failed(cause),
        })?;
        let mut content = Content { hello, first: 0, events: VecDeque::new(), taken: 0 };
        match fs::read(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            bytes => content.read(&bytes.map_err(|cause| fault(&path, cause))?).map_err(|why| fault(&path, why))?,
        }
        let (file, length) = content.write(&path).map_err(|cause| fault(&path, cause))?;
        Ok(Journal { content, path, file, length, next_rewrite: 2 * length + SLACK_BYTES, lock })
    }

    /// On disk before it returns, since a number that has been sent must never go to another event.
    pub fn push(&mut self, event: &EncodedEvent) -> Result<(), Error> {
        self.append(&record(EVENT, self.content.next(), event.as_bytes()), true)?;
        self.content.events.push_back(event.clone());
        Ok(())
    }

    pub fn take(&mut self, number: u64) -> Result<(), Error> {
        self.append(&record(TAKEN, number, &[]), true).map(|()| self.content.taken = number)
    }

    /// All before `first` have their verdicts. If a crash loses this, they are only sent again.
    pub fn settle(&mut self, first: u64) -> Result<(), Error> {
        if first <= self.content.first {
            return Ok(());
        }
        self.content.settle(first);
        if self.length < self.next_rewrite {
            return self.append(&record(SETTLED, first, &[]), false);
        }
        (self.file, self.length) = self.content.write(&self.path).map_err(|cause| fault(&self.path, cause))?;
        self.next_rewrite = 2 * self.length + SLACK_BYTES;
        Ok(())
    }

    /// Lets another client in, though work that has nothing left to write may still hold this one.
    pub fn release(&self) -> Result<(), Error> {
        self.lock.unlock().map_err(|cause| fault(&self.path, cause))
    }

    fn append(&mut self, record: &[u8], syncs: bool) -> Result<(), Error> {
        let written = self.file.write_all_at(record, self.length);
        if let Err(cause) = written.and_then(|()| if syncs { self.file.sync_data() } else { Ok(()) }) {
            // If this fails too, the next record goes over the remains.
            self.file.set_len(self.length).ok();
            return Err(fault(&self.path, cause));
        }
        self.length += record.len() as u64;
        Ok(())
    }
}

impl Content {
    fn next(&self) -> u64 {
        self.first + self.events.len() as u64
    }

    fn settle(&mut self, first: u64) {
        self.events.drain(..(first.saturating_sub(self.first) as usize).min(self.events.len()));
        self.first = self.first.max(first);
    }

    /// A last record that is torn was never relied on.
    fn read(&mut self, bytes: &[u8]) -> Result<(), String> {
        let mut rest = bytes.strip_prefix(MARK).ok_or("it is no journal, or one of a later release")?;
        let damaged = |rest: &[u8]| format!("it is damaged at byte {}", bytes.len() - rest.len());
        let mut has_owner = false;
        while let Some((kind, number, content, later)) = parse(rest) {
            match kind {
                OWNER if content != self.hello.id.as_bytes() => {
                    return Err(format!("it belongs to the client {:?}", String::from_utf8_lossy(content)));
                }
                OWNER => (self.hello.run, has_owner) = (number, true),
                SETTLED => self.settle(number),
                TAKEN => self.taken = number,
                EVENT
                    if number == self.next()
                        && let Ok(event) = EncodedEvent::from_bytes(content) =>
                {
                    self.events.push_back(event);
                }
                _ => return Err(damaged(rest)),
            }
            rest = later;
        }
        let is_torn = has_owner && (1..rest.len()).all(|skipped| parse(&rest[skipped..]).is_none());
        if is_torn { Ok(()) } else { Err(damaged(rest)) }
    }

    /// Replaces the file in one step.
    fn write(&self, path: &Path) -> io::Result<(File, u64)> {
        let mut bytes = MARK.to_vec();
        bytes.extend(record(OWNER, self.hello.run, self.hello.id.as_bytes()));
        bytes.extend([record(SETTLED, self.first, &[]), record(TAKEN, self.taken, &[])].concat());
        (self.first..)
            .zip(&self.events)
            .for_each(|(number, event)| bytes.extend(record(EVENT, number, event.as_bytes())));
        let draft = path.with_extension("new");
        let mut file = File::create(&draft)?;
        file.write_all(&bytes).and_then(|()| file.sync_all()).and_then(|()| fs::rename(&draft, path))?;
        path.parent().into_iter().try_for_each(|folder| File::open(folder)?.sync_all())?;
        Ok((file, bytes.len() as u64))
    }
}

fn record(kind: u8, number: u64, rest: &[u8]) -> Vec<u8> {
    let content = [&[kind][..], &number.to_le_bytes(), rest].concat();
    let length = (content.len() as u32).to_le_bytes();
    [&length[..], &crc32fast::hash(&length).to_le_bytes(), &crc32fast::hash(&content).to_le_bytes(), &content].concat()
}

/// The kind, the number and the rest of the first record, and what follows it.
fn parse(bytes: &[u8]) -> Option<(u8, u64, &[u8], &[u8])> {
    let (header, bytes) = bytes.split_first_chunk::<12>()?;
    let [length, length_sum, sum] = [0, 1, 2].map(|place| u32::from_le_bytes(header.as_chunks().0[place]));
    let (content, later) = bytes.split_at_checked(length as usize)?;
    let is_whole = crc32fast::hash(&header[..4]) == length_sum && crc32fast::hash(content) == sum;
    let (&kind, content) = content.split_first().filter(|_| is_whole)?;
    let (number, rest) = content.split_first_chunk()?;
    Some((kind, u64::from_le_bytes(*number), rest, later))
}

fn fault(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Storage(format!("{}: {cause}", path.display()))
}

const MARK: &[u8] = b"throng client 1\n";

const OWNER: u8 = 0;
const EVENT: u8 = 1;
const SETTLED: u8 = 2;
const TAKEN: u8 = 3;

/// So that a small file is not written afresh all the time.
const SLACK_BYTES: u64 = 256 << 10;

#[cfg(test)]
mod tests {
    use throng_link::{Event, Value};

    use super::*;

    fn open(folder: &Path, id: &str, run: u64) -> Result<Journal, Error> {
        Journal::open(folder, Hello { id: id.into(), run })
    }

    fn event(time: i64, bytes: usize) -> EncodedEvent {
        let fields = vec![("f".into(), Value::Text("x".repeat(bytes)))];
        EncodedEvent::new(&Event { kind: "T".into(), time, fields }).unwrap()
    }

    fn summary(journal: &Journal) -> (u64, u64, Vec<i64>, u64) {
        let Content { hello, first, events, taken } = &journal.content;
        (hello.run, *first, events.iter().map(|event| event.event().time).collect(), *taken)
    }

    #[test]
    fn a_journal_of_version_1_opens_whole_and_damage_is_told_from_a_torn_end() {
        let (folder, stored) = (tempfile::tempdir().unwrap(), include_bytes!("../tests/journal-1"));
        let reopened = |bytes: &[u8]| {
            fs::write(folder.path().join("journal"), bytes).unwrap();
            open(folder.path(), "bus7", 1).map(|journal| summary(&journal))
        };
        assert_eq!(reopened(stored), Ok((42, 1, vec![11, 12], 900)));
        let last = stored.len() - record(EVENT, 2, event(12, 1).as_bytes()).len();
        for place in 0..stored.len() {
            let mut flipped = stored.to_vec();
            flipped[place] ^= 0x10;
            match place >= last {
                true => {
                    assert_eq!([&flipped, &stored[..place]].map(reopened), [(); 2].map(|()| Ok((42, 1, vec![11], 900))))
                }
                false => {
                    assert!(matches!(reopened(&flipped), Err(Error::Storage(why)) if why.contains("journal: it is")))
                }
            }
        }
    }

    #[test]
    fn it_stays_small_and_serves_one_client() {
        let folder = tempfile::tempdir().unwrap();
        let mut journal = open(folder.path(), "bus7", 42).unwrap();
        for number in 0..100 {
            journal.push(&event(number, 30_000)).and_then(|()| journal.settle(number as u64)).unwrap();
        }
        journal.take(7).unwrap();
        assert!(journal.length < 2 * SLACK_BYTES);
        assert!(open(folder.path(), "bus7", 1).unwrap_err().to_string().ends_with("another client is using it"));
        drop(journal);
        assert!(open(folder.path(), "tram", 1).unwrap_err().to_string().ends_with("belongs to the client \"bus7\""));
        assert_eq!(summary(&open(folder.path(), "bus7", 1).unwrap()), (42, 99, vec![99], 7));
    }
}
