use serde::Serialize;
use serde::de::DeserializeOwned;
use throng_model::Time;
use throng_slicing::wire::{Assignment, Digest, SliceId};
use throng_store::Flaw;
use throng_store::vault::{Cause, Error, Vault};

/// The checkpoint store: assignments, versions of the rules, the states of slices, mail and tokens.
#[derive(Clone)]
pub struct Archive {
    pub(crate) vault: Vault,
}

/// One slice's part of a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StateId {
    pub epoch: u64,
    pub at: Time,
    pub slice: SliceId,
}

#[derive(Debug, Default)]
pub struct Latest {
    /// The newest that can be read.
    pub assignment: Option<Assignment>,
    /// Of the newest of all, or 0.
    pub serial: u64,
    /// Why that one cannot be read.
    pub damage: Option<String>,
}

impl Archive {
    /// `location` is `s3://BUCKET/PREFIX`, or a folder.
    pub fn open(location: &str) -> Result<Self, Error> {
        Ok(Archive { vault: Vault::open(location)? })
    }

    pub async fn put_rules(&self, rules: Digest, bundle: Vec<u8>) -> Result<(), Error> {
        self.vault.put(&rules_name(rules), bundle).await
    }

    pub async fn rules(&self, rules: Digest) -> Result<Vec<u8>, Error> {
        self.vault.get(&rules_name(rules)).await
    }

    pub async fn put_state(&self, id: StateId, state: Vec<u8>) -> Result<(), Error> {
        self.vault.put(&id.name(), state).await
    }

    pub async fn state(&self, id: StateId) -> Result<Vec<u8>, Error> {
        self.vault.get(&id.name()).await
    }

    pub async fn latest(&self) -> Result<Latest, Error> {
        'listing: loop {
            let serials = self.serials().await?;
            let mut latest = Latest { serial: serials.last().copied().unwrap_or(0), ..Latest::default() };
            for name in serials.into_iter().rev().map(plan_name) {
                let damaged = || self.vault.error(&name, Cause::Unreadable(Flaw::Damaged));
                let read = |bytes: Vec<u8>| decode(&bytes).filter(Assignment::is_sound).ok_or_else(damaged);
                match self.vault.get(&name).await.and_then(read) {
                    Ok(assignment) => return Ok(Latest { assignment: Some(assignment), ..latest }),
                    Err(error) if error.cause == Cause::Missing => continue 'listing,
                    Err(error) if error.is_loss() => latest.damage = latest.damage.or(Some(error.to_string())),
                    Err(error) => return Err(error),
                }
            }
            return Ok(latest);
        }
    }

    /// Stores an assignment as the successor of the one with the serial `after`. False if another balancer was there
    /// first. Old assignments are removed, so that a free name alone proves nothing.
    pub async fn succeed(&self, after: u64, assignment: &Assignment) -> Result<bool, Error> {
        if self.serials().await?.last().is_some_and(|&newest| newest > after) {
            return Ok(false);
        }
        match self.vault.create(&plan_name(assignment.serial), encode(assignment)).await {
            Err(error) if error.cause == Cause::Taken => Ok(false),
            Err(error) => Err(error),
            Ok(()) => Ok(self.serials().await?.last() == Some(&assignment.serial)),
        }
    }

    /// Removes what neither this assignment nor a later one can need.
    pub async fn sweep(&self, assignment: &Assignment, now: Time) -> Result<(), Error> {
        let old = self.serials().await?.into_iter().filter(|serial| serial + KEPT_PLANS <= assignment.serial);
        let mut spare: Vec<_> = old.map(plan_name).collect();
        let states = self.vault.list(STATES).await?.into_iter().map(|(name, _)| name);
        spare.extend(states.filter(|name| checkpoint_of(name).is_some_and(|(epoch, at)| !assignment.keeps(epoch, at))));
        let folders = assignment.folders.iter().map(|folder| folder.rules);
        let named = assignment.editions().chain(assignment.versions.iter().copied()).chain(folders);
        let (named, rules) = (Vec::from_iter(named.map(rules_name)), self.vault.list(RULES).await?.into_iter());
        let unused = rules.filter(|(name, written)| !named.contains(name) && *written < now - UNUSED_RULES);
        for name in spare.into_iter().chain(unused.map(|(name, _)| name)) {
            self.vault.remove(&name).await?;
        }
        [PLANS, RULES, STATES].into_iter().for_each(|folder| self.vault.tidy(folder));
        Ok(())
    }

    async fn serials(&self) -> Result<Vec<u64>, Error> {
        Ok(self.vault.list(PLANS).await?.iter().filter_map(|(name, _)| name.rsplit('/').next()?.parse().ok()).collect())
    }
}

impl StateId {
    pub fn name(self) -> String {
        let StateId { epoch, at, slice: SliceId { stage, slice } } = self;
        format!("{STATES}/{epoch}-{at}-{stage}-{slice}")
    }
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("what is stored has only sequences of known length")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}

fn checkpoint_of(state: &str) -> Option<(u64, Time)> {
    let mut parts = state.rsplit('/').next()?.split('-');
    parts.next()?.parse().ok().zip(parts.next()?.parse().ok())
}

fn plan_name(serial: u64) -> String {
    format!("{PLANS}/{serial:020}")
}

fn rules_name(rules: Digest) -> String {
    format!("{RULES}/{rules:016x}")
}

const PLANS: &str = "plans";
const RULES: &str = "rules";
const STATES: &str = "states";

/// If the newest is damaged, an older one stands in.
const KEPT_PLANS: u64 = 8;

/// Milliseconds for which rules may wait to be deployed.
const UNUSED_RULES: i64 = 3_600_000;

#[cfg(test)]
mod tests {
    use throng_slicing::wire::{Checkpoint, Era};

    use super::*;

    fn assignment(serial: u64) -> Assignment {
        let checkpoints = vec![Checkpoint { at: 200, epoch: 1, ..Checkpoint::default() }];
        let eras = vec![Era { from: 0, rules: 7, warm_up_from: 0, opener: 0 }];
        Assignment { serial, epoch: 1, eras, checkpoints, ..Assignment::default() }
    }

    #[tokio::test]
    async fn a_stale_balancer_is_fenced_even_after_its_successor_was_swept_away() {
        let folder = tempfile::tempdir().unwrap();
        let archive = Archive::open(folder.path().to_str().unwrap()).unwrap();
        for serial in 1..=20 {
            assert!(archive.succeed(serial - 1, &assignment(serial)).await.unwrap());
        }
        archive.sweep(&assignment(20), 0).await.unwrap();
        assert_eq!(archive.serials().await.unwrap(), Vec::from_iter(13..=20));
        assert!(!archive.succeed(19, &assignment(20)).await.unwrap());
        assert!(!archive.succeed(2, &assignment(3)).await.unwrap());

        std::fs::write(folder.path().join(plan_name(20)), "THRG").unwrap();
        let latest = archive.latest().await.unwrap();
        assert_eq!((latest.serial, latest.assignment), (20, Some(assignment(19))));
        assert!(latest.damage.unwrap().ends_with("plans/00000000000000000020: it is torn or damaged"));
    }

    #[tokio::test]
    async fn a_sweep_keeps_the_checkpoints_and_what_may_become_one() {
        let folder = tempfile::tempdir().unwrap();
        let archive = Archive::open(folder.path().to_str().unwrap()).unwrap();
        let states = [(1, 100), (1, 200), (1, 300), (2, 50)];
        let states = states.map(|(epoch, at)| StateId { epoch, at, slice: SliceId { stage: 0, slice: 0 } });
        for state in states {
            archive.put_state(state, Vec::new()).await.unwrap();
        }
        for rules in [7, 8] {
            archive.put_rules(rules, Vec::new()).await.unwrap();
        }
        archive.sweep(&assignment(1), Time::MAX).await.unwrap();
        assert_eq!(states.map(|state| folder.path().join(state.name()).exists()), [false, true, true, true]);
        assert_eq!([archive.rules(7).await.is_ok(), archive.rules(8).await.is_ok()], [true, false]);
    }
}
