//! A checkpoint taken under one set of cuts resumes exactly under any other.

use rand::SeedableRng;

use super::generated::{KINDS, draw};
use super::rules::{FENCED, FOLDED, Rules, agree, clusters, geofence, moment, timeline};
use super::*;

/// Each of the rules is drawn anew for each seed.
fn hold(kinds: &[&str], count: u64) {
    let mut rows = 0;
    for seed in 0..seeds(count) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let text = draw(kinds[seed as usize % kinds.len()], rng);
        let (input, span) = timeline(rng);
        let Some(rules) = Rules::new("", &text) else { continue };
        let Some(expected) = rules.replay(&input, span.clone()) else { continue };
        let mut stops = [0; 4].map(|_| moment(&input, rng));
        stops.sort_unstable();
        let (mut local, mut got, mut from) = (rules.start(span.start, &input, rng), Vec::new(), span.start);
        for stop in stops.into_iter().chain([span.end]) {
            got.extend(rules.run(&mut local, &input, from..stop));
            local.recut(rules.cuts(&input, rng), carry);
            from = stop;
        }
        rows += agree(&got, &expected, &format!("seed {seed}: {text}"));
    }
    assert!(rows as u64 > 2 * seeds(count), "only {rows} rows");
}

#[test]
fn any_rules() {
    hold(&KINDS, 96);
}

#[test]
fn folded_matches() {
    let rules = Rules::new("", &draw(FOLDED, &mut ChaCha8Rng::seed_from_u64(0))).unwrap();
    assert!(rules.layout.plan.running().any(|(_, step)| step.folds_matches()));
    hold(&[FOLDED], 20);
}

#[test]
fn crowds() {
    hold(&[&clusters(50, 1)], 12);
}

#[test]
fn no_fence_is_entered_again() {
    hold(&[&geofence(20, 2)], 12);
}

#[test]
fn reference_tables() {
    hold(&[FENCED], 20);
}
