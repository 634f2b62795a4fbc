//! Times the spatial kernel alone, with each level of vector instructions that the processor has. It prints a table, and
//! fails if their counts differ.

use std::time::Instant;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use throng_model::geo::{EARTH_RADIUS, distance};
use throng_model::near::{Grid, Points, levels};

fn main() {
    println!("| Points | Instructions | Building | Counting |\n|---|---|---|---|");
    for (name, count, side) in WORKLOADS {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let mut degrees =
            || Vec::from_iter((0..count).map(|_| (random.random::<f64>() * side / EARTH_RADIUS).to_degrees()));
        let (lat, lon, reach) = (degrees(), degrees(), vec![METRES / 2.0; count]);
        let points = Points { lat: &lat, lon: &lon, probe_reach: &reach, target_reach: &reach };
        let mut first = None;
        for level in levels() {
            let mut times = [(); 2].map(|()| Vec::new());
            for _ in 0..RUNS {
                let began = Instant::now();
                let grid = Grid::with_level(points, level);
                let built = began.elapsed();
                let counts = grid.count(|a, b| distance(lat[a], lon[a], lat[b], lon[b]) <= METRES);
                times[0].push(built);
                times[1].push(began.elapsed() - built);
                assert!(*first.get_or_insert_with(|| counts.clone()) == counts, "{level:?} counts otherwise");
            }
            let [building, counting] = times.map(|mut times| *times.select_nth_unstable(RUNS / 2).1);
            let level = String::from_iter(format!("{level:?}").chars().take_while(|&letter| letter != '('));
            println!("| `{name}` | {level} | {building:.1?} | {counting:.1?} |");
        }
    }
}

/// Each with its points, and the side of their square in metres.
const WORKLOADS: [(&str, usize, f64); 2] = [("city", 1_000_000, 30_000.0), ("crowd", 100_000, 300.0)];

const METRES: f64 = 50.0;
const RUNS: usize = 9;
