//! The order in which a join extends an event to whole rows.

use throng_epl::Statement;

use super::Lookup;

/// Extends a partial row by one source.
#[derive(Clone, Debug)]
pub struct Probe {
    pub source: usize,
    pub lookup: Lookup,
}

/// For each source, the probes into the others in the order of `from`.
pub fn probes(statement: &Statement, optimize: bool) -> Vec<Vec<Probe>> {
    let count = statement.sources.len();
    let from_source = |first: usize| {
        let mut known = 1 << first;
        let probe = |source: usize| {
            let lookup = Lookup::choose(&statement.condition, source, known, optimize);
            known |= 1 << source;
            Probe { source, lookup }
        };
        (0..count).filter(|&source| source != first).map(probe).collect()
    };
    (0..count).map(from_source).collect()
}
