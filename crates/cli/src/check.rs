//! `throng check`.

use anyhow::Result;
use throng_engine::Plan;
use throng_repo::Repository;

use crate::args::Choice;
use crate::terminal::{counted, say};

pub fn check(repository: &Repository, choice: &Choice) -> Result<()> {
    let rules = crate::rules::load(repository, choice)?;
    let plan = Plan::new(rules.program.clone(), &rules.outputs, true);
    let program = &plan.program;
    for (statement, _) in program.statements.iter().zip(&plan.steps).filter(|(_, step)| step.is_none()) {
        let (name, place) = (program.name(statement.target), statement.span.place(&rules.files));
        say!(
            "note: {name} ({place}) feeds no output; `run` prints it with `--emit {name}`, or if network.toml lists it"
        )?;
    }
    let outputs: Vec<_> = rules.outputs.iter().map(|&stream| program.name(stream)).collect();
    let outputs = if outputs.is_empty() { "none".to_owned() } else { outputs.join(", ") };
    Ok(say!("ok: {}; outputs: {outputs}", counted(program.statements.len(), "statement"))?)
}
