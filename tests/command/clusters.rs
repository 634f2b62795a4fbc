//! The shipped rules, held against a direct reading of their definition.

use std::collections::BTreeMap;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::{folder, throng};

struct Report {
    id: String,
    ts: i64,
    lat: f64,
    lon: f64,
    accuracy: Option<f64>,
}

const CN: usize = 4;
const MAX_AGE: i64 = 4_000;
const EVERY: i64 = 1_500;

/// By the angle between two vectors, which shares no formula with the product.
pub fn metres(a: [f64; 2], b: [f64; 2]) -> f64 {
    let vector = |place: [f64; 2]| {
        let [lat, lon] = place.map(f64::to_radians);
        [lat.cos() * lon.cos(), lat.cos() * lon.sin(), lat.sin()]
    };
    let chord = vector(a).iter().zip(vector(b)).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt();
    2.0 * 6_371_008.8 * (chord / 2.0).asin()
}

fn close(a: &Report, b: &Report) -> bool {
    let error = |r: &Report| r.accuracy.unwrap_or(0.0).min(25.0);
    metres([a.lat, a.lon], [b.lat, b.lon]) <= 50.0 + error(a) + error(b)
}

fn definition(reports: &[Report]) -> Vec<Value> {
    let mut sorted: Vec<_> = reports.iter().collect();
    sorted.sort_by_key(|report| report.ts);
    let (mut lines, mut had_clusters) = (Vec::new(), false);
    for at in (sorted[0].ts / EVERY + 1..=sorted[sorted.len() - 1].ts / EVERY + 1).map(|instant| instant * EVERY) {
        let latest: BTreeMap<_, _> =
            sorted.iter().filter(|r| at - MAX_AGE < r.ts && r.ts < at).map(|r| (&r.id, *r)).collect();
        let neighbours = |a: &Report| latest.values().filter(|b| a.id != b.id && close(a, b)).count();
        let mut candidates: Vec<_> =
            latest.values().map(|&a| (a, neighbours(a))).filter(|(_, count)| *count > CN).collect();
        candidates.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        let mut heads: Vec<(&Report, usize)> = Vec::new();
        for candidate in candidates {
            if !heads.iter().any(|(head, _)| close(head, candidate.0)) {
                heads.push(candidate);
            }
        }
        let clusters: Vec<_> =
            heads.iter().map(|(r, n)| json!({"id": r.id, "lat": r.lat, "lon": r.lon, "neighbors": n})).collect();
        if std::mem::replace(&mut had_clusters, !heads.is_empty()) || had_clusters {
            lines.push(json!({"type": "ClusterList", "at": at, "event": {"clusters": clusters}}));
        }
    }
    lines
}

/// Nodes that jump between the given places, in no order of time, with a gap in which all expire.
fn reports(places: &[[f64; 2]], rng: &mut ChaCha8Rng) -> Vec<Report> {
    let mut report = |_| {
        let [lat, lon] = places[rng.random_range(0..places.len())];
        let lat = (lat + rng.random_range(-0.001..0.001)).clamp(-90.0, 90.0);
        let east = (0.001 / lat.to_radians().cos()).min(180.0);
        Report {
            id: format!("n{}", rng.random_range(0..70)),
            ts: 1_700_000_000_000 + 100 * rng.random_range(0..60) + 20_000 * rng.random_range(0..2),
            lat,
            lon: (lon + rng.random_range(-east..east) + 180.0).rem_euclid(360.0) - 180.0,
            accuracy: rng.random_bool(0.7).then(|| rng.random_range(0.0..40.0)),
        }
    };
    let mut reports: Vec<_> = (0..400).map(&mut report).collect();
    reports.shuffle(rng);
    reports
}

#[test]
fn every_way_of_running_gives_what_the_definition_says() {
    let scenes: [&[[f64; 2]]; 4] =
        [&[[-22.97, -43.18], [35.68, 139.76]], &[[90.0, 0.0]], &[[-16.8, 180.0]], &[[0.0, 0.0], [-90.0, 0.0]]];
    for (seed, places) in scenes.into_iter().enumerate() {
        let reports = reports(places, &mut ChaCha8Rng::seed_from_u64(seed as u64));
        let row = |r: &Report| {
            format!("{},{},{},{},{}\n", r.id, r.ts, r.lat, r.lon, r.accuracy.map_or(String::new(), |a| a.to_string()))
        };
        let folder =
            folder(&[("in.csv", &format!("id,ts,lat,lon,accuracy\n{}", reports.iter().map(row).collect::<String>()))]);
        let expected = definition(&reports);
        assert!(expected.len() > 6 && expected.iter().any(|line| line["event"]["clusters"] == json!([])));
        for way in ["", "--slices 7", "--no-optimize", "--slices 3 --no-optimize"] {
            let arguments =
                format!("run --input in.csv --set CN={CN} --set MAX_AGE={MAX_AGE}ms --set EVERY={EVERY}ms {way}");
            assert_eq!(throng(folder.path(), &arguments).lines(), expected, "{places:?} {way}");
        }
    }
}

#[test]
fn the_pairs_are_there_for_whoever_asks() {
    // The second node is 125 m east of the first, where a degree of longitude is short.
    let folder = folder(&[(
        "in.csv",
        "id,ts,lat,lon\na,1700000000,52.76,5\nb,1700000000,52.76,5.001858\nc,1700000000,52.76,5.006\n",
    )]);
    let pairs = |distance| {
        let lines = throng(folder.path(), &format!("run --input in.csv --emit MNsTooClose --set D={distance}")).lines();
        lines
            .iter()
            .map(|line| format!("{}{}", line["event"]["A"]["id"], line["event"]["B"]["id"]).replace('"', ""))
            .collect::<Vec<_>>()
    };
    assert_eq!(pairs(126), ["ab", "ba"]);
    assert_eq!(pairs(124), [""; 0]);
}
