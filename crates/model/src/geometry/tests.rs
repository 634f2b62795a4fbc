use ::geo::{Distance, Euclidean, Intersects, LineString, Point, Polygon, Relate};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::Surface::{Globe, Plane};
use super::*;
use crate::geo::{EARTH_RADIUS, METRES_PER_DEGREE};

fn read(text: &str) -> Geometry {
    Geometry::parse(text, Globe).unwrap()
}

fn points(surface: Surface, positions: &[Position]) -> Vec<Geometry> {
    positions.iter().map(|&at| Geometry::point(surface, at).unwrap()).collect()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, within: f64) {
    assert!((found - expected).abs() <= within, "{found} is not {expected}");
}

#[test]
fn a_box_from_179_to_minus_179_crosses_the_antimeridian() {
    let strait = Geometry::rectangle(Globe, [179.0, -1.0], [-179.0, 1.0]).unwrap();
    let lons = [179.5, 180.0, -180.0, -179.0, 0.0, 178.9];
    assert_eq!(lons.map(|lon| strait.holds([lon, 0.0])), [true, true, true, true, false, false]);
    assert_near(strait.distance_to([-178.0, 0.0]).unwrap(), METRES_PER_DEGREE, 1e-6);
    assert_near(strait.enclosure().unwrap().1, METRES_PER_DEGREE * 2.0_f64.sqrt(), 10.0);
    assert_eq!(Geometry::centroid(&[strait]), Geometry::point(Globe, [180.0, 0.0]));
}

#[test]
fn circles_are_in_metres_at_any_latitude() {
    let circle = Geometry::circle(Globe, [5.0, 52.76], 200.0).unwrap();
    let east = |metres| Globe.destination([5.0, 52.76], 90.0, metres).unwrap();
    assert_eq!([125.0, 199.9, 200.1].map(|metres| circle.holds(east(metres))), [true, true, false]);
    assert_near(circle.distance_to(east(250.0)).unwrap(), 50.0, 1e-6);
}

#[test]
fn slightly_invalid_shapes_load() {
    let open = read(r#"{"type":"Polygon","coordinates":[[[0,0,9],[0,2,9],[2,2,9],[2,2,9],[2,0,9]],[]]}"#);
    let bow_tie = read("POLYGON((0 0, 2 2, 2 0, 0 2, 0 0))");
    let overlapping = read("MULTIPOLYGON(((0 0, 2 0, 2 2, 0 2, 0 0)), ((0 0, 3 0, 3 3, 0 3, 0 0)))");
    let stray_hole = read("SRID=4326;POLYGON((0 0, 2 0, 2 2, 0 2, 0 0), (5 5, 6 5, 6 6, 5 5))");
    for shape in [open, bow_tie, overlapping, stray_hole] {
        assert_eq!([[0.5, 1.0], [5.9, 5.1]].map(|at| shape.holds(at)), [true, false], "{shape}");
    }
    assert_eq!(read("POINT(180.00000000000006 0)"), read("point z (180 -0 7)"));
    let empty = read("POLYGON EMPTY");
    assert_eq!((empty.holds([0.0; 2]), empty.distance_to([0.0; 2]), empty.enclosure()), (false, None, None));
}

#[test]
fn what_is_no_shape_is_refused_with_its_cause() {
    let deep = "GEOMETRYCOLLECTION(".repeat(100_000);
    let deep_json = r#"{"type":"GeometryCollection","geometries":["#.repeat(100_000);
    let cases = [
        ("", "neither GeoJSON nor WKT"),
        ("POINT(1 2) POINT(3 4)", "more text"),
        ("POINT(683000 7465000)", "longitude 683000 and latitude 7465000 are off the globe"),
        (r#"{"type":"Point","coordinates":[1]}"#, "not GeoJSON"),
        (r#"{"type":"Point","coordinates":[1,2],"radius":-1}"#, "radius"),
        (r#"{"type":"LineString","coordinates":[[1,2],[3,4]],"radius":1}"#, "radius"),
        (&deep, "nest"),
        (&deep_json, "not GeoJSON"),
    ];
    for (text, cause) in cases {
        let error = Geometry::parse(text, Globe).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn text_reads_back_exactly() {
    let circle = Geometry::circle(Plane, [1e6, 0.1], 2.5).unwrap();
    assert_eq!(circle.to_string(), r#"{"type":"Point","coordinates":[1000000.0,0.1],"planar":true,"radius":2.5}"#);
    let mixed = "GEOMETRYCOLLECTION(MULTIPOINT(1 2, 3 4), LINESTRING(0 0, 0.1 0.7), POLYGON((0 0, 1 0, 1 1)))";
    for shape in [circle, read(mixed), read("MULTILINESTRING((0 0, 1 1), (2 2, 3 3))"), read("POINT EMPTY")] {
        assert_eq!(read(&shape.to_string()), shape);
    }
}

/// A star with its corners on whole numbers, so that positions often fall on edges.
fn star(random: &mut ChaCha8Rng) -> Vec<Position> {
    let [x, y] = [0; 2].map(|_| f64::from(random.random_range(-3..=3)));
    let most = random.random_range(1..7);
    let rays = [[1, 0], [1, 1], [0, 1], [-1, 1], [-1, 0], [-1, -1], [0, -1], [1, -1]];
    let corner = |[east, north]: [i32; 2]| {
        let reach = random.random_range((most + 1) / 2..=most);
        [x + f64::from(east * reach), y + f64::from(north * reach)]
    };
    rays.map(corner).to_vec()
}

#[test]
fn planar_relations_agree_with_the_unprepared_library() {
    let random = &mut ChaCha8Rng::seed_from_u64(1);
    let frame = vec![[-12.0, -12.0], [12.0, -12.0], [12.0, 12.0], [-12.0, 12.0]];
    for _ in 0..1_000 {
        let [(a, plain_a), (b, plain_b)] = [0; 2].map(|_| {
            let (mut shape, ring) = (Shape::on(Plane), star(random));
            let plain: ::geo::Geometry = match random.random_range(0..5) {
                0 => (shape.points.push(ring[0]), Point::from(ring[0]).into()).1,
                1 => (shape.lines.push(ring[..3].to_vec()), LineString::from(ring[..3].to_vec()).into()).1,
                2 => {
                    shape.polygons.push(vec![frame.clone(), ring.clone()]);
                    Polygon::new(frame.clone().into(), vec![ring.into()]).into()
                }
                _ => (shape.polygons.push(vec![ring.clone()]), Polygon::new(ring.into(), Vec::new()).into()).1,
            };
            (Geometry::new(shape).unwrap(), plain)
        });
        assert_eq!(a.intersects(&b), Some(plain_a.intersects(&plain_b)), "{a} {b}");
        assert_eq!(a.contains(&b), Some(plain_a.relate(&plain_b).is_covers()), "{a} {b}");
        assert_eq!(a.contains(&a), Some(true), "{a}");
        assert_near(a.distance(&b).unwrap(), Euclidean.distance(&plain_a, &plain_b), 1e-9);
    }
}

#[test]
fn the_distance_to_a_line_is_the_least_to_any_of_its_positions() {
    let random = &mut ChaCha8Rng::seed_from_u64(2);
    for _ in 0..200 {
        let centre = [[0.0, 0.0], [179.99, 60.0], [20.0, 89.9], [-43.0, -23.0]][random.random_range(0..4)];
        let reach = 10.0_f64.powf(random.random_range(1.0..7.0));
        let mut near = || Globe.destination(centre, random.random_range(0.0..360.0), random.random_range(0.0..reach));
        let [to, corners @ ..] = [0; 10].map(|_| near().unwrap());
        let line = Geometry::line(&points(Globe, &corners)).unwrap();
        let samples = || line.0.shape.edges().flat_map(|edge| (0..=200).map(move |n| edge.at(f64::from(n) / 200.0)));
        let (found, along) = (line.distance_to(to).unwrap(), line.distance_along(to).unwrap());
        assert!(samples().all(|at| Globe.distance(at, to) >= found - 1e-6), "{line} {to:?}");
        assert_near(Globe.distance(line.position_along(along).unwrap(), to), found, 1e-3);
        let (middle, radius) = line.enclosure().unwrap();
        assert!(samples().all(|at| Globe.distance(at, middle) <= radius + 1e-6), "{line}");
        let hull = Geometry::hull(&points(Globe, &corners)).unwrap();
        assert!(corners.iter().all(|&at| hull.holds(at)), "{hull}");
    }
}

#[test]
fn a_polygon_of_many_corners_is_searched_by_its_tree() {
    let corner = |n: u32| Globe.destination([10.0, 50.0], f64::from(n) * 0.0036, 5_000.0).unwrap();
    let polygons = vec![vec![(0..100_000).map(corner).collect()]];
    let disc = Geometry::new(Shape { polygons, ..Shape::on(Globe) }).unwrap();
    for n in 0..10_000 {
        let metres = f64::from(n) * 0.7 + 0.05;
        assert_eq!(disc.holds(Globe.destination([10.0, 50.0], f64::from(n), metres).unwrap()), metres < 5_000.0);
    }
    let circle = Geometry::circle(Globe, [10.0, 50.0], 5_000.0).unwrap();
    assert_near(disc.area(), circle.area(), 1.0);
    assert_near(disc.length(), circle.length(), 1e-3);
}

#[test]
fn measures_follow_edges_that_are_straight_in_degrees() {
    let world = Geometry::rectangle(Globe, [-180.0, -90.0], [180.0, 90.0]).unwrap();
    assert_near(world.area() / (4.0 * std::f64::consts::PI * EARTH_RADIUS * EARTH_RADIUS), 1.0, 1e-12);
    assert_near(read("LINESTRING(0 60, 90 60)").length() / METRES_PER_DEGREE, 45.0, 1e-4);
    let yard = Geometry::parse("POLYGON((0 0, 0 10, 10 10, 10 0), (1 1, 3 1, 3 3, 1 3))", Plane).unwrap();
    assert_eq!((yard.area(), yard.length()), (96.0, 48.0));
}

#[test]
fn a_hull_is_no_more_than_it_must_be() {
    let hull = |positions: &[Position]| Geometry::hull(&points(Globe, positions)).unwrap();
    assert_eq!(hull(&[[1.0, 1.0]; 3]), read("POINT(1 1)"));
    assert_eq!(hull(&[[1.0, 1.0], [2.0, 2.0], [0.0, 0.0]]), read("LINESTRING(0 0, 2 2)"));
    assert_eq!(hull(&[[1.0, 1.0], [2.0, 2.0], [0.0, 0.0], [3.0, 3.0]]), read("LINESTRING(0 0, 3 3)"));
    assert_eq!(hull(&[[0.0, 4.0], [1.0, 1.0], [4.0, 0.0], [0.0, 0.0]]), read("POLYGON((0 0, 4 0, 0 4))"));
    let across = hull(&[[179.0, 0.0], [-179.0, 2.0], [-179.0, -2.0]]);
    assert_eq!(across, read("MULTIPOLYGON(((179 0, 180 -1, 180 1)), ((-180 -1, -179 -2, -179 2, -180 1)))"));
    let circle = Geometry::circle(Globe, [5.0, 52.0], 300.0).unwrap();
    assert_eq!(Geometry::hull(std::slice::from_ref(&circle)).unwrap().contains(&circle), Some(true));
}

#[test]
fn a_geohash_names_a_cell_that_holds_its_position() {
    assert_eq!(Geometry::geohash([10.40744, 57.64911], 11).as_deref(), Some("u4pruydqqvj"));
    for at in [[180.0, 90.0], [-180.0, -90.0], [0.0, 0.0], [-43.2, -22.9]] {
        assert!((1..=12).all(|n| Geometry::geohash_cell(&Geometry::geohash(at, n).unwrap()).unwrap().holds(at)));
    }
    assert_eq!([0, 13].map(|letters| Geometry::geohash([0.0; 2], letters)), [None, None]);
    assert_eq!(["", "a", "é", "u4pruydqqvjuu"].map(Geometry::geohash_cell), [None, None, None, None]);
}

#[test]
fn the_tree_finds_the_same_neighbours_as_a_sort() {
    let random = &mut ChaCha8Rng::seed_from_u64(3);
    for (surface, centre) in [(Globe, [180.0, 10.0]), (Globe, [0.0, 89.99]), (Plane, [7e5, 7e6])] {
        let mut shape = || {
            let [kind, bearing, metres] = [8, 12, 9].map(|most| f64::from(random.random_range(0..most)));
            let ends =
                [0.0, 20.0].map(|turn| surface.destination(centre, bearing * 30.0 + turn, metres * 400.0).unwrap());
            match kind as u8 {
                0 => None,
                1 => Geometry::circle(surface, ends[0], 150.0),
                2 => Geometry::line(&points(surface, &ends)),
                _ => Geometry::point(surface, ends[0]),
            }
        };
        let shapes: Vec<_> = (0..150).map(|_| shape()).collect();
        let neighbours = Neighbours::new(shapes.clone());
        for (to, count) in (0..40).filter_map(|n| Some((shape()?, [3, 0, 1, 20, 999][n % 5]))) {
            let distance = |place: usize| shapes[place].as_ref()?.distance(&to);
            let mut sorted: Vec<_> = (0..shapes.len()).filter_map(|place| Some((distance(place)?, place))).collect();
            sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
            let expected: Vec<_> = sorted.iter().take(count).map(|(_, place)| *place).collect();
            assert_eq!(neighbours.nearest(&to, count), expected);
        }
    }
}

/// Corners on a lattice, so that many positions lie on edges, and edges on each other.
#[test]
fn a_small_shape_answers_as_its_tree_does() {
    let random = &mut ChaCha8Rng::seed_from_u64(3);
    for site in [[0.0, 0.0], [-43.0, -23.0], [20.0, 79.9], [179.9375, 50.0], [0.0, 89.9375]].repeat(40) {
        let mut place = || site.map(|at| at + f64::from(random.random_range(-8..=8)) / 128.0);
        let polygons = vec![
            vec![vec![place(), place(), place(), place(), place()], vec![place(), place(), place()]],
            vec![vec![place(), place(), place()]],
        ];
        let small = Geometry::new(Shape { polygons, ..Shape::on(Globe) }).unwrap();
        let (shape, extent) = (small.0.shape.clone(), small.0.extent);
        let large =
            Geometry(Arc::new(Prepared { shape, extent, wraps: false, is_small: false, edges: OnceLock::new() }));
        assert!(small.0.is_small);
        for step in (0..50).map(|_| [place(), place()]).flat_map(|[from, to]| [[from, to], [from, from]]) {
            assert_eq!(
                (small.holds(step[0]), small.distance_to(step[0])),
                (large.holds(step[0]), large.distance_to(step[0]))
            );
            let built = large.intersects(&Geometry::line(&points(Globe, &step)).unwrap());
            assert_eq!([small.intersects_step(step), large.intersects_step(step)], [built; 2], "{small} {step:?}");
        }
    }
}

#[test]
fn a_plain_polygon_is_read_as_any_other() {
    let text = r#"{"type":"Polygon","coordinates":[[[0,0],[0.1,2],[2,2e0]],[[1,1],[1,1.5],[0.7,1.1],[1,1]],[]]}"#;
    assert_eq!(read(text), read(&text.replacen('{', r#"{"bbox":[0,0,2,2],"#, 1)));
}

#[test]
fn bounds_hold_all_that_is_within_their_margin() {
    for (centre, metres) in [[0.0, 0.0], [179.99, 60.0], [10.0, -89.9], [10.0, 85.0]]
        .into_iter()
        .flat_map(|at| [1.0, 2e3, 4e5, 2e7].map(|metres| (at, metres)))
    {
        let Bounds { low, high } = Geometry::circle(Globe, centre, metres / 2.0).unwrap().bounds(metres / 2.0).unwrap();
        for at in (0..360).map(|bearing| Globe.destination(centre, bearing.into(), metres).unwrap()) {
            assert!((0..2).all(|axis| (low[axis]..=high[axis]).contains(&at[axis])), "{centre:?} {metres}");
        }
    }
}
