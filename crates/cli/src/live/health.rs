//! `throng health`, and the file that it reads. A check that joined the bus every few seconds would burden all members.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use throng_member::Pulse;
use tokio::sync::watch::Receiver;

use crate::terminal::{brief, say};

/// Rewrites the file for as long as the member works.
pub fn report(file: PathBuf, mut pulses: Receiver<Pulse>) -> Result<()> {
    let draft = file.with_extension(format!("draft-{}", std::process::id()));
    let place = file.display().to_string();
    let write = move |text: String| fs::write(&draft, text).and_then(|()| fs::rename(&draft, &file));
    write(format!("{STARTING}\n")).context(place)?;
    tokio::spawn(async move {
        while pulses.changed().await.is_ok() {
            let line = condition(&pulses.borrow_and_update());
            // If it fails, the file grows old, which tells as much.
            let _ = write(format!("{line}\n"));
            tokio::time::sleep(PERIOD).await;
        }
    });
    Ok(())
}

pub fn check(file: &Path, only_alive: bool) -> Result<()> {
    let read = || Ok::<_, std::io::Error>((fs::metadata(file)?.modified()?, fs::read_to_string(file)?));
    let (written, text) = read().with_context(|| file.display().to_string())?;
    match (written.elapsed().unwrap_or_default(), brief(text.trim())) {
        (age, _) if age > STALE => bail!(silent(age)),
        (_, text) if only_alive || text == READY => Ok(say!("{text}")?),
        (_, text) => bail!("{text}"),
    }
}

/// One line: `READY`, or why it is not.
pub fn condition(pulse: &Pulse) -> String {
    match pulse.member.as_deref() {
        Some(member) if !member.fault.is_empty() => brief(&member.fault),
        Some(member) if member.leaving => LEAVING.into(),
        Some(member) if member.gateway().map_or(member.rules != 0, |state| state.open) => READY.into(),
        _ => STARTING.into(),
    }
}

pub fn silent(silence: Duration) -> String {
    format!("the member has been silent for {} s", silence.as_secs())
}

pub const READY: &str = "ready";
const LEAVING: &str = "it is handing its work over";
const STARTING: &str = "it waits for the other roles";

const PERIOD: Duration = Duration::from_secs(1);

/// Longer than any one step of a node should take.
pub const STALE: Duration = Duration::from_secs(30);
