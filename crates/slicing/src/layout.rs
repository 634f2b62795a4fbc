use std::sync::Arc;

use throng_engine::Plan;
use throng_engine::plan::{Method, Spot, Step, same_points};
use throng_epl::{Expr, Source, StreamId};

use crate::{Cells, keys};

/// A plan cut into stages by what their state needs. Each stage comes after all that feed it.
#[derive(Debug)]
pub struct Layout {
    pub plan: Arc<Plan>,
    pub stages: Vec<Stage>,
    /// By statement: the stage whose slices emit its results.
    homes: Vec<Option<usize>>,
}

#[derive(Debug)]
pub struct Stage {
    pub kind: Kind,
    /// The first gives the stage its inputs. The others read only what is emitted here.
    pub statements: Vec<usize>,
    /// A sweep that runs here only for a statement fused into it.
    pub silent: Option<usize>,
    /// One for each source of the first statement. A tracker has one.
    pub inputs: Vec<Input>,
    /// The processing nodes that its statements are pinned to, by name. With none, any may run it.
    pub nodes: Vec<String>,
}

#[derive(Debug)]
pub enum Kind {
    /// Only filters and projects, so any slice will do.
    Stateless,
    Keyed,
    /// Remembers where each key was last seen, so that the slices of spatial stage `serves` which held its old event
    /// hear of the new one.
    Tracker {
        serves: usize,
        spot: Box<Spot>,
        source: Box<Source>,
    },
    Spatial(Cells),
    Global(WhyGlobal),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhyGlobal {
    CountsEvents,
    Ungrouped,
    UnboundedJoin,
    UnboundedDistance,
    ScatteredGroups,
    NoCommonKey,
}

#[derive(Clone, Debug)]
pub struct Input {
    pub stream: StreamId,
    /// Senders leave out the events that fail it.
    pub filter: Expr,
    /// Whether the ends of the stream's firings are needed. They go to all slices.
    pub closes: bool,
    pub route: Route,
}

#[derive(Clone, Debug)]
pub enum Route {
    Anywhere,
    ByKey(Vec<Expr>),
    /// To each slice whose cells or halo hold the spot.
    ByPosition(Spot),
    /// Likewise, but by way of the stage's trackers.
    Tracked(Spot),
}

impl Layout {
    pub fn new(plan: Arc<Plan>) -> Self {
        let mut layout = Layout { homes: vec![None; plan.steps.len()], stages: Vec::new(), plan: plan.clone() };
        let mut waiting: Vec<_> = plan.running().collect();
        while !waiting.is_empty() {
            waiting.retain(|&(number, step)| {
                let mut writers =
                    plan.program.statements[number].sources.iter().flat_map(|s| plan.program.writers(s.stream));
                let ready = writers.all(|writer| layout.homes[writer].is_some());
                if ready {
                    layout.homes[number] = Some(layout.place(number, step));
                }
                !ready
            });
        }
        layout
    }

    /// Says which stage the statement went to.
    fn place(&mut self, number: usize, step: &Step) -> usize {
        let stream = self.plan.program.statements[number].sources[0].stream;
        let neighbour = match (&step.method, &self.emitters(stream)[..]) {
            (Method::Fused { .. }, &[sweep]) => Some(sweep)
                .filter(|&sweep| step.anchor().is_some() || matches!(self.stages[sweep].kind, Kind::Global(_))),
            (_, &[only]) if step.statement.is_stateless() && !self.plan.program.streams[stream].declared => Some(only),
            _ => None,
        };
        if let Some(stage) = neighbour {
            self.stages[stage].statements.push(number);
            return stage;
        }
        let (kind, routes) = divide(step);
        let input = |(source, route): (&Source, Route)| Input {
            stream: source.stream,
            filter: source.filter.clone(),
            closes: source.window.instant || step.statement.is_stateless(),
            route,
        };
        let inputs: Vec<_> = step.statement.sources.iter().zip(routes).map(input).collect();
        self.add_trackers(&step.statement.sources, &inputs);
        let silent = if let Method::Fused { into, .. } = step.method { Some(into) } else { None };
        self.stages.push(Stage {
            kind,
            statements: silent.into_iter().chain([number]).collect(),
            silent,
            inputs,
            nodes: step.statement.nodes.clone(),
        });
        self.stages.len() - 1
    }

    /// Adds one for each key of each tracked source of the stage that will come next.
    fn add_trackers(&mut self, sources: &[Source], inputs: &[Input]) {
        let mut tracked: Vec<(&Source, &Input, &Spot, &Vec<Expr>)> = Vec::new();
        for (source, input) in sources.iter().zip(inputs) {
            let Route::Tracked(spot) = &input.route else { continue };
            for key in &source.window.unique {
                if !tracked.iter().any(|&(other, _, at, by)| by == key && same_points((other, at), (source, spot))) {
                    tracked.push((source, input, spot, key));
                }
            }
        }
        let serves = self.stages.len() + tracked.len();
        self.stages.extend(tracked.into_iter().map(|(source, input, spot, key)| Stage {
            kind: Kind::Tracker { serves, spot: Box::new(spot.clone()), source: Box::new(source.clone()) },
            statements: Vec::new(),
            silent: None,
            nodes: Vec::new(),
            inputs: vec![Input { route: Route::ByKey(key.clone()), ..input.clone() }],
        }));
    }

    /// The stages that emit a stream.
    pub fn emitters(&self, stream: StreamId) -> Vec<usize> {
        let mut stages: Vec<_> = self.plan.program.writers(stream).filter_map(|writer| self.homes[writer]).collect();
        stages.sort_unstable();
        stages.dedup();
        stages
    }

    /// The stages that send to this one.
    pub fn feeders(&self, stage: usize) -> Vec<usize> {
        let trackers = (0..stage)
            .filter(|&other| matches!(self.stages[other].kind, Kind::Tracker { serves, .. } if serves == stage));
        let mut stages: Vec<_> =
            self.stages[stage].direct_inputs().flat_map(|i| self.emitters(i.stream)).chain(trackers).collect();
        stages.sort_unstable();
        stages.dedup();
        stages
    }

    /// Whether events from outside go straight to this stage.
    pub fn reads_input(&self, stage: usize) -> bool {
        self.stages[stage].direct_inputs().any(|input| self.plan.program.streams[input.stream].declared)
    }

    /// How far back, in milliseconds, the input that bears on a result can lie. There is no bound if some state never
    /// expires.
    pub fn horizon(&self) -> Option<i64> {
        let program = &self.plan.program;
        let mut by_stream = vec![0; program.streams.len()];
        for &number in self.stages.iter().flat_map(|stage| &stage.statements) {
            let statement = &program.statements[number];
            for Source { stream, window, .. } in &statement.sources {
                let own = match window.time.or(window.batch.map(|period| 2 * period)) {
                    Some(time) => time,
                    None if window.instant || statement.is_stateless() => 0,
                    None => return None,
                };
                let through = by_stream[*stream] + own + statement.snapshot.unwrap_or(0);
                by_stream[statement.target] = through.max(by_stream[statement.target]);
            }
        }
        by_stream.into_iter().max()
    }
}

impl Stage {
    pub(crate) fn direct_inputs(&self) -> impl Iterator<Item = &Input> {
        self.inputs.iter().filter(|input| !matches!(input.route, Route::Tracked(_)))
    }
}

/// The kind of stage that a statement needs, and the route of each of its sources.
fn divide(step: &Step) -> (Kind, Vec<Route>) {
    let statement = &step.statement;
    let anywhere = || vec![Route::Anywhere; statement.sources.len()];
    if statement.is_stateless() {
        return (Kind::Stateless, vec![Route::ByKey(vec![Expr::Event(0)])]);
    }
    let counts_events = statement.sources.iter().any(|source| source.window.length.is_some());
    if let Some(join) = step.distance.as_ref().filter(|join| join.longest().is_finite())
        && step.anchor().is_some()
        && !counts_events
    {
        let route = |(source, spot): (&Source, &Spot)| match source.window.unique.is_empty() {
            true => Route::ByPosition(spot.clone()),
            false => Route::Tracked(spot.clone()),
        };
        return (
            Kind::Spatial(Cells::new(join.longest())),
            statement.sources.iter().zip(&join.spots).map(route).collect(),
        );
    }
    let why = match (keys::divide(statement), &step.distance) {
        (Ok(keys), _) => return (Kind::Keyed, keys.into_iter().map(Route::ByKey).collect()),
        (Err(WhyGlobal::UnboundedJoin | WhyGlobal::NoCommonKey), Some(join)) => match join.longest().is_finite() {
            true => WhyGlobal::ScatteredGroups,
            false => WhyGlobal::UnboundedDistance,
        },
        (Err(why), _) => why,
    };
    (Kind::Global(why), anywhere())
}
