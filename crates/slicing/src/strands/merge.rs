//! Brings the strands' results to one thread, in the one order.

use std::cmp::Ordering;
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use throng_engine::{Message, Sink};
use throng_epl::StreamId;
use throng_model::{Order, Phase, Row, Time, Value};

/// A strand's results, on their way to the merge.
pub struct Outflow<'a, M> {
    /// By stream.
    wanted: &'a [bool],
    /// Whether another strand speaks for the event with this number.
    is_muted: M,
    batch: Results,
    spares: &'a Spares,
    /// The events and timers since the last batch.
    steps: usize,
    /// None once the run is abandoned.
    merge: Option<SyncSender<Results>>,
}

/// The same, as the merge takes them.
pub struct Inflow {
    batch: Results,
    taken: Taken,
    strand: Receiver<Results>,
}

/// How much of each part of a batch.
#[derive(Default)]
struct Taken {
    heads: usize,
    derivations: usize,
    fields: usize,
}

/// They are flat and small, as what passes between cores costs more than to work a simple result out.
pub struct Results {
    heads: Vec<Head>,
    /// Those of the timers' results.
    derivations: Vec<u8>,
    /// Those from `filled` on are left from an earlier use: a value is quickest to copy over one of its kind.
    fields: Vec<Value>,
    filled: usize,
    /// No later result is before this.
    through: Time,
}

/// Batches that the merge is done with.
#[derive(Default)]
pub struct Spares(Mutex<Vec<Results>>);

#[derive(Clone, Copy)]
struct Head {
    at: Time,
    /// The origin of a timer, or `INPUT` more than that of an event.
    cause: u64,
    stream: u32,
    bytes: u32,
    /// None at the end of a firing.
    fields: Option<u32>,
}

pub fn connect() -> (SyncSender<Results>, Inflow) {
    let (sender, strand) = sync_channel(BATCHES_AHEAD);
    (sender, Inflow { batch: Results::none(), taken: Taken::default(), strand })
}

/// What several strands give with one order is one result. Each has only its time for an order, as in a plain replay.
pub fn merge(mut inflows: Vec<Inflow>, spares: &Spares, sink: &mut impl Sink) {
    let (mut clock, mut spare) = (Time::MIN, None);
    while let Some((first, is_tied)) = earliest(&inflows) {
        let (time, _) = inflows[first].moment();
        if std::mem::replace(&mut clock, time) < time && !sink.proceeds_to(time) {
            return;
        }
        let Some(head) = inflows[first].head() else {
            spares.put(std::mem::replace(&mut inflows[first].batch, Results::none()));
            match inflows[first].strand.recv() {
                Ok(batch) => (inflows[first].batch, inflows[first].taken) = (batch, Taken::default()),
                Err(_) => drop(inflows.remove(first)),
            }
            continue;
        };
        let (stream, fields) = (head.stream as StreamId, &inflows[first].batch.fields[inflows[first].taken.fields..]);
        let copy = |count: u32| Row::reusing(spare.take(), count as usize, |field, place| place.set(&fields[field]));
        let message = Message { stream, order: Order::frontier(time), row: head.fields.map(copy) };
        if sink.wants(stream) {
            sink.emit(&message);
        }
        spare = message.row;
        for other in (first + 1..inflows.len()).filter(|_| is_tied) {
            if inflows[other].compare(&inflows[first]).is_eq() {
                inflows[other].pass();
            }
        }
        inflows[first].pass();
    }
}

/// The first of those whose results come next, and whether there are more of them.
#[inline]
fn earliest(inflows: &[Inflow]) -> Option<(usize, bool)> {
    let mut found = inflows.first().map(|_| (0, false))?;
    for (place, inflow) in inflows.iter().enumerate().skip(1) {
        match inflow.compare(&inflows[found.0]) {
            Ordering::Less => found = (place, false),
            Ordering::Equal => found.1 = true,
            Ordering::Greater => {}
        }
    }
    Some(found)
}

impl Results {
    fn none() -> Self {
        Results { heads: Vec::new(), derivations: Vec::new(), fields: Vec::new(), filled: 0, through: Time::MIN }
    }
}

impl Spares {
    fn put(&self, mut batch: Results) {
        if let Ok(mut spares) = self.0.lock()
            && batch.heads.capacity() > 0
        {
            batch.heads.clear();
            batch.derivations.clear();
            spares.push(batch);
        }
    }

    fn take(&self, through: Time) -> Results {
        let spare = self.0.lock().ok().and_then(|mut spares| spares.pop());
        Results { filled: 0, through, ..spare.unwrap_or_else(Results::none) }
    }
}

impl<'a, M> Outflow<'a, M> {
    pub fn new(wanted: &'a [bool], is_muted: M, merge: SyncSender<Results>, spares: &'a Spares) -> Self {
        Outflow { wanted, is_muted, batch: spares.take(Time::MIN), spares, steps: 0, merge: Some(merge) }
    }

    pub fn finish(self) {
        if let Some(merge) = self.merge {
            let _ = merge.send(self.batch);
        }
    }

    fn flush(&mut self) {
        let room = self.spares.take(self.batch.through);
        let batch = std::mem::replace(&mut self.batch, room);
        self.steps = 0;
        self.merge.take_if(|merge| merge.send(batch).is_err());
    }
}

impl<M: Fn(u64) -> bool> Sink for Outflow<'_, M> {
    fn wants(&self, stream: StreamId) -> bool {
        self.wanted[stream] && self.merge.is_some()
    }

    fn emit(&mut self, Message { stream, order, row }: &Message) {
        let (Results { heads, derivations, fields, filled, .. }, origin) = (&mut self.batch, order.root.origin);
        let before = derivations.len();
        let cause = match order.phase {
            Phase::Input if (self.is_muted)(origin) => return,
            Phase::Input => INPUT + origin,
            Phase::Timer => {
                order.write_derivation(derivations);
                origin
            }
        };
        let (bytes, count) = ((derivations.len() - before) as u32, row.as_ref().map(|row| row.len() as u32));
        heads.push(Head { at: order.at, cause, stream: *stream as u32, bytes, fields: count });
        let values = row.as_deref().unwrap_or_default();
        if fields.len() < *filled + values.len() {
            fields.resize(*filled + values.len(), Value::Null);
        }
        fields[*filled..].iter_mut().zip(values).for_each(|(place, value)| place.set(value));
        *filled += values.len();
        if heads.len() >= BATCH_RESULTS {
            self.flush();
        }
    }

    fn proceeds_to(&mut self, time: Time) -> bool {
        (self.batch.through, self.steps) = (time, self.steps + 1);
        if self.steps >= BATCH_STEPS {
            self.flush();
        }
        self.merge.is_some()
    }
}

impl Inflow {
    #[inline]
    fn head(&self) -> Option<Head> {
        self.batch.heads.get(self.taken.heads).copied()
    }

    /// The time and the cause of the next result, or the earliest that it can have.
    #[inline]
    fn moment(&self) -> (Time, Option<u64>) {
        self.head().map_or((self.batch.through, None), |head| (head.at, Some(head.cause)))
    }

    #[inline]
    fn compare(&self, other: &Inflow) -> Ordering {
        self.moment().cmp(&other.moment()).then_with(|| self.derivation().cmp(&other.derivation()))
    }

    #[inline]
    fn derivation(&self) -> Option<&[u8]> {
        Some(&self.batch.derivations[self.taken.derivations..][..self.head()?.bytes as usize])
    }

    #[inline]
    fn pass(&mut self) {
        if let Some(Head { bytes, fields, .. }) = self.head() {
            self.taken.heads += 1;
            self.taken.derivations += bytes as usize;
            self.taken.fields += fields.unwrap_or(0) as usize;
        }
    }
}

/// Above the origins of all timers.
const INPUT: u64 = 2;

/// A strand waits for the merge once it is this many batches ahead.
const BATCHES_AHEAD: usize = 64;

const BATCH_RESULTS: usize = 4_096;

/// A strand that gives nothing must still tell how far it is, and hear if the run is abandoned.
const BATCH_STEPS: usize = 8_192;
