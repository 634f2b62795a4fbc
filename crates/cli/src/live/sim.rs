//! `throng sim`.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, bail};
use serde_json::json;
use throng_courier::sent_fields;
use throng_epl::Program;
use throng_formats::{Reader, Summary};
use throng_model::{Chunk, Schema};
use throng_repo::{Choice, Repository};
use throng_sim::{Control, Event, Gateway, Outcome};
use throng_slicing::wire::{Member, Role};
use tokio::sync::watch;

use super::deployment::{Members, Observer};
use super::record::Record;
use crate::args::{Attractor, Sending, Sim};
use crate::progress::Progress;
use crate::replay::input;
use crate::signal::Interrupts;
use crate::tables::Tables;
use crate::terminal::{harmless, note, say};

pub async fn sim(repository: Repository, sim: Sim) -> Result<()> {
    let program = Tables::new(&repository).rules(&Choice::default())?.program;
    match sim {
        Sim::Attractor(arguments) => {
            let spec = spec(&arguments);
            spec.validate()?;
            let expected = spec.nodes as f64 * spec.duration.div_duration_f64(spec.period);
            let send = async |gateways: &[Gateway], control| throng_sim::attractor(&spec, gateways, control).await;
            simulate(&repository, &program, &arguments.sending, Some(expected), send, || Ok(())).await
        }
        Sim::Replay { input, speed, sending } => {
            let real = |path: &Path| path.canonicalize().ok();
            if sending.record.as_deref().and_then(real).is_some_and(|record| Some(record) == real(&input.input)) {
                bail!("--record would overwrite the input; name another file");
            }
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

fn spec(arguments: &Attractor) -> throng_sim::Attractor {
    let &Attractor { nodes, period, duration, seed, centre, region, attractors, square, drift, accuracy, .. } =
        arguments;
    let (stay, arrive) = (arguments.stay.clone(), arguments.arrive.clone());
    throng_sim::Attractor {
        nodes,
        period,
        duration,
        seed,
        centre,
        region,
        attractors,
        square,
        drift,
        stay,
        arrive,
        accuracy,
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
    let gateways = match sending.fingerprint {
        Some(fingerprint) => sending.gateways.iter().map(|&address| Gateway::new(address, fingerprint)).collect(),
        None => serving_gateways(repository).await?,
    };
    let record = sending.record.as_deref().map(Record::create).transpose()?;
    let control = Control { record: record.is_some(), ..Control::default() };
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
    summarize(outcome)?;
    read?;
    match result? {
        Outcome { sent, acked, .. } if acked < sent => bail!("{} reports were never acknowledged", sent - acked),
        _ => Ok(()),
    }
}

fn summarize(outcome: &Outcome) -> Result<()> {
    let Outcome { connected, sent, acked, on_time, late, refused, started_at, .. } = outcome;
    if let Some(cause) = &outcome.first_refusal {
        note!("{refused} refused, the first because {}", harmless(cause));
    }
    let counts = json!({
        "connected": connected, "sent": sent, "acked": acked, "on_time": on_time, "late": late, "refused": refused,
        "started_at": started_at,
    });
    Ok(say!("{counts}")?)
}

async fn serving_gateways(repository: &Repository) -> Result<Vec<Gateway>> {
    let members = Observer::roll_call(repository).await?;
    let runs = |has_role: fn(&Member) -> bool| members.values().any(has_role);
    let missing = [
        ("gateway", runs(|member| matches!(member.role, Role::Gateway(_)))),
        ("processing node", runs(|member| matches!(member.role, Role::Node(_)))),
        ("balancer", runs(|member| member.epoch > 0 || matches!(member.role, Role::Balancer(_)))),
    ];
    match missing.iter().find(|(_, runs)| !runs) {
        Some((role, _)) => bail!("no {role} runs for {}; `throng up` starts all roles", repository.folder()?.display()),
        None => Ok(gateways(&members)),
    }
}

/// In order of address.
pub fn gateways(members: &Members) -> Vec<Gateway> {
    let gateway = |role: &Role| match role {
        Role::Gateway(state) => Some(Gateway::new(state.address.parse().ok()?, state.fingerprint.parse().ok()?)),
        _ => None,
    };
    let mut gateways: Vec<_> = members.values().filter_map(|member| gateway(&member.role)).collect();
    gateways.sort_by(|a, b| a.address().cmp(b.address()));
    gateways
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
