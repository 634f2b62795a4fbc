//! The demo of no network in particular: a crowd that gathers and parts.

use std::time::Duration;

use anyhow::Result;
use throng_sim::{Attractor, Crowd};

use super::{lines, start};
use crate::args::Demo;
use crate::live::edition::Edition;
use crate::live::up::Family;
use crate::live::watch::Subscription;
use crate::terminal::note;

pub async fn show(edition: &Edition, family: &mut Family, demo: &Demo) -> Result<()> {
    let crowd = Attractor {
        crowd: Crowd {
            nodes: demo.nodes,
            period: Duration::from_secs(1),
            duration: demo.duration.unwrap_or(Duration::from_secs(60)),
            region: 5_000.0,
            ..Crowd::default()
        },
        attractors: 3,
        square: 60.0,
        stay: 10..=25,
        arrive: 0..=7,
        ..Attractor::default()
    };
    crowd.validate()?;
    let outputs = edition.outputs.iter().map(|&stream| edition.layout.plan.program.name(stream).to_owned());
    let mut subscription = Subscription::new(&edition.repository, outputs.collect())?;
    let (gateways, control) = start(edition, family).await?;
    note!("{} mobile nodes walk in Rio de Janeiro, and gather at three places. Times are UTC.\n", demo.nodes);
    let outcome = tokio::select! {
        outcome = throng_sim::attractor(&crowd, &gateways, control) => outcome?,
        failure = lines::print(&mut subscription) => return failure,
    };
    let (sent, acked) = (outcome.sent, outcome.acked);
    note!("\n{sent} reports were sent, and {acked} acknowledged. `throng init DIR` gives you these rules to edit.");
    note!("`throng library` lists more, and `throng demo NAME` shows one of those.");
    Ok(())
}
