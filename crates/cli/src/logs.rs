//! What a process writes on standard error: lines for people, or JSON for a collector.

use std::fmt;
use std::io;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde_json::{Map, Value};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{JsonFields, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields, layer};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

struct Json;

impl Format {
    /// For the rest of this process's life.
    pub fn choose(self) {
        FORMAT.get_or_init(|| self);
    }

    pub fn chosen() -> Self {
        FORMAT.get().copied().unwrap_or_default()
    }
}

/// Begins a role's log.
pub fn start() -> Result<()> {
    let level = match std::env::var(LEVEL_VARIABLE) {
        Ok(level) if !level.is_empty() => level.parse().context(LEVEL_VARIABLE)?,
        _ => LevelFilter::INFO,
    };
    let lines = layer().with_writer(io::stderr).log_internal_errors(false);
    let lines = match Format::chosen() {
        Format::Text => lines.with_target(false).boxed(),
        Format::Json => lines.event_format(Json).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("throng", level)).init();
    Ok(())
}

/// Puts this name on each line of JSON, whichever thread writes it.
pub fn sign(member: &str) {
    MEMBER.get_or_init(|| member.to_owned());
}

/// A message for people as a line in the chosen format. Its first word tells how grave it is.
pub fn line(message: String) -> String {
    if Format::chosen() == Format::Text {
        return message + "\n";
    }
    let graded = [("error: ", Level::ERROR), ("warning: ", Level::WARN)];
    let graded = graded.into_iter().find_map(|(word, level)| Some((message.strip_prefix(word)?, level)));
    let (message, level) = graded.unwrap_or((&message, Level::INFO));
    record(level, Map::from_iter([("message".into(), message.trim().into())]))
}

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Json {
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let mut fields = String::new();
        JsonFields::new().format_fields(Writer::new(&mut fields), event)?;
        writer.write_str(&record(*event.metadata().level(), serde_json::from_str(&fields).map_err(|_| fmt::Error)?))
    }
}

fn record(level: Level, mut fields: Map<String, Value>) -> String {
    fields.insert("time".into(), format!("{:.6}", jiff::Timestamp::now()).into());
    fields.insert("level".into(), level.as_str().to_ascii_lowercase().into());
    fields.extend(MEMBER.get().map(|member| ("member".into(), member.as_str().into())));
    format!("{}\n", Value::Object(fields))
}

static FORMAT: OnceLock<Format> = OnceLock::new();
static MEMBER: OnceLock<String> = OnceLock::new();

/// One of error, warn, info and debug.
pub const LEVEL_VARIABLE: &str = "THRONG_LOG";

pub const FORMAT_VARIABLE: &str = "THRONG_LOG_FORMAT";
