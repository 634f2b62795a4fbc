//! A gateway's side of moving queries. Their graphs run on processing nodes, and their clients keep all that another
//! gateway needs to go on.

mod fleet;
mod query;
mod stream;
mod survey;
mod terms;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::RangeInclusive;

use throng_link::limits::MAX_QUERIES;
use throng_link::{Answer, Request};
use throng_model::Time;
use throng_moving::Fix;
use throng_slicing::Directory;
use throng_slicing::wire::{Digest, LEASE, MemberId, Note, QueryCounts, Reply};

use crate::roll::Roll;
use fleet::Fleet;
use query::Query;
pub use terms::Offer;

#[derive(Default)]
pub struct Queries {
    open: BTreeMap<Key, Query>,
    fleet: Fleet,
    counts: QueryCounts,
    /// How many it takes, once the rules are known.
    most: Option<usize>,
    /// What `work` must look at.
    replies: Vec<(u64, Reply)>,
    touched: BTreeSet<Key>,
    next_round: Time,
    next_renewal: Time,
}

/// A connection, and the number that it gave its query.
type Key = (u64, u64);

pub struct Scene<'a> {
    pub directory: &'a Directory,
    /// The latest, and what they offer.
    pub rules: Digest,
    pub offer: &'a Offer,
    pub now: Time,
}

impl Queries {
    pub fn request(&mut self, key @ (connection, _): Key, request: Request, roll: &Roll) {
        let Some(client) = roll.clients.get(&connection) else { return };
        let (own, all) = (self.open.range(keys_of(connection)).count(), self.open.len());
        let outcome = match (request, self.open.get_mut(&key)) {
            (Request::Query(_), Some(_)) => Err("another query has this number".into()),
            (Request::Query(_), None) if own >= MAX_QUERIES => Err(format!("a client may have {MAX_QUERIES} at once")),
            (Request::Query(_), None) if let Some(most) = self.most.filter(|&most| all >= most) => {
                Err(format!("the gateway has {most}, which is `moving.max_queries`"))
            }
            (Request::Query(asked), None) => Query::new(key, client.peer.caller.clone(), *asked).map(|mut query| {
                client.fix.into_iter().for_each(|fix| query.locate(fix));
                self.open.insert(key, query);
            }),
            (Request::Route(points), Some(query)) => query.reroute(&points),
            (Request::Credit(answers), Some(query)) => {
                query.stream.credit(answers);
                Ok(())
            }
            (Request::Cancel, _) => return self.close(key),
            (_, None) => return,
        };
        match outcome {
            Ok(()) => drop(self.touched.insert(key)),
            Err(why) => self.end(key, why, roll),
        }
    }

    pub fn locate(&mut self, connection: u64, fix: Fix) {
        for (&key, query) in self.open.range_mut(keys_of(connection)) {
            query.locate(fix);
            self.touched.insert(key);
        }
    }

    pub fn disconnect(&mut self, connection: u64) {
        Vec::from_iter(self.open.range(keys_of(connection)).map(|(&key, _)| key))
            .into_iter()
            .for_each(|key| self.close(key));
    }

    pub fn take(&mut self, hold: u64, reply: Reply) {
        self.replies.push((hold, reply));
    }

    pub fn lose(&mut self, member: MemberId) {
        self.replies.extend(self.fleet.holds_at(member).into_iter().map(|hold| (hold, Reply::Lapsed)));
        self.fleet.notes.remove(&member);
    }

    /// Whether a client has brought work.
    pub fn is_due(&self) -> bool {
        !self.touched.is_empty()
    }

    pub fn work(&mut self, roll: &Roll, scene: &Scene) {
        self.most = Some(scene.offer.max_queries);
        let flooded = self.fleet.notes.iter().filter(|(_, notes)| notes.len() > MAX_NOTES).map(|(&node, _)| node);
        Vec::from_iter(flooded).into_iter().for_each(|node| self.lose(node));
        for (hold, reply) in std::mem::take(&mut self.replies) {
            let Some(key) = self.fleet.query_of(hold) else { continue };
            self.touched.insert(key);
            if let Some(Err(why)) = self.open.get_mut(&key).map(|query| query.take(hold, reply, &mut self.fleet, scene))
            {
                self.end(key, why, roll);
            }
        }
        if is_time(&mut self.next_round, ROUND, scene.now) {
            self.touched.extend(self.open.keys());
        }
        if is_time(&mut self.next_renewal, LEASE / 3, scene.now) {
            self.fleet.renew();
        }
        for key in std::mem::take(&mut self.touched) {
            let Some(query) = self.open.get_mut(&key) else { continue };
            let outcome = query.settle(&mut self.fleet, &mut self.counts, scene);
            for answer in std::mem::take(&mut query.stream.answers) {
                self.tell(key, &answer, roll);
            }
            outcome.unwrap_or_else(|why| self.end(key, why, roll));
        }
        self.fleet.notes.retain(|node, _| scene.directory.peers.contains_key(node));
    }

    /// By node.
    pub fn notes(&mut self) -> &mut BTreeMap<MemberId, VecDeque<Note>> {
        &mut self.fleet.notes
    }

    pub fn counts(&self) -> QueryCounts {
        QueryCounts { open: self.open.len() as u64, ..self.counts }
    }

    fn tell(&mut self, (connection, number): Key, answer: &Answer, roll: &Roll) {
        match answer {
            Answer::Switch(switch) => {
                *(if switch.prepared { &mut self.counts.prepared } else { &mut self.counts.fresh }) += 1;
                self.counts.delay += switch.delay;
            }
            Answer::Results(events) => self.counts.results += events.len() as u64,
            Answer::Warning(_) => {}
            Answer::End(_) => self.counts.refused += 1,
        }
        roll.clients.get(&connection).into_iter().for_each(|client| client.peer.answer(number, answer));
    }

    fn end(&mut self, key: Key, why: String, roll: &Roll) {
        self.close(key);
        self.tell(key, &Answer::End(why), roll);
    }

    fn close(&mut self, key: Key) {
        self.touched.remove(&key);
        self.open.remove(&key).into_iter().for_each(|query| query.close(&mut self.fleet));
    }
}

fn keys_of(connection: u64) -> RangeInclusive<Key> {
    (connection, 0)..=(connection, u64::MAX)
}

/// It keeps its pace if the clock is set back.
fn is_time(next: &mut Time, period: i64, now: Time) -> bool {
    let is_due = !(*next - period..*next).contains(&now);
    *next = if is_due { now + period } else { *next };
    is_due
}

/// Milliseconds between looks at every query, for what time alone brings about.
const ROUND: i64 = 250;

/// For a node that takes none: several renewals of all the holds that it may have. Past it, its graphs are placed anew.
const MAX_NOTES: usize = 1_000_000;
