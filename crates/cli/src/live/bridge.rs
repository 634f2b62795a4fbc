//! Runs the bridge for DDS programs beside a gateway.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use throng_bridge::{Bridge, Joiner};
use throng_gateway::Tender;
use throng_link::Intake;
use throng_repo::Repository;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::deployment::{bus_options, join};
use crate::terminal::described;

/// Gives nothing if the settings switch it off.
pub fn start(host: &Repository, gateway: &str, intake: Intake) -> Result<(Option<Tender>, Option<JoinHandle<()>>)> {
    if !host.settings.bus.bridge {
        return Ok((None, None));
    }
    let (bus, host, name) = (bus_options(host)?, host.clone(), format!("{gateway}-dds"));
    let joiner: Joiner = Arc::new(move || join(&host, name.clone(), drop).map_err(|error| described(&error)));
    let (mut bridge, task) = Bridge::start(bus, intake, joiner);
    Ok((Some(Box::new(move |directory| bridge.tend(directory))), Some(task)))
}

/// Without a goodbye, the programs' writers would wait for its readers until their lease ran out.
pub async fn stop(tender: Option<Tender>, task: Option<JoinHandle<()>>) {
    drop(tender);
    if let Some(task) = task {
        let _ = timeout(GOODBYE, task).await;
    }
}

const GOODBYE: Duration = Duration::from_secs(1);
