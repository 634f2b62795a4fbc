use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use throng_engine::{Fault, Message, Sink};
use throng_epl::StreamId;

use throng_model::{Chunk, Order, Root, Row, Time};

use crate::cuts::Cuts;
use crate::slice::Saved;
use crate::wire::{Batch, Origin, SliceId, Target};
use crate::{Inbox, Kind, Layout, Outbox, Route, Router, Slice};

/// A whole deployment in one thread: the real routing and stages, joined by queues.
///
/// It cuts the spatial stages so that they divide the events at hand. Each time the input has doubled it cuts them
/// anew, and moves their state accordingly.
pub struct Local {
    router: Arc<Router>,
    /// By stage.
    cuts: Vec<Cuts>,
    count: usize,
    watched: Arc<[StreamId]>,
    gateway: Outbox,
    slices: BTreeMap<SliceId, Slice>,
    results: Inbox,
    /// The input at the latest time, which no frontier covers yet.
    open: VecDeque<Message>,
    overflowed: bool,
    clock: Time,
    events: u64,
    next_cut: u64,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the results of one instant passed the limit of {} GB that slices may hold until they are merged", MAX_RESULT_BYTES >> 30)]
pub struct TooManyResults;

impl Local {
    /// Cuts each stage that can be divided into `count` slices.
    pub fn new(layout: Arc<Layout>, count: usize, watched: Vec<StreamId>, start: Time) -> Self {
        let cuts = cut(&layout, count, None);
        let router = Arc::new(Router::new(layout, cuts.clone(), 1));
        let slices = router.all_slices().map(|id| (id, Slice::new(router.clone(), 0, id, start))).collect();
        let (gateway, results) = ends(&router, &watched, start);
        Local {
            router,
            cuts,
            count,
            watched: watched.into(),
            gateway,
            slices,
            results,
            open: VecDeque::new(),
            overflowed: false,
            clock: start,
            events: 0,
            next_cut: 1,
        }
    }

    pub fn faults(&self) -> impl Iterator<Item = &Fault> {
        self.slices.values().flat_map(Slice::faults)
    }

    pub fn feed(&mut self, chunk: &Chunk, sink: &mut impl Sink) {
        if self.overflowed {
            return;
        }
        if !chunk.times.is_empty()
            && self.events + chunk.times.len() as u64 >= self.next_cut
            && self.faults().next().is_none()
        {
            self.recut(cut(&self.router.layout, self.count, Some(chunk)), |state| state);
            self.next_cut = 2 * (self.events + chunk.times.len() as u64);
        }
        for (time, stream, row) in chunk.events() {
            let order = Order::input(time, Root { origin: 0, sequence: self.events });
            self.open.push_back(Message { stream, order, row: Some(row) });
            self.events += 1;
        }
        self.advance(chunk.clock.or(chunk.times.last().copied()).unwrap_or(self.clock), sink);
    }

    /// Finishes all that comes before the input stamped `time`, in steps of at most one periodic firing, to keep the
    /// queues short.
    fn advance(&mut self, time: Time, sink: &mut impl Sink) {
        self.clock = self.clock.max(time);
        while self.gateway.frontier() < self.clock && !self.overflowed && sink.proceeds_to(self.gateway.frontier()) {
            let enough_events = self.open.get(EVENTS_PER_STEP).map(|message| message.order.at + 1);
            let first_change = self.slices.values().map(|slice| slice.next_due() - 1);
            let first_change =
                first_change.chain(self.open.front().map(|message| message.order.at)).fold(self.clock, Time::min);
            let after = first_change.max(self.gateway.frontier());
            let next_firing = self.router.layout.plan.boundaries_after(after);
            self.step(next_firing.chain(enough_events).fold(self.clock, Time::min), sink);
        }
    }

    /// Ends the run: the input at the clock's time is still owed, but no later timer is. Returns the statements that
    /// were stopped.
    pub fn finish(mut self, sink: &mut impl Sink) -> Result<Vec<Fault>, TooManyResults> {
        let last = self.clock;
        if !self.overflowed && sink.proceeds_to(last) {
            self.step(last + 1, &mut Until { last, sink });
        }
        if self.overflowed { Err(TooManyResults) } else { Ok(self.faults().cloned().collect()) }
    }

    fn step(&mut self, frontier: Time, sink: &mut impl Sink) {
        let (mut batches, mut allowance) = (Vec::new(), MAX_RESULT_BYTES);
        let ready = self.open.partition_point(|message| message.order.at < frontier);
        self.gateway.tap(0, &self.watched, Time::MIN, allowance);
        self.open.drain(..ready).for_each(|message| self.gateway.emit(&message));
        self.gateway.flush(frontier, &mut batches);
        for id in self.router.all_slices().map(Some).chain([None]) {
            for Batch { from, to, messages, frontier, .. } in batches.drain(..) {
                match to {
                    Target::Slice(to) => {
                        self.slices
                            .get_mut(&to)
                            .expect("batches go to slices that exist")
                            .inbox
                            .accept(from, messages, frontier);
                    }
                    Target::Watcher { .. } => {
                        allowance = allowance.saturating_sub(messages.iter().map(Message::weight).sum());
                        self.results.accept(from, messages, frontier);
                    }
                    Target::CutOff { .. } => return self.overflowed = true,
                    Target::Gateway(_) => {}
                }
            }
            if let Some(slice) = id.and_then(|id| self.slices.get_mut(&id)) {
                slice.outbox.tap(0, &self.watched, Time::MIN, allowance);
                slice.work(Time::MAX, &mut batches);
            }
        }
        self.results.take(Time::MAX).iter().for_each(|message| sink.emit(message));
    }

    /// Moves all state to other slices. `carry` stands for the way there.
    fn recut(&mut self, cuts: Vec<Cuts>, carry: impl Fn(Saved) -> Saved) {
        let router = Arc::new(Router::new(self.router.layout.clone(), cuts.clone(), 1));
        let time = self.gateway.frontier();
        let mut slices = BTreeMap::new();
        for (stage, (new, old)) in cuts.iter().zip(&self.cuts).enumerate() {
            let saved: Vec<_> = self.router.slices(stage).map(|id| carry(self.slices[&id].save())).collect();
            for id in router.slices(stage) {
                let parts = new.overlapping(id.slice, old).map(|slice| saved[slice as usize].clone());
                let state = parts.reduce(|a, b| a.merge(&router.layout.plan, b));
                slices.extend(state.map(|state| (id, Slice::restore(router.clone(), 0, id, time, state))));
            }
        }
        (self.gateway, self.results) = ends(&router, &self.watched, time);
        (self.router, self.cuts, self.slices) = (router, cuts, slices);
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

fn cut(layout: &Layout, count: usize, sample: Option<&Chunk>) -> Vec<Cuts> {
    let cuts =
        layout.stages.iter().map(|stage| match (&stage.kind, stage.inputs.first().map(|input| &input.route), sample) {
            (Kind::Global(..), ..) => Cuts::even(1),
            (Kind::Spatial(cells), Some(Route::ByPosition(spot) | Route::Tracked(spot)), Some(chunk)) => {
                let stream = stage.inputs[0].stream;
                // Derived events are not known yet, but they mostly lie where the input does.
                let position = |(_, ty, row): (Time, usize, Row)| match &layout.plan.program.streams[ty].schema {
                    _ if ty == stream => Some(spot.position(&row)),
                    schema => {
                        Some([row.get(schema.position("lat")?)?.as_f64()?, row.get(schema.position("lon")?)?.as_f64()?])
                    }
                };
                Cuts::dividing(
                    chunk.events().filter_map(position).filter_map(|position| cells.code(position)).collect(),
                    count,
                )
            }
            _ => Cuts::even(count),
        });
    cuts.collect()
}

/// A step's results are all held until its end, and with many slices a step has a fixed cost.
const EVENTS_PER_STEP: usize = 1_024;

/// Some eight million pairs of reports.
const MAX_RESULT_BYTES: usize = 4 << 30;

#[cfg(test)]
mod tests;
