//! Where a query's results leave its thread, as server-sent events. It waits for a slow reader.

use std::time::{Duration, Instant};

use serde_json::json;
use throng_engine::{Fault, Message, Sink};
use throng_epl::StreamId;
use throng_formats::write_event;
use throng_model::Time;
use tokio::runtime::Handle;
use tokio::sync::mpsc::Sender;

use super::{Ending, Query, Tally};
use crate::follower::{CHUNK_BYTES, named};
use crate::planned::Planned;
use crate::station::locked;

pub struct Outlet<'a> {
    pub tally: Tally,
    query: &'a Query,
    planned: &'a Planned,
    parts: Sender<Part>,
    runtime: Handle,
    lines: Vec<u8>,
    /// The parts of the store and the statements that it has told of.
    missing: Vec<String>,
    stopped: Vec<usize>,
    flushed: Instant,
    /// When it last told of its progress.
    told: Instant,
}

/// Whole events, and the tally after them.
pub struct Part(pub Vec<u8>, pub Tally);

impl<'a> Outlet<'a> {
    pub fn new(query: &'a Query, planned: &'a Planned, parts: Sender<Part>, runtime: Handle) -> Self {
        let (tally, now) = (Tally::default(), Instant::now());
        let (lines, missing, stopped) = Default::default();
        Outlet { tally, query, planned, parts, runtime, lines, missing, stopped, flushed: now, told: now }
    }

    pub fn tell(&mut self, name: &str, data: serde_json::Value) {
        self.lines.extend(named(name, data));
    }

    pub fn tell_of_missing(&mut self, missing: &[String]) {
        for text in missing {
            if !self.missing.contains(text) {
                self.missing.push(text.clone());
                self.tell("missing", json!({ "text": text }));
            }
        }
    }

    pub fn tell_of_faults(&mut self, faults: Vec<Fault>) {
        for fault in faults {
            if !self.stopped.contains(&fault.statement) {
                self.stopped.push(fault.statement);
                self.tell("stopped", json!({ "text": self.planned.describe(&fault) }));
            }
        }
    }

    /// It has been given all results before this time, unless it has refused some.
    pub fn reach(&mut self, time: Time) {
        if self.is_open() {
            self.tally.at = self.tally.at.max(Some(time));
        }
    }

    pub fn is_open(&self) -> bool {
        !self.query.has_ended() && !self.is_full()
    }

    pub fn is_full(&self) -> bool {
        self.tally.results >= self.query.task.max_results
    }

    /// Unless it has just done so.
    pub fn flush_soon(&mut self) {
        if self.flushed.elapsed() >= LONGEST_DELAY {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        self.flushed = Instant::now();
        if self.flushed - self.told >= PROGRESS_EVERY {
            self.told = self.flushed;
            self.tell("progress", json!(self.tally));
        }
        let (query, part) = (self.query, Part(std::mem::take(&mut self.lines), self.tally));
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                _ = query.ending() => {}
                sent = self.parts.send(part) => match sent {
                    Ok(()) => *locked(&query.tally) = self.tally,
                    Err(_) => query.end(Ending::Cancelled("its client has gone".into())),
                },
            }
        });
    }
}

impl Sink for Outlet<'_> {
    fn wants(&self, stream: StreamId) -> bool {
        self.planned.emitted.contains(&stream) && self.is_open()
    }

    fn emit(&mut self, Message { stream, order, row }: &Message) {
        let Some(row) = row.as_ref().filter(|_| !self.is_full()) else { return };
        self.lines.extend(b"data: ");
        write_event(&mut self.lines, &self.planned.program().streams[*stream].schema, order.at, row);
        self.lines.push(b'\n');
        self.tally.results += 1;
        if self.lines.len() >= CHUNK_BYTES {
            self.flush();
        }
    }

    fn proceeds_to(&mut self, time: Time) -> bool {
        if self.tally.at < Some(time) {
            self.reach(time);
            self.flush_soon();
        }
        self.is_open()
    }
}

const PROGRESS_EVERY: Duration = Duration::from_secs(1);

/// Of a result from the store.
const LONGEST_DELAY: Duration = Duration::from_millis(200);
