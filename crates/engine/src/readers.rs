//! Which statements hear of each stream.

use throng_epl::Expr;

use crate::Plan;
use crate::gate::Gate;
use crate::plan::{Method, Shortcut, Step};
use crate::sieve::Sieve;

/// The readers of one stream, by their places among an engine's statements.
#[derive(Default)]
pub struct Readers {
    pub all: Vec<usize>,
    /// False if there are none, or all are fused into the statement that writes the stream.
    pub need_rows: bool,
    /// Those that gain by seeing its events ahead.
    pub foreseeing: Vec<usize>,
    /// Whether it is input that only sweeps read.
    pub takes_columns: bool,
    /// Where there are many, it tells which of them an event may concern.
    pub sieve: Option<Sieve>,
    /// Where there are few, it tells which events may concern any.
    pub gate: Option<Gate>,
    /// If all read only the rows that leave a named window: for each, the test that it puts them to.
    pub heeded: Option<Vec<Expr>>,
}

impl Readers {
    /// By stream.
    pub fn of(plan: &Plan, statements: &[(usize, &Step)]) -> Vec<Readers> {
        let mut readers: Vec<_> =
            plan.program.streams.iter().map(|_| Readers { heeded: Some(Vec::new()), ..Readers::default() }).collect();
        readers
            .iter_mut()
            .zip(&plan.program.streams)
            .for_each(|(readers, stream)| readers.takes_columns = stream.declared);
        let mut filters: Vec<Vec<(usize, Expr)>> = vec![Vec::new(); readers.len()];
        for (place, &(number, step)) in statements.iter().enumerate() {
            for port in plan.program.statements[number].ports() {
                let Readers { all, foreseeing, need_rows, takes_columns, heeded, .. } = &mut readers[port.stream];
                all.extend((all.last() != Some(&place)).then_some(place));
                let gains = step.only_recognizes
                    || matches!(step.method, Method::Sliding(_))
                    || matches!(step.shortcut, Some(Shortcut::Merge { .. }))
                        && step.statement.sources[0].hears(port.stream);
                foreseeing.extend((plan.optimized && gains && foreseeing.last() != Some(&place)).then_some(place));
                *takes_columns &= matches!(step.method, Method::Sweep(_));
                *need_rows |= !matches!(step.method, Method::Fused { .. });
                match (heeded, &step.shortcut) {
                    (Some(tests), Some(Shortcut::Departures)) => {
                        tests.push(Expr::all([port.filter.clone(), step.statement.condition.clone()]));
                    }
                    (heeded, _) => *heeded = None,
                }
                let condition = if step.is_stateless { step.statement.condition.clone() } else { Expr::TRUE };
                filters[port.stream].push((place, Expr::all([port.filter.clone(), condition]).by_itself()));
            }
        }
        for (readers, filters) in readers.iter_mut().zip(filters).filter(|_| plan.optimized) {
            match readers.all.len() {
                MIN_SIEVED.. => readers.sieve = Some(Sieve::new(&filters)),
                _ => readers.gate = Gate::new(filters.iter().map(|(_, filter)| filter)),
            }
        }
        readers
    }
}

/// Below this, trying each filter is as quick.
const MIN_SIEVED: usize = 4;
