//! `throng export`.

use std::fs;

use anyhow::{Context, Result, bail};
use throng_engine::Sink;
use throng_gateway::{Export, LATE_TYPE};
use throng_repo::Repository;
use throng_store::log::Reader;

use super::deployment::archive;
use super::edition::Edition;
use super::gateway::LOGS;
use crate::args;
use crate::replay::printer::Printer;
use crate::rules::streams_matching;
use crate::terminal::{counted, harmless, note};

pub async fn export(host: Repository, args::Export { types, on_time }: &args::Export) -> Result<()> {
    let folder = host.data_folder()?.join(LOGS);
    if !folder.exists() {
        bail!("nothing is stored in {}; run this where a gateway keeps its data", folder.display());
    }
    let archive = archive(&host)?;
    let plan = archive.latest().await.context("cannot tell which events were on time")?.assignment;
    let edition = match &plan {
        Some(plan) => Edition::open(&host, &archive.rules(plan.latest_era().rules).await?)?,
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
    let mut logs = Vec::new();
    for entry in fs::read_dir(&folder).with_context(|| folder.display().to_string())? {
        let path = entry?.path();
        if path.join("id").exists() {
            let reader = Reader::new(&path);
            let id = reader.id()?;
            logs.push((id, reader, plan.as_ref().and_then(|plan| plan.source(id)).cloned()));
        }
    }
    for source in
        plan.iter().flat_map(|plan| plan.senders()).filter(|source| logs.iter().all(|log| log.0 != source.log))
    {
        note!("note: the log of the gateway {} is not here", harmless(&source.name));
    }
    let mut export = Export::new(logs.into_iter().map(|(_, reader, source)| (reader, source)).collect())?;
    let (mut printer, mut unfit, mut read) = (Printer::new(program, &streams, None), 0, 0);
    let wants_notices = program.stream_named(LATE_TYPE).is_some_and(|late| streams.contains(&late));
    while let Some(entry) = export.read()? {
        if entry.late_at.is_some() && *on_time {
            continue;
        }
        let event = entry.message(program);
        unfit += usize::from(event.is_none());
        let notice = entry.late_at.filter(|_| wants_notices).and_then(|at| entry.late_message(program, at));
        event
            .iter()
            .chain(&notice)
            .filter(|event| streams.contains(&event.stream))
            .for_each(|event| printer.emit(event));
        read += 1;
        if read % EVENTS_PER_FLUSH == 0 {
            printer.flush()?;
        }
    }
    printer.flush()?;
    if unfit > 0 {
        note!("note: left out {} that the present rules have no type for", counted(unfit, "event"));
    }
    if export.damage.is_empty() { Ok(()) } else { bail!("some events cannot be read:\n{}", export.damage.join("\n")) }
}

/// A closed pipe is noticed only then.
const EVENTS_PER_FLUSH: u64 = 4_096;
