use std::ops::RangeInclusive;
use std::time::Duration;

use throng_model::geo::on_globe;

use crate::Error;
use crate::error::require;

/// The parameters of the experiment. The defaults are the paper's, with its smallest crowd, for a minute.
#[derive(Clone, Debug, PartialEq)]
pub struct Attractor {
    pub nodes: usize,
    /// Between two reports of one node.
    pub period: Duration,
    pub duration: Duration,
    pub seed: u64,
    /// The latitude and longitude of the region's middle, and of the first attractor.
    pub centre: (f64, f64),
    /// The side of the region, in metres.
    pub region: f64,
    pub attractors: usize,
    /// The side of each attractor's square, in metres.
    pub square: f64,
    /// How fast the squares move east, in metres per second.
    pub drift: f64,
    /// For how many periods a node stays in its square, and for how many it then stays away.
    pub stay: RangeInclusive<u32>,
    /// How many periods pass before a node is first drawn in.
    pub arrive: RangeInclusive<u32>,
    /// What each report gives as its accuracy, in metres.
    pub accuracy: Option<f64>,
}

impl Default for Attractor {
    fn default() -> Self {
        Attractor {
            nodes: 500,
            period: Duration::from_secs(15),
            duration: Duration::from_secs(60),
            seed: 1,
            centre: (-22.9711, -43.1822),
            region: 10_000.0,
            attractors: 1,
            square: 20.0,
            drift: 0.0,
            stay: 1..=10,
            arrive: 0..=0,
            accuracy: None,
        }
    }
}

impl Attractor {
    /// Names the first field that is out of range. `attractor` does this too.
    pub fn validate(&self) -> Result<(), Error> {
        let Attractor { nodes, period, duration, centre, region, attractors, square, ref stay, ref arrive, .. } = *self;
        let span = MIN_SPAN..=MAX_SPAN;
        require((1..=MAX_NODES).contains(&nodes), "nodes", nodes, format!("1 to {MAX_NODES}"))?;
        require(span.contains(&period), "period", period, SPAN_IN_WORDS)?;
        require(span.contains(&duration), "duration", duration, SPAN_IN_WORDS)?;
        require(on_globe(centre.0, centre.1), "centre", centre, "a latitude within ±90 and a longitude within ±180")?;
        require(region > 0.0 && region <= MAX_REGION, "region", region, format!("above 0 and at most {MAX_REGION} m"))?;
        require(
            (1..=MAX_ATTRACTORS).contains(&attractors),
            "attractors",
            attractors,
            format!("1 to {MAX_ATTRACTORS}"),
        )?;
        require((0.0..=region).contains(&square), "square", square, format!("0 to the region's {region} m"))?;
        require(*stay.start() > 0 && !stay.is_empty(), "stay", stay, "at least 1 period, with the lower end first")?;
        require(!arrive.is_empty(), "arrive", arrive, "a range of periods with the lower end first")?;
        require((0.0..=MAX_DRIFT).contains(&self.drift), "drift", self.drift, format!("0 to {MAX_DRIFT} m a second"))?;
        let accuracy = self.accuracy.unwrap_or(0.0);
        require(accuracy.is_finite() && accuracy >= 0.0, "accuracy", accuracy, "0 m or more")
    }

    /// When a node first reports. The nodes are spread evenly over the period.
    pub(super) fn phase(&self, node: usize) -> Duration {
        self.period * node as u32 / self.nodes as u32
    }

    /// How many reports all nodes send in all.
    pub(super) fn reports(&self) -> u128 {
        let of_node = |node| self.duration.saturating_sub(self.phase(node)).as_nanos().div_ceil(self.period.as_nanos());
        (0..self.nodes).map(of_node).sum()
    }
}

/// As many as one gateway takes, and some gigabytes in this process.
pub const MAX_NODES: usize = 100_000;

/// Keeping them apart takes quadratic time.
pub const MAX_ATTRACTORS: usize = 1_000;

/// A quarter of the way round the Earth, so that the region cannot overlap itself.
const MAX_REGION: f64 = 10_000_000.0;

/// Faster than an airliner.
const MAX_DRIFT: f64 = 1_000.0;

/// The resolution of event time.
const MIN_SPAN: Duration = Duration::from_millis(1);

/// As good as forever, and far from overflowing a clock.
const MAX_SPAN: Duration = Duration::from_secs(3_650 * 86_400);

const SPAN_IN_WORDS: &str = "1 ms to 3650 days";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bad_field_is_named() {
        type Spoil = fn(&mut Attractor);
        let cases: [(&str, Spoil); 14] = [
            ("nodes is 0, but must be 1 to 100000", |spec| spec.nodes = 0),
            ("nodes", |spec| spec.nodes = usize::MAX),
            ("period", |spec| spec.period = Duration::ZERO),
            ("duration", |spec| spec.duration = Duration::MAX),
            ("centre", |spec| spec.centre = (95.0, 0.0)),
            ("centre", |spec| spec.centre = (0.0, f64::NAN)),
            ("region", |spec| spec.region = f64::NAN),
            ("attractors", |spec| spec.attractors = 0),
            ("square", |spec| spec.square = 10_001.0),
            ("square", |spec| spec.square = -1.0),
            ("stay", |spec| spec.stay = 0..=3),
            ("stay", |spec| spec.stay = RangeInclusive::new(3, 2)),
            ("arrive", |spec| spec.arrive = RangeInclusive::new(3, 2)),
            ("accuracy", |spec| spec.accuracy = Some(f64::INFINITY)),
        ];
        Attractor::default().validate().unwrap();
        for (start, spoil) in cases {
            let mut spec = Attractor::default();
            spoil(&mut spec);
            let message = spec.validate().unwrap_err().to_string();
            assert!(message.starts_with(start), "{message}");
        }
    }

    #[test]
    fn reports_are_counted_with_the_phases() {
        let lasting = |seconds| Attractor { nodes: 3, duration: Duration::from_secs(seconds), ..Attractor::default() };
        assert_eq!([1, 5, 6, 15, 16, 60].map(|seconds| lasting(seconds).reports()), [1, 1, 2, 3, 4, 12]);
    }
}
