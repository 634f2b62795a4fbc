//! What a statement remembers from one event to the next, which decides what it can hand on when the rules change.

use throng_epl::{Action, Origin, Source, StreamId};

use super::Step;

impl Step {
    /// Whether it has any state, besides copies of named windows that can be filled anew.
    pub fn remembers(&self) -> bool {
        let statement = &self.statement;
        let holds = |source: &Source| match source.origin {
            Origin::Pattern(_) => true,
            Origin::Store(_) => false,
            _ if source.priors > 0 || source.recognize.is_some() => true,
            Origin::Mirror(_) => false,
            Origin::Stream(_) => source.window.is_present(),
        };
        statement.context.is_some()
            || statement.rate.is_some()
            || self.keeps_groups()
            || statement.all_sources().any(holds)
            || statement.subqueries.iter().any(|query| query.is_running())
            || !self.bound_to().is_empty()
    }

    /// The named windows and tables with whose rows its state must agree.
    pub fn bound_to(&self) -> Vec<StreamId> {
        let statement = &self.statement;
        let mut stores: Vec<_> = statement.all_sources().filter_map(copied).filter(|_| !self.refills()).collect();
        stores.extend(matches!(statement.action, Action::Keep | Action::Accumulate(_)).then_some(statement.target));
        stores
    }

    /// Whether its copies of named windows follow from the rows of those, and nothing else that it holds does.
    pub(crate) fn refills(&self) -> bool {
        let statement = &self.statement;
        let is_mere_copy =
            |source: &Source| !source.filter.is_volatile() && source.priors == 0 && source.recognize.is_none();
        statement.context.is_none()
            && statement.all_sources().filter(|source| copied(source).is_some()).all(is_mere_copy)
            && !(self.keeps_groups() && statement.sources.iter().any(|source| copied(source).is_some()))
            && !statement.subqueries.iter().any(|query| query.is_running() && copied(&query.source).is_some())
    }

    fn keeps_groups(&self) -> bool {
        self.statement.is_aggregated() && self.trigger.is_none()
    }
}

/// The named window of which a source keeps a copy.
pub fn copied(source: &Source) -> Option<StreamId> {
    match source.origin {
        Origin::Mirror(window) if source.window.is_present() => Some(window),
        _ => None,
    }
}
