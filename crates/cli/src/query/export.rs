//! `throng export`.

use anyhow::{Context, Result, bail};
use throng_engine::Message;
use throng_history::{Fittings, Selection};
use throng_member::Latest;
use throng_model::{Order, Row};
use throng_repo::Repository;

use super::access::{Access, Omissions};
use crate::args::Export;
use crate::live::deployment::archive;
use crate::live::edition::Edition;
use crate::replay::printer::Printer;
use crate::rules::streams_matching;
use crate::terminal::{counted, note};

pub fn export(host: Repository, Export { types, range, senders }: &Export) -> Result<()> {
    let (mut access, data) = (Access::open(&host)?, host.data_folder()?);
    let edition = access.runtime.block_on(deployed(host))?;
    let program = &edition.layout.plan.program;
    let (streams, mut selection) = (streams_matching(program, types)?, range.of(Selection::default())?);
    for &stream in &streams {
        let name = || program.name(stream).to_owned();
        selection.kinds.extend(program.streams[stream].declared.then(name));
        selection.derived.extend(program.writers(stream).next().map(|_| name()));
    }
    access.reach(Some(&selection))?;
    let (stock, unreachable) = access.history.stock().unwrap_or_else(|error| (Vec::new(), vec![error.to_string()]));
    let is_known = |name: &String| edition.recorded().contains(name) || stock.iter().any(|it| it.kind == *name);
    if selection.kinds.is_empty() && unreachable.is_empty() && !selection.derived.iter().any(is_known) {
        let name = selection.derived.join(", ");
        bail!("{name} is not stored; `throng query --emit` derives it, and [history.keep] has it stored from now on");
    }
    if stock.is_empty() && unreachable.is_empty() && !data.join(throng_history::LOGS).exists() {
        bail!("nothing is stored in {}, and its deployment knows of no other host", data.display());
    }
    let (mut scan, mut omissions) = (access.history.scan(&selection)?, Omissions::default());
    let (mut printer, mut unfit_fields) = (Printer::new(program, &streams, None), 0);
    while let Some(events) = scan.next().transpose()? {
        let mut fittings = Fittings::new(streams.iter().map(|&stream| (stream, &program.streams[stream].schema)));
        for event in &events {
            let Some((stream, fitting)) = fittings.of(event) else { continue };
            let row = Some(Row::new(fitting.values(event, &mut unfit_fields)));
            let message = Message { stream: *stream, order: Order::frontier(event.at), row };
            printer.emit_from(&message, senders.then_some(&event.sender));
        }
        printer.flush()?;
        omissions.tell(&scan.missing);
    }
    let unfit: u64 = stock.iter().filter(|it| program.stream_named(&it.kind).is_none()).map(|it| it.events).sum();
    if unfit > 0 {
        note!("note: left out {} that the present rules have no type for", counted(unfit as usize, "event"));
    }
    if unfit_fields > 0 {
        note!("note: left out {} that the present types have no place for", counted(unfit_fields as usize, "field"));
    }
    omissions.judge(range.partial)
}

/// The rules that ran last, or else those of the repository.
async fn deployed(host: Repository) -> Result<Edition> {
    let archive = archive(&host)?;
    let Latest { assignment, damage, .. } = archive.latest().await.context("cannot tell which events were on time")?;
    damage.iter().for_each(|damage| note!("note: an earlier assignment tells which events were on time, as {damage}"));
    let Some(plan) = assignment else { return Edition::load(host) };
    match archive.rules(plan.latest_era().rules).await {
        Err(lost) if lost.is_loss() => {
            note!("note: the types are those of the repository, as {lost}");
            Edition::load(host)
        }
        bundle => Edition::open(&host, &bundle?),
    }
}
