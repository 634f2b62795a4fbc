//! One client's way through some streams, in server-sent events.

use std::fmt;
use std::io::Write;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use globset::{Glob, GlobSet};
use serde_json::json;
use throng_epl::{Program, StreamId};
use throng_formats::write_event;
use throng_model::nearest_name;
use tokio::time::{Instant, timeout_at};

use crate::Station;
use crate::feed::Feed;
use crate::recent::{Item, Passage, Recent, Tick};

pub struct Follower {
    station: Arc<Station>,
    streams: Streams,
    feed: Arc<Feed>,
    /// None until its feed has begun.
    place: Option<Place>,
    /// How many past events it wants, if it begins at the present.
    past: usize,
    /// What has been read and not yet written.
    backlog: std::vec::IntoIter<(Place, Item)>,
    has_greeted: bool,
}

/// Names of streams, or globs.
#[derive(Clone)]
pub struct Streams {
    pub names: Vec<String>,
    globs: GlobSet,
}

/// The client has all before this tick, and `count` events of it. It is the id of a server-sent event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub tick: Tick,
    count: usize,
}

impl Follower {
    /// It fails if the streams need a feed of their own, and there can be none.
    pub async fn new(
        station: Arc<Station>,
        streams: Streams,
        place: Option<Place>,
        past: usize,
    ) -> Result<Self, String> {
        let feed = station.feed_for(&streams, place.map(|place| place.tick)).await?;
        Ok(Follower { station, streams, feed, place, past, backlog: Vec::new().into_iter(), has_greeted: false })
    }

    /// The next lines. They come every few seconds at least. An error is the last thing to tell.
    pub async fn next(&mut self) -> Result<Vec<u8>, String> {
        let (mut lines, deadline) = (Vec::new(), Instant::now() + HEARTBEAT);
        // Whether no other feed has more of the past, so that what this one lacks is a gap.
        let mut is_best = false;
        while self.backlog.len() == 0 {
            if self.streams.are_whole_in(&self.station.feed, self.tick()) {
                self.feed = self.station.feed.clone();
            }
            let mut recent = self.feed.recent.subscribe();
            // Under one lock, so that the rules cannot change between the look and the read.
            let has_moved = {
                let recent = recent.borrow_and_update();
                let from = self.tick().filter(|_| !std::mem::take(&mut is_best));
                recent.keeps(|name| self.streams.has(name), from).then(|| self.read(&recent, &mut lines))
            };
            let Some(has_moved) = has_moved else {
                (self.feed, is_best) = (self.station.feed_for(&self.streams, self.tick()).await?, true);
                continue;
            };
            if !lines.is_empty() || self.backlog.len() > 0 {
                break;
            } else if let Some(ending) = self.feed.ending.get() {
                return Err(ending.clone());
            } else if Instant::now() >= deadline {
                // A client that comes back from here asks for no more than it must.
                return Ok(self.place.map_or(": waiting\n\n".into(), |place| format!("id: {place}\n\n")).into());
            } else if !has_moved {
                let _ = timeout_at(deadline, recent.changed()).await;
            }
        }
        while lines.len() < CHUNK_BYTES
            && let Some((place, Item { tick, schema, row, .. })) = self.backlog.next()
        {
            let _ = write!(lines, "id: {place}\ndata: ");
            write_event(&mut lines, &schema, tick.at(), &row);
            lines.push(b'\n');
        }
        Ok(lines)
    }

    fn tick(&self) -> Option<Tick> {
        self.place.map(|place| place.tick)
    }

    /// Says whether it got any further.
    fn read(&mut self, recent: &Recent, lines: &mut Vec<u8>) -> bool {
        let wanted = |name: &str| self.streams.has(name);
        let Some((whole_from, span)) = recent.whole_from(wanted).zip(recent.span.clone()) else { return false };
        let place = *self.place.get_or_insert_with(|| {
            let past = recent.last(wanted, whole_from, self.past);
            let Some(tick) = past.first().map(|first| first.tick) else { return Place { tick: span.end, count: 0 } };
            Place { tick, count: recent.last(wanted, tick, usize::MAX).len() - past.len() }
        });
        if !std::mem::replace(&mut self.has_greeted, true) {
            let _ = write!(lines, "event: ready\nid: {place}\ndata: {{}}\n\n");
        }
        let next = match recent.read(wanted, place.tick, EVENTS_PER_READ) {
            Passage::Gap(tick) => {
                let (id, data) = (Place { tick, count: 0 }, json!({ "from": place.tick.at(), "to": tick.at() }));
                let _ = write!(lines, "event: gap\nid: {id}\ndata: {data}\n\n");
                tick
            }
            Passage::Events { items, flaws, next } => {
                flaws.iter().for_each(|text| lines.extend(named("flaw", json!({ "text": text }))));
                let mut after = Place { count: 0, ..place };
                let placed = items.into_iter().map(|item| {
                    after = Place { tick: item.tick, count: if item.tick == after.tick { after.count + 1 } else { 1 } };
                    (after, item)
                });
                let is_new = |(own, _): &(Place, Item)| own.tick > place.tick || own.count > place.count;
                self.backlog = Vec::from_iter(placed.filter(is_new).filter(|(_, item)| !item.is_erased())).into_iter();
                next
            }
        };
        self.place = Some(if next > place.tick { Place { tick: next, count: 0 } } else { place });
        next > place.tick
    }
}

impl Streams {
    pub fn new(mut names: Vec<String>) -> Result<Self, globset::Error> {
        names.sort();
        names.dedup();
        let globs = GlobSet::new(names.iter().map(|name| Glob::new(name)).collect::<Result<Vec<_>, _>>()?)?;
        Ok(Streams { names, globs })
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|own| own == name) || self.globs.is_match(name)
    }

    /// Each name must match a stream.
    pub fn among(&self, program: &Program) -> Result<Vec<StreamId>, String> {
        let names = || program.printable().map(|(_, name)| name);
        for (place, own) in self.names.iter().enumerate() {
            if !names().any(|name| name == own || self.globs.matches(name).contains(&place)) {
                let hint = nearest_name(own, names()).map(|nearest| format!("; did you mean `{nearest}`?"));
                return Err(format!("no stream matches `{own}`{}", hint.unwrap_or_default()));
            }
        }
        Ok(program.printable().filter(|(_, name)| self.has(name)).map(|(stream, _)| stream).collect())
    }

    /// Whether a feed has all their events from a tick on, or else from now on.
    pub fn are_whole_in(&self, feed: &Feed, from: Option<Tick>) -> bool {
        let (recent, wanted) = (feed.recent.borrow(), |name: &str| self.has(name));
        let whole_from = recent.whole_from(wanted).or(feed.from.map(Tick::frontier));
        recent.keeps(wanted, None) && from.is_none_or(|from| whole_from.is_some_and(|whole_from| whole_from <= from))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.tick.at(), self.tick.0 & 1, self.count)
    }
}

impl FromStr for Place {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let [at, phase @ ("0" | "1"), count] = Vec::from_iter(text.split('.'))[..] else { return Err(()) };
        let tick = at.parse::<i64>().ok().and_then(|at| at.checked_mul(2)).ok_or(())? + i64::from(phase == "1");
        Ok(Place { tick: Tick(tick), count: count.parse().map_err(drop)? })
    }
}

/// A server-sent event that is not of a stream.
pub fn named(name: &str, data: serde_json::Value) -> Vec<u8> {
    format!("event: {name}\ndata: {data}\n\n").into()
}

/// Proxies close a connection that has been silent for 30 s or so, and a client that has gone shows only on a write.
pub const HEARTBEAT: Duration = Duration::from_secs(5);

/// The feed waits while one reader takes this many.
const EVENTS_PER_READ: usize = 2_048;

pub const CHUNK_BYTES: usize = 64 << 10;
