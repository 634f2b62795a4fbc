//! The bus as its users see it: ordered sessions that are delayed, broken and begun afresh.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use rand::RngExt;
use throng_model::Time;
use throng_slicing::Directory;
use throng_slicing::wire::{Batch, Member, MemberId};

use crate::Dice;

/// A lane is congested while too many of its permits are held.
pub type Permit = Rc<()>;

#[derive(Default)]
pub struct Network {
    /// The longest usual delay, and the chance that a sample is lost and comes much later.
    pub delay: i64,
    pub loss: f64,
    pub credit: usize,
    /// Until when each pair cannot talk. The lower id is first.
    pub cuts: BTreeMap<[MemberId; 2], Time>,
    ends: BTreeMap<MemberId, End>,
    sessions: BTreeMap<[MemberId; 2], Session>,
    permits: BTreeMap<(MemberId, MemberId, u32), Permit>,
}

#[derive(Default)]
struct End {
    state: Option<Rc<Member>>,
    notices: VecDeque<(MemberId, Notice)>,
}

#[derive(Default)]
struct Session {
    is_open: bool,
    heard: Time,
    /// From the lower id, and from the higher.
    queues: [VecDeque<(Time, Notice)>; 2],
    /// When each of them learns that it broke, until it has.
    gone: [Option<Time>; 2],
}

enum Notice {
    State(Rc<Member>),
    Message(Batch, Permit),
}

const TIMEOUT: i64 = throng_bus::PEER_TIMEOUT.as_millis() as i64;

pub fn pair(a: MemberId, b: MemberId) -> [MemberId; 2] {
    [a.min(b), a.max(b)]
}

impl Network {
    pub fn new(delay: i64, loss: f64, credit: usize) -> Self {
        Network { delay, loss, credit, ..Network::default() }
    }

    pub fn join(&mut self, id: MemberId, now: Time) {
        self.ends
            .keys()
            .for_each(|&peer| drop(self.sessions.insert(pair(id, peer), Session { heard: now, ..Session::default() })));
        self.ends.insert(id, End::default());
    }

    /// One that says goodbye is missed at once.
    pub fn leave(&mut self, id: MemberId, says_goodbye: bool) {
        self.ends.remove(&id);
        self.sessions
            .iter_mut()
            .filter(|(pair, _)| says_goodbye && pair.contains(&id))
            .for_each(|(_, session)| session.heard = 0);
    }

    pub fn announce(&mut self, id: MemberId, member: Member, now: Time, dice: &mut Dice) {
        let member = Rc::new(member);
        for (pair, session) in self.sessions.iter_mut().filter(|(pair, session)| session.is_open && pair.contains(&id))
        {
            let queue = &mut session.queues[usize::from(pair[1] == id)];
            queue.pop_back_if(|(_, notice)| matches!(notice, Notice::State(_)) && dice.random_bool(0.3));
            queue.push_back((now + latency(self.delay, self.loss, dice), Notice::State(member.clone())));
        }
        self.ends.get_mut(&id).unwrap().state = Some(member);
    }

    /// Says whether anything went out.
    pub fn send(&mut self, directory: &mut Directory, now: Time, dice: &mut Dice) -> bool {
        let (id, mut sent) = (directory.id, false);
        let is_full =
            |permits: &BTreeMap<_, Permit>, key| permits.get(&key).is_some_and(|p| Rc::strong_count(p) > self.credit);
        while let Some(((to, lane), batch)) = directory.mail.next(|(to, lane)| is_full(&self.permits, (id, to, lane))) {
            let notice = Notice::Message(batch, self.permits.entry((id, to, lane)).or_default().clone());
            if to == id {
                self.ends.get_mut(&id).unwrap().notices.push_back((id, notice));
            } else {
                let session = self.sessions.entry(pair(id, to)).or_default();
                if !session.is_open && session.queues.iter().all(VecDeque::is_empty) {
                    session.heard = now;
                }
                session.queues[usize::from(id > to)].push_back((now + latency(self.delay, self.loss, dice), notice));
            }
            sent = true;
        }
        sent
    }

    /// Moves what is due, and opens and breaks sessions.
    pub fn pass(&mut self, now: Time, is_awake: impl Fn(MemberId) -> bool, dice: &mut Dice) {
        self.sessions.retain(|pair, session| {
            let is_idle = !session.is_open && session.queues.iter().all(VecDeque::is_empty);
            let is_owed = pair.iter().zip(session.gone).any(|(id, gone)| gone.is_some() && self.ends.contains_key(id));
            let states = pair.map(|id| self.ends.get(&id).and_then(|end| end.state.clone()).filter(|_| is_awake(id)));
            match states {
                [Some(low), Some(high)] if !is_owed && self.cuts.get(pair).is_none_or(|&until| until <= now) => {
                    if !std::mem::replace(&mut session.is_open, true) {
                        let met = |state| (now + dice.random_range(0..300), Notice::State(state));
                        session
                            .queues
                            .iter_mut()
                            .zip([low, high].map(met))
                            .for_each(|(queue, met)| queue.push_front(met));
                    }
                    session.heard = now;
                    for (side, queue) in session.queues.iter_mut().enumerate() {
                        let notices = &mut self.ends.get_mut(&pair[1 - side]).unwrap().notices;
                        notices.extend(
                            std::iter::from_fn(|| queue.pop_front_if(|(due, _)| *due <= now))
                                .map(|(_, n)| (pair[side], n)),
                        );
                    }
                }
                _ if !is_idle && !is_owed && now - session.heard > TIMEOUT => {
                    *session =
                        Session { gone: [0; 2].map(|_| Some(now + dice.random_range(0..400))), ..Session::default() };
                }
                _ => {}
            }
            !is_idle || is_owed || pair.iter().all(|id| self.ends.contains_key(id))
        });
    }

    /// Gives a member its news, and returns its batches.
    pub fn receive(&mut self, directory: &mut Directory, now: Time) -> Vec<(Batch, Permit)> {
        let (id, mut batches) = (directory.id, Vec::new());
        for (from, notice) in self.ends.get_mut(&id).unwrap().notices.drain(..) {
            match notice {
                Notice::State(member) => directory.observe(from, Member::clone(&member)),
                Notice::Message(batch, permit) => batches.push((batch, permit)),
            }
        }
        for (pair, session) in self.sessions.iter_mut().filter(|(pair, _)| pair.contains(&id)) {
            let side = usize::from(pair[1] == id);
            if session.gone[side].take_if(|due| *due <= now).is_some() {
                session.queues[side].clear();
                self.permits.retain(|&(from, to, _), _| (from, to) != (id, pair[1 - side]));
                directory.forget(pair[1 - side]);
            }
        }
        batches
    }
}

fn latency(delay: i64, loss: f64, dice: &mut Dice) -> i64 {
    dice.random_range(0..=delay) + if dice.random_bool(loss) { dice.random_range(50..250) } else { 0 }
}
