use serde::Deserialize;
use throng_epl::Program;
use throng_model::report::REPORT_TYPE;
use throng_model::system;
use toml::Spanned;

use super::Endpoint;
use super::endpoint::Protocol;
use super::entry::{Section, value};
use crate::settings::values::SECOND;
use crate::{Error, Repository};

/// Takes events from another system. Periods are in milliseconds.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub name: String,
    pub endpoint: Endpoint,
    pub inlet: Inlet,
    pub format: Format,
    pub time_format: Option<String>,
    pub lateness: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Inlet {
    Poll { every: i64 },
    Mqtt { topics: Vec<String> },
    Kafka { topics: Vec<String>, from_earliest: bool },
    Lines,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Format {
    Json(Mapping),
    OwnTracks,
    GtfsRealtime,
    /// With the id for a receiver's own fixes.
    Nmea(String),
}

/// How a message in JSON becomes events.
#[derive(Clone, Debug, PartialEq)]
pub struct Mapping {
    pub kind: Option<String>,
    /// A JSON Pointer to the list of events.
    pub items: String,
    pub fields: Vec<(String, Selector)>,
}

/// Where a field's value is found.
#[derive(Clone, Debug, PartialEq)]
pub enum Selector {
    /// A JSON Pointer.
    Pointer(String),
    /// All of it, or one level, counted from 0.
    Topic(Option<usize>),
    Key,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FormatName {
    Json,
    Owntracks,
    GtfsRealtime,
    Nmea,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Start {
    Earliest,
    Latest,
}

impl Repository {
    pub fn sources(&self) -> Result<Vec<Source>, Error> {
        self.source_sections().map(|section| section.source()).collect()
    }

    pub fn source(&self, name: &str) -> Result<Source, Error> {
        let names = self.settings.sources.keys().map(|name| name.get_ref().as_str());
        let section = self.source_sections().find(|section| section.name.get_ref() == name);
        section.ok_or_else(|| Error::unknown("throng.toml", "source", name, names))?.source()
    }

    /// Whether these rules have the types and the fields that the sources name.
    pub fn check_sources(&self, program: &Program) -> Result<(), Error> {
        let schemas = || program.input_schemas().filter(|schema| !system::ALL.contains(&schema.name.as_str()));
        for Section { entry, name, .. } in self.source_sections() {
            let (kind, span) =
                entry.kind.as_ref().map_or((REPORT_TYPE, name.span()), |kind| (kind.get_ref(), kind.span()));
            let Some(schema) = schemas().find(|schema| schema.name == kind) else {
                let unknown = Error::unknown("", "event type", kind, schemas().map(|schema| schema.name.as_str()));
                return Err(unknown.at(&self.settings_file, span));
            };
            let mut fields = entry.fields.iter().flat_map(|fields| fields.get_ref());
            if let Some((field, path)) = fields.find(|(field, _)| *field != "ts" && schema.position(field).is_none()) {
                return Err(
                    Error::unknown("", "field", field, schema.field_names()).at(&self.settings_file, path.span())
                );
            }
        }
        Ok(())
    }
}

impl Section<'_> {
    fn source(&self) -> Result<Source, Error> {
        let (name, entry) = (self.plain_name()?, self.entry);
        let (protocol, endpoint) = self.endpoint()?.ok_or_else(|| self.fault(self.name, "a source needs a `url`"))?;
        let (what, usual_format, keys): (_, _, &[_]) = match protocol {
            Protocol::Http => ("a polled source", FormatName::GtfsRealtime, &["every"]),
            Protocol::Mqtt => ("an MQTT source", FormatName::Json, &["topics"]),
            Protocol::Kafka => ("a Kafka source", FormatName::Json, &["topics", "start"]),
            Protocol::Tcp => ("a TCP source", FormatName::Nmea, &[]),
        };
        let (of, format_keys, format): (_, &[_], _) = match value(&entry.format).unwrap_or(usual_format) {
            FormatName::Json => ("json", &["type", "fields", "items", "time_format"], Format::Json(self.mapping()?)),
            FormatName::Owntracks => ("owntracks", &[], Format::OwnTracks),
            FormatName::GtfsRealtime => ("gtfs-realtime", &[], Format::GtfsRealtime),
            FormatName::Nmea => {
                ("nmea", &["id", "time_format"], Format::Nmea(value(&entry.id).unwrap_or(name.clone())))
            }
        };
        let all = [&protocol.keys()[..], &["format", "lateness"], keys, format_keys];
        self.allow(&format!("{what} of the format {of}"), &all)?;
        let inlet = match protocol {
            Protocol::Http => Inlet::Poll { every: value(&entry.every).map_or(EVERY, |every| every.0) },
            Protocol::Mqtt => Inlet::Mqtt { topics: self.topics(check_filter)? },
            Protocol::Kafka => {
                let from_earliest = value(&entry.start) == Some(Start::Earliest);
                Inlet::Kafka { topics: self.topics(check_kafka_topic)?, from_earliest }
            }
            Protocol::Tcp if format == Format::GtfsRealtime => {
                return Err(self.fault(self.name, "a TCP source reads lines, which GTFS Realtime does not have"));
            }
            Protocol::Tcp => Inlet::Lines,
        };
        let lateness = match (value(&entry.lateness), &inlet, &format) {
            (Some(lateness), ..) => lateness.0,
            (_, Inlet::Poll { every }, _) => every + AGE_IN_A_FEED,
            (.., Format::GtfsRealtime) => AGE_IN_A_FEED,
            _ => LATENESS,
        };
        Ok(Source { name, endpoint, inlet, format, time_format: value(&entry.time_format), lateness })
    }

    fn topics(&self, check: fn(&str) -> Result<(), &'static str>) -> Result<Vec<String>, Error> {
        let topics = value(&self.entry.topics).filter(|topics| (1..=MAX_TOPICS).contains(&topics.len()));
        let topics =
            topics.ok_or_else(|| self.fault(self.name, format!("this source needs 1 to {MAX_TOPICS} `topics`")))?;
        topics.iter().try_for_each(|topic| check(topic.get_ref()).map_err(|why| self.fault(topic, why)))?;
        let mut topics = Vec::from_iter(topics.into_iter().map(Spanned::into_inner));
        topics.sort();
        topics.dedup();
        Ok(topics)
    }

    fn mapping(&self) -> Result<Mapping, Error> {
        let selector = |path: &Spanned<String>| match path.get_ref().as_str() {
            "$key" => Ok(Selector::Key),
            "$topic" => Ok(Selector::Topic(None)),
            text if !text.is_empty() && !text.starts_with('$') => Ok(Selector::Pointer(pointer(text))),
            text => {
                let level = text.strip_prefix("$topic.").and_then(|level| level.parse::<usize>().ok()?.checked_sub(1));
                let forms = "write a path such as `position.lat`, or `$topic`, `$topic.N` with N from 1, or `$key`";
                level.map(|level| Selector::Topic(Some(level))).ok_or_else(|| self.fault(path, forms))
            }
        };
        let fields = self.entry.fields.iter().flat_map(|fields| fields.get_ref());
        let fields = fields.map(|(name, path)| Ok((name.clone(), selector(path)?))).collect::<Result<_, Error>>()?;
        let items = value(&self.entry.items).map_or(String::new(), |path| pointer(&path));
        Ok(Mapping { kind: value(&self.entry.kind), items, fields })
    }
}

/// From a path with dots, unless it is one already.
fn pointer(path: &str) -> String {
    match path.is_empty() || path.starts_with('/') {
        true => path.to_owned(),
        false => path.split('.').map(|step| format!("/{}", step.replace('~', "~0").replace('/', "~1"))).collect(),
    }
}

fn check_filter(filter: &str) -> Result<(), &'static str> {
    let levels: Vec<_> = filter.split('/').collect();
    let is_misplaced = |(place, level): (usize, &&str)| {
        level.contains(['+', '#']) && *level != "+" && (*level != "#" || place + 1 < levels.len())
    };
    match levels.iter().enumerate().any(is_misplaced) {
        true => Err("`+` and `#` each stand for a whole level, and `#` comes last"),
        false if filter.is_empty() || filter.len() > usize::from(u16::MAX) || filter.contains(char::is_control) => {
            Err("a topic has 1 to 65,535 bytes, and no control character")
        }
        false => Ok(()),
    }
}

pub fn check_kafka_topic(topic: &str) -> Result<(), &'static str> {
    match (1..=249).contains(&topic.len()) && topic.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
        true => Ok(()),
        false => Err("a Kafka topic has 1 to 249 ASCII letters, digits, `.`, `_` and `-`"),
    }
}

/// How often most transit feeds are made anew.
const EVERY: i64 = 30 * SECOND;

/// Fixes are commonly up to a minute old when a feed first has them. The rest is for a slow answer.
const AGE_IN_A_FEED: i64 = 90 * SECOND;

/// For what is pushed: devices stamp whole seconds, and a broker stands between.
const LATENESS: i64 = 10 * SECOND;

/// They are asked for in one request. Wildcards cover more.
const MAX_TOPICS: usize = 256;
