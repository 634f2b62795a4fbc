//! Queries: rules that run over history for one client, each on a thread that gives way to all others.

mod outlet;
mod plans;
mod runner;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use serde::Serialize;
use throng_history::Selection;
use throng_model::Time;
use throng_model::time::now;
use tokio::sync::Notify;
use utoipa::ToSchema;

use crate::gate::Caller;
use crate::station::locked;
pub use outlet::Part;
pub use plans::{Plans, Wanted};
pub use runner::run;

/// Those that run.
#[derive(Default)]
pub struct Queries(Arc<Mutex<Running>>);

type Running = BTreeMap<u64, Arc<Query>>;

pub struct Query {
    pub id: u64,
    pub caller: Caller,
    pub task: Task,
    pub started_at: Time,
    pub started: Instant,
    /// As of the last results that were handed to the connection.
    tally: Mutex<Tally>,
    ending: OnceLock<Ending>,
    has_ended: Notify,
}

pub struct Task {
    pub wanted: Wanted,
    /// Its types are those that the rules turn out to read.
    pub scope: Selection,
    pub follows: bool,
    pub max_results: u64,
}

/// A query is listed, and counts against the limits, for as long as its thread holds this.
pub struct Seat {
    pub query: Arc<Query>,
    running: Arc<Mutex<Running>>,
}

#[derive(Clone, Copy, Default, Serialize, ToSchema)]
pub struct Tally {
    /// How many events it has read.
    pub inputs: u64,
    pub results: u64,
    /// All results before this time have been sent.
    pub at: Option<Time>,
    pub mode: Mode,
}

/// It reads the store until it has caught up. Then it is pushed live events, and pulls from the store while it lags.
#[derive(Clone, Copy, Default, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    CatchingUp,
    Push,
    Pull,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "lowercase", tag = "reason", content = "error")]
pub enum Ending {
    Done,
    Limit(String),
    Timeout(String),
    Cancelled(String),
    Failed(String),
}

impl Queries {
    pub fn admit(&self, caller: Caller, task: Task) -> Result<Seat, String> {
        let mut running = locked(&self.0);
        if task.follows && running.values().filter(|query| query.task.follows).count() >= MAX_FOLLOWING {
            return Err(format!("{MAX_FOLLOWING} queries follow live events already"));
        } else if running.values().filter(|query| !query.task.follows).count() >= MAX_FINITE && !task.follows {
            return Err(format!("{MAX_FINITE} queries run over history already"));
        }
        let (id, (tally, ending, has_ended)) = (rand::random(), Default::default());
        let (started_at, started) = (now(), Instant::now());
        let query = Arc::new(Query { id, caller, task, started_at, started, tally, ending, has_ended });
        running.insert(id, query.clone());
        Ok(Seat { query, running: self.0.clone() })
    }

    /// The oldest comes first.
    pub fn all(&self) -> Vec<Arc<Query>> {
        let mut all = Vec::from_iter(locked(&self.0).values().cloned());
        all.sort_by_key(|query| query.started);
        all
    }
}

impl Query {
    /// The first reason stands.
    pub fn end(&self, ending: Ending) {
        self.ending.get_or_init(|| ending);
        self.has_ended.notify_waiters();
    }

    pub fn has_ended(&self) -> bool {
        self.ending.get().is_some()
    }

    pub async fn ending(&self) -> &Ending {
        loop {
            let notified = self.has_ended.notified();
            match self.ending.get() {
                Some(ending) => return ending,
                None => notified.await,
            }
        }
    }

    pub fn tally(&self) -> Tally {
        *locked(&self.tally)
    }
}

impl From<throng_history::Mode> for Mode {
    fn from(mode: throng_history::Mode) -> Self {
        match mode {
            throng_history::Mode::CatchingUp => Mode::CatchingUp,
            throng_history::Mode::Push => Mode::Push,
            throng_history::Mode::Pull => Mode::Pull,
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        locked(&self.running).remove(&self.query.id);
        self.query.end(Ending::Failed("the query's thread has failed; the console's log says why".into()));
    }
}

/// Each has a thread, and the state of its rules. More would only share the same idle cores.
const MAX_FINITE: usize = 16;

/// They have seats of their own, as they never leave them.
const MAX_FOLLOWING: usize = 16;
