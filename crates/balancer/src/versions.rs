//! Which version of the rules should run: edits, deployments and rollbacks.

use throng_model::Time;
use throng_slicing::wire::{Assignment, Checkpoint, Digest, Era, Folder, MemberId, Refusal, Request, Role};
use throng_slicing::{Directory, Succession};
use tracing::info;

/// A wish for other rules.
#[derive(Clone, Copy)]
pub struct Change {
    pub rules: Digest,
    asker: Asker,
}

#[derive(Clone, Copy)]
enum Asker {
    Edit(Folder),
    Deploy(MemberId),
    Rollback(MemberId),
}

/// The assignment of a new deployment. Its times are set when the first gateway joins.
pub fn first(folder: Folder) -> Assignment {
    Assignment {
        eras: vec![Era { from: 0, rules: folder.rules, warm_up_from: 0, opener: 0 }],
        versions: vec![folder.rules],
        folders: vec![folder],
        checkpoints: vec![Checkpoint::default()],
        ..Assignment::default()
    }
}

/// The next wish that has been neither met nor refused. `folder` is what this balancer's own holds.
pub fn next(
    plan: &Assignment,
    directory: &Directory,
    folder: Option<Folder>,
    refusals: &mut Vec<Refusal>,
) -> Option<Change> {
    refusals.retain(|refusal| refusal.operator == 0 || directory.peers.contains_key(&refusal.operator));
    let is_refused = |refusals: &[Refusal], id| refusals.iter().any(|refusal| refusal.operator == id);
    let mut operators: Vec<_> = directory.peers.iter().filter(|(id, _)| !plan.answered.contains(id)).collect();
    operators.sort_by_key(|(_, member)| member.started);
    for (&id, member) in operators {
        match (&member.role, &plan.versions[..]) {
            _ if is_refused(refusals, id) => {}
            (Role::Operator(Request::Deploy(rules)), _) => {
                return Some(Change { rules: *rules, asker: Asker::Deploy(id) });
            }
            (Role::Operator(Request::Rollback), &[.., rules, _]) => {
                return Some(Change { rules, asker: Asker::Rollback(id) });
            }
            (Role::Operator(Request::Rollback), _) => {
                refusals.push(Refusal { operator: id, why: "there is no earlier version of the rules".into() });
            }
            _ => {}
        }
    }
    let folder = folder.filter(|folder| !plan.folders.contains(folder) && !is_refused(refusals, 0))?;
    // A balancer on a new host must not bring back rules that were replaced.
    let is_new_place = !plan.folders.iter().any(|known| known.place == folder.place);
    let is_known =
        plan.versions.contains(&folder.rules) || plan.folders.iter().any(|known| known.rules == folder.rules);
    let rules = if is_new_place && is_known { plan.latest_era().rules } else { folder.rules };
    Some(Change { rules, asker: Asker::Edit(folder) })
}

impl Change {
    /// An edit has been checked on this host already, so it waits for the store instead.
    pub fn refusal(self, why: &str) -> Option<Refusal> {
        let (Asker::Deploy(operator) | Asker::Rollback(operator)) = self.asker else { return None };
        Some(Refusal { operator, why: why.to_owned() })
    }

    /// Records that the wish was met.
    pub fn record(self, plan: &mut Assignment) {
        match self.asker {
            Asker::Edit(folder) => {
                plan.folders.retain(|known| known.place != folder.place);
                plan.folders.push(folder);
            }
            Asker::Deploy(id) => plan.answered.push(id),
            Asker::Rollback(id) => {
                plan.answered.push(id);
                plan.versions.pop();
            }
        }
        plan.versions.extend((plan.versions.last() != Some(&self.rules)).then_some(self.rules));
        plan.versions.drain(..plan.versions.len().saturating_sub(MAX_REMEMBERED));
        plan.answered.drain(..plan.answered.len().saturating_sub(MAX_REMEMBERED));
        plan.folders.drain(..plan.folders.len().saturating_sub(MAX_REMEMBERED));
    }

    /// Makes the rules change at a time that no slice has passed, or at the newest checkpoint. Eras from then on give
    /// way. It does nothing while rules that it needs are not open.
    pub fn apply(self, plan: &mut Assignment, directory: &Directory, from: Time, longest_warm_up: i64) {
        let Some(new) = directory.layout(self.rules) else { return };
        let warm_up = match plan.newest() {
            Checkpoint { at, epoch: 0, .. } if *at == from => new.horizon(),
            checkpoint => {
                let old = if checkpoint.at == from { checkpoint.rules } else { plan.era_at(from - 1).rules };
                let Some(old) = directory.layout(old) else { return };
                Succession::new(old, new).warm_up()
            }
        };
        let warm_up_from =
            (from - warm_up.map_or(longest_warm_up, |millis| millis.min(longest_warm_up))).max(plan.origin);
        info!(rules = format!("{:016x}", self.rules), from, warm_up_from, "the rules change");
        plan.eras.retain(|era| era.from < from);
        plan.eras.push(Era { from, rules: self.rules, warm_up_from, opener: 0 });
        self.record(plan);
    }
}

/// Of versions to roll back to, of operators, and of folders.
const MAX_REMEMBERED: usize = 16;
