//! `throng up`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use throng_repo::Repository;
use throng_slicing::Layout;
use throng_slicing::wire::{Member, Role};
use tokio::process::Command;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::deployment::{Deployment, Members, Observer};
use super::roles::LOG_VARIABLE;
use super::running::Running;
use crate::args::Up;
use crate::signal::Interrupts;
use crate::terminal::{counted, note, say};

pub async fn up(repository: Repository, up: &Up) -> Result<()> {
    let mut interrupts = Interrupts::new()?;
    let deployment = Deployment::load(repository)?;
    let mut family = Family::new(&deployment, false)?;
    let outcome = tokio::select! {
        () = interrupts.next() => Ok(()),
        failure = async {
            let members = family.start(&deployment, up).await?;
            let addresses: Vec<_> = super::sim::gateways(&members).iter().map(|gateway| gateway.address().to_string()).collect();
            let (gateways, nodes) = (counted(up.gateways, "gateway"), counted(up.nodes, "processing node"));
            // The deployment goes on even if nobody reads this.
            let _ = say!("ready: {gateways} at {}, {nodes} and a balancer", addresses.join(", "));
            std::future::pending().await
        } => failure,
    };
    family.stop().await;
    outcome
}

/// The child processes of one deployment.
pub struct Family {
    launch: Launch,
    phase: watch::Sender<Phase>,
    children: JoinSet<Result<()>>,
    _running: Running,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// A child that dies now would die again, so it is not restarted.
    Starting,
    Serving,
    Stopping,
}

#[derive(Clone)]
struct Launch {
    program: PathBuf,
    folder: PathBuf,
    /// Whether children log only their warnings.
    quiet: bool,
}

impl Family {
    pub fn new(deployment: &Deployment, quiet: bool) -> Result<Self> {
        let repository = &deployment.repository;
        crate::sinks::all(repository, &deployment.layout.plan.program)?;
        let launch = Launch { program: std::env::current_exe()?, folder: repository.folder()?, quiet };
        Ok(Family {
            _running: Running::begin(deployment)?,
            launch,
            phase: watch::Sender::new(Phase::Starting),
            children: JoinSet::new(),
        })
    }

    /// Returns once all of them serve. If agents are pinned to other nodes than these, it waits for those too.
    pub async fn start(&mut self, deployment: &Deployment, up: &Up) -> Result<Members> {
        let sinks = usize::from(deployment.repository.has_sinks());
        let roles = [("balancer", 1), ("sink", sinks), ("gateway", up.gateways), ("node", up.nodes)];
        let mut observer = Observer::join(&deployment.repository)?;
        let mut names = Vec::new();
        for (role, number) in roles.into_iter().flat_map(|(role, count)| (1..=count).map(move |number| (role, number)))
        {
            names.push(format!("{role}-{number}"));
            self.children.spawn(supervise(
                self.launch.clone(),
                role,
                format!("{role}-{number}"),
                self.phase.subscribe(),
            ));
        }
        let own_nodes = &names[names.len() - up.nodes..];
        let stranded = deployment.layout.stranded(|name| own_nodes.iter().any(|own| own == name));
        let awaited: BTreeSet<_> = stranded.map(|stage| &stage.nodes).collect();
        for nodes in &awaited {
            let (all, first) = (nodes.join(" or "), &nodes[0]);
            note!(
                "waiting for a node named {all}, to which an agent is pinned; `throng node --name {first}` starts it"
            );
        }
        let ready = async {
            while !all_serve(&deployment.layout, &observer.members, &names) {
                observer.listen().await;
            }
        };
        tokio::select! {
            Some(ended) = self.children.join_next() => ended??,
            waited = timeout(if awaited.is_empty() { LONGEST_START } else { Duration::MAX }, ready) => if waited.is_err() {
                bail!("the roles did not find each other in {LONGEST_START:?}; check [bus] in throng.toml");
            },
        }
        self.phase.send_replace(Phase::Serving);
        Ok(observer.members)
    }

    pub async fn stop(self) {
        self.phase.send_replace(Phase::Stopping);
        self.children.join_all().await;
    }
}

/// Whether each is there, and follows an assignment in which all the gateways and nodes have their part. A node has
/// none if each stage is global or pinned elsewhere.
fn all_serve(layout: &Layout, members: &Members, names: &[String]) -> bool {
    let named: Vec<_> = members.iter().filter(|(_, member)| names.contains(&member.name)).collect();
    let nodes = members.iter().filter(|(_, member)| matches!(member.role, Role::Node(_)));
    let mut nodes: Vec<_> = nodes.map(|(id, member)| (member.name.as_str(), *id)).collect();
    nodes.sort_unstable();
    let serves = |id, member: &Member| match &member.role {
        Role::Balancer(assignment) => assignment.is_some(),
        Role::Sink(_) => !member.broken,
        Role::Node(_) if layout.owners(&nodes).flatten().all(|owner| owner != id) => true,
        _ => super::deployment::assigned(members).is_some_and(|mut assigned| assigned.any(|other| other == id)),
    };
    named.len() == names.len()
        && named.iter().all(|(id, member)| member.epoch == named[0].1.epoch && serves(**id, member))
}

async fn supervise(launch: Launch, role: &str, name: String, mut phase: watch::Receiver<Phase>) -> Result<()> {
    loop {
        let mut child = launch.command(role, &name).spawn().with_context(|| format!("cannot start {name}"))?;
        // The child stops when this closes, even if this process is killed.
        let lifeline = child.stdin.take();
        let status = tokio::select! {
            status = child.wait() => status?,
            () = stopping(&mut phase) => {
                drop(lifeline);
                if timeout(LONGEST_STOP, child.wait()).await.is_err() {
                    child.kill().await?;
                }
                return Ok(());
            }
        };
        // Ctrl-C reaches the children too, and they may be quicker than we are.
        sleep(if status.code().is_some_and(|code| code != 0) { RETRY_DELAY } else { RESTART_DELAY }).await;
        match *phase.borrow() {
            Phase::Starting => bail!("{name} could not start ({status})"),
            Phase::Serving => note!("{name} ended ({status}); starting it again"),
            Phase::Stopping => return Ok(()),
        }
    }
}

async fn stopping(phase: &mut watch::Receiver<Phase>) {
    let _ = phase.wait_for(|phase| *phase == Phase::Stopping).await;
}

impl Launch {
    fn command(&self, role: &str, name: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.args([role, "--supervised", "--name", name, "--repo"]).arg(&self.folder);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).kill_on_drop(true);
        if self.quiet && std::env::var_os(LOG_VARIABLE).is_none() {
            command.env(LOG_VARIABLE, "warn");
        }
        command
    }
}

const RESTART_DELAY: Duration = Duration::from_millis(100);

/// After an error, which may well come again.
const RETRY_DELAY: Duration = Duration::from_secs(1);

const LONGEST_START: Duration = Duration::from_secs(30);
const LONGEST_STOP: Duration = Duration::from_secs(3);
