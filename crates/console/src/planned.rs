//! Rules that are not deployed, ready for a trial or a query.

use std::sync::Arc;

use throng_engine::{Fault, Plan};
use throng_epl::{Program, StreamId};
use throng_repo::{Repository, Rules};

use crate::{Host, Refusal, Versions};

pub struct Planned {
    pub plan: Arc<Plan>,
    pub emitted: Vec<StreamId>,
    pub tables: Versions,
}

impl Planned {
    pub fn new(
        host: &dyn Host,
        repository: &Repository,
        rules: &Rules,
        emitted: Vec<StreamId>,
    ) -> Result<Self, Refusal> {
        let plan = Arc::new(Plan::new(rules.program.clone(), &emitted, true));
        Ok(Planned { tables: host.tables(repository, rules, &plan)?, plan, emitted })
    }

    pub fn program(&self) -> &Program {
        &self.plan.program
    }

    pub fn describe(&self, Fault { statement, cause }: &Fault) -> String {
        format!("{} was stopped: {cause}", self.program().name(self.program().statements[*statement].target))
    }
}
