use std::path::{Path, PathBuf};

use bytesize::GB;
use throng_epl::{Program, StreamId};
use toml::Spanned;

use super::endpoint::Protocol;
use super::entry::{Section, value};
use super::source::check_kafka_topic;
use super::{Endpoint, Template};
use crate::{Error, Repository, Storage};

/// Gives a stream to another system.
#[derive(Clone, Debug, PartialEq)]
pub struct Sink {
    pub name: String,
    pub stream: StreamId,
    pub outlet: Outlet,
    /// In bytes.
    pub max_spool: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outlet {
    Table {
        storage: Storage,
        table: String,
    },
    /// A file of JSON lines.
    Lines(PathBuf),
    /// With a `batch`, each request has a list of up to that many events.
    Webhook {
        endpoint: Endpoint,
        batch: Option<usize>,
    },
    Mqtt {
        endpoint: Endpoint,
        topic: Template,
        retain: bool,
    },
    Kafka {
        endpoint: Endpoint,
        topic: String,
        key: Template,
    },
}

impl Repository {
    /// Each sink by name, or why these rules cannot feed it.
    pub fn sinks(&self, program: &Program) -> Vec<(&str, Result<Sink, Error>)> {
        self.sink_sections().map(|section| (section.name.get_ref().as_str(), section.sink(program))).collect()
    }

    pub fn has_sinks(&self) -> bool {
        !self.settings.sinks.is_empty()
    }
}

impl Section<'_> {
    fn sink(&self, program: &Program) -> Result<Sink, Error> {
        let (wanted, file) = (self.stream()?, &self.repository.settings_file);
        let Some((stream, _)) = program.printable().find(|(_, name)| name == wanted.get_ref()) else {
            let unknown = Error::unknown("", "stream", wanted.get_ref(), program.printable().map(|(_, name)| name));
            return Err(unknown.at(file, wanted.span()));
        };
        let (schema, outlet) = (&program.streams[stream].schema, self.outlet()?);
        if let Outlet::Mqtt { topic: template, .. } | Outlet::Kafka { key: template, .. } = &outlet
            && let Some(given) = self.entry.record_key.as_ref().or(self.entry.topic.as_ref())
            && given.get_ref().contains('{')
            && let Some(field) = template.fields().find(|field| schema.position(field).is_none())
        {
            return Err(Error::unknown("", "field", field, schema.field_names()).at(file, given.span()));
        }
        let max_spool = value(&self.entry.max_spool).map_or(MAX_SPOOL, |size| size.0);
        Ok(Sink { name: self.name.get_ref().clone(), stream, outlet, max_spool })
    }

    pub fn outlet(&self) -> Result<Outlet, Error> {
        let (name, entry, _) = (self.plain_name()?, self.entry, self.stream()?);
        let Some((protocol, endpoint)) = self.endpoint()? else { return self.local_outlet(name) };
        let allow = |what, keys| self.allow(what, &[COMMON, &protocol.keys(), keys]);
        let topic = || entry.topic.as_ref().ok_or_else(|| self.fault(self.name, "this sink needs a `topic`"));
        let template = |text: &Spanned<String>| Template::parse(text.get_ref()).map_err(|why| self.fault(text, why));
        match protocol {
            Protocol::Http => {
                allow("a webhook", &["batch"])?;
                let size = |batch: &Spanned<i64>| {
                    let size = usize::try_from(*batch.get_ref()).ok().filter(|size| (1..=MAX_BATCH).contains(size));
                    size.ok_or_else(|| self.fault(batch, format!("this must be from 1 to {MAX_BATCH}")))
                };
                Ok(Outlet::Webhook { endpoint, batch: entry.batch.as_ref().map(size).transpose()? })
            }
            Protocol::Mqtt => {
                allow("an MQTT sink", &["topic", "retain"])?;
                let text = topic()?.get_ref();
                if text.is_empty() || text.contains(['+', '#']) || text.contains(char::is_control) {
                    return Err(self.fault(topic()?, "a topic to publish to is not empty, and has no `+` or `#`"));
                }
                Ok(Outlet::Mqtt { endpoint, topic: template(topic()?)?, retain: value(&entry.retain).unwrap_or(false) })
            }
            Protocol::Kafka => {
                allow("a Kafka sink", &["topic", "record_key"])?;
                let topic = topic()?;
                check_kafka_topic(topic.get_ref()).map_err(|why| self.fault(topic, why))?;
                let key = entry.record_key.as_ref().map(template).transpose()?.unwrap_or_else(|| Template::field("id"));
                Ok(Outlet::Kafka { endpoint, topic: topic.get_ref().clone(), key })
            }
            Protocol::Tcp => Err(self.fault(self.name, "the URL of a sink is for HTTP, MQTT or Kafka")),
        }
    }

    fn local_outlet(&self, name: String) -> Result<Outlet, Error> {
        let (entry, file) = (self.entry, value(&self.entry.file));
        let storage = self.repository.storage(self.name.span(), file.as_deref(), entry.database.as_ref())?;
        let storage = storage.ok_or_else(|| self.fault(self.name, "a sink needs a `file`, a `database` or a `url`"))?;
        match (storage, &entry.file) {
            (Storage::File(path), _) if has_extension(&path, &["jsonl", "ndjson"]) => {
                self.allow("a file of JSON lines", &[COMMON, &["file"]]).map(|()| Outlet::Lines(path))
            }
            (Storage::File(path), Some(file)) if has_extension(&path, OTHER_FORMATS) => {
                Err(self.fault(file, "a sink writes JSON lines, to a file named *.jsonl, or SQLite, as to *.db"))
            }
            (storage, _) => {
                self.allow("a sink to a database", &[COMMON, &["file", "database", "table"]])?;
                Ok(Outlet::Table { storage, table: value(&entry.table).unwrap_or(name) })
            }
        }
    }

    fn stream(&self) -> Result<&Spanned<String>, Error> {
        self.entry.stream.as_ref().ok_or_else(|| self.fault(self.name, "a sink needs a `stream`"))
    }
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

const COMMON: &[&str] = &["stream", "max_spool"];

/// Nobody who names a file so expects SQLite in it.
const OTHER_FORMATS: &[&str] = &["csv", "tsv", "txt", "log", "json", "geojson", "parquet", "gz"];

/// Some ten million reports: a day at a hundred a second.
const MAX_SPOOL: u64 = GB;

/// A few megabytes, which is as much as common servers take in one request.
const MAX_BATCH: usize = 10_000;
