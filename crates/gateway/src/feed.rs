//! The shell of a gateway that is a source: its events come from a connector in its own process, and it has no clients.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use throng_link::{Event, Verdict};
use throng_member::Shell;
use throng_model::time::now;
use throng_model::{Root, Time};
use throng_slicing::wire::{Digest, SourceState};
use throng_store::log::{Log, Reader};
use tokio::sync::mpsc::{Receiver, unbounded_channel};
use tokio::sync::oneshot;
use tokio::task::yield_now;
use tokio::time::{Instant, sleep};
use tracing::{error, info};

use crate::refresh::Refresh;
use crate::shell::write;
use crate::{Failure, Gateway, Provisions, Source};

/// What a connector gives its gateway.
pub struct Feed<F> {
    /// The `sender` of its events.
    pub sender: String,
    pub submissions: Receiver<(Numbered, Reply)>,
    /// Tells its state, and why it cannot read.
    pub state: F,
}

/// Events, each with a number that is the same whenever it comes again.
type Numbered = Arc<[(u64, Event)]>;

/// It is dropped if the events could not be logged.
pub type Reply = oneshot::Sender<Vec<Verdict>>;

/// Runs until it has been taken out of the assignment at its own wish, or fails.
pub async fn serve_feed<S: Source>(
    mut gateway: Gateway<Reply, Reader>,
    shell: &mut Shell<Provisions<S>>,
    mut feed: Feed<impl Fn() -> (SourceState, Option<String>)>,
    log: Log,
) -> Result<(), Failure> {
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
                let owed = gateway.committed(outcome.map_err(|error| error.to_string()), now());
                owed.into_iter().for_each(|(reply, verdicts)| drop(reply.send(verdicts)));
            }
            () = shell.next(&mut gateway.directory) => {}
            Some((stream, reading)) = async { refresh.as_mut()?.1.next().await } => gateway.take_table(stream, reading, now()),
            Some((events, reply)) = feed.submissions.recv(), if is_open => {
                let rooted = events.iter().map(|(number, event)| (event, Root::of_client(&feed.sender, 0, *number)));
                gateway.accept_from(&feed.sender, None, rooted, reply, now());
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
            refresh =
                gateway.reads_tables().and_then(|of| Some((of, Refresh::start(&shell.editions.get(&of.0)?.tables))));
        }
        if shell.is_due(&mut gateway.directory) {
            let (state, trouble) = (feed.state)();
            gateway.state.source = Some(SourceState { repeats: state.repeats + gateway.repeats, ..state });
            let mut member = gateway.announcement(now());
            if let Some(trouble) = trouble.filter(|_| member.fault.is_empty()) {
                member.fault = trouble;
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
