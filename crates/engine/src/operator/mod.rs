//! The operators that run statements, and the parts that they are made of.

mod accumulator;
mod dispatch;
mod field;
mod groups;
mod index;
mod join;
mod metronome;
mod peaks;
mod queue;
mod roster;
mod running;
mod select;
mod sweep;
mod tuple;
mod whole;
mod window;

use throng_epl::Statement;
use throng_model::{Rank, Row, Time, Value};

use crate::eval::{Env, Fields};
use crate::{Limits, Overflow};
pub use accumulator::Accumulator;
pub use dispatch::Operator;
pub use groups::Group;
pub use index::Index;
pub use queue::Queue;
use select::Select;
pub use sweep::Firing;
use sweep::Sweep;
pub use tuple::{Entry, Match};

/// What an operator is told when it acts, and where its rows go.
pub struct Output<'a> {
    pub now: Time,
    pub limits: Limits,
    /// Whether rows need their rank, as they do wherever slices are merged.
    pub ranked: bool,
    /// Whether anybody reads the rows. It may turn false in the middle of a firing.
    pub wanted: bool,
    /// Takes a row, and says whether more are wanted.
    pub put: &'a mut dyn FnMut(Rank, Row) -> Result<bool, Overflow>,
}

/// Whether a firing has ended, even an empty one, which an `#instant` downstream must hear of.
pub type Fired = Result<bool, Overflow>;

impl Output<'_> {
    /// Emits the statement's columns if `having` holds, and says whether it did.
    #[inline]
    fn offer(
        &mut self,
        statement: &Statement,
        fields: &(impl Fields + ?Sized),
        aggregates: &[Value],
        rank: impl FnOnce() -> Rank,
    ) -> Result<bool, Overflow> {
        let env = Env::new(fields, self.now).with_aggregates(aggregates);
        let holds = env.holds(&statement.having);
        if holds && self.wanted {
            self.wanted = (self.put)(if self.ranked { rank() } else { Rank::default() }, env.row(&statement.columns))?;
        }
        Ok(holds)
    }
}

/// The values of a statement's aggregates over no rows.
pub fn empty_aggregates(statement: &Statement) -> Vec<Value> {
    statement
        .aggregates
        .iter()
        .map(|aggregate| accumulator::Accumulator::new(aggregate, false).value(aggregate))
        .collect()
}
