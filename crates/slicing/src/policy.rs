//! The balancing policy.

use std::collections::BTreeMap;

use crate::cuts::Cuts;
use crate::wire::{MemberId, Placement, SliceLoad};
use crate::{Kind, Layout, MAX_SLICES, Stage};

/// A live processing node, by name and id.
pub type Worker<'a> = (&'a str, MemberId);

pub struct Placed {
    pub stages: Vec<Placement>,
    /// The load that the busiest node would have.
    pub peak: f64,
}

/// Load that no cut can divide.
#[derive(Clone, Copy)]
struct Grain {
    code: u64,
    load: f64,
}

/// Cuts each stage, and deals out the slices, so that the nodes' loads come as level as they can. A pinned stage goes
/// only to its own nodes, of which one must be among `nodes`.
///
/// `loads` were measured under the cuts `old`. Without them, codes are taken to be evenly spread. Each `turn` passes
/// all work on to the next node.
pub fn place(layout: &Layout, nodes: &[Worker], old: &[Cuts], loads: &[SliceLoad], turn: u32) -> Placed {
    let grains: Vec<_> = layout.stages.iter().zip(0..).map(|(stage, n)| grains(stage, n, old, loads)).collect();
    let largest = |stage: usize| grains[stage].iter().map(|grain| grain.load).fold(0.0, f64::max);
    // What has the least freedom goes first, and the rest fills the hollows.
    let mut order: Vec<_> = (0..grains.len()).collect();
    let is_free = |stage: usize| layout.pins(&layout.stages[stage]).is_empty();
    order.sort_by(|&a, &b| is_free(a).cmp(&is_free(b)).then(largest(b).total_cmp(&largest(a))));
    let (mut levels, mut stages) = (vec![0.0; nodes.len()], BTreeMap::new());
    for stage in order {
        let pins = layout.pins(&layout.stages[stage]);
        let rotated = (0..nodes.len()).map(|place| (place + turn as usize) % nodes.len());
        let allowed = rotated.filter(|&node| pins.is_empty() || pins.iter().any(|pin| pin == nodes[node].0));
        let (firsts, owners): (Vec<_>, Vec<_>) =
            fill(&grains[stage], &Vec::from_iter(allowed.take(MAX_SLICES)), &mut levels).into_iter().unzip();
        let owners = owners.into_iter().map(|node| nodes[node].1).collect();
        stages.insert(stage, Placement { cuts: Cuts::at(firsts.into_iter().skip(1).collect()), owners });
    }
    Placed { stages: stages.into_values().collect(), peak: levels.into_iter().fold(0.0, f64::max) }
}

/// A stage's load, in order of code. Never empty.
fn grains(stage: &Stage, number: u32, old: &[Cuts], loads: &[SliceLoad]) -> Vec<Grain> {
    let spread = |[first, last]: [u64; 2], load: f64| {
        (0..EVEN_GRAINS)
            .map(move |n| Grain { code: first + (last - first) / EVEN_GRAINS * n, load: load / EVEN_GRAINS as f64 })
    };
    let mut grains = Vec::new();
    for SliceLoad { slice, load, codes } in loads.iter().filter(|measured| measured.slice.stage == number) {
        let load = f64::from(*load).max(1.0);
        match old.get(number as usize).filter(|cuts| slice.slice < cuts.slices()) {
            Some(cuts) if codes.is_empty() => grains.extend(spread(cuts.bounds(slice.slice), load)),
            _ => grains.extend(codes.iter().map(|&code| Grain { code, load: load / codes.len() as f64 })),
        }
    }
    if grains.is_empty() {
        grains.extend(spread([0, u64::MAX], 1.0));
    }
    if matches!(stage.kind, Kind::Global(..)) {
        let load = if loads.is_empty() { UNMEASURED_GLOBAL } else { grains.iter().map(|grain| grain.load).sum() };
        return vec![Grain { code: 0, load }];
    }
    grains.sort_by_key(|grain| grain.code);
    let same_code = grains.chunk_by(|a, b| a.code == b.code);
    same_code.map(|same| Grain { code: same[0].code, load: same.iter().map(|grain| grain.load).sum() }).collect()
}

/// Pours grains, in order, into the hollows of the allowed nodes. Gives each slice's first code and its node.
fn fill(mut grains: &[Grain], mut allowed: &[usize], levels: &mut [f64]) -> Vec<(u64, usize)> {
    if let [only] = grains {
        let lowest = allowed.iter().copied().min_by(|&a, &b| levels[a].total_cmp(&levels[b]));
        lowest.iter().for_each(|&node| levels[node] += only.load);
        return lowest.map(|node| (0, node)).into_iter().collect();
    }
    let (mut slices, mut first) = (Vec::new(), 0);
    while let ([node, later @ ..], [_, ..]) = (allowed, grains) {
        let left: f64 = grains.iter().map(|grain| grain.load).sum();
        let mut room = water_level(allowed.iter().map(|&node| levels[node]).collect(), left) - levels[*node];
        let is_worth_a_slice = room >= MIN_SHARE * left / allowed.len() as f64;
        let is_lowest = later.iter().all(|&other| levels[other] >= levels[*node]);
        let fit = grains.iter().take_while(|grain| {
            room -= grain.load;
            later.is_empty() || is_worth_a_slice && room >= -grain.load / 2.0
        });
        let (taken, rest) = grains.split_at(fit.count().max(usize::from(is_lowest)));
        if let Some(last) = taken.last() {
            levels[*node] += taken.iter().map(|grain| grain.load).sum::<f64>();
            slices.push((first, *node));
            first = rest.first().map_or(first, |next| next.code - (next.code - last.code - 1) / 2);
        }
        (allowed, grains) = (later, rest);
    }
    slices
}

/// How high this much load would stand, were it poured over these levels.
fn water_level(mut levels: Vec<f64>, mut load: f64) -> f64 {
    levels.sort_by(f64::total_cmp);
    let mut level = f64::INFINITY;
    for (count, floor) in (1..).zip(levels) {
        if floor >= level {
            break;
        }
        load += floor;
        level = load / f64::from(count);
    }
    level
}

impl Layout {
    /// The nodes that a stage is pinned to, if any. A tracker or a thinner stays with the stage that it serves.
    pub fn pins<'a>(&'a self, stage: &'a Stage) -> &'a [String] {
        &stage.kind.serves().map_or(stage, |served| &self.stages[served]).nodes
    }

    /// The pinned stages that have none of their nodes. While there is one, no assignment can be made.
    pub fn stranded(&self, is_alive: impl Fn(&str) -> bool) -> impl Iterator<Item = &Stage> {
        self.stages.iter().filter(move |stage| !stage.nodes.is_empty() && !stage.nodes.iter().any(|pin| is_alive(pin)))
    }
}

/// How finely a range of codes is divided when nothing is known of it.
const EVEN_GRAINS: u64 = 2 * MAX_SLICES as u64;

/// Against 1 for a stage that can be divided. It is small, so that each node gets a slice of each of those.
const UNMEASURED_GLOBAL: f64 = 0.001;

/// A slice with less than this part of an even share costs more in messages than it saves, and is merged away.
const MIN_SHARE: f64 = 0.1;

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn grains(loads: &[f64]) -> Vec<Grain> {
        loads.iter().zip(0..).map(|(&load, place)| Grain { code: place * 10, load }).collect()
    }

    #[test]
    fn a_busy_node_gets_no_slice_and_a_hot_key_gets_a_node() {
        let mut levels = [9.0, 0.0, 0.0];
        assert_eq!(fill(&grains(&[1.0; 8]), &[0, 1, 2], &mut levels), [(0, 1), (36, 2)]);
        assert_eq!(levels, [9.0, 4.0, 4.0]);
        let mut levels = [0.0; 3];
        assert_eq!(fill(&grains(&[1.0, 1.0, 20.0, 1.0, 1.0]), &[0, 1, 2], &mut levels), [(0, 0), (16, 1), (26, 2)]);
        assert_eq!(levels, [2.0, 20.0, 2.0]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_cuts_give_the_levels_that_were_foreseen_and_those_are_near_the_best(
            loads in vec(0.5..2.0, 200..400),
            before in vec(0.0..100.0, 1..7),
        ) {
            let (grains, mut levels) = (grains(&loads), before.clone());
            let slices = fill(&grains, &Vec::from_iter(0..before.len()), &mut levels);
            let (cuts, mut actual) = (Cuts::at(slices[1..].iter().map(|slice| slice.0).collect()), before.clone());
            grains.iter().for_each(|grain| actual[slices[cuts.slice_of(grain.code) as usize].1] += grain.load);
            prop_assert!(actual.iter().zip(&levels).all(|(a, b)| (a - b).abs() < 1e-6));
            let peak = |levels: &[f64]| levels.iter().copied().fold(0.0, f64::max);
            let best = peak(&before).max(actual.iter().sum::<f64>() / before.len() as f64);
            prop_assert!(peak(&actual) <= 1.15 * best, "{actual:?}");
        }
    }
}
