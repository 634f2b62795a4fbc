use std::sync::Arc;

use serde::{Deserialize, Serialize};
use throng_engine::eval::Env;
use throng_engine::{Area, Engine, Fault, Holder, Message, Overflow, Part, Plan, State};
use throng_model::{Row, Time};

use crate::tracker::{Beat, Tracker};
use crate::wire::{Batch, Origin, SliceId};
use crate::{Inbox, Kind, Outbox, Route, Router, Stage, keys};

/// One slice of one stage: it merges its input, works up to the frontier, and routes what comes of it.
pub struct Slice {
    pub(crate) router: Arc<Router>,
    pub(crate) id: SliceId,
    pub(crate) work: Work,
    pub inbox: Inbox,
    pub outbox: Outbox,
}

pub(crate) enum Work {
    Rules(Box<Engine>),
    Tracking(Tracker),
    /// A tracker that passed its limit.
    Stopped(Fault),
    Thinning,
}

/// The state of a slice, or of a whole stage.
#[derive(Clone, Serialize, Deserialize)]
pub enum Saved {
    Rules(State),
    Tracking(Tracker),
    /// Of a tracker that passed its limit.
    Stopped(Fault),
    Thinning,
}

impl Slice {
    pub fn new(router: Arc<Router>, epoch: u64, id: SliceId, start: Time) -> Self {
        let work = match router.layout.stages[id.stage as usize].kind {
            Kind::Tracker { .. } => Work::Tracking(Tracker::default()),
            Kind::Thinner(_) => Work::Thinning,
            _ => Work::Rules(Box::new(Engine::for_part(router.layout.plan.clone(), part(&router, id), start))),
        };
        Slice::around(work, router, epoch, id, start)
    }

    fn around(work: Work, router: Arc<Router>, epoch: u64, id: SliceId, start: Time) -> Self {
        let inbox = Inbox::new(router.senders_to(id.stage as usize), start);
        Slice { inbox, outbox: Outbox::new(router.clone(), epoch, Origin::Slice(id), start), work, router, id }
    }

    /// The frontier that it has reached.
    pub fn reached(&self) -> Time {
        self.outbox.frontier()
    }

    /// Before this time it has nothing to do, if no more messages come.
    pub fn idle_until(&self) -> Time {
        self.next_due().min(self.inbox.first_time()).max(self.reached())
    }

    /// Does all that its senders' frontiers allow, up to the frontier `until`. Returns the messages that this took.
    pub fn work(&mut self, until: Time, batches: &mut Vec<Batch>) -> Vec<Message> {
        let frontier = self.inbox.frontier().min(until);
        if frontier <= self.reached() {
            return Vec::new();
        }
        let messages = self.inbox.take(frontier);
        let layout = &self.router.layout;
        match (&mut self.work, beat(&layout.stages[self.id.stage as usize])) {
            (Work::Rules(engine), _) => {
                if std::mem::take(&mut self.outbox.newly_tapped) {
                    engine.wake();
                }
                engine.push_all(&messages, &mut self.outbox);
                engine.advance(frontier, &mut self.outbox);
            }
            (Work::Tracking(tracker), Some(beat)) => {
                messages.iter().for_each(|message| tracker.push(&beat, &self.router, message, &mut self.outbox));
                tracker.advance(&beat, frontier);
                let limit = layout.plan.limits.window;
                if tracker.len() > limit {
                    let statement = layout.stages[beat.serves].statements[0];
                    self.work = Work::Stopped(Fault { statement, cause: Overflow::Window(limit) });
                }
            }
            (Work::Thinning, _) => {
                if let Kind::Thinner(thinner) = &layout.stages[self.id.stage as usize].kind
                    && let Some(region) = self.router.region(self.id)
                {
                    let served = SliceId { stage: thinner.serves as u32, slice: 0 };
                    thinner.thin(&region, &messages, |message| self.outbox.send(served, message));
                }
            }
            _ => {}
        }
        self.outbox.flush(frontier, batches);
        messages
    }

    /// No timer is due here before this.
    pub(crate) fn next_due(&self) -> Time {
        if let Work::Rules(engine) = &self.work { engine.next_due() } else { Time::MAX }
    }

    /// By stream: how many events it has made in this epoch. Empty if it runs no rules.
    pub fn made(&self) -> &[u64] {
        if let Work::Rules(engine) = &self.work { engine.made() } else { &[] }
    }

    pub fn faults(&self) -> &[Fault] {
        match &self.work {
            Work::Rules(engine) => engine.faults(),
            Work::Tracking(_) | Work::Thinning => &[],
            Work::Stopped(fault) => std::slice::from_ref(fault),
        }
    }

    /// Its state at the frontier that it has reached.
    pub fn save(&self) -> Saved {
        match &self.work {
            Work::Rules(engine) => Saved::Rules(engine.save()),
            Work::Tracking(tracker) => Saved::Tracking(tracker.clone()),
            Work::Stopped(fault) => Saved::Stopped(fault.clone()),
            Work::Thinning => Saved::Thinning,
        }
    }

    /// Resumes at `time` with its share of a state, which must cover the old slices that [`Cuts::overlapping`] names.
    ///
    /// [`Cuts::overlapping`]: crate::wire::Cuts::overlapping
    pub fn restore(router: Arc<Router>, epoch: u64, id: SliceId, time: Time, whole: Saved) -> Self {
        Slice::around(Work::resume(&router, id, whole), router, epoch, id, time)
    }
}

impl Work {
    pub(crate) fn resume(router: &Router, id: SliceId, whole: Saved) -> Self {
        let (number, plan) = (id.stage as usize, router.layout.plan.clone());
        match whole {
            Saved::Stopped(fault) => Work::Stopped(fault),
            Saved::Thinning => Work::Thinning,
            Saved::Tracking(mut tracker) => {
                tracker.retain(|code| router.slice_of(number, code) == id.slice);
                Work::Tracking(tracker)
            }
            Saved::Rules(state) => {
                let holds = |holder: Holder, row: &Row| match &router.layout.stages[number].kind {
                    Kind::Keyed(keys) => keys
                        .get(&holder)
                        .is_none_or(|key| router.slice_of(number, keys::code(&Env::new(row, 0).key(key))) == id.slice),
                    _ => true,
                };
                Work::Rules(Box::new(Engine::restore(plan, part(router, id), state, &holds)))
            }
        }
    }
}

impl Saved {
    pub fn merge(mut self, plan: &Plan, other: Saved) -> Saved {
        match (&mut self, other) {
            (Saved::Rules(state), Saved::Rules(other)) => state.merge(plan, other),
            (Saved::Tracking(tracker), Saved::Tracking(other)) => tracker.merge(other),
            (Saved::Stopped(_) | Saved::Thinning, _) => {}
            (_, stopped @ Saved::Stopped(_)) => return stopped,
            _ => unreachable!("the slices of one stage do one kind of work"),
        }
        self
    }
}

fn part(router: &Router, id: SliceId) -> Part {
    let stage = &router.layout.stages[id.stage as usize];
    let statements = [&stage.statements[..], &stage.setters].concat();
    let area = router.region(id).map(|region| Arc::new(region) as Arc<dyn Area>);
    Part { statements, silent: stage.silent, divides: !matches!(stage.kind, Kind::Global(..)), area }
}

fn beat(stage: &Stage) -> Option<Beat<'_>> {
    match (&stage.kind, &stage.inputs.first()?.route) {
        (Kind::Tracker { serves, spot, source }, Route::ByKey(key)) => {
            Some(Beat { serves: *serves, spot, source, key })
        }
        _ => None,
    }
}
