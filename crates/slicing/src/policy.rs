//! The balancing policy.

use throng_model::Time;

use crate::cuts::Cuts;
use crate::wire::{Assignment, MemberId, Placement};
use crate::{Kind, Layout, MAX_SLICES, Stage};

/// A live processing node, by name and id.
pub type Worker<'a> = (&'a str, MemberId);

/// Gives each node an even slice of each stage that can be divided, and deals the global stages out in turn. A pinned
/// stage goes only to its own nodes, of which one must be among `nodes`.
///
/// The rules start far enough before `watermark` to fill their windows again, but not before `origin`, when the
/// deployment's input begins.
pub fn assign(
    layout: &Layout,
    epoch: u64,
    gateways: Vec<MemberId>,
    nodes: &[Worker],
    origin: Time,
    watermark: Time,
) -> Assignment {
    let owners = layout.owners(nodes).map(Vec::from_iter);
    let stages = owners.map(|owners| Placement { cuts: Cuts::even(owners.len()), owners });
    let start = watermark - OVERLAP - layout.warm_up();
    let (start, warm) = if start <= origin { (origin, origin) } else { (start, watermark - OVERLAP) };
    Assignment { epoch, start, warm, gateways, stages: stages.collect() }
}

impl Layout {
    /// For each stage, the owners that `assign` gives its slices.
    pub fn owners(&self, nodes: &[Worker]) -> impl Iterator<Item = impl Iterator<Item = MemberId>> {
        let mut globals = 0;
        self.stages.iter().map(move |stage| {
            let pins = self.pins(stage);
            let allowed = nodes.iter().filter(move |(name, _)| pins.is_empty() || pins.iter().any(|pin| pin == name));
            let (first, count) = match stage.kind {
                Kind::Global(..) => {
                    globals += 1;
                    ((globals - 1) % allowed.clone().count().max(1), 1)
                }
                _ => (0, MAX_SLICES),
            };
            allowed.skip(first).take(count).map(|&(_, id)| id)
        })
    }

    /// The nodes that a stage is pinned to, if any. A tracker stays with the stage that it serves.
    pub fn pins<'a>(&'a self, stage: &'a Stage) -> &'a [String] {
        match stage.kind {
            Kind::Tracker { serves, .. } => &self.stages[serves].nodes,
            _ => &stage.nodes,
        }
    }

    /// The pinned stages that have none of their nodes. While there is one, no assignment can be made.
    pub fn stranded(&self, is_alive: impl Fn(&str) -> bool) -> impl Iterator<Item = &Stage> {
        self.stages.iter().filter(move |stage| !stage.nodes.is_empty() && !stage.nodes.iter().any(|pin| is_alive(pin)))
    }

    /// How much input is sent again after a new assignment, for the rules to regain their state.
    fn warm_up(&self) -> i64 {
        self.horizon().unwrap_or(UNBOUNDED_WARM_UP)
    }

    /// How long a gateway must keep events below its watermark, to serve an assignment that is on its way.
    pub fn retention(&self) -> i64 {
        self.warm_up() + 2 * OVERLAP
    }
}

/// A new assignment gives results from this long before it was made. That covers the time for which a dead member held
/// them up.
const OVERLAP: i64 = 15_000;

/// Rules whose state never expires regain this much of it.
const UNBOUNDED_WARM_UP: i64 = 10 * 60_000;
