//! Which processing node runs a graph, and what the graph will cost.

/// A processing node, as seen for one graph.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Candidate {
    /// How many of the circle's events it has, in any unit that is the same for all.
    pub events: f64,
    /// The share of its processors that is busy.
    pub load: f64,
    /// The share that the graph would add: see [`Cost::load`].
    pub added: f64,
    /// It runs a graph already that meets the need.
    pub shares: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placed {
    /// An index into the candidates.
    pub node: usize,
    /// If not, no node has room and this one has the least load. Only an urgent graph should then run.
    pub fits: bool,
}

impl Candidate {
    /// What is left is for bursts, and for working through the past.
    pub const MAX_LOAD: f64 = 0.8;
}

/// A node that has the graph already, or else the one with the most events among those with room. Ties go to the least
/// load, and then to the first. `None` if there are no candidates.
pub fn place(candidates: &[Candidate]) -> Option<Placed> {
    let load = |node: &usize| candidates[*node].load + candidates[*node].added;
    let by_load = |a: &usize, b: &usize| load(a).total_cmp(&load(b));
    let by_events = |a: &usize, b: &usize| candidates[*b].events.total_cmp(&candidates[*a].events).then(by_load(a, b));
    let nodes = || 0..candidates.len();
    let sharing = nodes().find(|node| candidates[*node].shares);
    match sharing.or_else(|| nodes().filter(|node| load(node) <= Candidate::MAX_LOAD).min_by(by_events)) {
        Some(node) => Some(Placed { node, fits: true }),
        None => nodes().min_by(by_load).map(|node| Placed { node, fits: false }),
    }
}

/// What one network's events were measured to cost. Recent and large measurements count most.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    events: f64,
    seconds: f64,
}

impl Cost {
    /// Until the first measurement: about that of a join.
    const ASSUMED: f64 = 5e-6;
    /// What is left of the measurements so far when another comes.
    const MEMORY: f64 = 0.9;

    pub fn measure(&mut self, events: u64, seconds: f64) {
        if events > 0 && seconds.is_finite() && seconds >= 0.0 {
            self.events = self.events * Self::MEMORY + events as f64;
            self.seconds = self.seconds * Self::MEMORY + seconds;
        }
    }

    /// The share of one processor that `rate` events a second take.
    pub fn load(&self, rate: f64) -> f64 {
        rate * if self.events > 0.0 { self.seconds / self.events } else { Self::ASSUMED }
    }

    /// The milliseconds for `interest` milliseconds of the past, at that rate.
    pub fn processing_time(&self, rate: f64, interest: i64) -> i64 {
        (self.load(rate) * interest as f64).ceil() as i64
    }
}
