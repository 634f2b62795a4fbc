//! `throng explain`.

use anyhow::Result;
use throng_engine::plan::{Method, Step, Strategy};
use throng_epl::{Expr, Program, Statement};
use throng_model::geo::METRES_PER_DEGREE;
use throng_model::time::format_period;
use throng_repo::Repository;
use throng_slicing::{Kind, Layout, Route, Stage, WhyGlobal};

use crate::args::Planning;
use crate::rules::{Planned, plan, statement_name};
use crate::terminal::say;

pub fn explain(repository: &Repository, planning: &Planning) -> Result<()> {
    let Planned { rules, plan, emitted } = plan(repository, planning)?;
    let (program, layout) = (&plan.program, Layout::new(plan.clone()));
    let named = |number| statement_name(&rules, number);
    for (number, stage) in layout.stages.iter().enumerate() {
        say!("stage {}: {}", number + 1, slicing(&layout, stage))?;
        if let pins @ [_, ..] = layout.pins(stage) {
            say!("  pinned to {}; all rules wait while no such node is alive", pins.join(", "))?;
        }
        let mut reads: Vec<_> = stage.inputs.iter().map(|input| program.name(input.stream)).collect();
        reads.dedup();
        say!("  reads {}", reads.join(", "))?;
        if let Kind::Tracker { serves, .. } = stage.kind {
            say!(
                "  sends each event to the slices of stage {} that hold it, or held the one that it replaces",
                serves + 1
            )?;
        }
        for (statement, step) in plan.running().filter(|(statement, _)| stage.statements.contains(statement)) {
            let target = step.statement.target;
            let reads_rows = |(reader, step): (usize, &std::sync::Arc<Step>)| {
                !matches!(step.method, Method::Fused { .. })
                    && program.statements[reader].sources.iter().any(|s| s.stream == target)
            };
            let is_built =
                stage.silent != Some(statement) && (emitted.contains(&target) || plan.running().any(reads_rows));
            say!("  {}", named(statement))?;
            method(program, step, is_built).iter().try_for_each(|line| say!("    {line}"))?;
        }
    }
    for (statement, _) in plan.steps.iter().enumerate().filter(|(_, step)| step.is_none()) {
        say!("not run: {} feeds nothing that is printed", named(statement))?;
    }
    Ok(match layout.horizon() {
        Some(horizon) => say!("horizon: a result depends on at most {} of input", format_period(horizon)),
        None => say!("horizon: none, as some state never expires"),
    }?)
}

fn slicing(layout: &Layout, stage: &Stage) -> String {
    let by_key = |statement: usize| {
        let (program, input) = (&layout.plan.program, &stage.inputs[0]);
        let whole = &program.statements[statement];
        let sources = whole.sources.iter().filter(|source| source.stream == input.stream).take(1).cloned().collect();
        match &input.route {
            Route::ByKey(key) if key[..] != [Expr::Event(0)] => {
                format!("keyed by {}", list(program, &Statement { sources, ..whole.clone() }, key))
            }
            _ => "keyed by the whole event, as no event affects another".to_owned(),
        }
    };
    match &stage.kind {
        Kind::Stateless => "stateless, so any slice takes any event".into(),
        Kind::Keyed => by_key(stage.statements[0]),
        Kind::Tracker { serves, .. } => by_key(layout.stages[*serves].statements[0]),
        Kind::Spatial(cells) => {
            let height = cells.height() * METRES_PER_DEGREE / 1_000.0;
            format!(
                "spatial, in cells of latitude and longitude {height:.1} km high, with a halo of {:.0} m",
                cells.halo.ceil()
            )
        }
        Kind::Global(why) => format!(
            "global, because {}",
            match why {
                WhyGlobal::CountsEvents => "a window counts events, which no slice can do alone",
                WhyGlobal::Ungrouped => "it aggregates all its rows, with no `group by`",
                WhyGlobal::UnboundedJoin => "neither a key nor a distance ties all the sources of its join together",
                WhyGlobal::UnboundedDistance =>
                    "nothing bounds the distance in its join; cap it, as with `min(accuracy, 25)`",
                WhyGlobal::ScatteredGroups => "the rows of one group may lie anywhere; group by one source of the join",
                WhyGlobal::NoCommonKey => "its groups, its `#unique` windows and its join have no key in common",
            }
        ),
    }
}

/// The rewrites of one statement. `is_built` says whether anything reads its rows.
fn method(program: &Program, step: &Step, is_built: bool) -> Vec<String> {
    let statement = &step.statement;
    let pairs = |strategy| match strategy {
        Strategy::Visit => "visits each pair in reach without building it",
        Strategy::Count | Strategy::CountEach => "the vector kernel counts each event's partners, and builds no pair",
    };
    match &step.method {
        Method::Sweep(pass) => {
            let test = step.distance.as_ref().map_or(String::new(), |join| program.show(statement, &join.test));
            let rows = match is_built {
                false => "its pairs are never built: only aggregates read them",
                true if statement.is_aggregated() => pairs(pass.strategy),
                true => "builds each pair in reach",
            };
            vec![format!("grid lookup, built afresh at each instant, for {test}"), rows.into()]
        }
        Method::Fused { into, pass } => {
            vec![format!("fused into {}: {}", program.name(program.statements[*into].target), pairs(pass.strategy))]
        }
        Method::Incremental(probes) => {
            let alias = |source: usize| &statement.sources[source].alias;
            let probes =
                probes.iter().enumerate().flat_map(|(from, probes)| probes.iter().map(move |probe| (from, probe)));
            let describe = |(from, probe): (usize, &throng_engine::plan::Probe)| {
                let how = probe.lookup.describe(|expr| program.show(statement, expr));
                format!("an event of {} finds {} by {how}", alias(from), alias(probe.source))
            };
            probes.map(describe).collect()
        }
    }
}

fn list(program: &Program, statement: &Statement, exprs: &[Expr]) -> String {
    exprs.iter().map(|expr| program.show(statement, expr)).collect::<Vec<_>>().join(", ")
}
