//! The index over the points of one instant.

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::ball::{Ball, Verdict};
use super::cells::{self, Cell, Item, LEAF_POINTS, PARALLEL_POINTS};
use super::count;
use super::sphere::{NO_ROLE, narrow, position};
use crate::{geo, parallel};

/// Point i (as a probe) is in range of point j (as a target) if
/// `geo::distance(i, j) <= probe_reach[i] + target_reach[j]`.
///
/// A NaN reach means that the point does not play that role, and a point off the globe plays none. Reaches may be
/// negative, zero, huge or infinite.
#[derive(Clone, Copy)]
pub struct Points<'a> {
    pub lat: &'a [f64],
    pub lon: &'a [f64],
    pub probe_reach: &'a [f64],
    pub target_reach: &'a [f64],
}

/// A flat index, built afresh at each instant.
///
/// It decides only the pairs that are clearly in or out of range. Each other pair goes to `settle(probe, target)`,
/// the caller's exact predicate, which may use `<` or `<=` and may round the sum of the reaches its own way. `settle`
/// sees only two different points that play those roles.
pub struct Grid<'a> {
    pub(super) points: Points<'a>,
    pub(super) level: Level,
    /// The first cell holds all the points that play a role.
    pub(super) cells: Vec<Cell>,
    /// Those points in cell order.
    pub(super) items: Vec<Item>,
    /// Their positions, one column per axis, padded so that a full leaf's worth can be read from any row.
    pub(super) axes: [Vec<f64>; 3],
}

impl<'a> Grid<'a> {
    /// # Panics
    /// If the columns differ in length, or have more than `u32::MAX` rows.
    pub fn new(points: Points<'a>) -> Self {
        Self::with_level(points, Level::new())
    }

    /// With these vector instructions, in place of the best that the processor has.
    pub fn with_level(points: Points<'a>, level: Level) -> Self {
        let mut items = players(points);
        let mut cells = cells::cut(level, &mut items);
        let axes = positions(level, points, &items);
        enclose(&mut cells, &axes);
        Self { points, level, cells, items, axes }
    }

    /// For each point, how many other points are in its range; 0 for one that is no probe.
    pub fn count(&self, settle: impl Fn(usize, usize) -> bool + Sync) -> Vec<u32> {
        count::count(self, &settle)
    }

    /// Replaces `found` with the other points in range of `probe`, in ascending order.
    pub fn find(&self, probe: usize, settle: impl Fn(usize, usize) -> bool, found: &mut Vec<u32>) {
        found.clear();
        let (lat, lon, reach) = (self.points.lat[probe], self.points.lon[probe], self.points.probe_reach[probe]);
        if geo::on_globe(lat, lon) && narrow(reach) != NO_ROLE {
            self.find_in(0, probe, &Ball::point(position(lat, lon), narrow(reach), NO_ROLE), &settle, found);
            found.sort_unstable();
        }
    }

    fn find_in(
        &self,
        at: usize,
        probe: usize,
        ball: &Ball,
        settle: &impl Fn(usize, usize) -> bool,
        out: &mut Vec<u32>,
    ) {
        let cell = &self.cells[at];
        let others = cell.points().map(|row| (row, &self.items[row])).filter(|(_, item)| item.index as usize != probe);
        match (ball.judge(&cell.ball), cell.halves(at)) {
            (Verdict::Out, _) => {}
            (Verdict::In, _) => out.extend(others.map(|(_, item)| item.index)),
            (Verdict::Unsure, Some([first, second])) => {
                self.find_in(first, probe, ball, settle, out);
                self.find_in(second, probe, ball, settle, out);
            }
            (Verdict::Unsure, None) => {
                let [x, y, z] = &self.axes;
                for (row, item) in others {
                    match ball.judge(&Ball::point([x[row], y[row], z[row]], NO_ROLE, item.target_reach())) {
                        Verdict::Out => {}
                        Verdict::Unsure if !settle(probe, item.index as usize) => {}
                        Verdict::In | Verdict::Unsure => out.push(item.index),
                    }
                }
            }
        }
    }
}

fn players(Points { lat, lon, probe_reach, target_reach }: Points) -> Vec<Item> {
    let len = lat.len();
    assert!([lon.len(), probe_reach.len(), target_reach.len()] == [len; 3], "the columns differ in length");
    assert!(u32::try_from(len).is_ok(), "too many points to number");
    let item = |i: usize| {
        let reach = |column: &[f64]| if geo::on_globe(lat[i], lon[i]) { narrow(column[i]) } else { NO_ROLE };
        Item::new(i as u32, lat[i], lon[i], reach(probe_reach), reach(target_reach))
    };
    let mut items = parallel::map(0..len, item);
    items.retain(|item| item.probe_reach() != NO_ROLE || item.target_reach() != NO_ROLE);
    items
}

fn positions(level: Level, points: Points, items: &[Item]) -> [Vec<f64>; 3] {
    let fill = |(items, x, y, z): (&[Item], &mut [f64], &mut [f64], &mut [f64])| {
        // Fetching in a loop of its own lets the cache misses overlap.
        for ((item, x), y) in items.iter().zip(&mut *x).zip(&mut *y) {
            (*x, *y) = (points.lat[item.index as usize], points.lon[item.index as usize]);
        }
        dispatch!(level, _ => degrees_to_positions(&mut x[..items.len()], y, z));
    };
    let [mut x, mut y, mut z] = [(); 3].map(|()| vec![0.0; items.len() + LEAF_POINTS]);
    if items.len() < PARALLEL_POINTS {
        fill((items, &mut x, &mut y, &mut z));
    } else {
        let [x, y, z] = [&mut x, &mut y, &mut z].map(|axis| axis.par_chunks_mut(CHUNK_POINTS));
        (items.par_chunks(CHUNK_POINTS), x, y, z).into_par_iter().for_each(fill);
    }
    [x, y, z]
}

/// On entry `x` holds latitudes and `y` longitudes.
#[inline(always)]
fn degrees_to_positions(x: &mut [f64], y: &mut [f64], z: &mut [f64]) {
    for ((x, y), z) in x.iter_mut().zip(y).zip(z) {
        [*x, *y, *z] = position(*x, *y);
    }
}

fn enclose(cells: &mut [Cell], axes: &[Vec<f64>; 3]) {
    let enclose_leaf = |cell: &mut Cell| {
        if cell.is_leaf() {
            cell.ball.enclose_points(axes.each_ref().map(|axis| &axis[cell.points()]));
        }
    };
    if axes[0].len() < PARALLEL_POINTS {
        cells.iter_mut().for_each(enclose_leaf);
    } else {
        cells.par_iter_mut().for_each(enclose_leaf);
    }
    for at in (0..cells.len()).rev() {
        if let Some(halves) = cells[at].halves(at) {
            let [first, second] = halves.map(|half| cells[half].ball);
            cells[at].ball.enclose_balls(&first, &second);
        }
    }
}

/// So many points stay in the first-level cache between being fetched and being converted.
const CHUNK_POINTS: usize = 512;
