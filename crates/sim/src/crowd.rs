//! What the models of movement share: numbered nodes that report in turn.

use std::sync::Arc;
use std::time::Duration;

use throng_link::{Brought, EncodedEvent, Field};
use throng_model::Time;
use throng_model::geo::on_globe;
use throng_model::report::REPORT_TYPE;
use throng_model::time::now;
use throng_scenario::Noise;
use throng_scenario::plane::Position;
use tokio::time::{Instant, sleep_until};

use crate::error::{require, require_span};
use crate::fleet::Fleet;
use crate::node::Node;
use crate::noise::blur;
use crate::tokens::Terms;
use crate::{Control, Error, Gateway, MAX_RECORDED, Outcome};

/// The defaults are the paper's, with its smallest crowd, for a minute.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Crowd {
    pub nodes: usize,
    /// How many the nodes share, if each has not its own.
    pub connections: Option<usize>,
    /// Between two reports of one node.
    pub period: Duration,
    pub duration: Duration,
    pub seed: u64,
    /// The latitude and longitude of the region's middle.
    pub centre: Position,
    /// The side of the region, in metres.
    pub region: f64,
    /// What each report gives as its accuracy, in metres.
    pub accuracy: Option<f64>,
}

/// What a model says of a node at one of its reports.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Fix {
    pub position: Position,
    pub speed: Option<f64>,
    pub heading: Option<f64>,
}

impl Default for Crowd {
    fn default() -> Self {
        Crowd {
            nodes: 500,
            connections: None,
            period: Duration::from_secs(15),
            duration: Duration::from_secs(60),
            seed: 1,
            centre: (-22.9711, -43.1822),
            region: 10_000.0,
            accuracy: None,
        }
    }
}

impl Crowd {
    pub(crate) fn validate(self) -> Result<(), Error> {
        let Crowd { centre, region, .. } = self;
        let most = if self.connections.is_some() { MAX_SHARING } else { MAX_NODES };
        require((1..=most).contains(&self.nodes), "nodes", self.nodes, format!("1 to {most}"))?;
        let (connections, most) = (self.connections(), self.nodes.min(MAX_NODES));
        require((1..=most).contains(&connections), "connections", connections, format!("1 to {most}"))?;
        require_span("period", self.period)?;
        require_span("duration", self.duration)?;
        require(on_globe(centre.0, centre.1), "centre", centre, "a latitude within ±90 and a longitude within ±180")?;
        require(region > 0.0 && region <= MAX_REGION, "region", region, format!("above 0 and at most {MAX_REGION} m"))?;
        let accuracy = self.accuracy.unwrap_or(0.0);
        require(accuracy.is_finite() && accuracy >= 0.0, "accuracy", accuracy, "0 m or more")
    }

    /// Makes all connections. Then each sends the reports of its nodes once a period, at its own phase, for the
    /// duration. `path` gives a node's fixes, one for each period.
    pub(crate) async fn run<Path: FnMut() -> Fix + Send + 'static>(
        self,
        gateways: &[Gateway],
        control: Control,
        path: impl Fn(usize) -> Path,
    ) -> Result<Outcome, Error> {
        if control.record && self.reports() > MAX_RECORDED.into() {
            return Err(Error::TooManyToRecord(self.reports()));
        }
        let terms = Terms { period: self.duration, covers_all: self.connections() < self.nodes };
        let noise = control.conditions.noise();
        Fleet::run(gateways, control, terms, async move |fleet| {
            let name = |index| format!("n{index}");
            let senders =
                (0..self.connections()).map(|index| fleet.add(&name(index))).collect::<Result<Vec<_>, _>>()?;
            let carried = |first| (first..self.nodes).step_by(self.connections()).map(|node| (name(node), path(node)));
            let paths = Vec::from_iter((0..self.connections()).map(|first| carried(first).collect()));
            fleet.begin().await;
            let start = Instant::now();
            for (index, (sender, paths)) in senders.into_iter().zip(paths).enumerate() {
                fleet.spawn(self.report(sender, paths, noise, start, self.phase(index)));
            }
            fleet.join().await;
            Ok(())
        })
        .await
    }

    async fn report(
        self,
        sender: Arc<Node>,
        mut paths: Vec<(String, impl FnMut() -> Fix)>,
        noise: Option<Noise>,
        start: Instant,
        mut due: Duration,
    ) {
        while due < self.duration {
            sleep_until(start + due).await;
            let (time, mut events) = (now(), Vec::with_capacity(paths.len()));
            for (id, path) in &mut paths {
                let event = self.event(id, time, path());
                events.push(match noise {
                    None => event,
                    Some(noise) => event.and_then(|event| {
                        let mut event = event.event();
                        blur(noise, &mut event, id, due.as_millis() as i64);
                        EncodedEvent::new(&event)
                    }),
                });
            }
            sender.report(events).await;
            due += self.period;
        }
    }

    fn event(self, id: &str, time: Time, Fix { position: (lat, lon), speed, heading }: Fix) -> Brought {
        let numbers = [
            ("lat", Some(lat)),
            ("lon", Some(lon)),
            ("accuracy", self.accuracy),
            ("speed", speed),
            ("heading", heading),
        ];
        let numbers = numbers.into_iter().filter_map(|(name, number)| Some((name, Field::Float(number?))));
        EncodedEvent::of(REPORT_TYPE, time, std::iter::once(("id", Field::Text(id))).chain(numbers))
    }

    fn connections(self) -> usize {
        self.connections.unwrap_or(self.nodes)
    }

    /// When a node first reports. The connections are spread evenly over the period.
    fn phase(self, node: usize) -> Duration {
        self.period * (node % self.connections()) as u32 / self.connections() as u32
    }

    /// How many reports all nodes send in all.
    pub fn reports(self) -> u128 {
        let of_node = |node| self.duration.saturating_sub(self.phase(node)).as_nanos().div_ceil(self.period.as_nanos());
        (0..self.nodes).map(of_node).sum()
    }
}

/// As many as one gateway takes, and some gigabytes in this process.
pub const MAX_NODES: usize = 100_000;

/// Of nodes that share connections. They take some gigabytes too.
const MAX_SHARING: usize = 5_000_000;

/// A quarter of the way round the Earth, so that the region cannot overlap itself.
const MAX_REGION: f64 = 10_000_000.0;

/// In metres a second: faster than an airliner.
pub(crate) const MAX_SPEED: f64 = 1_000.0;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reports_are_counted_with_the_phases() {
        let lasting = |seconds| Crowd { nodes: 3, duration: Duration::from_secs(seconds), ..Crowd::default() };
        assert_eq!([1, 5, 6, 15, 16, 60].map(|seconds| lasting(seconds).reports()), [1, 1, 2, 3, 4, 12]);
    }
}
