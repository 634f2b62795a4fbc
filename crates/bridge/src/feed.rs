use std::sync::Arc;

use throng_bus::Permit;
use throng_engine::Message;
use throng_member::Shell;
use throng_model::Time;
use throng_slicing::wire::Role;
use throng_slicing::{Directory, Seen, Watch};

use crate::catalog::Catalog;
use crate::tally::Tally;

/// Joins the bus as one more member. It may block.
pub type Joiner = Arc<dyn Fn() -> Result<(Shell<()>, Directory), String> + Send + Sync>;

/// A watcher of some streams. It has a place on the bus of its own, so it exists only while a program reads.
pub struct Feed {
    /// A frontier from which it has every event.
    pub begun: Option<Time>,
    pub is_cut_off: bool,
    /// What has come, in order, with the rules that it is of.
    pub events: Vec<(Arc<Catalog>, Vec<Message>)>,
    shell: Shell<()>,
    watch: Watch<Permit>,
    catalog: Option<Arc<Catalog>>,
}

impl Feed {
    /// With `from`, it carries on where another stopped. It may block, and so may dropping it.
    pub fn join(joiner: &Joiner, streams: Vec<String>, from: Option<Time>) -> Result<Self, String> {
        let (shell, directory) = joiner()?;
        let watch = Watch::new(directory, streams, from);
        shell.announce(&watch.announcement(Role::Watcher));
        Ok(Feed { begun: None, is_cut_off: false, events: Vec::new(), shell, watch, catalog: None })
    }

    pub fn streams(&self) -> &[String] {
        &self.watch.subscription.names
    }

    /// All before this frontier has come.
    pub fn given(&self) -> Option<Time> {
        self.watch.subscription.given
    }

    /// Waits until something has happened. If it is cancelled, nothing is lost.
    pub async fn next(&mut self, tally: &Tally) {
        self.shell.next(&mut self.watch.directory).await;
        self.shell.arrivals.drain(..).for_each(|(batch, permit)| self.watch.receive(batch, permit));
        for seen in self.watch.poll() {
            match seen {
                Seen::Rules(_, layout) => self.catalog = Some(Arc::new(Catalog::new(layout))),
                Seen::Begun => self.begun = self.given(),
                Seen::Events(events) => self.events.extend(self.catalog.clone().map(|catalog| (catalog, events))),
                Seen::Gap(from, to) => {
                    tally.lock().gaps += 1;
                    tally.complain(format!("readers have missed any events from the time {from} to {to}"));
                }
                // The balancer tells of it.
                Seen::Flaw(_) => {}
                Seen::CutOff => self.is_cut_off = true,
            }
        }
        if self.shell.is_due(&mut self.watch.directory) {
            self.shell.announce(&self.watch.announcement(Role::Watcher));
        }
    }
}
