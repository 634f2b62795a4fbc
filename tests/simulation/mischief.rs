//! What happens to a deployment in a seeded run.

use rand::RngExt;
use rand::seq::IndexedRandom;
use throng_model::Time;
use throng_slicing::wire::{MemberId, Request};
use tracing::info;

use crate::network::pair;
use crate::process::Core;
use crate::rules::VERSIONS;
use crate::world::{Seat, World};

/// Does one thing. Nothing lasts past `end`. Only with `is_harsh` may a gateway be away for longer than the patience, or
/// the store lose what it had.
pub fn strike(world: &mut World, is_harsh: bool, end: Time) {
    let (now, roll) = (world.around.now, world.around.dice.random_range(0..100));
    let lasts = world.around.dice.random_range(0..12_000).min(end - now);
    let gateways = world.those(|seat| matches!(seat, Seat::Gateway(_)));
    let nodes = world.those(|seat| matches!(seat, Seat::Node(_)));
    let others = world.those(|seat| matches!(seat, Seat::Node(_) | Seat::Balancer(_)));
    let watchers = world.those(|seat| matches!(seat, Seat::Watcher(_)));
    let roles = [&gateways[..], &others].concat();
    let victim = pick(world, if roll % 3 == 0 { &gateways } else { &others });
    let lasts = if !is_harsh && victim.is_some_and(|id| gateways.contains(&id)) { lasts / 3 } else { lasts };
    info!(now, roll, ?victim, seat = ?victim.map(|id| world.seats[&id]), lasts, "mischief");
    match (roll, victim) {
        (0..20, Some(id)) => world.kill(id, Some(lasts)),
        (20..32, Some(id)) => world.processes.get_mut(&id).unwrap().frozen_until = now + lasts,
        (32..42, Some(id)) => {
            world.around.network.cuts.extend(world.processes.keys().map(|&other| (pair(id, other), now + lasts)));
        }
        (42..50, Some(id)) => {
            let other = pick(world, &[&others[..], &watchers].concat());
            world.around.network.cuts.extend(other.map(|other| (pair(id, other), now + lasts)));
        }
        (50..54, _) => {
            for id in roles {
                let after = world.around.dice.random_range(0..3_000);
                world.kill(id, Some(after));
            }
        }
        (54..60, _) if nodes.len() < 5 => drop(world.start(Seat::Node(100 + world.around.now as usize % 100_000))),
        (60..63, _) if world.hosts.len() < 4 => drop(world.start(Seat::Gateway(world.hosts.len()))),
        (63..72, Some(id)) if !matches!(world.seats[&id], Seat::Balancer(_)) => leave(world, id, is_harsh),
        (72..82, _) => {
            let rules = world.around.dice.random_range(1..=VERSIONS);
            world.start(Seat::Operator(Request::Deploy(rules)));
        }
        (82..85, _) => drop(world.start(Seat::Operator(Request::Rollback))),
        (85..88, _) => world.hosts.choose(&mut world.around.dice).unwrap().0.0.borrow_mut().full_until = now + lasts,
        (88..90, _) => world.around.store.down_until = now + lasts / 3,
        (90..94, _) => tear_checkpoint(world, is_harsh, &nodes),
        (94..97, _) => {
            let id = pick(world, &watchers).unwrap();
            world.processes.get_mut(&id).unwrap().frozen_until = now + lasts / 2;
        }
        _ => {
            if let Some(Core::Node { cost, .. }) =
                pick(world, &nodes).map(|id| &mut world.processes.get_mut(&id).unwrap().core)
            {
                *cost = *cost * 7 % 2_000;
            }
        }
    }
    world.around.table += 1;
}

fn pick(world: &mut World, among: &[MemberId]) -> Option<MemberId> {
    among.choose(&mut world.around.dice).copied()
}

/// Another of its role stays.
fn leave(world: &mut World, id: MemberId, is_hurried: bool) {
    let role = std::mem::discriminant(&world.seats[&id]);
    let mut kin = world.those(|seat| std::mem::discriminant(&seat) == role).into_iter().filter(|&other| other != id);
    if kin.any(|other| !world.processes.get_mut(&other).unwrap().directory().me().leaving) {
        let directory = world.processes.get_mut(&id).unwrap().directory();
        if is_hurried { directory.hurry() } else { directory.leave() }
    }
}

/// And kills a node, so that it is needed.
fn tear_checkpoint(world: &mut World, is_harsh: bool, nodes: &[MemberId]) {
    let Some(plan) = world.plan().filter(|plan| is_harsh || plan.checkpoints.len() > 2) else { return };
    let of_newest =
        world.around.store.states.keys().filter(|id| (id.epoch, id.at) == (plan.newest().epoch, plan.newest().at));
    if let Some(id) = Vec::from_iter(of_newest.copied()).choose(&mut world.around.dice) {
        world.around.store.states.remove(id);
    }
    pick(world, nodes).into_iter().for_each(|node| world.kill(node, Some(500)));
}
