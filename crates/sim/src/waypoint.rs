//! The random-waypoint model: each node goes straight to a random place, rests there, and chooses the next.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use throng_scenario::chance::generator;
use throng_scenario::plane::{Offset, bearing, displace, round, within};

use crate::crowd::{Crowd, Fix, MAX_SPEED};
use crate::error::require;
use crate::{Control, Error, Gateway, Outcome};

#[derive(Clone, Debug, PartialEq)]
pub struct Waypoint {
    pub crowd: Crowd,
    /// In metres a second, drawn for each leg.
    pub speed: RangeInclusive<f64>,
    /// At each waypoint.
    pub pause: RangeInclusive<Duration>,
}

pub async fn waypoint(spec: &Waypoint, gateways: &[Gateway], control: Control) -> Result<Outcome, Error> {
    spec.validate()?;
    let shared = Arc::new(spec.clone());
    let path = move |node| {
        let mut traveller = Traveller::new(shared.clone(), node);
        move || traveller.step()
    };
    spec.crowd.run(gateways, control, path).await
}

impl Waypoint {
    /// Names the first field that is out of range. `waypoint` does this too.
    pub fn validate(&self) -> Result<(), Error> {
        let Waypoint { crowd: crowd @ Crowd { period, region, .. }, ref speed, ref pause } = *self;
        crowd.validate()?;
        // With speeds down to 0, ever more nodes would be caught in legs that never end.
        let holds = *speed.start() > 0.0 && !speed.is_empty() && *speed.end() <= MAX_SPEED;
        require(
            holds,
            "speed",
            speed,
            format!("above 0 and at most {MAX_SPEED} m a second, with the lower end first"),
        )?;
        require(!pause.is_empty(), "pause", pause, "a range of times with the lower end first")?;
        let least = speed.end() * period.as_secs_f64() / MAX_CROSSINGS;
        require(region >= least, "region", region, format!("at least {least} m at this speed and period"))
    }
}

/// One node's path. It depends on the spec and the node's number alone.
struct Traveller {
    spec: Arc<Waypoint>,
    random: ChaCha8Rng,
    leg: Leg,
    /// In seconds since the leg began.
    elapsed: f64,
}

struct Leg {
    from: Offset,
    to: Offset,
    speed: f64,
    /// In seconds, as is `pause`.
    travel: f64,
    pause: f64,
    /// When it was last worked out, and what it was.
    heading: Option<(f64, f64)>,
}

impl Traveller {
    fn new(spec: Arc<Waypoint>, node: usize) -> Self {
        let mut random = generator(spec.crowd.seed, node as u64);
        let leg = Leg::new(within(spec.crowd.region, &mut random), &spec, &mut random);
        Traveller { spec, random, leg, elapsed: 0.0 }
    }

    /// The fix for the next report. A node at rest has no heading.
    fn step(&mut self) -> Fix {
        let Traveller { spec, random, leg, elapsed } = self;
        while *elapsed > leg.travel + leg.pause {
            *elapsed -= leg.travel + leg.pause;
            *leg = Leg::new(leg.to, spec, random);
        }
        let after = |seconds: f64| {
            let along = |from: f64, to: f64| from + (to - from) * (seconds / leg.travel).min(1.0);
            displace(spec.crowd.centre, (along(leg.from.0, leg.to.0), along(leg.from.1, leg.to.1)))
        };
        let (here, moves) = (after(*elapsed), *elapsed < leg.travel);
        let speed = if moves { (leg.speed * 100.0).round() / 100.0 } else { 0.0 };
        leg.heading.take_if(|(since, _)| (*elapsed - *since) * leg.speed >= STRAIGHT);
        let anew = || (*elapsed, (bearing(here, after(*elapsed + 1.0)) * 10.0).round() % 3_600.0 / 10.0);
        leg.heading = moves.then(|| leg.heading.unwrap_or_else(anew));
        *elapsed += spec.crowd.period.as_secs_f64();
        Fix {
            position: (round(here.0), round(here.1)),
            speed: Some(speed),
            heading: leg.heading.map(|(_, heading)| heading),
        }
    }
}

impl Leg {
    fn new(from: Offset, spec: &Waypoint, random: &mut ChaCha8Rng) -> Self {
        let (to, speed) = (within(spec.crowd.region, random), random.random_range(spec.speed.clone()));
        let pause = random.random_range(spec.pause.clone()).as_secs_f64();
        Leg { from, to, speed, travel: (to.0 - from.0).hypot(to.1 - from.1) / speed, pause, heading: None }
    }
}

/// Over so many metres a heading turns by under a tenth of a degree, but near the poles.
const STRAIGHT: f64 = 100.0;

/// How often a node may cross the region in one period. It bounds the work for one report.
const MAX_CROSSINGS: f64 = 1_000.0;

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use throng_model::geo::distance;

    use super::*;

    fn spec() -> Waypoint {
        let period = Duration::from_secs(1);
        let crowd = Crowd { period, centre: (65.0, 180.0), region: 200.0, ..Crowd::default() };
        Waypoint { crowd, speed: 2.0..=9.0, pause: 3 * period..=5 * period }
    }

    fn with(crowd: Crowd) -> Waypoint {
        Waypoint { crowd, ..spec() }
    }

    fn path(spec: Waypoint, node: usize, periods: usize) -> Vec<Fix> {
        let mut traveller = Traveller::new(Arc::new(spec), node);
        (0..periods).map(|_| traveller.step()).collect()
    }

    #[test]
    fn a_node_moves_as_its_speed_and_heading_say_and_rests_between() {
        let (path, mut rests) = (path(spec(), 0, 3_000), BTreeSet::new());
        let spells = Vec::from_iter(path.chunk_by(|a, b| a.speed == b.speed));
        for spell in &spells[..spells.len() - 1] {
            let speed = spell[0].speed.unwrap();
            assert_eq!(spell[0].heading.is_some(), spec().speed.contains(&speed));
            rests.extend((speed == 0.0).then_some(spell.len()));
            for pair in spell.windows(2) {
                let (sin, cos) = pair[0].heading.unwrap_or(0.0).to_radians().sin_cos();
                let (expected, (lat, lon)) = (displace(pair[0].position, (speed * sin, speed * cos)), pair[1].position);
                assert!(distance(expected.0, expected.1, lat, lon) < 0.05, "{pair:?}");
                assert!(distance(65.0, 180.0, lat, lon) < 141.5);
            }
        }
        assert_eq!(Vec::from_iter(rests), [3, 4, 5]);
    }

    #[test]
    fn a_path_follows_from_the_seed_and_the_node_whatever_the_period() {
        let seldom = path(with(Crowd { period: Duration::from_secs(100), ..spec().crowd }), 3, 5);
        assert_eq!(seldom, Vec::from_iter(path(spec(), 3, 500).into_iter().step_by(100)));
        assert_ne!(path(spec(), 3, 5), path(spec(), 4, 5));
        assert_ne!(path(spec(), 3, 5), path(with(Crowd { seed: 2, ..spec().crowd }), 3, 5));
    }

    #[test]
    fn each_bad_field_is_named() {
        let cases = [
            ("speed", Waypoint { speed: 0.0..=1.0, ..spec() }),
            ("speed", Waypoint { speed: 1.0..=f64::NAN, ..spec() }),
            ("pause", Waypoint { pause: Duration::MAX..=Duration::ZERO, ..spec() }),
            ("region is 0.001, but must be at least 0.009 m", with(Crowd { region: 0.001, ..spec().crowd })),
        ];
        for (start, spec) in cases {
            assert!(spec.validate().unwrap_err().to_string().starts_with(start));
        }
    }
}
