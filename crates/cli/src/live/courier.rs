//! Runs the courier beside a balancer, while that leads.

use std::time::Duration;

use anyhow::Result;
use throng_courier::Terms;
use throng_history::{History, Recorder};
use throng_repo::{Downlink, Repository};
use tokio::sync::watch;
use tokio::time::sleep;
use tracing::{error_span, warn};

use super::deployment::{bus_options, host_name, join};
use super::edition::Edition;
use super::monitor::Monitor;
use crate::terminal::described;

/// It has a thread and a place on the bus of its own, so that much mail delays no decision. It ends with `leads`.
pub fn start(
    host: Repository,
    name: String,
    mut leads: watch::Receiver<bool>,
    monitor: Monitor,
    history: History,
) -> Result<std::thread::JoinHandle<()>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let span = error_span!(parent: None, "member", name = %name);
    let run = async move {
        while leads.wait_for(|leads| *leads).await.is_ok() {
            tokio::select! {
                _ = leads.wait_for(|leads| !*leads) => {}
                () = async {
                    while let Err(error) = serve(&host, &name, &monitor, &history).await {
                        warn!("the courier starts again: {}", described(&error));
                        sleep(RETRY).await;
                    }
                } => {}
            }
        }
    };
    Ok(std::thread::Builder::new().name("courier".into()).spawn(move || span.in_scope(|| runtime.block_on(run)))?)
}

async fn serve(host: &Repository, name: &str, monitor: &Monitor, history: &History) -> Result<()> {
    let (mut shell, directory) = join(host, name.to_owned(), terms)?;
    monitor.follow(shell.pulse.subscribe());
    let recorder = Recorder::start(history.clone(), host_name())?;
    Ok(throng_courier::serve(directory, &mut shell, &bus_options(host)?, recorder).await?)
}

fn terms(edition: Edition) -> Terms {
    let (recorded, Edition { repository, offered, .. }) = (edition.recorded(), edition);
    let Downlink { expiry, event_expiry, position_age, forget, .. } = repository.settings.downlink;
    Terms { streams: offered, expiry, event_expiry, position_age, forget, recorded }
}

const RETRY: Duration = Duration::from_secs(2);
