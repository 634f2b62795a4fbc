//! What state a stage has, and which parts of it must agree with each other.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::unionfind::UnionFind;
use throng_engine::Plan;
use throng_epl::{StreamId, StreamKind};

use crate::{Kind, Layout};

/// State that is of use only as a whole, such as a named window with the aggregates over it.
#[derive(Default)]
pub struct Claim {
    pub statements: Vec<usize>,
    pub stores: Vec<StreamId>,
    pub trackers: Vec<usize>,
}

/// Divides the state of a stage and its trackers into the least parts that can be inherited by themselves.
pub fn claims(layout: &Layout, stage: usize) -> impl Iterator<Item = Claim> {
    let plan = &layout.plan;
    let steps = statements(layout, stage).filter_map(|number| plan.steps[number].as_deref());
    let steps: Vec<_> = steps.filter(|step| step.remembers()).collect();
    // The nodes are these steps, and then the stores.
    let stores = Vec::from_iter(stores(layout, stage));
    let mut bonds = UnionFind::new(steps.len() + stores.len());
    for (node, step) in steps.iter().enumerate() {
        for place in step.bound_to().iter().filter_map(|store| stores.binary_search(store).ok()) {
            bonds.union(node, steps.len() + place);
        }
    }
    let mut claims = BTreeMap::<usize, Claim>::new();
    for (node, step) in steps.iter().enumerate() {
        let claim = claims.entry(bonds.find(node)).or_default();
        claim.statements.push(step.number);
        if step.number == layout.stages[stage].statements[0] {
            claim.trackers.extend(trackers(layout, stage));
        }
    }
    for (place, &store) in stores.iter().enumerate() {
        claims.entry(bonds.find(steps.len() + place)).or_default().stores.push(store);
    }
    claims.into_values()
}

pub fn statements(layout: &Layout, stage: usize) -> impl Iterator<Item = usize> {
    layout.stages[stage].statements.iter().chain(&layout.stages[stage].setters).copied()
}

/// The named windows, tables and variables whose content a stage has.
pub fn stores(layout: &Layout, stage: usize) -> BTreeSet<StreamId> {
    let Plan { program, .. } = &*layout.plan;
    let is_store = |&stream: &StreamId| {
        matches!(
            program.streams[stream].kind,
            StreamKind::NamedWindow { .. } | StreamKind::Table(_) | StreamKind::Variable(_)
        )
    };
    let written = statements(layout, stage).map(|number| &program.statements[number]);
    written.flat_map(|statement| statement.reads().into_iter().chain(statement.targets())).filter(is_store).collect()
}

/// They come just before the stage that they serve.
pub fn trackers(layout: &Layout, stage: usize) -> impl Iterator<Item = usize> {
    (0..stage)
        .rev()
        .take_while(move |&other| matches!(layout.stages[other].kind, Kind::Tracker { serves, .. } if serves == stage))
}
