//! The agents that run, as a graph with their rates, lag and errors.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use serde::Serialize;
use throng_engine::plan::Method;
use throng_epl::{StreamId, StreamKind};
use throng_model::{Time, system};
use throng_slicing::wire::{Assignment, NodeState};
use throng_slicing::{Kind, Layout};
use utoipa::ToSchema;

use crate::recent::Recent;
use crate::station::Scene;
use crate::{Edition, Members};

#[derive(Default, Serialize, ToSchema)]
pub struct Network {
    /// Of the rules, or null while none run.
    version: Option<String>,
    streams: Vec<Stream>,
    agents: Vec<Agent>,
}

#[derive(Serialize, ToSchema)]
struct Stream {
    name: String,
    /// `input`, `system`, `table` or `derived`.
    kind: &'static str,
    is_output: bool,
    fields: Vec<Field>,
    /// Events a second, over the last 10 s. Null where they are never built, as nothing needs them one by one.
    rate: Option<f64>,
}

#[derive(Serialize, ToSchema)]
struct Field {
    name: String,
    r#type: String,
}

/// One file of rules.
#[derive(Serialize, ToSchema)]
struct Agent {
    name: String,
    network: String,
    file: String,
    reads: BTreeSet<String>,
    writes: BTreeSet<String>,
    /// `stateless`, `keyed`, `spatial` or `global`: the least divisible of its stages.
    slicing: &'static str,
    slices: usize,
    nodes: BTreeSet<String>,
    /// In cores, of its stages, which it may share with other agents.
    load: Option<f64>,
    lag_ms: Option<i64>,
    errors: BTreeSet<String>,
}

/// Turns counts of events into rates.
#[derive(Default)]
pub struct Meter {
    epoch: u64,
    /// Oldest first, each by stream.
    counts: VecDeque<(Time, Vec<Option<u64>>)>,
}

impl Meter {
    /// By stream. The nodes count anew in each epoch.
    pub fn rates(
        &mut self,
        epoch: u64,
        layout: &Layout,
        members: &Members,
        recent: &Recent,
        now: Time,
    ) -> Vec<Option<f64>> {
        if std::mem::replace(&mut self.epoch, epoch) != epoch {
            self.counts.clear();
        }
        let steps = layout.plan.running().filter(|(_, step)| !matches!(step.method, Method::Fused { .. }));
        let watched = members.values().filter_map(|member| member.subscription());
        let watched = watched.flat_map(|subscription| layout.streams_matching(&subscription.names));
        let built: BTreeSet<_> = steps.flat_map(|(_, step)| step.statement.reads()).chain(watched).collect();
        let count = |(stream, own): (StreamId, &throng_epl::Stream)| {
            let made = nodes(members, epoch).filter_map(|node| node.made.get(stream)).sum();
            recent.taken(&own.schema.name).or((own.has_events() && built.contains(&stream)).then_some(made))
        };
        let counts: Vec<_> = layout.plan.program.streams.iter().enumerate().map(count).collect();
        self.counts.retain(|(at, earlier)| now - at <= WINDOW && earlier.len() == counts.len());
        let rate = |(stream, count): (usize, &Option<u64>)| {
            let (at, earlier) = self.counts.iter().find_map(|(at, earlier)| Some((at, earlier[stream]?)))?;
            Some(((*count)?.saturating_sub(earlier) as f64 * 1e5 / (now - at).max(1) as f64).round() / 100.0)
        };
        let rates = counts.iter().enumerate().map(rate).collect();
        self.counts.push_back((now, counts));
        rates
    }
}

impl Network {
    pub fn of(scene: &Scene) -> Network {
        let Some((edition, plan)) = scene.edition.as_deref().zip(scene.assignment.as_deref()) else {
            return Network::default();
        };
        let program = &edition.layout.plan.program;
        let stream = |(id, stream): (StreamId, &throng_epl::Stream)| {
            let kind = match stream.kind {
                StreamKind::Inlet | StreamKind::Variable(_) => return None,
                StreamKind::Reference | StreamKind::Table(_) => "table",
                _ if system::ALL.contains(&stream.schema.name.as_str()) => "system",
                _ if stream.declared => "input",
                _ => "derived",
            };
            let field = |field: &throng_model::Field| Field { name: field.name.clone(), r#type: field.ty.to_string() };
            let (name, fields) = (stream.schema.name.clone(), stream.schema.fields.iter().map(field).collect());
            let (is_output, rate) = (edition.outputs.contains(&id), scene.rates.get(id).copied().flatten());
            Some(Stream { name, kind, is_output, fields, rate })
        };
        let mut files = BTreeMap::<_, Vec<_>>::new();
        program
            .statements
            .iter()
            .enumerate()
            .for_each(|(number, own)| files.entry(own.span.file).or_default().push(number));
        Network {
            version: Some(format!("{:016x}", plan.era().rules)),
            streams: program.streams.iter().enumerate().filter_map(stream).collect(),
            agents: files.iter().map(|(&file, own)| agent(scene, edition, plan, &edition.paths[file], own)).collect(),
        }
    }
}

fn agent(scene: &Scene, Edition { layout, .. }: &Edition, plan: &Assignment, path: &str, own: &[usize]) -> Agent {
    let (program, nodes) = (&layout.plan.program, || nodes(&scene.members, plan.epoch));
    let statements = || own.iter().map(|&number| &program.statements[number]);
    let name = |stream| {
        let is_inlet = |window: &&throng_epl::Stream| window.kind == StreamKind::NamedWindow { inlet: stream };
        let stream = program.streams.iter().find(is_inlet).unwrap_or(&program.streams[stream]);
        (!matches!(stream.kind, StreamKind::Variable(_))).then(|| stream.schema.name.clone())
    };
    let runs_it = |stage: &usize| layout.stages[*stage].statements.iter().any(|number| own.contains(number));
    let stages: Vec<_> = (0..layout.stages.len()).filter(runs_it).collect();
    let slicing = stages.iter().map(|&stage| match layout.stages[stage].kind {
        Kind::Stateless => (0, "stateless"),
        Kind::Keyed(_) | Kind::Tracker { .. } => (1, "keyed"),
        Kind::Spatial(_) | Kind::Thinner(_) => (2, "spatial"),
        Kind::Global(..) => (3, "global"),
    });
    let owners = || stages.iter().filter_map(|&stage| plan.stages.get(stage)).flat_map(|placement| &placement.owners);
    let loads = nodes().flat_map(|node| &node.loads).filter(|load| stages.contains(&(load.slice.stage as usize)));
    let reached = nodes().flat_map(|node| stages.iter().filter_map(|&stage| node.reached.get(stage)));
    let watermark = scene.members.values().filter_map(|member| Some(member.gateway()?.watermark)).min();
    let is_own = |fault: &&String| {
        statements().any(|own| fault.strip_prefix(program.name(own.target)).is_some_and(|rest| rest.starts_with(' ')))
    };
    let file = within_repository(path);
    Agent {
        name: Path::new(path).file_stem().unwrap_or_default().to_string_lossy().into(),
        network: file.rsplit('/').nth(1).unwrap_or_default().to_owned(),
        file,
        reads: statements().flat_map(|own| own.reads()).filter_map(name).collect(),
        writes: statements().flat_map(|own| own.targets()).filter_map(name).collect(),
        slicing: slicing.max().map_or("stateless", |(_, word)| word),
        slices: owners().count(),
        nodes: owners().map(|&owner| scene.name(owner)).collect(),
        load: loads.map(|load| u64::from(load.load)).reduce(|a, b| a + b).map(|micros| (micros / 1_000) as f64 / 1e3),
        lag_ms: watermark
            .zip(reached.filter(|&&at| at < Time::MAX).min())
            .map(|(now, &at)| now.saturating_sub(at).max(0)),
        errors: nodes().flat_map(|node| &node.faults).filter(is_own).cloned().collect(),
    }
}

/// A file's path from the root of its repository or of the library.
pub fn within_repository(path: &str) -> String {
    let parts: Vec<_> = path.split('/').collect();
    let depth = match parts[..] {
        [.., "networks", _, _] => 3,
        [.., "types" | "functions", _] => 2,
        _ => 1,
    };
    parts[parts.len() - depth..].join("/")
}

fn nodes(members: &Members, epoch: u64) -> impl Iterator<Item = &NodeState> {
    members.values().filter(move |member| member.epoch == epoch).filter_map(|member| member.node())
}

/// In milliseconds. Counts come twice a second, so a rate is good to a tenth.
const WINDOW: i64 = 10_000;
