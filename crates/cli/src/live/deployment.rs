use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use throng_bus::{Event, Options};
use throng_engine::Plan;
use throng_epl::StreamId;
use throng_model::time::now;
use throng_repo::{Choice, Interface, Repository};
use throng_slicing::wire::{Batch, Member, MemberId, Role, VERSION};
use throng_slicing::{Directory, Layout};
use tokio::time::{Instant, timeout_at};

use super::running::is_up;
use crate::tables::{Source, Tables};
use crate::terminal::note;

pub type Bus = throng_bus::Bus<Member, Batch>;
pub type Members = BTreeMap<MemberId, Member>;

/// The rules that a repository runs, as every member plans them.
pub struct Deployment {
    pub repository: Repository,
    pub layout: Arc<Layout>,
    /// The streams that its networks name as their outputs.
    pub outputs: Vec<StreamId>,
    pub tables: Vec<Source>,
    pub fingerprint: u64,
}

/// Looks on without taking part, and so needs no rules.
pub struct Observer {
    bus: Bus,
    /// Gateways, nodes, balancers and sinks.
    pub members: Members,
}

impl Deployment {
    /// Any stream may be watched at any time, so all statements run.
    pub fn load(repository: Repository) -> Result<Self> {
        let rules = Tables::new(&repository).rules(&Choice::default())?;
        let tables = Source::all(&repository, &rules);
        let all: Vec<_> = (0..rules.program.streams.len()).collect();
        let layout = Arc::new(Layout::new(Arc::new(Plan::new(rules.program, &all, true))));
        let mut bundle = repository.bundle()?;
        bundle.pin_tables(&repository, tables.iter().map(|source| source.table().clone()).collect());
        let fingerprint = bundle.digest() ^ repository.settings.link.lateness as u64;
        Ok(Deployment { repository, layout, outputs: rules.outputs, tables, fingerprint })
    }

    /// Joins as an observer, until the caller announces its role.
    pub fn join(&self, role: &str, name: Option<&str>) -> Result<(Bus, Directory)> {
        let me = Member { rules: self.fingerprint, ..observer(role, name) };
        let bus = join(&self.repository, &me)?;
        let directory = Directory::new(bus.address().0, me, self.layout.clone());
        Ok((bus, directory))
    }
}

impl Observer {
    pub fn join(repository: &Repository) -> Result<Self> {
        Ok(Observer { bus: join(repository, &observer("observer", None))?, members: Members::new() })
    }

    /// Waits for the next news of the members.
    pub async fn listen(&mut self) {
        match self.bus.next().await {
            Event::State { state: Member { role: Role::Observer | Role::Watcher(_), .. }, .. } => {}
            Event::State { from, state } => drop(self.members.insert(from.0, state)),
            Event::Gone { from } => drop(self.members.remove(&from.0)),
            Event::Message { .. } | Event::Drained => {}
        }
    }

    /// Those who are alive now. A process that has just joined hears only from the living, but cannot know that it has
    /// heard from all. It stops once it knows everybody in the assignment and no newcomer has spoken for a moment. It
    /// waits longer where it knows of members that it has not heard.
    pub async fn roll_call(repository: &Repository) -> Result<Members> {
        let (mut this, is_up) = (Observer::join(repository)?, is_up(&repository.folder()?));
        let (start, mut last_newcomer) = (Instant::now(), Instant::now());
        loop {
            let known = this.members.len();
            let complete = assigned(&this.members).map(|mut ids| ids.all(|id| this.members.contains_key(&id)));
            let has_sink = this.members.values().any(|member| matches!(member.role, Role::Sink(_)));
            let lacks_sink = is_up && repository.has_sinks() && !has_sink;
            let expects_more = lacks_sink || complete.map_or(is_up, |complete| !complete);
            let deadline = match complete {
                _ if expects_more => last_newcomer + PATIENT,
                Some(_) => last_newcomer + QUIET,
                None => last_newcomer + SILENT,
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

/// Those who have a part in the latest assignment.
pub fn assigned(members: &Members) -> Option<impl Iterator<Item = MemberId>> {
    let assignments = members.values().filter_map(|member| match &member.role {
        Role::Balancer(assignment) => assignment.as_ref(),
        _ => None,
    });
    assignments.max_by_key(|assignment| assignment.epoch).map(|assignment| assignment.members())
}

fn observer(role: &str, name: Option<&str>) -> Member {
    let pid = std::process::id();
    let name = name.map_or_else(|| format!("{role}-{pid}"), str::to_owned);
    Member { version: VERSION, name, pid, started: now(), rules: 0, epoch: 0, broken: false, role: Role::Observer }
}

pub fn interface(repository: &Repository) -> Result<Ipv4Addr> {
    match repository.settings.bus.interface {
        Interface::Address(address) => Ok(address),
        Interface::Auto => bail!("the bus needs this host's address in `bus.interface`"),
    }
}

fn join(repository: &Repository, me: &Member) -> Result<Bus> {
    let (domain, deployment) = repository.domain_and_deployment()?;
    let options = Options { domain, deployment, interface: interface(repository)?, peers: Vec::new() };
    Bus::join(&options, me).context("cannot join the deployment that [bus] in throng.toml describes")
}

/// How long a roll call waits after the last newcomer: with all accounted for, with no assignment to go by, and with
/// some missing.
const QUIET: Duration = Duration::from_millis(150);
const SILENT: Duration = Duration::from_millis(1_500);
const PATIENT: Duration = Duration::from_secs(5);

const LONGEST_ROLL_CALL: Duration = Duration::from_secs(20);
