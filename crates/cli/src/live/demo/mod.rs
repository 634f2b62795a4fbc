//! `throng demo`.

mod crowd;
mod lines;
mod story;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use throng_repo::Repository;
use throng_sim::{Control, Gateway};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::edition::Edition;
use super::entrance;
use super::up::{Family, console_url};
use crate::args::{Demo, Up};
use crate::signal::{Interrupts, exit_if_stuck};
use crate::terminal::note;

/// What ends a demo from outside.
struct Stops {
    interrupts: Interrupts,
    hangups: Signal,
}

/// All but a crowd on the user's repository runs from a folder that it removes afterwards.
pub async fn demo(folder: Option<&Path>, demo: &Demo) -> Result<()> {
    let mut stops = Stops { interrupts: Interrupts::new()?, hangups: signal(SignalKind::hangup())? };
    exit_if_stuck(Duration::from_secs(5))?;
    let scratch = tempfile::tempdir()?;
    if let Some(network) = &demo.network {
        return story::tell(network, folder, scratch.path(), demo.duration, &mut stops).await;
    }
    if folder.is_none() {
        Repository::init(scratch.path())?;
    }
    let edition = Edition::load(Repository::open(folder.unwrap_or(scratch.path()))?)?;
    stops.run(&edition, async |family| crowd::show(&edition, family, demo).await).await.map(drop)
}

impl Stops {
    /// Stops the roles however `show` ends. None if it was interrupted.
    async fn run<T>(
        &mut self,
        edition: &Edition,
        show: impl AsyncFnOnce(&mut Family) -> Result<T>,
    ) -> Result<Option<T>> {
        let mut family = Family::new(&edition.repository, true)?;
        let outcome = tokio::select! {
            _ = self.interrupts.next() => Ok(None),
            _ = self.hangups.recv() => Ok(None),
            outcome = show(&mut family) => outcome.map(Some),
        };
        family.stop().await;
        outcome
    }
}

/// Gives what simulated nodes need to connect.
async fn start(edition: &Edition, family: &mut Family) -> Result<(Vec<Gateway>, Control)> {
    note!("Starting a gateway, two processing nodes, a balancer and a console. Ctrl-C stops them.");
    let members = family.start(edition, true, &Up { gateways: 1, nodes: 2, no_console: false }).await?;
    let tokens = entrance::made_tokens(&edition.repository, &members).await?;
    console_url(&members).into_iter().for_each(|url| note!("The map is in the console: {url}"));
    Ok((entrance::gateways(&members), Control { tokens, ..Control::default() }))
}
