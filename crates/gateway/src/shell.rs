use std::sync::mpsc;
use std::time::Duration;

use throng_link::{Delivery, Server};
use throng_member::Shell;
use throng_model::Time;
use throng_model::time::now;
use throng_slicing::wire::Digest;
use throng_store::log::{self, Log, Position, Reader};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::yield_now;
use tokio::time::{Instant, sleep};
use tracing::{error, info, warn};

use crate::refresh::Refresh;
use crate::{Commit, Gateway, Source};

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Bus(#[from] throng_bus::Error),
    #[error("the socket for mobile nodes has failed")]
    Socket,
}

/// The log's end or why a commit failed, and the log's size.
type Written = (Result<Position, log::Error>, u64);

/// Runs until it has been taken out of the assignment at its own wish, or fails. Of each version of the rules it needs
/// the sources of the reference tables.
pub async fn serve<S: Source>(
    mut gateway: Gateway<Delivery, Reader>,
    shell: &mut Shell<Vec<S>>,
    server: &mut Server,
    log: Log,
) -> Result<(), Failure> {
    // One commit is under way at a time.
    let ((commits, orders), (reports, mut written)) = (mpsc::channel(), unbounded_channel());
    std::thread::spawn(move || write(log, &orders, &reports));
    let mut refresh: Option<((Digest, Time), Refresh)> = None;
    let (mut tick, mut busy, mut fault) = (std::pin::pin!(sleep(Duration::ZERO)), false, String::new());
    loop {
        let is_open = gateway.is_open();
        tokio::select! {
            () = &mut tick => {
                let now = now();
                gateway.tick(now);
                tick.as_mut().reset(Instant::now() + Duration::from_millis((gateway.next_tick(now) - now) as u64));
            }
            Some((outcome, bytes)) = written.recv() => {
                gateway.state.log_bytes = bytes;
                let acknowledged = gateway.committed(outcome.map_err(|error| error.to_string()), now());
                acknowledged.into_iter().for_each(|(delivery, verdicts)| delivery.acknowledge(verdicts));
            }
            () = shell.next(&mut gateway.directory) => {}
            Some((stream, reading)) = async { refresh.as_mut()?.1.next().await } => gateway.take_table(stream, reading, now()),
            delivery = server.next(), if is_open => {
                let mut delivery = delivery.ok_or(Failure::Socket)?;
                let (client, events) = (delivery.client.clone(), std::mem::take(&mut delivery.events));
                gateway.accept(&client, delivery.first_sequence, &events, delivery, now());
                if let Some(commit) = gateway.commit(now()) {
                    let _ = commits.send((commit, gateway.needed()));
                }
                continue;
            }
            () = yield_now(), if busy => {}
        }
        shell.arrivals.drain(..).for_each(|(receipt, _)| gateway.receive(&receipt));
        if let Some(commit) = gateway.commit(now()) {
            let _ = commits.send((commit, gateway.needed()));
        }
        busy = gateway.work();
        busy |= shell.send(&mut gateway.directory, |loss| error!("{loss}"))?;
        if refresh.as_ref().map(|(of, _)| *of) != gateway.reads_tables() {
            refresh = gateway.reads_tables().and_then(|of| Some((of, Refresh::start(shell.editions.get(&of.0)?))));
        }
        if shell.is_due(&mut gateway.directory) {
            gateway.state.connections = server.connections() as u64;
            gateway.state.refused_connections = server.counters().refused_connections;
            gateway.state.malformed_frames = server.counters().malformed_frames;
            let member = gateway.announcement(now());
            shell.announce(&member);
            match std::mem::replace(&mut fault, member.fault.clone()) {
                before if before == fault || member.unfit => {}
                _ if fault.is_empty() => info!("works again"),
                _ => error!("{fault}"),
            }
            if gateway.directory.may_stop(&member.role) {
                return Ok(());
            }
        }
    }
}

/// Each order comes with the time from which the log is still needed.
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
