//! Drives a pilot for each user, in simulated time.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use serde_json::{Value, json};
use throng_model::Time;
use throng_moving::{
    Command, Eagerness, Fix, Guess, Need, Pace, Pilot, Place, Predictor, Quality, Ready, Route, Shares, Terms, Ticket,
};

use crate::traffic::Traffic;

/// Works through a graph's past up to now, and gives the microseconds that this takes.
pub type Process<'a> = dyn FnMut(Need, Time) -> Result<u64> + 'a;

#[derive(Default)]
pub struct Tally {
    users: usize,
    /// Of the fixes at which the user had a graph.
    fixes: u64,
    completeness: f64,
    effectiveness: f64,
    /// For each delay, how many switches had it. One that was overtaken counts with the one that overtook it.
    delays: BTreeMap<i64, u64>,
    /// Likewise, the graphs for each processing time in microseconds.
    took: BTreeMap<u64, u64>,
    fresh: u64,
    /// Each hold with its need, and each release without.
    holds: Vec<(Time, (usize, Ticket), Option<Need>)>,
}

pub fn run(traffic: &Traffic, mode: &str, terms: Terms, every: usize, process: &mut Process) -> Result<Value> {
    let fixed = |steps| Terms { eagerness: Eagerness::Fixed(steps), ..terms };
    let mut tally = Tally::default();
    for trip in traffic.trips.iter().step_by(every) {
        let mut pilot = Pilot::new(match mode {
            "zero" => Terms { sensitivity: Terms::MIN_LENGTH, ..fixed(0) },
            "lazy" => fixed(0),
            "eager" | "eager-route" | "eager-oracle" => terms,
            _ => bail!("`{mode}` is no mode"),
        })?;
        if mode == "eager-route" {
            pilot.follow(route(trip));
        }
        if mode == "eager-oracle" {
            let terms = Terms { drift: 0.0, ..fixed(Terms::MAX_EAGERNESS) };
            tally.drive(Pilot::with_predictor(terms, Oracle(trip))?, trip, traffic, process)?;
        } else {
            tally.drive(pilot, trip, traffic, process)?;
        }
    }
    Ok(tally.summary())
}

impl Tally {
    fn drive(
        &mut self,
        mut pilot: Pilot<impl Predictor>,
        trip: &[Fix],
        traffic: &Traffic,
        process: &mut Process,
    ) -> Result<()> {
        // When each graph will be ready, with its start and the time that it took.
        let mut working = BTreeSet::<(Time, Ticket, Time, i64)>::new();
        let mut fixes = trip.iter().peekable();
        let (mut now, mut unmeasured) = (0, None::<&Fix>);
        loop {
            let next = fixes.peek().map_or(Time::MAX, |fix| fix.at);
            let ready = working.first().copied().filter(|(at, ..)| *at <= next);
            // The user's view at a fix includes what happens in the same millisecond.
            if let Some(fix) = unmeasured.take_if(|fix| ready.is_none_or(|(at, ..)| at > fix.at))
                && let Some((_, scope)) = pilot.current()
            {
                let quality = Quality::of(scope.circle, fix.place, traffic.window(fix.at));
                self.fixes += 1;
                self.completeness += quality.completeness;
                self.effectiveness += quality.effectiveness;
            }
            // After the last fix, the switches that are still waiting are made, and so counted.
            let commands = if let Some((at, ticket, from, took)) = ready {
                working.pop_first();
                now = at;
                pilot.ready(now, ticket, Ready { from, took, events: 0 }, traffic.window(now))
            } else if let Some(fix) = fixes.next() {
                (now, unmeasured) = (fix.at, Some(fix));
                pilot.fix(now, *fix, traffic.window(now))?
            } else {
                break;
            };
            for command in commands {
                if let Command::Hold { ticket, need, .. } = command {
                    let micros = process(need, now)?;
                    *self.took.entry(micros).or_default() += 1;
                    let took = micros.div_ceil(1_000) as i64;
                    working.insert((now + took, ticket, need.from, took));
                }
                self.note(now, command);
            }
        }
        pilot.close().into_iter().for_each(|command| self.note(now, command));
        self.users += 1;
        Ok(())
    }

    fn note(&mut self, now: Time, command: Command) {
        match command {
            Command::Hold { ticket, need, .. } => self.holds.push((now, (self.users, ticket), Some(need))),
            Command::Release(ticket) => self.holds.push((now, (self.users, ticket), None)),
            Command::Switch(switch) => {
                *self.delays.entry(switch.delay).or_default() += 1 + u64::from(switch.overtaken);
                self.fresh += u64::from(switch.fresh);
            }
        }
    }

    /// Sharing is only counted: no user's delay has gained from it.
    fn summary(mut self) -> Value {
        self.holds.sort_by_key(|(at, ..)| *at);
        let (mut shares, mut holds, mut started) = (Shares::new(0), 0_u64, 0_u64);
        for (at, holder, need) in self.holds {
            match need {
                Some(need) => {
                    holds += 1;
                    started += u64::from(shares.hold(at, holder, (), need, |_, _| ()).started);
                }
                None => _ = shares.release(&holder),
            }
        }
        json!({
            "users": self.users,
            "completeness": self.completeness / self.fixes as f64,
            "effectiveness": self.effectiveness / self.fixes as f64,
            "delays": self.delays.into_iter().collect::<Vec<_>>(),
            "took": self.took.into_iter().collect::<Vec<_>>(),
            "fresh": self.fresh,
            "holds": holds,
            "started": started,
        })
    }
}

/// The streets that the user will take, without the times.
fn route(trip: &[Fix]) -> Option<Route> {
    let mut places: Vec<_> = trip.iter().map(|fix| fix.place).collect();
    places.dedup_by(|next, kept| next.distance(*kept) < 20.0);
    places.extend(trip.last().map(|fix| fix.place));
    Route::new(places).ok()
}

/// Knows the rest of the trip.
struct Oracle<'a>(&'a [Fix]);

impl Predictor for Oracle<'_> {
    fn observe(&mut self, _: Fix) {
        self.0 = &self.0[1..];
    }

    fn pace(&self) -> Pace {
        Pace::default()
    }

    fn predict(&self, mut anchor: Place, sensitivity: f64, steps: usize) -> Vec<Vec<Guess>> {
        let mut rest = self.0.iter();
        let step = |_| {
            anchor = rest.find(|fix| anchor.distance(fix.place) > sensitivity)?.place;
            Some(vec![Guess { place: anchor, probability: 1.0, way: f64::INFINITY }])
        };
        (0..steps).map_while(step).collect()
    }
}
