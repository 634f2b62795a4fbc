use rand::RngExt;

use super::{ORIGINS, cases, moved, near, one_of};
use crate::predict::plane::Plane;
use crate::{Circle, Eagerness, Quality, Terms, Uncounted};

#[test]
fn the_plane_keeps_distances_from_its_origin() {
    for (mut random, origin) in cases(200) {
        let (east, north) = (random.random_range(-3e5..3e5), random.random_range(-3e5..3e5));
        let place = moved(origin, east, north);
        let back = Plane::around(origin).point(place);
        assert!(place.on_globe() && (origin.distance(place) - f64::hypot(east, north)).abs() < 1e-3);
        assert!((back.0 - east).abs() + (back.1 - north).abs() < 1e-3);
    }
    let (east, north) = (moved(ORIGINS[0], 100.0, 0.0), moved(ORIGINS[0], 0.0, 100.0));
    assert!(east.lon > ORIGINS[0].lon + 1e-3 && north.lat > ORIGINS[0].lat + 8e-4);
}

#[test]
fn neighbours_snap_to_one_near_place() {
    for (mut random, origin) in cases(2_000) {
        let (place, spacing) = (near(&mut random, origin, 60.0), one_of(&mut random, &[1.0, 16.0, 32_768.0]));
        let snapped = place.snapped(spacing);
        assert!(snapped.on_globe() && place.distance(snapped) < spacing, "{place:?} {spacing}");
        let again = near(&mut random, snapped, spacing / 1e3).snapped(spacing);
        assert_eq!(Circle { centre: again, radius: 1.0 }.bits(), Circle { centre: snapped, radius: 1.0 }.bits());
    }
}

#[test]
fn the_estimate_by_area_agrees_with_a_count_of_even_events() {
    for (mut random, origin) in cases(10) {
        let events: Vec<_> =
            (0..10_000).map(|i| moved(origin, (i % 100 - 50) as f64 * 20.0, (i / 100 - 50) as f64 * 20.0)).collect();
        let (graph, user) =
            (Circle { centre: near(&mut random, origin, 490.0), radius: 480.0 }, near(&mut random, origin, 490.0));
        let (counted, estimated) = (Quality::of(graph, user, &events), Quality::of(graph, user, &Uncounted));
        assert!(counted.counted && !estimated.counted);
        assert!((counted.completeness - estimated.completeness).abs() < 0.01, "{counted:?} {estimated:?}");
        assert!((counted.effectiveness - estimated.effectiveness).abs() < 0.01, "{counted:?} {estimated:?}");
    }
}

#[test]
fn uneven_events_part_completeness_from_effectiveness() {
    let at = |east| moved(ORIGINS[0], east, 0.0);
    let graph = Circle { centre: at(100.0), radius: 100.0 };
    let quality = Quality::of(graph, at(0.0), &[-50.0, 50.0, 150.0, 160.0, 170.0].map(at).to_vec());
    assert_eq!((quality.completeness, quality.effectiveness), (0.5, 0.25));
    // With no events to miss, a graph is not perfect wherever it is.
    let lenient = Terms { completeness: 0.0, effectiveness: 0.0, ..Terms::new(100.0, 0, 10.0) };
    assert!(!Quality::of(graph, at(-150.0), &Vec::new()).meets(&lenient));
}

#[test]
fn the_tolerance_is_where_the_quality_ends() {
    for asked in [0.1, 0.5, 0.9, 0.999] {
        let terms = Terms { completeness: 0.0, effectiveness: asked, ..Terms::new(500.0, 0, 100.0) };
        let graph = Circle { centre: ORIGINS[0], radius: 500.0 };
        let meets = |offset| Quality::of(graph, moved(graph.centre, offset, 0.0), &Uncounted).meets(&terms);
        assert!(meets(terms.tolerance() - 0.01) && !meets(terms.tolerance() + 0.01) && meets(terms.spacing()));
    }
    assert_eq!(Terms::new(500.0, 60_000, 100.0).spacing(), 16.0);
}

#[test]
fn bad_terms_are_refused_by_name() {
    let good = Terms::new(500.0, 60_000, 100.0);
    let refused = |terms: Terms| terms.validate().unwrap_err();
    assert_eq!(good.validate(), Ok(()));
    assert_eq!(
        refused(Terms { radius: 0.5, ..good }).to_string(),
        "the radius is 0.5 m, but must be from 1 to 200000 m"
    );
    assert_eq!(refused(Terms { sensitivity: f64::NAN, ..good }).term, "sensitivity");
    assert_eq!(refused(Terms { interest: i64::MIN, ..good }).term, "history");
    assert_eq!(refused(Terms { completeness: 90.0, ..good }).term, "completeness");
    assert_eq!(refused(Terms { effectiveness: -0.1, ..good }).term, "effectiveness");
    assert_eq!(refused(Terms { eagerness: Eagerness::Fixed(9), ..good }).term, "eagerness");
    assert_eq!(refused(Terms { graphs: 0, ..good }).term, "number of graphs");
    assert_eq!(refused(Terms { drift: f64::INFINITY, ..good }).term, "drift");
}
