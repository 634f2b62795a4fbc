//! What a gateway's shell does whoever its events come from: it keeps time, writes the log and reads the tables.

use std::pin::Pin;
use std::sync::mpsc;
use std::time::Duration;

use throng_epl::StreamId;
use throng_link::Verdict;
use throng_member::Shell;
use throng_model::Time;
use throng_model::time::now;
use throng_slicing::wire::Digest;
use throng_store::log::{self, Log, Position, Reader};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::yield_now;
use tokio::time::{Instant, Sleep, sleep};
use tracing::{error, info, warn};

use crate::refresh::Refresh;
use crate::{Commit, Gateway, Provisions, Reading, Source};

pub struct Routine {
    /// One is under way at a time. Each comes with the time from which the log is still needed.
    commits: mpsc::Sender<(Commit, Time)>,
    written: UnboundedReceiver<Written>,
    refresh: Option<((Digest, Time), Refresh)>,
    tick: Pin<Box<Sleep>>,
    is_busy: bool,
    /// As last logged.
    fault: String,
}

pub enum Due {
    Tick,
    Written(Written),
    Table(StreamId, Reading),
    Work,
}

/// The log's end or why a commit failed, and the log's size.
type Written = (Result<Position, log::Error>, u64);

impl Routine {
    pub fn new(log: Log) -> Self {
        let ((commits, orders), (reports, written)) = (mpsc::channel(), unbounded_channel());
        std::thread::spawn(move || write(log, &orders, &reports));
        let tick = Box::pin(sleep(Duration::ZERO));
        Routine { commits, written, refresh: None, tick, is_busy: false, fault: String::new() }
    }

    /// If it is cancelled, nothing is lost.
    pub async fn next(&mut self) -> Due {
        tokio::select! {
            () = &mut self.tick => Due::Tick,
            Some(written) = self.written.recv() => Due::Written(written),
            Some((stream, reading)) = async { self.refresh.as_mut()?.1.next().await } => Due::Table(stream, reading),
            () = yield_now(), if self.is_busy => Due::Work,
        }
    }

    /// Returns the deliveries to acknowledge.
    pub fn take<D>(&mut self, due: Due, gateway: &mut Gateway<D, Reader>) -> Vec<(D, Vec<Verdict>)> {
        let now = now();
        match due {
            Due::Tick => {
                gateway.tick(now);
                self.tick.as_mut().reset(Instant::now() + Duration::from_millis((gateway.next_tick(now) - now) as u64));
            }
            Due::Written((outcome, bytes)) => {
                gateway.state.log_bytes = bytes;
                return gateway.committed(outcome.map_err(|error| error.to_string()), now);
            }
            Due::Table(stream, reading) => gateway.take_table(stream, reading, now),
            Due::Work => {}
        }
        Vec::new()
    }

    pub fn commit<D>(&self, gateway: &mut Gateway<D, Reader>) {
        if let Some(commit) = gateway.commit(now()) {
            let _ = self.commits.send((commit, gateway.needed()));
        }
    }

    /// Writes what waits, and sends what is due.
    pub fn work<D, S: Source>(
        &mut self,
        gateway: &mut Gateway<D, Reader>,
        shell: &mut Shell<Provisions<S>>,
    ) -> Result<(), throng_bus::Error> {
        shell.arrivals.drain(..).for_each(|(receipt, _)| gateway.receive(&receipt));
        self.commit(gateway);
        self.is_busy = gateway.work();
        self.is_busy |= shell.send(&mut gateway.directory, |loss| error!("{loss}"))?;
        if self.refresh.as_ref().map(|(of, _)| *of) != gateway.reads_tables() {
            self.refresh =
                gateway.reads_tables().and_then(|of| Some((of, Refresh::start(&shell.editions.get(&of.0)?.tables))));
        }
        Ok(())
    }

    /// The gateway's own fault goes before `trouble`. Says whether it may stop.
    pub fn announce<D, R: Send + 'static>(
        &mut self,
        gateway: &mut Gateway<D, Reader>,
        shell: &Shell<R>,
        trouble: Option<String>,
    ) -> bool {
        let mut member = gateway.announcement(now());
        if let Some(trouble) = trouble.filter(|_| member.fault.is_empty()) {
            member.fault = trouble;
        }
        shell.announce(&member);
        match std::mem::replace(&mut self.fault, member.fault.clone()) {
            before if before == self.fault || member.unfit => {}
            _ if self.fault.is_empty() => info!("works again"),
            _ => error!("{}", self.fault),
        }
        gateway.directory.may_stop(&member.role)
    }
}

fn write(mut log: Log, orders: &mpsc::Receiver<(Commit, Time)>, reports: &UnboundedSender<Written>) {
    let mut could_trim = true;
    for (Commit { files, block }, needed) in orders {
        let kept = files.iter().try_for_each(|(name, content)| log.keep(name, content.as_deref()));
        let outcome = kept.and_then(|()| log.append(block.time(), &block.to_bytes())).map(|()| log.end());
        let trimmed = log.trim(now(), needed);
        if let Some(error) = trimmed.as_ref().err().filter(|_| could_trim) {
            warn!("cannot remove the old part of the log: {error}");
        }
        could_trim = trimmed.is_ok();
        let _ = reports.send((outcome, log.bytes()));
    }
}
