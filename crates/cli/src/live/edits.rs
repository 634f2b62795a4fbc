//! Tells a balancer of the rules in its repository's folder.

use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use throng_balancer::Edit;
use throng_member::Archive;
use throng_model::StableHasher;
use throng_model::time::until_beat;
use throng_repo::Repository;
use throng_slicing::wire::Folder;
use tokio::sync::mpsc::Sender;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};
use tracing::{error, warn};

use super::deployment::host_name;
use super::edition::{Edition, explain};
use crate::memory;

/// Offers the rules as they are, and then after each edit. Without `follows`, it offers them only to a deployment that
/// has none yet. It fails if neither has any.
pub async fn follow(folder: PathBuf, follows: bool, archive: Archive, edits: Sender<Edit>) -> Result<()> {
    let mut place = StableHasher::default();
    (host_name(), &folder).hash(&mut place);
    let mut is_new = loop {
        match archive.latest().await {
            Ok(latest) => break latest.assignment.is_none(),
            Err(_) => sleep(RETRY).await,
        }
    };
    let (mut offered, mut refusal, mut last_try) = (None, None, Instant::now());
    while follows || is_new {
        let stamp = Repository::stamp(&folder);
        // What refused the rules may have been a table or a database, which the stamp does not cover.
        if offered == Some(stamp) && (refusal.is_none() || last_try.elapsed() < RETRY_REFUSED) {
            sleep(until_beat(POLL)).await;
            continue;
        }
        if offered.is_some() {
            sleep(QUIET).await;
        }
        let path = folder.clone();
        let bundle =
            spawn_blocking(move || memory::briefly(|| Edition::load(Repository::open(&path)?)?.bundle())).await?;
        let edit = match bundle {
            _ if Repository::stamp(&folder) != stamp => continue,
            Err(error) if is_new => return Err(error),
            Err(error) => Err(explain(&error)),
            Ok(bundle) => match archive.put_rules(bundle.digest(), bundle.to_bytes()).await {
                Ok(()) => Ok(Folder { place: place.finish(), rules: bundle.digest() }),
                Err(error) => {
                    warn!("cannot store the rules, and keeps trying: {error}");
                    sleep(RETRY).await;
                    continue;
                }
            },
        };
        if let Some(why) = edit.as_ref().err().filter(|&why| refusal.as_ref() != Some(why)) {
            error!("the edit is refused, and the old rules run on:\n{why}");
        }
        (offered, refusal, last_try, is_new) = (Some(stamp), edit.clone().err(), Instant::now(), false);
        edits.send(edit).await?;
    }
    std::future::pending().await
}

/// Looking at the folder is the dearest thing that an idle balancer does.
const POLL: Duration = Duration::from_secs(1);

/// The files must stay the same this long, so that one change to several of them makes one version.
const QUIET: Duration = Duration::from_millis(500);

const RETRY: Duration = Duration::from_secs(2);
const RETRY_REFUSED: Duration = Duration::from_secs(10);
