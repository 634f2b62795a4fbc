//! The cover, placement and sharing.

use std::collections::{BTreeMap, BTreeSet};

use rand::RngExt;

use super::{ORIGINS, cases, near, one_of};
use crate::cover::Cover;
use crate::{Candidate, Circle, Cost, CoverPolicy, GraphId, Guess, Need, Place, Placed, Scope, Shares, place};

/// Of all subsets of the places, the rules allow just one.
#[test]
fn the_cover_is_the_one_subset_that_keeps_its_constraints() {
    for (mut random, origin) in cases(300) {
        let mut guess = |_| {
            let place = near(&mut random, origin, 150.0);
            (Guess { place, probability: random.random(), way: 0.0 }, random.random_range(1..100_u64))
        };
        let mut priced: Vec<_> = (0..7).map(&mut guess).collect();
        let policy = one_of(&mut random, &[CoverPolicy::Probability, CoverPolicy::Cost, CoverPolicy::Both]);
        let cover = Cover { policy, tolerance: random.random_range(0.0..200.0), most: random.random_range(1..8) };
        let (cap, guesses) = (random.random_range(0..300), Vec::from_iter(priced.iter().map(|it| it.0)));
        let cost = |place| priced.iter().find(|it| it.0.place == place).unwrap().1;
        let mut left = cap;
        let chosen = cover.choose(&guesses, &mut left, cost, |place, _| place);
        assert_eq!(cap - left, chosen.iter().copied().map(cost).sum::<u64>());

        let rank = |(guess, cost): &(Guess, u64)| match policy {
            CoverPolicy::Probability => -guess.probability,
            CoverPolicy::Cost => *cost as f64 - guess.probability / 2.0,
            CoverPolicy::Both => (1.0 - guess.probability) * *cost as f64,
        };
        priced.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
        let members = |set: u32, before: usize| {
            priced[..before].iter().zip(0..).filter(move |(_, i)| set >> i & 1 == 1).map(|it| it.0)
        };
        let has_claim = |set, i: usize| {
            members(set, i).count() < cover.most
                && members(set, i).map(|it| it.1).sum::<u64>() + priced[i].1 <= cap
                && members(set, i).all(|it| it.0.place.distance(priced[i].0.place) > cover.tolerance)
        };
        let allowed = (0..1 << 7).filter(|set| (0..7).all(|i| has_claim(*set, i) == (set >> i & 1 == 1)));
        let allowed: Vec<Vec<Place>> = allowed.map(|set| members(set, 7).map(|it| it.0.place).collect()).collect();
        assert_eq!(allowed, [chosen]);
    }
}

#[test]
fn a_graph_goes_to_the_most_events_that_load_permits() {
    assert_eq!(place(&[]), None);
    for (mut random, _) in cases(500) {
        let count = random.random_range(1..5);
        let node = |_| Candidate {
            events: random.random_range(0..3).into(),
            load: random.random(),
            added: random.random_range(0.0..0.4),
            shares: random.random_bool(0.05),
        };
        let nodes: Vec<_> = (0..count).map(node).collect();
        let (Placed { node, fits }, load) = (place(&nodes).unwrap(), |node: &Candidate| node.load + node.added);
        let mut roomy = nodes.iter().filter(|node| load(node) <= Candidate::MAX_LOAD).peekable();
        if nodes.iter().any(|node| node.shares) {
            assert!(fits && nodes[node].shares);
        } else if roomy.peek().is_some() {
            assert!(fits && load(&nodes[node]) <= Candidate::MAX_LOAD);
            assert!(roomy.all(|other| (other.events, -load(other)) <= (nodes[node].events, -load(&nodes[node]))));
        } else {
            assert!(!fits && nodes.iter().all(|other| load(other) >= load(&nodes[node])));
        }
    }
}

#[test]
fn the_processing_time_follows_the_measured_cost() {
    let mut cost = Cost::default();
    cost.measure(1_024, 0.125);
    cost.measure(0, 9.0);
    cost.measure(5, f64::NAN);
    assert_eq!((cost.load(2_048.0), cost.processing_time(2_048.0, 60_000)), (0.25, 15_000));
    (0..100).for_each(|_| cost.measure(1_024, 0.25));
    assert!((cost.load(2_048.0) - 0.5).abs() < 1e-3);
}

#[test]
fn a_shared_graph_lives_just_as_long_as_a_lease_on_it() {
    const LEASE: i64 = 30;
    let (mut joined, mut lapsed) = (0, 0);
    for (mut random, _) in cases(30) {
        let mut shares = Shares::<u8, u8, GraphId>::new(LEASE);
        let (mut graphs, mut holds) = (BTreeMap::<GraphId, (u8, Scope)>::new(), BTreeMap::<u8, (GraphId, i64)>::new());
        for now in 0..400 {
            let (holder, network) = (random.random_range(0..12), random.random_range(0..2));
            let circle =
                Circle { centre: one_of(&mut random, &ORIGINS[..2]), radius: one_of(&mut random, &[5.0, 6.0]) };
            let need = Need { circle, earliest: now - random.random_range(0..60), from: now };
            let mut freed = Vec::new();
            match random.random_range(0..10) {
                0..5 => {
                    let suits = |(other, scope): &(u8, Scope)| {
                        *other == network && scope.circle == circle && scope.from >= need.earliest
                    };
                    let known =
                        holds.get(&holder).map(|hold| hold.0).or(graphs.iter().find(|it| suits(it.1)).map(|it| *it.0));
                    let held = shares.hold(now, holder, network, need, |id, _| id);
                    assert_eq!(known, Some(held.id).filter(|_| !held.started));
                    assert_eq!(held.scope, graphs.entry(held.id).or_insert((network, need.scope())).1);
                    joined += usize::from(holds.insert(holder, (held.id, now + LEASE)).is_none() && !held.started);
                }
                5 => assert_eq!(
                    shares.renew(now, &holder),
                    holds.get_mut(&holder).map(|it| it.1 = now + LEASE).is_some()
                ),
                6 => {
                    freed.extend(shares.release(&holder));
                    holds.remove(&holder);
                }
                7 if holds.contains_key(&holder) => {
                    let id = holds[&holder].0;
                    let (value, holders) = shares.remove(id).unwrap();
                    assert_eq!(holders, holds.extract_if(.., |_, hold| hold.0 == id).map(|it| it.0).collect());
                    freed.push((id, value));
                }
                _ => {
                    freed = shares.expire(now);
                    holds.retain(|_, hold| hold.1 > now);
                    lapsed += freed.len();
                }
            }
            assert!(freed.iter().all(|(id, value)| id == value && graphs.remove(id).is_some()));
            assert!(graphs.keys().eq(BTreeSet::from_iter(holds.values().map(|hold| &hold.0))));
            assert!(shares.graphs().map(|graph| graph.0).eq(graphs.keys().copied()));
        }
    }
    assert!(joined > 100 && lapsed > 100, "{joined} {lapsed}");
}
