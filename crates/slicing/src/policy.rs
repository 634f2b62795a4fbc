//! The balancing policy.

use throng_model::Time;

use crate::cuts::Cuts;
use crate::wire::{Assignment, MemberId, Placement};
use crate::{Kind, Layout, MAX_SLICES};

/// Gives each node an even slice of each stage that can be divided, and deals the global stages out in turn.
///
/// The rules start far enough before `watermark` to fill their windows again, but not before `origin`, when the
/// deployment's input begins.
pub fn assign(
    layout: &Layout,
    epoch: u64,
    gateways: Vec<MemberId>,
    nodes: &[MemberId],
    origin: Time,
    watermark: Time,
) -> Assignment {
    let nodes = &nodes[..nodes.len().min(MAX_SLICES)];
    let mut turn = nodes.iter().cycle();
    let stages = layout.stages.iter().map(|stage| match stage.kind {
        Kind::Global(_) => Placement { cuts: Cuts::even(1), owners: turn.next().into_iter().copied().collect() },
        _ => Placement { cuts: Cuts::even(nodes.len()), owners: nodes.to_vec() },
    });
    let start = watermark - OVERLAP - layout.warm_up();
    let (start, warm) = if start <= origin { (origin, origin) } else { (start, watermark - OVERLAP) };
    Assignment { epoch, start, warm, gateways, stages: stages.collect() }
}

impl Layout {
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
