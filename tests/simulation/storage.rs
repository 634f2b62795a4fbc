//! A gateway's disk, and the checkpoint store.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use throng_gateway::{Commit, Journal, Opened};
use throng_member::{Latest, StateId, decode, encode};
use throng_model::Time;
use throng_slicing::wire::Assignment;
use throng_store::log::{Error, Position};

/// It outlives the gateway's process.
#[derive(Clone, Default)]
pub struct Disk(pub Rc<RefCell<Platter>>);

#[derive(Default)]
pub struct Platter {
    /// By position, each with the time that the log had reached.
    blocks: BTreeMap<Position, (Time, Vec<u8>)>,
    kept: BTreeMap<String, Vec<u8>>,
    /// Every file that was ever kept.
    pub ever_kept: BTreeMap<String, Vec<u8>>,
    end: Position,
    reached: Time,
    pub full_until: Time,
}

#[derive(Default)]
pub struct Store {
    pub plans: BTreeMap<u64, Vec<u8>>,
    pub states: BTreeMap<StateId, Vec<u8>>,
    pub down_until: Time,
}

impl Disk {
    pub fn open(&self) -> Opened<Disk> {
        let platter = self.0.borrow();
        Opened {
            journal: self.clone(),
            end: platter.end,
            reached: platter.reached,
            kept: platter.kept.values().cloned().collect(),
        }
    }

    pub fn write(&self, Commit { files, block }: Commit, now: Time) -> Result<Position, String> {
        let platter = &mut *self.0.borrow_mut();
        if now < platter.full_until {
            return Err("no space left on the device".into());
        }
        for (name, content) in files {
            platter.ever_kept.extend(content.clone().map(|content| (name.clone(), content)));
            match content {
                Some(content) => platter.kept.insert(name, content),
                None => platter.kept.remove(&name),
            };
        }
        let (bytes, start) = (block.to_bytes(), platter.end);
        (platter.reached, platter.end) = (platter.reached.max(block.time()), start + bytes.len() as u64);
        platter.blocks.insert(start, (platter.reached, bytes));
        Ok(platter.end)
    }
}

impl Journal for Disk {
    fn seek(&mut self, time: Time) -> Result<Position, Error> {
        let platter = self.0.borrow();
        Ok(platter.blocks.iter().find(|(_, (reached, _))| *reached >= time).map_or(platter.end, |(&start, _)| start))
    }

    fn read(&mut self, position: &mut Position) -> Result<Option<Vec<u8>>, Error> {
        let block = self.0.borrow().blocks.get(position).map(|(_, bytes)| bytes.clone());
        *position += block.as_ref().map_or(0, |bytes| bytes.len() as u64);
        Ok(block)
    }
}

impl Store {
    pub fn latest(&self) -> Latest {
        let serial = self.plans.keys().next_back().copied().unwrap_or(0);
        let is_damaged = self.plans.get(&serial).is_some_and(|bytes| decode::<Assignment>(bytes).is_none());
        let assignment = self.plans.values().rev().find_map(|bytes| decode(bytes));
        Latest { assignment, serial, damage: is_damaged.then(|| "it is torn".into()) }
    }

    pub fn succeed(&mut self, after: u64, assignment: &Assignment, now: Time) -> Result<bool, String> {
        if now < self.down_until {
            return Err("the store is down".into());
        }
        let is_first = self.plans.keys().next_back().is_none_or(|&newest| newest <= after);
        if is_first {
            self.plans.insert(assignment.serial, encode(assignment));
            self.states.retain(|id, _| assignment.keeps(id.epoch, id.at));
        }
        Ok(is_first)
    }
}
