//! From the options that choose rules to a plan.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use globset::Glob;
use throng_engine::Plan;
use throng_epl::{Program, StreamId};
use throng_model::nearest_name;
use throng_repo::{Repository, Rules};

use crate::args::{Choice, Planning};
use crate::tables::Tables;
use crate::terminal::show_diagnostics;

pub struct Planned {
    pub rules: Rules,
    pub plan: Arc<Plan>,
    pub emitted: Vec<StreamId>,
}

/// Prints the warnings.
pub fn load(tables: &mut Tables, choice: &Choice) -> Result<Rules> {
    let Choice { networks, files, set, tables: given } = choice;
    let rules = tables.rules(&throng_repo::Choice {
        networks: networks.clone(),
        files: files.clone(),
        set: set.clone(),
        tables: given.iter().map(|(name, file)| (name.clone(), file.into())).collect(),
        ..Default::default()
    })?;
    show_diagnostics(&rules.files, &rules.warnings);
    let is_read = |name: &str| rules.tables.iter().any(|(_, table)| table.name.starts_with(name));
    if let Some((name, _)) = given.iter().find(|(name, _)| !is_read(name)) {
        bail!("--table: no rule reads a table `{name}`");
    }
    Ok(rules)
}

pub fn plan(repository: &Repository, planning: &Planning) -> Result<Planned> {
    Planned::new(load(&mut Tables::new(repository), &planning.choice)?, &planning.emit, &[], !planning.no_optimize)
}

impl Planned {
    /// The streams that are `stored` are made too, but not printed.
    pub fn new(rules: Rules, emit: &[String], stored: &[StreamId], optimize: bool) -> Result<Self> {
        if let Some(cause) = emit.iter().find_map(|name| rules.why_missing(name)) {
            bail!("--emit: {cause}");
        }
        let emitted = match emit {
            [] => rules.outputs.clone(),
            globs => streams_matching(&rules.program, globs).context("--emit")?,
        };
        if emitted.is_empty() {
            bail!(
                "these rules insert into no stream, so there is nothing to print; `--emit TYPE` prints the input itself"
            );
        }
        let plan = Arc::new(Plan::new(rules.program.clone(), &[&emitted, stored].concat(), optimize));
        Ok(Planned { rules, plan, emitted })
    }
}

/// `Name (file:line)`.
pub fn statement_name(rules: &Rules, number: usize) -> String {
    let statement = &rules.program.statements[number];
    format!("{} ({})", rules.program.name(statement.target), statement.span.place(&rules.files))
}

/// Each glob must match something.
pub fn streams_matching(program: &Program, globs: &[String]) -> Result<Vec<StreamId>> {
    let (mut streams, names) = (Vec::new(), || program.printable().map(|(_, name)| name));
    for glob in globs {
        let matcher = Glob::new(glob)?.compile_matcher();
        let before = streams.len();
        streams.extend(program.printable().filter(|(_, name)| matcher.is_match(name)).map(|(stream, _)| stream));
        match nearest_name(glob, names()) {
            _ if streams.len() > before => {}
            Some(nearest) => bail!("no stream matches `{glob}`; did you mean `{nearest}`?"),
            None => {
                bail!("no stream matches `{glob}`; the streams are {}", names().collect::<Vec<_>>().join(", "))
            }
        }
    }
    streams.sort_unstable();
    streams.dedup();
    Ok(streams)
}
