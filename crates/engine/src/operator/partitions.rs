//! The open partitions of a context, and the ways to find them.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use throng_epl::StreamId;
use throng_model::{Row, Time};

use super::context::Wait;
use super::feed::earlier;
use super::instance::Instance;
use super::{Entry, Index, Queue};
use crate::eval::{Env, Key, Moment};
use crate::plan::{Lookup, Step};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Partitions {
    places: Vec<Option<Partition>>,
    #[serde(skip)]
    free: Vec<usize>,
    #[serde(skip)]
    all: Queue<Handle>,
    #[serde(skip)]
    by_key: HashMap<Key, usize>,
    #[serde(skip)]
    timers: BTreeSet<(Time, Handle)>,
    /// One for each of the step's `partition_lookups`.
    #[serde(skip)]
    indexes: Vec<Index<Handle>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Partition {
    /// Its place among the partitions, and its properties.
    pub birth: Arc<Entry>,
    /// The event that opened it, which tells the slice that it belongs to. One that the clock opened is in every slice.
    pub opener: Option<(StreamId, Row)>,
    pub key: Option<Key>,
    pub end: Wait,
    pub instance: Instance,
}

/// Handles compare as their partitions were opened.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Handle {
    pub birth: Arc<Entry>,
    place: usize,
}

impl Partition {
    fn due(&self, step: &Step) -> Option<Time> {
        earlier(self.end.due(), self.instance.due(step))
    }
}

impl Partitions {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn due(&self) -> Option<Time> {
        self.timers.first().map(|(due, _)| *due)
    }

    pub fn renumber(&mut self, streams: &[Option<StreamId>]) {
        for (stream, _) in self.places.iter_mut().flatten().filter_map(|partition| partition.opener.as_mut()) {
            *stream = streams[*stream].unwrap_or(*stream);
        }
    }

    pub fn all(&self) -> Vec<Handle> {
        self.all.iter().cloned().collect()
    }

    pub fn due_at(&self, now: Time) -> Vec<Handle> {
        self.timers.iter().take_while(|(due, _)| *due <= now).map(|(_, handle)| handle.clone()).collect()
    }

    #[inline]
    pub fn with_key(&self, key: &Key) -> Option<Handle> {
        let place = *self.by_key.get(key)?;
        self.places[place].as_ref().map(|partition| Handle { birth: partition.birth.clone(), place })
    }

    /// Those that an event may concern, in order.
    pub fn concerned(&self, step: &Step, stream: StreamId, row: &Row, moment: Moment) -> Vec<Handle> {
        let mut found = Vec::new();
        for ((_, lookup), index) in
            step.partition_lookups.iter().zip(&self.indexes).filter(|((own, _), _)| *own == stream)
        {
            found.extend(index.find(lookup, &Env::at(row, moment)).iter().cloned());
        }
        found.sort();
        found.dedup();
        found
    }

    pub fn add(&mut self, step: &Step, partition: Partition) -> Handle {
        if self.indexes.is_empty() {
            self.indexes = lookups(step).map(Index::new).collect();
        }
        let handle = Handle { birth: partition.birth.clone(), place: self.free.pop().unwrap_or(self.places.len()) };
        self.all.push(handle.clone());
        self.by_key.extend(partition.key.clone().map(|key| (key, handle.place)));
        self.timers.extend(partition.due(step).map(|due| (due, handle.clone())));
        self.indexes
            .iter_mut()
            .zip(lookups(step))
            .for_each(|(index, lookup)| index.insert(lookup, &handle.birth.row, handle.clone()));
        self.places.resize_with(self.places.len().max(handle.place + 1), || None);
        self.places[handle.place] = Some(partition);
        handle
    }

    pub fn remove(&mut self, step: &Step, handle: &Handle) -> Option<Partition> {
        let partition = self.places[handle.place].take()?;
        self.free.push(handle.place);
        self.all.remove(handle);
        partition.key.as_ref().map(|key| self.by_key.remove(key));
        partition.due(step).map(|due| self.timers.remove(&(due, handle.clone())));
        self.indexes
            .iter_mut()
            .zip(lookups(step))
            .for_each(|(index, lookup)| index.remove(lookup, &handle.birth.row, handle));
        Some(partition)
    }

    /// Acts on a partition, if it is still open.
    #[inline]
    pub fn visit<T>(&mut self, step: &Step, handle: &Handle, act: impl FnOnce(&mut Partition) -> T) -> Option<T> {
        let partition =
            self.places[handle.place].as_mut().filter(|partition| Arc::ptr_eq(&partition.birth, &handle.birth))?;
        let before = partition.due(step);
        let result = act(partition);
        let after = partition.due(step);
        if before != after {
            before.map(|due| self.timers.remove(&(due, handle.clone())));
            self.timers.extend(after.map(|due| (due, handle.clone())));
        }
        Some(result)
    }

    /// Gives back the room of a crowd that has gone. No handle may be in use.
    pub fn tidy(&mut self, step: &Step) {
        if self.places.len() > 4 * (self.len() + FEW) {
            self.take_all().into_iter().for_each(|partition| drop(self.add(step, partition)));
        }
    }

    /// In order. Only `add` makes them ready to run again.
    pub fn take_all(&mut self) -> Vec<Partition> {
        let mut all: Vec<_> = std::mem::take(self).places.into_iter().flatten().collect();
        all.sort_by(|a, b| a.birth.cmp(&b.birth));
        all
    }

    pub fn merge(&mut self, step: &Step, mut other: Partitions) {
        let mut own = self.take_all();
        for theirs in other.take_all() {
            match own.binary_search_by(|partition| partition.birth.cmp(&theirs.birth)) {
                Ok(place) => own[place].instance.merge(step, theirs.instance),
                Err(_) => self.places.push(Some(theirs)),
            }
        }
        self.places.extend(own.into_iter().map(Some));
    }
}

fn lookups(step: &Step) -> impl Iterator<Item = &Lookup> {
    step.partition_lookups.iter().map(|(_, lookup)| lookup)
}

/// So many empty places cost less to keep than to close up.
const FEW: usize = 8;
