//! The graphs of moving queries: who holds which, and what each has found. A thread of their own runs them.

mod graph;
mod runner;
mod shelf;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use throng_engine::Plan;
use throng_epl::StreamId;
use throng_history::History;
use throng_model::Time;
use throng_moving::{Circle, GraphId, Need, Place, Shares};
use throng_slicing::wire::{Cursor, Demand, Digest, GraphCounts, GraphNeed, LEASE, MemberId, Note, Reply};

use runner::{News, Order, Runner};
use shelf::Shelf;

/// What one version of the rules offers to moving queries.
pub struct Offer {
    pub networks: BTreeMap<String, Network>,
    pub max_graphs: usize,
}

#[derive(Clone)]
pub struct Network {
    pub plan: Arc<Plan>,
    pub outputs: Vec<StreamId>,
}

pub(crate) struct Graphs {
    /// By gateway.
    pub notes: BTreeMap<MemberId, VecDeque<Note>>,
    shares: Shares<(Digest, String), Holder, Graph>,
    runner: Runner,
    counts: GraphCounts,
}

/// A gateway, and the number that it gave its hold.
type Holder = (MemberId, u64);

struct Graph {
    shelf: Shelf,
    /// What each holder is told, however late it comes.
    ready: Option<Reply>,
    warning: Option<Reply>,
    spent: Option<Reply>,
    /// The demands that wait for results.
    reads: BTreeMap<Holder, (Cursor, Time)>,
}

impl Graphs {
    pub fn new(history: History) -> Self {
        Graphs::run_by(Runner::start(history))
    }

    fn run_by(runner: Runner) -> Self {
        let shares = Shares::new(LEASE);
        Graphs { notes: BTreeMap::new(), shares, runner, counts: GraphCounts::default() }
    }

    /// Waits for news from the graphs. If it is cancelled, nothing is lost.
    pub async fn next(&mut self) {
        let mut news = self.runner.news.recv().await;
        assert!(news.is_some(), "the thread that runs graphs has died");
        while let Some(one) = news {
            self.learn(one);
            news = self.runner.news.try_recv().ok();
        }
    }

    /// The store has all events before this.
    pub fn reach(&self, frontier: Time) {
        self.runner.reach(frontier);
    }

    pub fn take(&mut self, holder: Holder, demand: Demand, offers: &BTreeMap<Digest, Offer>, now: Time) {
        match (demand, self.shares.held_by(&holder)) {
            (Demand::Hold(need), _) => {
                if self.hold(holder, need, offers, now).is_none() {
                    self.tell(holder, Reply::Lapsed);
                }
            }
            (Demand::Release, _) => self.release(holder),
            (_, None) => self.tell(holder, Reply::Lapsed),
            (Demand::Renew, Some(_)) => drop(self.shares.renew(now, &holder)),
            (Demand::Read { after, until }, Some(id)) => {
                self.shares.get_mut(id).map(|(_, graph)| graph.reads.insert(holder, (after, until)));
                self.answer(id);
            }
            (Demand::Survey { radius, from }, Some(id)) => {
                self.runner.order(Order::Survey { id, holder, radius, from })
            }
        }
    }

    pub fn lose(&mut self, gateway: MemberId) {
        let holders = self.shares.graphs().flat_map(|(id, ..)| self.shares.holders(id));
        Vec::from_iter(holders.filter(|holder| holder.0 == gateway).copied())
            .into_iter()
            .for_each(|holder| self.release(holder));
        self.notes.remove(&gateway);
    }

    pub fn expire(&mut self, now: Time) {
        self.shares.expire(now).into_iter().for_each(|(id, _)| self.runner.order(Order::Stop(id)));
        let flooded = self.notes.iter().filter(|(_, notes)| notes.len() > MAX_NOTES).map(|(&gateway, _)| gateway);
        Vec::from_iter(flooded).into_iter().for_each(|gateway| self.lose(gateway));
    }

    pub fn counts(&self) -> GraphCounts {
        let holds = self.shares.graphs().map(|(id, ..)| self.shares.holders(id).count() as u64).sum();
        GraphCounts { running: self.shares.graphs().len() as u64, holds, ..self.counts }
    }

    fn hold(&mut self, holder: Holder, asked: GraphNeed, offers: &BTreeMap<Digest, Offer>, now: Time) -> Option<()> {
        let GraphNeed { rules, network, lat, lon, radius, earliest, from, urgent } = asked;
        let offer = offers.get(&rules)?;
        let (planned, name) = (offer.networks.get(&network)?, (rules, network));
        let mut need = Need { circle: Circle { centre: Place { lat, lon }, radius }, earliest, from };
        let found = self.shares.find(&name, &need).and_then(|id| self.shares.get_mut(id));
        if found.is_some_and(|(_, graph)| graph.spent.is_some()) {
            need.earliest = from;
        }
        let has_room = self.shares.graphs().len() < GraphNeed::room(urgent, offer.max_graphs);
        (has_room || self.shares.find(&name, &need).is_some()).then_some(())?;
        let held = self.shares.hold(now, holder, name, need, |id, scope| {
            self.runner.order(Order::Start { id, network: planned.clone(), scope, urgent });
            self.counts.started += 1;
            let shelf = Shelf { results: Vec::new(), until: scope.from };
            Graph { shelf, ready: None, warning: None, spent: None, reads: BTreeMap::new() }
        });
        let (_, graph) = self.shares.get_mut(held.id)?;
        let known = [&graph.warning, &graph.ready, &graph.spent].map(Clone::clone);
        known.into_iter().flatten().for_each(|reply| self.tell(holder, reply));
        Some(())
    }

    fn release(&mut self, holder: Holder) {
        self.shares.held_by(&holder).and_then(|id| self.shares.get_mut(id)?.1.reads.remove(&holder));
        self.runner.order(Order::Leave(holder));
        self.shares.release(&holder).into_iter().for_each(|(id, _)| self.runner.order(Order::Stop(id)));
    }

    fn learn(&mut self, news: News) {
        match news {
            News::Step { id, results, until } => {
                if let Some((_, Graph { shelf, .. })) = self.shares.get_mut(id) {
                    shelf.results.extend(results);
                    shelf.until = until;
                }
                self.answer(id);
            }
            News::Of(id, reply) => {
                let Some((_, graph)) = self.shares.get_mut(id) else { return };
                match reply {
                    Reply::Ready { .. } => graph.ready = Some(reply.clone()),
                    Reply::Warning(_) if graph.warning.as_ref() == Some(&reply) => return,
                    Reply::Warning(_) => graph.warning = Some(reply.clone()),
                    Reply::Spent(_) => graph.spent = Some(reply.clone()),
                    _ => {}
                }
                Vec::from_iter(self.shares.holders(id).copied())
                    .into_iter()
                    .for_each(|holder| self.tell(holder, reply.clone()));
                if let Reply::Lapsed | Reply::Failed(_) = reply {
                    self.shares.remove(id);
                    self.runner.order(Order::Stop(id));
                }
            }
            News::For(holder, reply) => self.tell(holder, reply),
            News::Measured { load, bytes, dropped } => {
                self.counts = GraphCounts { load, bytes, dropped, ..self.counts }
            }
        }
    }

    fn answer(&mut self, id: GraphId) {
        let Some((_, Graph { shelf, reads, .. })) = self.shares.get_mut(id) else { return };
        let mut replies = Vec::new();
        reads.retain(|&holder, &mut (after, until)| {
            shelf.read(after, until).map(|reply| replies.push((holder, reply))).is_none()
        });
        replies.into_iter().for_each(|(holder, reply)| self.tell(holder, reply));
    }

    fn tell(&mut self, (gateway, hold): Holder, reply: Reply) {
        self.notes.entry(gateway).or_default().push_back(Note::Reply { hold, reply });
    }
}

/// For a gateway that takes none: some for each hold that it may have. Past it, its holds lapse.
const MAX_NOTES: usize = 100_000;
