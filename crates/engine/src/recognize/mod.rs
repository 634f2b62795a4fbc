//! Runs `match_recognize`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use throng_epl::Recognize;
use throng_model::{Row, Time};

use crate::eval::Moment;
use crate::operator::{Entry, Match};
use crate::{Limits, Overflow};

/// All that can be worked out before it runs. Every partition of a context shares it.
#[derive(Debug)]
pub struct RecognizePlan {}

/// The state of one running `match_recognize`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Recognizer {}

impl RecognizePlan {
    /// `windowed` says whether its events will leave again.
    pub fn new(_clause: &Recognize, _windowed: bool) -> Self {
        RecognizePlan {}
    }
}

impl Recognizer {
    /// Takes what has entered and left the source's window. The matches come in the order of the events that end them.
    pub fn update(
        &mut self,
        _plan: &RecognizePlan,
        _entered: &[Arc<Entry>],
        _left: &[Arc<Entry>],
        _moment: Moment,
        _limits: &Limits,
        _found: &mut Vec<Match>,
    ) -> Result<(), Overflow> {
        Ok(())
    }

    /// Its next timer, which lies after the moment at which it was set.
    pub fn due(&self) -> Option<Time> {
        None
    }

    /// Fires the timers that are due at `moment.now`.
    pub fn tick(&mut self, _plan: &RecognizePlan, _moment: Moment, _found: &mut Vec<Match>) {}

    /// Whether it holds nothing.
    pub fn is_idle(&self) -> bool {
        true
    }

    /// Adds the partitions of another slice.
    pub fn merge(&mut self, _other: Recognizer) {}

    /// Keeps the partitions whose events pass. It is always the last call before state that has been stored or merged runs
    /// again, so it builds the indexes anew.
    pub fn retain(&mut self, _plan: &RecognizePlan, _keeps: &dyn Fn(&Row) -> bool) {}
}
