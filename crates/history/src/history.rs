use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use throng_member::{Archive, Deposit, Line, Outlook};
use throng_model::Time;
use throng_model::time::now;
use throng_slicing::wire::{Assignment, Source};
use throng_store::history::Selection;
use tokio::runtime::Handle;

use crate::folder::Part;
use crate::keeper::{Answer, Question};
use crate::local::{Cursor, Request};
use crate::remote::Remote;
use crate::{Error, Folder, Scan, Stock, lock};

/// The stored events of a deployment. No call may be made from a task of tokio's.
#[derive(Clone)]
pub struct History {
    pub folder: Folder,
    /// Without it, only this folder is read.
    pub line: Option<Line>,
    archive: Archive,
    runtime: Handle,
    recalled: Arc<Mutex<Option<Recalled>>>,
}

/// What `forget` did.
#[derive(Debug, Default)]
pub struct Forgotten {
    /// How many events there were.
    pub events: u64,
    /// Why some may be left.
    pub missing: Vec<String>,
}

/// From the checkpoint store.
#[derive(Clone)]
struct Recalled {
    at: Instant,
    assignment: Option<Arc<Assignment>>,
    deposits: Vec<Deposit>,
}

/// Where events are.
struct Survey {
    sources: Vec<Source>,
    remotes: Vec<Remote>,
    missing: Vec<String>,
}

impl History {
    /// The runtime must have threads of its own.
    pub fn new(folder: Folder, archive: Archive, runtime: Handle) -> Self {
        History { folder, line: None, archive, runtime, recalled: Arc::default() }
    }

    pub fn scan(&self, selection: &Selection) -> Result<Scan, Error> {
        let Survey { sources, remotes, missing } = self.survey(Some(selection))?;
        let sources = sources.into_iter().map(|source| (source.log, source)).collect();
        let request = Request { selection: selection.clone(), sources };
        Ok(Scan::new(Cursor::new(self.folder.clone(), request.clone(), None), remotes, &request, missing))
    }

    /// The parts that should hold some of the selection, or of anything, and that nobody within reach has.
    pub fn unreachable(&self, selection: Option<&Selection>) -> Result<Vec<String>, Error> {
        Ok(self.survey(selection)?.missing)
    }

    /// By type, with why some may be missing.
    pub fn stock(&self) -> Result<(Vec<Stock>, Vec<String>), Error> {
        let (Survey { remotes, mut missing, .. }, (mut stock, damage)) = (self.survey(None)?, self.folder.stock()?);
        missing.extend(damage);
        for mut remote in remotes {
            match remote.ask(&Question::Stock) {
                Ok(Answer::Stock((more, damage))) => {
                    more.into_iter().for_each(|more| more.add_to(&mut stock));
                    missing.extend(damage.iter().map(|damage| remote.blame(damage)));
                }
                other => missing.extend(other.err()),
            }
        }
        stock.sort_by(|a, b| (a.is_derived, &a.kind).cmp(&(b.is_derived, &b.kind)));
        Ok((stock, missing))
    }

    /// Erases the events about one node, on every host.
    pub fn forget(&self, id: &str) -> Result<Forgotten, Error> {
        let mut about = Selection { id: Some(id.to_owned()), ..Selection::default() };
        for Stock { kind, is_derived, .. } in self.stock()?.0 {
            (if is_derived { &mut about.derived } else { &mut about.kinds }).push(kind);
        }
        let events = self.scan(&about)?.map(|batch| Ok(batch?.len() as u64)).sum::<Result<_, Error>>()?;
        let Survey { remotes, mut missing, .. } = self.survey(None)?;
        missing.extend(self.folder.forget(id).err().map(|error| error.to_string()));
        missing.extend(remotes.into_iter().filter_map(|mut remote| remote.ask(&Question::Forget(id.to_owned())).err()));
        Ok(Forgotten { events, missing })
    }

    /// Tells the checkpoint store what a shelf of this folder holds, or will have got by `until`.
    pub(crate) fn declare(&self, part: Part, host: &str, until: Time) -> Result<(), Error> {
        let (packs, keep, is_derived) =
            (self.folder.shelf(part).index()?.packs, &self.folder.keep, part == Part::Derived);
        let (Some(first), Some(last)) = (packs.iter().map(|it| it.first).min(), packs.iter().map(|it| it.last).max())
        else {
            return Ok(());
        };
        let expiries = packs.iter().map(|pack| pack.stored.max(until).saturating_add(keep.period_of(&pack.kind)));
        let (folder, expires) = (self.folder.holdings()?.folder, expiries.fold(until, Time::max));
        let kinds = BTreeSet::from_iter(packs.into_iter().map(|pack| pack.kind)).into_iter().collect();
        let deposit =
            Deposit { folder, host: host.to_owned(), is_derived, kinds, first, last: last.max(until), expires };
        Ok(self.runtime.block_on(self.archive.put_deposit(&deposit))?)
    }

    fn survey(&self, selection: Option<&Selection>) -> Result<Survey, Error> {
        let Outlook { assignment, holders } = self.line.as_ref().map(Line::outlook).unwrap_or_default();
        let (recalled, now) = (self.recall(assignment.is_some())?, now());
        let sources = assignment.or(recalled.assignment).map(|plan| plan.sources.clone()).unwrap_or_default();
        let mut logs = BTreeSet::from_iter(self.folder.parts(&mut Vec::new())?.into_keys().filter_map(Part::log));
        let (mut folders, mut remotes) = (BTreeSet::from([self.folder.id()?]), Vec::new());
        for (holder, name, holdings) in holders {
            logs.extend(holdings.logs);
            let line = self.line.clone().filter(|_| folders.insert(holdings.folder));
            remotes.extend(line.map(|line| Remote { line, folder: holdings.folder, name, holder }));
        }
        let concerns = |is_wanted: &dyn Fn(&Selection) -> bool, first, last| {
            selection.is_none_or(|selection| is_wanted(selection) && selection.overlaps(first, last))
        };
        let expired = now.saturating_sub(self.folder.keep.longest());
        let absent = sources.iter().filter(|source| !logs.contains(&source.log) && source.until() >= expired);
        // Late events may be of any time before they came.
        let first = |source: &Source| {
            source.spans.first().filter(|_| selection.is_some_and(|it| it.on_time)).map_or(Time::MIN, |span| span.from)
        };
        let absent = absent
            .filter(|source| concerns(&|it| !it.kinds.is_empty(), first(source), source.until().saturating_sub(1)));
        let mut missing: Vec<_> = absent
            .map(|source| format!("the events of the gateway {} are unreachable", source.name.escape_debug()))
            .collect();
        for deposit in recalled.deposits.iter().filter(|it| !folders.contains(&it.folder) && it.expires >= now) {
            let has = |kinds: &[String]| kinds.iter().any(|kind| deposit.kinds.contains(kind));
            let is_wanted =
                |it: &Selection| if deposit.is_derived { has(&it.derived) } else { it.imports && has(&it.kinds) };
            if concerns(&is_wanted, deposit.first, deposit.last) {
                let what = if deposit.is_derived { "results that were stored" } else { "events that were imported" };
                let (host, name) = (deposit.host.escape_debug(), deposit.name());
                missing.push(format!(
                    "the {what} on {host} are unreachable (`{name}` in the checkpoint store tells of them)"
                ));
            }
        }
        Ok(Survey { sources, remotes, missing })
    }

    /// A member that `has_assignment` does without the store while that is away.
    fn recall(&self, has_assignment: bool) -> Result<Recalled, Error> {
        let mut recalled = lock(&self.recalled);
        if let Some(known) = recalled.as_ref().filter(|known| known.at.elapsed() < MEMORY) {
            return Ok(known.clone());
        }
        let read = self.runtime.block_on(async {
            let assignment = if has_assignment { None } else { self.archive.latest().await?.assignment.map(Arc::new) };
            Ok(Recalled { at: Instant::now(), assignment, deposits: self.archive.deposits().await? })
        });
        let read = match (read, recalled.take()) {
            (Err(_), Some(known)) if has_assignment => Recalled { at: Instant::now(), ..known },
            (read, _) => read.map_err(Error::Store)?,
        };
        Ok(recalled.insert(read).clone())
    }
}

/// For how long what was read from the checkpoint store holds.
const MEMORY: Duration = Duration::from_secs(5);
