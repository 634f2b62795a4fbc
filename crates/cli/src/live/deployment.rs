//! How a process finds its deployment, and looks at it.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use throng_bus::{Event, Options};
use throng_gateway::Block;
use throng_history::{Codec, Folder, History, Keep};
use throng_member::{Archive, Bus, Opener, Shell};
use throng_model::time::now;
use throng_repo::{Interface, Repository};
use throng_slicing::Directory;
use throng_slicing::wire::{Assignment, Member, MemberId, Role};
use tokio::runtime::Handle;
use tokio::time::{Instant, timeout_at};

use super::edition::{Edition, explain};
use super::running::{is_any_role_present, is_up};
use crate::memory;
use crate::terminal::note;

pub type Members = BTreeMap<MemberId, Member>;

/// Looks on without taking part, and so needs no rules.
pub struct Observer {
    bus: Bus,
    /// Gateways, nodes, balancers, the courier and sinks.
    pub members: Members,
}

/// Joins as an observer, until the caller announces its role. `pick` takes what that needs of each version of the rules.
pub fn join<R: Send + 'static>(
    host: &Repository,
    name: String,
    pick: fn(Edition) -> R,
) -> Result<(Shell<R>, Directory)> {
    let (archive, me) = (archive(host)?, Member::new(name, std::process::id(), now()));
    let (bus, host) = (join_bus(host, &me)?, host.clone());
    let opener: Opener<R> = Arc::new(move |bundle| {
        let edition = memory::briefly(|| Edition::open(&host, bundle)).map_err(|error| explain(&error))?;
        Ok((edition.layout.clone(), pick(edition)))
    });
    let directory = Directory::new(bus.address().0, me);
    Ok((Shell::new(bus, archive, opener), directory))
}

impl Observer {
    pub fn join(repository: &Repository) -> Result<Self> {
        Observer::join_as(repository, Role::Observer)
    }

    pub fn join_as(repository: &Repository, role: Role) -> Result<Self> {
        let me = Member { role, ..Member::new(default_name(repository, "observer"), std::process::id(), now()) };
        Ok(Observer { bus: join_bus(repository, &me)?, members: Members::new() })
    }

    pub fn id(&self) -> MemberId {
        self.bus.address().0
    }

    /// Waits for the next news of the members.
    pub async fn listen(&mut self) {
        match self.bus.next().await {
            Event::State {
                state: Member { role: Role::Observer | Role::Watcher(_) | Role::Operator(_), .. }, ..
            } => {}
            Event::State { from, state } => drop(self.members.insert(from.0, state)),
            Event::Gone { from } => drop(self.members.remove(&from.0)),
            Event::Message { .. } | Event::Drained => {}
        }
    }

    /// Those who are alive now. A process that has just joined hears only from the living, but cannot know that it has
    /// heard from all. It stops once it knows everybody in the assignment and no newcomer has spoken for a moment. It
    /// waits longer where it knows of members that it has not heard.
    pub async fn roll_call(repository: &Repository) -> Result<Members> {
        let (mut this, data) = (Observer::join(repository)?, repository.data_folder()?);
        let (is_up, has_role_here) = (is_up(&data), is_any_role_present(&data));
        let (start, mut last_newcomer) = (Instant::now(), Instant::now());
        let is_local = repository.settings.bus.interface.is_loopback();
        loop {
            let known = this.members.len();
            let is_accounted_for = |id| this.members.contains_key(&id) || is_lost(&this.members, id);
            let running = assignment(&this.members).filter(|assignment| !assignment.nodes.is_empty());
            let complete = running.map(|assignment| assignment.members().all(is_accounted_for));
            let has_sink = this.members.values().any(|member| matches!(member.role, Role::Sink { .. }));
            let lacks_sink = is_up && repository.has_sinks() && !has_sink;
            let expects_more =
                lacks_sink || has_role_here && known == 0 || complete.map_or(is_up, |complete| !complete);
            let deadline = match complete {
                _ if expects_more => last_newcomer + PATIENT,
                Some(_) => last_newcomer + QUIET,
                None if is_local => last_newcomer + SILENT,
                // No lock tells whether other hosts run anything, and busy ones are slow to meet.
                None => last_newcomer + PATIENT,
            };
            if timeout_at(deadline.min(start + LONGEST_ROLL_CALL), this.listen()).await.is_err() {
                if expects_more {
                    note!("warning: some members of the deployment did not answer");
                }
                return Ok(this.members);
            }
            if this.members.len() > known {
                last_newcomer = Instant::now();
            }
        }
    }
}

/// The latest that any balancer tells of.
pub fn assignment(members: &Members) -> Option<&Assignment> {
    let assignments = members.values().filter_map(|member| member.balancer()?.assignment.as_deref());
    assignments.max_by_key(|assignment| assignment.serial)
}

pub fn archive(repository: &Repository) -> Result<Archive> {
    Archive::open(&repository.checkpoint_store()?).context("cannot open the checkpoint store")
}

/// The stored events of all hosts, for as long as the shell is driven.
pub fn history<R>(host: &Repository, shell: &Shell<R>) -> Result<History> {
    let mut history = History::new(stored(host)?, shell.archive.clone(), Handle::current());
    history.line = Some(shell.calls.line.clone());
    Ok(history)
}

/// Those of this host.
pub fn stored(host: &Repository) -> Result<Folder> {
    let (period, own) = (host.settings.storage.retention, &host.settings.history);
    let by_kind = own.keep.iter().map(|(kind, period)| (kind.clone(), period.0)).collect();
    let codec = Codec { events: Block::events, without: Block::without };
    Ok(Folder::new(&host.data_folder()?, Keep { period, by_kind, max_bytes: own.max_size }, codec))
}

pub fn interface(repository: &Repository) -> Result<Ipv4Addr> {
    match repository.settings.bus.interface {
        Interface::Address(address) => Ok(address),
        Interface::Auto => Ok(throng_bus::own_address(&repository.settings.bus.peers)?),
    }
}

/// Between hosts, a process id alone is not unique. The first process of a container is known by the container's name.
pub fn default_name(repository: &Repository, role: &str) -> String {
    match (repository.settings.bus.interface.is_loopback(), std::process::id()) {
        (true, pid) => format!("{role}-{pid}"),
        (false, 1) => host_name(),
        (false, pid) => format!("{}-{pid}", host_name()),
    }
}

/// Up to its first dot, and fit for a member's name.
pub fn host_name() -> String {
    let name = nix::unistd::gethostname().unwrap_or_default();
    let is_plain = |letter: &char| letter.is_ascii_alphanumeric() || ['-', '_'].contains(letter);
    Some(name.to_string_lossy().chars().take_while(is_plain).take(MAX_HOST_NAME).collect::<String>())
        .filter(|name| !name.is_empty())
        .unwrap_or_else(|| "host".into())
}

fn is_lost(members: &Members, id: MemberId) -> bool {
    members.values().any(|member| member.balancer().is_some() && member.lost.contains(&id))
}

pub fn bus_options(repository: &Repository) -> Result<Options> {
    let (domain, deployment) = repository.domain_and_deployment()?;
    let (bus, interface) = (&repository.settings.bus, interface(repository)?);
    let security = bus.security.as_ref().map(|folder| repository.path(folder));
    Ok(Options { domain, deployment, interface, peers: bus.peers.clone(), security })
}

fn join_bus(repository: &Repository, me: &Member) -> Result<Bus> {
    Bus::join(&bus_options(repository)?, me).context("cannot join the deployment that [bus] in throng.toml describes")
}

/// How long a roll call waits after the last newcomer: with all accounted for, with no assignment to go by, and with
/// some missing.
const QUIET: Duration = Duration::from_millis(150);
const SILENT: Duration = Duration::from_millis(1_500);
const PATIENT: Duration = Duration::from_secs(5);

const LONGEST_ROLL_CALL: Duration = Duration::from_secs(20);

/// It leaves room for a process id.
const MAX_HOST_NAME: usize = 55;
