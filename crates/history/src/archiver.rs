//! Copies a gateway's log to its shelf, so that the log can be short.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use throng_model::time::{now, until_beat};
use throng_store::log::{Error, Log, Marks, Reader};
use tracing::{error, info};

use crate::Folder;
use crate::folder::Part;
use crate::tail::Tail;

/// Call it before the log is written to. Its thread ends with the log, and also removes what expires in the folder.
pub fn archive_log(folder: &Folder, log: &Log) -> std::io::Result<()> {
    let (folder, part, marks, reader) = (folder.clone(), Part::Log(log.id), log.marks.clone(), log.reader());
    marks.copied.store(0, SeqCst);
    // A log that was restored from an older copy goes on from its own end.
    if folder.shelf(part).index().is_ok_and(|index| index.position > log.end()) {
        let mut revision = folder.shelf(part).revise().map_err(std::io::Error::other)?;
        revision.index.position = log.end();
        revision.commit().map_err(std::io::Error::other)?;
    }
    let span = tracing::Span::current();
    let run = move || {
        let (_span, mut fault, mut last) = (span.enter(), None, Instant::now());
        while Arc::strong_count(&marks) > 1 {
            let waiting = marks.end.load(SeqCst).saturating_sub(marks.copied.load(SeqCst));
            if last.elapsed() < PERIOD && (waiting < MOST_WAITING_BYTES || fault.is_some()) || folder.is_held() {
                std::thread::sleep(until_beat(GLANCE));
                continue;
            }
            last = Instant::now();
            let outcome =
                folder.expire().and(copy(&folder, part, &reader, &marks)).err().map(|error| error.to_string());
            match (std::mem::replace(&mut fault, outcome), &fault) {
                (None, Some(fault)) => {
                    error!("cannot store history, and keeps trying; the log grows meanwhile: {fault}")
                }
                (Some(_), None) => info!("stores history again"),
                _ => {}
            }
        }
    };
    std::thread::Builder::new().name("archiver".into()).spawn(run).map(drop)
}

/// It holds the shelf from before it reads, so that what is being forgotten cannot come back.
pub(crate) fn copy(folder: &Folder, part: Part, reader: &Reader, marks: &Marks) -> Result<(), Error> {
    let (mut revision, mut tail, end) = (folder.shelf(part).revise()?, Tail::default(), marks.end.load(SeqCst));
    marks.copied.store(revision.index.position, SeqCst);
    tail.read(reader.another(), &revision.index, folder.codec, end)?;
    if tail.events.is_empty() && tail.position.saturating_sub(revision.index.position) < MOST_IDLE_BYTES {
        return Ok(());
    }
    for damage in tail.damage {
        error!("events are missing from the log, and so from history: {damage}");
        revision.index.lose(damage, now());
    }
    let now = now();
    revision.add(tail.events.into_iter().filter(|event| event.due() >= folder.keep.since(event.kind(), now)))?;
    revision.index.position = tail.position;
    revision.commit()?;
    marks.copied.store(tail.position, SeqCst);
    while revision.merge(&folder.keep)? {
        revision.commit()?;
    }
    Ok(())
}

/// Each query reads what has not been copied, in full.
const PERIOD: Duration = Duration::from_secs(5);

/// It makes a pack that is full enough never to be merged, which would cost as much again.
const MOST_WAITING_BYTES: u64 = 12 << 20;

/// An idle gateway writes this much in a few minutes. Until then its shelf is left alone.
const MOST_IDLE_BYTES: u64 = 32 << 10;

const GLANCE: Duration = Duration::from_millis(250);
