use rand::RngExt;

use super::{ORIGINS, cases, moved, near};
use crate::{Fix, Guess, MAX_ROUTE, Navigator, Place, Predictor, Route, RouteError};

/// With a fix each second.
fn after(mut navigator: Navigator, places: impl IntoIterator<Item = Place>) -> Navigator {
    (0..).zip(places).for_each(|(second, place)| navigator.observe(Fix { at: second * 1_000, place }));
    navigator
}

fn likeliest(steps: &[Vec<Guess>]) -> Vec<Place> {
    steps.iter().map(|step| step.iter().max_by(|a, b| a.probability.total_cmp(&b.probability)).unwrap().place).collect()
}

#[test]
fn a_straight_trip_is_foreseen_across_poles_and_the_antimeridian() {
    for (mut random, origin) in cases(100) {
        let (sin, cos) = random.random_range(0.0..7.0_f64).sin_cos();
        let along = |metres: f64| moved(origin, metres * sin, metres * cos);
        let navigator = after(Navigator::default(), (-16..=-4).map(|i| along(f64::from(i) * 10.0)));
        let steps = navigator.predict(along(-60.0), 100.0, 3);
        // Each switch is half a stride beyond its border.
        for (place, metres) in likeliest(&steps).into_iter().zip([45.0, 150.0, 255.0]) {
            assert!(place.distance(along(metres)) < 0.01, "{origin:?} {metres}");
        }
        assert!(steps.len() == 3 && (navigator.pace().speed - 10.0).abs() < 1e-3);
        assert!(steps[0].iter().all(|guess| (100.0..=110.0).contains(&guess.place.distance(along(-60.0)))));
        assert!(
            steps.iter().all(|step| step.len() > 4 && step.iter().map(|it| it.probability).sum::<f64>() < 1.0 + 1e-9)
        );
    }
}

#[test]
fn the_heading_follows_a_turn_and_outlasts_a_red_light_but_not_parking() {
    let at = |east: i32, north: i32| moved(ORIGINS[0], east.into(), north.into());
    let trip = |stand| (-9..=0).map(move |i| at(i * 10, 0)).chain([at(0, 10)]).chain(vec![at(0, 20); stand]);
    for stand in [1, 90] {
        let steps = after(Navigator::default(), trip(stand)).predict(at(0, 0), 100.0, 1);
        assert!(likeliest(&steps)[0].distance(at(0, 103)) < 5.0);
    }
    assert!(after(Navigator::default(), trip(200)).predict(at(0, 0), 100.0, 1).is_empty());
}

#[test]
fn a_receiver_at_rest_and_a_jump_give_no_heading() {
    for (mut random, origin) in cases(10) {
        let resting = after(Navigator::default(), (0..50).map(|_| near(&mut random, origin, 5.0)));
        assert!(resting.predict(origin, 100.0, 2).is_empty());
        let trip = (0..10).map(|i| moved(origin, f64::from(i) * 10.0, 0.0));
        let far = moved(origin, 0.0, 9_000.0);
        assert!(after(Navigator::default(), trip.chain([far])).predict(far, 100.0, 2).is_empty());
    }
}

#[test]
fn with_rare_fixes_the_next_switch_is_at_the_next_fix() {
    let at = |east: f64| moved(ORIGINS[1], east, 0.0);
    let mut navigator = Navigator::default();
    (0..3).for_each(|i| navigator.observe(Fix { at: i * 30_000, place: at(i as f64 * 400.0) }));
    assert!(likeliest(&navigator.predict(at(800.0), 100.0, 1))[0].distance(at(1_200.0)) < 0.1);
}

/// The longer pause is that after the fix with which a gateway takes a query over.
#[test]
fn a_pause_in_the_fixes_does_not_throw_the_next_predictions_far_ahead() {
    let at = |step: i64| moved(ORIGINS[1], step as f64 * 20.0, 0.0);
    for pause in [600_000, 1_800_000_000_000] {
        let mut navigator = Navigator::default();
        navigator.observe(Fix { at: 0, place: at(0) });
        for step in 1..12 {
            navigator.observe(Fix { at: pause + step * 1_000, place: at(step) });
            let ahead = likeliest(&navigator.predict(at(step), 100.0, 1))[0].distance(at(step));
            assert!((ahead - 110.0).abs() < 0.1, "{ahead} m at fix {step}");
        }
    }
}

#[test]
fn a_route_is_followed_round_corners_and_over_itself_until_the_user_leaves_it() {
    for origin in ORIGINS {
        let at = |(east, north): (i32, i32)| moved(origin, east.into(), north.into());
        let corners = [(-300, 0), (200, 0), (200, 0), (200, 200), (0, 200), (0, -250)];
        let predict = |trip: Vec<(i32, i32)>, anchor| {
            let mut navigator = Navigator::default();
            navigator.follow(Route::new(corners.map(at).to_vec()).ok());
            after(navigator, trip.into_iter().map(at)).predict(at(anchor), 100.0, 3)
        };
        let is = |steps: Vec<Vec<Guess>>, places: &[(i32, i32)]| {
            let found = likeliest(&steps);
            found.len() == places.len() && found.iter().zip(places).all(|(a, b)| a.distance(at(*b)) < 1.0)
        };
        let east = |to: i32| (-10..=to).map(|i| (i * 10, 0));
        assert!(is(predict(east(0).collect(), (0, 0)), &[(105, 0), (200, 36), (200, 141)]));
        let round = (1..=20).map(|i| (200, i * 10)).chain((0..20).rev().map(|i| (i * 10, 200)));
        let again = east(20).chain(round).chain((0..20).rev().map(|i| (0, i * 10)));
        assert!(is(predict(again.collect(), (0, 0)), &[(0, -105), (0, -210)]));
        let astray = east(-10).chain((1..=8).map(|i| (-100, i * 10)));
        assert!(is(predict(astray.collect(), (-100, 0)), &[(-100, 105), (-100, 210), (-100, 315)]));
    }
}

#[test]
fn bad_routes_are_refused() {
    assert_eq!(Route::new(vec![ORIGINS[0]]), Err(RouteError::Length(1)));
    assert_eq!(Route::new(vec![ORIGINS[0]; MAX_ROUTE + 1]), Err(RouteError::Length(MAX_ROUTE + 1)));
    assert_eq!(Route::new(vec![ORIGINS[0], Place { lat: f64::NAN, lon: 0.0 }]), Err(RouteError::OffGlobe(2)));
}
