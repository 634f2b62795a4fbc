//! Recorded events, sent again as if they were happening now.

mod timeline;

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault};
use std::sync::Arc;
use std::time::Duration;

use throng_link::EncodedEvent;
use throng_link::limits::MAX_NAME_BYTES;
use throng_model::StableHasher;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};

use crate::error::require;
use crate::fleet::Fleet;
use crate::node::Node;
use crate::noise::blur;
use crate::tokens::Terms;
use crate::{Control, Error, Event, Gateway, MAX_RECORDED, Outcome, Value};
use timeline::Timeline;

/// Sends each event through the client that its `id` field names, with its time moved to the present.
///
/// Events are read ahead, so that a connection is ready before its first event is due. Where the input, a connection or
/// the gateways still cannot keep up, all later events move back by the delay, so that none becomes late for it.
pub async fn replay(
    events: impl Iterator<Item = Event> + Send + 'static,
    speed: f64,
    gateways: &[Gateway],
    control: Control,
) -> Result<Outcome, Error> {
    require(speed.is_finite() && speed > 0.0, "speed", speed, "a number above 0")?;
    let at_least = events.size_hint().0 as u128;
    if control.record && at_least > MAX_RECORDED.into() {
        return Err(Error::TooManyToRecord(at_least));
    }
    let noise = control.conditions.noise();
    let events = events.map(move |mut event| {
        if let Some(noise) = noise {
            let (id, time) = (client_id(&event), event.time);
            blur(noise, &mut event, &id, time);
        }
        event
    });
    Fleet::run(gateways, control, TERMS, async move |fleet| {
        let input = Some(read_in_thread(events)?);
        let ahead = Ahead { input, timeline: Timeline::new(speed), nodes: HashMap::new(), queue: VecDeque::new() };
        play(ahead, fleet).await
    })
    .await
}

/// The events that have been read and are not yet due.
struct Ahead {
    /// `None` once it has ended.
    input: Option<Input>,
    timeline: Timeline,
    nodes: HashMap<String, Arc<Node>>,
    queue: VecDeque<Cue>,
}

struct Cue {
    /// Milliseconds from the start.
    offset: u64,
    node: Arc<Node>,
    event: Event,
}

/// Its last item is `None`, which tells the end of the input from a panic in its iterator.
type Input = mpsc::Receiver<Option<Event>>;

async fn play(mut ahead: Ahead, fleet: &mut Fleet) -> Result<(), Error> {
    while ahead.has_room() {
        let Ok(read) = timeout(INPUT_PAUSE, ahead.read(fleet)).await else { break };
        read?;
    }
    fleet.begin().await;
    let tally = fleet.tally.clone();
    let (start, started_at) = (Instant::now(), tally.counts().outcome.started_at);
    // How far the schedule has moved back, in milliseconds.
    let mut delay = 0;
    while ahead.input.is_some() || !ahead.queue.is_empty() {
        let next = ahead.queue.front().map(|cue| (cue.offset + delay, cue.node.clone()));
        let sendable = async {
            let (due, node) = next?;
            let due = start + Duration::from_millis(due);
            // Even a timer that has already run out takes up to a millisecond.
            if due > Instant::now() {
                sleep_until(due).await;
            }
            timeout(CONNECTION_PATIENCE, node.settled()).await.ok();
            tally.until(|counts| counts.under_way < MAX_UNACKNOWLEDGED).await;
            Some(())
        };
        let cue = tokio::select! {
            biased;
            Some(()) = sendable => ahead.queue.pop_front(),
            read = ahead.read(fleet), if ahead.has_room() => read.map(|()| None)?,
        };
        let Some(Cue { offset, node, mut event }) = cue else { continue };
        if tally.record && tally.counts().outcome.sent >= MAX_RECORDED {
            return Err(Error::TooManyToRecord(u128::from(MAX_RECORDED) + 1));
        }
        let behind = (start.elapsed().as_millis() as u64).saturating_sub(offset + delay);
        if behind > MAX_BEHIND_MILLIS {
            delay += behind;
        }
        event.time = started_at + (offset + delay) as i64;
        node.report([EncodedEvent::new(&event)]).await;
    }
    Ok(())
}

impl Ahead {
    fn has_room(&self) -> bool {
        let span = self.queue.front().zip(self.queue.back()).map_or(0, |(first, last)| last.offset - first.offset);
        self.input.is_some() && self.queue.len() < MAX_AHEAD_EVENTS && span <= AHEAD_MILLIS
    }

    /// Takes one event from the input, and starts its node if that is new. Cancel-safe.
    async fn read(&mut self, fleet: &mut Fleet) -> Result<(), Error> {
        let Some(input) = &mut self.input else { return Ok(()) };
        match input.recv().await.ok_or_else(|| Error::Input("the reader panicked".to_owned()))? {
            None => self.input = None,
            Some(event) => {
                let node = self.node(&client_id(&event), fleet)?;
                self.queue.push_back(Cue { offset: self.timeline.offset(event.time), node, event });
            }
        }
        Ok(())
    }

    fn node(&mut self, id: &str, fleet: &mut Fleet) -> Result<Arc<Node>, Error> {
        if let Some(node) = self.nodes.get(id) {
            return Ok(node.clone());
        }
        if self.nodes.len() == MAX_CONNECTIONS {
            // Always the same one, so that this id's events keep their order.
            let hash = BuildHasherDefault::<StableHasher>::default().hash_one(id);
            return Ok(fleet.nodes()[(hash % MAX_CONNECTIONS as u64) as usize].clone());
        }
        let node = fleet.add(id)?;
        self.nodes.insert(id.to_owned(), node.clone());
        Ok(node)
    }
}

pub(crate) fn client_id(event: &Event) -> String {
    match event.fields.iter().find(|(name, _)| name == "id") {
        Some((_, Value::Text(id))) if (1..=MAX_NAME_BYTES).contains(&id.len()) => id.clone(),
        Some((_, Value::Int(id))) => id.to_string(),
        _ => ANONYMOUS.to_owned(),
    }
}

/// A thread of its own, because tokio would wait at exit for a blocking task that is stuck on standard input.
fn read_in_thread(events: impl Iterator<Item = Event> + Send + 'static) -> Result<Input, Error> {
    let (sender, input) = mpsc::channel(INPUT_BUFFER);
    let read = move || events.map(Some).chain([None]).try_for_each(|event| sender.blocking_send(event)).ok();
    let thread = std::thread::Builder::new().name("replay input".to_owned()).spawn(read);
    thread.map(|_| input).map_err(|error| Error::Input(error.to_string()))
}

/// A large city's buses, in some hundred megabytes. Further ids share these connections.
pub const MAX_CONNECTIONS: usize = 10_000;

/// Nobody knows how long a replay lasts, so its tokens are renewed. Ids beyond the limit go through others' clients.
pub(crate) const TERMS: Terms = Terms { period: Duration::from_secs(3_600), covers_all: true };

/// The client for events whose `id` cannot name one.
const ANONYMOUS: &str = "replay";

/// How far to read ahead: time to make thousands of connections.
const AHEAD_MILLIS: u64 = 10_000;

/// Bounds the memory of reading ahead at high speeds.
const MAX_AHEAD_EVENTS: usize = 50_000;

/// Events on their way from the reading thread.
const INPUT_BUFFER: usize = 1_024;

/// An input that is silent this long is a stream, and the replay starts with what has come.
const INPUT_PAUSE: Duration = Duration::from_millis(250);

/// Time to fail over. After it the event goes to the outbox, where the fleet sees it go unacknowledged and can give up.
const CONNECTION_PATIENCE: Duration = Duration::from_secs(10);

/// Over all nodes: few enough that none grows late in a queue, and no more than one client's outbox holds.
pub(crate) const MAX_UNACKNOWLEDGED: u64 = 4_096;

/// Up to this delay an event keeps its place in the schedule: a quarter of the link's usual lateness.
const MAX_BEHIND_MILLIS: u64 = 500;
