use std::f64::consts::TAU;
use std::sync::Arc;

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use throng_model::geo::distance;
use throng_scenario::chance::generator;
use throng_scenario::plane::{Offset, Position, displace, round, within};

use super::Attractor;

/// One node's path. It depends on the spec and the node's number alone.
pub(super) struct Walker {
    spec: Arc<Attractor>,
    random: ChaCha8Rng,
    attractor: Position,
    /// Where it roams, or `None` while it is in its square.
    away: Option<Offset>,
    periods_left: u32,
}

impl Walker {
    pub fn new(spec: Arc<Attractor>, node: usize, attractor: Position) -> Self {
        let mut random = generator(spec.crowd.seed, 1 + node as u64);
        let periods_left = random.random_range(spec.arrive.clone());
        Walker { away: Some(within(spec.crowd.region, &mut random)), spec, random, attractor, periods_left }
    }

    /// The position for the next report.
    pub fn step(&mut self) -> Position {
        let Walker { spec, random, .. } = self;
        if self.periods_left == 0 {
            self.periods_left = random.random_range(spec.stay.clone());
            self.away = self.away.is_none().then(|| within(spec.crowd.region, random));
        }
        self.periods_left -= 1;
        let (lat, lon) = match &mut self.away {
            None => displace(self.attractor, within(spec.square, random)),
            Some((east, north)) => {
                let (stride, edge) = (WALKING_SPEED * spec.crowd.period.as_secs_f64(), spec.crowd.region / 2.0);
                let (sin, cos) = random.random_range(0.0..TAU).sin_cos();
                *east = (*east + stride * sin).clamp(-edge, edge);
                *north = (*north + stride * cos).clamp(-edge, edge);
                displace(spec.crowd.centre, (*east, *north))
            }
        };
        self.attractor = displace(self.attractor, (spec.drift * spec.crowd.period.as_secs_f64(), 0.0));
        (round(lat), round(lon))
    }
}

/// Where the attractors lie. The first is the centre.
pub(super) fn attractors(spec: &Attractor) -> Vec<Position> {
    let mut random = generator(spec.crowd.seed, 0);
    // Their squares lie in the region too.
    let side = spec.crowd.region - spec.square;
    let mut places = vec![spec.crowd.centre];
    while places.len() < spec.attractors {
        let free = (0..PLACING_TRIES)
            .map(|_| displace(spec.crowd.centre, within(side, &mut random)))
            .find(|new| places.iter().all(|old| distance(new.0, new.1, old.0, old.1) >= SEPARATION));
        match free {
            Some(place) => places.push(place),
            None => return on_lattice(spec, side, &mut random),
        }
    }
    places
}

/// Random points of the widest lattice that has enough of them: it packs a region where chance no longer can.
fn on_lattice(spec: &Attractor, side: f64, random: &mut ChaCha8Rng) -> Vec<Position> {
    let reach = (((spec.attractors as f64).sqrt() - 1.0) / 2.0).ceil() as i32;
    let spacing = side / f64::from(2 * reach);
    let mut points: Vec<_> = (-reach..=reach).flat_map(|x| (-reach..=reach).map(move |y| (x, y))).collect();
    points.retain(|&point| point != (0, 0));
    points.shuffle(random);
    let others =
        points.iter().map(|&(x, y)| displace(spec.crowd.centre, (f64::from(x) * spacing, f64::from(y) * spacing)));
    [spec.crowd.centre].into_iter().chain(others).take(spec.attractors).collect()
}

/// In metres per second.
const WALKING_SPEED: f64 = 1.4;

/// Between attractors, in metres, so that their clusters stay apart.
const SEPARATION: f64 = 1_000.0;

/// For each attractor, before the region counts as too full for chance.
const PLACING_TRIES: usize = 100;

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use throng_model::geo::on_globe;

    use super::*;
    use crate::Crowd;

    const CENTRES: [Position; 5] =
        [(-22.9711, -43.1822), (90.0, 0.0), (-89.99995, 77.0), (0.0, 180.0), (65.0, -179.99999)];

    fn with(crowd: Crowd) -> Attractor {
        Attractor { crowd, ..Attractor::default() }
    }

    fn apart(a: Position, b: Position) -> f64 {
        distance(a.0, a.1, b.0, b.1)
    }

    fn path(spec: &Attractor, node: usize, periods: usize) -> Vec<Position> {
        let mut walker = Walker::new(Arc::new(spec.clone()), node, spec.crowd.centre);
        (0..periods).map(|_| walker.step()).collect()
    }

    /// Within half the default square's diagonal, and the rounding.
    fn inside(spec: &Attractor, position: Position) -> bool {
        apart(spec.crowd.centre, position) < 14.16
    }

    #[test]
    fn offsets_keep_their_lengths_everywhere() {
        for centre in CENTRES {
            let (a, b) = (displace(centre, (30.0, 40.0)), displace(centre, (-30.0, 40.0)));
            assert!((apart(centre, a) - 50.0).abs() < 1e-6 && (apart(a, b) - 60.0).abs() < 1e-6, "{centre:?}");
        }
        let (lat, lon) = displace((10.0, 179.9999), (100.0, 100.0));
        assert!(lat > 10.0 && (-180.0..-179.99).contains(&lon));
    }

    #[test]
    fn nodes_start_in_the_square_and_stay_in_the_region() {
        for centre in CENTRES {
            let spec = with(Crowd { centre, ..Crowd::default() });
            for node in 0..100 {
                let path = path(&spec, node, 40);
                assert!(inside(&spec, path[0]));
                for (lat, lon) in path {
                    assert!(on_globe(lat, lon) && apart(centre, (lat, lon)) < 7_072.0);
                    assert_eq!([lat, lon].map(|degrees| format!("{degrees:.7}").parse()), [Ok(lat), Ok(lon)]);
                }
            }
        }
    }

    #[test]
    fn nodes_arrive_stay_and_walk_for_the_periods_given() {
        let spec = Attractor { stay: 2..=4, arrive: 5..=6, ..with(Crowd { region: 1e6, ..Crowd::default() }) };
        let mut lengths: [BTreeSet<usize>; 3] = Default::default();
        for node in 0..50 {
            let path = path(&spec, node, 30);
            let spells: Vec<_> = path.chunk_by(|&a, &b| inside(&spec, a) == inside(&spec, b)).collect();
            lengths.iter_mut().zip(&spells).for_each(|(seen, spell)| _ = seen.insert(spell.len()));
            assert!(!inside(&spec, path[0]) && (apart(spells[2][0], spells[2][1]) - 21.0).abs() < 0.1);
        }
        assert_eq!(lengths.map(Vec::from_iter), [vec![5, 6], vec![2, 3, 4], vec![2, 3, 4]]);
    }

    #[test]
    fn a_path_follows_from_the_seed_and_the_node() {
        let spec = Attractor::default();
        assert_eq!(path(&spec, 3, 20), path(&with(Crowd { nodes: 9, ..spec.crowd }), 3, 20));
        assert_ne!(path(&spec, 3, 20), path(&spec, 4, 20));
        assert_ne!(path(&spec, 3, 20), path(&with(Crowd { seed: 2, ..spec.crowd }), 3, 20));
    }

    #[test]
    fn attractors_keep_apart_as_far_as_the_region_allows() {
        for centre in CENTRES {
            for (count, region, least) in [(3, 1e4, 1e3), (81, 1e4, 1e3), (9, 2_100.0, 1e3), (4, 220.0, 99.9)] {
                let places =
                    attractors(&Attractor { attractors: count, ..with(Crowd { centre, region, ..Crowd::default() }) });
                assert_eq!((places.len(), places[0]), (count, centre));
                for (index, &place) in places.iter().enumerate() {
                    assert!(apart(centre, place) <= region * 0.7072);
                    assert!(places[..index].iter().all(|&other| apart(place, other) >= least));
                }
            }
        }
    }
}
