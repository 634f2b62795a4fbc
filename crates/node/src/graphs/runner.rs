//! The thread that feeds graphs from the event store. It gives way to slices.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use throng_history::{History, Selection, give_way};
use throng_model::Time;
use throng_model::time::until_beat;
use throng_moving::{Circle, GraphId, Scope};
use throng_slicing::wire::{Reply, STATUS_PERIOD};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::graph::{Graph, MAX_GRAPH_BYTES, region};
use super::{Holder, Network};
use crate::shell::processor_micros;

/// The limits on graphs and their results bound both queues.
pub struct Runner {
    orders: mpsc::Sender<Order>,
    pub news: UnboundedReceiver<News>,
    frontier: Arc<AtomicI64>,
}

pub enum Order {
    Start {
        id: GraphId,
        network: Network,
        scope: Scope,
        urgent: bool,
    },
    Survey {
        id: GraphId,
        holder: Holder,
        radius: f64,
        from: Time,
    },
    /// Its survey is no longer wanted, though others may keep the graph.
    Leave(Holder),
    Stop(GraphId),
}

pub enum News {
    Step {
        id: GraphId,
        results: Vec<(Time, Vec<u8>)>,
        until: Time,
    },
    /// For all who hold the graph.
    Of(GraphId, Reply),
    For(Holder, Reply),
    Measured {
        load: u64,
        bytes: u64,
        dropped: u64,
    },
}

struct Worker {
    history: History,
    news: UnboundedSender<News>,
    graphs: BTreeMap<GraphId, Graph>,
    /// The bytes of each graph's results, until it is stopped: a spent one keeps them too.
    bytes: BTreeMap<GraphId, usize>,
    surveys: VecDeque<(GraphId, Holder, f64, Time)>,
    dropped: u64,
}

impl Runner {
    pub fn start(history: History) -> Self {
        let ((orders, taken), (told, news)) = (mpsc::channel(), unbounded_channel());
        let frontier = Arc::new(AtomicI64::new(Time::MIN));
        let reached = frontier.clone();
        std::thread::spawn(move || {
            give_way();
            let (graphs, bytes, surveys) = Default::default();
            Worker { history, news: told, graphs, bytes, surveys, dropped: 0 }.run(&taken, &reached);
        });
        Runner { orders, news, frontier }
    }

    /// One that has no thread, with the orders that it gets.
    #[cfg(test)]
    pub fn idle() -> (Self, mpsc::Receiver<Order>) {
        let (orders, taken) = mpsc::channel();
        (Runner { orders, news: unbounded_channel().1, frontier: Arc::default() }, taken)
    }

    pub fn order(&self, order: Order) {
        let _ = self.orders.send(order);
    }

    pub fn reach(&self, frontier: Time) {
        self.frontier.fetch_max(frontier, Relaxed);
    }
}

impl Worker {
    fn run(mut self, orders: &mpsc::Receiver<Order>, frontier: &AtomicI64) {
        let (mut next_step, mut measured, mut is_busy) = (Instant::now(), (Instant::now(), 0), false);
        loop {
            let was_idle = self.graphs.is_empty();
            match orders.recv_timeout(if is_busy { Duration::ZERO } else { next_step - Instant::now() }) {
                Ok(order) => std::iter::once(order).chain(orders.try_iter()).for_each(|order| self.take(order)),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
            }
            let (began, frontier) = (Instant::now(), frontier.load(Relaxed));
            if was_idle && !self.graphs.is_empty() {
                next_step = next_step.min(began + STEP);
            }
            if began >= next_step {
                let live = self.graphs.iter().filter(|(_, graph)| graph.began.is_none() && graph.until < frontier);
                self.step(&Vec::from_iter(live.map(|(&id, _)| id)), frontier);
                // However long that took, new graphs get as long.
                let pause = if self.graphs.is_empty() { until_beat(STATUS_PERIOD) } else { STEP };
                next_step = Instant::now() + began.elapsed().max(pause);
            }
            is_busy = frontier > Time::MIN
                && (self.catch_up(true, frontier)
                    || self.surveys.pop_front().map(|survey| self.survey(survey, frontier)).is_some()
                    || self.catch_up(false, frontier));
            if measured.0.elapsed() >= STATUS_PERIOD {
                let (since, before) = std::mem::replace(&mut measured, (Instant::now(), processor_micros()));
                let load = ((measured.1 - before) as f64 / since.elapsed().as_secs_f64()) as u64;
                self.tell(News::Measured {
                    load,
                    bytes: self.bytes.values().sum::<usize>() as u64,
                    dropped: self.dropped,
                });
            }
        }
    }

    fn take(&mut self, order: Order) {
        match order {
            Order::Start { id, network, scope, urgent } => {
                drop(self.graphs.insert(id, Graph::new(network, scope, urgent)))
            }
            Order::Survey { id, holder, radius, from } => self.surveys.push_back((id, holder, radius, from)),
            Order::Leave(holder) => self.surveys.retain(|(_, of, ..)| *of != holder),
            Order::Stop(id) => {
                self.graphs.remove(&id);
                self.bytes.remove(&id);
                self.surveys.retain(|(of, ..)| *of != id);
            }
        }
    }

    /// Brings these graphs up to a time, with one scan for all.
    fn step(&mut self, ids: &[GraphId], until: Time) {
        let mut graphs = Vec::from_iter(ids.iter().filter_map(|id| self.graphs.remove_entry(id)));
        let from = graphs.iter().map(|(_, graph)| graph.until).fold(until, Time::min);
        let outcome = if from < until { self.feed(&mut graphs, from..until) } else { Ok(Vec::new()) };
        let mut total = self.bytes.values().sum::<usize>();
        for (id, mut graph) in graphs {
            let (before, dropped) = (graph.until, &mut self.dropped);
            let missing = match &outcome {
                Ok(missing) => missing,
                // It may have read a part of the step, and so must begin again.
                Err(error) => {
                    self.tell(News::Of(id, Reply::Warning(format!("results wait, as the event store fails: {error}"))));
                    self.tell(News::Of(id, Reply::Lapsed));
                    continue;
                }
            };
            graph.reach(until.max(before));
            *dropped += graph.found.dropped;
            if std::mem::take(&mut graph.found.dropped) > 0 {
                self.tell(News::Of(id, Reply::Warning("results of more than 32 KiB are left out".into())));
            }
            if !missing.is_empty() {
                let text = format!("results may lack events: {}", missing.join("; "));
                self.tell(News::Of(id, Reply::Warning(text)));
            }
            let grown = graph.found.bytes - self.bytes.get(&id).unwrap_or(&0);
            let lacks_room = grown > 0 && total + grown > MAX_NODE_BYTES;
            let end = match graph.fault() {
                Some(why) => Reply::Failed(why),
                None if !graph.found.is_full() && !lacks_room => {
                    total += grown;
                    self.bytes.insert(id, graph.found.bytes);
                    self.tell(News::Step { id, results: std::mem::take(&mut graph.found.results), until: graph.until });
                    self.graphs.insert(id, graph);
                    continue;
                }
                None if graph.began.is_none() => Reply::Spent(before),
                None if lacks_room => Reply::Failed("the processing node has no room for more results".into()),
                None => Reply::Failed(format!("the results of its history pass {} MiB", MAX_GRAPH_BYTES >> 20)),
            };
            self.tell(News::Of(id, end));
        }
    }

    /// Names the parts of the store that it could not reach.
    fn feed(&self, graphs: &mut [(GraphId, Graph)], times: Range<Time>) -> Result<Vec<String>, throng_history::Error> {
        let inputs = || graphs.iter().map(|(_, graph)| &graph.input);
        let kinds = Vec::from_iter(BTreeSet::from_iter(inputs().flat_map(|input| &input.kinds).cloned()));
        let regions = inputs().flat_map(|input| input.regions.clone()).collect();
        let mut scan =
            self.history.scan(&Selection { kinds, times, regions, on_time: true, ..Selection::default() })?;
        for events in &mut scan {
            let events = Vec::from_iter(events?.into_iter().filter_map(|event| Some((event.position()?, event))));
            graphs.iter_mut().for_each(|(_, graph)| graph.feed(&events));
        }
        Ok(std::mem::take(&mut scan.missing))
    }

    /// Takes the oldest of the new graphs through their history, or a part of it. Says whether there were any.
    fn catch_up(&mut self, urgent: bool, frontier: Time) -> bool {
        let new = self.graphs.iter().filter(|(_, graph)| graph.began.is_some() && graph.urgent == urgent);
        let (ids, starts): (Vec<_>, Vec<_>) = new.take(NEW_AT_ONCE).map(|(&id, graph)| (id, graph.until)).unzip();
        let Some(from) = starts.into_iter().min() else { return false };
        self.step(&ids, frontier.min(from.saturating_add(LONGEST_STEP)));
        for id in ids {
            let Some(graph) = self.graphs.get_mut(&id).filter(|graph| graph.until >= frontier) else { continue };
            let took = graph.began.take().map_or(0, |began| began.elapsed().as_millis() as i64);
            let ready = Reply::Ready { from: graph.scope.from, until: graph.until, events: graph.events, took };
            self.tell(News::Of(id, ready));
        }
        true
    }

    /// A survey that fails is left out, and the gateway takes the events to be evenly spread.
    fn survey(&self, (id, holder, radius, from): (GraphId, Holder, f64, Time), frontier: Time) -> Option<()> {
        let graph = self.graphs.get(&id)?;
        let (times, regions) = (
            from.max(frontier.saturating_sub(LONGEST_STEP))..frontier,
            vec![region(Circle { radius, ..graph.scope.circle })],
        );
        let (mut events, mut places) = (0, Vec::new());
        for batch in self.history.scan(&Selection { times: times.clone(), regions, ..graph.input.clone() }).ok()? {
            for place in batch.ok()?.iter().filter_map(|event| event.position()) {
                events += 1;
                match places.len() {
                    ..SAMPLE => places.push(place.into()),
                    _ => {
                        places.get_mut(rand::random_range(0..events)).into_iter().for_each(|kept| *kept = place.into())
                    }
                }
            }
        }
        let events = (events as f64 * (frontier - from) as f64 / (frontier - times.start).max(1) as f64) as u64;
        self.tell(News::For(holder, Reply::Surveyed { events, places }));
        Some(())
    }

    fn tell(&self, news: News) {
        let _ = self.news.send(news);
    }
}

/// Between steps of the live graphs. It adds to each result's delay, and each step costs a scan.
const STEP: Duration = Duration::from_millis(200);

/// The milliseconds of history that one scan takes, so that live graphs need not wait for all of a long one.
const LONGEST_STEP: i64 = 120_000;

/// The graphs of one prediction overlap, and so share most of a scan.
const NEW_AT_ONCE: usize = 8;

/// Of the results that all graphs keep.
const MAX_NODE_BYTES: usize = 512 << 20;

/// It tells a share of 0.9 to about 0.02.
const SAMPLE: usize = 512;
