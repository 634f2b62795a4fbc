//! Finds the statements that must run in one place.

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use throng_engine::Plan;
use throng_epl::{StreamId, StreamKind};

/// Statements that share a named window or a table, or that feed each other.
pub struct Unit {
    pub members: Vec<usize>,
    /// The other statements that set the variables which it reads. Each of its slices runs a copy of them.
    pub setters: Vec<usize>,
}

impl Unit {
    /// All the statements of a plan.
    pub fn whole(plan: &Plan) -> Unit {
        let mut members: Vec<_> = units(plan).into_iter().flat_map(|unit| unit.members).collect();
        members.sort_unstable();
        Unit { setters: setters(plan, &members), members }
    }

    pub fn reads(&self, plan: &Plan) -> Vec<StreamId> {
        self.members.iter().chain(&self.setters).flat_map(|&number| plan.program.statements[number].reads()).collect()
    }

    /// The stores that it writes, and the streams that it both writes and reads.
    pub fn internal(&self, plan: &Plan) -> Vec<StreamId> {
        let (steps, read) = (self.members.iter().flat_map(|&number| &plan.steps[number]), self.reads(plan));
        let is_kept =
            |stream: StreamId| !matches!(plan.program.streams[stream].kind, StreamKind::Events | StreamKind::Inlet);
        steps
            .flat_map(|step| step.statement.targets())
            .filter(|stream| read.contains(stream) || is_kept(*stream))
            .collect()
    }
}

/// In the order of their first statements.
pub fn units(plan: &Plan) -> Vec<Unit> {
    let (statements, held) = (&plan.program.statements, held_in_one_place(plan));
    let mut graph = DiGraphMap::<usize, ()>::new();
    for (number, _) in plan.running() {
        graph.add_node(number);
        let reads = plan.program.statements[number].reads().into_iter().map(|stream| (stream, true));
        for (stream, reads) in reads.chain(statements[number].targets().map(|stream| (stream, false))) {
            let node = statements.len() + stream;
            graph.extend((reads || held[stream]).then_some((node, number)));
            graph.extend((!reads || held[stream]).then_some((number, node)));
        }
    }
    let mut units = Vec::new();
    for mut members in kosaraju_scc(&graph) {
        members.retain(|&node| node < statements.len());
        members.sort_unstable();
        let is_copied = |&number: &usize| {
            plan.steps[number].as_ref().is_some_and(|step| step.sets_variables() && !held[step.statement.target])
        };
        if !members.iter().all(is_copied) {
            units.push(Unit { setters: setters(plan, &members), members });
        }
    }
    units.sort_by_key(|unit| unit.members[0]);
    units
}

/// By stream: named windows, tables, and the variables that are set from them.
fn held_in_one_place(plan: &Plan) -> Vec<bool> {
    let has_rows = |kind: &StreamKind| matches!(kind, StreamKind::NamedWindow { .. } | StreamKind::Table(_));
    let mut held: Vec<_> = plan.program.streams.iter().map(|stream| has_rows(&stream.kind)).collect();
    let mut free: Vec<_> = plan.running().filter(|(_, step)| step.sets_variables()).collect();
    while let Some(place) = free.iter().position(|(number, step)| {
        plan.program.statements[*number].reads().into_iter().chain(step.statement.targets()).any(|stream| held[stream])
    }) {
        free.swap_remove(place).1.statement.targets().for_each(|variable| held[variable] = true);
    }
    held
}

fn setters(plan: &Plan, members: &[usize]) -> Vec<usize> {
    let (mut all, mut next) = (members.to_vec(), 0);
    while let Some(&number) = all.get(next) {
        let variables = plan.program.statements[number].stores().into_iter();
        for variable in variables.filter(|&store| matches!(plan.program.streams[store].kind, StreamKind::Variable(_))) {
            all.extend(plan.writers(variable).iter().filter(|setter| !all.contains(setter)).collect::<Vec<_>>());
        }
        next += 1;
    }
    all.split_off(members.len())
}
