//! Compares a leaf of probes with nearby leaves of targets, pair by pair, in vectors of `f32`.

use fearless_simd::{dispatch, prelude::*};

use super::ball::Ball;
use super::cells::{Cell, LEAF_POINTS};
use super::grid::Grid;
use super::sphere::{ABSOLUTE_GUARD, FLAT, HALF_TURN, NO_ROLE, RELATIVE_GUARD, SINE_SERIES};
use crate::geo::EARTH_RADIUS;

/// Working space, reused from leaf to leaf. Positions are offsets from the centre of the probes, so that an `f32`
/// holds them closely wherever on Earth they are.
#[derive(Default)]
pub(super) struct Pairs {
    probes: Columns<LEAF_POINTS>,
    targets: Columns<BATCH_POINTS>,
}

/// Decides a pair in the guard band, given the rows of the probe and the target in cell order.
type Settle<'a> = &'a dyn Fn(usize, usize) -> bool;

impl Pairs {
    /// For each point of `probes`, how many points of `leaves` are in range. Meaningless for one that is no probe.
    pub fn count(&mut self, grid: &Grid, probes: &Cell, leaves: &[usize], settle: Settle) -> [u32; LEAF_POINTS] {
        dispatch!(grid.level, simd => self.count_with(simd, grid, probes, leaves, settle))
    }

    #[inline(always)]
    fn count_with<S: Simd>(
        &mut self,
        simd: S,
        grid: &Grid,
        probes: &Cell,
        leaves: &[usize],
        settle: Settle,
    ) -> [u32; LEAF_POINTS] {
        let mut counts = [0; LEAF_POINTS];
        let origin = probes.ball.centre;
        self.probes.len = 0;
        self.probes.push(simd, grid, probes, origin);
        for (reach, item) in self.probes.reach.iter_mut().zip(&grid.items[probes.points()]) {
            *reach = item.probe_reach();
        }

        let mut leaves = leaves.iter().map(|&at| &grid.cells[at]).peekable();
        while leaves.peek().is_some() {
            let (mut least, mut most) = (f32::INFINITY, f32::NEG_INFINITY);
            self.targets.len = 0;
            while let Some(leaf) = leaves.next_if(|_| self.targets.len + LEAF_POINTS <= BATCH_POINTS) {
                let reaches = &mut self.targets.reach[self.targets.len..][..LEAF_POINTS];
                let span = leaf.ball.target_reach;
                reaches.fill(span.max);
                if span.min != span.max {
                    for (reach, item) in reaches.iter_mut().zip(&grid.items[leaf.points()]) {
                        *reach = item.target_reach();
                    }
                }
                self.targets.push(simd, grid, leaf, origin);
                (least, most) = (least.min(span.min), most.max(span.max));
            }
            match (least == most, probes.ball.probe_reach.max + most > FLAT as f32) {
                (true, false) => self.count_batch::<S, true, false>(simd, &probes.ball, settle, &mut counts),
                (false, false) => self.count_batch::<S, false, false>(simd, &probes.ball, settle, &mut counts),
                (_, true) => self.count_batch::<S, false, true>(simd, &probes.ball, settle, &mut counts),
            }
        }
        counts
    }

    /// Each lane holds one probe. If the targets' reaches are `ALIKE`, the compiler lifts the limits out of the loop.
    #[inline(always)]
    fn count_batch<S: Simd, const ALIKE: bool, const CURVED: bool>(
        &mut self,
        simd: S,
        ball: &Ball,
        settle: Settle,
        counts: &mut [u32; LEAF_POINTS],
    ) {
        let sure = self.sift::<S, CURVED>(simd, ball);
        counts.iter_mut().for_each(|count| *count += sure);
        let len = self.targets.len.min(BATCH_POINTS);
        for first in (0..self.probes.len).step_by(S::f32s::LEN) {
            let probes = self.probes.load(simd, first);
            let guard = probes.guard();
            let (mut inside, mut outside) = (S::i32s::splat(simd, 0), S::i32s::splat(simd, 0));
            for at in 0..len {
                let mut target = self.targets.splat(simd, at);
                if ALIKE {
                    target.reach = S::f32s::splat(simd, self.targets.reach[0]);
                }
                let (is_in, is_out) = probes.judge::<CURVED>(guard, &target);
                // A true lane is -1.
                inside -= is_in.to_vector();
                outside -= is_out.to_vector();
            }
            let lanes = inside.as_slice().iter().zip(outside.as_slice());
            for (probe, (&inside, &outside)) in (first..self.probes.len).zip(lanes) {
                counts[probe] += inside.cast_unsigned();
                if (inside + outside) as usize != len && self.probes.reach[probe] != NO_ROLE {
                    counts[probe] += self.settle_band::<S, CURVED>(simd, probe, settle);
                }
            }
        }
    }

    /// Drops the targets that are in range of all the probes or of none, and counts the former.
    #[inline(always)]
    fn sift<S: Simd, const CURVED: bool>(&mut self, simd: S, probes: &Ball) -> u32 {
        let centre = |reach: f32| {
            let zero = S::f32s::splat(simd, 0.0);
            Lanes::<S> { x: zero, y: zero, z: zero, reach: S::f32s::splat(simd, reach) }
        };
        let (least, most) = (centre(probes.probe_reach.min), centre(probes.probe_reach.max));
        let radius = (probes.radius * (1.0 + RELATIVE_GUARD)) as f32;
        let (inner_guard, outer_guard) = (least.guard() + radius, most.guard() + radius);
        let (mut sure, mut kept) = (0, 0);
        for first in (0..self.targets.len).step_by(S::f32s::LEN) {
            let targets = self.targets.load(simd, first);
            let rows = S::u32s::from_slice(simd, &self.targets.row[first..][..S::f32s::LEN]);
            let (is_in, _) = least.judge::<CURVED>(inner_guard, &targets);
            let (_, is_out) = most.judge::<CURVED>(outer_guard, &targets);
            let (unsure, filled) = (!(is_in | is_out), self.targets.filled::<S>(first));
            let lanes = kept..kept + S::f32s::LEN;
            targets.x.compress(unsure).store_slice(&mut self.targets.offset[0][lanes.clone()]);
            targets.y.compress(unsure).store_slice(&mut self.targets.offset[1][lanes.clone()]);
            targets.z.compress(unsure).store_slice(&mut self.targets.offset[2][lanes.clone()]);
            targets.reach.compress(unsure).store_slice(&mut self.targets.reach[lanes.clone()]);
            rows.compress(unsure).store_slice(&mut self.targets.row[lanes]);
            sure += (is_in.to_bitmask() & filled).count_ones();
            kept += (unsure.to_bitmask() & filled).count_ones() as usize;
        }
        self.targets.len = kept;
        sure
    }

    /// Counts the targets in one probe's guard band that are in range. Here each lane holds one target, but the
    /// arithmetic is the same, so these are exactly the pairs that `count_batch` left undecided.
    #[inline(always)]
    fn settle_band<S: Simd, const CURVED: bool>(&self, simd: S, probe: usize, settle: Settle) -> u32 {
        let lanes = self.probes.splat(simd, probe);
        let guard = lanes.guard();
        let mut count = 0;
        for first in (0..self.targets.len).step_by(S::f32s::LEN) {
            let (is_in, is_out) = lanes.judge::<CURVED>(guard, &self.targets.load(simd, first));
            let mut unsure = !(is_in | is_out).to_bitmask() & self.targets.filled::<S>(first);
            while unsure != 0 {
                let target = first + unsure.trailing_zeros() as usize;
                count += u32::from(settle(self.probes.row[probe] as usize, self.targets.row[target] as usize));
                unsure &= unsure - 1;
            }
        }
        count
    }
}

/// Up to `N` points. What lies beyond `len` may be loaded, but is never counted.
struct Columns<const N: usize> {
    offset: [[f32; N]; 3],
    reach: [f32; N],
    row: [u32; N],
    len: usize,
}

impl<const N: usize> Default for Columns<N> {
    fn default() -> Self {
        Self { offset: [[0.0; N]; 3], reach: [0.0; N], row: [0; N], len: 0 }
    }
}

impl<const N: usize> Columns<N> {
    /// Appends a leaf's points, all but their reaches. There must be room for a full leaf.
    #[inline(always)]
    fn push<S: Simd>(&mut self, simd: S, grid: &Grid, leaf: &Cell, origin: [f64; 3]) {
        let rows = leaf.points();
        for ((offsets, axis), origin) in self.offset.iter_mut().zip(&grid.axes).zip(origin) {
            // Copying a full leaf's worth takes a few vector instructions and no branch, so it beats copying less.
            let (offsets, axis) = (&mut offsets[self.len..][..LEAF_POINTS], &axis[rows.start..][..LEAF_POINTS]);
            for (offsets, axis) in offsets.chunks_exact_mut(S::f32s::LEN).zip(axis.chunks_exact(S::f32s::LEN)) {
                let (low, high) = axis.split_at(S::f64s::LEN);
                let (low, high) = (S::f64s::from_slice(simd, low) - origin, S::f64s::from_slice(simd, high) - origin);
                low.narrow(high).store_slice(offsets);
            }
        }
        for (step, row) in self.row[self.len..][..LEAF_POINTS].iter_mut().enumerate() {
            *row = (rows.start + step) as u32;
        }
        self.len += rows.len();
    }

    /// A bit for each lane that holds a point, in a vector loaded from `first`.
    #[inline(always)]
    fn filled<S: Simd>(&self, first: usize) -> u64 {
        (1 << S::f32s::LEN.min(self.len - first)) - 1
    }

    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, first: usize) -> Lanes<S> {
        let lanes = first..first + S::f32s::LEN;
        Lanes {
            x: S::f32s::from_slice(simd, &self.offset[0][lanes.clone()]),
            y: S::f32s::from_slice(simd, &self.offset[1][lanes.clone()]),
            z: S::f32s::from_slice(simd, &self.offset[2][lanes.clone()]),
            reach: S::f32s::from_slice(simd, &self.reach[lanes]),
        }
    }

    #[inline(always)]
    fn splat<S: Simd>(&self, simd: S, at: usize) -> Lanes<S> {
        Lanes {
            x: S::f32s::splat(simd, self.offset[0][at]),
            y: S::f32s::splat(simd, self.offset[1][at]),
            z: S::f32s::splat(simd, self.offset[2][at]),
            reach: S::f32s::splat(simd, self.reach[at]),
        }
    }
}

/// One point in each lane.
struct Lanes<S: Simd> {
    x: S::f32s,
    y: S::f32s,
    z: S::f32s,
    reach: S::f32s,
}

impl<S: Simd> Lanes<S> {
    /// The part of the guard band that depends on the probe alone.
    #[inline(always)]
    fn guard(&self) -> S::f32s {
        (self.x.abs() + self.y.abs() + self.z.abs() + self.reach.abs()) * RELATIVE_GUARD as f32 + ABSOLUTE_GUARD as f32
    }

    /// Which targets are clearly in range of these probes, and which clearly out. Unless `CURVED`, no sum of reaches
    /// may exceed [`FLAT`].
    #[inline(always)]
    fn judge<const CURVED: bool>(&self, guard: S::f32s, targets: &Self) -> (S::mask32s, S::mask32s) {
        let (x, y, z) = (targets.x - self.x, targets.y - self.y, targets.z - self.z);
        let gap = z.mul_add(z, y.mul_add(y, x * x));
        let arc = self.reach + targets.reach;
        let limit = if CURVED { chord::<S>(arc) } else { arc };
        let inner = limit.mul_sub(1.0 - RELATIVE_GUARD as f32, guard);
        let outer = limit.mul_add(1.0 + RELATIVE_GUARD as f32, guard);
        // Squares that keep their sign: nothing is within a negative limit.
        (gap.simd_lt(inner * inner.abs()), gap.simd_gt(outer * outer.abs()))
    }
}

#[inline(always)]
fn chord<S: Simd>(arc: S::f32s) -> S::f32s {
    let arc = arc.max(-HALF_TURN as f32).min(HALF_TURN as f32);
    let angle = arc * (0.5 / EARTH_RADIUS) as f32;
    let square = angle * angle;
    let mut sum = S::f32s::splat(arc.token(), SINE_SERIES[F32_SINE_TERMS - 1] as f32);
    for &term in SINE_SERIES[..F32_SINE_TERMS - 1].iter().rev() {
        sum = sum.mul_add(square, term as f32);
    }
    arc * sum
}

/// The first term left out adds 7e-10 at most.
const F32_SINE_TERMS: usize = 7;

/// A pair in the guard band costs its probe a second pass over the batch, so batches are short. A multiple of every
/// vector width.
const BATCH_POINTS: usize = 512;
