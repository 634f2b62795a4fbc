//! `throng deploy`, `throng rollback` and `throng drain`.

use std::mem::discriminant;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use throng_model::nearest_name;
use throng_repo::Repository;
use throng_slicing::wire::{Digest, Era, Member, Request, Role};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout_at};

use super::deployment::{Members, Observer, archive, assignment};
use super::edition::Edition;
use crate::terminal::{clock, harmless, note, say};

/// What became of a change of the rules.
pub enum Changed {
    Runs(Era),
    /// There is no gateway, or no node.
    Idle(Digest),
    /// The nodes have not caught up yet.
    Accepted(Digest),
}

pub async fn deploy(host: Repository, folder: &Path) -> Result<()> {
    tell(change(&host, offer(&host, folder.to_owned()).await?).await?)
}

pub async fn rollback(host: Repository) -> Result<()> {
    tell(change(&host, Request::Rollback).await?)
}

fn tell(changed: Changed) -> Result<()> {
    Ok(match changed {
        Changed::Runs(era) => say!("version {:016x} runs since {} UTC", era.rules, clock(era.from)),
        Changed::Idle(rules) => say!("version {rules:016x} will run once there is a gateway and a node"),
        Changed::Accepted(_) => say!("the change is accepted, and takes effect when the nodes have caught up"),
    }?)
}

/// Stores the rules in a folder, and gives the request that deploys them.
pub async fn offer(host: &Repository, folder: PathBuf) -> Result<Request> {
    let bundle = spawn_blocking(move || Edition::load(Repository::open(&folder)?)?.bundle()).await??;
    archive(host)?.put_rules(bundle.digest(), bundle.to_bytes()).await.context("cannot store the rules")?;
    Ok(Request::Deploy(bundle.digest()))
}

/// Returns once the nodes have begun on the new rules.
pub async fn change(host: &Repository, request: Request) -> Result<Changed> {
    // To join the bus blocks, and so does leaving it. A console serves others meanwhile.
    let host = host.clone();
    let mut observer = spawn_blocking(move || Observer::join_as(&host, Role::Operator(request))).await??;
    let (me, mut accepted) = (observer.id(), None);
    let outcome = wait(&mut observer, |members| {
        let mut refusals = members.values().filter_map(Member::balancer).flat_map(|state| &state.refusals);
        if let Some(refusal) = refusals.find(|refusal| refusal.operator == me) {
            bail!("{}", refusal.why.lines().map(harmless).collect::<Vec<_>>().join("\n"));
        }
        let Some(plan) = assignment(members).filter(|plan| plan.answered.contains(&me)) else { return Ok(None) };
        accepted = Some(plan.latest_era().rules);
        let era = plan.latest_era();
        Ok(plan.era_end().is_none().then_some(if plan.nodes.is_empty() {
            Changed::Idle(era.rules)
        } else {
            Changed::Runs(era)
        }))
    });
    let outcome = outcome.await;
    spawn_blocking(|| drop(observer)).await?;
    let changed = outcome?.or(accepted.map(Changed::Accepted));
    changed.context("nothing was changed: the deployment is not whole, and `throng status` shows what it waits for")
}

pub async fn drain(host: Repository, name: &str) -> Result<()> {
    let mut members = Observer::roll_call(&host).await?;
    members.retain(|_, member| member.courier().is_none());
    let Some((&id, member)) =
        members.iter().filter(|(_, member)| member.name == name).max_by_key(|(_, member)| member.started)
    else {
        let nearest = nearest_name(name, members.values().map(|member| member.name.as_str()));
        let hint =
            nearest.map_or("`throng status` lists them".into(), |near| format!("did you mean {}?", harmless(near)));
        bail!("no live member is named {name}; {hint}")
    };
    let others = || members.iter().filter(|(other, member)| **other != id && !member.leaving).map(|(_, member)| member);
    if !others().any(|other| discriminant(&other.role) == discriminant(&member.role) && other.source().is_none()) {
        let role = match member.role {
            Role::Node(_) => "node",
            Role::Gateway(_) if member.source().is_some() => {
                bail!("no gateway runs, and time would stop without {name}")
            }
            Role::Gateway(_) => "gateway",
            Role::Balancer(_) => "balancer",
            Role::Console(_) => "console",
            _ => "sink",
        };
        bail!("{name} is the only {role}; start another first");
    }
    if matches!(member.role, Role::Node(_) | Role::Gateway(_)) && assignment(&members).is_none() {
        bail!("no balancer runs to move the work of {name}");
    }
    if let Some(plan) = assignment(&members).filter(|_| member.node().is_some()) {
        let edition = Edition::open(&host, &archive(&host)?.rules(plan.latest_era().rules).await?)?;
        if edition
            .layout
            .stranded(|pin| others().any(|other| other.node().is_some() && other.name == pin))
            .next()
            .is_some()
        {
            bail!("an agent is pinned to {name}, and to no other live node");
        }
    }
    note!("draining {name}");
    let (mut observer, mut is_leaving) = (Observer::join_as(&host, Role::Operator(Request::Drain(id)))?, false);
    // A balancer or a sink has nothing to hand over, and may go before it has been heard.
    let (start, is_quick) = (Instant::now(), member.node().is_none() && member.gateway().is_none());
    let gone = wait(&mut observer, |members| {
        is_leaving |= members.contains_key(&id) || is_quick && start.elapsed() > FIND_BALANCER / 2;
        let has_part = assignment(members).is_none_or(|plan| plan.members().any(|other| other == id));
        Ok((!members.contains_key(&id) && (is_leaving || !is_quick && !has_part)).then_some(()))
    });
    gone.await?.with_context(|| format!("{name} is still handing its work over, and will stop when that is done"))?;
    Ok(say!("{name} has stopped")?)
}

/// Gives None if it takes too long.
async fn wait<T>(observer: &mut Observer, mut outcome: impl FnMut(&Members) -> Result<Option<T>>) -> Result<Option<T>> {
    let (start, mut has_balancer) = (Instant::now(), false);
    while start.elapsed() < LONGEST_WAIT {
        let _ = timeout_at(Instant::now() + Duration::from_secs(1), observer.listen()).await;
        if let Some(outcome) = outcome(&observer.members)? {
            return Ok(Some(outcome));
        }
        has_balancer |= observer.members.values().any(|member| member.balancer().is_some());
        if !has_balancer && start.elapsed() > FIND_BALANCER {
            bail!("no balancer answers; `throng up` starts one, and `throng status` shows what runs");
        }
    }
    Ok(None)
}

const FIND_BALANCER: Duration = Duration::from_secs(6);

/// A gateway that leaves first sends the events that are dated ahead, by default up to a minute.
const LONGEST_WAIT: Duration = Duration::from_secs(90);
