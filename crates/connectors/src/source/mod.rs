//! Reads another system's messages, for a gateway to log.

mod decode;
mod intake;
mod json;
mod lines;
mod mqtt;
mod poll;

pub(crate) use decode::Message;
pub use intake::{Health, Submission};
pub(crate) use intake::{Intake, Place};

use std::convert::Infallible;
use std::path::Path;
use std::time::Duration;

use throng_repo::{Inlet, Source};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep};

use crate::{Error, access, http, kafka};
use decode::Decoder;

/// One source at work.
pub struct Reader {
    source: Source,
    intake: Intake,
    place: Place,
    /// What a broker knows it by.
    client_id: String,
}

impl Reader {
    /// Fails if a secret or a certificate is missing. It keeps its place in the `folder` of the log with this id.
    pub fn new(source: Source, folder: &Path, log: u64, submissions: mpsc::Sender<Submission>) -> Result<Self, Error> {
        check(&source)?;
        access::verify(&source.endpoint)?;
        let intake = Intake::new(Decoder::new(&source)?, submissions);
        // Every broker must take 23 letters and digits.
        Ok(Reader { place: Place::new(folder, &source.inlet), source, intake, client_id: format!("throng{log:016x}") })
    }

    pub fn health(&self) -> watch::Receiver<Health> {
        self.intake.health.subscribe()
    }

    /// It connects again after every failure, and never ends.
    pub async fn run(mut self) -> Infallible {
        let mut delay = FIRST_RETRY;
        loop {
            let start = Instant::now();
            let Err(error) = self.connection().await;
            self.intake.health.send_modify(|health| (health.connected, health.fault) = (false, error.to_string()));
            let (first, last) = match self.source.inlet {
                Inlet::Poll { every } => (FIRST_POLL_RETRY, LAST_RETRY.max(Duration::from_millis(every as u64))),
                _ => (FIRST_RETRY, LAST_RETRY),
            };
            delay = if start.elapsed() >= last { first } else { (delay * 2).clamp(first, last) };
            let asked =
                if let Error::Status(_, Some(wait)) = error { wait.min(LONGEST_ASKED_WAIT) } else { Duration::ZERO };
            // So that all the clients of a broker do not come back at one moment.
            sleep(delay.mul_f64(rand::random_range(0.75..=1.0)).max(asked)).await;
        }
    }

    async fn connection(&mut self) -> Result<Infallible, Error> {
        let Reader { source: Source { endpoint, inlet, .. }, intake, place, client_id } = self;
        match inlet {
            Inlet::Poll { every } => poll::poll(endpoint, Duration::from_millis(*every as u64), intake, place).await,
            Inlet::Mqtt { topics } => mqtt::subscribe(endpoint, topics, client_id, intake, place).await,
            Inlet::Kafka { topics, from_earliest } => {
                kafka::consume(endpoint, topics, *from_earliest, intake, place).await
            }
            Inlet::Lines => lines::read(endpoint, intake).await,
        }
    }
}

/// What can be checked without its secrets.
pub fn check(source: &Source) -> Result<(), Error> {
    Decoder::new(source)?;
    if matches!(source.inlet, Inlet::Kafka { .. }) { kafka::check() } else { http::check(&source.endpoint) }
}

/// For people. It shows no secret.
pub fn describe(source: &Source) -> String {
    let scheme = match source.inlet {
        Inlet::Poll { .. } => "http",
        Inlet::Mqtt { .. } => "mqtt",
        Inlet::Kafka { .. } => "kafka",
        Inlet::Lines => "tcp",
    };
    access::describe(scheme, &source.endpoint)
}

const FIRST_RETRY: Duration = Duration::from_millis(250);

/// No faster than a feed may be polled.
const FIRST_POLL_RETRY: Duration = Duration::from_secs(2);

/// Half the default lateness, so that what a broker has kept meanwhile may still be on time.
const LAST_RETRY: Duration = Duration::from_secs(5);

/// A server that asks for more is more likely wrong than busy.
const LONGEST_ASKED_WAIT: Duration = Duration::from_secs(600);
