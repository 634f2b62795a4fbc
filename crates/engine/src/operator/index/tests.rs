//! Holds the lookups by place against a scan.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use throng_epl::{Expr, Module, SourceFile, check};
use throng_model::{Order, Position, Surface};

use super::*;
use crate::eval::fold;
use crate::plan::DistanceJoin;

/// Each with the greatest distance at which it can hold.
const CONDITIONS: &[(&str, f64)] = &[
    ("distance(point(a.lat, a.lon), point(b.lat, b.lon)) <= 50", 50.0),
    ("distance(point(a.lat, a.lon), b.lat, b.lon) <= 50 and a.k = b.k", 50.0),
    ("contains(circle(a.lat, a.lon, 50), b.lat, b.lon)", 50.0),
    ("contains(circle(point(a.lat, a.lon), 20 + min(b.r, 30)), point(b.lat, b.lon)) = true", 50.0),
    ("intersects(circle(a.lat, a.lon, 20), circle(b.lat, b.lon, 30))", 50.0),
    ("distance(circle(a.lat, a.lon, 20), b.lat, b.lon) < 30", 50.0),
    ("contains(a.shape, b.lat, b.lon)", ANY),
    ("contains(b.shape, a.shape)", ANY),
    ("intersects(a.shape, b.shape) and a.k = b.k", ANY),
    ("contains(box(a.lat - 0.0002, a.lon - 0.0002, a.lat, a.lon), b.lat, b.lon)", ANY),
    ("distance(a.shape, b.lat, b.lon) <= b.r", ANY),
    ("distance(a.shape, b.lat, b.lon) = 0", ANY),
    ("a.r = 10 and abs(a.lat) < 80 and abs(b.lat) < 80 and not (distance(a.shape, b.shape) > 60)", ANY),
    ("planar_distance(a.x, a.y, b.x, b.y) <= 50", 50.0),
    ("planar_distance(b.shape, a.x, a.y) <= 10", ANY),
    ("planar_contains(a.shape, b.x, b.y)", ANY),
    ("planar_contains(planar_circle(a.x, a.y, 50), b.x, b.y)", 50.0),
    ("contains(planar_box(a.x, a.y, a.x + 30, a.y + 40), planar_point(b.x, b.y))", ANY),
    ("(a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y) <= 50 * 50", 50.0),
    ("(a.x - b.x) * (a.x - b.x) + (b.y - a.y) * (b.y - a.y) <= (10 + a.r + b.r) * (10 + a.r + b.r)", ANY),
    ("(a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y) <= a.r * a.r", ANY),
    ("(a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y) + (a.r - b.r) * (a.r - b.r) < 2500", 50.0),
    ("Math.sqrt((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y)) <= 50", 50.0),
    ("sqrt(pow(b.x - a.x, 2) + pow(b.y - a.y, 2)) <= 20 + min(a.r, 30)", 50.0),
];

#[test]
fn a_lookup_by_place_finds_all_that_a_scan_does_and_little_else() {
    let random = &mut ChaCha8Rng::seed_from_u64(1);
    let rows: Vec<_> = (0..150).map(|_| event(random)).collect();
    for &(text, longest) in CONDITIONS {
        let condition = condition(text);
        assert_eq!(DistanceJoin::find(&condition, 0, 1).map(|join| join.longest()), Some(longest), "{text}");
        let pairs = (0..rows.len()).flat_map(|a| (0..rows.len()).map(move |b| [a, b]));
        let pairs: Vec<_> = pairs.filter(|pair| Env::new(&pair.map(|n| &rows[n]), 0).holds(&condition)).collect();
        assert!(pairs.iter().filter(|[a, b]| a != b).count() >= 5, "{text} hardly ever holds");
        for held in [0, 1] {
            let lookup = Lookup::choose(&condition, held, 1 << (1 - held), true);
            let mut index = Index::new(&lookup);
            rows.iter().enumerate().for_each(|(number, row)| index.insert(&lookup, row, number));
            let find = |row: &Row| index.find(&lookup, &Env::new(row, 0)).iter().copied().collect::<Vec<_>>();
            let found: Vec<_> = rows.iter().map(find).collect();
            for pair in &pairs {
                assert!(found[pair[1 - held]].contains(&pair[held]), "{text}: {:?}", pair.map(|n| &rows[n]));
            }
            assert!(found.iter().all(|items| items.is_sorted()));
            assert!(found.concat().len() < rows.len() * rows.len() / 4, "{text} finds too much");
            rows.iter().enumerate().for_each(|(number, row)| index.remove(&lookup, row, &number));
            assert!(matches!(index, Index::Grids(grids) if grids.is_empty()), "{text} leaves something behind");
        }
    }
}

#[test]
fn a_lookup_among_fixed_shapes_finds_all_that_a_scan_does_and_little_else() {
    let random = &mut ChaCha8Rng::seed_from_u64(2);
    let entry = |time| Entry::new(Order::frontier(time), event(random));
    let entries: Vec<_> = (0..300).map(entry).collect();
    for text in [
        "contains(a.shape, b.lat, b.lon)",
        "contains(b.shape, a.shape)",
        "intersects(a.shape, b.shape)",
        "intersects(a.shape, line({point(b.lat, b.lon), point(b.lat - 0.0003, b.lon)}))",
        "distance(a.shape, b.lat, b.lon) <= 25",
        "distance(b.shape, a.shape) < 40",
    ] {
        let condition = condition(text);
        let lookup = Lookup::choose(&condition, 0, 1 << 1, true).among_fixed_rows(0);
        assert!(matches!(lookup, Lookup::Overlap { .. }), "{text}");
        let Indexes(indexes) = Indexes::over(std::slice::from_ref(&lookup), &entries);
        let (mut matches, mut candidates) = (0, 0);
        for known in &entries {
            let found = Vec::from_iter(indexes[0].find(&lookup, &Env::new(&known.row, 0)).iter().cloned());
            for held in entries.iter().filter(|held| Env::new(&[&held.row, &known.row], 0).holds(&condition)) {
                assert!(found.contains(held), "{text}: {held:?} and {known:?}");
                matches += 1;
            }
            assert!(found.is_sorted());
            candidates += found.len();
        }
        assert!(matches > 20 && candidates < entries.len().pow(2) / 4, "{text}: {matches} of {candidates}");
    }
}

#[test]
fn a_bound_may_read_any_of_the_known_sources() {
    let lookup = Lookup::choose(&condition("distance(a.lat, a.lon, b.lat, b.lon) < c.r"), 1, 0b101, true);
    assert!(matches!(lookup, Lookup::Near { .. }));
}

#[test]
fn what_bounds_no_distance_is_scanned() {
    for text in [
        "not contains(a.shape, b.lat, b.lon)",
        "distance(a.shape, b.shape) > 5",
        "distance(a.shape, b.shape) < current_timestamp",
        "(a.k - b.k) * (a.k - b.k) + (a.k - b.k) * (a.k - b.k) < 9",
        "(a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y) + a.r < 9",
    ] {
        assert_eq!(Lookup::choose(&condition(text), 1, 1, true), Lookup::Scan, "{text}");
    }
}

fn condition(text: &str) -> Expr {
    let text = format!(
        "create schema E(k int, lat double, lon double, x double, y double, r double, shape geometry);
         insert into Out select a from E#keepall as a, E#keepall as b, E#keepall as c where {text}"
    );
    let files = [SourceFile { path: "test.epl".into(), text }];
    let checked = check(&files, &[Module { files: vec![0], ..Module::default() }], fold);
    let program = checked.program.unwrap_or_else(|| panic!("{}", checked.diagnostics[0].render(&files, false)));
    program.statements[0].condition.clone()
}

/// Positions fall on lattices, so that many are just at a bound, or on an edge.
fn event(random: &mut ChaCha8Rng) -> Row {
    let site = random.random_range(0..SITES.len());
    let near = |random: &mut ChaCha8Rng, surface: Surface| {
        let [east, north] = [0; 2].map(|_| f64::from(random.random_range(-3..=3)));
        let [[lon, lat], [x, y]] = SITES[site];
        let lon = lon + east * if lat.abs() == 90.0 { 60.0 } else { 0.0002 };
        match surface {
            Surface::Globe => [if lon > 180.0 { lon - 360.0 } else { lon }, (lat + north * 0.0002).clamp(-90.0, 90.0)],
            Surface::Plane => [x + east * 10.0, y + north * 10.0],
        }
    };
    let surface = *[Surface::Globe, Surface::Plane].choose(random).unwrap();
    let corners = [0; 4].map(|_| near(random, surface));
    let points = corners.map(|at| Geometry::point(surface, at).unwrap());
    let shape = match random.random_range(0..5) {
        0 => Geometry::point(surface, corners[0]),
        1 => Geometry::circle(surface, corners[0], 30.0),
        2 => Geometry::line(&points),
        3 => {
            let eastward = (corners[1][0] - corners[0][0]).rem_euclid(360.0) <= 180.0;
            Geometry::rectangle(surface, corners[usize::from(!eastward)], corners[usize::from(eastward)])
        }
        _ => Geometry::hull(&points),
    };
    let ([lon, lat], [x, y]) = (near(random, Surface::Globe), near(random, Surface::Plane));
    let reach = *[0.0, 10.0, 30.0, -50.0].choose(random).unwrap();
    let numbers = [lat, lon, x, y, reach].map(|number| match random.random_range(0..100) {
        0 => Value::Null,
        1 => Value::Float(f64::NAN),
        2 => Value::Float(f64::INFINITY),
        _ => Value::Float(number),
    });
    let key = [Value::Int(1), Value::Int(1), Value::Int(2), Value::Null].choose(random).cloned();
    Row::new(key.into_iter().chain(numbers).chain([shape.map_or(Value::Null, Value::Geometry)]).collect::<Vec<_>>())
}

/// One on the globe and one in the plane: on the antimeridian, at the poles, and beyond where the plane fits the globe.
const SITES: [[Position; 2]; 6] = [
    [[180.0, 0.0], [0.0, 0.0]],
    [[0.0, 52.0], [683_000.0, 7_465_000.0]],
    [[0.0, 90.0], [20_015_114.0, 0.0]],
    [[0.0, -90.0], [-5e7, -3e7]],
    [[-43.0, -23.0], [0.0, 10_007_557.0]],
    [[180.0, 70.0], [1_000.1, 0.3]],
];

const ANY: f64 = f64::INFINITY;
