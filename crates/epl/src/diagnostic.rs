use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use throng_model::nearest_name;

use crate::ast::Name;

/// A fault in a rule, or a likely one, with the text that it concerns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub span: Span,
    pub help: Option<String>,
    /// Present if the marked text is a name that nothing declares.
    pub unknown: Option<Unknown>,
}

/// The kind of thing that an undeclared name should have been.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unknown {
    /// Anything that `from` can read.
    Stream,
    Context,
    Variable,
    /// Anything that has a value in an expression.
    Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFile {
    /// As the user should see it.
    pub path: String,
    pub text: String,
}

/// An index into the list of source files that are checked together.
pub type FileId = usize;

/// A range of bytes in one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub file: FileId,
    pub start: usize,
    pub end: usize,
}

impl Diagnostic {
    pub fn error(span: Span, message: impl Into<String>) -> Self {
        Diagnostic { severity: Severity::Error, message: message.into(), span, help: None, unknown: None }
    }

    pub(crate) fn warning(span: Span, message: impl Into<String>) -> Self {
        Diagnostic { severity: Severity::Warning, ..Diagnostic::error(span, message) }
    }

    pub(crate) fn unknown<'a>(kind: Unknown, name: &Name, known: impl IntoIterator<Item = &'a str>) -> Self {
        let what = match kind {
            Unknown::Stream => "stream",
            Unknown::Context => "context",
            Unknown::Variable => "variable",
            Unknown::Value => "name",
        };
        let error = Diagnostic::error(name.span, format!("unknown {what} `{}`", name.text));
        Diagnostic { unknown: Some(kind), ..error.with_choices(&name.text, known) }
    }

    /// For a part of EPL that Throng does not run: it is refused by name, never ignored.
    pub(crate) fn unsupported(span: Span, what: &str) -> Self {
        Diagnostic::error(span, format!("{what} is not supported"))
    }

    pub(crate) fn unnamed_results(span: Span) -> Self {
        Diagnostic::error(span, "this statement's results have no name")
            .with_help("put `insert into SomeName` before `select`")
    }

    pub fn with_help(self, help: impl Into<String>) -> Self {
        Diagnostic { help: Some(help.into()), ..self }
    }

    /// Suggests the nearest known name, or else lists them. Names with a space are made up for inner streams and fields.
    pub(crate) fn with_choices<'a>(self, wanted: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let mut known: Vec<_> = known.into_iter().filter(|name| !name.contains(' ')).collect();
        if let Some(nearest) = nearest_name(wanted, known.iter().copied()) {
            return self.with_help(format!("did you mean `{nearest}`?"));
        }
        known.sort_unstable();
        known.dedup();
        match known.len() {
            1..=MAX_LISTED_NAMES => self.with_help(format!("the choices here are {}", known.join(", "))),
            _ => self,
        }
    }

    pub fn render(&self, files: &[SourceFile], colour: bool) -> String {
        let file = &files[self.span.file];
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let marked = AnnotationKind::Primary.span(self.span.start..self.span.end);
        let mut group =
            level.primary_title(&self.message).element(Snippet::source(&file.text).path(&file.path).annotation(marked));
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(help));
        }
        if colour { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }
}

impl Span {
    pub(crate) fn to(self, last: Span) -> Span {
        Span { end: last.end, ..self }
    }

    /// `path:line`.
    pub fn place(self, files: &[SourceFile]) -> String {
        let file = &files[self.file];
        format!("{}:{}", file.path, file.text[..self.start].matches('\n').count() + 1)
    }
}

/// A longer list would bury the error.
const MAX_LISTED_NAMES: usize = 24;
