use serde::{Deserialize, Serialize};

/// What one statement may hold in one slice. A statement that passes a limit is stopped, and the others go on.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Events in one window.
    pub window: usize,
    pub groups: usize,
    /// Rows that one firing builds and holds at once. Rows that only go to a sink are not held.
    pub rows: usize,
    /// Partial matches that wait under one key, or in all where a pattern has no key.
    pub partial_matches: usize,
    /// How many times in a row an event may come round a cycle of inserts while no time passes.
    pub generations: u16,
    /// Events from before a run that one `#history` takes at once. A query shares its host with live rules.
    pub recalled: usize,
}

/// Each size is some gigabytes of state, and several times what ten million mobile nodes need.
impl Default for Limits {
    fn default() -> Self {
        Limits {
            window: 50_000_000,
            groups: 50_000_000,
            rows: 30_000_000,
            partial_matches: 10_000_000,
            generations: 10_000,
            recalled: 10_000_000,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub statement: usize,
    pub cause: Overflow,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Overflow {
    #[error("a window passed the limit of {0} events")]
    Window(usize),
    #[error("the groups passed the limit of {0}")]
    Groups(usize),
    #[error("one firing passed the limit of {0} rows")]
    Rows(usize),
    #[error("its partial matches passed the limit of {0}")]
    PartialMatches(usize),
    #[error("a cycle of inserts passed the limit of {0} steps at one time")]
    Cycle(u16),
    #[error("the partitions of its context passed the limit of {0}")]
    Partitions(usize),
    #[error("the table `{0}` has a row with that primary key already")]
    DuplicateKey(Box<str>),
    #[error("{0}")]
    Function(Box<str>),
    #[error(
        "a `#history` passed the limit of {0} stored events at once; shorten it, or bound it by `id` or by distance"
    )]
    Recalled(usize),
    #[error("its `#history` could not be read: {0}")]
    Past(Box<str>),
}

impl Limits {
    pub(crate) fn check_window(&self, events: usize) -> Result<(), Overflow> {
        if events > self.window { Err(Overflow::Window(self.window)) } else { Ok(()) }
    }

    pub(crate) fn check_groups(&self, groups: usize) -> Result<(), Overflow> {
        if groups > self.groups { Err(Overflow::Groups(self.groups)) } else { Ok(()) }
    }

    pub(crate) fn check_rows(&self, rows: usize) -> Result<(), Overflow> {
        if rows > self.rows { Err(Overflow::Rows(self.rows)) } else { Ok(()) }
    }
}
