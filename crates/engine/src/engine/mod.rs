mod feed;

use std::cell::OnceCell;
use std::sync::Arc;

use throng_epl::{StreamId, StreamKind};
use throng_model::{Order, Phase, Row, Time};

use crate::agenda::{Agenda, News, Task};
use crate::operator::{Ahead, Arrival, Coming, Firing, Operator};
use crate::output::{Fired, Output, Way};
use crate::ranker::Ranker;
use crate::readers::Readers;
use crate::state::Share;
use crate::store::Stores;
use crate::{Fault, Holder, Message, Plan, Sink, State};

/// Runs statements on event time: all of a plan, or one slice of one stage.
///
/// Each input event, and each moment at which timers are due, is followed by all that it causes, breadth first.
pub struct Engine {
    plan: Arc<Plan>,
    slots: Vec<Slot>,
    /// The slots that may have timers: those of named windows, then the others.
    timed: [Vec<usize>; 2],
    /// By stream.
    readers: Vec<Readers>,
    stores: Stores,
    agenda: Agenda,
    ranking: Ranking,
    area: Option<Arc<dyn Area>>,
    clock: Time,
    /// The named windows have expired up to this time.
    expired: Time,
    faults: Vec<Fault>,
    /// Scratch for the readers of one event.
    concerned: Vec<usize>,
}

/// One slice of a stage.
pub struct Part {
    pub statements: Vec<usize>,
    /// A sweep that runs here only for the statements fused into it, while another stage gives its pairs.
    pub silent: Option<usize>,
    /// Whether the stage can have other slices.
    pub divides: bool,
    pub area: Option<Arc<dyn Area>>,
}

/// The cells of a spatial slice. Positions are latitude and longitude.
pub trait Area: Send + Sync {
    /// Whether the slice speaks for results anchored here.
    fn owns(&self, position: [f64; 2]) -> bool;
    /// Whether this lies in its cells or their halo.
    fn sees(&self, position: [f64; 2]) -> bool;
}

#[derive(Clone, Copy, PartialEq)]
enum Ranking {
    /// One engine runs everything, so events need no true order.
    None,
    /// It runs everything for some keys. All that an input event causes happens here, so only timers need true orders.
    Strand,
    Alone,
    AmongSlices,
}

impl Ranking {
    /// Whether what this causes gets its true order.
    #[inline]
    fn applies_to(self, cause: &Order) -> bool {
        self != Ranking::None && (self != Ranking::Strand || cause.phase == Phase::Timer)
    }
}

struct Slot {
    number: usize,
    target: StreamId,
    silent: bool,
    in_cycle: bool,
    /// Whether it marks the ends of its firings.
    closes: bool,
    operator: Operator,
}

/// What makes an operator act.
#[derive(Clone, Copy)]
struct Cause<'a> {
    order: &'a Order,
    generation: u16,
    /// Whether it makes other slices act too.
    shared: bool,
}

impl Engine {
    /// Runs the whole plan from time `start`.
    pub fn new(plan: Arc<Plan>, start: Time) -> Self {
        let statements: Vec<_> = plan.running().map(|(number, _)| number).collect();
        let part = Part { statements, silent: None, divides: false, area: None };
        Engine { ranking: Ranking::None, ..Engine::for_part(plan, part, start) }
    }

    /// Likewise, for a share of the keys by which all its state divides.
    pub fn for_strand(plan: Arc<Plan>, start: Time) -> Self {
        Engine { ranking: Ranking::Strand, ..Engine::new(plan, start) }
    }

    pub fn for_part(plan: Arc<Plan>, part: Part, start: Time) -> Self {
        let running = plan.running().filter(|(number, _)| part.statements.contains(number));
        let steps: Vec<_> = running.map(|(number, step)| (number, &**step)).collect();
        let (stores, mut slots, mut timed) = (Stores::new(&plan, start), Vec::new(), [Vec::new(), Vec::new()]);
        for &(number, step) in &steps {
            let operator = Operator::new(&plan, number, &part, &stores, start);
            match operator {
                Operator::Keep(_) => timed[0].push(slots.len()),
                Operator::Rule(_) | Operator::Sliding(_) | Operator::Sweep(_) => timed[1].push(slots.len()),
                _ => {}
            }
            let (target, silent) = (step.statement.target, part.silent == Some(number));
            slots.push(Slot {
                number,
                target,
                silent,
                in_cycle: plan.is_in_cycle(number),
                closes: !plan.closed_by(number).is_empty(),
                operator,
            });
        }
        Engine {
            readers: Readers::of(&plan, &steps),
            slots,
            timed,
            stores,
            agenda: Agenda::new(start, plan.program.streams.len()),
            ranking: if part.divides { Ranking::AmongSlices } else { Ranking::Alone },
            area: part.area,
            clock: start,
            expired: Time::MIN,
            faults: Vec::new(),
            concerned: Vec::new(),
            plan,
        }
    }

    /// The statements that have been stopped.
    pub fn faults(&self) -> &[Fault] {
        &self.faults
    }

    /// By stream: how many events it has made. Those that nobody reads may never be made.
    pub fn made(&self) -> &[u64] {
        &self.agenda.made
    }

    /// No timer is due before this.
    pub fn next_due(&self) -> Time {
        self.agenda.next_due
    }

    /// A snapshot that nobody read went to sleep. This has the next one taken, for a sink that has begun to want more.
    pub fn wake(&mut self) {
        self.slots.iter_mut().for_each(|slot| slot.operator.wake(self.clock));
        self.agenda.next_due = self.clock;
    }

    #[inline]
    fn foresee<'e>(&mut self, stream: StreamId, events: impl Iterator<Item = Coming<'e>>) {
        let slots = &self.readers[stream].foreseeing;
        if !slots.is_empty() {
            let ahead = Ahead(events.take(Ahead::EVENTS).collect());
            slots.iter().for_each(|&slot| self.slots[slot].operator.foresee(&ahead, &self.stores));
        }
    }

    /// The same as to `push` each, but quicker.
    pub fn push_all(&mut self, messages: &[Message], sink: &mut impl Sink) {
        for run in messages.chunk_by(|a, b| a.stream == b.stream).flat_map(|run| run.chunks(Ahead::EVENTS)) {
            self.foresee(run[0].stream, run.iter().filter_map(|message| message.row.as_ref()).map(Coming::Row));
            run.iter().for_each(|message| self.push(message, sink));
        }
    }

    /// Takes a message for one slice. Messages must come in order.
    pub fn push(&mut self, message: &Message, sink: &mut impl Sink) {
        let Message { stream, order, row } = message.clone();
        self.catch_up(&order, sink);
        self.dispatch(&mut Task { stream, order, news: row.map_or(News::Close, News::Event), generation: 0 }, sink);
    }

    /// Finishes all that comes before the input stamped `time`, its timers included.
    #[inline]
    pub fn advance(&mut self, time: Time, sink: &mut impl Sink) {
        if self.agenda.next_due > time && self.agenda.len() == 0 {
            return self.clock = self.clock.max(time);
        }
        self.catch_up(&Order::frontier(time), sink);
    }

    /// Does all that comes before this.
    #[inline]
    fn catch_up(&mut self, bound: &Order, sink: &mut impl Sink) {
        self.drain(Some(bound), sink);
        while self.agenda.next_due <= bound.at && self.fire_timers(bound, sink) {
            self.drain(Some(bound), sink);
        }
        self.clock = self.clock.max(bound.at);
    }

    /// Fires the next round of timers if it comes before the bound, and says whether it did.
    fn fire_timers(&mut self, bound: &Order, sink: &mut dyn Sink) -> bool {
        let now = self.agenda.next_due;
        let expires = self.expired < now && !self.timed[0].is_empty();
        let order = &if expires { Order::expiry(now) } else { Order::timer(now) };
        if order >= bound || !sink.proceeds_to(now) {
            return false;
        }
        self.expired = now;
        if !expires {
            self.agenda.next_due = Time::MAX;
        }
        for round in 0..if expires { 1 } else { 2 } {
            for place in 0..self.timed[round].len() {
                let slot = self.timed[round][place];
                match self.slots[slot].operator.due(&self.stores) {
                    Some(due) if due <= now => {
                        self.act(slot, Cause { order, generation: 0, shared: true }, sink, Operator::tick)
                    }
                    due => self.agenda.expect(due),
                }
            }
        }
        self.stores.settle();
        true
    }

    /// The agenda is mostly empty, and to see that here spares a call for each event.
    #[inline(always)]
    fn drain(&mut self, before: Option<&Order>, sink: &mut dyn Sink) {
        while self.agenda.len() > 0
            && let Some(mut task) = self.agenda.next(before)
        {
            self.dispatch(&mut task, sink);
        }
    }

    fn dispatch(&mut self, task: &mut Task, sink: &mut dyn Sink) {
        if !self.ranking.applies_to(&task.order) {
            task.order.root.sequence = self.agenda.number();
        }
        let Task { stream, ref order, ref news, generation } = *task;
        let shared = match news {
            News::Event(version) if matches!(self.plan.program.streams[stream].kind, StreamKind::Reference) => {
                return self.refresh(stream, version, order, sink);
            }
            News::Event(_) => self.area.is_some(),
            News::Folded(_) | News::Close => true,
            News::Change { shared, .. } => *shared,
        };
        let (arrival, cause) = (Arrival::new(stream, order, news), Cause { order, generation, shared });
        let sieve = self.readers[stream].sieve.as_ref().zip(arrival.row());
        let is_sieved = sieve.map(|(sieve, row)| sieve.find(row, &mut self.concerned)).is_some();
        for place in 0..if is_sieved { self.concerned.len() } else { self.readers[stream].all.len() } {
            let slot = if is_sieved { self.concerned[place] } else { self.readers[stream].all[place] };
            self.act(slot, cause, sink, |operator, out, firings| operator.receive(&arrival, out, firings));
        }
        self.stores.settle();
    }

    /// Takes a new version of a reference table.
    fn refresh(&mut self, table: StreamId, version: &Row, order: &Order, sink: &mut dyn Sink) {
        self.stores.replace(table, version);
        for slot in 0..self.slots.len() {
            if self.plan.program.statements[self.slots[slot].number].stores().contains(&table) {
                let cause = Cause { order, generation: 0, shared: true };
                self.act(slot, cause, sink, |operator, out, _| operator.refresh(out));
            }
        }
    }

    /// Lets one operator act, and passes on what it emits.
    #[inline]
    fn act(
        &mut self,
        slot: usize,
        cause: Cause,
        sink: &mut dyn Sink,
        action: impl FnOnce(&mut Operator, &mut Output, &mut Vec<Firing>) -> Fired,
    ) {
        let Slot { number, target, silent, in_cycle, closes, ref mut operator } = self.slots[slot];
        let (plan, failure, mut firings) = (&*self.plan, OnceCell::new(), Vec::new());
        let is_kept = matches!(plan.program.streams[target].kind, StreamKind::Table(_));
        let out = &mut Output {
            now: cause.order.at,
            limits: &plan.limits,
            stores: &self.stores,
            failure: &failure,
            wanted: self.readers[target].need_rows || is_kept || !silent && sink.wants(target),
            ranker: (self.ranking.applies_to(cause.order))
                .then(|| Ranker::new(cause.shared && self.ranking != Ranking::Alone)),
            keeps_orders: self.ranking != Ranking::None,
            cause: cause.order,
            way: Way {
                plan,
                statement: number as u16,
                generation: if in_cycle { cause.generation + 1 } else { 0 },
                readers: &self.readers,
                agenda: &mut self.agenda,
                sink: if silent { None } else { Some(sink) },
                routed: 0,
                diverted: None,
            },
        };
        let fired = match action(operator, out, &mut firings).and_then(|fired| out.check().map(|()| fired)) {
            Ok(fired) => fired,
            Err(cause) => return self.stop(slot, Fault { statement: number, cause }),
        };
        out.way.agenda.expect(operator.due(out.stores));
        if closes && (fired || firings.iter().any(|firing| firing.fired != Ok(false))) {
            plan.closed_by(number).iter().for_each(|&stream| out.close(stream, fired));
            for firing in firings {
                let reader = self.slots.binary_search_by_key(&firing.statement, |slot| slot.number);
                if let Ok(Operator::Fused { waiting, .. }) = reader.map(|reader| &mut self.slots[reader].operator) {
                    waiting.push_back(firing);
                }
            }
        }
    }

    #[cold]
    fn stop(&mut self, slot: usize, fault: Fault) {
        let Slot { target, ref mut operator, in_cycle, .. } = self.slots[slot];
        // Rows that were too many to hold, or that came of a cycle without end, would only swamp their readers too.
        if in_cycle || matches!(fault.cause, crate::Overflow::Rows(_)) {
            self.agenda.forget(target);
        }
        *operator = Operator::Stopped;
        self.faults.push(fault);
    }

    /// Call it after `advance`, when nothing is under way.
    pub fn save(&self) -> State {
        State {
            clock: self.clock,
            statements: self.slots.iter().flat_map(|slot| slot.operator.save(slot.number)).collect(),
            stores: self.stores.save(),
            faults: self.faults.clone(),
        }
    }

    /// Resumes a slice with its share of its stage's state. Unless it has an area, `holds` says which rows are its own.
    pub fn restore(plan: Arc<Plan>, mut part: Part, mut state: State, holds: &dyn Fn(Holder, &Row) -> bool) -> Self {
        part.statements.retain(|&number| !state.is_stopped(number));
        let mut engine = Engine::for_part(plan, part, state.clock);
        engine.faults = std::mem::take(&mut state.faults);
        let share = Share { area: engine.area.as_deref(), holds };
        engine.stores.restore(std::mem::take(&mut state.stores), share);
        engine.slots.iter_mut().for_each(|slot| slot.operator.restore(slot.number, &mut state, share));
        engine
    }

    /// Makes the statements' copies of named windows agree with those, where the two have come from different runs.
    pub fn refill(&mut self) {
        for slot in &mut self.slots {
            if let Operator::Rule(rule) = &mut slot.operator {
                rule.refill(&self.stores, self.clock);
            }
        }
    }
}
