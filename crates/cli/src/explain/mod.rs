//! `throng explain`.

mod method;
mod slicing;

use anyhow::Result;
use throng_engine::plan::Method;
use throng_model::time::format_period;
use throng_repo::Repository;
use throng_slicing::{Kind, Layout, growth};

use crate::args::Planning;
use crate::rules::{Planned, plan, statement_name};
use crate::terminal::say;

pub fn explain(repository: &Repository, planning: &Planning) -> Result<()> {
    let Planned { rules, plan, emitted } = plan(repository, planning)?;
    let (program, layout) = (&plan.program, Layout::new(plan.clone()));
    let named = |number| statement_name(&rules, number);
    for (number, stage) in layout.stages.iter().enumerate() {
        say!("stage {}: {}", number + 1, slicing::describe(&layout, stage))?;
        if let pins @ [_, ..] = layout.pins(stage) {
            say!("  pinned to {}; all rules wait while no such node is alive", pins.join(", "))?;
        }
        say!("  reads {}", slicing::inputs(program, stage))?;
        match &stage.kind {
            Kind::Tracker { serves, .. } => say!(
                "  sends each event to the slices of stage {} that hold it, or held the one that it replaces",
                serves + 1
            )?,
            Kind::Thinner(thinner) => say!("  sends stage {} only the rows that may be peaks", thinner.serves + 1)?,
            _ => {}
        }
        for (statement, step) in plan.running() {
            if stage.setters.contains(&statement) {
                say!("  {}, of which each slice runs a copy", named(statement))?;
            } else if stage.statements.contains(&statement) {
                say!("  {}", named(statement))?;
            } else {
                continue;
            }
            let target = step.statement.target;
            let is_read = || {
                let mut readers = plan.running().filter(|(_, step)| !matches!(step.method, Method::Fused { .. }));
                readers.any(|(_, reader)| reader.statement.ports().iter().any(|port| port.stream == target))
            };
            let is_built = || stage.silent != Some(statement) && (emitted.contains(&target) || is_read());
            method::describe(program, step, is_built).iter().try_for_each(|line| say!("    {line}"))?;
            growth(&plan, step).into_iter().try_for_each(|growth| say!("    warning: {}", slicing::warning(growth)))?;
        }
    }
    for (statement, _) in plan.steps.iter().enumerate().filter(|(_, step)| step.is_none()) {
        say!("not run: {} feeds nothing that is printed", named(statement))?;
    }
    Ok(match layout.horizon() {
        Some(horizon) => say!("horizon: a result depends on at most {} of input", format_period(horizon)),
        None => say!("horizon: none, as a result may depend on input of any age"),
    }?)
}
