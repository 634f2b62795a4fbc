//! `throng health`, and the file that it reads. A check that joined the bus every few seconds would burden all members.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use throng_member::Pulse;
use tokio::sync::watch::Receiver;

use crate::terminal::{brief, say};

/// Rewrites the file for as long as the member announces itself.
pub fn report(file: PathBuf, mut pulses: Receiver<Pulse>) -> Result<()> {
    let draft = file.with_extension(format!("draft-{}", std::process::id()));
    let place = file.display().to_string();
    let write = move |text: String| fs::write(&draft, text).and_then(|()| fs::rename(&draft, &file));
    write(format!("{STARTING}\n")).context(place)?;
    tokio::spawn(async move {
        while pulses.changed().await.is_ok() {
            let line = match &*pulses.borrow_and_update() {
                Pulse { fault, .. } if !fault.is_empty() => brief(fault),
                Pulse { serves: true, .. } => READY.into(),
                Pulse { serves: false, .. } => STARTING.into(),
            };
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
        (age, _) if age > STALE => bail!("the member has been silent for {} s", age.as_secs()),
        (_, text) if only_alive || text == READY => Ok(say!("{text}")?),
        (_, text) => bail!("{text}"),
    }
}

const READY: &str = "ready";
const STARTING: &str = "it waits for the other roles";

const PERIOD: Duration = Duration::from_secs(1);

/// Longer than any one step of a node should take.
const STALE: Duration = Duration::from_secs(30);
