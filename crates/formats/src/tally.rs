use std::mem;

use crate::batch::Batch;
use crate::error::Fault;
use crate::{Cause, Effect, Summary};

/// Sums up batches or files, and says at the end whether they were of any use.
#[derive(Default)]
pub(crate) struct Tally {
    pub summary: Summary,
    has_clock: bool,
    has_files: bool,
    unbound: Option<String>,
}

impl Tally {
    pub fn add(&mut self, batch: &mut Batch) {
        self.has_clock |= batch.events.times.len() as u64 > batch.summary.used;
        self.unbound = self.unbound.take().or(batch.unbound.take());
        self.summary.append(mem::take(&mut batch.summary));
    }

    pub fn add_file(&mut self, file: Tally, name: &str) {
        (self.has_files, self.has_clock) = (true, self.has_clock || file.has_clock);
        self.summary.append_file(file.summary, name);
    }

    /// Whether each row had the columns that are needed.
    pub fn is_bound(&self) -> bool {
        self.unbound.is_none()
    }

    /// An input of nothing but clock lines is usable: rules may have timers.
    pub fn check_usable(&self) -> Result<(), Fault> {
        if self.summary.used > 0 || self.has_clock && self.summary.is_clean() {
            return Ok(());
        }
        // With no bad row to blame, what was passed over tells why, as in a feed of nothing but trip updates.
        let telling = if self.summary.skipped() > 0 { Effect::Skipped } else { Effect::Noted };
        let mut causes: Vec<_> = self.summary.findings.iter().filter(|found| found.effect == telling).collect();
        causes.sort_by_key(|finding| std::cmp::Reverse(finding.count));
        let place = self.summary.place.unwrap_or("line");
        let mut text: String = causes.iter().map(|finding| format!("\n  {}", finding.tell(place))).collect();
        match (&self.unbound, causes.first()) {
            (Some(unbound), _) => text += &format!("\n  {unbound}"),
            (None, None) if self.summary.place.is_none() && !self.has_files => text += ", only a header",
            (None, Some(main)) if ["position", "id", "time"].iter().any(|about| main.cause.starts_with(about)) => {
                text += "\n  if the wrong columns were read, name the right ones with --columns";
            }
            _ => {}
        }
        text.extend(self.summary.notes.iter().map(|note| format!("\n  note: {note}")));
        Err(Cause::NoUsableRow(text).into())
    }
}
