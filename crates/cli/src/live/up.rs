//! `throng up`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use throng_history::LOGS;
use throng_repo::Repository;
use throng_slicing::wire::{CourierState, Digest, Member, Role};
use throng_store::log::Log;
use tokio::process::{Child, ChildStdin, Command};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::deployment::{Members, Observer, archive, assignment};
use super::edition::Edition;
use super::roles::Drained;
use super::running::Running;
use super::source;
use crate::args::Up;
use crate::logs::{FORMAT_VARIABLE, Format, LEVEL_VARIABLE};
use crate::signal::Interrupts;
use crate::sinks;
use crate::terminal::{counted, harmless, note, say};

pub async fn up(repository: Repository, up: &Up) -> Result<()> {
    let mut interrupts = Interrupts::new()?;
    let (edition, is_edited) = match Edition::load(repository.clone()) {
        Ok(edition) => (edition, true),
        // The balancer tells why it refuses the edit.
        Err(refusal) => (last_deployed(&repository).await.ok_or(refusal)?, false),
    };
    source::check(&repository, &edition.layout.plan.program)?;
    sinks::check(&sinks::all(&edition.repository, &edition.layout.plan.program)?)?;
    let mut family = Family::new(&edition.repository, false)?;
    let outcome = tokio::select! {
        _ = interrupts.next() => Ok(()),
        failure = async {
            let members = family.start(&edition, is_edited, up).await?;
            let addresses: Vec<_> = super::entrance::gateways(&members).iter().map(|gateway| gateway.address().to_string()).collect();
            let (gateways, nodes) = (counted(up.gateways, "gateway"), counted(up.nodes, "processing node"));
            let console = console_url(&members).map_or(String::new(), |url| format!("; console: {url}"));
            // The deployment goes on even if nobody reads this.
            let _ = say!("ready: {gateways} at {}, {nodes} and a balancer{console}", addresses.join(", "));
            let folder = family.launch.folder.clone();
            let adding_sink = async {
                if !edition.repository.has_sinks() {
                    family.add_sink_when_needed().await;
                }
            };
            tokio::join!(adding_sink, source::remark(&repository, &folder));
            std::future::pending().await
        } => failure,
    };
    family.stop().await;
    outcome
}

/// Of the console that `Family` starts.
pub fn console_url(members: &Members) -> Option<&str> {
    members.values().filter(|member| member.name == "console-1").find_map(|member| Some(&*member.console()?.url))
}

async fn last_deployed(host: &Repository) -> Option<Edition> {
    let archive = host.data_folder().is_ok_and(|data| data.exists()).then(|| archive(host).ok())??;
    let rules = archive.latest().await.ok()?.assignment?.latest_era().rules;
    Edition::open(host, &archive.rules(rules).await.ok()?).ok()
}

/// The child processes of one deployment.
pub struct Family {
    launch: Launch,
    phase: watch::Sender<Phase>,
    lateness: watch::Sender<Option<i64>>,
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
    retires: bool,
    variables: Vec<(&'static str, &'static str)>,
    /// Of the gateways, in milliseconds, in place of the repository's. They restart when it changes.
    lateness: watch::Receiver<Option<i64>>,
}

impl Family {
    pub fn new(repository: &Repository, quiet: bool) -> Result<Self> {
        let (program, folder, lateness) = (std::env::current_exe()?, repository.folder()?, watch::Sender::new(None));
        let launch =
            Launch { program, folder, quiet, retires: false, variables: Vec::new(), lateness: lateness.subscribe() };
        Ok(Family {
            _running: Running::begin(repository)?,
            launch,
            phase: watch::Sender::new(Phase::Starting),
            lateness,
            children: JoinSet::new(),
        })
    }

    /// Gives the children that start from now on a setting, by its variable.
    pub fn set(&mut self, variable: &'static str, value: &'static str) {
        self.launch.variables.push((variable, value));
    }

    /// Holds the deployment's time this far behind the clock, so that events which are that old are on time. With None,
    /// it catches up.
    pub fn set_lateness(&self, millis: Option<i64>) {
        self.lateness.send_replace(millis);
    }

    /// Returns once all of them serve. If agents are pinned to other nodes than these, it waits for those too.
    /// `is_edited` says that the edition is the one in the folder.
    pub async fn start(&mut self, edition: &Edition, is_edited: bool, up: &Up) -> Result<Members> {
        let sinks = usize::from(edition.repository.has_sinks());
        let consoles = usize::from(!up.no_console);
        let roles =
            [("balancer", 1), ("sink", sinks), ("console", consoles), ("gateway", up.gateways), ("node", up.nodes)];
        let mut observer = Observer::join(&edition.repository)?;
        let follows = is_edited && edition.repository.settings.balancer.follow_edits;
        let rules = follows.then(|| edition.bundle()).transpose()?.map(|bundle| bundle.digest());
        let sources =
            Vec::from_iter(edition.repository.sources()?.iter().map(|source| source::member_name(&source.name)));
        for name in &sources {
            self.children.spawn(supervise(self.launch.clone(), "source", name.clone(), self.phase.subscribe()));
        }
        let mut names = sources.clone();
        for (role, number) in roles.into_iter().flat_map(|(role, count)| (1..=count).map(move |number| (role, number)))
        {
            if (role, number) == ("node", 1) {
                self.await_sources(&mut observer, &sources).await?;
            }
            names.push(format!("{role}-{number}"));
            self.spawn(role, number);
        }
        self.retire_gateways(&edition.repository, up.gateways, &sources).await?;
        let own_nodes = &names[names.len() - up.nodes..];
        let stranded = edition.layout.stranded(|name| own_nodes.iter().any(|own| own == name));
        let awaited: BTreeSet<_> = stranded.map(|stage| &stage.nodes).collect();
        for nodes in &awaited {
            let (all, first) = (nodes.join(" or "), &nodes[0]);
            note!(
                "waiting for a node named {all}, to which an agent is pinned; `throng node --name {first}` starts it"
            );
        }
        let ready = async {
            let start = Instant::now();
            while !all_serve(&observer.members, &names, rules) {
                // Once they have met, they may have much to catch up on.
                match assignment(&observer.members).is_some() && observer.members.len() >= names.len() {
                    true => observer.listen().await,
                    false => timeout_at(start + LONGEST_START, observer.listen()).await?,
                }
            }
            anyhow::Ok(())
        };
        let failure = async {
            while let Some(ended) = self.children.join_next().await {
                ended??;
            }
            bail!("all roles were drained")
        };
        let have_met = tokio::select! {
            failure = failure => return failure,
            ready = ready => ready.is_ok(),
        };
        if !have_met {
            let fault = observer.members.values().map(|member| member.fault.as_str()).find(|fault| !fault.is_empty());
            let cause = fault.map_or("check [bus] and [storage] in throng.toml".into(), harmless);
            bail!("the roles did not start in {LONGEST_START:?}: {cause}");
        }
        self.phase.send_replace(Phase::Serving);
        Ok(observer.members)
    }

    /// Time begins with the first node, where the slowest gateway stands. A source that came after that would find its
    /// first events late.
    async fn await_sources(&mut self, observer: &mut Observer, names: &[String]) -> Result<()> {
        let has_met =
            |members: &Members, name: &String| members.values().any(|member| member.name == *name && member.serial > 0);
        let end = Instant::now() + LONGEST_START;
        while !names.iter().all(|name| has_met(&observer.members, name)) && Instant::now() < end {
            tokio::select! {
                Some(ended) = self.children.join_next() => ended??,
                _ = timeout_at(end, observer.listen()) => {}
            }
        }
        Ok(())
    }

    /// An earlier `up` may have had more gateways and sources, whose last events no checkpoint covers. They run until
    /// one does.
    async fn retire_gateways(&mut self, host: &Repository, kept: usize, sources: &[String]) -> Result<()> {
        let (plan, logs) = (archive(host)?.latest().await?.assignment, host.data_folder()?.join(LOGS));
        for source in plan.iter().flat_map(|plan| plan.senders()) {
            let number = source.name.strip_prefix("gateway-").and_then(|number| number.parse::<usize>().ok());
            let was_removed = source.name.starts_with(source::PREFIX) && !sources.contains(&source.name);
            if (number > Some(kept) || was_removed) && Log::is_free(&logs.join(&source.name)) {
                let launch = Launch { retires: true, ..self.launch.clone() };
                self.children.spawn(supervise(launch, "gateway", source.name.clone(), self.phase.subscribe()));
            }
        }
        Ok(())
    }

    /// An edit may add the repository's first sink.
    async fn add_sink_when_needed(&mut self) {
        while !Repository::open(&self.launch.folder).is_ok_and(|repository| repository.has_sinks()) {
            sleep(LOOK_FOR_SINKS).await;
        }
        self.spawn("sink", 1);
    }

    fn spawn(&mut self, role: &'static str, number: usize) {
        self.children.spawn(supervise(self.launch.clone(), role, format!("{role}-{number}"), self.phase.subscribe()));
    }

    pub async fn stop(self) {
        self.phase.send_replace(Phase::Stopping);
        self.children.join_all().await;
    }
}

/// Whether each is there and has its part, under the rules in the folder if those are followed.
fn all_serve(members: &Members, names: &[String], rules: Option<Digest>) -> bool {
    let Some(plan) = assignment(members).filter(|plan| plan.era_end().is_none()) else { return false };
    // No subscriber can begin while time stands still, which may be for minutes. None misses anything by that.
    let is_paused = members.values().filter_map(Member::gateway).any(|state| state.pause() > LONGEST_AWAITED_PAUSE);
    let serves = |id, member: &Member| match &member.role {
        Role::Gateway(state) => state.open,
        Role::Node(_) => plan.nodes.contains(id),
        _ if is_paused => true,
        _ => member.subscription().is_none_or(|subscription| subscription.given.is_some() && !subscription.behind),
    };
    let is_ready = |name: &String| {
        members.iter().any(|(id, member)| member.name == *name && member.epoch == plan.epoch && serves(id, member))
    };
    let is_subscribed = |state: &CourierState| {
        is_paused || state.subscription.given > Some(plan.resume.at) && !state.subscription.behind
    };
    members.values().any(|member| member.epoch == plan.epoch && member.courier().is_some_and(is_subscribed))
        && names.iter().all(is_ready)
        && rules.is_none_or(|rules| plan.folders.iter().any(|folder| folder.rules == rules))
}

async fn supervise(mut launch: Launch, role: &str, name: String, mut phase: watch::Receiver<Phase>) -> Result<()> {
    loop {
        let mut child = launch.command(role, &name).spawn().with_context(|| format!("cannot start {name}"))?;
        // The child stops when this closes, even if this process is killed.
        let lifeline = child.stdin.take();
        let status = tokio::select! {
            status = child.wait() => status?,
            () = stopping(&mut phase) => return end(child, lifeline).await,
            Ok(()) = launch.lateness.changed(), if role == "gateway" => {
                end(child, lifeline).await?;
                continue;
            }
        };
        if status.code() == Some(Drained::EXIT_CODE.into()) {
            note!("{name} was drained");
            return Ok(());
        }
        // Ctrl-C reaches the children too, and they may be quicker than we are.
        sleep(if status.code().is_some_and(|code| code != 0) { RETRY_DELAY } else { RESTART_DELAY }).await;
        match *phase.borrow() {
            Phase::Starting => bail!("{name} could not start ({status})"),
            Phase::Serving => note!("{name} ended ({status}); starting it again"),
            Phase::Stopping => return Ok(()),
        }
    }
}

async fn end(mut child: Child, lifeline: Option<ChildStdin>) -> Result<()> {
    drop(lifeline);
    if timeout(LONGEST_STOP, child.wait()).await.is_err() {
        child.kill().await?;
    }
    Ok(())
}

async fn stopping(phase: &mut watch::Receiver<Phase>) {
    let _ = phase.wait_for(|phase| *phase == Phase::Stopping).await;
}

impl Launch {
    fn command(&mut self, role: &str, name: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.args([role, "--supervised", "--name", name, "--repo"]).arg(&self.folder);
        command.args(self.retires.then_some("--retire"));
        command.args(
            name.strip_prefix(source::PREFIX).filter(|_| role == "source").into_iter().flat_map(|name| ["--", name]),
        );
        command.stdin(Stdio::piped()).stdout(Stdio::null()).kill_on_drop(true);
        command.env(FORMAT_VARIABLE, if Format::chosen() == Format::Json { "json" } else { "text" });
        command.envs(self.variables.iter().copied());
        if let Some(millis) = self.lateness.borrow_and_update().filter(|_| role == "gateway") {
            command.env("THRONG_LINK_LATENESS", format!("{millis}ms"));
        }
        if self.quiet && std::env::var_os(LEVEL_VARIABLE).is_none() {
            command.env(LEVEL_VARIABLE, "warn");
        }
        command
    }
}

const RESTART_DELAY: Duration = Duration::from_millis(100);

/// After an error, which may well come again.
const RETRY_DELAY: Duration = Duration::from_secs(1);

/// In milliseconds.
const LONGEST_AWAITED_PAUSE: i64 = 2_000;

const LOOK_FOR_SINKS: Duration = Duration::from_millis(250);
const LONGEST_START: Duration = Duration::from_secs(30);
const LONGEST_STOP: Duration = Duration::from_secs(3);
