//! Runs event patterns.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use throng_epl::{EventPattern, StreamId};
use throng_model::{Row, Time};

use crate::eval::Moment;
use crate::operator::{Entry, Match};
use crate::plan::Lookup;
use crate::{Limits, Overflow};

/// All that can be worked out before a pattern runs. Every partition of a context shares it.
#[derive(Debug)]
pub struct PatternPlan {
    /// By atom: how an event, as source 0, finds the partial matches that wait there.
    pub lookups: Vec<Lookup>,
}

/// The state of one running pattern.
#[derive(Clone, Serialize, Deserialize)]
pub struct Matcher {}

impl PatternPlan {
    pub fn new(pattern: &EventPattern, _optimize: bool) -> Self {
        PatternPlan { lookups: vec![Lookup::Scan; pattern.atoms.len()] }
    }
}

impl Matcher {
    /// Starts the pattern at `moment.now`.
    pub fn new(_plan: &PatternPlan, _moment: Moment) -> Self {
        Matcher {}
    }

    /// Unless the event is `owned`, as one in a halo is not, the pattern's first atom ignores it.
    #[allow(clippy::too_many_arguments)]
    pub fn event(
        &mut self,
        _plan: &PatternPlan,
        _stream: StreamId,
        _entry: &Arc<Entry>,
        _owned: bool,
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
    pub fn tick(
        &mut self,
        _plan: &PatternPlan,
        _moment: Moment,
        _limits: &Limits,
        _found: &mut Vec<Match>,
    ) -> Result<(), Overflow> {
        Ok(())
    }

    /// Whether it can never match again.
    pub fn is_over(&self) -> bool {
        false
    }

    /// Whether it holds no more than a new one would, whenever that was started. A keyed context then forgets it.
    pub fn is_idle(&self) -> bool {
        false
    }

    /// Adds the state of another slice of a pattern that divides.
    pub fn merge(&mut self, _plan: &PatternPlan, _other: Matcher) {}

    /// Keeps the partial matches whose first event passes, which is asked with its atom. It is always the last call before
    /// state that has been stored or merged runs again, so it builds the indexes anew.
    pub fn retain(&mut self, _plan: &PatternPlan, _keeps: &dyn Fn(usize, &Row) -> bool) {}
}
