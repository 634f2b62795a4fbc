//! All that the routes share.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use throng_epl::{Program, StreamId};
use throng_history::{Broadcast, History};
use throng_member::Archive;
use throng_model::Time;
use throng_repo::{Console, Repository};
use throng_slicing::Watch;
use throng_slicing::wire::{Assignment, MemberId};
use tokio::sync::{Semaphore, watch};
use tokio::task::spawn_blocking;

use crate::audit::Audit;
use crate::feed::{Feed, Pump};
use crate::follower::Streams;
use crate::gate::Gate;
use crate::notices::Notices;
use crate::past::Past;
use crate::positions::Positions;
use crate::query::{Plans, Queries};
use crate::recent::Tick;
use crate::submit::Submissions;
use crate::{Edition, Host, Members, floor};

pub struct Station {
    pub(crate) host: Box<dyn Host>,
    /// With the settings that the console started with.
    pub(crate) repository: Repository,
    pub(crate) folder: PathBuf,
    pub(crate) archive: Archive,
    pub(crate) gate: Gate,
    pub(crate) audit: Audit,
    pub(crate) scene: watch::Sender<Arc<Scene>>,
    /// Of the input types, Throng's own and the outputs.
    pub(crate) feed: Arc<Feed>,
    pub(crate) submissions: Submissions,
    /// One for each client that follows streams.
    pub(crate) followers: Arc<Semaphore>,
    /// Held while the rules change, and while a file of shapes is in memory.
    pub(crate) deploying: Arc<tokio::sync::Mutex<()>>,
    pub(crate) drawing: tokio::sync::Mutex<()>,
    /// One for each check or trial.
    pub(crate) workers: Arc<Semaphore>,
    /// Held for each scan of the positions. So the subscription waits for one scan, however many clients ask.
    pub(crate) scanning: Arc<tokio::sync::Mutex<()>>,
    pub(crate) history: History,
    /// Of the input, for the queries that follow it.
    pub(crate) broadcast: Broadcast,
    pub(crate) queries: Queries,
    pub(crate) plans: Plans,
    /// One for each other reading of history.
    pub(crate) readers: Arc<Semaphore>,
    /// The last that a page was shown.
    pub(crate) past: Mutex<Option<Past>>,
    picture: Mutex<Picture>,
    /// For other streams, and for clients that come back too late for the console's own.
    other_feeds: Mutex<Vec<(Vec<String>, Weak<Feed>)>>,
}

/// The deployment, as of the last half second.
#[derive(Default)]
pub struct Scene {
    pub members: Members,
    pub assignment: Option<Arc<Assignment>>,
    /// The rules that run.
    pub edition: Option<Arc<Edition>>,
    /// The last that were deployed. They differ before they take effect, and during a return to a checkpoint.
    pub latest: Option<Arc<Edition>>,
    /// By stream.
    pub rates: Vec<Option<f64>>,
}

#[derive(Default)]
pub struct Picture {
    pub positions: Positions,
    /// On the floor plan, if there is one.
    pub things: Positions,
    pub notices: Notices,
}

impl Station {
    pub fn new(
        host: Box<dyn Host>,
        repository: Repository,
        archive: Archive,
        history: History,
        needs_tokens: bool,
    ) -> Result<Arc<Self>, throng_repo::Error> {
        let max_recent = repository.settings.console.max_recent.try_into().unwrap_or(usize::MAX);
        Ok(Arc::new(Station {
            host,
            folder: repository.folder()?,
            audit: Audit::new(&repository.data_folder()?),
            repository,
            archive,
            gate: Gate::new(needs_tokens),
            scene: watch::Sender::default(),
            feed: Arc::new(Feed::new(max_recent, None)),
            submissions: Submissions::default(),
            followers: Arc::new(Semaphore::new(MAX_FOLLOWERS)),
            deploying: Arc::default(),
            drawing: Default::default(),
            workers: Arc::new(Semaphore::new(MAX_WORKERS)),
            scanning: Arc::default(),
            history,
            broadcast: Broadcast::new(MAX_PUSHED_BYTES),
            queries: Queries::default(),
            plans: Plans::default(),
            readers: Arc::new(Semaphore::new(MAX_READERS)),
            past: Mutex::default(),
            picture: Mutex::default(),
            other_feeds: Mutex::default(),
        }))
    }

    pub(crate) fn settings(&self) -> &Console {
        &self.repository.settings.console
    }

    /// The streams of these rules that it draws on the floor plan.
    pub(crate) fn floor_streams(&self, program: &Program) -> Vec<StreamId> {
        self.settings().floor_plan.as_ref().map_or(Vec::new(), |_| floor::streams(program))
    }

    pub(crate) fn scene(&self) -> Arc<Scene> {
        self.scene.borrow().clone()
    }

    /// The event time up to which it has all.
    pub(crate) fn reached(&self) -> Option<Time> {
        self.feed.recent.borrow().span.as_ref().map(|span| span.end.at())
    }

    /// It may block for as long as a scan takes.
    pub(crate) fn picture(&self) -> MutexGuard<'_, Picture> {
        locked(&self.picture)
    }

    /// Drops all that it has in memory of one node. It blocks.
    pub(crate) fn forget(&self, id: &str) {
        let others = Vec::from_iter(locked(&self.other_feeds).iter().filter_map(|(_, feed)| feed.upgrade()));
        others.iter().chain([&self.feed]).for_each(|feed| feed.recent.send_modify(|recent| recent.erase(id)));
        *locked(&self.past) = None;
        let Picture { positions, things, notices } = &mut *self.picture();
        positions.forget(id);
        things.forget(id);
        notices.nodes.remove(id);
    }

    /// The feed that has most of these streams from a tick on. A new one makes the rules go back to a checkpoint, if
    /// one lies before the tick.
    pub(crate) async fn feed_for(self: &Arc<Self>, streams: &Streams, from: Option<Tick>) -> Result<Arc<Feed>, String> {
        let (station, streams) = (self.clone(), streams.clone());
        spawn_blocking(move || station.find_or_open(&streams, from)).await.map_err(|panic| panic.to_string())?
    }

    fn find_or_open(&self, streams: &Streams, from: Option<Tick>) -> Result<Arc<Feed>, String> {
        let scene = self.scene();
        let checkpoints = scene.assignment.iter().flat_map(|plan| &plan.checkpoints).map(|checkpoint| checkpoint.at);
        let given = checkpoints.filter(|&at| Some(Tick::frontier(at)) <= from).max();
        let mut others = locked(&self.other_feeds);
        others.retain(|(_, feed)| feed.upgrade().is_some_and(|feed| feed.ending.get().is_none()));
        let same = others.iter().filter(|(names, _)| *names == streams.names).filter_map(|(_, feed)| feed.upgrade());
        let known: Vec<_> = [self.feed.clone()].into_iter().chain(same).collect();
        let whole_from = |from| known.iter().find(|feed| streams.are_whole_in(feed, from)).cloned();
        if let Some(feed) = whole_from(from).or_else(|| whole_from(None).filter(|_| given.is_none())) {
            return Ok(feed);
        } else if others.len() >= MAX_OTHER_FEEDS {
            return Err(format!("the console has {MAX_OTHER_FEEDS} subscriptions besides its own, and takes no more"));
        }
        let (shell, directory) = self.host.join()?;
        let feed = Arc::new(Feed::new(OTHER_FEED_BYTES, given));
        others.push((streams.names.clone(), Arc::downgrade(&feed)));
        tokio::spawn(feed.clone().keep_up(shell, Pump::new(Watch::new(directory, streams.names.clone(), given))));
        Ok(feed)
    }
}

impl Scene {
    pub fn name(&self, member: MemberId) -> String {
        self.members.get(&member).map_or("(gone)".into(), |member| member.name.clone())
    }
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Each holds a connection, and is woken for each batch of events.
pub const MAX_FOLLOWERS: usize = 512;

/// Each may take a core for some seconds.
const MAX_WORKERS: usize = 4;

/// Each has a thread, and may hold a million positions.
const MAX_READERS: usize = 8;

/// That wait for one query that follows: about 100,000 reports. With more, it pulls from the store.
const MAX_PUSHED_BYTES: usize = 16 << 20;

/// Each is a member of the DDS domain.
const MAX_OTHER_FEEDS: usize = 8;
const OTHER_FEED_BYTES: usize = 32 << 20;
