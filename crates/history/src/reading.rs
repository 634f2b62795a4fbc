use crate::{Error, Follower, Mode, Scan, Step};

/// The input of a query.
#[allow(clippy::large_enum_variant, reason = "a query has one")]
pub enum Reading {
    /// Its steps have no frontier, and it never catches up.
    Stored(Scan),
    Live(Follower),
}

impl Reading {
    /// What it has had to leave out so far.
    pub fn missing(&self) -> &[String] {
        match self {
            Reading::Stored(scan) => &scan.missing,
            Reading::Live(follower) => &follower.missing,
        }
    }
}

impl Iterator for Reading {
    type Item = Result<Step, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        match self {
            Reading::Stored(scan) => {
                Some(scan.next()?.map(|events| Step { events, frontier: None, mode: Mode::CatchingUp }))
            }
            Reading::Live(follower) => follower.next(),
        }
    }
}
