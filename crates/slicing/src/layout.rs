use std::sync::Arc;

use globset::Glob;
use throng_engine::plan::{Method, Spot, Step, Thinning, same_points};
use throng_engine::{Holder, Plan};
use throng_epl::{Expr, Origin, Source, StreamId, StreamKind};

use crate::keys::{self, Keys};
use crate::units::{Unit, units};
use crate::{Cells, Thinner, spatial};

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
    /// Those that it was made for, then those that only filter and project what is emitted here.
    pub statements: Vec<usize>,
    /// A sweep that runs here only for a statement fused into it.
    pub silent: Option<usize>,
    /// The statements that set the variables which it reads. Each slice runs a copy of them.
    pub setters: Vec<usize>,
    /// A tracker or a thinner has one.
    pub inputs: Vec<Input>,
    /// The processing nodes that its statements are pinned to, by name. With none, any may run it.
    pub nodes: Vec<String>,
}

#[derive(Debug)]
pub enum Kind {
    /// Only filters and projects, so any slice will do.
    Stateless,
    Keyed(Keys),
    /// Remembers where each key was last seen, so that the slices of spatial stage `serves` which held its old event
    /// hear of the new one.
    Tracker {
        serves: usize,
        spot: Box<Spot>,
        source: Box<Source>,
    },
    Spatial(Cells),
    Thinner(Box<Thinner>),
    /// With the statement that makes it so.
    Global(usize, WhyGlobal),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhyGlobal {
    CountsEvents,
    Ungrouped,
    UnboundedJoin,
    UnboundedDistance,
    ScatteredGroups,
    Unanchored,
    NoCommonKey,
    Arranged,
    CountsRows,
    LooksBack,
    Pattern,
    Sequence,
    Subquery,
    Store,
    Variable,
    Context,
    Cycle,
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
    Everywhere,
    ByKey(Vec<Expr>),
    /// To each slice whose cells or halo hold the spot.
    ByPosition(Spot),
    /// Likewise, but by way of the stage's trackers.
    Tracked(Spot),
    /// To the one slice, by way of the stage's thinner.
    Thinned,
}

impl Layout {
    pub fn new(plan: Arc<Plan>) -> Self {
        let mut layout = Layout { homes: vec![None; plan.steps.len()], stages: Vec::new(), plan: plan.clone() };
        let mut waiting = units(&plan);
        while !waiting.is_empty() {
            waiting.retain(|unit| {
                let mut writers = unit
                    .members
                    .iter()
                    .chain(&unit.setters)
                    .flat_map(|&n| plan.program.statements[n].reads())
                    .flat_map(|stream| plan.writers(stream));
                let is_own = |writer| unit.members.contains(writer) || unit.setters.contains(writer);
                let ready = writers.all(|writer| layout.homes[*writer].is_some() || is_own(writer));
                if ready {
                    let stage = layout.place(unit);
                    unit.members.iter().for_each(|&number| layout.homes[number] = Some(stage));
                }
                !ready
            });
        }
        layout
    }

    /// Says which stage the unit went to.
    fn place(&mut self, unit: &Unit) -> usize {
        let plan = self.plan.clone();
        let steps: Vec<&Step> = unit.members.iter().flat_map(|&number| plan.steps[number].as_deref()).collect();
        let (read, internal) = (unit.reads(&plan), unit.internal(&plan));
        let lone = Some(steps[0]).filter(|_| steps.len() == 1 && internal.is_empty());
        if let Some(stage) = lone.and_then(|step| self.neighbour(step)) {
            self.stages[stage].statements.extend(&unit.members);
            return stage;
        }
        let (kind, mut inputs) = match lone.and_then(|step| spatial::divide(&plan, step, unit)) {
            Some((cells, inputs)) => (Kind::Spatial(cells), inputs),
            None => {
                let kind = divide(&plan, unit, &internal);
                let routed = steps.iter().flat_map(|step| inputs(step, |stream| route(&kind, stream))).collect();
                (kind, routed)
            }
        };
        let heard = steps[0].statement.all_sources().filter(|source| !matches!(source.origin, Origin::Store(_)));
        self.add_trackers(heard, &inputs);
        if let (Kind::Global(..), Some(step), [input]) = (&kind, lone, &mut inputs[..]) {
            self.add_thinner(step, input);
        }
        let setters = unit.setters.iter().flat_map(|&number| &plan.steps[number]);
        inputs.extend(setters.flat_map(|step| self::inputs(step, |_| Route::Everywhere)));
        let tables = read.iter().filter(|&&stream| plan.program.streams[stream].kind == StreamKind::Reference);
        inputs.extend(tables.map(|&stream| Input {
            stream,
            filter: Expr::TRUE,
            closes: false,
            route: Route::Everywhere,
        }));
        let is_fed = |stream: StreamId| {
            plan.program.streams[stream].comes_from_outside()
                || plan.writers(stream).iter().any(|writer| !unit.members.contains(writer))
        };
        inputs.retain(|input| is_fed(input.stream) || matches!(input.route, Route::Tracked(_)));
        let silent =
            steps.iter().find_map(|step| if let Method::Fused { into, .. } = step.method { Some(into) } else { None });
        let statements = silent.into_iter().chain(unit.members.iter().copied()).collect();
        self.stages.push(Stage {
            kind,
            statements,
            silent,
            setters: unit.setters.clone(),
            inputs,
            nodes: pins(&steps),
        });
        self.stages.len() - 1
    }

    /// The stage that emits all that a statement reads, if the statement can run there as it is.
    fn neighbour(&self, step: &Step) -> Option<usize> {
        let written = &self.plan.program.statements[step.number];
        let stream =
            written.sources[0].origin.stream().filter(|&stream| !self.plan.program.streams[stream].declared)?;
        let [stage] = self.emitters(stream)[..] else { return None };
        let fits = match step.method {
            Method::Fused { .. } => {
                step.anchor().is_some() && matches!(self.stages[stage].kind, Kind::Spatial(_))
                    || matches!(self.stages[stage].kind, Kind::Global(..))
            }
            _ => step.is_stateless && written.stores().is_empty(),
        };
        (fits && (written.nodes.is_empty() || written.nodes == self.stages[stage].nodes)).then_some(stage)
    }

    /// Adds one for each key of each tracked source of the stage that will come next.
    fn add_trackers<'s>(&mut self, sources: impl Iterator<Item = &'s Source>, inputs: &[Input]) {
        let mut tracked: Vec<(&Source, &Input, &Spot, &Vec<Expr>)> = Vec::new();
        for (source, input) in sources.zip(inputs) {
            let Route::Tracked(spot) = &input.route else { continue };
            for key in source.window.unique() {
                if !tracked.iter().any(|&(other, _, at, by)| by == key && same_points((other, at), (source, spot))) {
                    tracked.push((source, input, spot, key));
                }
            }
        }
        let serves = self.stages.len() + tracked.len();
        self.stages.extend(tracked.into_iter().map(|(source, input, spot, key)| {
            let kind = Kind::Tracker { serves, spot: Box::new(spot.clone()), source: Box::new(source.clone()) };
            Stage::auxiliary(kind, Input { route: Route::ByKey(key.clone()), ..input.clone() })
        }));
    }

    /// Adds one for the global stage that will come next, if that suits and its rows come from several slices at
    /// once. What an event fires is too small to thin.
    fn add_thinner(&mut self, step: &Step, input: &mut Input) {
        let is_divided = |stage: usize| !matches!(self.stages[stage].kind, Kind::Global(..));
        let pays = || self.emitters(input.stream).into_iter().any(is_divided) && self.clocked()[input.stream];
        if let Some(thinning) = Thinning::of(step).filter(|_| pays()) {
            let own = Input { route: Route::ByPosition(thinning.spot.clone()), ..input.clone() };
            let kind = Kind::Thinner(Box::new(Thinner::new(self.stages.len() + 1, thinning)));
            self.stages.push(Stage::auxiliary(kind, own));
            input.route = Route::Thinned;
        }
    }

    /// Whether the rules have reference tables.
    pub fn has_tables(&self) -> bool {
        self.plan.program.streams.iter().any(|stream| stream.kind == StreamKind::Reference)
    }

    /// The streams that can be watched and have one of these names, or match it as a glob.
    pub fn streams_matching(&self, names: &[String]) -> Vec<StreamId> {
        // Subscribers ask at every beat, and a plain name needs no matcher.
        let globs = names.iter().filter(|name| !name.chars().all(|letter| letter.is_alphanumeric() || letter == '_'));
        let globs: Vec<_> = globs.filter_map(|name| Some(Glob::new(name).ok()?.compile_matcher())).collect();
        let matches = |name: &str| names.iter().any(|own| own == name) || globs.iter().any(|glob| glob.is_match(name));
        self.plan.program.printable().filter(|(_, name)| matches(name)).map(|(stream, _)| stream).collect()
    }

    /// The stages that emit a stream.
    pub fn emitters(&self, stream: StreamId) -> Vec<usize> {
        let mut stages: Vec<_> = self.plan.writers(stream).iter().filter_map(|&writer| self.homes[writer]).collect();
        stages.sort_unstable();
        stages.dedup();
        stages
    }

    /// The stages that send to this one.
    pub fn feeders(&self, stage: usize) -> Vec<usize> {
        let auxiliaries = (0..stage).filter(|&other| self.stages[other].kind.serves() == Some(stage));
        let mut stages: Vec<_> = self.stages[stage]
            .direct_inputs()
            .flat_map(|i| self.emitters(i.stream))
            .filter(|&other| other != stage)
            .chain(auxiliaries)
            .collect();
        stages.sort_unstable();
        stages.dedup();
        stages
    }

    /// Whether the gateways send straight to this stage: events, or only the time if nobody else does.
    pub fn reads_input(&self, stage: usize) -> bool {
        self.stages[stage].direct_inputs().any(|input| self.plan.program.streams[input.stream].comes_from_outside())
            || self.feeders(stage).is_empty()
    }
}

impl Kind {
    /// The stage whose input passes through this one, which runs no statements.
    pub(crate) fn serves(&self) -> Option<usize> {
        match self {
            Kind::Tracker { serves, .. } => Some(*serves),
            Kind::Thinner(thinner) => Some(thinner.serves),
            _ => None,
        }
    }

    pub(crate) fn cells(&self) -> Option<Cells> {
        match self {
            Kind::Spatial(cells) => Some(*cells),
            Kind::Thinner(thinner) => Some(thinner.cells),
            _ => None,
        }
    }
}

impl Stage {
    fn auxiliary(kind: Kind, input: Input) -> Self {
        Stage {
            kind,
            statements: Vec::new(),
            silent: None,
            setters: Vec::new(),
            nodes: Vec::new(),
            inputs: vec![input],
        }
    }

    pub(crate) fn direct_inputs(&self) -> impl Iterator<Item = &Input> {
        self.inputs.iter().filter(|input| !matches!(input.route, Route::Tracked(_) | Route::Thinned))
    }
}

/// One for each port.
pub(crate) fn inputs(step: &Step, route: impl Fn(StreamId) -> Route) -> Vec<Input> {
    let statement = &step.statement;
    let input = |port: &throng_epl::Port| Input {
        stream: port.stream,
        filter: port.filter.by_itself(),
        closes: step.is_stateless
            || statement.all_sources().any(|source| source.hears(port.stream) && source.window.is_instant()),
        route: route(port.stream),
    };
    statement.ports().iter().map(input).collect()
}

fn route(kind: &Kind, stream: StreamId) -> Route {
    match kind {
        Kind::Stateless => Route::ByKey(vec![Expr::Event(0)]),
        Kind::Keyed(keys) => keys.get(&Holder::Stream(stream)).cloned().map_or(Route::Everywhere, Route::ByKey),
        _ => Route::Everywhere,
    }
}

fn divide(plan: &Plan, unit: &Unit, internal: &[StreamId]) -> Kind {
    let step = |number: usize| plan.steps[number].as_deref();
    match keys::divide(plan, unit, internal) {
        Ok(_)
            if internal.is_empty()
                && matches!(unit.members[..], [only] if step(only).is_some_and(|step| step.is_stateless)) =>
        {
            Kind::Stateless
        }
        Ok(keys) => Kind::Keyed(keys),
        Err((number, why)) => Kind::Global(number, step(number).map_or(why, |step| explain_distance(step, why))),
    }
}

/// Where a distance ties a statement's events and no key does, the reason lies with the distance.
fn explain_distance(step: &Step, why: WhyGlobal) -> WhyGlobal {
    let lacks_key =
        matches!(why, WhyGlobal::UnboundedJoin | WhyGlobal::NoCommonKey | WhyGlobal::Subquery | WhyGlobal::Pattern);
    let is_kept = |source: &Source| matches!(source.origin, Origin::Mirror(_) | Origin::Store(_));
    match step.places.as_ref().filter(|_| lacks_key) {
        None => why,
        Some(_) if step.statement.all_sources().any(is_kept) => WhyGlobal::Store,
        Some(places) if !places.halo.is_finite() => WhyGlobal::UnboundedDistance,
        Some(places) if places.anchor.is_none() && step.statement.is_aggregated() => WhyGlobal::ScatteredGroups,
        Some(_) => WhyGlobal::Unanchored,
    }
}

/// The nodes that all its pinned statements may run on. If there is none, any that one of them names.
fn pins(steps: &[&Step]) -> Vec<String> {
    let lists: Vec<_> = steps.iter().map(|step| &step.statement.nodes).filter(|nodes| !nodes.is_empty()).collect();
    let mut any: Vec<String> = Vec::new();
    lists.iter().copied().flatten().for_each(|node| any.extend((!any.contains(node)).then(|| node.clone())));
    let all: Vec<_> = any.iter().filter(|node| lists.iter().all(|nodes| nodes.contains(node))).cloned().collect();
    if all.is_empty() { any } else { all }
}
