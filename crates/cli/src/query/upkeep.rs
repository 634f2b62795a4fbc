//! `throng history` and `throng forget`.

use anyhow::{Result, bail};
use bytesize::ByteSize;
use serde_json::json;
use throng_history::{Forgotten, Stock};
use throng_repo::Repository;

use super::access::{Access, Omissions};
use crate::terminal::{counted, date, harmless, note, say};

pub fn list(host: &Repository, as_json: bool) -> Result<()> {
    let mut access = Access::open(host)?;
    access.reach(None)?;
    let (stock, missing) = access.history.stock()?;
    Omissions::default().tell(&missing);
    let width = stock.iter().map(|it| it.kind.chars().count()).fold(4, usize::max);
    if stock.is_empty() {
        note!("nothing is stored");
    } else if !as_json {
        say!("{:width$}  {:6}  {:>12}  {:>9}  {:20}  LAST", "TYPE", "FROM", "EVENTS", "SIZE", "FIRST")?;
    }
    for Stock { kind, is_derived, first, last, events, bytes } in stock {
        if as_json {
            let line = json!({"type": kind, "derived": is_derived, "events": events, "bytes": bytes, "first": first, "last": last});
            say!("{line}")?;
        } else {
            let (origin, size) =
                (if is_derived { "rules" } else { "input" }, ByteSize(bytes).display().si().to_string());
            say!("{:width$}  {origin:6}  {events:>12}  {size:>9}  {}  {}", harmless(&kind), date(first), date(last))?;
        }
    }
    Ok(())
}

pub fn forget(host: &Repository, id: &str) -> Result<()> {
    let mut access = Access::open(host)?;
    access.reach(None)?;
    let Forgotten { events, missing } = access.history.forget(id)?;
    if !missing.is_empty() {
        bail!(
            "some events may be left, so run this again once this is put right:\n{}",
            Vec::from_iter(missing.iter().map(|why| harmless(why))).join("\n")
        );
    }
    Ok(say!("Erased {} about {}.", counted(events as usize, "event"), harmless(id))?)
}
