//! `throng check`.

use anyhow::Result;
use throng_engine::Plan;
use throng_repo::Repository;

use crate::args::Choice;
use crate::rules::statement_name;
use crate::terminal::{counted, say};

pub fn check(repository: &Repository, choice: &Choice) -> Result<()> {
    let rules = crate::rules::load(repository, choice)?;
    let plan = Plan::new(rules.program.clone(), &rules.outputs, true);
    let program = &plan.program;
    for number in (0..plan.steps.len()).filter(|&number| plan.steps[number].is_none()) {
        let (statement, name) = (statement_name(&rules, number), program.name(program.statements[number].target));
        say!("note: {statement} feeds no output; `run` prints it with `--emit {name}`, or if network.toml lists it")?;
    }
    let outputs: Vec<_> = rules.outputs.iter().map(|&stream| program.name(stream)).collect();
    let outputs = if outputs.is_empty() { "none".to_owned() } else { outputs.join(", ") };
    Ok(say!("ok: {}; outputs: {outputs}", counted(program.statements.len(), "statement"))?)
}
