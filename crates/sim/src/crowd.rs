//! What the models of movement share: numbered nodes that report in turn.

use std::sync::Arc;
use std::time::Duration;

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
use crate::{Control, Error, Event, Gateway, MAX_RECORDED, Outcome, Value};

#[derive(Clone, Copy)]
pub(crate) struct Crowd {
    pub nodes: usize,
    pub period: Duration,
    pub duration: Duration,
    pub accuracy: Option<f64>,
}

/// What a model says of a node at one of its reports.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Fix {
    pub position: Position,
    pub speed: Option<f64>,
    pub heading: Option<f64>,
}

impl Crowd {
    pub fn validate(self, centre: Position, region: f64) -> Result<(), Error> {
        require((1..=MAX_NODES).contains(&self.nodes), "nodes", self.nodes, format!("1 to {MAX_NODES}"))?;
        require_span("period", self.period)?;
        require_span("duration", self.duration)?;
        require(on_globe(centre.0, centre.1), "centre", centre, "a latitude within ±90 and a longitude within ±180")?;
        require(region > 0.0 && region <= MAX_REGION, "region", region, format!("above 0 and at most {MAX_REGION} m"))?;
        let accuracy = self.accuracy.unwrap_or(0.0);
        require(accuracy.is_finite() && accuracy >= 0.0, "accuracy", accuracy, "0 m or more")
    }

    /// Connects all nodes, each by its own connection. Then each reports once a period, at its own phase, for the
    /// duration. `path` gives a node's fixes, one for each period.
    pub async fn run<Path: FnMut() -> Fix + Send + 'static>(
        self,
        gateways: &[Gateway],
        control: Control,
        path: impl Fn(usize) -> Path,
    ) -> Result<Outcome, Error> {
        if control.record && self.reports() > MAX_RECORDED.into() {
            return Err(Error::TooManyToRecord(self.reports()));
        }
        let (noise, terms) = (control.conditions.noise(), Terms { period: self.duration, covers_all: false });
        Fleet::run(gateways, control, terms, async move |fleet| {
            let nodes = (0..self.nodes).map(|index| fleet.add(&format!("n{index}"))).collect::<Result<Vec<_>, _>>()?;
            fleet.begin().await;
            let start = Instant::now();
            for (index, node) in nodes.into_iter().enumerate() {
                fleet.spawn(self.report(node, path(index), noise, start, self.phase(index)));
            }
            fleet.join().await;
            Ok(())
        })
        .await
    }

    async fn report(
        self,
        node: Arc<Node>,
        mut path: impl FnMut() -> Fix,
        noise: Option<Noise>,
        start: Instant,
        mut due: Duration,
    ) {
        while due < self.duration {
            sleep_until(start + due).await;
            let (id, Fix { position: (lat, lon), speed, heading }) = (node.client.id(), path());
            let mut fields = vec![("id".to_owned(), Value::Text(id.to_owned()))];
            let numbers = [
                ("lat", Some(lat)),
                ("lon", Some(lon)),
                ("accuracy", self.accuracy),
                ("speed", speed),
                ("heading", heading),
            ];
            fields.extend(numbers.iter().filter_map(|&(name, number)| Some((name.to_owned(), Value::Float(number?)))));
            let mut event = Event { kind: REPORT_TYPE.to_owned(), time: now(), fields };
            if let Some(noise) = noise {
                blur(noise, &mut event, id, due.as_millis() as i64);
            }
            node.report(event).await;
            due += self.period;
        }
    }

    /// When a node first reports. The nodes are spread evenly over the period.
    fn phase(self, node: usize) -> Duration {
        self.period * node as u32 / self.nodes as u32
    }

    /// How many reports all nodes send in all.
    fn reports(self) -> u128 {
        let of_node = |node| self.duration.saturating_sub(self.phase(node)).as_nanos().div_ceil(self.period.as_nanos());
        (0..self.nodes).map(of_node).sum()
    }
}

/// As many as one gateway takes, and some gigabytes in this process.
pub const MAX_NODES: usize = 100_000;

/// A quarter of the way round the Earth, so that the region cannot overlap itself.
const MAX_REGION: f64 = 10_000_000.0;

/// In metres a second: faster than an airliner.
pub(crate) const MAX_SPEED: f64 = 1_000.0;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reports_are_counted_with_the_phases() {
        let period = Duration::from_secs(15);
        let lasting = |seconds| Crowd { nodes: 3, period, duration: Duration::from_secs(seconds), accuracy: None };
        assert_eq!([1, 5, 6, 15, 16, 60].map(|seconds| lasting(seconds).reports()), [1, 1, 2, 3, 4, 12]);
    }
}
