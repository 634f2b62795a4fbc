//! `throng watch`.

use std::time::Duration;

use anyhow::{Result, bail};
use throng_bus::{Event, Permit};
use throng_engine::{Message, Sink};
use throng_epl::StreamId;
use throng_model::time::format_period;
use throng_repo::Repository;
use throng_slicing::wire::Role;
use throng_slicing::{Seen, Watch};
use tokio::time::{Instant, timeout_at};

use super::deployment::{Bus, Deployment};
use crate::replay::printer::Printer;
use crate::rules::streams_matching;
use crate::signal::{Interrupts, exit_if_stuck, output_closed};
use crate::terminal::{clock, note};

pub async fn watch(repository: Repository, types: &[String]) -> Result<()> {
    let mut interrupts = Interrupts::new()?;
    let deployment = Deployment::load(repository)?;
    let program = &deployment.layout.plan.program;
    let streams = streams_matching(program, types)?;
    let mut printer = Printer::new(program, &streams, None);
    let mut subscription = Subscription::new(&deployment, streams)?;
    exit_if_stuck(Duration::from_secs(1))?;
    let mut closed = std::pin::pin!(output_closed());
    loop {
        tokio::select! {
            () = interrupts.next() => return Ok(()),
            () = &mut closed => return Ok(()),
            events = subscription.next() => match events? {
                None => note!("watching {}", types.join(", ")),
                Some(events) => {
                    events.iter().for_each(|event| printer.emit(event));
                    printer.flush()?;
                }
            }
        }
    }
}

pub struct Subscription {
    bus: Bus,
    watch: Watch<Permit>,
    seen: std::vec::IntoIter<Seen>,
    /// When to say why nothing has come yet.
    patience: Option<Instant>,
}

impl Subscription {
    pub fn new(deployment: &Deployment, streams: Vec<StreamId>) -> Result<Self> {
        let (bus, directory) = deployment.join("watch", None)?;
        let watch = Watch::new(directory, streams);
        bus.announce(&watch.announcement());
        Ok(Subscription { bus, watch, seen: Vec::new().into_iter(), patience: Some(Instant::now() + PATIENCE) })
    }

    /// The next events. `None` comes once, when the subscription is complete.
    pub async fn next(&mut self) -> Result<Option<Vec<Message>>> {
        loop {
            match self.seen.next() {
                Some(Seen::Begun) => {
                    self.patience = None;
                    return Ok(None);
                }
                Some(Seen::Events(events)) => return Ok(Some(events)),
                Some(Seen::Gap(from, to)) => {
                    note!("warning: missed any events from {} to {} UTC", clock(from), clock(to))
                }
                Some(Seen::GatewayLost) => {
                    let span =
                        self.watch.directory.layout.horizon().map(|horizon| format!(" for {}", format_period(horizon)));
                    note!(
                        "warning: a gateway was lost with the reports that it held; results may lack them{}",
                        span.unwrap_or_default()
                    );
                }
                Some(Seen::CutOff) => {
                    bail!("events came faster than they were read, so the deployment stopped sending them")
                }
                None => self.receive().await?,
            }
        }
    }

    async fn receive(&mut self) -> Result<()> {
        let event = match self.patience {
            Some(patience) => timeout_at(patience, self.bus.next()).await,
            None => Ok(self.bus.next().await),
        };
        match event {
            Ok(Event::State { from, state }) => self.watch.observe(from.0, state),
            Ok(Event::Gone { from }) => self.watch.directory.forget(from.0),
            Ok(Event::Message { message, permit, .. }) => self.watch.receive(message, permit),
            Ok(Event::Drained) => {}
            Err(_) => {
                self.patience = None;
                note!(
                    "waiting for a balancer, a gateway and a node; `throng up` starts them, and `throng status` shows what runs"
                );
            }
        }
        let directory = &self.watch.directory;
        let balancers: Vec<_> =
            directory.peers.values().filter(|member| matches!(member.role, Role::Balancer(_))).collect();
        if !balancers.is_empty() && !balancers.iter().any(|balancer| directory.agrees_with(balancer)) {
            bail!(
                "the deployment runs other rules or settings than the repository holds now; restart it to take them up"
            );
        }
        self.seen = self.watch.poll().into_iter();
        Ok(())
    }
}

const PATIENCE: Duration = Duration::from_secs(3);
