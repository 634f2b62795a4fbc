//! Reads one data folder in the one order.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use throng_model::time::now;
use throng_model::{Time, system};
use throng_slicing::wire::Source;
use throng_store::history::{CLOCK, Event, Key, Pack, Selection, Shapes, sort};
use throng_store::log::Error;

use crate::folder::Part;
use crate::{Folder, lock};

/// What a folder is asked for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub selection: Selection,
    /// By log, from the assignment. They tell which events were late after all.
    pub sources: BTreeMap<u64, Source>,
}

pub struct Cursor {
    folder: Folder,
    request: Request,
    /// As it was asked for. The request's moves on with `after`.
    whole: Selection,
    /// The last that it gave.
    pub after: Option<Key>,
    /// The packs that it has yet to read, the earliest last. None if it must look afresh.
    packs: Option<Vec<(Part, Pack)>>,
    /// Read, and in order.
    pending: Vec<Event>,
    pending_weight: usize,
    /// It had no room for what comes after this, and reads that again when it gets there.
    horizon: Option<Key>,
    /// What could not be read.
    pub damage: Vec<String>,
}

impl Cursor {
    pub fn new(folder: Folder, request: Request, after: Option<Key>) -> Self {
        let (pending, damage, whole) = (Vec::new(), Vec::new(), request.selection.clone());
        Cursor { folder, request, whole, after, packs: None, pending, pending_weight: 0, horizon: None, damage }
    }

    /// The next events, which may be none, after a short while. None at the end.
    pub fn read(&mut self) -> Result<Option<Vec<Event>>, Error> {
        if self.packs.is_none() {
            self.begin()?;
        }
        let unread = self.packs.iter().flatten().next_back().map(|(_, pack)| pack.first);
        let unread = unread.filter(|&first| self.horizon.is_none_or(|(at, _)| first <= at));
        let ready = self.pending.partition_point(|event| unread.is_none_or(|first| event.at < first));
        match (ready, unread, self.horizon) {
            (0, None, None) => return Ok(None),
            (0, None, Some(_)) => self.packs = None,
            (0, Some(_), _) => self.read_pack()?,
            _ => {}
        }
        if ready == 0 {
            return Ok(Some(Vec::new()));
        }
        let later = self.pending.split_off(ready);
        let events = std::mem::replace(&mut self.pending, later);
        (self.after, self.pending_weight) =
            (events.last().map(Event::key), self.pending.iter().map(Event::weight).sum());
        Ok(Some(events))
    }

    pub fn is_done(&self) -> bool {
        self.pending.is_empty() && self.horizon.is_none() && self.packs.as_ref().is_some_and(Vec::is_empty)
    }

    /// Lists the packs, and reads the ends of the logs.
    fn begin(&mut self) -> Result<(), Error> {
        let (mut packs, mut events, mut damage, now) = (Vec::new(), Vec::new(), Vec::new(), now());
        let Request { selection, .. } = &mut self.request;
        selection.times.start = selection.times.start.max(self.after.map_or(Time::MIN, |(at, _)| at));
        let (Request { selection, sources }, keep) = (&self.request, &self.folder.keep);
        for (part, log) in self.folder.parts(&mut damage)? {
            let kinds = if part == Part::Derived { &selection.derived } else { &selection.kinds };
            if kinds.is_empty() || part == Part::Imports && !selection.imports {
                continue;
            }
            let index = self.folder.index(part, &mut damage);
            let is_wanted = |kind: &str| kinds.iter().any(|own| own == kind);
            let is_due =
                |pack: &&Pack| pack.stored >= keep.since(&pack.kind, now) && selection.overlaps(pack.first, pack.last);
            let own = index.packs.iter().filter(|pack| is_wanted(&pack.kind));
            let own = own.filter(is_due).cloned().chain(self.folder.clocks(&index, &self.whole));
            packs.extend(own.map(|pack| (part, pack)));
            damage.extend(index.losses(keep, now).map(str::to_owned));
            let Some(id) = part.log() else { continue };
            let (tail, mut fresh) = (self.folder.tail(id), Vec::new());
            let mut tail = lock(&tail);
            if let Some(log) = &log {
                tail.catch_up(log, &index, self.folder.codec)?;
                damage.extend(tail.damage.iter().cloned());
                fresh.extend(tail.events.iter().filter(|it| is_wanted(it.kind()) && selection.covers(it)).cloned());
            }
            match sources.get(&id) {
                Some(source) if log.is_some() && source.end > tail.position => {
                    let (name, missing) = (source.name.escape_debug(), source.end - tail.position);
                    damage.push(format!("the log of the gateway {name} has lost its last {missing} bytes or more"));
                }
                None if selection.on_time && (!fresh.is_empty() || packs.iter().any(|(own, _)| *own == part)) => {
                    let log = log.map_or(format!("{id:016x}"), |path| path.display().to_string());
                    damage.push(format!("{log}: {UNKNOWN_LOG}"));
                }
                _ => {}
            }
            self.judge(part, &mut fresh);
            events.append(&mut fresh);
            for gap in sources.get(&id).into_iter().flat_map(Source::gaps).filter(|_| is_wanted(system::LATE)) {
                events.extend(self.notices(part, gap, &index.packs, &tail.events)?);
            }
        }
        packs.sort_by_key(|(_, pack)| std::cmp::Reverse(pack.first));
        damage.into_iter().for_each(|damage| self.complain(damage));
        (self.packs, self.pending, self.pending_weight, self.horizon) = (Some(packs), Vec::new(), 0, None);
        self.hold(events);
        Ok(())
    }

    fn read_pack(&mut self) -> Result<(), Error> {
        let Some((part, pack)) = self.packs.as_mut().and_then(Vec::pop) else { return Ok(()) };
        let (shelf, mut events) = (self.folder.shelf(part), Vec::new());
        let clocks = (pack.kind == CLOCK)
            .then(|| Selection { times: self.request.selection.times.clone(), ..Selection::default() });
        match shelf.read(&pack, clocks.as_ref().unwrap_or(&self.request.selection), &mut events) {
            Err(Error::Io { cause, .. })
                if cause.kind() == ErrorKind::NotFound && !shelf.index()?.packs.contains(&pack) =>
            {
                self.packs = None;
                return Ok(());
            }
            Err(error) => self.complain(error.to_string()),
            Ok(()) => {}
        }
        self.judge(part, &mut events);
        self.hold(events);
        Ok(())
    }

    /// Drops what has expired, and gives each event its final verdict.
    fn judge(&self, part: Part, events: &mut Vec<Event>) {
        let (source, now) = (part.log().and_then(|log| self.request.sources.get(&log)), now());
        events.retain_mut(|event| {
            let gap = source.and_then(|source| source.gap_at(event.due()));
            if gap.is_some() {
                event.late_at = Some(event.due());
            }
            let is_alive = part == Part::Imports || event.due() >= self.folder.keep.since(event.kind(), now);
            let is_moved = gap.is_some() && event.kind() == system::LATE;
            is_alive && !is_moved && (event.late_at.is_none() || !self.request.selection.on_time)
        });
    }

    /// What a sealed gateway had logged beyond its seal became a `LateEvent` when it came back, if it has.
    fn notices(&self, part: Part, gap: Range<Time>, packs: &[Pack], tail: &[Event]) -> Result<Vec<Event>, Error> {
        let wanted = &self.request.selection;
        let within = Selection { times: gap.clone(), id: wanted.id.clone(), ..Selection::default() };
        let mut events: Vec<_> = tail.iter().filter(|event| within.covers(event)).cloned().collect();
        for pack in
            packs.iter().filter(|pack| within.overlaps(pack.first, pack.last) && wanted.overlaps(gap.start, gap.end))
        {
            self.folder.shelf(part).read(pack, &within, &mut events)?;
        }
        let mut shapes = Shapes::default();
        let notices = events.into_iter().filter(|event| event.late_at.is_none()).map(|event| {
            let at = if gap.end == Time::MAX { event.at } else { gap.end };
            if event.kind() == system::LATE { Event { at, ..event } } else { shapes.notice(&event, at) }
        });
        Ok(notices.filter(|notice| wanted.covers(notice) && (gap.end < Time::MAX || !wanted.on_time)).collect())
    }

    fn hold(&mut self, mut events: Vec<Event>) {
        events.retain(|it| Some(it.key()) > self.after && self.horizon.is_none_or(|horizon| it.key() <= horizon));
        self.pending_weight += events.iter().map(Event::weight).sum::<usize>();
        events.sort_unstable_by_key(Event::key);
        self.pending.append(&mut events);
        sort(&mut self.pending);
        if self.pending_weight > MAX_PENDING_WEIGHT && !self.pending.is_empty() {
            let horizon = self.pending[self.pending.len() / 2].key();
            self.pending.truncate(self.pending.partition_point(|event| event.key() <= horizon));
            (self.horizon, self.pending_weight) = (Some(horizon), self.pending.iter().map(Event::weight).sum());
        }
    }

    fn complain(&mut self, damage: String) {
        if self.damage.len() < MAX_COMPLAINTS && !self.damage.contains(&damage) {
            self.damage.push(damage);
        }
    }
}

const UNKNOWN_LOG: &str = "the checkpoint store knows nothing of this log, so it cannot tell which events were on time; \
                           check `storage.checkpoints`";

/// It is reached only where many packs cover the same time.
const MAX_PENDING_WEIGHT: usize = if cfg!(test) { 64 << 10 } else { 192 << 20 };

/// More than anybody reads.
const MAX_COMPLAINTS: usize = 32;
