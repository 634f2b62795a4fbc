//! The demo of one network: its scenario, joined in the middle.
//!
//! Rules measure speeds and durations, so a scenario cannot be sped up. It begins in the past instead. The gateway starts
//! with a lateness that puts all of it on time, and loses that once it has the first part, through which time then races.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Result, ensure};
use throng_model::Time;
use throng_model::time::{format_period, next_boundary, now};
use throng_repo::{Repository, replace_file};
use throng_scenario::{Scenario, Terms};
use tokio::time::{Instant, sleep};

use super::{Stops, lines, start};
use crate::live::edition::Edition;
use crate::live::up::Family;
use crate::live::watch::Subscription;
use crate::scenario::named;
use crate::terminal::{clock, note};

/// Plays one seed after another in `scratch`. Each has a new deployment, so that nothing of the last misleads the rules.
pub async fn tell(
    network: &str,
    repository: Option<&Path>,
    scratch: &Path,
    duration: Option<Duration>,
    stops: &mut Stops,
) -> Result<()> {
    if let Some(folder) = repository {
        let own = Repository::open(folder)?.editable()?.into_iter().filter(|file| !file.in_library);
        throng_repo::write_new(scratch, &Vec::from_iter(own.map(|file| (file.path, file.text))))?;
    }
    let began = Instant::now();
    for seed in 1.. {
        let terms = Terms { seed, start: 0, noise: 5.0, loss: 0.05 };
        let skipped = lively_time(&named(network, terms)?);
        let start = next_boundary(now() + TIME_TO_START - skipped, 1_000);
        let scenario = named(network, Terms { start, ..terms })?;
        scenario.repository.iter().try_for_each(|(path, text)| replace_file(&scratch.join(path), text.as_bytes()))?;
        let edition = Edition::load(Repository::open(scratch)?)?;
        let show = async |family: &mut Family| {
            tokio::select! {
                outcome = play(&scenario, start, &edition, family) => outcome.map(|()| true),
                () = sleep(duration.map_or(Duration::MAX, |duration| duration.saturating_sub(began.elapsed()))) => Ok(false),
            }
        };
        if stops.run(&edition, show).await? != Some(true) {
            break;
        }
        std::fs::remove_dir_all(edition.repository.data_folder()?)?;
        note!("\nThat was the whole scenario. It begins again, with other details.\n");
    }
    note!("\n`throng library {network}` tells how to run and adapt these rules.");
    Ok(())
}

async fn play(scenario: &Scenario, began: Time, edition: &Edition, family: &mut Family) -> Result<()> {
    // The network's other outputs are levels, which would scroll these out of sight.
    let planted = BTreeSet::from_iter(scenario.truth.iter().filter_map(|episode| episode["type"].as_str()));
    let mut subscription = Subscription::new(&edition.repository, planted.into_iter().map(str::to_owned).collect())?;
    // Nodes that have left the scene would pile up at its edges.
    family.set("THRONG_CONSOLE_POSITION_AGE", "60s");
    family.set_lateness(Some((now() - began).max(0) + PATIENCE));
    let (gateways, control) = start(edition, family).await?;
    let minutes = format_period((scenario.end - began + 30_000) / 60_000 * 60_000);
    note!(
        "\n{}\nIt began at {} UTC, and lasts {minutes}. The results so far come first.\n",
        scenario.story,
        clock(began)
    );
    let progress = control.progress.clone();
    let catching_up = async {
        let due = now() + LEAD.as_millis() as Time;
        while progress.acked.load(Relaxed) < scenario.events.partition_point(|event| event.time < due) as u64 {
            sleep(LOOK_EVERY).await;
        }
        family.set_lateness(None);
        std::future::pending().await
    };
    let sending = async {
        let outcome = throng_sim::scenario(scenario, LEAD, &gateways, control).await?;
        ensure!(outcome.refused == 0, "the gateway refused events: {}", outcome.first_refusal.unwrap_or_default());
        if outcome.late > 0 {
            note!("warning: {} events came late, so results may be missing", outcome.late);
        }
        sleep(Duration::from_millis(u64::try_from(scenario.end - now()).unwrap_or(0)) + LAST_LOOK).await;
        Ok(())
    };
    tokio::select! {
        outcome = sending => outcome,
        never = catching_up => never,
        failure = lines::print(&mut subscription) => failure,
    }
}

/// The time around which most results are due, of those in the first half or else the very first.
fn lively_time(scenario: &Scenario) -> Time {
    let middles =
        scenario.truth.iter().filter_map(|episode| Some((episode["from"].as_i64()? + episode["to"].as_i64()?) / 2));
    let times = Vec::from_iter(middles);
    let company = |time: Time| times.iter().filter(|other| other.abs_diff(time) < ATTENTION).count();
    let early = times.iter().copied().filter(|&time| time < scenario.end / 2);
    early.max_by_key(|&time| (company(time), -time)).or(times.iter().copied().min()).unwrap_or(0)
}

/// In milliseconds: how long a result stays on the map, and about as long as a newcomer waits for the next.
const ATTENTION: u64 = 45_000;

/// In milliseconds: about what the roles need to start and catch up.
const TIME_TO_START: i64 = 5_000;

/// In milliseconds: how long that may take before the first events are late.
const PATIENCE: i64 = 180_000;

/// Events are sent this early, so that none is late for the gateway's restart. `link.max_ahead` allows it.
const LEAD: Duration = Duration::from_secs(30);

/// For the last results to come, and be seen.
const LAST_LOOK: Duration = Duration::from_secs(20);

const LOOK_EVERY: Duration = Duration::from_millis(50);
