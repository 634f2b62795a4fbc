use std::sync::{Arc, mpsc};
use std::time::Duration;

use throng_link::{Access, Arrival, Certificate, Delivery, Server};
use throng_member::Shell;
use throng_model::Time;
use throng_model::time::now;
use throng_slicing::Directory;
use throng_slicing::wire::{BridgeState, Digest, MemberId, Note};
use throng_store::log::{self, Log, Position, Reader};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::sync::watch;
use tokio::task::yield_now;
use tokio::time::{Instant, sleep};
use tracing::{error, info, warn};

use crate::edge::Edge;
use crate::refresh::Refresh;
use crate::{Commit, Gateway, Source, submission};

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Bus(#[from] throng_bus::Error),
    #[error("the socket for mobile nodes has failed")]
    Socket,
}

/// What faces the clients.
pub struct Front {
    pub server: Server,
    pub access: Arc<Access>,
    pub certificate: Certificate,
    /// Why tokens or the certificate cannot be kept up to date.
    pub trouble: watch::Receiver<Option<String>>,
    /// How many clients it may ask to move in a second.
    pub move_rate: u32,
    pub bridge: Option<Tender>,
}

/// Tends the bridge for DDS programs before each announcement, and says how that does.
pub type Tender = Box<dyn FnMut(&Directory) -> BridgeState + Send>;

/// What a gateway needs of one version of the rules.
pub struct Provisions<S> {
    pub tables: Vec<S>,
    /// The streams that clients may subscribe to.
    pub offered: Vec<String>,
}

/// Who waits for a commit.
pub enum Owed {
    Client(Delivery),
    Notices,
    /// A member, with the run of what it submitted.
    Member(MemberId, u64),
}

/// The log's end or why a commit failed, and the log's size.
type Written = (Result<Position, log::Error>, u64);

/// Runs until it has been taken out of the assignment at its own wish, or fails.
pub async fn serve<S: Source>(
    mut gateway: Gateway<Owed, Reader>,
    shell: &mut Shell<Provisions<S>>,
    front: &mut Front,
    log: Log,
) -> Result<(), Failure> {
    // One commit is under way at a time.
    let ((commits, orders), (reports, mut written)) = (mpsc::channel(), unbounded_channel());
    std::thread::spawn(move || write(log, &orders, &reports));
    let mut refresh: Option<((Digest, Time), Refresh)> = None;
    let (mut tick, mut busy, mut fault) = (std::pin::pin!(sleep(Duration::ZERO)), false, String::new());
    let (mut edge, server) = (Edge::new(front.access.clone(), front.move_rate), &mut front.server);
    loop {
        let is_open = gateway.is_open();
        tokio::select! {
            () = &mut tick => {
                let now = now();
                if edge.tend(&mut gateway, now) {
                    server.refuse_newcomers();
                }
                gateway.tick(now);
                tick.as_mut().reset(Instant::now() + Duration::from_millis((gateway.next_tick(now) - now) as u64));
            }
            Some((outcome, bytes)) = written.recv() => {
                gateway.state.log_bytes = bytes;
                if outcome.is_err() {
                    edge.roll.written(false);
                }
                for (owed, verdicts) in gateway.committed(outcome.map_err(|error| error.to_string()), now()) {
                    match owed {
                        Owed::Client(delivery) => delivery.acknowledge(verdicts),
                        Owed::Notices => edge.roll.written(true),
                        Owed::Member(member, run) => submission::answer(shell, member, run, verdicts)?,
                    }
                }
            }
            () = shell.next(&mut gateway.directory) => {
                for (from, mut notes) in shell.notes.drain(..) {
                    let is_submission = |note: &mut Note| matches!(note, Note::Submit { .. });
                    let submissions = notes.iter_mut().flat_map(|notes| notes.extract_if(.., is_submission));
                    submissions.for_each(|note| submission::take(&mut gateway, from, note, now()));
                    edge.take_notes(&mut gateway, from, notes, now());
                }
                edge.relay.align(&gateway.directory, &edge.roll);
            }
            Some((stream, reading)) = async { refresh.as_mut()?.1.next().await } => gateway.take_table(stream, reading, now()),
            arrival = server.next(is_open) => {
                take(arrival.ok_or(Failure::Socket)?, &mut gateway, &mut edge);
                if let Some(commit) = gateway.commit(now()) {
                    let _ = commits.send((commit, gateway.needed()));
                }
                continue;
            }
            () = yield_now(), if busy => {}
        }
        shell.arrivals.drain(..).for_each(|(receipt, _)| gateway.receive(&receipt));
        let rules = gateway.directory.assignment().and_then(|plan| shell.editions.get(&plan.latest_era().rules));
        if rules.is_some_and(|rules| edge.publish(&mut gateway, &rules.offered, now())) {
            gateway.await_commit(Owed::Notices);
        }
        if let Some(commit) = gateway.commit(now()) {
            let _ = commits.send((commit, gateway.needed()));
        }
        if let Some(courier) = edge.relay.courier {
            shell.tell(courier, || edge.relay.next_notes())?;
        }
        busy = gateway.work();
        busy |= shell.send(&mut gateway.directory, |loss| error!("{loss}"))?;
        if refresh.as_ref().map(|(of, _)| *of) != gateway.reads_tables() {
            refresh =
                gateway.reads_tables().and_then(|of| Some((of, Refresh::start(&shell.editions.get(&of.0)?.tables))));
        }
        if shell.is_due(&mut gateway.directory) {
            let (state, counters) = (&mut gateway.state, server.counters());
            (state.connections, state.unpublished) = (server.connections() as u64, edge.roll.unpublished);
            (state.refused_connections, state.malformed_frames) =
                (counters.refused_connections, counters.malformed_frames);
            state.unauthorized = counters.unauthorized + edge.unauthorized;
            state.fingerprint = front.certificate.identity().fingerprint().to_string();
            state.bridge = front.bridge.as_mut().map(|tend| tend(&gateway.directory));
            let mut member = gateway.announcement(now());
            if let Some(trouble) = front.trouble.borrow().as_ref().filter(|_| member.fault.is_empty()) {
                member.fault = trouble.clone();
            }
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

fn take(arrival: Arrival, gateway: &mut Gateway<Owed, Reader>, edge: &mut Edge) {
    match arrival {
        Arrival::Connected(peer) => edge.connect(peer),
        Arrival::Events(mut delivery) => {
            edge.locate(&delivery);
            let (caller, events) = (delivery.caller.clone(), std::mem::take(&mut delivery.events));
            gateway.accept(&caller, delivery.first_sequence, &events, Owed::Client(delivery), now());
        }
        Arrival::Interests { connection, interests } => edge.listen(connection, interests),
        Arrival::Receipts { connection, receipts } => edge.take_receipts(connection, &receipts),
        Arrival::Disconnected { connection, ending } => edge.disconnect(connection, ending),
    }
}

/// Each order comes with the time from which the log is still needed.
pub(crate) fn write(mut log: Log, orders: &mpsc::Receiver<(Commit, Time)>, reports: &UnboundedSender<Written>) {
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
