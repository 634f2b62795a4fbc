//! Hands other programs' samples to the gateway, as a client's events.

use std::collections::HashMap;
use std::time::Duration;

use throng_bus::{Sample, Topics};
use throng_link::{Caller, Event, Hello, Intake, Value as Sent, Verdict};
use throng_model::Type;
use throng_model::time::{format_period, now};
use throng_slicing::wire::Mark;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::bridge::Orders;
use crate::catalog::Catalog;
use crate::tally::Tally;
use crate::{decode, marks};

/// Consecutive samples of one writer.
struct Run {
    writer: [u8; 16],
    first: u64,
    events: Vec<Event>,
    bytes: usize,
}

impl Run {
    /// The number after its last.
    fn end(&self) -> u64 {
        self.first.wrapping_add(self.events.len() as u64)
    }
}

/// Takes all that waits, and then the verdicts on it, for ever.
pub async fn run(topics: &Topics, orders: watch::Receiver<Option<Orders>>, intake: &Intake, tally: &Tally) {
    loop {
        let first = topics.next().await;
        let Some(catalog) = orders.borrow().as_ref().map(|orders| orders.catalog.clone()) else { return };
        let runs = gather([first].into_iter().chain(std::iter::from_fn(|| topics.try_next())), &catalog, tally);
        let ends: Vec<_> =
            runs.iter().map(|run| Mark { writer: run.writer, number: run.end().wrapping_sub(1) as i64 }).collect();
        let mut submissions = JoinSet::from_iter(runs.into_iter().map(|run| submit(run, intake.clone())));
        while let Some(Ok((run, verdicts))) = submissions.join_next().await {
            tally.lock().received += verdicts.len() as u64;
            match run.events.iter().zip(verdicts).rfind(|(_, verdict)| *verdict != Verdict::OnTime) {
                Some((event, Verdict::Refused(why))) => tally.complain(format!("a {} was refused: {why}", event.kind)),
                Some((event, _)) => {
                    let age = format_period(now().saturating_sub(event.time).max(0));
                    tally.complain(format!("a {} was late, at the age of {age}", event.kind));
                }
                None => {}
            }
        }
        ends.into_iter().for_each(|mark| marks::raise(&mut tally.lock().marks, mark));
    }
}

fn gather(samples: impl Iterator<Item = Sample>, catalog: &Catalog, tally: &Tally) -> Vec<Run> {
    let (mut runs, mut latest, mut bytes) = (Vec::<Run>::new(), HashMap::<_, usize>::new(), 0);
    for sample in samples.take(SAMPLES_PER_ROUND) {
        let (writer, number) = (sample.writer, sample.number as u64);
        match event(&sample, catalog) {
            Ok(event) => {
                let goes_on = |&place: &usize| runs[place].end() == number;
                let place = latest.get(&writer).copied().filter(goes_on).unwrap_or_else(|| {
                    runs.push(Run { writer, first: number, events: Vec::new(), bytes: 0 });
                    runs.len() - 1
                });
                latest.insert(writer, place);
                runs[place].events.push(event);
                runs[place].bytes += sample.body.bytes.len();
            }
            Err(why) => {
                tally.lock().undecodable += 1;
                tally.complain(format!("a sample of the topic {} cannot be read: {why}", sample.topic));
            }
        }
        bytes += sample.body.bytes.len();
        if bytes >= BYTES_PER_ROUND {
            break;
        }
    }
    runs
}

fn event(sample: &Sample, catalog: &Catalog) -> Result<Event, String> {
    let structure = catalog.structure(&sample.topic).ok_or("the rules no longer have its type")?;
    let fields = decode(structure, &sample.body).map_err(|malformed| malformed.to_string())?;
    let is_stamp = |name: &str| {
        name == "ts"
            && structure.schema.position(name).is_some_and(|place| structure.schema.fields[place].ty == Type::Long)
    };
    let stamp = fields.iter().find_map(|(name, value)| match value {
        Sent::Int(time) if is_stamp(name) => Some(*time),
        _ => None,
    });
    Ok(Event { kind: structure.schema.name.clone(), time: stamp.or(sample.time).unwrap_or_else(now), fields })
}

/// A writer's GUID and sequence numbers make the events' ids, so that one which two gateways have read counts once.
async fn submit(run: Run, intake: Intake) -> (Run, Vec<Verdict>) {
    loop {
        let hello = Hello { id: SENDER.into(), run: xxhash_rust::xxh3::xxh3_64(&run.writer) };
        match intake.submit(Caller { hello, grant: None, connection: 0 }, run.first, &run.events, run.bytes).await {
            Some(verdicts) => return (run, verdicts),
            None => sleep(RETRY).await,
        }
    }
}

/// What the log records as the sender of each sample.
const SENDER: &str = "dds";

/// A round takes one write to the gateway's disk, and holds its samples twice over, decoded.
const SAMPLES_PER_ROUND: usize = 4096;
const BYTES_PER_ROUND: usize = 512 << 10;

/// While the gateway cannot log.
const RETRY: Duration = Duration::from_millis(200);
