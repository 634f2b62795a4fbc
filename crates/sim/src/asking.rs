//! Nodes that carry a moving query.

use std::sync::Arc;

use throng_client::{Answer, Answers, MovingQuery};

use crate::Timings;
use crate::tally::Tally;

#[derive(Clone, Debug)]
pub struct Asking {
    pub query: MovingQuery,
    /// The first so many nodes ask it.
    pub nodes: usize,
}

/// What all their queries were given.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answered {
    pub results: u64,
    /// Of each switch but a query's first, which nothing can have prepared.
    pub delays: Timings,
    /// Of those switches: how many were prepared, and the sums of their shares.
    pub prepared: u64,
    pub completeness: f64,
    pub effectiveness: f64,
    pub warnings: u64,
    /// Queries that were refused, or ended early.
    pub refused: u64,
    /// The last refusal, or else the first warning.
    pub complaint: Option<String>,
}

pub(crate) async fn count_answers(mut answers: Answers, tally: Arc<Tally>) {
    loop {
        let answer = answers.next().await;
        let answered = &mut tally.counts().outcome.answered;
        match answer {
            Ok(Answer::Result(_)) => answered.results += 1,
            Ok(Answer::Switch(switch)) if switch.previous_until.is_some() => {
                answered.delays.add(switch.delay, 1);
                answered.prepared += u64::from(switch.prepared);
                answered.completeness += switch.completeness;
                answered.effectiveness += switch.effectiveness;
            }
            Ok(Answer::Warning(text)) => {
                answered.warnings += 1;
                answered.complaint.get_or_insert(text);
            }
            Ok(_) => {}
            Err(error) => {
                return (answered.refused, answered.complaint) = (answered.refused + 1, Some(error.to_string()));
            }
        }
    }
}
