//! Errors and warnings about rules, with their places as an editor needs them.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use throng_epl::{Severity, SourceFile};
use throng_repo::{Error, Rules};
use utoipa::ToSchema;

use crate::Refusal;
use crate::network::within_repository;

#[derive(Serialize, ToSchema)]
pub struct Findings {
    /// Whether there is no error.
    pub ok: bool,
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Serialize, ToSchema)]
pub struct Rejection {
    error: &'static str,
    diagnostics: Vec<Diagnostic>,
}

/// Lines and columns count from 1, the columns in code points. The end is the first place after it.
#[derive(Default, Serialize, ToSchema)]
pub struct Diagnostic {
    /// `error` or `warning`.
    severity: &'static str,
    message: String,
    help: Option<String>,
    file: Option<String>,
    line: Option<usize>,
    column: Option<usize>,
    end_line: Option<usize>,
    end_column: Option<usize>,
}

impl Findings {
    pub fn of(refusal: Refusal) -> Self {
        let placeless = |message| vec![Diagnostic { severity: "error", message, ..Diagnostic::default() }];
        let diagnostics = match refusal {
            Refusal::Repository(Error::Text { files, diagnostics }) => placed(&files, &diagnostics),
            Refusal::Repository(other) => placeless(other.to_string()),
            Refusal::Other(text) => placeless(text),
        };
        Findings { ok: false, diagnostics }
    }

    pub fn reject(self, error: &'static str) -> Response {
        (StatusCode::UNPROCESSABLE_ENTITY, Json(Rejection { error, diagnostics: self.diagnostics })).into_response()
    }

    /// `idle` are the networks that were edited, and are not to run.
    pub fn of_rules(rules: &Rules, idle: &[&str]) -> Self {
        let warn = |name| Diagnostic {
            severity: "warning",
            message: format!("the network `{name}` is not among those that run"),
            ..Diagnostic::default()
        };
        Findings { ok: true, diagnostics: idle.iter().map(warn).chain(placed(&rules.files, &rules.warnings)).collect() }
    }
}

fn placed(files: &[SourceFile], diagnostics: &[throng_epl::Diagnostic]) -> Vec<Diagnostic> {
    let place = |diagnostic: &throng_epl::Diagnostic| {
        let SourceFile { path, text } = &files[diagnostic.span.file];
        let [(line, column), (end_line, end_column)] = [diagnostic.span.start, diagnostic.span.end].map(|offset| {
            let before = &text[..text.floor_char_boundary(offset)];
            (Some(before.matches('\n').count() + 1), before.rsplit('\n').next().map(|line| line.chars().count() + 1))
        });
        let severity = if diagnostic.severity == Severity::Error { "error" } else { "warning" };
        let (message, help, file) =
            (diagnostic.message.clone(), diagnostic.help.clone(), Some(within_repository(path)));
        Diagnostic { severity, message, help, file, line, column, end_line, end_column }
    };
    diagnostics.iter().take(MAX_DIAGNOSTICS).map(place).collect()
}

/// Nobody mends more at once.
const MAX_DIAGNOSTICS: usize = 100;
