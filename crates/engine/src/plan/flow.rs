//! How events flow between statements.

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use throng_epl::{Program, Source, StreamId};

#[derive(Clone, Debug)]
pub struct Flow {
    /// By stream.
    pub writers: Vec<Vec<usize>>,
    pub marks_firings: Vec<bool>,
    /// By statement: whether it feeds a wanted stream.
    pub needed: Vec<bool>,
    /// By statement: its targets whose firings are marked.
    pub closes: Vec<Vec<StreamId>>,
    pub in_cycle: Vec<bool>,
}

impl Flow {
    pub fn new(program: &Program, wanted: &[StreamId]) -> Flow {
        let statements = &program.statements;
        let mut writers = vec![Vec::new(); program.streams.len()];
        for (number, statement) in statements.iter().enumerate() {
            statement.targets().for_each(|target| writers[target].push(number));
        }
        writers.iter_mut().for_each(Vec::dedup);
        let heard = |number: usize| statements[number].ports().into_iter().map(|port| port.stream);
        let feeding = upstream(&writers, wanted.to_vec(), |number| statements[number].reads());
        let needed: Vec<_> =
            statements.iter().map(|statement| statement.targets().any(|target| feeding[target])).collect();
        let running = statements.iter().zip(&needed).filter(|(_, needed)| **needed).map(|(statement, _)| statement);
        let instants =
            running.flat_map(|statement| statement.all_sources()).filter(|source| source.window.is_instant());
        let instants = instants.filter_map(|source: &Source| source.origin.stream()).collect();
        let marks_firings = upstream(&writers, instants, |number| {
            heard(number).filter(|_| statements[number].is_stateless()).collect()
        });
        let closes = statements.iter().map(|statement| {
            let mut marked: Vec<_> = statement.targets().filter(|&target| marks_firings[target]).collect();
            marked.sort_unstable();
            marked.dedup();
            marked
        });
        Flow { closes: closes.collect(), in_cycle: cycles(program), writers, marks_firings, needed }
    }
}

/// Marks some streams, and all that their writers `read`, and so on.
fn upstream(writers: &[Vec<usize>], mut pending: Vec<StreamId>, read: impl Fn(usize) -> Vec<StreamId>) -> Vec<bool> {
    let mut marked = vec![false; writers.len()];
    while let Some(stream) = pending.pop() {
        if !std::mem::replace(&mut marked[stream], true) {
            pending.extend(writers[stream].iter().flat_map(|&writer| read(writer)));
        }
    }
    marked
}

/// The nodes are the statements, and then the streams.
fn cycles(program: &Program) -> Vec<bool> {
    let (count, mut graph) = (program.statements.len(), DiGraphMap::<usize, ()>::new());
    for (number, statement) in program.statements.iter().enumerate() {
        graph.extend(statement.ports().iter().map(|port| (count + port.stream, number)));
        graph.extend(statement.targets().map(|target| (number, count + target)));
    }
    let mut in_cycle = vec![false; count];
    for node in kosaraju_scc(&graph).into_iter().filter(|nodes| nodes.len() > 1).flatten().filter(|&node| node < count)
    {
        in_cycle[node] = true;
    }
    in_cycle
}
