//! The bridge's task.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use throng_bus::{Encoding, Losses, Options, Topic, Topics, Visitor};
use throng_link::Intake;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use crate::bridge::Orders;
use crate::catalog::Catalog;
use crate::feed::Joiner;
use crate::inflow;
use crate::names::{IN, OUT};
use crate::outflow::Outflow;
use crate::tally::Tally;

pub struct Service {
    pub bus: Options,
    pub intake: Intake,
    pub joiner: Joiner,
    pub tally: Arc<Tally>,
    /// They come with each of the gateway's announcements.
    pub orders: watch::Receiver<Option<Orders>>,
}

impl Service {
    /// It has a participant only while it serves. It ends with the orders.
    pub async fn run(mut self) {
        while self.orders.wait_for(|orders| orders.as_ref().is_some_and(|orders| orders.serves)).await.is_ok() {
            let bus = self.bus.clone();
            let Ok(opened) =
                spawn_blocking(move || Topics::open(&bus, Encoding::Mutable, PRESENCE.into(), Vec::new())).await
            else {
                return;
            };
            match opened {
                Ok(topics) => {
                    self.serve(&topics).await;
                    let _ = spawn_blocking(|| drop(topics)).await;
                }
                Err(error) => {
                    self.tally.complain(format!("cannot serve them: {error}"));
                    sleep(RETRY).await;
                }
            }
            let mut state = self.tally.lock();
            (state.writers, state.mismatched, state.streams, state.handed_over) = (0, 0, Vec::new(), None);
            state.marks.clear();
        }
    }

    async fn serve(&self, topics: &Topics) {
        let mut inflow = pin!(inflow::run(topics, self.orders.clone(), &self.intake, &self.tally));
        let (mut orders, mut visitors, mut counted) = (self.orders.clone(), topics.visitors(), Losses::default());
        let (mut outflow, mut deposed, mut given) = (None::<Outflow>, None, None);
        loop {
            tokio::select! {
                () = &mut inflow => break,
                () = tend(&mut outflow) => continue,
                _ = visitors.changed() => {}
                changed = orders.changed() => if changed.is_err() {
                    break;
                },
            }
            let Some(Orders { catalog, serves, legacy, marks }) = orders.borrow().clone() else { break };
            topics.skip(marks.into_iter().map(|mark| (mark.writer, mark.number)));
            let read = self.receive(&visitors.borrow(), &catalog, topics);
            self.count(topics.losses(), &mut counted);
            deposed = deposed.or((!serves).then(Instant::now));
            match (deposed, legacy) {
                (Some(since), _) if since.elapsed() >= OVERLAP => break,
                (Some(_), _) => {
                    given = given.or(outflow.take().and_then(Outflow::hand_over));
                    self.tally.lock().handed_over = given.filter(|_| topics.unwritten() == 0);
                }
                (None, Some(legacy)) => {
                    outflow
                        .get_or_insert_with(|| Outflow::new(topics, &self.tally, self.joiner.clone(), legacy))
                        .want(read);
                }
                (None, None) => {}
            }
        }
        outflow.and_then(Outflow::hand_over);
    }

    /// Reads the topics that have a writer, and gives the streams that have a reader.
    fn receive(&self, visitors: &[Visitor], catalog: &Catalog, topics: &Topics) -> Vec<String> {
        let (mut read, mut writers, mut mismatched, mut complaint) = (Vec::new(), 0, 0, None);
        for visitor in visitors.iter().filter(|it| it.topic.name.starts_with(if it.writes { IN } else { OUT })) {
            match catalog.stream_for(visitor) {
                Ok(_) if visitor.writes => {
                    topics.read(visitor.topic.clone());
                    writers += 1;
                }
                Ok(stream) => read.push(stream.to_owned()),
                Err(why) => (mismatched, complaint) = (mismatched + 1, Some(why)),
            }
        }
        let mut state = self.tally.lock();
        let has_changed = state.mismatched != mismatched;
        (state.writers, state.mismatched) = (writers, mismatched);
        if writers == 0 {
            state.marks.clear();
        }
        drop(state);
        complaint.filter(|_| has_changed).into_iter().for_each(|why| self.tally.complain(why));
        read
    }

    fn count(&self, losses: Losses, counted: &mut Losses) {
        let (before, mut state) = (std::mem::replace(counted, losses), self.tally.lock());
        state.undecodable += losses.undecodable - before.undecodable;
        state.lost = state.lost.saturating_add(losses.lost - before.lost);
        state.dropped += losses.dropped - before.dropped;
        state.gaps += losses.interruptions - before.interruptions;
        drop(state);
        if losses.undecodable > before.undecodable {
            self.tally.complain("a sample is too large, or is not of a @mutable type in XCDR version 2".into());
        }
    }
}

async fn tend(outflow: &mut Option<Outflow<'_>>) {
    match outflow {
        Some(outflow) => outflow.next().await,
        None => pending().await,
    }
}

/// Nothing is ever written to it.
const PRESENCE: Topic<&str> = Topic { name: "bridge", type_name: "throng::bridge::Presence" };

/// How long it goes on reading, for its successor to be found by the writers. A gateway in a hurry waits little longer.
const OVERLAP: Duration = Duration::from_secs(2);

const RETRY: Duration = Duration::from_secs(2);
