//! Cuts a set of points in halves until each cell holds few. The cuts affect only speed, never an answer.

use std::ops::Range;

use fearless_simd::{Level, dispatch, i32x4, prelude::*};

use super::ball::{Ball, Span};
use super::sphere::{HALF_TURN, NO_ROLE};

/// A run of points in cell order. In the list of cells, each is followed by the cells of its first half, then by
/// those of its second.
pub(super) struct Cell {
    pub ball: Ball,
    start: u32,
    len: u32,
    /// How far on in the list the second half is, or 0 if this cell is a leaf.
    to_second: u32,
}

impl Cell {
    pub fn points(&self) -> Range<usize> {
        self.start as usize..(self.start + self.len) as usize
    }

    /// The places of the halves in the list, given this cell's own.
    pub fn halves(&self, at: usize) -> Option<[usize; 2]> {
        (!self.is_leaf()).then(|| [at + 1, at + self.to_second as usize])
    }

    pub fn is_leaf(&self) -> bool {
        self.to_second == 0
    }
}

/// A point on its way into cell order.
#[derive(Clone, Copy)]
pub(super) struct Item {
    /// Latitude, longitude and the two reaches. Cutting by reach too keeps a point that reaches far, or that plays
    /// another role, from spoiling the bounds of its neighbours.
    key: [i32; 4],
    pub index: u32,
}

impl Item {
    pub fn new(index: u32, lat: f64, lon: f64, probe_reach: f32, target_reach: f32) -> Self {
        let steps = |degrees: f64| (degrees * STEPS_PER_DEGREE) as i32;
        Self { key: [steps(lat), steps(lon), to_key(probe_reach), to_key(target_reach)], index }
    }

    pub fn probe_reach(&self) -> f32 {
        from_key(self.key[PROBE])
    }

    pub fn target_reach(&self) -> f32 {
        from_key(self.key[TARGET])
    }
}

/// Puts `items` in cell order, and lists the cells. Their balls have reaches, but no place or size yet.
pub(super) fn cut(level: Level, items: &mut [Item]) -> Vec<Cell> {
    let mut cells = Vec::new();
    if !items.is_empty() {
        cut_into(level, items, 0, &mut cells);
    }
    cells
}

/// Each level halves the range of one key, or else the number of points, so the depth stays under 170.
fn cut_into(level: Level, items: &mut [Item], start: u32, cells: &mut Vec<Cell>) {
    let (min, max) = dispatch!(level, simd => bounds(simd, items));
    let span = |axis: usize| Span { min: from_key(min[axis]), max: from_key(max[axis]) };
    let ball = Ball { probe_reach: span(PROBE), target_reach: span(TARGET), ..Ball::default() };
    let (at, len) = (cells.len(), items.len());
    cells.push(Cell { ball, start, len: len as u32, to_second: 0 });
    if len <= LEAF_POINTS {
        return;
    }

    let middle = widest(min, max).map_or(len / 2, |(axis, pivot)| partition(items, axis, pivot));
    let (first, second) = items.split_at_mut(middle);
    let second_start = start + middle as u32;
    if len < PARALLEL_POINTS {
        cut_into(level, first, start, cells);
        cells[at].to_second = (cells.len() - at) as u32;
        cut_into(level, second, second_start, cells);
    } else {
        let mut rest = Vec::new();
        rayon::join(|| cut_into(level, first, start, cells), || cut_into(level, second, second_start, &mut rest));
        cells[at].to_second = (cells.len() - at) as u32;
        cells.append(&mut rest);
    }
}

#[inline(always)]
fn bounds<S: Simd>(simd: S, items: &[Item]) -> ([i32; 4], [i32; 4]) {
    let (mut min, mut max) = (i32x4::splat(simd, i32::MAX), i32x4::splat(simd, i32::MIN));
    for item in items {
        let key = i32x4::load_array(simd, item.key);
        (min, max) = (min.min(key), max.max(key));
    }
    (*min, *max)
}

/// The key that spans the most metres, and a pivot with points on both sides. None if the points are all alike.
fn widest(min: [i32; 4], max: [i32; 4]) -> Option<(usize, i32)> {
    let angle = |axis: usize, scale: f64| {
        let steps = f64::from(max[axis]) - f64::from(min[axis]);
        (steps * scale * METRES_PER_STEP, min[axis].midpoint(max[axis]))
    };
    let reach = |axis: usize| {
        let (low, high) = (from_key(min[axis]), from_key(max[axis]));
        if low == NO_ROLE && high != NO_ROLE {
            return (f64::INFINITY, min[axis]);
        }
        let [low, high] = [low, high].map(|reach| f64::from(reach).clamp(-HALF_TURN, HALF_TURN));
        (if high - low > METRES_PER_STEP { high - low } else { 0.0 }, to_key(low.midpoint(high) as f32))
    };
    // A parabola is close enough to the cosine of the latitude nearest the equator.
    let polar = f64::from(0.clamp(min[LAT], max[LAT])) / (90.0 * STEPS_PER_DEGREE);
    let choices = [angle(LAT, 1.0), angle(LON, 1.0 - polar * polar), reach(PROBE), reach(TARGET)];
    let axis = (1..4).fold(0, |best, axis| if choices[axis].0 > choices[best].0 { axis } else { best });
    let (width, pivot) = choices[axis];
    (width > 0.0).then(|| (axis, pivot.clamp(min[axis], max[axis] - 1)))
}

/// Moves the items up to the pivot to the front, and counts them. A branch here would be mispredicted half the time.
fn partition(items: &mut [Item], axis: usize, pivot: i32) -> usize {
    let mut front = 0;
    // A gap trails the scan, so that each step reads nothing that the step before has just written.
    let held = items[0];
    for at in 1..items.len() {
        let goes_first = items[at].key[axis] <= pivot;
        items[at - 1] = items[front];
        items[front] = items[at];
        front += usize::from(goes_first);
    }
    items[items.len() - 1] = items[front];
    items[front] = held;
    front + usize::from(held.key[axis] <= pivot)
}

/// An integer that sorts as the reach does.
fn to_key(reach: f32) -> i32 {
    flip_negative(reach.to_bits().cast_signed())
}

fn from_key(key: i32) -> f32 {
    f32::from_bits(flip_negative(key).cast_unsigned())
}

fn flip_negative(bits: i32) -> i32 {
    bits ^ ((bits >> 31) & i32::MAX)
}

/// Smaller leaves have tighter balls, but cost more to make and to visit. A multiple of every vector width.
pub(super) const LEAF_POINTS: usize = 64;

/// Fewer points are indexed on the calling thread, since waking another would cost more than it saves.
pub(super) const PARALLEL_POINTS: usize = 8192;

/// A step is about a centimetre.
const STEPS_PER_DEGREE: f64 = i32::MAX as f64 / 180.0;
const METRES_PER_STEP: f64 = HALF_TURN / i32::MAX as f64;

const LAT: usize = 0;
const LON: usize = 1;
const PROBE: usize = 2;
const TARGET: usize = 3;
