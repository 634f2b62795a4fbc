use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use nix::time::ClockId;
use throng_bus::{Error, Permit};
use throng_history::History;
use throng_member::{Archive, Shell, StateId, StoreError};
use throng_model::time::now;
use throng_slicing::wire::Note;
use tokio::sync::oneshot;
use tokio::task::{AbortHandle, JoinSet, yield_now};
use tokio::time::sleep;
use tracing::{error, warn};

use crate::encoder::Encoder;
use crate::graphs::Graphs;
use crate::{Errand, Node, Offer};

enum Done {
    Fetched { epoch: u64, wanted: BTreeSet<StateId>, states: Result<BTreeMap<StateId, Vec<u8>>, StoreError> },
    Stored(StateId, Result<(), String>),
}

/// Runs until it has handed its slices over, or the bus fails. It measures the thread that it is polled on.
pub async fn serve(mut node: Node<Permit>, shell: &mut Shell<Offer>, history: History) -> Result<(), Error> {
    let (mut errands, mut logged, mut busy) = (JoinSet::new(), 0, false);
    let (mut graphs, encoder, mut storing) = (Graphs::new(history), Encoder::start(), BTreeMap::new());
    loop {
        tokio::select! {
            biased;
            Some(Ok(done)) = errands.join_next() => finish(&mut node, done, &mut errands, &shell.archive),
            () = graphs.next() => {}
            () = shell.next(&mut node.directory) => take_demands(&mut graphs, shell),
            () = yield_now(), if busy => {}
        }
        shell.arrivals.drain(..).for_each(|(batch, permit)| node.receive(batch, permit));
        busy = node.work(processor_micros);
        busy |= shell.send(&mut node.directory, |loss| _ = node.faults.insert(loss))?;
        graphs.reach(node.frontier());
        shell.tell_each(&mut graphs.notes)?;
        for errand in node.errands.drain(..) {
            let archive = shell.archive.clone();
            match errand {
                Errand::Fetch { epoch, states } => _ = errands.spawn(fetch(archive, epoch, states, Duration::ZERO)),
                Errand::Store(id, state) => {
                    let task = errands.spawn(store(archive, id, encoder.encode(state)));
                    // If the slice's last state is still on its way, its cut has been given up.
                    storing.insert(id.slice, task).inspect(AbortHandle::abort);
                }
            }
        }
        if std::mem::replace(&mut logged, node.faults.len()) < node.faults.len() {
            node.faults.iter().for_each(|fault| error!("{fault}"));
        }
        let period_passed = shell.period_passed();
        if period_passed {
            node.turn_meters(now(), processor_micros());
            graphs.expire(now());
            node.graphs = graphs.counts();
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

fn take_demands(graphs: &mut Graphs, shell: &mut Shell<Offer>) {
    for (from, notes) in shell.notes.drain(..) {
        let Some(notes) = notes else {
            graphs.lose(from);
            continue;
        };
        for note in notes {
            if let Note::Demand { hold, demand } = note {
                graphs.take((from, hold), demand, &shell.editions, now());
            }
        }
    }
}

fn finish(node: &mut Node<Permit>, done: Done, errands: &mut JoinSet<Done>, archive: &Archive) {
    let before = node.trouble.clone();
    match done {
        Done::Stored(id, outcome) => node.stored(id, outcome),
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

async fn store(archive: Archive, id: StateId, encoded: oneshot::Receiver<Vec<u8>>) -> Done {
    let stored = async {
        let bytes = encoded.await.map_err(|error| error.to_string())?;
        archive.put_state(id, bytes).await.map_err(|error| error.to_string())
    };
    Done::Stored(id, stored.await)
}

async fn fetch(archive: Archive, epoch: u64, wanted: BTreeSet<StateId>, delay: Duration) -> Done {
    sleep(delay).await;
    let mut reading = JoinSet::new();
    for (id, archive) in wanted.iter().map(|&id| (id, archive.clone())) {
        reading.spawn(async move { archive.state(id).await.map(|state| (id, state)) });
    }
    Done::Fetched { epoch, wanted, states: reading.join_all().await.into_iter().collect() }
}

pub(crate) fn processor_micros() -> u64 {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().map_or(0, |time| Duration::from(time).as_micros() as u64)
}

const RETRY: Duration = Duration::from_secs(1);
