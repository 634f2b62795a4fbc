//! Publishes the streams that other programs read.

use std::collections::BTreeMap;
use std::future::pending;
use std::time::Duration;

use throng_bus::{MAX_EVENT_SAMPLE, Topics};
use throng_engine::Message;
use throng_model::{Order, Time};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::Instant;

use crate::bridge::Legacy;
use crate::catalog::Catalog;
use crate::encode;
use crate::feed::{Feed, Joiner};
use crate::names::{OUT, struct_name, topic};
use crate::tally::Tally;

/// A watcher can take on another stream only with a new epoch, which holds up all results. So a second one is started
/// with the new list, and takes over once the first has reached its beginning.
pub struct Outflow<'a> {
    topics: &'a Topics,
    tally: &'a Tally,
    joiner: Joiner,
    /// By stream: when it last had a reader.
    wanted: BTreeMap<String, Instant>,
    /// Those that have a writer. It is made once no event can be missed, so that a match tells a reader as much.
    served: BTreeMap<String, Outlet>,
    current: Option<Feed>,
    successor: Option<Feed>,
    joining: JoinSet<Result<Feed, String>>,
    join_at: Instant,
    /// Where the gateway that served before has stopped.
    from: Option<Time>,
}

struct Outlet {
    topic: String,
    /// Of the last event that it has published.
    last: Option<Order>,
}

impl<'a> Outflow<'a> {
    pub fn new(topics: &'a Topics, tally: &'a Tally, joiner: Joiner, Legacy { streams, from }: Legacy) -> Self {
        let wanted = streams.into_iter().map(|stream| (stream, Instant::now())).collect();
        let (served, current, successor, joining) = Default::default();
        Outflow { topics, tally, joiner, wanted, served, current, successor, joining, join_at: Instant::now(), from }
    }

    /// Takes the streams that have a reader now.
    pub fn want(&mut self, streams: Vec<String>) {
        let now = Instant::now();
        self.wanted.extend(streams.into_iter().map(|stream| (stream, now)));
        self.wanted.retain(|_, read| now < *read + LINGER);
        if self.served.extract_if(.., |stream, _| !self.wanted.contains_key(stream)).count() > 0 {
            self.offer();
        }
        if self.wanted.is_empty() {
            self.from = None;
            return [self.current.take(), self.successor.take()].into_iter().for_each(retire);
        }
        let is_served = self.current.as_ref().is_some_and(|feed| feed.streams().iter().eq(self.wanted.keys()));
        if is_served && self.served.len() < self.wanted.len() {
            self.serve();
        }
        if !is_served && self.successor.is_none() && self.joining.is_empty() && now >= self.join_at {
            let (joiner, streams, from) = (self.joiner.clone(), self.wanted.keys().cloned().collect(), self.from);
            self.joining.spawn_blocking(move || Feed::join(&joiner, streams, from));
            self.join_at = now + JOIN_PAUSE;
        }
    }

    /// Waits for something to happen, and deals with it. If it is cancelled, nothing is lost.
    pub async fn next(&mut self) {
        tokio::select! {
            () = next_of(&mut self.current, self.tally) => {}
            () = next_of(&mut self.successor, self.tally) => {}
            Some(Ok(joined)) = self.joining.join_next() => match joined {
                Ok(feed) => self.successor = Some(feed),
                Err(why) => self.tally.complain(format!("cannot follow the streams that they read: {why}")),
            },
        }
        self.publish();
        retire(self.successor.take_if(|feed| feed.is_cut_off));
        let held = self.successor.iter().flat_map(|feed| &feed.events).map(|(_, events)| events.len()).sum::<usize>();
        let begun = self.successor.as_ref().and_then(|feed| feed.begun);
        let has_arrived = begun.is_some() && self.current.as_ref().is_none_or(|feed| feed.given() >= begun);
        if let Some(lost) = self.current.take_if(|feed| feed.is_cut_off || !has_arrived && held > MAX_HELD) {
            self.tally.lock().gaps += 1;
            self.tally.complain("events came faster than they could be published, and readers have missed some".into());
            retire(Some(lost));
        }
        if has_arrived {
            retire(std::mem::replace(&mut self.current, self.successor.take()));
            self.from = None;
            self.serve();
            self.publish();
        }
    }

    /// Stops, and gives the frontier before which it has published all.
    pub fn hand_over(self) -> Option<Time> {
        let given = self.current.as_ref().and_then(Feed::given);
        [self.current, self.successor].into_iter().for_each(retire);
        given
    }

    fn serve(&mut self) {
        let whole = self.current.iter().flat_map(Feed::streams).filter(|stream| self.wanted.contains_key(*stream));
        for stream in whole {
            self.served
                .entry(stream.clone())
                .or_insert(Outlet { topic: topic(OUT, &struct_name(stream)).name, last: None });
        }
        self.offer();
    }

    fn offer(&self) {
        self.topics.offer(self.served.keys().map(|stream| topic(OUT, &struct_name(stream))).collect());
        self.tally.lock().streams = self.served.keys().cloned().collect();
    }

    fn publish(&mut self) {
        let batches = self.current.as_mut().map(|feed| std::mem::take(&mut feed.events));
        for (catalog, events) in batches.into_iter().flatten() {
            events.into_iter().for_each(|event| self.write(&catalog, event));
        }
    }

    fn write(&mut self, catalog: &Catalog, Message { stream, order, row }: Message) {
        let name = catalog.layout.plan.program.name(stream);
        let outlet = self.served.get_mut(name).filter(|outlet| outlet.last.as_ref().is_none_or(|last| *last < order));
        let Some((outlet, row)) = outlet.zip(row) else { return };
        let Some(structure) = catalog.structure(&outlet.topic) else { return };
        let (sample, altered) = encode(structure, &row, MAX_EVENT_SAMPLE);
        let is_too_large = sample.len() > MAX_EVENT_SAMPLE;
        if self.topics.write(&outlet.topic, sample, Some(order.at)) {
            let mut state = self.tally.lock();
            (state.published, state.altered) = (state.published + 1, state.altered + altered);
        } else if is_too_large {
            self.tally.complain(format!("a {name} was dropped, as it takes more than {MAX_EVENT_SAMPLE} bytes"));
        } else {
            self.tally.complain(format!("a {name} was dropped, as too many wait for the readers"));
        }
        outlet.last = Some(order);
    }
}

async fn next_of(feed: &mut Option<Feed>, tally: &Tally) {
    match feed {
        Some(feed) => feed.next(tally).await,
        None => pending().await,
    }
}

fn retire(feed: Option<Feed>) {
    if let Some(feed) = feed {
        spawn_blocking(|| drop(feed));
    }
}

/// How long a stream outlasts its last reader: time for a new participant to find them all again.
const LINGER: Duration = Duration::from_secs(10);

/// Each new member costs all the others a meeting, however fast readers come and go.
const JOIN_PAUSE: Duration = Duration::from_secs(1);

/// The events that a successor holds while it waits for the first watcher, which is seldom more than a moment behind.
const MAX_HELD: usize = 1_000_000;
