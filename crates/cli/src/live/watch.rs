//! `throng watch`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use throng_bus::Permit;
use throng_courier::Poster;
use throng_engine::{Message, Sink};
use throng_member::Shell;
use throng_model::time::now;
use throng_repo::{Choice, Repository};
use throng_slicing::wire::{Member, Role};
use throng_slicing::{Layout, Seen, Watch};
use tokio::time::Instant;

use super::deployment::{default_name, join};
use super::edition::Edition;
use crate::replay::printer::Printer;
use crate::rules::streams_matching;
use crate::signal::{Interrupts, exit_if_stuck, output_closed};
use crate::tables::Tables;
use crate::terminal::{clock, harmless, note};

pub async fn watch(repository: Repository, types: &[String]) -> Result<()> {
    let mut interrupts = Interrupts::new()?;
    let mut subscription = Subscription::new(&repository, types.to_vec())?;
    exit_if_stuck(Duration::from_secs(1))?;
    let mut closed = std::pin::pin!(output_closed());
    loop {
        tokio::select! {
            _ = interrupts.next() => return Ok(()),
            () = &mut closed => return Ok(()),
            events = subscription.next() => match events? {
                None => note!("watching {}", types.join(", ")),
                Some((layout, events)) => {
                    let program = &layout.plan.program;
                    let mut printer = Printer::new(program, &Vec::from_iter(0..program.streams.len()), None);
                    events.iter().for_each(|event| printer.emit(event));
                    printer.flush()?;
                }
            }
        }
    }
}

pub struct Subscription {
    /// Its events are logged once the subscription is complete. The caller shows it the roots that come.
    pub poster: Poster<()>,
    host: Repository,
    shell: Shell<()>,
    watch: Watch<Permit>,
    /// Of the events that come now.
    layout: Option<Arc<Layout>>,
    seen: std::vec::IntoIter<Seen>,
    /// When to say why nothing has come yet.
    patience: Option<Instant>,
}

impl Subscription {
    pub fn new(repository: &Repository, names: Vec<String>) -> Result<Self> {
        let (shell, directory) = join(repository, default_name(repository, "watch"), drop)?;
        let (watch, patience) = (Watch::new(directory, names, None), Some(Instant::now() + PATIENCE));
        shell.announce(&watch.announcement(Role::Watcher));
        Ok(Subscription {
            poster: Poster::default(),
            host: repository.clone(),
            shell,
            watch,
            layout: None,
            seen: Vec::new().into_iter(),
            patience,
        })
    }

    /// The next events, with their rules. `None` comes once, when the subscription is complete.
    pub async fn next(&mut self) -> Result<Option<(Arc<Layout>, Vec<Message>)>> {
        loop {
            match self.seen.next() {
                Some(Seen::Rules(_, layout)) => {
                    let matched = streams_matching(&layout.plan.program, &self.watch.subscription.names);
                    match (matched, self.layout.replace(layout)) {
                        // An edit may be on its way.
                        (Err(error), None) if self.check_folder().is_err() => {
                            return Err(self.why_missing().map_or(error, anyhow::Error::msg));
                        }
                        (Err(error), _) => note!("warning: in the rules that run now, {error}"),
                        (Ok(_), _) => {}
                    }
                }
                Some(Seen::Begun) => {
                    self.patience = None;
                    return Ok(None);
                }
                Some(Seen::Events(events)) => return Ok(self.layout.clone().map(|layout| (layout, events))),
                Some(Seen::Gap(from, to)) => {
                    note!("warning: missed any events from {} to {} UTC", clock(from), clock(to))
                }
                Some(Seen::Flaw(text)) => note!("warning: results may be wrong for a while: {}", harmless(&text)),
                Some(Seen::CutOff) => {
                    bail!("events came faster than they were read, so the deployment stopped sending them")
                }
                None => self.receive().await?,
            }
        }
    }

    /// How far sources hold all results back.
    pub fn delay(&self) -> Duration {
        let slowest = self.watch.directory.slowest_source();
        Duration::from_millis(slowest.map_or(0, |slowest| u64::try_from(now().saturating_sub(slowest)).unwrap_or(0)))
    }

    fn why_missing(&self) -> Option<String> {
        let rules = Tables::new(&Repository::open(&self.host.folder().ok()?).ok()?).rules(&Choice::default()).ok()?;
        self.watch.subscription.names.iter().find_map(|name| rules.why_missing(name))
    }

    fn check_folder(&self) -> Result<()> {
        let edition = Edition::load(Repository::open(&self.host.folder()?)?)?;
        streams_matching(&edition.layout.plan.program, &self.watch.subscription.names).map(drop)
    }

    async fn receive(&mut self) -> Result<()> {
        let directory = &self.watch.directory;
        if let Some(((gateway, deadline), given)) = Poster::<()>::gateway(directory).zip(self.watch.subscription.given)
        {
            self.shell.tell(gateway, || self.poster.notes(directory.id, deadline, given))?;
        }
        self.shell.next(&mut self.watch.directory).await;
        self.shell.arrivals.drain(..).for_each(|(batch, permit)| self.watch.receive(batch, permit));
        self.seen = self.watch.poll().into_iter();
        if self.shell.is_due(&mut self.watch.directory) {
            let member = self.watch.announcement(Role::Watcher);
            if member.unfit && self.layout.is_none() {
                bail!("{}", member.fault);
            }
            self.shell.announce(&member);
        }
        if self.patience.take_if(|patience| Instant::now() >= *patience).is_some() {
            if self.watch.directory.assignment().is_none() && Edition::load(self.host.clone()).is_ok() {
                self.check_folder()?;
            }
            let gateways = self.watch.directory.peers.values().filter_map(Member::gateway);
            match gateways.map(|state| state.pause()).max().unwrap_or(0) / 1_000 {
                0 => note!(
                    "waiting for a balancer, a gateway and a node; `throng up` starts them, and `throng status` shows what runs"
                ),
                seconds => note!("waiting {seconds} s more for a source that has just joined"),
            }
        }
        Ok(())
    }
}

const PATIENCE: Duration = Duration::from_secs(3);
