use std::collections::BTreeMap;
use std::sync::Arc;

use throng_engine::{Fault, Message, Sink};
use throng_epl::StreamId;
use throng_model::{Chunk, Order, Root, Row, Time};

use crate::cuts::Cuts;
use crate::slice::Saved;
use crate::wire::{Origin, SliceId, Target};
use crate::{Inbox, Kind, Layout, Outbox, Route, Router, Slice};

/// A whole deployment in one thread: the real routing and stages, joined by queues.
///
/// It cuts the spatial stages so that they divide the events at hand. Each time the input has doubled it cuts them anew, and
/// moves their state accordingly.
pub struct Local {
    router: Arc<Router>,
    count: usize,
    watched: Vec<StreamId>,
    gateway: Outbox,
    slices: BTreeMap<SliceId, Slice>,
    results: Inbox,
    /// The input at the latest time, which no frontier covers yet.
    open: Vec<Message>,
    clock: Time,
    events: u64,
    next_cut: u64,
}

impl Local {
    /// Cuts each stage that can be divided into `count` slices.
    pub fn new(layout: Arc<Layout>, count: usize, watched: Vec<StreamId>, start: Time) -> Self {
        let router = cut(&layout, count, None);
        let slices = router.all_slices().map(|id| (id, Slice::new(router.clone(), 0, id, start))).collect();
        let (gateway, results) = ends(&router, &watched, start);
        Local {
            router,
            count,
            watched,
            gateway,
            slices,
            results,
            open: Vec::new(),
            clock: start,
            events: 0,
            next_cut: 1,
        }
    }

    pub fn faults(&self) -> impl Iterator<Item = &Fault> {
        self.slices.values().flat_map(Slice::faults)
    }

    pub fn feed(&mut self, chunk: &Chunk, sink: &mut impl Sink) {
        if !chunk.times.is_empty()
            && self.events + chunk.times.len() as u64 >= self.next_cut
            && self.faults().next().is_none()
        {
            self.recut(cut(&self.router.layout, self.count, Some(chunk)), |state| state);
            self.next_cut = 2 * (self.events + chunk.times.len() as u64);
        }
        for (time, stream, row) in chunk.events() {
            let order = Order::input(time, Root { origin: 0, sequence: self.events });
            self.open.push(Message { stream, order, row: Some(row) });
            self.events += 1;
        }
        self.advance(chunk.clock.or(chunk.times.last().copied()).unwrap_or(self.clock), sink);
    }

    /// Finishes all that comes before the input stamped `time`, in steps that keep the queues short.
    fn advance(&mut self, time: Time, sink: &mut impl Sink) {
        self.clock = self.clock.max(time);
        while self.gateway.frontier() < self.clock {
            let next = self.open.get(EVENTS_PER_STEP).map_or(self.clock, |message| message.order.at + 1);
            self.step(next.min(self.clock), sink);
        }
    }

    /// Ends the run: the input at the clock's time is still owed, but no later timer is.
    pub fn finish(mut self, sink: &mut impl Sink) -> Vec<Fault> {
        let last = self.clock;
        self.step(last + 1, &mut Until { last, sink });
        self.faults().copied().collect()
    }

    fn step(&mut self, frontier: Time, sink: &mut impl Sink) {
        let mut batches = Vec::new();
        let ready = self.open.partition_point(|message| message.order.at < frontier);
        // Watched input is tapped before anything is emitted, and each slice just before it works.
        self.gateway.tap(0, &self.watched, Time::MIN, usize::MAX);
        self.open.drain(..ready).for_each(|message| self.gateway.emit(&message));
        self.gateway.flush(frontier, &mut batches);
        for id in self.router.all_slices().map(Some).chain([None]) {
            for batch in batches.drain(..) {
                let inbox = match batch.to {
                    Target::Slice(to) => self.slices.get_mut(&to).map(|slice| &mut slice.inbox),
                    Target::Watcher { .. } | Target::CutOff { .. } => Some(&mut self.results),
                };
                inbox.expect("batches go to slices that exist").accept(batch.from, batch.messages, batch.frontier);
            }
            if let Some(slice) = id.and_then(|id| self.slices.get_mut(&id)) {
                slice.outbox.tap(0, &self.watched, Time::MIN, usize::MAX);
                slice.work(&mut batches);
            }
        }
        self.results.take().iter().for_each(|message| sink.emit(message));
    }

    /// Moves all state to other slices. `carry` stands for the way there.
    fn recut(&mut self, router: Arc<Router>, carry: impl Fn(Saved) -> Saved) {
        let time = self.gateway.frontier();
        let mut slices = BTreeMap::new();
        for stage in 0..router.layout.stages.len() {
            let whole = self.router.slices(stage).map(|id| carry(self.slices[&id].save())).reduce(Saved::merge);
            for (id, whole) in router.slices(stage).zip(whole.into_iter().cycle()) {
                slices.insert(id, Slice::restore(router.clone(), 0, id, time, whole));
            }
        }
        (self.gateway, self.results) = ends(&router, &self.watched, time);
        (self.router, self.slices) = (router, slices);
    }
}

/// Drops what timers give after the last time.
struct Until<'a, S> {
    last: Time,
    sink: &'a mut S,
}

impl<S: Sink> Sink for Until<'_, S> {
    fn wants(&self, stream: StreamId) -> bool {
        self.sink.wants(stream)
    }

    fn emit(&mut self, message: &Message) {
        if message.order.at <= self.last {
            self.sink.emit(message);
        }
    }
}

fn ends(router: &Arc<Router>, watched: &[StreamId], time: Time) -> (Outbox, Inbox) {
    (Outbox::new(router.clone(), 0, Origin::Gateway(0), time), Inbox::new(router.senders_of(watched), time))
}

fn cut(layout: &Arc<Layout>, count: usize, sample: Option<&Chunk>) -> Arc<Router> {
    let cuts = layout.stages.iter().map(|stage| match (&stage.kind, &stage.inputs[0].route, sample) {
        (Kind::Global(_), ..) => Cuts::even(1),
        (Kind::Spatial(cells), Route::ByPosition(spot) | Route::Tracked(spot), Some(chunk)) => {
            let stream = stage.inputs[0].stream;
            // Derived events are not known yet, but they mostly lie where the input does.
            let position = |(_, ty, row): (Time, usize, Row)| match &layout.plan.program.streams[ty].schema {
                _ if ty == stream => Some(spot.position(&row)),
                schema => Some([row[schema.position("lat")?].as_f64()?, row[schema.position("lon")?].as_f64()?]),
            };
            Cuts::dividing(
                chunk.events().filter_map(position).filter_map(|position| cells.code(position)).collect(),
                count,
            )
        }
        _ => Cuts::even(count),
    });
    Arc::new(Router::new(layout.clone(), cuts.collect(), 1))
}

/// A step's results are all held until its end, and with many slices a step has a fixed cost.
const EVENTS_PER_STEP: usize = 1_024;

#[cfg(test)]
mod tests;
