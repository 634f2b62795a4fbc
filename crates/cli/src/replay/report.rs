//! The file of `run --report`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use throng_console::Report;

use super::Job;
use super::destination::Destination;
use super::input::refuse_to_overwrite;
use crate::rules::Planned;
use crate::terminal::note;

pub struct ReportFile<'a> {
    pub report: Report<'a>,
    pub file: Destination,
    path: &'a Path,
    inputs: &'a [PathBuf],
}

impl<'a> ReportFile<'a> {
    /// It opens the file at once, so that a bad path does not cost a whole replay.
    pub fn new(job: &Job<'a>, planned: &'a Planned) -> Result<Option<Self>> {
        let Some(path) = &job.results.report else { return Ok(None) };
        refuse_to_overwrite("--report", path, job, planned)?;
        let place = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        if job.results.output.as_deref().is_some_and(|output| place(output) == place(path)) {
            bail!("--report and --output name the same file; give each its own");
        }
        let file = Destination::file(path, false).with_context(|| failure(path))?;
        Ok(Some(ReportFile {
            report: Report::new(&planned.plan.program),
            file,
            path,
            inputs: job.files.map_or(&[], |files| &files.input),
        }))
    }

    /// A replay that failed midway, or whose pipe was closed, still leaves a report of what came before.
    pub fn finish(mut self, is_whole: bool) -> Result<()> {
        let mut notes = self.report.omissions();
        notes.iter().for_each(|line| note!("{}: {line}", self.path.display()));
        notes.extend((!is_whole).then(|| "The replay failed or was cut short, so results are missing.".to_owned()));
        let name = |path: &PathBuf| match path.file_name().unwrap_or(path.as_os_str()).to_string_lossy() {
            name if name == "-" => "standard input".to_owned(),
            name => name.into_owned(),
        };
        let mut title: Vec<_> = self.inputs.iter().take(MAX_NAMED).map(name).collect();
        title.extend((self.inputs.len() > MAX_NAMED).then(|| format!("and {} more", self.inputs.len() - MAX_NAMED)));
        title.extend(self.inputs.is_empty().then(|| "stored events".to_owned()));
        let written = self.report.write(&mut self.file, &title.join(", "), &notes);
        written.and_then(|()| self.file.commit()).with_context(|| failure(self.path))
    }
}

fn failure(path: &Path) -> String {
    format!("cannot write the report {}", path.display())
}

/// Of the inputs, in the title, which has one line.
const MAX_NAMED: usize = 3;
