//! The paper's experiment: a crowd that is drawn into small squares and released again.

mod movement;
mod spec;

use std::sync::Arc;
use std::time::Duration;

use throng_model::report::REPORT_TYPE;
use throng_model::time::now;
use tokio::time::{Instant, sleep_until};

pub use spec::{Attractor, MAX_ATTRACTORS, MAX_NODES};

use crate::fleet::{Fleet, Node};
use crate::{Control, Error, Event, Gateway, MAX_RECORDED, Outcome, Value};
use movement::Walker;

/// Connects all nodes, each by its own connection. Then each reports once a period, at its own phase, for the duration.
pub async fn attractor(spec: &Attractor, gateways: &[Gateway], control: Control) -> Result<Outcome, Error> {
    spec.validate()?;
    if control.record && spec.reports() > MAX_RECORDED.into() {
        return Err(Error::TooManyToRecord(spec.reports()));
    }
    Fleet::run(gateways, control, async |fleet| {
        let nodes = (0..spec.nodes).map(|index| fleet.add(&format!("n{index}"))).collect::<Result<Vec<_>, _>>()?;
        let (spec, places) = (Arc::new(spec.clone()), movement::attractors(spec));
        fleet.begin().await;
        let start = Instant::now();
        for (index, node) in nodes.into_iter().enumerate() {
            let walker = Walker::new(spec.clone(), index, places[index % places.len()]);
            fleet.spawn(report(node, walker, spec.clone(), start, spec.phase(index)));
        }
        fleet.join().await;
        Ok(())
    })
    .await
}

async fn report(node: Arc<Node>, mut walker: Walker, spec: Arc<Attractor>, start: Instant, mut due: Duration) {
    while due < spec.duration {
        sleep_until(start + due).await;
        let (lat, lon) = walker.step();
        let mut fields = vec![
            ("id".to_owned(), Value::Text(node.client.id().to_owned())),
            ("lat".to_owned(), Value::Float(lat)),
            ("lon".to_owned(), Value::Float(lon)),
        ];
        fields.extend(spec.accuracy.map(|metres| ("accuracy".to_owned(), Value::Float(metres))));
        node.report(Event { kind: REPORT_TYPE.to_owned(), time: now(), fields }).await;
        due += spec.period;
    }
}
