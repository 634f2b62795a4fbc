use throng_model::calendar::Schedule;

use crate::{Expr, SortKey};

/// A source's data windows. Their expressions read one event as source 0, and are not volatile.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Window {
    /// The key of `#groupwin`, each value of which has windows of its own.
    pub group_by: Vec<Expr>,
    /// An event leaves when any of them drops it. With a batch, they act on the one that is filling.
    pub parts: Vec<Keep>,
    /// Whether an event leaves only when all the parts have dropped it.
    pub union: bool,
    pub batch: Option<Batch>,
}

/// Lengths of time are in milliseconds.
#[derive(Clone, Debug, PartialEq)]
pub enum Keep {
    All,
    Time(i64),
    Length(usize),
    Unique(Vec<Expr>),
    FirstUnique(Vec<Expr>),
    FirstLength(usize),
    FirstTime(i64),
    /// `#sort`, or with a key `#rank`.
    Best {
        size: usize,
        by: Vec<SortKey>,
        unique: Vec<Expr>,
    },
    /// `#time_accum`.
    UntilQuiet(i64),
    /// `#timetolive` and `#time_order`: until `delay` after the time that the event names.
    Until {
        time: Expr,
        delay: i64,
    },
    /// `#ext_timed`.
    Behind {
        time: Expr,
        length: i64,
    },
}

/// Events enter all at once, in place of those before.
#[derive(Clone, Debug, PartialEq)]
pub enum Batch {
    /// By a schedule, by a count, or by whichever comes first of a count and a `timeout` since the last release.
    Clocked {
        schedule: Option<Schedule>,
        timeout: Option<i64>,
        length: Option<usize>,
        flow: Flow,
    },
    /// `#ext_timed_batch`. Periods are counted from the `reference`, or else from the first event.
    External {
        time: Expr,
        length: i64,
        reference: Option<i64>,
    },
    Instant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flow {
    Usual,
    /// Even an empty batch after an empty one is released.
    Forced,
    /// Likewise, and also before the first event.
    Eager,
}

impl Window {
    /// False if the source has no window at all, as opposed to `#keepall`.
    pub fn is_present(&self) -> bool {
        !self.parts.is_empty() || self.batch.is_some()
    }

    pub fn is_instant(&self) -> bool {
        self.batch == Some(Batch::Instant)
    }

    /// When its batches are released, if only the clock decides.
    pub fn schedule(&self) -> Option<&Schedule> {
        match &self.batch {
            Some(Batch::Clocked { schedule, .. }) => schedule.as_ref(),
            _ => None,
        }
    }

    /// The shortest `#time` of an intersection.
    pub fn time(&self) -> Option<i64> {
        let times = self.parts.iter().filter_map(|part| if let Keep::Time(time) = part { Some(*time) } else { None });
        times.min().filter(|_| !self.union)
    }

    /// The order of a lone `#sort` or `#rank`, in which a snapshot lists its events.
    pub fn sort_keys(&self) -> Option<&[SortKey]> {
        match &self.parts[..] {
            [Keep::Best { by, .. }] if self.group_by.is_empty() => Some(by),
            _ => None,
        }
    }

    /// The key of each `#unique`.
    pub fn unique(&self) -> impl Iterator<Item = &Vec<Expr>> {
        self.parts.iter().filter_map(|part| if let Keep::Unique(key) = part { Some(key) } else { None })
    }

    /// Whether only the clock, a firing or a later event of its key makes an event enter or leave.
    pub fn is_plain(&self) -> bool {
        self.group_by.is_empty()
            && !self.union
            && self.parts.iter().all(|part| matches!(part, Keep::All | Keep::Time(_) | Keep::Unique(_)))
            && matches!(
                self.batch,
                None | Some(Batch::Instant | Batch::Clocked { timeout: None, length: None, flow: Flow::Usual, .. })
            )
    }
}
