use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use nix::time::ClockId;
use throng_bus::{Error, Permit};
use throng_member::{Archive, Shell, StateId, StoreError};
use throng_model::time::now;
use tokio::task::{JoinSet, yield_now};
use tokio::time::sleep;
use tracing::{error, warn};

use crate::{Errand, Node};

enum Done {
    Fetched { epoch: u64, wanted: BTreeSet<StateId>, states: Result<BTreeMap<StateId, Vec<u8>>, StoreError> },
    Stored(StateId, Result<(), StoreError>),
}

/// Runs until it has handed its slices over, or the bus fails. It measures the thread that it is polled on.
pub async fn serve(mut node: Node<Permit>, shell: &mut Shell<()>) -> Result<(), Error> {
    let (mut errands, mut logged, mut busy) = (JoinSet::new(), 0, false);
    loop {
        tokio::select! {
            biased;
            Some(Ok(done)) = errands.join_next() => finish(&mut node, done, &mut errands, &shell.archive),
            () = shell.next(&mut node.directory) => {}
            () = yield_now(), if busy => {}
        }
        shell.arrivals.drain(..).for_each(|(batch, permit)| node.receive(batch, permit));
        busy = node.work(processor_micros);
        busy |= shell.send(&mut node.directory, |loss| _ = node.faults.insert(loss))?;
        for errand in node.errands.drain(..) {
            let archive = shell.archive.clone();
            match errand {
                Errand::Fetch { epoch, states } => errands.spawn(fetch(archive, epoch, states, Duration::ZERO)),
                Errand::Store(id, state) => {
                    errands.spawn(async move { Done::Stored(id, archive.put_state(id, state).await) })
                }
            };
        }
        if std::mem::replace(&mut logged, node.faults.len()) < node.faults.len() {
            node.faults.iter().for_each(|fault| error!("{fault}"));
        }
        let period_passed = shell.period_passed();
        if period_passed {
            node.turn_meters(now(), processor_micros());
        }
        if std::mem::take(&mut node.directory.news) || period_passed {
            let member = node.announcement();
            shell.announce(&member);
            if node.directory.may_stop(&member.role) {
                return Ok(());
            }
        }
    }
}

fn finish(node: &mut Node<Permit>, done: Done, errands: &mut JoinSet<Done>, archive: &Archive) {
    let before = node.trouble.clone();
    match done {
        Done::Stored(id, outcome) => node.stored(id, outcome.map_err(|error| error.to_string())),
        Done::Fetched { epoch, .. } if epoch != node.directory.me().epoch => {}
        Done::Fetched { epoch, wanted, states: Err(error) } if !error.is_loss() => {
            node.trouble = Some(format!("cannot read a checkpoint, and keeps trying: {error}"));
            errands.spawn(fetch(archive.clone(), epoch, wanted, RETRY));
        }
        Done::Fetched { epoch, states, .. } => node.fetched(epoch, states.map_err(|error| error.to_string()), now()),
    }
    if let Some(trouble) = node.trouble.as_ref().filter(|_| node.trouble != before) {
        warn!("{trouble}");
    }
}

async fn fetch(archive: Archive, epoch: u64, wanted: BTreeSet<StateId>, delay: Duration) -> Done {
    sleep(delay).await;
    let mut reading = JoinSet::new();
    for (id, archive) in wanted.iter().map(|&id| (id, archive.clone())) {
        reading.spawn(async move { archive.state(id).await.map(|state| (id, state)) });
    }
    Done::Fetched { epoch, wanted, states: reading.join_all().await.into_iter().collect() }
}

fn processor_micros() -> u64 {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().map_or(0, |time| Duration::from(time).as_micros() as u64)
}

const RETRY: Duration = Duration::from_secs(1);
