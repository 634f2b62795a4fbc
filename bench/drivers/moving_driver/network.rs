//! A real graph's work on the past: a scan of the event store, and a network run on what it finds.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use throng_engine::{Message, Plan, Sink};
use throng_epl::StreamId;
use throng_gateway::Block;
use throng_history::{Codec, Folder, History, Keep, Selection, chunks, input_of};
use throng_member::Archive;
use throng_model::{Region, Time};
use throng_moving::{Circle, Need, Place};
use throng_repo::{Choice, Repository};
use throng_slicing::{Replay, Spread};
use tokio::runtime::Runtime;

pub struct Network {
    history: History,
    plan: Arc<Plan>,
    input: Selection,
    results: Results,
    /// So far, over all graphs.
    pub events: usize,
    _runtime: Runtime,
}

/// Keeps one graph's results, as a processing node must.
struct Results {
    streams: Vec<StreamId>,
    messages: Vec<Message>,
}

impl Network {
    pub fn open(repository: &str, name: &str) -> Result<Network> {
        let (repository, runtime) = (Repository::open(Path::new(repository))?, Runtime::new()?);
        let keep = Keep { period: repository.settings.storage.retention, by_kind: [].into(), max_bytes: u64::MAX };
        let codec = Codec { events: Block::events, without: Block::without };
        let folder = Folder::new(&repository.data_folder()?, keep, codec);
        let history = History::new(folder, Archive::open(&repository.checkpoint_store()?)?, runtime.handle().clone());
        let rules = repository.rules(&Choice { networks: vec![name.to_owned()], ..Choice::default() })?;
        let plan = Arc::new(Plan::new(rules.program, &rules.outputs, true));
        let input = input_of(&plan, &rules.outputs);
        let results = Results { streams: rules.outputs, messages: Vec::new() };
        Ok(Network { history, plan, input, results, events: 0, _runtime: runtime })
    }

    /// Gives the microseconds that it took.
    pub fn process(&mut self, need: Need, now: Time) -> Result<u64> {
        let (began, Circle { centre: Place { lat, lon }, radius }) = (Instant::now(), need.circle);
        let regions = vec![Region::Circle { lat, lon, radius }];
        let mut replay = Replay::new(self.plan.clone(), Vec::new(), Spread::Whole, self.results.streams.clone());
        for events in self.history.scan(&Selection { times: need.from..now, regions, ..self.input.clone() })? {
            let events = events?;
            self.events += events.len();
            chunks(&self.plan.program, &events).for_each(|chunk| replay.feed(&chunk, &mut self.results));
        }
        let faults = replay.finish(&mut self.results)?;
        ensure!(faults.is_empty(), "rules were stopped: {faults:?}");
        self.results.messages.clear();
        Ok(began.elapsed().as_micros() as u64)
    }
}

impl Sink for Results {
    fn wants(&self, stream: StreamId) -> bool {
        self.streams.contains(&stream)
    }

    fn emit(&mut self, message: &Message) {
        self.messages.push(message.clone());
    }
}
