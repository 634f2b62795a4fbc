//! The index of shapes that stay where they are.

use std::hint::black_box;

use smallvec::SmallVec;

use crate::Bounds;

/// Numbered boxes, each filed in all the cells that it covers, so that a search reads only its own.
///
/// The cells suit the usual box. One that would cover too many goes to a layer of larger cells.
#[derive(Clone)]
pub struct BoxGrid {
    layers: Vec<Layer>,
}

#[derive(Clone)]
struct Layer {
    cells_in_unit: f64,
    /// Cells share buckets by a hash. Each has the place of its first box, and ends where the next starts.
    starts: Vec<u32>,
    boxes: Vec<(Rounded, u32)>,
}

/// West, south, and east and north negated, each rounded.
#[derive(Clone, Copy, Default)]
struct Rounded([f32; 4]);

/// The first cell and the last.
type Cells = [[i64; 2]; 2];

impl BoxGrid {
    pub fn new(mut boxes: Vec<(Bounds, u32)>) -> Self {
        let (mut layers, mut side) = (Vec::new(), usual_side(&boxes));
        while !boxes.is_empty() {
            // At last there is one cell, which holds even a box without end.
            let cells_in_unit = if layers.len() < MAX_LAYERS { side.recip() } else { 0.0 };
            let fits = |(bounds, _): &mut (Bounds, u32)| count(cells(*bounds, cells_in_unit)) <= MAX_CELLS;
            let own: Vec<_> = boxes.extract_if(.., fits).collect();
            layers.push(Layer::new(&own, cells_in_unit));
            side *= GROWTH;
        }
        layers.retain(|layer| !layer.boxes.is_empty());
        BoxGrid { layers }
    }

    /// The numbers, in order, of the boxes that overlap this one. Those that miss it only by the rounding to `f32` come too.
    #[inline]
    pub fn find(&self, bounds: Bounds) -> SmallVec<[u32; 8]> {
        let (limits, mut found) = (limits(bounds), SmallVec::new());
        let mut search = |boxes: &[(Rounded, u32)]| {
            for (sides, number) in boxes {
                if sides.overlap(limits) {
                    found.push(*number);
                }
            }
        };
        for layer in &self.layers {
            match cells(bounds, layer.cells_in_unit) {
                cells if count(cells) >= layer.starts.len() as u64 => search(&layer.boxes),
                cells => layer.each_bucket(cells, |bucket| {
                    search(&layer.boxes[layer.starts[bucket] as usize..layer.starts[bucket + 1] as usize]);
                }),
            }
        }
        if found.len() > 1 {
            found.sort_unstable();
            found.dedup();
        }
        found
    }

    /// Reads what searches for these will, a step at a time for all of them, so that the cache misses overlap. Gives some
    /// of the boxes that they will find. It leaves out searches that are wide.
    pub fn warm(&self, wanted: &[Bounds]) -> SmallVec<[u32; 32]> {
        let (mut found, Some(layer)) = (SmallVec::new(), self.layers.first()) else { return SmallVec::new() };
        let mut buckets = SmallVec::<[(usize, usize); 32]>::new();
        for (search, &bounds) in wanted.iter().enumerate() {
            let cells = cells(bounds, layer.cells_in_unit);
            if count(cells) <= FEW_CELLS {
                layer.each_bucket(cells, |bucket| buckets.push((search, bucket)));
            }
        }
        let start = |bucket: usize| layer.starts[bucket] as usize;
        black_box(buckets.iter().fold(0, |sum, &(_, bucket)| sum ^ start(bucket)));
        black_box(
            buckets.iter().fold(0, |sum, &(_, bucket)| sum ^ layer.boxes.get(start(bucket)).map_or(0, |own| own.1)),
        );
        for (search, bucket) in buckets {
            let limits = limits(wanted[search]);
            for (sides, number) in &layer.boxes[start(bucket)..start(bucket + 1)] {
                if sides.overlap(limits) {
                    found.push(*number);
                }
            }
        }
        found
    }
}

impl Rounded {
    #[inline]
    fn overlap(&self, limits: [f32; 4]) -> bool {
        (0..4).fold(true, |overlaps, side| overlaps & (self.0[side] <= limits[side]))
    }
}

/// Rounding keeps order, so a box that overlaps still does.
#[inline]
fn limits(Bounds { low, high }: Bounds) -> [f32; 4] {
    [high[0], high[1], -low[0], -low[1]].map(|limit| limit as f32)
}

impl Layer {
    fn new(boxes: &[(Bounds, u32)], cells_in_unit: f64) -> Self {
        let total: u64 = boxes.iter().map(|(bounds, _)| count(cells(*bounds, cells_in_unit))).sum();
        let mut starts = vec![0; (total as usize).next_power_of_two() + 1];
        let layer = Layer { cells_in_unit, starts: starts.clone(), boxes: Vec::new() };
        for (bounds, _) in boxes {
            layer.each_bucket(cells(*bounds, cells_in_unit), |bucket| starts[bucket] += 1);
        }
        (1..starts.len()).for_each(|bucket| starts[bucket] += starts[bucket - 1]);
        let mut filed = vec![Default::default(); total as usize];
        for &(bounds @ Bounds { low, high }, number) in boxes {
            let rounded = Rounded([low[0], low[1], -high[0], -high[1]].map(|side| side as f32));
            layer.each_bucket(cells(bounds, cells_in_unit), |bucket| {
                starts[bucket] -= 1;
                filed[starts[bucket] as usize] = (rounded, number);
            });
        }
        Layer { starts, boxes: filed, ..layer }
    }

    /// The cells of a row have buckets side by side.
    #[inline]
    fn each_bucket(&self, [first, last]: Cells, mut visit: impl FnMut(usize)) {
        for row in first[1]..last[1] + 1 {
            let start = (row as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
            for column in first[0]..last[0] + 1 {
                visit(start.wrapping_add(column as u64) as usize & (self.starts.len() - 2));
            }
        }
    }
}

/// Cutting toward 0 keeps order, as the floor would, and is quicker.
#[inline]
fn cells(Bounds { low, high }: Bounds, cells_in_unit: f64) -> Cells {
    let cell = |at: [f64; 2]| [0, 1].map(|axis| ((at[axis] * cells_in_unit) as i64).clamp(-MAX_CELL, MAX_CELL));
    [cell(low), cell(high)]
}

#[inline]
fn count([first, last]: Cells) -> u64 {
    ((last[0] - first[0] + 1) as u64).saturating_mul((last[1] - first[1] + 1) as u64)
}

/// Twice that of the median box. Where that is a point, a quarter of the gap that they would have if spread evenly.
fn usual_side(boxes: &[(Bounds, u32)]) -> f64 {
    let side = |Bounds { low, high }: Bounds| (high[0] - low[0]).max(high[1] - low[1]);
    let unite = |a: Bounds, b: Bounds| Bounds {
        low: [0, 1].map(|axis| a.low[axis].min(b.low[axis])),
        high: [0, 1].map(|axis| a.high[axis].max(b.high[axis])),
    };
    let Some(all) = boxes.iter().map(|(bounds, _)| *bounds).reduce(unite) else { return 1.0 };
    let mut sides: Vec<_> = boxes.iter().map(|(bounds, _)| side(*bounds)).collect();
    let median = *sides.select_nth_unstable_by(boxes.len() / 2, f64::total_cmp).1;
    [2.0 * median, side(all) / (boxes.len() as f64).sqrt() / 4.0]
        .into_iter()
        .find(|side| side.is_normal())
        .unwrap_or(1.0)
}

/// A box takes no more memory than this many.
const MAX_CELLS: u64 = 64;

/// A short step meets no more.
const FEW_CELLS: u64 = 4;

/// From one layer's cells to the next's. So many layers reach from a metre to beyond the globe.
const GROWTH: f64 = 16.0;
const MAX_LAYERS: usize = 8;

/// Beyond all precision, and far from overflow.
const MAX_CELL: i64 = 1 << 60;

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn it_finds_what_a_scan_does_among_boxes_of_any_size() {
        let random = &mut ChaCha8Rng::seed_from_u64(1);
        for sizes in [&[0.0][..], &[0.0, 0.0, 0.0, 3.0], &[1.0, 1.0, 1.0, 2.0, 40.0, 900.0, 1e30, f64::INFINITY]] {
            let mut make = |sizes: &[f64]| {
                let (centre, half) =
                    ([0; 2].map(|_| f64::from(random.random_range(-60..60))), random.random_range(0..sizes.len()));
                Bounds { low: centre.map(|at| at - sizes[half]), high: centre.map(|at| at + sizes[half]) }
            };
            let boxes: Vec<_> = (0..500).map(|number| (make(sizes), number)).collect();
            let grid = BoxGrid::new(boxes.clone());
            for wanted in (0..500).map(|_| make(&[0.0, 1.0, 10.0, f64::INFINITY])) {
                let overlaps = |own: &Bounds| {
                    (0..2).all(|axis| own.low[axis] <= wanted.high[axis] && wanted.low[axis] <= own.high[axis])
                };
                let scanned = boxes.iter().filter(|(own, _)| overlaps(own)).map(|(_, number)| *number);
                assert_eq!(grid.find(wanted).to_vec(), Vec::from_iter(scanned));
            }
        }
        assert!(BoxGrid::new(Vec::new()).find(Bounds { low: [0.0; 2], high: [1.0; 2] }).is_empty());
    }
}
