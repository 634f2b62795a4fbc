//! `throng check`.

use anyhow::Result;
use throng_engine::Plan;
use throng_epl::Program;
use throng_gateway::Version;
use throng_model::{nearest_name, system};
use throng_repo::Repository;

use crate::args::Choice;
use crate::rules::statement_name;
use crate::tables::{Contents, Source, Tables};
use crate::terminal::{counted, described, harmless, note, say};

pub fn check(repository: &Repository, choice: &Choice) -> Result<()> {
    let mut tables = Tables::new(repository);
    let rules = crate::rules::load(&mut tables, choice)?;
    let is_deployed = choice.networks.is_empty() && choice.files.is_empty();
    let sinks = if is_deployed { crate::sinks::all(repository, &rules.program)? } else { Vec::new() };
    if is_deployed {
        crate::sinks::check(&sinks)?;
        crate::live::moving_networks(repository, &rules.program)?;
        crate::live::source::check(repository, &rules.program)?;
        warn_of_unknown_types(repository, &rules.program);
    }
    list_tables(tables, &Source::all(repository, &rules))?;
    let offered = if is_deployed { repository.offered_streams(&rules.program)? } else { Vec::new() };
    let for_nodes =
        offered.iter().map(|(name, _)| name.as_str()).chain([system::MESSAGE, system::JOINED, system::LEFT]);
    let for_nodes = for_nodes.filter_map(|name| rules.program.stream_named(name));
    let wanted =
        Vec::from_iter(rules.outputs.iter().copied().chain(sinks.iter().map(|sink| sink.stream)).chain(for_nodes));
    let plan = Plan::new(rules.program.clone(), &wanted, true);
    let program = &plan.program;
    for number in (0..plan.steps.len()).filter(|&number| plan.steps[number].is_none()) {
        let (statement, name) = (statement_name(&rules, number), program.name(program.statements[number].target));
        say!("note: {statement} feeds no output; `run` prints it with `--emit {name}`, or if network.toml lists it")?;
    }
    let outputs: Vec<_> = rules.outputs.iter().map(|&stream| program.name(stream)).collect();
    let outputs = if outputs.is_empty() { "none".to_owned() } else { outputs.join(", ") };
    Ok(say!("ok: {}; outputs: {outputs}", counted(program.statements.len(), "statement"))?)
}

/// It is no error, as an import may bring types of its own.
fn warn_of_unknown_types(repository: &Repository, program: &Program) {
    let known = || program.printable().map(|(_, name)| name);
    for name in repository.settings.history.keep.keys().filter(|name| known().all(|own| own != *name)) {
        let hint = nearest_name(name, known()).map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
        note!("warning: [history.keep] names `{}`, which the rules have no type or stream for{hint}", harmless(name));
    }
}

/// A table whose columns are declared may be out of reach here, and still serve the deployment.
fn list_tables(mut tables: Tables, sources: &[Source]) -> Result<()> {
    for source in sources {
        let (table, contents) = (source.table(), tables.contents(source));
        let Ok(Contents { rows, notes, .. }) = contents.inspect_err(|error| note!("warning: {}", described(error)))
        else {
            continue;
        };
        let columns: Vec<String> = table.columns.iter().cloned().map(String::from).collect();
        say!("table {}: {}; columns = {columns:?}", harmless(&table.name), counted(rows.len(), "row"))?;
        notes.iter().for_each(|line| note!("{line}"));
        if let Err(refusal) = Version::new(rows) {
            note!("warning: the table `{}`: {refusal}", table.name);
        }
    }
    Ok(())
}
