//! Opens the file of `--input`.

use std::sync::Arc;

use anyhow::Result;
use throng_epl::{Program, StreamId};
use throng_formats::{Options, Progress, Reader, Source, Summary};
use throng_model::report::REPORT_TYPE;
use throng_repo::Repository;

use crate::args::Input;
use crate::terminal::note;

/// A table's rows become position reports, unless only other declared types are among the streams that are `read`.
pub fn open(
    repository: &Repository,
    program: &Program,
    read: &[StreamId],
    input: &Input,
    progress: Arc<Progress>,
) -> Result<Reader> {
    let report = program.stream_named(REPORT_TYPE);
    let declared = || read.iter().copied().filter(|&stream| program.streams[stream].declared);
    let options = Options {
        columns: input.columns.clone().unwrap_or_default(),
        time_format: input.time_format.clone(),
        strict: input.strict,
        lateness: input.lateness.unwrap_or(repository.settings.link.lateness),
        table_type: declared().find(|&stream| Some(stream) == report).or(declared().min()).or(report).unwrap_or(0),
    };
    let source = if input.input.as_os_str() == "-" { Source::Stdin } else { Source::File(input.input.clone()) };
    Ok(Reader::open(source, &program.input_schemas().cloned().collect::<Vec<_>>(), options, progress)?)
}

/// Tells what was skipped or guessed.
pub fn report(summary: &Summary) {
    summary.to_string().lines().for_each(|line| note!("{line}"));
}
