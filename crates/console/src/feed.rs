//! A subscription whose events HTTP clients can follow.

use std::sync::Arc;
use std::time::Duration;

use throng_bus::Permit;
use throng_engine::Message;
use throng_history::Broadcast;
use throng_member::Shell;
use throng_model::Time;
use throng_slicing::wire::Role;
use throng_slicing::{Layout, Seen, Watch};
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::Instant;
use tracing::warn;

use crate::Edition;
use crate::recent::Recent;

pub struct Feed {
    /// It tells of a change only when there is more to read.
    pub recent: watch::Sender<Recent>,
    /// The frontier that it asked to begin at, if not the present.
    pub from: Option<Time>,
    /// Why it gets no more.
    pub ending: std::sync::OnceLock<String>,
}

/// Fills a feed.
pub struct Pump {
    pub watch: Watch<Permit>,
    /// Of the events that come now.
    pub layout: Option<Arc<Layout>>,
    pub gaps: u64,
    /// It hears all that the watch gives.
    pub broadcast: Option<Broadcast>,
    has_begun: bool,
}

#[derive(Debug)]
pub struct CutOff;

impl Feed {
    pub fn new(max_bytes: usize, from: Option<Time>) -> Self {
        Feed { recent: watch::Sender::new(Recent::new(max_bytes)), from, ending: Default::default() }
    }

    pub fn end(&self, why: String) {
        self.ending.get_or_init(|| why);
        self.recent.send_modify(|_| ());
    }

    /// Keeps it filled for as long as anybody else holds it, and a little longer, so that a client can come back.
    pub async fn keep_up(self: Arc<Self>, mut shell: Shell<Arc<Edition>>, mut pump: Pump) {
        let mut last_held = Instant::now();
        let ending = loop {
            if shell.is_due(&mut pump.watch.directory) {
                shell.announce(&pump.watch.announcement(Role::Watcher));
            }
            shell.next(&mut pump.watch.directory).await;
            if let Err(cut_off) = pump.turn(&mut shell, &self, |_, _| ()) {
                break cut_off.to_string();
            } else if Arc::strong_count(&self) > 1 {
                last_held = Instant::now();
            } else if last_held.elapsed() >= LINGER {
                break "nobody followed these streams".into();
            }
        };
        self.end(ending);
        // To leave the bus blocks.
        spawn_blocking(|| drop(shell));
    }
}

impl Pump {
    pub fn new(watch: Watch<Permit>) -> Self {
        Pump { watch, layout: None, gaps: 0, broadcast: None, has_begun: false }
    }

    /// Takes what has arrived, and shows the events to `look` too.
    pub fn turn<R>(
        &mut self,
        shell: &mut Shell<R>,
        feed: &Feed,
        mut look: impl FnMut(&Layout, &[Message]),
    ) -> Result<(), CutOff> {
        shell.arrivals.drain(..).for_each(|(batch, permit)| self.watch.receive(batch, permit));
        let (all, mut outcome) = (self.watch.poll(), Ok(()));
        self.broadcast.iter().for_each(|broadcast| broadcast.hear(&all, self.watch.subscription.given));
        // `look` may wait, and the feed's readers must not wait with it.
        for seen in &all {
            match seen {
                Seen::Rules(_, layout) => self.layout = Some(layout.clone()),
                Seen::Events(events) => self.layout.iter().for_each(|layout| look(layout, events)),
                _ => {}
            }
        }
        feed.recent.send_if_modified(|recent| {
            let has_news = !all.is_empty();
            for seen in all {
                match seen {
                    Seen::Rules(_, layout) => {
                        recent.switch(&layout.plan.program, &layout.streams_matching(&self.watch.subscription.names));
                    }
                    Seen::Begun => self.has_begun = true,
                    Seen::Events(events) => events.iter().for_each(|event| recent.push(event)),
                    Seen::Gap(from, to) => {
                        warn!(from, to, "missed any events between these times");
                        recent.miss(from, to);
                        self.gaps += 1;
                    }
                    Seen::Flaw(text) => recent.flaw(text),
                    Seen::CutOff => outcome = Err(CutOff),
                }
            }
            if let Some(frontier) = self.watch.subscription.given.filter(|_| self.has_begun) {
                recent.advance(feed.from, frontier);
            }
            has_news
        });
        outcome
    }
}

impl std::fmt::Display for CutOff {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("events came faster than the console took them, so the deployment stopped sending them")
    }
}

/// Longer than a client takes to connect again. Meanwhile the nodes go on making events that may be costly.
const LINGER: Duration = Duration::from_secs(30);
