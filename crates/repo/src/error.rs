use std::io;
use std::ops::Range;
use std::path::PathBuf;

use throng_epl::{Diagnostic, SourceFile};
use throng_model::nearest_name;

use crate::files::{Source, fault};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("the folder `{}` is not a configuration repository: it has no throng.toml; `throng init DIR` writes one", .0.display())]
    NotARepository(PathBuf),
    #[error("{} exists already, and nothing was written; choose an empty folder", .0.display())]
    Occupied(PathBuf),
    #[error("{}: {what}", path.display())]
    File { path: PathBuf, what: String },
    /// `place` is an option.
    #[error("{place}: there is no {what} `{name}`{hint}")]
    Unknown { place: String, what: &'static str, name: String, hint: String },
    /// `place` is an option, or a variable of the environment.
    #[error("{place}: {cause}")]
    Value { place: String, cause: String },
    #[error("the table `{name}`: {cause}")]
    Table { name: String, cause: String },
    #[error("the bundle of rules {0}")]
    Bundle(String),
    /// Faults in rules or in TOML, each with its span.
    #[error("{}", diagnostics.iter().map(|d| d.render(files, false)).collect::<Vec<_>>().join("\n\n"))]
    Text { files: Vec<SourceFile>, diagnostics: Vec<Diagnostic> },
}

impl Error {
    pub(crate) fn unknown<'a>(
        place: &str,
        what: &'static str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let mut known: Vec<_> = known.into_iter().collect();
        known.sort_unstable();
        known.dedup();
        let hint = match nearest_name(name, known.iter().copied()) {
            Some(nearest) => format!("; did you mean `{nearest}`?"),
            None if known.is_empty() => String::new(),
            None => format!("; the choices are {}", known.join(", ")),
        };
        Error::Unknown { place: place.to_owned(), what, name: name.to_owned(), hint }
    }

    /// Moves an unknown name to where a file has it.
    pub(crate) fn at(self, file: &impl Source, range: Range<usize>) -> Self {
        let Error::Unknown { what, name, hint, .. } = self else { return self };
        fault(file, range, format!("there is no {what} `{name}`"), hint.strip_prefix("; ").map(str::to_owned))
    }
}
