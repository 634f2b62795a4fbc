//! Guesses which peak a place is in reach of. Most rows of a crowd are in reach of one, and a guess spares the search.

use throng_model::geo::METRES_PER_DEGREE;

/// For each patch of the map, the nearest of the peaks around it. Patches far apart may share an entry.
pub struct Shade {
    entries: Vec<Entry>,
    /// Patches to a degree of latitude, and of longitude.
    scale: [f64; 2],
}

#[derive(Clone, Copy)]
struct Entry {
    peak: u32,
    /// The square of its distance, in patches.
    gap: u32,
}

impl Shade {
    /// For so many rows, near this latitude.
    pub fn new(rows: usize, reach: f64, lat: f64) -> Self {
        let scale = METRES_PER_DEGREE * f64::from(PATCHES_IN_REACH) / reach;
        let entries = vec![Entry { peak: u32::MAX, gap: u32::MAX }; (rows / 2).next_power_of_two()];
        Shade { entries, scale: [scale, scale * lat.to_radians().cos()] }
    }

    pub fn cast(&mut self, lat: f64, lon: f64, peak: usize) {
        let ([row, column], around) = (self.patch(lat, lon), -PATCHES_IN_REACH..=PATCHES_IN_REACH);
        for north in around.clone() {
            for east in around.clone() {
                let place = self.place([row.wrapping_add(north), column.wrapping_add(east)]);
                let gap = (north * north + east * east).unsigned_abs();
                if gap < self.entries[place].gap {
                    self.entries[place] = Entry { peak: peak as u32, gap };
                }
            }
        }
    }

    /// One that was cast, however far away.
    #[inline]
    pub fn guess(&self, lat: f64, lon: f64) -> Option<usize> {
        let Entry { peak, gap } = self.entries[self.place(self.patch(lat, lon))];
        (gap != u32::MAX).then_some(peak as usize)
    }

    #[inline]
    fn patch(&self, lat: f64, lon: f64) -> [i32; 2] {
        [((lat + 90.0) * self.scale[0]) as i32, ((lon + 180.0) * self.scale[1]) as i32]
    }

    /// Neighbours in a row lie together.
    #[inline]
    fn place(&self, [row, column]: [i32; 2]) -> usize {
        let start = row.cast_unsigned().wrapping_mul(0x9E37_79B9) >> 8;
        start.wrapping_add(column.cast_unsigned()) as usize & (self.entries.len() - 1)
    }
}

const PATCHES_IN_REACH: i32 = 2;
