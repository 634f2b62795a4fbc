use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use throng_engine::{Message, Sink};
use throng_model::Time;
use throng_slicing::wire::{Assignment, Batch, Origin, SliceId, Target};
use throng_slicing::{Directory, Outbox, Router};

use crate::admission::Admission;
use crate::tail::Tail;

/// Sends one epoch its input, and tells its receivers of a time only when all slices have what lies under it. So if the
/// gateway dies, it can be sealed at the highest frontier that any of them saw.
pub struct Sender {
    pub tail: Tail,
    /// The frontier that it last sent.
    pub delivered: Time,
    router: Arc<Router>,
    outbox: Outbox,
    /// By slice: for each batch that awaits its receipt, the time at which its step began.
    unreceipted: BTreeMap<SliceId, VecDeque<Time>>,
    /// When each step since `delivered` ended.
    steps: VecDeque<Time>,
}

impl Sender {
    pub fn new(assignment: &Assignment, router: Arc<Router>, place: usize, tail: Tail) -> Self {
        let outbox = Outbox::new(router.clone(), assignment.epoch, Origin::Gateway(place as u32), assignment.start());
        Sender {
            tail,
            delivered: assignment.start(),
            router,
            outbox,
            unreceipted: BTreeMap::new(),
            steps: VecDeque::new(),
        }
    }

    /// All before this has gone out.
    pub fn through(&self) -> Time {
        self.outbox.frontier()
    }

    pub fn take_receipt(&mut self, from: SliceId) {
        self.unreceipted.get_mut(&from).and_then(VecDeque::pop_front);
    }

    pub fn may_step(&self, directory: &Directory) -> bool {
        self.steps.len() < MAX_STEPS_UNDER_WAY && !directory.is_blocked(&self.outbox)
    }

    /// Sends the entries before `until`, and the versions of tables among them. Says how many the rules did not take.
    pub fn step(&mut self, directory: &mut Directory, until: Time, versions: Vec<Message>) -> u64 {
        directory.tap(&mut self.outbox);
        let (program, mut versions) = (&self.router.layout.plan.program, versions.into_iter().peekable());
        let (mut admission, mut unfit) = (Admission::new(program), 0);
        for entry in self.tail.take(until) {
            let message =
                entry.late_at.map_or_else(|| entry.message(&mut admission), |at| entry.late_message(program, at));
            unfit += u64::from(message.is_none() && entry.late_at.is_none());
            let Some(message) = message else { continue };
            while let Some(version) = versions.next_if(|version| version.order < message.order) {
                self.outbox.emit(&version);
            }
            self.outbox.emit(&message);
        }
        versions.for_each(|version| self.outbox.emit(&version));
        self.steps.push_back(until);
        self.flush(directory, until);
        unfit
    }

    /// Sends the frontier that receipts have earned, if it is new. Says whether it was.
    pub fn confirm(&mut self, directory: &mut Directory) -> bool {
        let is_new = self.earned() > self.delivered;
        if is_new {
            directory.tap(&mut self.outbox);
            self.flush(directory, self.through());
        }
        is_new
    }

    fn flush(&mut self, directory: &mut Directory, through: Time) {
        let (began, mut batches) = (self.through(), Vec::<Batch>::new());
        self.outbox.flush(through, &mut batches);
        for batch in batches.iter().filter(|batch| !batch.messages.is_empty()) {
            if let Target::Slice(slice) = batch.to {
                self.unreceipted.entry(slice).or_default().push_back(began);
            }
        }
        self.delivered = self.earned();
        self.steps.retain(|&end| end > self.delivered);
        batches.iter_mut().for_each(|batch| batch.frontier = batch.frontier.min(self.delivered));
        directory.post(batches);
    }

    fn earned(&self) -> Time {
        self.unreceipted.values().filter_map(|steps| steps.front().copied()).fold(self.through(), Time::min)
    }
}

/// It bounds what a slice holds beyond its frontier.
const MAX_STEPS_UNDER_WAY: usize = 16;
