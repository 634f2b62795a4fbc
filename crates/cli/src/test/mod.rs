//! `throng test`.

mod difference;
mod results;

use std::path::Path;

use anyhow::{Context, Result, bail};
use throng_model::nearest_name;
use throng_repo::{Case, MAX_EXPECTED_BYTES, Repository, Trial};

use crate::args::{Input, Test};
use crate::replay::capture;
use crate::rules::Planned;
use crate::tables::Tables;
use crate::terminal::{counted, described, harmless, say};
use difference::difference;

pub fn test(repository: &Repository, test: &Test) -> Result<()> {
    let cases = chosen(repository.cases(&test.networks)?, &test.names)?;
    if cases.is_empty() {
        let network = if let [only] = &test.networks[..] { only } else { "NETWORK" };
        return Ok(say!(
            "no tests: a case is a folder networks/{network}/tests/NAME with input.jsonl and expected.jsonl"
        )?);
    }
    let (scratch, mut failed) = (tempfile::tempdir()?, 0);
    for case in &cases {
        let mut notes = Vec::new();
        let verdict = judge(repository, case, test.update, scratch.path(), &mut notes).unwrap_or_else(|error| {
            notes.push(described(&error));
            failed += 1;
            "FAILED"
        });
        // A closed pipe must not pass for success.
        let _ = say!("{verdict:7} {}", harmless(&full_name(case)));
        notes.iter().flat_map(|note| note.lines()).for_each(|line| _ = say!("    {}", harmless(line)));
    }
    if failed > 0 {
        bail!("{failed} of {} failed", counted(cases.len(), "test"));
    }
    Ok(say!("{} passed", counted(cases.len(), "test"))?)
}

fn full_name(case: &Case) -> String {
    format!("{}/{}", case.network, case.name)
}

/// Each name must match something.
fn chosen(mut cases: Vec<Case>, names: &[String]) -> Result<Vec<Case>> {
    let spellings = |case: &Case| [case.name.clone(), case.network.clone(), full_name(case)];
    let known: Vec<_> = cases.iter().flat_map(spellings).collect();
    if let Some(name) = names.iter().find(|name| !known.contains(name)) {
        let nearest = nearest_name(name, known.iter().map(String::as_str));
        bail!("there is no test `{name}`{}", nearest.map_or(String::new(), |near| format!("; did you mean `{near}`?")));
    }
    cases.retain(|case| names.is_empty() || spellings(case).iter().any(|name| names.contains(name)));
    Ok(cases)
}

/// Gives the word for a case that did not fail.
fn judge(
    repository: &Repository,
    case: &Case,
    update: bool,
    scratch: &Path,
    notes: &mut Vec<String>,
) -> Result<&'static str> {
    let mut tables = Tables::new(repository);
    let Trial { emit, columns, time_format, input, rules } =
        repository.trial(case, scratch, &mut |table| tables.infer(table))?;
    let columns = columns.map(|columns| columns.parse()).transpose().context("`columns` in test.toml")?;
    let input = Input { input: vec![input], columns, time_format, strict: false, lateness: None, sort_memory: None };
    let planned = Planned::new(rules, &emit, &[], true)?;
    let tables = tables.for_replay(&planned)?;
    notes.extend(tables.iter().flat_map(|table| table.notes.clone()));
    let run = |slices| capture(repository, &planned, &tables, &input, slices, MAX_EXPECTED_BYTES as usize);
    let (lines, summary) = run(None)?;
    notes.extend(summary.findings.iter().map(ToString::to_string));
    let actual = results::read("the results", &String::from_utf8_lossy(&lines))?;
    let (sliced, _) = run(Some(SLICES)).with_context(|| format!("in {SLICES} slices"))?;
    if sliced != lines {
        let found = difference(&actual, &results::read("the results", &String::from_utf8_lossy(&sliced))?);
        bail!("{SLICES} slices give other results than one, which is a fault in Throng\n{}", found.unwrap_or_default());
    }
    let compared = || {
        let file = case.expected()?.context("there is no expected.jsonl; `throng test --update` writes it")?;
        match difference(&results::read(&file.path, &file.text)?, &actual) {
            Some(found) => bail!("the results differ from {}\n{found}", file.path),
            None => Ok(()),
        }
    };
    match compared() {
        Err(_) if update => Ok(case.update(&lines).map(|()| "updated")?),
        other => other.map(|()| "ok"),
    }
}

/// Enough for a border to run through any small input.
const SLICES: usize = 4;
