//! On which connections the nodes listen now, and what each has been sent.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use throng_slicing::wire::{MemberId, Note};

use crate::Id;
use crate::mailboxes::Mailboxes;

#[derive(Default)]
pub struct Routes {
    /// With the number of the last letter that went there.
    attached: BTreeMap<Route, (Id, u64)>,
    by_id: HashMap<Id, Vec<Route>>,
    /// Those for which there may be more.
    due: BTreeSet<Route>,
}

/// A gateway, and one of its connections.
type Route = (MemberId, u64);

impl Routes {
    pub fn attach(&mut self, route: Route, id: &str) {
        self.detach(route);
        self.by_id.entry(id.into()).or_default().push(route);
        self.attached.insert(route, (id.into(), 0));
        self.due.insert(route);
    }

    pub fn detach(&mut self, route: Route) {
        self.due.remove(&route);
        if let Some((id, mut routes)) = self.attached.remove(&route).and_then(|(id, _)| self.by_id.remove_entry(&id)) {
            routes.retain(|&other| other != route);
            self.by_id.extend((!routes.is_empty()).then_some((id, routes)));
        }
    }

    pub fn lose(&mut self, gateway: MemberId) {
        let routes = self.attached.range((gateway, 0)..=(gateway, u64::MAX)).map(|(&route, _)| route);
        Vec::from_iter(routes).into_iter().for_each(|route| self.detach(route));
    }

    /// A node has a new letter.
    pub fn wake(&mut self, id: &str) {
        self.due.extend(self.by_id.get(id).into_iter().flatten());
    }

    /// The next letters for one gateway, in order for each connection. One for many of them goes once.
    ///
    /// Sources hold all letters up by `delay` milliseconds, which must not count against their expiry.
    pub fn notes(&mut self, gateway: MemberId, mailboxes: &Mailboxes, delay: i64) -> Vec<Note> {
        let (mut letters, mut bytes) = (BTreeMap::<u64, Vec<u64>>::new(), 0);
        while bytes < BYTES_PER_PARCEL
            && let Some(&route) = self.due.range((gateway, 0)..=(gateway, u64::MAX)).next()
        {
            let next = self.attached.get_mut(&route).and_then(|(id, sent)| {
                *sent = mailboxes.untaken_after(id, *sent).next()?;
                Some(*sent)
            });
            let Some(number) = next else {
                self.due.remove(&route);
                continue;
            };
            let connections = letters.entry(number).or_default();
            bytes += size_of::<u64>() + if connections.is_empty() { mailboxes.letters[&number].event.len() } else { 0 };
            connections.push(route.1);
        }
        let note = |(number, connections)| {
            let letter = &mailboxes.letters[&number];
            Note::Letter {
                number,
                expires: letter.expires.saturating_add(delay),
                event: letter.event.clone(),
                connections,
            }
        };
        letters.into_iter().map(note).collect()
    }
}

const BYTES_PER_PARCEL: usize = 256 << 10;
