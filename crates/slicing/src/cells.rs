use std::hash::Hasher;

use smallvec::SmallVec;
use throng_engine::Area;
use throng_model::StableHasher;
use throng_model::geo::{EARTH_RADIUS, METRES_PER_DEGREE, on_globe};

use crate::cuts::Cuts;

/// A quadtree over latitude and longitude, for a stage whose events meet within `halo` metres.
///
/// The upper half of a position's code is a hash of its cell, so even ranges of codes deal any city's cells among all
/// slices without knowing where the city is. The lower half goes on down the tree, so that a range can also end within
/// a cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cells {
    pub halo: f64,
    level: u32,
}

/// One slice's cells.
pub struct Region {
    pub cells: Cells,
    pub cuts: Cuts,
    pub slice: u32,
}

pub type Slices = SmallVec<[u32; 4]>;

/// Columns or rows of the finest squares, both ends included.
type Span = [u32; 2];

impl Cells {
    pub fn new(halo: f64) -> Self {
        let level = (180.0 * METRES_PER_DEGREE / (HALOS_PER_CELL * halo)).log2().clamp(0.0, MAX_LEVEL);
        Cells { halo, level: level as u32 }
    }

    /// In degrees of latitude. A cell is twice as many degrees wide.
    pub fn height(&self) -> f64 {
        180.0 / f64::from(1u32 << self.level)
    }

    pub fn code(&self, [lat, lon]: [f64; 2]) -> Option<u64> {
        on_globe(lat, lon).then(|| code(self.square(lon, 180.0), self.square(lat, 90.0)))
    }

    /// The first code of a position's cell.
    pub(crate) fn code_of_cell(&self, position: [f64; 2]) -> Option<u64> {
        self.code(position).map(|code| code >> (2 * FINE_LEVELS) << (2 * FINE_LEVELS))
    }

    /// Which square of the finest level an angle in ±`range` falls in. It never decreases as the angle grows.
    fn square(&self, degrees: f64, range: f64) -> u32 {
        let squares = 1u32 << (self.level + FINE_LEVELS);
        (((degrees + range) / (2.0 * range) * f64::from(squares)) as u32).min(squares - 1)
    }

    /// Adds the slices that own a position within the halo of this one.
    pub(crate) fn slices_near(&self, cuts: &Cuts, [lat, lon]: [f64; 2], found: &mut Slices) {
        if !on_globe(lat, lon) {
            return found.extend((!found.contains(&NOWHERE)).then_some(NOWHERE));
        }
        let angle = (self.halo * (1.0 + MARGIN) + MARGIN_METRES) / EARTH_RADIUS;
        let north = angle.to_degrees();
        let sine = angle.sin() / lat.to_radians().cos();
        // Near a pole the arcsine is too steep to trust, and all longitudes are close anyway.
        let east = if lat.abs() + north >= 90.0 || sine > 0.99 { 180.0 } else { sine.asin().to_degrees() };
        let rows = [lat - north, lat + north].map(|lat| self.square(lat, 90.0));
        for turn in [0.0, -360.0, 360.0] {
            let (west, east) = (lon - east + turn, lon + east + turn);
            if west <= 180.0 && east >= -180.0 {
                slices_in([west, east].map(|lon| self.square(lon, 180.0)), rows, cuts, found);
            }
        }
    }

    /// Squares that cover a box of west, south, east and north, each with its slice. They are no lower than `grain`
    /// degrees, so where a cut runs through one it goes to the slice of its first corner. None if the box has more than
    /// `most` cells.
    pub fn patches(&self, cuts: &Cuts, area: [f64; 4], grain: f64, most: usize) -> Option<Vec<(u32, [f64; 4])>> {
        let [west, south, east, north] = area;
        let wanted =
            [[west, east].map(|lon| self.square(lon, 180.0)), [south, north].map(|lat| self.square(lat, 90.0))];
        let unit = self.height() / f64::from(1u32 << FINE_LEVELS);
        let mut patches = Vec::new();
        for corner in cells_in(wanted, most)? {
            descend(corner, 1 << FINE_LEVELS, wanted, (grain / unit) as u32, cuts, &mut |slice, [x, y], side| {
                let (lon, lat) = (|x| f64::from(x) * 2.0 * unit - 180.0, |y| f64::from(y) * unit - 90.0);
                patches.push((slice, [lon(x), lat(y), lon(x + side), lat(y + side)]));
            });
        }
        Some(patches)
    }
}

fn slices_in(columns: Span, rows: Span, cuts: &Cuts, found: &mut Slices) {
    let Some(cells) = cells_in([columns, rows], MAX_CELLS_VISITED) else {
        return *found = (0..cuts.slices()).collect();
    };
    for corner in cells {
        descend(corner, 1 << FINE_LEVELS, [columns, rows], 0, cuts, &mut |slice, _, _| {
            found.extend((!found.contains(&slice)).then_some(slice));
        });
    }
}

/// The first corner of each, unless they are more than `most`.
fn cells_in([columns, rows]: [Span; 2], most: usize) -> Option<impl Iterator<Item = [u32; 2]>> {
    let cells = |[first, last]: Span| first >> FINE_LEVELS..=last >> FINE_LEVELS;
    let corners = cells(columns).flat_map(move |x| cells(rows).map(move |y| [x << FINE_LEVELS, y << FINE_LEVELS]));
    (cells(columns).count() * cells(rows).count() <= most).then_some(corners)
}

/// Visits the largest squares that lie in one slice, or are no wider than `grain`. The codes of a square of the tree are
/// one range.
fn descend(
    [x, y]: [u32; 2],
    side: u32,
    wanted @ [columns, rows]: [Span; 2],
    grain: u32,
    cuts: &Cuts,
    visit: &mut impl FnMut(u32, [u32; 2], u32),
) {
    if x > columns[1] || x + side <= columns[0] || y > rows[1] || y + side <= rows[0] {
        return;
    }
    let first = code(x, y);
    let slice = cuts.slice_of(first);
    if side > grain && slice != cuts.slice_of(first + (u64::from(side) * u64::from(side) - 1)) {
        let half = side / 2;
        for corner in [[x, y], [x + half, y], [x, y + half], [x + half, y + half]] {
            descend(corner, half, wanted, grain, cuts, visit);
        }
    } else {
        visit(slice, [x, y], side);
    }
}

fn code(x: u32, y: u32) -> u64 {
    let mut cell = StableHasher::default();
    cell.write_u64(u64::from(x >> FINE_LEVELS) << 32 | u64::from(y >> FINE_LEVELS));
    cell.finish() << 32 | spread(x) | spread(y) << 1
}

/// Moves each of the low 16 bits to twice its place.
fn spread(bits: u32) -> u64 {
    let steps = [(8, 0x00ff_00ff), (4, 0x0f0f_0f0f), (2, 0x3333_3333), (1, 0x5555_5555)];
    steps.iter().fold(u64::from(bits & 0xffff), |bits, (shift, mask)| (bits | bits << shift) & mask)
}

impl Area for Region {
    fn owns(&self, position: [f64; 2]) -> bool {
        self.cells.code(position).map_or(NOWHERE, |code| self.cuts.slice_of(code)) == self.slice
    }

    fn sees(&self, position: [f64; 2]) -> bool {
        self.owns(position) || {
            let mut near = Slices::new();
            self.cells.slices_near(&self.cuts, position, &mut near);
            near.contains(&self.slice)
        }
    }
}

/// The slice of the events that have no position. They meet no other, but a pattern may be waiting for just that.
const NOWHERE: u32 = 0;

/// A cell is at least this many halos high, which keeps the copies in halos below half of the events.
const HALOS_PER_CELL: f64 = 8.0;

/// Cells of 1.2 km: small enough that a town has dozens.
const MAX_LEVEL: f64 = 14.0;

const FINE_LEVELS: u32 = 16;

/// A halo that touches more cells, as round a pole, goes to all slices.
const MAX_CELLS_VISITED: usize = 64;

/// Far above the rounding of any distance, so that a pair on the very limit is still inside the halo.
const MARGIN: f64 = 1e-6;
const MARGIN_METRES: f64 = 1e-3;

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;
    use throng_model::geo::distance;

    use super::*;

    #[test]
    fn a_slice_sees_all_within_the_halo_of_what_it_owns() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let mut across = 0;
        for centre in [[0.0, 0.0], [90.0, 0.0], [-89.999, 40.0], [-16.8, 180.0], [70.0, -180.0], [-22.97, -43.18]] {
            for halo in [0.0, 0.5, 100.0, 40_000.0, 9_000_000.0, 30_000_000.0] {
                let size = 2.0 * halo / METRES_PER_DEGREE;
                let mut point = || {
                    let lat = (centre[0] + rng.random_range(-size..=size)).clamp(-90.0, 90.0);
                    let east = (size / lat.to_radians().cos()).min(180.0);
                    [lat, (centre[1] + rng.random_range(-east..=east) + 180.0).rem_euclid(360.0) - 180.0]
                };
                let points: Vec<_> = (0..60).map(|_| point()).collect();
                let cells = Cells::new(halo);
                for cuts in [Cuts::even(5), Cuts::dividing(points.iter().filter_map(|&p| cells.code(p)).collect(), 7)] {
                    for (&a, &b) in points.iter().flat_map(|a| points.iter().map(move |b| (a, b))) {
                        let slice = cuts.slice_of(cells.code(a).unwrap());
                        let region = Region { cells, cuts: cuts.clone(), slice };
                        if distance(a[0], a[1], b[0], b[1]) <= halo && !region.owns(b) {
                            assert!(region.sees(b), "{a:?} {b:?} {halo}");
                            across += 1;
                        }
                    }
                }
            }
        }
        assert!(across > 10_000, "only {across} pairs crossed a border");
    }

    #[test]
    fn each_position_lies_in_one_patch_of_its_slice() {
        let (mut rng, cells, area) = (ChaCha8Rng::seed_from_u64(2), Cells::new(100.0), [-43.3, -23.0, -43.2, -22.9]);
        let points = Vec::from_iter((0..300).map(|_| [rng.random_range(-23.0..-22.9), rng.random_range(-43.3..-43.2)]));
        let cuts = Cuts::dividing(points.iter().step_by(7).filter_map(|&point| cells.code(point)).collect(), 5);
        let patches = cells.patches(&cuts, area, 0.0, 100).unwrap();
        for point @ [lat, lon] in points {
            let around = patches.iter().filter(|(_, [w, s, e, n])| (*w..*e).contains(&lon) && (*s..*n).contains(&lat));
            assert_eq!(Vec::from_iter(around.map(|(slice, _)| *slice)), [cuts.slice_of(cells.code(point).unwrap())]);
        }
        assert!(cells.patches(&cuts, area, 1e-3, 100).unwrap().len() < patches.len());
        assert_eq!(cells.patches(&cuts, area, 0.0, 10), None);
    }

    /// The live tests gather their crowd here.
    #[test]
    fn slices_meet_at_this_corner() {
        let mut near = Slices::new();
        Cells::new(100.0).slices_near(&Cuts::even(3), [-22.5, -45.0], &mut near);
        assert!(near.len() > 1);
    }

    #[test]
    fn even_cuts_spread_a_city_with_few_copies() {
        let (cells, cuts) = (Cells::new(100.0), Cuts::even(3));
        let (mut owned, mut copies) = ([0; 3], 0);
        for (row, column) in (0..100).flat_map(|row| (0..100).map(move |column| (row, column))) {
            let position = [-23.05 + f64::from(row) * 0.002, -43.4 + f64::from(column) * 0.003];
            owned[cuts.slice_of(cells.code(position).unwrap()) as usize] += 1;
            let mut near = Slices::new();
            cells.slices_near(&cuts, position, &mut near);
            copies += near.len() - 1;
        }
        assert!(owned.iter().all(|share| (2_500..4_200).contains(share)), "{owned:?}");
        assert!(copies < 2_500, "{copies}");
    }
}
