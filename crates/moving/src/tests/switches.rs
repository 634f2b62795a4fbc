//! Pilots on trips whose outcome is known.

use super::flights::Host;
use super::{ORIGINS, moved};
use crate::*;

fn at(east: f64, north: f64) -> Place {
    moved(ORIGINS[1], east, north)
}

fn terms(eagerness: Eagerness) -> Terms {
    Terms { eagerness, ..Terms::new(500.0, 60_000, 100.0) }
}

/// With a fix each second, and graphs that need `took` milliseconds.
fn fly(terms: Terms, events: Vec<Place>, took: i64, trip: impl IntoIterator<Item = Place>) -> (Pilot, Host) {
    let (mut pilot, mut host) = (Pilot::new(terms).unwrap(), Host::new(terms, events));
    for (now, place) in (0..).step_by(1_000).zip(trip) {
        let done = host.held.iter().filter(|(_, graph)| graph.since + took == now);
        for (ticket, from) in Vec::from_iter(done.map(|(ticket, graph)| (*ticket, graph.need.from))) {
            host.ready(&mut pilot, now, ticket, from);
        }
        host.fix(&mut pilot, now, place);
    }
    (pilot, host)
}

fn eastwards(speed: f64, seconds: i32) -> impl Iterator<Item = Place> {
    (0..=seconds).map(move |second| at(f64::from(second) * speed, 0.0))
}

#[test]
fn a_pipeline_hides_graphs_that_take_longer_than_a_step() {
    let delays = |eagerness| {
        let (_, host) = fly(terms(eagerness), Vec::new(), 9_000, eastwards(26.0, 80));
        Vec::from_iter(host.switches.iter().rev().take(10).map(|switch| switch.delay))
    };
    assert_eq!(delays(Eagerness::Fixed(0)), [9_000; 10]);
    assert_eq!(delays(Eagerness::Fixed(1)), [5_000; 10]);
    assert_eq!(delays(Eagerness::Fixed(3)), [0; 10]);
    assert_eq!(delays(Eagerness::Adaptive), [0; 10]);
}

#[test]
fn eagerness_adapts_to_time_speed_and_density() {
    let held = |took, speed, events| {
        fly(Terms { graphs: 1, ..terms(Eagerness::Adaptive) }, events, took, eastwards(speed, 40)).1.held.len()
    };
    assert_eq!([held(1_000, 26.0, vec![]), held(9_000, 5.0, vec![]), held(9_000, 26.0, vec![])], [2, 2, 5]);
    // At the last switch, a crowd has just come into the user's circle, where the graphs had one event each.
    let events = (0..3).map(|i| at(f64::from(i) * 600.0, 400.0)).chain(vec![at(1_535.0, 0.0); 10]);
    assert!(held(1_000, 26.0, events.collect()) > 2);
}

#[test]
fn a_prediction_that_drifts_restarts_its_graph() {
    let fly = |drift, bend: f64| {
        let terms = Terms { graphs: 1, drift, ..terms(Eagerness::Fixed(1)) };
        let trip = eastwards(8.0, 3).chain((1..=3).map(|i| at(24.0 + f64::from(i) * 8.0, f64::from(i) * bend)));
        let (_, host) = fly(terms, Vec::new(), 1_000, trip);
        (host.holds, host.held.len())
    };
    assert_eq!([fly(30.0, 0.0), fly(30.0, 4.0), fly(70.0, 4.0)], [(2, 2), (3, 2), (2, 2)]);
}

#[test]
fn the_cap_holds_over_all_steps_and_the_nearest_come_first() {
    let terms = Terms { graphs: 1, cap: Some(25), ..terms(Eagerness::Fixed(4)) };
    let (_, host) = fly(terms, vec![at(200.0, 0.0); 10], 1_000, eastwards(10.0, 5));
    let ahead = host.held.values().map(|graph| (graph.need.circle.centre.distance(at(0.0, 0.0)) / 105.0).round());
    assert_eq!(Vec::from_iter(ahead), [0.0, 1.0, 2.0]);
}

#[test]
fn each_policy_switches_to_its_best_graph_and_a_fresh_one_runs_if_none_will_do() {
    struct Known(Vec<Place>);
    impl Predictor for Known {
        fn observe(&mut self, _: Fix) {}
        fn pace(&self) -> Pace {
            Pace::default()
        }
        fn predict(&self, _: Place, _: f64, _: usize) -> Vec<Vec<Guess>> {
            self.0.iter().map(|place| vec![Guess { place: *place, probability: 1.0, way: 1.0 }]).collect()
        }
    }
    // Around the user are five events. The first graph has three and a stray, the second all and many, the third two.
    let places = [at(0.0, 60.0), at(150.0, 0.0), at(-200.0, 0.0)];
    let events = [(0.0, 0.0, 2), (420.0, 0.0, 1), (150.0, -460.0, 2), (100.0, 530.0, 1), (620.0, 0.0, 9)];
    let events: Vec<_> = events.into_iter().flat_map(|(east, north, count)| vec![at(east, north); count]).collect();
    let switch = |switch, asked| {
        let terms = Terms { switch, completeness: asked, effectiveness: asked, ..terms(Eagerness::Fixed(3)) };
        let mut pilot = Pilot::with_predictor(terms, Known(places.to_vec())).unwrap();
        pilot.fix(0, Fix { at: 0, place: at(0.0, -300.0) }, &events).unwrap();
        for ticket in 0..4 {
            pilot.ready(0, Ticket(ticket), Ready { from: -60_000, took: 0, events: 0 }, &events);
        }
        match pilot.fix(1, Fix { at: 1, place: at(0.0, 0.0) }, &events).unwrap()[0] {
            Command::Switch(Switch { ticket, quality, .. }) => {
                Ok((ticket.0, quality.completeness, quality.effectiveness))
            }
            Command::Hold { urgent, need, .. } => Err(urgent && need.circle.centre.distance(at(0.0, 0.0)) < 16.0),
            Command::Release(_) => Err(false),
        }
    };
    assert_eq!(switch(SwitchPolicy::Overlap, 0.3), Ok((1, 0.6, 0.75)));
    assert_eq!(switch(SwitchPolicy::Completeness, 0.3), Ok((2, 1.0, 5.0 / 14.0)));
    assert_eq!(switch(SwitchPolicy::Effectiveness, 0.3), Ok((3, 0.4, 1.0)));
    assert_eq!(switch(SwitchPolicy::Completeness, 0.5), Ok((1, 0.6, 0.75)));
    assert_eq!(switch(SwitchPolicy::Overlap, 0.8), Err(true));
}

#[test]
fn users_side_by_side_need_the_same_graphs() {
    let needs = |north| {
        let trip = (0..5).map(|second| at(f64::from(second) * 10.0, north));
        let (_, host) = fly(terms(Eagerness::Fixed(1)), Vec::new(), 1_000, trip);
        Vec::from_iter(host.held.values().take(2).map(|graph| graph.need))
    };
    assert_eq!(needs(0.0), needs(2.0));
}

#[test]
fn a_resumed_pilot_keeps_its_graph_until_the_user_moves_on() {
    let (first, _) = fly(terms(Eagerness::Fixed(0)), Vec::new(), 1_000, eastwards(26.0, 6));
    let ((_, scope), mut pilot) = (first.current().unwrap(), Pilot::new(*first.terms()).unwrap());
    assert_eq!(pilot.resume(7_000, Scope { from: 8_000, ..scope }), []);
    assert_eq!(pilot.resume(7_000, Scope { circle: Circle { radius: 9e9, ..scope.circle }, ..scope }), []);
    let hold = Command::Hold { ticket: Ticket(0), need: Need::exactly(scope), urgent: true };
    assert_eq!(pilot.resume(7_000, scope), [hold]);
    assert_eq!(pilot.ready(7_500, Ticket(0), Ready { from: scope.from, took: 500, events: 0 }, &Uncounted), []);
    assert_eq!(pilot.fix(8_000, Fix { at: 8_000, place: at(160.0, 0.0) }, &Uncounted), Ok(Vec::new()));
    assert_eq!(pilot.current(), Some((Ticket(0), scope)));
    let commands = pilot.fix(9_000, Fix { at: 9_000, place: at(230.0, 0.0) }, &Uncounted).unwrap();
    assert!(matches!(commands[..], [Command::Hold { urgent: true, .. }]));
}

#[test]
fn a_lost_graph_is_replaced_at_the_next_fix() {
    let (mut pilot, _) = fly(terms(Eagerness::Fixed(0)), Vec::new(), 1_000, eastwards(1.0, 3));
    pilot.failed(Ticket(0));
    let commands = pilot.fix(4_000, Fix { at: 4_000, place: at(4.0, 0.0) }, &Uncounted).unwrap();
    assert!(matches!(commands[..], [Command::Hold { ticket: Ticket(1), urgent: true, .. }]));
}

#[test]
fn bad_and_overtaken_fixes_are_refused_but_a_clock_may_be_set_back() {
    let mut pilot = Pilot::new(terms(Eagerness::Adaptive)).unwrap();
    let mut fix = |time, place| pilot.fix(0, Fix { at: time, place }, &Uncounted).map(|commands| commands.len());
    assert_eq!(fix(0, Place { lat: 91.0, lon: 0.0 }), Err(FixError::Invalid));
    assert_eq!(fix(i64::MIN, at(0.0, 0.0)), Err(FixError::Invalid));
    assert_eq!(fix(9_000_000, at(0.0, 0.0)), Ok(1));
    assert_eq!([9_000_000, 8_990_000].map(|time| fix(time, at(500.0, 0.0))), [Err(FixError::Stale); 2]);
    assert_eq!(fix(1_000, at(500.0, 0.0)), Ok(1));
}
