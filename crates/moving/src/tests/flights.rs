//! Pilots with any terms, on erratic trips, with graphs that are slow, shared or lost.

use std::collections::BTreeMap;

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use throng_model::Time;

use super::{cases, moved, near, one_of};
use crate::*;

/// Obeys a pilot, and checks each command.
pub(super) struct Host {
    pub terms: Terms,
    pub events: Vec<Place>,
    pub held: BTreeMap<Ticket, Graph>,
    pub switches: Vec<Switch>,
    pub holds: u64,
    current: Option<Ticket>,
}

pub(super) struct Graph {
    pub need: Need,
    pub since: Time,
    pub urgent: bool,
    /// Its true start, once it is ready.
    pub from: Option<Time>,
}

impl Host {
    pub fn new(terms: Terms, events: Vec<Place>) -> Host {
        Host { terms, events, held: BTreeMap::new(), switches: Vec::new(), holds: 0, current: None }
    }

    pub fn obey(&mut self, now: Time, commands: Vec<Command>) {
        for command in commands {
            match command {
                Command::Hold { ticket, need, urgent } => {
                    assert!(ticket == Ticket(self.holds) && need.circle.centre.on_globe());
                    assert_eq!((need.circle.radius, need.from), (self.terms.radius, now - self.terms.interest));
                    self.held.insert(ticket, Graph { need, since: now, urgent, from: None });
                    self.holds += 1;
                }
                Command::Release(ticket) => {
                    assert!(self.held.remove(&ticket).is_some() && self.current != Some(ticket))
                }
                Command::Switch(switch) => {
                    let graph = &self.held[&switch.ticket];
                    assert!(Some(switch.scope.from) == graph.from && graph.need.is_met_by(&switch.scope));
                    assert!(switch.fresh == graph.urgent && (!switch.fresh || switch.delay >= now - graph.since));
                    self.current = Some(switch.ticket);
                    self.switches.push(switch);
                }
            }
        }
    }

    pub fn ready(&mut self, pilot: &mut Pilot, now: Time, ticket: Ticket, from: Time) {
        let Some(graph) = self.held.get_mut(&ticket) else { return };
        graph.from = graph.from.or(Some(from));
        let ready = Ready { from, took: now - graph.since, events: self.events.events(&[graph.need.circle]).unwrap() };
        self.obey(now, pilot.ready(now, ticket, ready, &self.events));
    }

    pub fn fix(&mut self, pilot: &mut Pilot, now: Time, place: Place) {
        self.obey(now, pilot.fix(now, Fix { at: now, place }, &self.events).unwrap());
    }
}

fn any_terms(random: &mut ChaCha8Rng) -> Terms {
    let radius = one_of(random, &[1.0, 200.0, 500.0, 500.0]);
    Terms {
        completeness: one_of(random, &[0.0, 0.8, 0.9, 0.9, 1.0]),
        effectiveness: one_of(random, &[0.0, 0.9]),
        eagerness: one_of(
            random,
            &[Eagerness::Adaptive, Eagerness::Fixed(0), Eagerness::Fixed(1), Eagerness::Fixed(3)],
        ),
        graphs: random.random_range(1..=Terms::MAX_GRAPHS),
        cap: one_of(random, &[None, None, Some(0), Some(15)]),
        cover: one_of(random, &[CoverPolicy::Probability, CoverPolicy::Cost, CoverPolicy::Both]),
        switch: one_of(random, &[SwitchPolicy::Overlap, SwitchPolicy::Completeness, SwitchPolicy::Effectiveness]),
        drift: one_of(random, &[0.0, 50.0]),
        ..Terms::new(radius, one_of(random, &[0, 60_000]), one_of(random, &[1.0, 30.0, 100.0]))
    }
}

#[test]
fn every_due_switch_is_made_or_counted_and_every_hold_is_released_once() {
    let (mut prompt, mut overtaken) = (0, 0);
    for (mut random, origin) in cases(120) {
        let terms = any_terms(&mut random);
        let mut pilot = Pilot::new(terms).unwrap();
        let mut host = Host::new(terms, (0..30).map(|_| near(&mut random, origin, 900.0)).collect());
        if random.random_bool(0.3) {
            pilot.follow(
                Route::new((0..4).map(|i| near(&mut random, origin, f64::from(i) * 300.0 + 1.0)).collect()).ok(),
            );
        }
        let (quickness, failing) = (one_of(&mut random, &[0.03, 0.5, 1.0]), random.random_bool(0.3));
        let (mut east, mut north, mut heading, mut speed) = (0.0, 0.0, 0.0_f64, 12.0);
        let (mut anchor, mut due) = (None::<Place>, 0);
        for now in (0..80).map(|second| second * 1_000) {
            match random.random_range(0..40) {
                0..3 => heading += random.random_range(-3.0..3.0),
                3..5 => speed = one_of(&mut random, &[0.0, 5.0, 30.0]),
                5 if failing => east += 700.0,
                _ => {}
            }
            (east, north) = (east + speed * heading.sin(), north + speed * heading.cos());
            let (user, before) = (moved(origin, east, north), host.switches.len());
            let good = |graph: &Graph| Quality::of(graph.need.circle, user, &host.events).meets(&terms);
            let spare = |(ticket, graph): (&Ticket, &Graph)| {
                host.current != Some(*ticket) && graph.from.is_some() && good(graph)
            };
            let could_be_prompt = host.held.iter().any(spare);
            host.fix(&mut pilot, now, user);
            if anchor.is_none_or(|anchor| anchor.distance(user) > terms.sensitivity) {
                (anchor, due) = (Some(user), due + 1);
                assert!(failing || could_be_prompt == (host.switches.len() > before));
            }
            assert!(host.switches[before..].iter().all(|switch| switch.quality.meets(&terms) && !switch.fresh));

            let steps = if let Eagerness::Fixed(steps) = terms.eagerness { steps } else { Terms::MAX_EAGERNESS };
            assert!(host.held.len() <= 1 + <Pilot>::MAX_WAITING + (steps * terms.graphs) as usize);
            let started = host.held.values().filter(|graph| !graph.urgent && graph.since == now);
            let cost: u64 = started.map(|graph| host.events.events(&[graph.need.circle]).unwrap()).sum();
            assert!(cost <= terms.cap.unwrap_or(u64::MAX));

            for (ticket, need) in Vec::from_iter(host.held.iter().map(|(ticket, graph)| (*ticket, graph.need))) {
                if failing && random.random_bool(0.02) {
                    pilot.failed(ticket);
                    host.held.remove(&ticket);
                    host.current.take_if(|current| *current == ticket);
                } else if random.random_bool(quickness) {
                    host.ready(&mut pilot, now + 500, ticket, random.random_range(need.earliest..=need.from));
                }
            }
            assert_eq!(pilot.current().map(|current| current.0), host.current);
        }
        for (ticket, from) in Vec::from_iter(host.held.iter().map(|(ticket, graph)| (*ticket, graph.need.from))) {
            host.ready(&mut pilot, 80_000, ticket, from);
        }
        assert!(failing || due == host.switches.iter().map(|switch| 1 + switch.overtaken).sum::<u32>());
        prompt += host.switches.iter().filter(|switch| switch.delay == 0).count();
        overtaken += host.switches.iter().filter(|switch| switch.overtaken > 0).count();
        host.current = None;
        host.obey(80_000, pilot.close());
        assert!(host.held.is_empty());
    }
    assert!(prompt > 200 && overtaken > 50, "{prompt} {overtaken}");
}
