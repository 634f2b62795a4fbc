//! Opens the files of `--input`.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use throng_epl::{Program, StreamId};
use throng_formats::{Options, Progress, Reader, Source, Summary};
use throng_model::report::REPORT_TYPE;
use throng_repo::{Repository, Storage};

use super::Job;
use crate::args::Input;
use crate::rules::Planned;
use crate::terminal::{counted, harmless, note};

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
        sort_memory: input.sort_memory.or_else(|| Some(MAX_SORT_MEMORY.min(crate::memory::total()? / MEMORY_SHARES))),
    };
    let source = match Listing::of(input)? {
        None => Source::Stdin,
        Some(Listing { files, passed_over }) => {
            if let Some(first) = passed_over.first() {
                let (count, first) = (counted(passed_over.len(), "name"), harmless(&first.to_string_lossy()));
                note!("note: passed over {count} of hidden files and documentation, from {first}");
            }
            Source::Files(files)
        }
    };
    Ok(Reader::open(source, &program.input_schemas().cloned().collect::<Vec<_>>(), options, progress)?)
}

/// Tells what was skipped or guessed.
pub fn report(summary: &Summary) {
    summary.to_string().lines().for_each(|line| note!("{line}"));
}

/// Fails if `path`, which `flag` names, is a file that the job reads, under any name.
pub fn refuse_to_overwrite(flag: &str, path: &Path, job: &Job, planned: &Planned) -> Result<()> {
    let tables = planned.rules.tables.iter().filter_map(|(_, table)| match &table.storage {
        Storage::File(path) => Some(path.clone()),
        Storage::Database(..) => None,
    });
    refuse_to_replace(flag, path, job.files, &Vec::from_iter(job.planning.choice.files.iter().cloned().chain(tables)))
}

/// Fails if `path`, which `flag` names, is the input or one of the `others` that are read, under any name.
pub fn refuse_to_replace(flag: &str, path: &Path, input: Option<&Input>, others: &[PathBuf]) -> Result<()> {
    let Some(target) = path.metadata().ok().filter(|target| target.is_file()) else { return Ok(()) };
    let inputs = match input.map_or(Ok(Some(Listing::default())), Listing::of)? {
        Some(listing) => listing.files.iter().map(fs::metadata).collect(),
        None => vec![io::stdin().as_fd().try_clone_to_owned().and_then(|stdin| File::from(stdin).metadata())],
    };
    let mut read = inputs.into_iter().chain(others.iter().map(fs::metadata)).flatten();
    if read.any(|file| (file.dev(), file.ino()) == (target.dev(), target.ino())) {
        bail!("{flag} would overwrite the input {}; name another file", harmless(&path.to_string_lossy()));
    }
    Ok(())
}

/// The files that `--input` names, with those of a folder in order of name.
#[derive(Default)]
struct Listing {
    files: Vec<PathBuf>,
    passed_over: Vec<PathBuf>,
}

impl Listing {
    /// None for standard input.
    fn of(Input { input: paths, .. }: &Input) -> Result<Option<Self>> {
        let mut listing = Listing::default();
        for path in paths {
            let known = listing.files.len();
            match path.as_os_str() == "-" {
                true if paths.len() == 1 => return Ok(None),
                true => bail!(
                    "standard input is a stream, and cannot be replayed with files; name it /dev/stdin to have it sorted"
                ),
                false => listing.add(path, 0).with_context(|| harmless(&path.to_string_lossy()))?,
            }
            if listing.files.len() == known {
                bail!("{}: the folder holds no file to read", harmless(&path.to_string_lossy()));
            }
        }
        Ok(Some(listing))
    }

    fn add(&mut self, path: &Path, depth: usize) -> Result<()> {
        if !path.is_dir() {
            self.files.push(path.to_owned());
            return Ok(());
        } else if depth == MAX_FOLDER_DEPTH {
            bail!("its folders nest deeper than the limit of {MAX_FOLDER_DEPTH}, perhaps through a link to itself");
        }
        let list = || fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>();
        let mut entries = list().with_context(|| format!("cannot list {}", harmless(&path.to_string_lossy())))?;
        entries.sort();
        for entry in entries {
            if is_data(&entry) {
                self.add(&entry, depth + 1)?
            } else {
                self.passed_over.push(entry)
            }
            if self.files.len() + self.passed_over.len() > MAX_FILES {
                bail!("holds more than the limit of {MAX_FILES} files");
            }
        }
        Ok(())
    }
}

/// Spark and its kin begin the names of their markers with `_`.
fn is_data(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_aside =
        ["readme", "license", "licence", "thumbs.db", "desktop.ini"].iter().any(|start| name.starts_with(start));
    !(is_aside || name.starts_with(['.', '_']) || name.ends_with(".md"))
}

/// Sorting takes one of these at most, and leaves the others to the rules and to the system.
const MEMORY_SHARES: usize = 4;

/// Unless more is asked for. It holds some sixty million reports.
const MAX_SORT_MEMORY: usize = 4 << 30;

/// Archives by year, month, day and hour need four.
const MAX_FOLDER_DEPTH: usize = 16;

/// A year of a feed that was saved every half minute.
const MAX_FILES: usize = 1 << 20;
