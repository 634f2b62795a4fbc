use std::collections::{BTreeMap, BTreeSet, VecDeque};

use throng_engine::Message;
use throng_member::StateId;
use throng_model::Time;
use throng_slicing::wire::{Assignment, Batch, GraphCounts, Member, NodeState, Origin, Role, SliceId, Target};
use throng_slicing::{Directory, Meter, Saved, Slice};

use crate::recovery::{Heirloom, Recovery};

/// A processing node with no I/O and no clock: batches in, mail and errands out.
///
/// `P` is whatever must be kept until a batch has been taken in, so that its sender waits.
pub struct Node<P> {
    pub directory: Directory,
    pub errands: VecDeque<Errand>,
    /// Why the checkpoint store fails it at present.
    pub trouble: Option<String>,
    /// The rules that were stopped here, and why.
    pub faults: BTreeSet<String>,
    pub graphs: GraphCounts,
    run: Run,
    /// Batches that their slice has no room for, or whose epoch has not begun here.
    held: BTreeMap<(u64, SliceId, Origin), VecDeque<(Batch, P)>>,
    handled: u64,
    /// The processor's clock when the meters last turned, with all that slices have been charged since.
    charged: u64,
}

/// For the checkpoint store.
pub enum Errand {
    /// To be answered with `fetched`.
    Fetch { epoch: u64, states: BTreeSet<StateId> },
    /// To be answered with `stored`. The slice need not wait while it is encoded.
    Store(StateId, Box<Saved>),
}

/// What belongs to one epoch.
#[derive(Default)]
struct Run {
    epoch: u64,
    phase: Phase,
    slices: BTreeMap<SliceId, Running>,
    missed: Option<Time>,
}

#[derive(Default)]
enum Phase {
    #[default]
    AwaitingRules,
    Fetching(Recovery),
    Working,
    Unusable(String),
}

struct Running {
    slice: Slice,
    meter: Meter,
    heirloom: Option<Heirloom>,
    /// The last cut at which it saved its state, and the last whose state is in the store.
    saved: Option<Time>,
    stored: Option<Time>,
    save_micros: u64,
}

impl<P> Node<P> {
    pub fn new(directory: Directory) -> Self {
        Node {
            directory,
            errands: VecDeque::new(),
            trouble: None,
            faults: BTreeSet::new(),
            graphs: GraphCounts::default(),
            run: Run::default(),
            held: BTreeMap::new(),
            handled: 0,
            charged: 0,
        }
    }

    pub fn announcement(&mut self) -> Member {
        self.align();
        let (slices, assignment) = (|| self.run.slices.values(), self.directory.assignment());
        let is_working = matches!(self.run.phase, Phase::Working);
        let cut = assignment.and_then(|assignment| assignment.cut);
        let saved = cut.filter(|_| is_working && slices().all(|running| running.stored == cut));
        let reached = || slices().map(|running| running.slice.reached());
        let loads = slices().map(|running| running.meter.reading(&running.slice, saved.is_some()));
        let state = NodeState {
            slices: self.run.slices.len() as u64,
            handled: self.handled,
            frontiers: reached().min().zip(reached().max()).map(Into::into),
            loads: loads.collect::<Option<_>>().unwrap_or_default(),
            saved,
            save_millis: (slices().map(|running| running.save_micros).sum::<u64>() / 1_000) as u32,
            missed: self.run.missed,
            unusable: if let Phase::Unusable(why) = &self.run.phase { why.clone() } else { String::new() },
            faults: self.faults.iter().cloned().collect(),
            made: self.run.made(),
            reached: self.run.reached(assignment.map_or(0, |assignment| assignment.stages.len())),
            graphs: self.graphs,
        };
        let seen = |place| slices().filter_map(move |running| running.slice.inbox.frontier_of(Origin::Gateway(place)));
        let places = 0..assignment.map_or(0, |assignment| assignment.sources.len() as u32);
        let seen = places.map(|place| seen(place).fold(Time::MIN, Time::max)).collect();
        Member { seen, ..self.directory.announcement(Role::Node(state), self.trouble.as_deref()) }
    }

    /// All input before this is logged and final.
    pub fn frontier(&self) -> Time {
        self.run.slices.values().map(|running| running.slice.reached()).fold(self.directory.frontier(), Time::max)
    }

    pub fn receive(&mut self, batch: Batch, permit: P) {
        if let Target::Slice(slice) = batch.to {
            self.held.entry((batch.epoch, slice, batch.from)).or_default().push_back((batch, permit));
        }
    }

    /// An error says why one of the states is lost for good.
    pub fn fetched(&mut self, epoch: u64, states: Result<BTreeMap<StateId, Vec<u8>>, String>, now: Time) {
        let Some(Phase::Fetching(recovery)) = (epoch == self.run.epoch).then(|| std::mem::take(&mut self.run.phase))
        else {
            return;
        };
        (self.trouble, self.directory.news) = (None, true);
        match states.and_then(|states| recovery.finish(&states)) {
            Ok(slices) => {
                let run = |(id, slice, heirloom)| {
                    (id, Running { slice, meter: Meter::new(now), heirloom, saved: None, stored: None, save_micros: 0 })
                };
                (self.run.slices, self.run.phase) = (slices.into_iter().map(run).collect(), Phase::Working);
            }
            Err(why) => self.run.phase = Phase::Unusable(why),
        }
    }

    pub fn stored(&mut self, id: StateId, outcome: Result<(), String>) {
        let Some(running) = self.run.slices.get_mut(&id.slice).filter(|_| id.epoch == self.run.epoch) else { return };
        match outcome {
            Ok(()) if running.saved == Some(id.at) => running.stored = Some(id.at),
            Ok(()) => {}
            Err(why) => {
                (self.trouble, self.run.missed) = (Some(format!("cannot save a checkpoint: {why}")), Some(id.at))
            }
        }
        if self.run.slices.values().all(|running| running.stored == Some(id.at)) {
            (self.trouble, self.directory.news) = (None, true);
        }
    }

    /// Ends a period of measuring. `processor` is the time that this thread has had, in microseconds.
    pub fn turn_meters(&mut self, now: Time, processor: u64) {
        let overhead = processor.saturating_sub(std::mem::replace(&mut self.charged, processor));
        let messages = self.run.slices.values().map(|running| running.meter.messages() + 1).sum::<u64>();
        for Running { meter, .. } in self.run.slices.values_mut() {
            meter.turn(now, overhead * (meter.messages() + 1) / messages);
        }
    }

    /// Lets each slice whose receivers keep up take one step. Says whether anything happened.
    pub fn work(&mut self, processor: impl Fn() -> u64) -> bool {
        self.align();
        let Some((assignment, router)) = self.directory.running() else { return false };
        let mut busy = false;
        for (&id, running) in &mut self.run.slices {
            // A cut that is missed holds nobody up, as the balancer may be unable to withdraw it.
            let cut = assignment.cut.filter(|_| running.saved != assignment.cut && self.run.missed != assignment.cut);
            let held = self.held.range_mut((assignment.epoch, id, Origin::Gateway(0))..);
            let mut held = held.take_while(|((epoch, to, _), _)| (*epoch, *to) == (assignment.epoch, id)).peekable();
            let reached = running.slice.reached();
            let can_step = running.slice.inbox.frontier() > reached || running.heirloom.is_some();
            if held.peek().is_none() && !can_step && cut.is_none_or(|at| at > reached) {
                continue;
            }
            let (began, mut batches) = (processor(), Vec::new());
            held.for_each(|(_, queue)| busy |= running.take_in(id, queue, &mut batches));
            let mut messages = Vec::new();
            if !self.directory.is_blocked(&running.slice.outbox) {
                self.directory.tap(&mut running.slice.outbox);
                messages = running.step(&assignment, cut, &mut batches);
            }
            let worked = processor();
            running.meter.add(&running.slice, &messages, worked - began);
            match cut {
                Some(at) if at == running.slice.reached() => {
                    let state = Box::new(running.slice.save());
                    self.errands.push_back(Errand::Store(StateId { epoch: assignment.epoch, at, slice: id }, state));
                    (running.saved, running.save_micros, busy) = (Some(at), processor() - worked, true);
                }
                Some(at) if at < running.slice.reached() => (self.run.missed, self.directory.news) = (Some(at), true),
                _ => {}
            }
            self.charged += processor() - began;
            self.handled += messages.len() as u64;
            busy |= running.slice.reached() > reached;
            self.directory.post(batches);
            let program = &router.layout.plan.program;
            self.faults.extend(running.slice.faults().iter().map(|fault| {
                format!("{} was stopped: {}", program.name(program.statements[fault.statement].target), fault.cause)
            }));
        }
        busy
    }

    /// Catches up with the directory.
    fn align(&mut self) {
        let epoch = self.directory.me().epoch;
        if self.run.epoch != epoch {
            (self.run, self.faults, self.trouble) = (Run { epoch, ..Run::default() }, BTreeSet::new(), None);
            self.errands.clear();
        }
        self.held.retain(|&(of, ..), batches| !batches.is_empty() && of >= epoch);
        if let Phase::AwaitingRules = self.run.phase
            && let Some(recovery) = Recovery::new(&self.directory)
        {
            self.errands.push_back(Errand::Fetch { epoch, states: recovery.states() });
            self.run.phase = Phase::Fetching(recovery);
        }
        if let Some(assignment) = self.directory.assignment() {
            self.run.slices.values_mut().for_each(|running| running.slice.inbox.align(assignment));
            // Where the rules change, the same cut is named again.
            if self.run.missed.take_if(|missed| assignment.cut != Some(*missed)).is_some() {
                self.run.slices.values_mut().for_each(|running| running.saved = running.stored);
            }
        }
    }
}

impl Run {
    fn made(&self) -> Vec<u64> {
        let mut sums = Vec::new();
        for made in self.slices.values().map(|running| running.slice.made()) {
            sums.resize(sums.len().max(made.len()), 0);
            sums.iter_mut().zip(made).for_each(|(sum, made)| *sum += made);
        }
        sums
    }

    fn reached(&self, stages: usize) -> Vec<Time> {
        let of_stage = |stage| self.slices.iter().filter(move |(id, _)| id.stage as usize == stage);
        let slowest = |stage| of_stage(stage).map(|(_, running)| running.slice.reached()).fold(Time::MAX, Time::min);
        (0..stages).map(slowest).collect()
    }
}

impl Running {
    /// Takes one sender's batches while there is room, and gives gateways their receipts. Says whether it took any.
    fn take_in<P>(&mut self, id: SliceId, queue: &mut VecDeque<(Batch, P)>, receipts: &mut Vec<Batch>) -> bool {
        let (inbox, before) = (&mut self.slice.inbox, queue.len());
        while let Some((mut batch, _permit)) = queue.pop_front_if(|(batch, _)| inbox.has_room_for(batch.from)) {
            let had_messages = !batch.messages.is_empty();
            if inbox.accept(batch.from, std::mem::take(&mut batch.messages), batch.frontier)
                && had_messages
                && let Origin::Gateway(place) = batch.from
            {
                receipts.push(Batch { from: Origin::Slice(id), to: Target::Gateway(place), ..batch });
            }
        }
        queue.len() < before
    }

    /// It stops at the cut, and where it inherits.
    fn step(&mut self, assignment: &Assignment, cut: Option<Time>, batches: &mut Vec<Batch>) -> Vec<Message> {
        let reached = self.slice.reached();
        if let Some((succession, states)) = self.heirloom.take_if(|_| reached == assignment.resume.at) {
            self.slice.inherit(&succession, states);
        }
        let cut = cut.filter(|&cut| cut >= reached);
        let stops =
            cut.into_iter().chain(self.heirloom.as_ref().map(|_| assignment.resume.at)).chain([assignment.end()]);
        self.slice.work(stops.fold(self.slice.idle_until().saturating_add(LONGEST_STEP), Time::min), batches)
    }
}

/// In milliseconds of event time. A step's results are all held until its end.
const LONGEST_STEP: i64 = 1_000;
