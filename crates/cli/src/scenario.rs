//! `throng sim scenario`, short of sending it.

use std::path::Path;

use anyhow::{Context, Result};
use throng_model::Time;
use throng_scenario::{Scenario, Terms};
use throng_sim::Conditions;

use crate::args::Play;
use crate::terminal::{counted, note};

pub fn write(play: &Play, folder: &Path) -> Result<()> {
    let scenario = make(play, WRITTEN_START)?;
    throng_repo::write_new(folder, &scenario.files())?;
    let (events, episodes) = (counted(scenario.events.len(), "event"), counted(scenario.truth.len(), "episode"));
    let folder = folder.display();
    note!(
        "{}\nWrote {events} and {episodes}. Try:\n  throng run --repo {folder} --input {folder}/input.jsonl",
        scenario.story
    );
    Ok(())
}

/// It begins at `start`, unless the arguments say when.
pub fn make(play: &Play, start: Time) -> Result<Scenario> {
    let noise = play.sending.noise.filter(|&noise| noise > 0.0);
    Conditions { noise, ..Conditions::default() }.validate()?;
    let (seed, start) = (play.sending.seed, play.start.unwrap_or(start));
    named(&play.network, Terms { seed, start, noise: noise.unwrap_or(0.0), loss: play.loss })
}

pub fn named(network: &str, terms: Terms) -> Result<Scenario> {
    Scenario::new(network, terms).with_context(|| format!("the network `{network}` has no scenario"))
}

/// A whole minute, and always the same, so that the files follow from the seed.
const WRITTEN_START: Time = 1_700_000_040_000;
