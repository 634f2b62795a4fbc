use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use throng_engine::Message;
use throng_engine::eval::{Env, Key};
use throng_engine::plan::Spot;
use throng_epl::{Expr, Source};
use throng_model::Time;

use crate::cells::Slices;
use crate::wire::SliceId;
use crate::{Outbox, Router, keys};

/// Sends each event to the slices that will hold it, and to those that hold the event which it replaces.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tracker {
    last: HashMap<Key, Seen>,
    next_cleaning: Time,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Seen {
    position: [f64; 2],
    at: Time,
}

/// What a tracker follows, and for which stage.
pub struct Beat<'a> {
    pub serves: usize,
    pub spot: &'a Spot,
    pub source: &'a Source,
    pub key: &'a [Expr],
}

impl Tracker {
    pub fn len(&self) -> usize {
        self.last.len()
    }

    pub fn push(&mut self, beat: &Beat, router: &Router, message: &Message, outbox: &mut Outbox) {
        let Some(row) = &message.row else {
            self.last.clear();
            return router.slices(beat.serves).for_each(|slice| outbox.send(slice, message));
        };
        let seen = Seen { position: beat.spot.position(row), at: message.order.at };
        let old = self.last.insert(Env::new(row, 0).key(beat.key), seen);
        let mut slices = Slices::new();
        [seen].iter().chain(&old).for_each(|seen| router.near(beat.serves, seen.position, &mut slices));
        slices.into_iter().for_each(|slice| outbox.send(SliceId { stage: beat.serves as u32, slice }, message));
    }

    /// Forgets the keys whose events have left the window. Doing so once per window's length keeps it cheap.
    pub fn advance(&mut self, beat: &Beat, time: Time) {
        let window = &beat.source.window;
        let leaves = |at: Time| window.time().map(|length| at + length).or_else(|| window.schedule()?.next_after(at));
        if let Some(next) = leaves(time).filter(|_| time >= self.next_cleaning) {
            self.last.retain(|_, seen| leaves(seen.at).is_none_or(|end| end > time));
            self.next_cleaning = next;
        }
    }

    pub fn merge(&mut self, other: Tracker) {
        self.last.extend(other.last);
    }

    pub fn retain(&mut self, owns: impl Fn(u64) -> bool) {
        self.last.retain(|key, _| owns(keys::code(key)));
    }
}
