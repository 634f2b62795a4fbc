//! `throng sim`.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::json;
use throng_epl::Program;
use throng_formats::{Reader, Summary};
use throng_member::sent_fields;
use throng_model::time::{next_boundary, now};
use throng_model::{Chunk, Schema};
use throng_repo::{Choice, Repository};
use throng_sim::{Answered, Asking, Conditions, Control, Event, Gateway, MovingQuery, Outages, Outcome, Timings};
use tokio::sync::watch;

use super::entrance;
use super::record::Record;
use crate::args::{Attractor, Sending, Sim, Waypoint};
use crate::progress::Progress;
use crate::replay::input;
use crate::signal::Interrupts;
use crate::tables::Tables;
use crate::terminal::{harmless, note, say};

pub async fn sim(repository: Repository, sim: Sim) -> Result<()> {
    let program = Tables::new(&repository).rules(&Choice::default())?.program;
    match sim {
        Sim::Attractor(Attractor { crowd, attractors, square, drift, stay, arrive, sending }) => {
            let crowd = crowd.seeded(sending.seed);
            let spec = throng_sim::Attractor { crowd, attractors, square, drift, stay, arrive };
            spec.validate()?;
            let send = async |gateways: &[Gateway], control| throng_sim::attractor(&spec, gateways, control).await;
            simulate(&repository, &program, &sending, Some(crowd.reports() as f64), send, || Ok(())).await
        }
        Sim::Waypoint(Waypoint { crowd, speed, pause, sending }) => {
            let crowd = crowd.seeded(sending.seed);
            let spec = throng_sim::Waypoint { crowd, speed, pause };
            spec.validate()?;
            let send = async |gateways: &[Gateway], control| throng_sim::waypoint(&spec, gateways, control).await;
            simulate(&repository, &program, &sending, Some(crowd.reports() as f64), send, || Ok(())).await
        }
        Sim::Scenario(mut play) => {
            let scenario = crate::scenario::make(&play, next_boundary(now() + TIME_TO_CONNECT, 1_000))?;
            // Its fixes have their errors already.
            play.sending.noise = None;
            let send = async |gateways: &[Gateway], control| {
                let minutes = ((scenario.end - now()).max(0) + 30_000) / 60_000;
                note!("{}\nIt ends in about {minutes} min.", scenario.story);
                if !repository.running_networks().contains(&play.network) {
                    note!("warning: `networks` in throng.toml lacks `{}`", play.network);
                }
                if scenario.repository.len() > 1 {
                    note!("note: the deployment needs the tables that --write gives for the same --seed and --start");
                }
                throng_sim::scenario(&scenario, Duration::ZERO, gateways, control).await
            };
            simulate(&repository, &program, &play.sending, Some(scenario.events.len() as f64), send, || Ok(())).await
        }
        Sim::Replay { input, speed, sending } => {
            sending.record.iter().try_for_each(|path| input::refuse_to_replace("--record", path, Some(&input), &[]))?;
            let reader = input::open(&repository, &program, &[], &input, Arc::default())?;
            let expected = reader.events().map(|events| events as f64);
            let news = watch::Sender::new(None);
            let events = Events {
                reader,
                schemas: program.input_schemas().cloned().collect(),
                chunk: Vec::new().into_iter(),
                told: news.clone(),
            };
            let send = async |gateways: &[Gateway], control| {
                note!("sending at {speed} times the file's own pace, which --speed sets; a gap lasts a minute at most");
                throng_sim::replay(events, speed, gateways, control).await
            };
            let report = || {
                news.send_replace(None).transpose()?.iter().for_each(input::report);
                Ok(())
            };
            simulate(&repository, &program, &sending, expected, send, report).await
        }
    }
}

/// `expected` is how many events will be sent, for the progress bar.
async fn simulate(
    repository: &Repository,
    program: &Program,
    sending: &Sending,
    expected: Option<f64>,
    send: impl AsyncFnOnce(&[Gateway], Control) -> Result<Outcome, throng_sim::Error>,
    report_input: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let &Sending { seed, noise, address_change_every, .. } = sending;
    let outages = sending.outage_every.map(|every| Outages { every, length: sending.outage_length });
    let conditions = Conditions { seed, noise, outages, address_change_every };
    conditions.validate()?;
    let (gateways, tokens) = entrance::find(repository, sending).await?;
    let record = sending.record.as_deref().map(Record::create).transpose()?;
    let control =
        Control { record: record.is_some(), tokens, conditions, asking: asking(sending), ..Control::default() };
    let (counts, stop, mut interrupts) = (control.progress.clone(), control.stop.clone(), Interrupts::new()?);
    tokio::spawn(async move {
        interrupts.next().await;
        stop.stop();
    });
    let progress = Progress::start(move || {
        let (connected, sent, acked) =
            (counts.connected.load(Relaxed), counts.sent.load(Relaxed), counts.acked.load(Relaxed));
        let share =
            expected.filter(|_| counts.reporting.load(Relaxed)).map(|expected| (sent as f64 / expected).min(1.0));
        (format!("{connected} connected, {sent} sent, {acked} acknowledged"), share)
    });
    let result = send(&gateways, control).await;
    drop(progress);
    let outcome = match &result {
        Ok(outcome) => outcome,
        Err(throng_sim::Error::GatewaysLost { outcome, .. }) => outcome,
        Err(_) => return Ok(result.map(drop)?),
    };
    record.map(|record| record.write(program, &outcome.recorded)).transpose()?;
    let read = report_input();
    summarize(outcome, sending.query.is_some())?;
    read?;
    match result? {
        Outcome { sent, acked, .. } if acked < sent => bail!("{} reports were never acknowledged", sent - acked),
        Outcome { answered: Answered { refused: refused @ 1.., .. }, .. } => {
            bail!("{refused} of the queries did not run to the end")
        }
        _ => Ok(()),
    }
}

fn asking(sending: &Sending) -> Option<Asking> {
    let query = MovingQuery::new(
        sending.query.as_ref()?,
        sending.query_radius,
        sending.query_history,
        sending.query_sensitivity,
    );
    Some(Asking {
        query: sending.query_eagerness.into_iter().fold(query, MovingQuery::eagerness),
        nodes: sending.query_nodes,
    })
}

fn summarize(outcome: &Outcome, has_queries: bool) -> Result<()> {
    let Outcome { connected, sent, acked, on_time, late, refused, started_at, links, .. } = outcome;
    if let Some(cause) = &outcome.first_refusal {
        note!("{refused} refused, the first because {}", harmless(cause));
    }
    if outcome.failed_address_changes > 0 {
        note!("{} changes of address were left out, as no socket could be opened", outcome.failed_address_changes);
    }
    let Answered { results, delays, prepared, warnings, complaint, .. } = &outcome.answered;
    complaint.iter().for_each(|complaint| note!("{}", harmless(complaint)));
    // With no switches, a mean is null.
    let mean = |sum: f64| (sum / delays.count() as f64 * 1e3).round() / 1e3;
    let queries = json!({
        "results": results, "switches": delays.count(), "prepared": prepared, "delay_ms": percentiles(delays),
        "completeness": mean(outcome.answered.completeness), "effectiveness": mean(outcome.answered.effectiveness),
        "warnings": warnings, "refused": outcome.answered.refused,
    });
    let counts = json!({
        "connected": connected, "sent": sent, "acked": acked, "on_time": on_time, "late": late, "refused": refused,
        "started_at": started_at, "ack_ms": percentiles(&outcome.acknowledging),
        "outages": outcome.outages, "address_changes": outcome.address_changes,
        "losses": links.losses, "last_loss_at": links.last_loss_at,
        "reconnections": links.reconnecting.count(), "last_reconnection_at": links.last_reconnection_at,
        "reconnect_ms": percentiles(&links.reconnecting), "moves": links.moves, "last_move_at": links.last_move_at,
        "queries": has_queries.then_some(queries),
    });
    Ok(say!("{counts}")?)
}

fn percentiles(timings: &Timings) -> serde_json::Value {
    let millis = |percent| timings.percentile(percent).map(|time| time.as_micros() as f64 / 1e3);
    json!({"p50": millis(50), "p90": millis(90), "p99": millis(99), "max": millis(100)})
}

/// A file's events as a client sends them.
struct Events {
    reader: Reader,
    schemas: Vec<Arc<Schema>>,
    chunk: std::vec::IntoIter<Event>,
    /// Takes how the reading has gone, after each chunk.
    told: watch::Sender<Option<Result<Summary, throng_formats::Error>>>,
}

impl Iterator for Events {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        while self.chunk.len() == 0 {
            let (chunk, news) = match self.reader.next().transpose() {
                Ok(chunk) => (chunk, Ok(self.reader.summary().clone())),
                Err(error) => (None, Err(error)),
            };
            self.told.send_replace(Some(news));
            self.chunk = self.unpack(&chunk?).into_iter();
        }
        self.chunk.next()
    }
}

impl Events {
    fn unpack(&self, chunk: &Chunk) -> Vec<Event> {
        let event = |(time, ty, row): (_, usize, throng_model::Row)| Event {
            kind: self.schemas[ty].name.clone(),
            time,
            fields: sent_fields(&self.schemas[ty], &row),
        };
        chunk.events().map(event).collect()
    }
}

/// In milliseconds: for a scenario to find the gateways and connect its nodes, so that its first events are on time.
const TIME_TO_CONNECT: i64 = 5_000;
