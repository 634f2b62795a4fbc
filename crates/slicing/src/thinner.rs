//! Spreads the work of a global `peaks` over the map.

use throng_engine::plan::Thinning;
use throng_engine::{Area, Message};
use throng_model::geo::{METRES_PER_DEGREE, is_within, on_globe};

use crate::Cells;
use crate::cells::Region;

/// Drops the rows that it can tell are no peaks. Each of its slices sees far beyond its own cells, so that few rows
/// depend on what it cannot see. It holds nothing between firings.
#[derive(Debug)]
pub struct Thinner {
    pub serves: usize,
    pub cells: Cells,
    pub(crate) thinning: Thinning,
}

impl Thinner {
    pub(crate) fn new(serves: usize, thinning: Thinning) -> Self {
        Thinner { serves, cells: Cells::new(REACHES_PER_HALO * thinning.reach), thinning }
    }

    /// Passes on the ends of firings, and those of the region's own rows that may be peaks.
    pub(crate) fn thin(&self, region: &Region, messages: &[Message], mut send: impl FnMut(&Message)) {
        for firing in messages.split_inclusive(|message| message.row.is_none()) {
            let rows = firing.iter().flat_map(|message| &message.row);
            let mut kept = self.thinning.survivors(rows, |position| self.is_surrounded(region, position)).into_iter();
            for message in firing {
                let is_wanted = |row| kept.next() == Some(true) && region.owns(self.thinning.spot.position(row));
                if message.row.as_ref().is_none_or(is_wanted) {
                    send(message);
                }
            }
        }
    }

    /// Whether the region sees all in reach of a position, as it does if it owns one that is near enough.
    fn is_surrounded(&self, region: &Region, [lat, lon]: [f64; 2]) -> bool {
        let slack = self.cells.halo - self.thinning.reach;
        let degrees = slack / METRES_PER_DEGREE;
        let owns_near = |[north, east]: [f64; 2]| {
            let (there, across) = (lat + north * degrees, lon + east * degrees / lat.to_radians().cos());
            on_globe(there, across) && region.owns([there, across]) && is_within(lat, lon, there, across, slack)
        };
        PROBES.into_iter().any(owns_near)
    }
}

/// Doubt spreads by at most one reach from row to row, and most chains of rising rank end within a few.
const REACHES_PER_HALO: f64 = 6.0;

/// The position itself, and eight ways from it, each a little short of a unit long.
const PROBES: [[f64; 2]; 9] = [
    [0.0, 0.0],
    [0.98, 0.0],
    [-0.98, 0.0],
    [0.0, 0.98],
    [0.0, -0.98],
    [0.7, 0.7],
    [0.7, -0.7],
    [-0.7, 0.7],
    [-0.7, -0.7],
];
