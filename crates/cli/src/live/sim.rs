//! `throng sim`.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};

use anyhow::{Result, bail};
use serde_json::json;
use throng_epl::Program;
use throng_formats::{Reader, Summary};
use throng_model::{Chunk, Schema, Type, Value};
use throng_repo::{Choice, Repository};
use throng_sim::{Control, Event, Gateway, Outcome, Value as Sent};
use throng_slicing::wire::Role;

use super::deployment::{Members, Observer};
use super::record::Record;
use crate::args::{Attractor, Sending, Sim};
use crate::progress::Progress;
use crate::replay::input;
use crate::signal::Interrupts;
use crate::terminal::{note, say};

pub async fn sim(repository: Repository, sim: Sim) -> Result<()> {
    let program = repository.rules(&Choice::default())?.program;
    match sim {
        Sim::Attractor(arguments) => {
            let spec = spec(&arguments);
            spec.validate()?;
            let expected = spec.nodes as f64 * spec.duration.div_duration_f64(spec.period);
            let send = async |gateways: &[Gateway], control| throng_sim::attractor(&spec, gateways, control).await;
            simulate(&repository, &program, &arguments.sending, Some(expected), send).await
        }
        Sim::Replay { input, speed, sending } => {
            let reader = input::open(&repository, &program, &[], &input, Arc::default())?;
            let expected = reader.events().map(|events| events as f64);
            let (ended, end) = mpsc::channel();
            let events = Events { reader, schemas: program.input_schemas(), chunk: Vec::new().into_iter(), ended };
            let send = async |gateways: &[Gateway], control| throng_sim::replay(events, speed, gateways, control).await;
            simulate(&repository, &program, &sending, expected, send).await?;
            Ok(end.try_recv().map_or(Ok(()), |end| end.map(|summary| input::report(&summary)))?)
        }
    }
}

fn spec(arguments: &Attractor) -> throng_sim::Attractor {
    let &Attractor { nodes, period, duration, seed, centre, region, attractors, square, accuracy, .. } = arguments;
    let (stay, arrive) = (arguments.stay.clone(), arguments.arrive.clone());
    throng_sim::Attractor { nodes, period, duration, seed, centre, region, attractors, square, stay, arrive, accuracy }
}

/// `expected` is how many events will be sent, for the progress bar.
async fn simulate(
    repository: &Repository,
    program: &Program,
    sending: &Sending,
    expected: Option<f64>,
    send: impl AsyncFnOnce(&[Gateway], Control) -> Result<Outcome, throng_sim::Error>,
) -> Result<()> {
    let gateways = match sending.fingerprint {
        Some(fingerprint) => sending.gateways.iter().map(|&address| Gateway::new(address, fingerprint)).collect(),
        None => gateways(&Observer::join(repository)?.roll_call().await),
    };
    if gateways.is_empty() {
        bail!("no gateway runs for {}; `throng up` starts one", repository.folder()?.display());
    }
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
    summarize(outcome)?;
    match result? {
        Outcome { sent, acked, .. } if acked < sent => bail!("{} reports were never acknowledged", sent - acked),
        _ => Ok(()),
    }
}

fn summarize(outcome: &Outcome) -> Result<()> {
    let Outcome { connected, sent, acked, on_time, late, refused, started_at, .. } = outcome;
    if let Some(cause) = &outcome.first_refusal {
        note!("{refused} refused, the first because {}", cause.replace(char::is_control, " "));
    }
    let counts = json!({
        "connected": connected, "sent": sent, "acked": acked, "on_time": on_time, "late": late, "refused": refused,
        "started_at": started_at,
    });
    Ok(say!("{counts}")?)
}

/// In order of address.
pub fn gateways(members: &Members) -> Vec<Gateway> {
    let gateway = |role: &Role| match role {
        Role::Gateway(state) => Some(Gateway::new(state.address.parse().ok()?, state.fingerprint.parse().ok()?)),
        _ => None,
    };
    let mut gateways: Vec<_> = members.values().filter_map(|member| gateway(&member.role)).collect();
    gateways.sort_by_key(Gateway::address);
    gateways
}

/// A file's events as a client sends them.
struct Events {
    reader: Reader,
    schemas: Vec<Arc<Schema>>,
    chunk: std::vec::IntoIter<Event>,
    /// Takes how the reading ended.
    ended: mpsc::Sender<Result<Summary, throng_formats::Error>>,
}

impl Iterator for Events {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        while self.chunk.len() == 0 {
            match self.reader.next().transpose() {
                Ok(Some(chunk)) => self.chunk = self.unpack(&chunk).into_iter(),
                end => return self.ended.send(end.map(|_| self.reader.summary().clone())).ok().and(None),
            }
        }
        self.chunk.next()
    }
}

impl Events {
    fn unpack(&self, chunk: &Chunk) -> Vec<Event> {
        let event = |(time, ty, row): (_, usize, throng_model::Row)| Event {
            kind: self.schemas[ty].name.clone(),
            time,
            fields: fields(&self.schemas[ty], &row),
        };
        chunk.events().map(event).collect()
    }
}

fn fields(schema: &Schema, values: &[Value]) -> Vec<(String, Sent)> {
    let known = schema.fields.iter().zip(values).filter(|(_, value)| !value.is_null());
    known.map(|(field, value)| (field.name.clone(), sent(value, &field.ty))).collect()
}

fn sent(value: &Value, ty: &Type) -> Sent {
    match (value, ty) {
        (Value::Bool(b), _) => Sent::Bool(*b),
        (Value::Int(n), _) => Sent::Int(*n),
        (Value::Float(x), _) => Sent::Float(*x),
        (Value::Text(text), _) => Sent::Text(text.to_string()),
        (Value::Row(members), Type::Array(ty)) => Sent::List(members.iter().map(|member| sent(member, ty)).collect()),
        (Value::Row(values), Type::Event(schema)) => Sent::Record(fields(schema, values)),
        (Value::Null | Value::Row(_), _) => Sent::Null,
    }
}
