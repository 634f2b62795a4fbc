use std::collections::VecDeque;
use std::sync::Arc;

use throng_model::{Rank, Time};

use super::{Fired, Firing, Output, Select, Sweep};
use crate::eval::Env;
use crate::plan::{Method, Step};
use crate::state::Held;
use crate::{Message, Part, Plan, State};

/// What runs one statement.
pub enum Operator {
    /// Filters and projects. Where rules fire its source, their firings pass through whole. Else each row is one.
    Stateless {
        step: Arc<Step>,
        passes_firings: bool,
    },
    Select(Box<Select>),
    Sweep(Box<Sweep>),
    /// Holds what a sweep has worked out for it, until the sweep's firing closes.
    Fused(VecDeque<Firing>),
    /// It passed a limit.
    Stopped,
}

impl Operator {
    pub fn new(plan: &Plan, number: usize, part: &Part, start: Time) -> Self {
        let Some(step) = plan.steps[number].clone() else { return Operator::Stopped };
        let area = part.area.clone();
        match &step.method {
            _ if step.statement.is_stateless() => {
                let passes_firings = plan.program.writers(step.statement.sources[0].stream).next().is_some();
                Operator::Stateless { step, passes_firings }
            }
            Method::Incremental(probes) => Operator::Select(Box::new(Select::new(step.clone(), probes, area, start))),
            Method::Sweep(_) => {
                let readers = (plan.running().map(|(reader, step)| (reader, step.clone())))
                    .filter(|(reader, _)| part.statements.contains(reader))
                    .filter(|(_, step)| matches!(step.method, Method::Fused { into, .. } if into == number));
                let fields = |stream: usize| plan.program.streams[stream].schema.fields.len();
                Operator::Sweep(Box::new(Sweep::new(step.clone(), readers.collect(), fields, area, start)))
            }
            Method::Fused { .. } => Operator::Fused(VecDeque::new()),
        }
    }

    #[inline]
    pub fn due(&self) -> Option<Time> {
        match self {
            Operator::Select(select) => select.due(),
            Operator::Sweep(sweep) => sweep.due(),
            _ => None,
        }
    }

    pub fn wake(&mut self, time: Time) {
        match self {
            Operator::Select(select) => select.wake(time),
            Operator::Sweep(sweep) => sweep.wake(time),
            _ => {}
        }
    }

    pub fn tick(&mut self, out: &mut Output, firings: &mut Vec<Firing>) -> Fired {
        match self {
            Operator::Select(select) => select.tick(out),
            Operator::Sweep(sweep) => sweep.tick(out, firings),
            _ => Ok(false),
        }
    }

    #[inline]
    pub fn receive(&mut self, message: &Message, out: &mut Output, firings: &mut Vec<Firing>) -> Fired {
        let Message { stream, order, row } = message;
        match (self, row) {
            (Operator::Stateless { step, passes_firings }, Some(row)) => {
                let (statement, env) = (&step.statement, Env::new(row, out.now));
                let passes = env.holds(&statement.sources[0].filter) && env.holds(&statement.condition);
                Ok(passes && out.offer(statement, row, &[], || Rank::new(&[0], []))? && !*passes_firings)
            }
            (Operator::Stateless { .. }, None) => Ok(true),
            (Operator::Select(select), Some(row)) => select.event(*stream, order, row, out),
            (Operator::Select(select), None) => select.close(*stream, out),
            (Operator::Sweep(sweep), Some(row)) => sweep.event(*stream, order, row, out).map(|()| false),
            (Operator::Sweep(sweep), None) => sweep.close(out, firings),
            (Operator::Fused(waiting), None) => {
                let Some(Firing { rows, fired, .. }) = waiting.pop_front() else { return Ok(false) };
                let fired = fired?;
                rows.into_iter().try_for_each(|(rank, row)| (out.put)(rank, row).map(drop))?;
                Ok(fired)
            }
            (Operator::Fused(_) | Operator::Stopped, _) => Ok(false),
        }
    }

    /// The state of each statement that it runs.
    pub fn save(&self, number: usize) -> Vec<(usize, Held)> {
        match self {
            Operator::Select(select) => vec![(number, select.save())],
            Operator::Sweep(sweep) => sweep.save(number),
            _ => Vec::new(),
        }
    }

    pub fn restore(&mut self, number: usize, state: &mut State) {
        let now = state.clock;
        let mut take = |number| state.statements.remove(&number).unwrap_or_default();
        match self {
            Operator::Select(select) => select.restore(take(number), now),
            Operator::Sweep(sweep) => sweep.restore(number, take),
            _ => {}
        }
    }
}
