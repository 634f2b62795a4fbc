//! `throng source`: a gateway that takes its events from another system.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use throng_connectors::source::{Health, Reader, describe};
use throng_epl::Program;
use throng_gateway::{Feed, serve_feed};
use throng_history::{LOGS, archive_log};
use throng_model::time::format_period;
use throng_repo::{Repository, Source};
use throng_slicing::wire::{GatewayState, SourceState};
use tokio::sync::mpsc;
use tokio::time::sleep;
use tracing::info;

use super::gateway::{core, open_log, provisions};
use super::roles::Life;
use super::running::make_data_folder;
use crate::args;
use crate::terminal::{brief, note};

pub async fn source(repository: Repository, arguments: &args::Source) -> Result<()> {
    let source = repository.source(&arguments.source)?;
    // A hand-over would let time run ahead, and what its restart brings would be late.
    let mut life = Life::begin(&arguments.role)?.without_hand_over();
    let (sender, data) = (member_name(&source.name), make_data_folder(&repository)?);
    let (name, log) = open_log(&repository, &data, Some(arguments.role.name.as_ref().unwrap_or(&sender)))?;
    let (from, lateness) = (brief(&describe(&source)), source.lateness);
    let known = SourceState { name: source.name.clone(), from, lateness, ..SourceState::default() };
    let (submitter, submissions) = mpsc::channel(1);
    let reader = Reader::new(source, &data.join(LOGS).join(&name), log.id, submitter)
        .with_context(|| format!("[sources.{}]", known.name))?;
    let (mut shell, directory) = life.join(&repository, name, provisions)?;
    archive_log(&life.hold(&repository, &mut shell)?.folder, &log)?;
    info!(from = known.from, "reads");
    let state = GatewayState { source: Some(known.clone()), ..GatewayState::default() };
    let (gateway, health) = (core(&repository, directory, state, lateness, &log)?, reader.health());
    let state = move || {
        let Health { connected, messages, repeats, unreadable, missed, complaint, fault } = health.borrow().clone();
        let complaint = brief(&complaint);
        let state = SourceState { connected, messages, repeats, unreadable, missed, complaint, ..known.clone() };
        (state, (!fault.is_empty()).then(|| brief(&format!("cannot read {}, and keeps trying: {fault}", known.from))))
    };
    // Apart, so that decoding a large feed does not hold up the gateway's announcements.
    let mut reading = tokio::spawn(reader.run());
    let serving = async {
        tokio::select! {
            outcome = serve_feed(gateway, &mut shell, Feed { sender, submissions, state }, log) => Ok(outcome?),
            Err(failure) = &mut reading => Err(anyhow::Error::new(failure)),
        }
    };
    let outcome = life.live(serving).await;
    reading.abort();
    life.end(&shell, outcome)
}

/// All that can be checked without the sources' secrets.
pub fn check(repository: &Repository, program: &Program) -> Result<()> {
    repository.check_sources(program)?;
    let check = |source| throng_connectors::source::check(source).with_context(|| format!("[sources.{}]", source.name));
    repository.sources()?.iter().try_for_each(check)
}

/// Tells whoever runs `up` how the sources delay results, and then of each edit of them, which has no effect.
pub async fn remark(started_with: &Repository, folder: &Path) {
    let sources = started_with.sources().unwrap_or_default();
    let slowest = sources.iter().max_by_key(|source| source.lateness);
    if let Some(Source { name, lateness, .. }) =
        slowest.filter(|source| source.lateness > started_with.settings.link.lateness)
    {
        note!(
            "note: results come {} after their time, which is the lateness of the source {name}",
            format_period(*lateness)
        );
    }
    let read = || Repository::open(folder).and_then(|repository| repository.sources()).ok();
    let mut known = read().unwrap_or(sources);
    loop {
        sleep(LOOK_FOR_EDITS).await;
        if read().is_some_and(|edited| std::mem::replace(&mut known, edited) != known) {
            note!("note: [sources] has changed, which takes effect when `throng up` is started again");
        }
    }
}

/// Also the name of its log, and the sender of its events.
pub fn member_name(source: &str) -> String {
    format!("{PREFIX}{source}")
}

pub const PREFIX: &str = "source-";

const LOOK_FOR_EDITS: Duration = Duration::from_secs(1);
