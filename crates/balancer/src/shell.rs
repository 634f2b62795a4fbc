use std::collections::BTreeSet;
use std::time::Duration;

use throng_member::Shell;
use throng_model::time::{format_period, now, until_beat};
use throng_slicing::wire::{Folder, MemberId};
use tokio::sync::mpsc::Receiver;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::sleep;
use tracing::{error, warn};

use crate::Balancer;

/// The rules in the balancer's folder, which are in the store already, or why they are refused.
pub type Edit = Result<Folder, String>;

/// Runs until it is asked to leave. `leads` tells whether it decides.
pub async fn serve(
    mut balancer: Balancer,
    shell: &mut Shell<()>,
    mut edits: Receiver<Edit>,
    leads: watch::Sender<bool>,
) {
    let (mut sweep, mut skewed): (Option<JoinHandle<()>>, _) = Default::default();
    while !balancer.directory.me().leaving {
        if balancer.must_look() {
            match shell.archive.latest().await {
                Ok(latest) => balancer.found(latest),
                Err(cause) => {
                    let trouble = format!("cannot read the checkpoint store: {cause}");
                    if balancer.trouble.replace(trouble.clone()).as_ref() != Some(&trouble) {
                        error!("{trouble}");
                    }
                }
            }
        }
        if let Some((after, assignment)) = balancer.decide(now()) {
            let outcome = shell.archive.succeed(after, &assignment).await;
            let has_new_checkpoint =
                balancer.directory.assignment().is_some_and(|last| last.newest() != assignment.newest());
            if has_new_checkpoint && matches!(outcome, Ok(true)) && sweep.as_ref().is_none_or(JoinHandle::is_finished) {
                let (archive, assignment) = (shell.archive.clone(), assignment.clone());
                sweep = Some(tokio::spawn(async move {
                    if let Err(cause) = archive.sweep(&assignment, now()).await {
                        warn!("cannot remove old checkpoints: {cause}");
                    }
                }));
            }
            balancer.written(
                assignment,
                outcome.map_err(|cause| format!("cannot store an assignment: {cause}")),
                now(),
            );
        }
        // One that has heard nobody leads too, but may well be a standby.
        let is_leader = balancer.leads() && !balancer.directory.peers.is_empty();
        leads.send_if_modified(|leads| std::mem::replace(leads, is_leader) != is_leader);
        if shell.is_due(&mut balancer.directory) {
            shell.announce(&balancer.announcement());
            warn_of_skew(&balancer, &mut skewed);
        }
        tokio::select! {
            () = shell.next(&mut balancer.directory) => {}
            Some(edit) = edits.recv() => balancer.edited(edit),
            () = sleep(until_beat(TICK)) => {}
        }
    }
}

/// Tells once of each gateway whose clock is off.
fn warn_of_skew(balancer: &Balancer, told: &mut BTreeSet<MemberId>) {
    let peers = &balancer.directory.peers;
    told.retain(|id| peers.contains_key(id));
    for (&id, member) in peers {
        let skew = member.gateway().map_or(0, |state| state.clock - now());
        if skew.abs() > NOTABLE_SKEW && told.insert(id) {
            let (name, way) = (member.name.escape_debug(), if skew > 0 { "ahead of" } else { "behind" });
            let skew = format_period((skew.abs() + 500) / 1_000 * 1_000);
            warn!("the clock of the gateway {name} is {skew} {way} this balancer's");
        }
    }
}

/// Waits end about this much too late at most. Each word from a member wakes it too.
const TICK: Duration = Duration::from_millis(250);

/// In milliseconds. A gateway's last word may be older than that only if it has been taken for gone.
const NOTABLE_SKEW: i64 = 5_000;
