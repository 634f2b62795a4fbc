use std::collections::VecDeque;
use std::sync::Arc;

use throng_epl::StreamId;
use throng_model::{Chunk, Order, Rank, Root, Time};

use crate::operator::{Fired, Firing, Operator, Output};
use crate::plan::Method;
use crate::{Fault, Message, Plan, Sink, State};

/// Runs statements on event time: all of a plan, or one slice of one stage.
///
/// Each input event, and each moment at which timers are due, is followed by all that it causes, breadth first.
pub struct Engine {
    plan: Arc<Plan>,
    slots: Vec<Slot>,
    /// By stream: the slots that read it, and whether any of them needs its rows.
    readers: Vec<(Vec<usize>, bool)>,
    /// Events that statements here have emitted for others here, in order.
    queue: VecDeque<Message>,
    /// Whether events carry their true order. One engine that runs everything needs none, as it never merges.
    ranked: bool,
    clock: Time,
    /// No timer is due before this.
    next_due: Time,
    faults: Vec<Fault>,
    dispatched: u64,
}

/// One slice of a stage.
pub struct Part<'a> {
    pub statements: &'a [usize],
    /// A sweep that runs here only for the statements fused into it, while another stage gives its pairs.
    pub silent: Option<usize>,
    pub area: Option<Arc<dyn Area>>,
}

/// The cells of a spatial slice. Positions are latitude and longitude.
pub trait Area: Send + Sync {
    /// Whether the slice speaks for results anchored here.
    fn owns(&self, position: [f64; 2]) -> bool;
    /// Whether this lies in its cells or their halo.
    fn sees(&self, position: [f64; 2]) -> bool;
}

struct Slot {
    number: usize,
    target: StreamId,
    silent: bool,
    operator: Operator,
}

impl Engine {
    /// Runs the whole plan from time `start`.
    pub fn new(plan: Arc<Plan>, start: Time) -> Self {
        let statements: Vec<_> = plan.running().map(|(number, _)| number).collect();
        Engine {
            ranked: false,
            ..Engine::for_part(plan, Part { statements: &statements, silent: None, area: None }, start)
        }
    }

    pub fn for_part(plan: Arc<Plan>, part: Part, start: Time) -> Self {
        let mut readers = vec![(Vec::new(), false); plan.program.streams.len()];
        let mut slots = Vec::new();
        for (number, step) in plan.running().filter(|(number, _)| part.statements.contains(number)) {
            for source in &plan.program.statements[number].sources {
                let (reading, needs_rows) = &mut readers[source.stream];
                if reading.last() != Some(&slots.len()) {
                    reading.push(slots.len());
                }
                *needs_rows |= !matches!(step.method, Method::Fused { .. });
            }
            let operator = Operator::new(&plan, number, &part, start);
            slots.push(Slot { number, target: step.statement.target, silent: part.silent == Some(number), operator });
        }
        Engine {
            plan,
            slots,
            readers,
            queue: VecDeque::new(),
            ranked: true,
            clock: start,
            next_due: start,
            faults: Vec::new(),
            dispatched: 0,
        }
    }

    /// The statements that have been stopped.
    pub fn faults(&self) -> &[Fault] {
        &self.faults
    }

    /// No timer is due before this.
    pub fn next_due(&self) -> Time {
        self.next_due
    }

    /// A snapshot that nobody read went to sleep. This has the next one taken, for a sink that has begun to want more.
    pub fn wake(&mut self) {
        self.slots.iter_mut().for_each(|slot| slot.operator.wake(self.clock));
        self.next_due = self.clock;
    }

    /// Takes input for the whole plan.
    pub fn feed(&mut self, chunk: &Chunk, sink: &mut impl Sink) {
        let mut taken = vec![0; chunk.tables.len()];
        let mut next = 0;
        while let Some(&time) = chunk.times.get(next) {
            self.advance(time, sink);
            if !sink.proceeds_to(time) {
                return;
            }
            let stream = chunk.types[next] as usize;
            let message = Message {
                stream,
                order: Order::input(time, Root::default()),
                row: Some(chunk.tables[stream].row(taken[stream])),
            };
            if sink.wants(stream) {
                sink.emit(&message);
            }
            self.dispatch(&message, sink);
            self.drain(None, sink);
            (next, taken[stream]) = (next + 1, taken[stream] + 1);
            if !sink.wants(stream) {
                let run = self.absorb(chunk, next, stream, taken[stream]);
                (next, taken[stream]) = (next + run, taken[stream] + run);
            }
        }
        if let Some(time) = chunk.clock {
            self.advance(time, sink);
        }
    }

    /// Hands the events from `next` up to the next timer over in columns, if only sweeps read them. Says how many.
    fn absorb(&mut self, chunk: &Chunk, next: usize, stream: StreamId, first_row: usize) -> usize {
        let readers = &self.readers[stream].0;
        if !readers.iter().all(|&slot| matches!(self.slots[slot].operator, Operator::Sweep(_) | Operator::Stopped)) {
            return 0;
        }
        let events = chunk.times[next..].iter().zip(&chunk.types[next..]);
        let run = events.take_while(|&(&time, &ty)| time < self.next_due && ty as usize == stream).count();
        let times = &chunk.times[next..next + run];
        for &slot in readers.iter().filter(|_| run > 0) {
            let Slot { number, operator, .. } = &mut self.slots[slot];
            if let Operator::Sweep(sweep) = operator
                && let Err(cause) =
                    sweep.events(stream, &chunk.tables[stream], first_row..first_row + run, times, &self.plan.limits)
            {
                self.faults.push(Fault { statement: *number, cause });
                *operator = Operator::Stopped;
            }
        }
        self.clock = times.last().copied().unwrap_or(self.clock);
        run
    }

    /// Takes a message for one slice. Messages must come in order.
    pub fn push(&mut self, message: &Message, sink: &mut impl Sink) {
        self.fire_timers(message.order.at, sink);
        self.drain(Some(&message.order), sink);
        self.dispatch(message, sink);
    }

    /// Finishes all that comes before the input stamped `time`, its timers included.
    pub fn advance(&mut self, time: Time, sink: &mut impl Sink) {
        self.fire_timers(time, sink);
        self.drain(None, sink);
    }

    fn fire_timers(&mut self, until: Time, sink: &mut impl Sink) {
        while self.next_due <= until && sink.proceeds_to(self.next_due) {
            self.drain(None, sink);
            let cause = Order::timer(std::mem::replace(&mut self.next_due, Time::MAX));
            for slot in 0..self.slots.len() {
                match self.slots[slot].operator.due() {
                    Some(due) if due == cause.at => self.act(slot, &cause, sink, Operator::tick),
                    due => self.next_due = self.next_due.min(due.unwrap_or(Time::MAX)),
                }
            }
            // What these timers cause may set others, which could fall before `until`.
            if cause.at < until {
                self.drain(None, sink);
            }
        }
        self.clock = self.clock.max(until);
    }

    fn drain(&mut self, before: Option<&Order>, sink: &mut impl Sink) {
        while let Some(message) = self.queue.pop_front_if(|next| before.is_none_or(|before| next.order < *before)) {
            self.dispatch(&message, sink);
        }
    }

    fn dispatch(&mut self, message: &Message, sink: &mut impl Sink) {
        self.dispatched += 1;
        let order = Order::input(message.order.at, Root { origin: 0, sequence: self.dispatched });
        let numbered = (!self.ranked).then(|| Message { order, ..message.clone() });
        let message = numbered.as_ref().unwrap_or(message);
        for reader in 0..self.readers[message.stream].0.len() {
            let slot = self.readers[message.stream].0[reader];
            self.act(slot, &message.order, sink, |operator, out, firings| operator.receive(message, out, firings));
        }
    }

    /// Lets one operator act, and passes on what it emits.
    fn act(
        &mut self,
        slot: usize,
        cause: &Order,
        sink: &mut impl Sink,
        action: impl FnOnce(&mut Operator, &mut Output, &mut Vec<Firing>) -> Fired,
    ) {
        let Slot { number, target, silent, ref mut operator } = self.slots[slot];
        let (ranked, limits, queue) = (self.ranked, self.plan.limits, &mut self.queue);
        let (local_readers, needs_rows) = &self.readers[target];
        let message = |rank: &Rank, row| Message {
            stream: target,
            order: if ranked { cause.derive(number as u16, rank) } else { cause.clone() },
            row,
        };
        let wanted = *needs_rows || !silent && sink.wants(target);
        let mut routed = 0;
        let mut put = |rank, row| {
            let message = message(&rank, Some(row));
            let exported = !silent && sink.wants(target);
            if exported {
                sink.emit(&message);
            }
            if *needs_rows {
                queue.push_back(message);
            }
            // A slice's sink holds the rows until the firing is over.
            routed += usize::from(ranked && exported);
            limits.check_rows(queue.len().max(routed)).map(|()| *needs_rows || exported)
        };
        let mut firings = Vec::new();
        let fired =
            action(operator, &mut Output { now: cause.at, limits, ranked, wanted, put: &mut put }, &mut firings);
        if let Err(cause) = fired {
            self.faults.push(Fault { statement: number, cause });
            *operator = Operator::Stopped;
            return queue.retain(|message| message.stream != target);
        }
        self.next_due = self.next_due.min(operator.due().unwrap_or(Time::MAX));
        let fused_fired = firings.iter().any(|firing| firing.fired != Ok(false));
        if (fired == Ok(true) || fused_fired) && self.plan.marks_firings(target) {
            let close = message(&Rank::last(), None);
            if fired == Ok(true) && !silent && sink.wants(target) {
                sink.emit(&close);
            }
            queue.extend((!local_readers.is_empty()).then_some(close));
            for firing in firings {
                let reader = self.slots.binary_search_by_key(&firing.statement, |slot| slot.number);
                if let Ok(Operator::Fused(waiting)) = reader.map(|reader| &mut self.slots[reader].operator) {
                    waiting.push_back(firing);
                }
            }
        }
    }

    /// Call it after `advance`, when nothing is under way.
    pub fn save(&self) -> State {
        State {
            clock: self.clock,
            statements: self.slots.iter().flat_map(|slot| slot.operator.save(slot.number)).collect(),
        }
    }

    /// Resumes a slice from its share of a stage's state.
    pub fn restore(plan: Arc<Plan>, part: Part, mut state: State) -> Self {
        let mut engine = Engine::for_part(plan, part, state.clock);
        engine.slots.iter_mut().for_each(|slot| slot.operator.restore(slot.number, &mut state));
        engine
    }
}
