//! A URL that has the latest of everything.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use reqwest::Method;
use throng_model::time::now;
use throng_repo::Endpoint;
use tokio::time::{MissedTickBehavior, interval};

use super::{Health, Intake, Message, Place};
use crate::{Error, http};

pub async fn poll(
    endpoint: &Endpoint,
    every: Duration,
    intake: &mut Intake,
    place: &Place,
) -> Result<Infallible, Error> {
    let client = http::Client::new(endpoint, true)?;
    // A parked vehicle's last fix stays in a feed for longer than a gateway remembers it.
    let mut last: BTreeSet<u64> = place.read()?.unwrap_or_default();
    let mut turns = interval(every);
    turns.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        turns.tick().await;
        let payload = http::body(client.send(client.request(Method::GET)).await?, MAX_FEED_BYTES).await?;
        intake.health.send_modify(Health::connect);
        intake.take(&Message { payload: &payload, time: now(), ..Message::default() });
        let (all, count) =
            (BTreeSet::from_iter(intake.pending.iter().map(|(digest, _)| *digest)), intake.pending.len());
        intake.pending.retain(|(digest, _)| !last.contains(digest));
        intake.health.send_modify(|health| health.repeats += (count - intake.pending.len()) as u64);
        intake.commit().await;
        // Feeds are empty or broken for a moment while they are made.
        if !all.is_empty() && all != last {
            place.write(all.clone()).await?;
            last = all;
        }
    }
}

/// Half a million vehicles in GTFS Realtime.
const MAX_FEED_BYTES: usize = 64 << 20;
