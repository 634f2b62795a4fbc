//! The shell of a gateway that is a source: its events come from a connector in its own process, and it has no clients.

use std::sync::Arc;

use throng_link::{EncodedEvent, Event, Verdict};
use throng_member::Shell;
use throng_model::Root;
use throng_model::time::now;
use throng_slicing::wire::SourceState;
use throng_store::log::{Log, Reader};
use tokio::sync::mpsc::Receiver;
use tokio::sync::oneshot;

use crate::routine::Routine;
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
    let mut routine = Routine::new(log);
    loop {
        let is_open = gateway.is_open();
        tokio::select! {
            due = routine.next() => {
                let owed = routine.take(due, &mut gateway);
                owed.into_iter().for_each(|(reply, verdicts)| drop(reply.send(verdicts)));
            }
            () = shell.next(&mut gateway.directory) => {}
            Some((events, reply)) = feed.submissions.recv(), if is_open => {
                let rooted = events.iter().map(|(number, event)| (EncodedEvent::new(event), Root::of_client(&feed.sender, 0, *number)));
                gateway.accept_from(&feed.sender, None, rooted, reply, now());
            }
        }
        routine.work(&mut gateway, shell)?;
        if shell.is_due(&mut gateway.directory) {
            let (state, trouble) = (feed.state)();
            gateway.state.source = Some(SourceState { repeats: state.repeats + gateway.repeats, ..state });
            if routine.announce(&mut gateway, shell, trouble) {
                return Ok(());
            }
        }
    }
}
