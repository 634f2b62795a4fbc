//! The `output` clause: which results go out, and when.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use throng_epl::{Lapse, Rate, Release, Selector, When};
use throng_model::calendar::Schedule;
use throng_model::time::next_boundary;
use throng_model::{Time, Value};

use super::Clock;
use super::results::Outcome;
use super::running::{self, Running};
use super::scene::Scene;
use super::tuple::Entries;
use crate::eval::Key;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Pace {
    pub due: Option<Time>,
    /// Until this time, and for this many more events, results are dropped.
    deaf_until: Time,
    deaf_for: u64,
    /// The arrivals and the departures since the last release.
    counts: [u64; 2],
    held: Vec<Outcome>,
    /// The last result of each group: new and old ones since the last release, or for `output all` new ones for good.
    #[serde(with = "indexmap::map::serde_seq")]
    last: IndexMap<Key, Outcome, foldhash::fast::RandomState>,
    /// For `output first`: the groups that have spoken.
    #[serde(with = "indexmap::map::serde_seq")]
    silenced: IndexMap<Key, Silence, foldhash::fast::RandomState>,
    /// When `output first` first spoke.
    began: Option<Time>,
    /// Whether the last snapshot had rows.
    pub had_any: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Silence {
    witness: Entries,
    until: Time,
    /// The arrivals and departures since it spoke.
    counts: [u64; 2],
}

/// What a step leads to.
pub enum Verdict {
    Wait,
    /// These results go out at once.
    Pass(Vec<Outcome>),
    Release,
}

impl Pace {
    pub fn new(rate: &Rate, start: Time) -> Self {
        let mut pace = Pace { deaf_until: Time::MIN, ..Pace::default() };
        match rate.after {
            Some(Lapse::Millis(millis)) => pace.deaf_until = start + millis,
            Some(Lapse::Events(events)) => pace.deaf_for = events,
            None => {}
        }
        if rate.release == Release::Snapshot {
            pace.wake(rate, start);
        }
        pace
    }

    /// Makes sure of a release at the first moment of its schedule after `time`.
    #[inline]
    pub fn wake(&mut self, rate: &Rate, time: Time) {
        if let (None, Some(When::At(schedule))) = (self.due, &rate.when) {
            self.due = schedule.next_after(time);
        }
    }

    /// Whether the period that ends now lies before `after` is over.
    pub fn is_deaf(&self, now: Time) -> bool {
        now <= self.deaf_until || self.deaf_for > 0
    }

    pub fn len(&self) -> usize {
        self.held.len() + self.last.len() + self.silenced.len()
    }

    /// Takes the results of a step in which so many rows entered and left.
    pub fn step(
        &mut self,
        scene: &Scene,
        rate: &Rate,
        outcomes: Vec<Outcome>,
        counts: [u64; 2],
        clock: Clock,
    ) -> Verdict {
        if rate.release != Release::First {
            self.wake(rate, clock.seen);
        }
        let grouped = !scene.step.statement.group_by.is_empty();
        if rate.release == Release::All && grouped {
            outcomes.iter().for_each(|outcome| self.remember(group(scene, outcome), outcome));
        }
        let was_deaf = self.deaf_for > 0;
        self.deaf_for = self.deaf_for.saturating_sub(counts[0]);
        if was_deaf && (rate.when.is_some() || counts[0] <= 1 || self.deaf_for > 0) || clock.now < self.deaf_until {
            return Verdict::Wait;
        }
        match rate.release {
            _ if rate.when.is_none() && !rate.at_end => return Verdict::Pass(outcomes),
            Release::First if grouped => return Verdict::Pass(self.first_of_groups(scene, rate, outcomes, clock.now)),
            Release::First => return Verdict::Pass(self.first(scene, rate, outcomes, counts, clock.seen)),
            Release::Snapshot => {}
            Release::Last => {
                for outcome in outcomes.iter().filter(|outcome| outcome.passes || scene.step.per_group) {
                    let key = group(scene, outcome).into_iter().chain([Value::Bool(outcome.leaving)]).collect();
                    // The old row of a group has its values from before the period.
                    if !(outcome.leaving && scene.step.per_group && self.last.contains_key(&key)) {
                        self.remember(key, outcome);
                    }
                }
            }
            Release::All if grouped && scene.step.per_group => {
                self.held.extend(outcomes.into_iter().filter(|o| o.leaving))
            }
            Release::All | Release::Held => self.held.extend(outcomes.into_iter().filter(|outcome| outcome.passes)),
        }
        self.counts = [self.counts[0] + counts[0], self.counts[1] + counts[1]];
        match rate.when {
            Some(When::Events(events)) if self.counts.iter().any(|&count| count >= events) => Verdict::Release,
            _ => Verdict::Wait,
        }
    }

    /// A group keeps the place of its first result.
    fn remember(&mut self, key: Key, outcome: &Outcome) {
        let stamp = self.last.get(&key).map_or(&outcome.stamp, |first| &first.stamp).clone();
        self.last.insert(key, Outcome { stamp, ..outcome.clone() });
    }

    /// As in Esper, its periods are counted from its first row.
    fn first(
        &mut self,
        scene: &Scene,
        rate: &Rate,
        mut outcomes: Vec<Outcome>,
        counts: [u64; 2],
        now: Time,
    ) -> Vec<Outcome> {
        self.silenced.retain(|_, silence| silence.until > now);
        if !self.silenced.is_empty()
            || !outcomes.iter().any(|outcome| outcome.passes && scene.step.inserts(outcome.leaving))
        {
            outcomes.clear();
        } else {
            let began = *self.began.get_or_insert(scene.now);
            let until = match &rate.when {
                Some(When::At(Schedule::Every(period))) => began + next_boundary(now.max(began) - began, *period),
                when => silent_until(when.as_ref(), now),
            };
            self.silenced.insert(Key::new(), Silence { witness: Entries::new(), until, counts: [0; 2] });
        }
        if let (Some(When::Events(events)), Some((_, silence))) = (&rate.when, self.silenced.first_mut()) {
            silence.counts = [silence.counts[0] + counts[0], silence.counts[1] + counts[1]];
            if silence.counts.iter().any(|count| count >= events) {
                self.silenced.clear();
            }
        }
        outcomes
    }

    /// Each group is silent for a period from its own last row.
    fn first_of_groups(&mut self, scene: &Scene, rate: &Rate, mut outcomes: Vec<Outcome>, now: Time) -> Vec<Outcome> {
        let mut speaking = foldhash::HashSet::default();
        outcomes.retain(|outcome| {
            let key = group(scene, outcome);
            if !outcome.passes || outcome.leaving && scene.step.per_group {
                return speaking.contains(&key);
            }
            let mut speaks = false;
            for side in [0, 1].into_iter().flat_map(|side| std::iter::repeat_n(side, outcome.weights[side])) {
                let is_silent = self.silenced.get_mut(&key).is_some_and(|silence| {
                    silence.counts[side] += 1;
                    silence.until > now
                        && !matches!(rate.when, Some(When::Events(events)) if silence.counts[side] >= events)
                });
                if !is_silent {
                    let until = silent_until(rate.when.as_ref(), now);
                    self.silenced
                        .insert(key.clone(), Silence { witness: outcome.entries.clone(), until, counts: [0; 2] });
                    speaks = true;
                }
            }
            speaking.extend((speaks && scene.step.statement.selector != Selector::Arrivals).then_some(key));
            speaks
        });
        self.wake(rate, now);
        outcomes
    }

    /// What goes out at the end of a period. `running` has the aggregates, unless they start afresh at each trigger.
    pub fn release(&mut self, scene: &Scene, rate: &Rate, running: Option<&Running>) -> Vec<Outcome> {
        self.counts = [0; 2];
        let mut released = std::mem::take(&mut self.held);
        match rate.release {
            Release::First => self.silenced.retain(|_, silence| silence.until > scene.now),
            Release::Last => released.extend(self.last.drain(..).map(|(_, outcome)| outcome)),
            Release::All if !self.last.is_empty() => released = self.with_all_groups(scene, released, running),
            Release::All | Release::Held | Release::Snapshot => {}
        }
        released
    }

    fn with_all_groups(&self, scene: &Scene, held: Vec<Outcome>, running: Option<&Running>) -> Vec<Outcome> {
        let present = |last: &Outcome, leaving| {
            let aggregates = running
                .map_or(last.aggregates.clone(), |running| running.values(scene, last.level, &last.entries).into_vec());
            Outcome { aggregates, leaving, repeated: true, ..last.clone() }
        };
        let mut earliest: foldhash::HashMap<Key, &Outcome> =
            held.iter().rev().map(|outcome| (group(scene, outcome), outcome)).collect();
        let mut repeated = Vec::new();
        for (key, last) in &self.last {
            match earliest.remove(key) {
                None if !scene.step.per_group => repeated.push(present(last, false)),
                Some(_) if !scene.step.per_group => {}
                old => {
                    let now = present(last, true);
                    let old = old.map_or(now.clone(), |old| Outcome { aggregates: old.aggregates.clone(), ..now });
                    repeated.extend([present(last, false), old]);
                }
            }
        }
        repeated.iter_mut().for_each(|outcome| outcome.passes = outcome.env(scene).holds(&scene.step.statement.having));
        held.into_iter().filter(|_| !scene.step.per_group).chain(repeated).collect()
    }

    /// Whether it has something to do at its next moment, even if no event comes.
    pub fn is_restless(&self) -> bool {
        !self.last.is_empty() || !self.silenced.is_empty() || self.had_any
    }

    pub fn merge(&mut self, other: Pace) {
        self.due = self.due.into_iter().chain(other.due).min();
        self.had_any |= other.had_any;
        self.held.extend(other.held);
        self.held.sort_by(|a, b| a.stamp.cmp(&b.stamp));
        self.last.extend(other.last);
        self.last.sort_by(|_, a, _, b| a.stamp.cmp(&b.stamp));
        self.silenced.extend(other.silenced);
    }

    pub fn retain(&mut self, owns: impl Fn(&Entries) -> bool) {
        self.held.retain(|outcome| owns(&outcome.entries));
        self.last.retain(|_, outcome| owns(&outcome.entries));
        self.silenced.retain(|_, silence| owns(&silence.witness));
    }
}

fn group(scene: &Scene, outcome: &Outcome) -> Key {
    let mut key = running::key(scene, outcome.level, &outcome.entries);
    key.extend((!scene.step.statement.levels.is_empty()).then_some(Value::Int(outcome.level as i64)));
    key
}

fn silent_until(when: Option<&When>, now: Time) -> Time {
    match when {
        Some(When::At(Schedule::Every(period))) => now + period,
        Some(When::At(schedule)) => schedule.next_after(now).unwrap_or(Time::MAX),
        _ => Time::MAX,
    }
}
