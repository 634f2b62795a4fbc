//! `throng export`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use throng_gateway::Export;
use throng_member::Latest;
use throng_model::system;
use throng_repo::Repository;
use throng_slicing::wire::{Assignment, Source};
use throng_store::log::Reader;

use super::deployment::archive;
use super::edition::Edition;
use super::gateway::LOGS;
use crate::args;
use crate::replay::printer::Printer;
use crate::rules::streams_matching;
use crate::terminal::{counted, harmless, note};

pub async fn export(host: Repository, args::Export { types, on_time, senders }: &args::Export) -> Result<()> {
    let folder = host.data_folder()?.join(LOGS);
    if !folder.exists() {
        bail!("nothing is stored in {}; run this where a gateway keeps its data", folder.display());
    }
    let archive = archive(&host)?;
    let Latest { assignment: plan, damage, .. } =
        archive.latest().await.context("cannot tell which events were on time")?;
    damage.iter().for_each(|damage| note!("note: an earlier assignment tells which events were on time, as {damage}"));
    let edition = match &plan {
        Some(plan) => match archive.rules(plan.latest_era().rules).await {
            Err(lost) if lost.is_loss() => {
                note!("note: the types are those of the repository, as {lost}");
                Edition::load(host)?
            }
            bundle => Edition::open(&host, &bundle?)?,
        },
        None => Edition::load(host)?,
    };
    let program = &edition.layout.plan.program;
    let mut streams = streams_matching(program, types)?;
    streams.retain(|&stream| program.streams[stream].declared);
    if streams.is_empty() {
        bail!(
            "only the events that clients send are stored; export those, and `throng run` derives the rest from them"
        );
    }
    let mut export = Export::new(logs(&folder, plan.as_ref(), *on_time)?)?;
    let (mut printer, mut unfit, mut unfit_fields, mut read) = (Printer::new(program, &streams, None), 0, 0, 0);
    let wants_notices = program.stream_named(system::LATE).is_some_and(|late| streams.contains(&late));
    while let Some(entry) = export.read()? {
        if entry.late_at.is_some() && *on_time {
            continue;
        }
        let (event, rest) = entry.message_and_rest(program).unzip();
        unfit += usize::from(event.is_none());
        unfit_fields +=
            rest.filter(|_| event.iter().any(|event| streams.contains(&event.stream))).unwrap_or(0) as usize;
        let notice = entry.late_at.filter(|_| wants_notices).and_then(|at| entry.late_message(program, at));
        event
            .iter()
            .chain(&notice)
            .filter(|event| streams.contains(&event.stream))
            .for_each(|event| printer.emit_from(event, senders.then_some(&entry.client)));
        read += 1;
        if read % EVENTS_PER_FLUSH == 0 {
            printer.flush()?;
        }
    }
    printer.flush()?;
    if unfit > 0 {
        note!("note: left out {} that the present rules have no type for", counted(unfit, "event"));
    }
    if unfit_fields > 0 {
        note!("note: left out {} that the present types have no place for", counted(unfit_fields, "field"));
    }
    if export.damage.is_empty() { Ok(()) } else { bail!("some events cannot be read:\n{}", export.damage.join("\n")) }
}

/// The logs in a folder, each with its entry in the assignment.
fn logs(folder: &Path, plan: Option<&Assignment>, on_time: bool) -> Result<Vec<(Reader, Option<Source>)>> {
    let mut logs = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| folder.display().to_string())? {
        let path = entry?.path();
        let mut reader = Reader::new(&path);
        if !path.is_dir() || !path.join("id").exists() && matches!(reader.read(&mut 0), Ok(None)) {
            continue;
        }
        let id = reader.id()?;
        let source = plan.and_then(|plan| plan.source(id)).cloned();
        if on_time && source.is_none() && !matches!(reader.read(&mut 0), Ok(None)) {
            bail!(
                "{}: the checkpoint store knows nothing of this log, so it cannot tell which events were on time; \
                 check `storage.checkpoints`",
                path.display()
            );
        }
        logs.push((reader, source));
    }
    let is_here = |log| logs.iter().any(|(_, source)| source.as_ref().is_some_and(|source| source.log == log));
    for source in plan.iter().flat_map(|plan| plan.senders()).filter(|source| !is_here(source.log)) {
        note!("note: the log of the gateway {} is not here", harmless(&source.name));
    }
    Ok(logs)
}

/// A closed pipe is noticed only then.
const EVENTS_PER_FLUSH: u64 = 4_096;
