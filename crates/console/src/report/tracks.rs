//! Where the nodes went. Too many nodes are sampled by a hash of their ids, so that those kept have their whole way, and
//! too many fixes are thinned evenly in time.

use std::collections::HashMap;
use std::hash::Hasher;
use std::io::{self, Write};

use throng_model::{StableHasher, Text, Time};

pub struct Tracks {
    tracks: HashMap<Text, Vec<Fix>>,
    /// One node in 2 to this power is kept.
    halvings: u32,
    /// A node keeps its last fix in each span of 2 to this power of milliseconds.
    grain: u32,
    fixes: usize,
    reports: u64,
    max_nodes: usize,
    max_fixes: usize,
}

/// A time, and a latitude and a longitude in millionths of a degree.
type Fix = [i64; 3];

impl Tracks {
    pub fn new(max_nodes: usize, max_fixes: usize) -> Self {
        Tracks { tracks: HashMap::new(), halvings: 0, grain: 0, fixes: 0, reports: 0, max_nodes, max_fixes }
    }

    /// Times never decrease.
    pub fn add(&mut self, id: Text, at: Time, lat: f64, lon: f64) {
        self.reports += 1;
        if rarity(&id) < self.halvings {
            return;
        }
        let track = self.tracks.entry(id).or_default();
        if track.pop_if(|[last, ..]| *last >> self.grain == at >> self.grain).is_none() {
            self.fixes += 1;
        }
        track.push([at, (lat * 1e6).round() as i64, (lon * 1e6).round() as i64]);
        while self.tracks.len() > self.max_nodes {
            self.halvings += 1;
            self.tracks.retain(|id, _| rarity(id) >= self.halvings);
            self.recount();
        }
        while self.fixes > self.max_fixes && self.grain < Time::BITS - 1 {
            self.grain += 1;
            for track in self.tracks.values_mut() {
                let spans = track.chunk_by(|a, b| a[0] >> self.grain == b[0] >> self.grain);
                *track = spans.filter_map(|span| span.last().copied()).collect();
            }
            self.recount();
        }
    }

    pub fn reports(&self) -> u64 {
        self.reports
    }

    pub fn omission(&self) -> Option<String> {
        let nodes = (self.halvings > 0).then(|| format!("about one node in {}", 2f64.powi(self.halvings as i32)));
        let seconds = 2f64.powi(self.grain as i32) / 1e3;
        let fixes = (self.grain > 0).then(|| format!("at most one position of a node in {seconds} s"));
        let how: Vec<_> = nodes.into_iter().chain(fixes).collect();
        let (kept, all) = (self.fixes, self.reports);
        (!how.is_empty()).then(|| {
            format!("The map shows {kept} of {all} positions: {}. The rules saw them all.", how.join(", and "))
        })
    }

    /// As `[[ID, [TIME, LAT, LON, TIME, …]], …]`. Each fix is the difference from the one before, which is short.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let steps = |track: &[Fix]| -> Vec<i64> {
            let pairs = track.iter().zip([[0; 3]].iter().chain(track));
            pairs.flat_map(|(fix, before)| [0, 1, 2].map(|part| fix[part].wrapping_sub(before[part]))).collect()
        };
        let mut tracks: Vec<_> = self.tracks.iter().map(|(id, track)| (id.as_str(), steps(track))).collect();
        tracks.sort_unstable();
        Ok(serde_json::to_writer(out, &tracks)?)
    }

    fn recount(&mut self) {
        self.fixes = self.tracks.values().map(Vec::len).sum();
    }
}

/// At least N for one id in 2 to the power of N.
fn rarity(id: &str) -> u32 {
    let mut hasher = StableHasher::default();
    hasher.write(id.as_bytes());
    hasher.finish().leading_zeros()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn walk(nodes: usize, seconds: i64) -> Tracks {
        let mut tracks = Tracks::new(100, 2_000);
        for second in -seconds / 2..seconds / 2 {
            (0..nodes).for_each(|node| tracks.add(format!("n{node}").into(), second * 1_000, 1.5, second as f64 / 1e3));
        }
        tracks
    }

    #[test]
    fn a_small_input_is_written_whole() {
        let (tracks, mut text) = (walk(1, 2), Vec::new());
        tracks.write(&mut text).unwrap();
        assert_eq!(String::from_utf8(text).unwrap(), r#"[["n0",[-1000,1500000,-1000,1000,0,1000]]]"#);
        assert_eq!(tracks.omission(), None);
    }

    #[test]
    fn of_many_nodes_some_are_kept_with_their_whole_way() {
        let tracks = walk(5_000, 10);
        assert!((25..=100).contains(&tracks.tracks.len()));
        assert!(tracks.tracks.values().all(|track| track.len() == 10));
        assert!(tracks.omission().unwrap().contains(" of 50000 positions: about one node in "));
    }

    #[test]
    fn a_long_way_is_thinned_evenly() {
        let tracks = walk(10, 10_000);
        assert_eq!(tracks.tracks.len(), 10);
        assert!((1_000..=2_000).contains(&tracks.fixes));
        for track in tracks.tracks.values() {
            assert!(track[0][0] < -4_900_000 && track.last().unwrap()[0] == 4_999_000);
            assert!(track.windows(2).all(|pair| pair[1][0] - pair[0][0] <= 66_000));
        }
        assert!(tracks.omission().unwrap().contains("at most one position of a node in 65.536 s"));
    }
}
