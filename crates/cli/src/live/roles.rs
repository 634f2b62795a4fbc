//! The life of a role's process, and `throng node`, `throng balancer` and `throng sink`.

use std::fs::File;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use throng_balancer::{Balancer, Periods};
use throng_history::{History, answer_calls};
use throng_http::Server;
use throng_member::Shell;
use throng_node::{Node, Offer};
use throng_repo::Repository;
use throng_slicing::Directory;
use tokio::sync::{Notify, mpsc, watch};
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tracing::span::EnteredSpan;
use tracing::{error_span, info, warn};

use super::deployment::{default_name, history, join};
use super::edition::Edition;
use super::monitor::Monitor;
use super::running::make_data_folder;
use super::sink::Storing;
use super::{courier, edits, health, running};
use crate::args::Role;
use crate::logs;
use crate::signal::{Interrupt, Interrupts};
use crate::terminal::described;

pub async fn node(repository: Repository, role: &Role) -> Result<()> {
    let mut life = Life::begin(role)?;
    let offer = |Edition { repository, moving, .. }| Offer {
        networks: moving,
        max_graphs: repository.settings.moving.max_graphs as usize,
    };
    let (mut shell, directory) = life.join(&repository, name(&repository, role, "node"), offer)?;
    let history = history(&repository, &shell)?;
    let outcome = life.live(throng_node::serve(Node::new(directory), &mut shell, history)).await;
    life.end(&shell, outcome)
}

pub async fn balancer(repository: Repository, role: &Role) -> Result<()> {
    let mut life = Life::begin(role)?;
    let (mut shell, directory) = life.join(&repository, name(&repository, role, "balancer"), drop)?;
    let history = life.hold(&repository, &mut shell)?;
    let (own, checkpoint_every) = (repository.settings.balancer, repository.settings.storage.checkpoint_every);
    let periods =
        Periods { checkpoint_every, patience: own.patience, warm_up: own.warm_up, rotate_every: own.rotate_every };
    let (leads, follower) = watch::channel(false);
    let couriers_name = format!("{}-courier", directory.me().name);
    let courier = courier::start(repository.clone(), couriers_name, follower, life.monitor.clone(), history)?;
    let (edited, edits) = mpsc::channel(1);
    let following = edits::follow(repository.folder()?, own.follow_edits, shell.archive.clone(), edited);
    let serving = async {
        tokio::select! {
            failure = following => failure,
            () = throng_balancer::serve(Balancer::new(directory, periods), &mut shell, edits, leads) => Ok(()),
        }
    };
    let outcome = life.live(serving).await;
    // It says goodbye, so that the gateways turn to its successor at once.
    let _ = timeout(COURIERS_GOODBYE, spawn_blocking(|| courier.join())).await;
    life.end(&shell, outcome)
}

pub async fn sink(repository: Repository, role: &Role) -> Result<()> {
    let mut life = Life::begin(role)?;
    let (mut shell, directory) = life.join(&repository, name(&repository, role, "sink"), std::convert::identity)?;
    let mut storing = Storing::new(directory);
    let outcome = life.live(storing.serve(&mut shell)).await;
    storing.stop();
    life.end(&shell, outcome)
}

pub struct Life {
    /// Its routes may be served on a role's own port too.
    pub(super) monitor: Monitor,
    monitor_address: Option<SocketAddr>,
    interrupts: Interrupts,
    is_supervised: bool,
    hands_over: bool,
    health: Option<PathBuf>,
    farewell: Arc<Notify>,
    /// Puts the member's name on each line of its log.
    _span: Option<EnteredSpan>,
    _presence: Option<File>,
    _monitor_server: Option<Server>,
}

/// A child of `up` was drained, and must not be started again.
#[derive(Debug)]
pub struct Drained;

impl Life {
    pub fn begin(role: &Role) -> Result<Self> {
        let interrupts = Interrupts::new()?;
        let interrupts = if role.supervised { interrupts.with_standard_input() } else { interrupts };
        logs::start()?;
        Ok(Life {
            monitor: Monitor::new(),
            monitor_address: role.monitor,
            interrupts,
            is_supervised: role.supervised,
            hands_over: true,
            health: role.health.clone(),
            farewell: Arc::default(),
            _span: None,
            _presence: None,
            _monitor_server: None,
        })
    }

    /// SIGTERM stops it at once.
    pub fn without_hand_over(self) -> Self {
        Life { hands_over: false, ..self }
    }

    pub fn join<R: Send + 'static>(
        &mut self,
        host: &Repository,
        name: String,
        pick: fn(Edition) -> R,
    ) -> Result<(Shell<R>, Directory)> {
        self._span = Some(error_span!("member", name = %name).entered());
        logs::sign(&name);
        let (mut shell, directory) = join(host, name, pick)?;
        self.monitor.follow(shell.pulse.subscribe());
        if let Some((server, url)) = self.monitor.listen(host, self.monitor_address)? {
            (self._monitor_server, shell.monitor) = (Some(server), url);
        }
        self._presence = running::mark_presence(&host.data_folder()?);
        self.farewell = shell.farewell.clone();
        if let Some(file) = self.health.take() {
            health::report(file, shell.pulse.subscribe())?;
        }
        info!(monitor = Some(&shell.monitor).filter(|url| !url.is_empty()).map(display), "started");
        Ok((shell, directory))
    }

    /// Lets the other members read the stored events in this host's data folder, if it can have one.
    pub fn hold<R>(&self, host: &Repository, shell: &mut Shell<R>) -> Result<History> {
        let history = history(host, shell)?;
        match make_data_folder(host).and_then(|_| Ok(history.folder.holdings()?)) {
            Ok(holdings) => answer_calls(&history.folder, shell.calls.serve(holdings))?,
            Err(error) => warn!("serves no history: {}", described(&error)),
        }
        Ok(history)
    }

    /// Serves until a signal, and after SIGTERM until the work is handed over. Says whether it was drained instead.
    pub async fn live<E: Into<anyhow::Error>>(&mut self, serving: impl Future<Output = Result<(), E>>) -> Result<bool> {
        let mut serving = std::pin::pin!(serving);
        tokio::select! {
            outcome = &mut serving => return outcome.map(|()| true).map_err(Into::into),
            interrupt = self.interrupts.next() => if interrupt != Interrupt::Terminate || !self.hands_over {
                return Ok(false);
            },
        }
        self.farewell.notify_one();
        tokio::select! {
            outcome = serving => outcome.map_err(Into::into)?,
            _ = self.interrupts.next() => {}
            () = sleep(LONGEST_HAND_OVER) => warn!("stops before its work was handed over; the others will recover it"),
        }
        Ok(false)
    }

    pub fn end<R>(self, shell: &Shell<R>, was_drained: Result<bool>) -> Result<()> {
        let was_drained = was_drained?;
        info!(bus = ?shell.bus.counters(), "stopped");
        if was_drained && self.is_supervised { Err(Drained.into()) } else { Ok(()) }
    }
}

impl Drained {
    pub const EXIT_CODE: u8 = 3;
}

impl std::fmt::Display for Drained {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("it was drained")
    }
}

impl std::error::Error for Drained {}

fn name(repository: &Repository, role: &Role, kind: &str) -> String {
    role.name.clone().unwrap_or_else(|| default_name(repository, kind))
}

const COURIERS_GOODBYE: Duration = Duration::from_secs(1);

/// Docker kills a container ten seconds after SIGTERM.
const LONGEST_HAND_OVER: Duration = Duration::from_secs(8);
