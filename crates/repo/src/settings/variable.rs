//! Which setting a variable of the environment stands for.

use std::ffi::OsStr;
use std::ops::Range;

use toml::Spanned;
use toml::de::{DeArray, DeValue};

use crate::Error;

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    /// The sections, and last the key. Whether there is such a key is for `Settings` to say.
    pub keys: Vec<String>,
    text: String,
}

impl Variable {
    /// None for a variable that is not a setting.
    pub fn read(name: &OsStr, value: &OsStr) -> Result<Option<Variable>, Error> {
        let name = name.to_string_lossy();
        let refuse = |cause: String| Error::Value { place: name.to_string(), cause };
        let Some(keys) = keys(&name).map_err(refuse)? else { return Ok(None) };
        let text = value.to_str().ok_or_else(|| refuse("its value is not UTF-8".into()))?;
        // Files of variables leave a space or a carriage return behind. Only a parameter could mean it.
        let text = if keys[0] == "parameters" { text } else { text.trim() }.to_owned();
        let variable = Variable { name: name.to_string(), keys, text };
        // Templates leave a variable empty to mean that it is not set.
        let may_be_empty = variable.keys[0] == "parameters" || matches!(variable.shape(), Shape::List);
        Ok((may_be_empty || !variable.text.is_empty()).then_some(variable))
    }

    /// As the file would have it.
    pub fn value(&self, span: Range<usize>) -> Result<DeValue<'_>, Error> {
        let (text, not) = (self.text.as_str(), |what| self.fault(format!("`{}` is not {what}", self.text), None));
        match self.shape() {
            Shape::Text => Ok(DeValue::String(text.into())),
            Shape::Boolean => text.to_lowercase().parse().map(DeValue::Boolean).map_err(|_| not("true or false")),
            Shape::Integer => {
                let value = DeValue::parse(text).ok().map(Spanned::into_inner);
                value.filter(DeValue::is_integer).ok_or_else(|| not("a whole number"))
            }
            Shape::List => {
                let mut list = DeArray::new();
                for item in text.split(',').map(str::trim).filter(|item| !item.is_empty()) {
                    list.push(Spanned::new(span.clone(), DeValue::String(item.into())));
                }
                Ok(DeValue::Array(list))
            }
        }
    }

    pub fn fault(&self, message: String, help: Option<String>) -> Error {
        let cause = help.into_iter().fold(message, |message, help| format!("{message}; {help}"));
        Error::Value { place: self.name.clone(), cause }
    }

    /// For a key that its section lacks.
    pub fn unknown<'a>(&self, known: impl Iterator<Item = &'a str>) -> Error {
        let key = self.keys.last().map_or("", String::as_str);
        let (section, known) = (&self.name[..self.name.len() - key.len()], known.collect::<Vec<_>>());
        let name = |key: &str| format!("{section}{}", key.to_ascii_uppercase());
        let help = match throng_model::nearest_name(key, known.iter().copied()) {
            Some(nearest) => format!("did you mean `{}`?", name(nearest)),
            None => format!("the choices are {}", known.into_iter().map(name).collect::<Vec<_>>().join(", ")),
        };
        self.fault("there is no such setting".into(), Some(help))
    }

    /// The key that cannot stand beside this one.
    pub fn rival(&self) -> Option<&'static str> {
        match self.path()[..] {
            ["tables" | "sinks", _, "file"] => Some("database"),
            ["tables" | "sinks", _, "database"] => Some("file"),
            ["tables", _, "table"] => Some("query"),
            ["tables", _, "query"] => Some("table"),
            ["sources" | "sinks", _, "password_env"] => Some("password_file"),
            ["sources" | "sinks", _, "password_file"] => Some("password_env"),
            ["databases" | "sources" | "sinks", _, "url"] => Some("url_env"),
            ["databases" | "sources" | "sinks", _, "url_env" | "url_file"] => Some("url"),
            _ => None,
        }
    }

    fn shape(&self) -> Shape {
        match self.path()[..] {
            ["networks"] | ["bus", "peers"] | ["tables", _, "columns"] => Shape::List,
            ["downlink", "streams" | "own_streams"] | ["moving", "networks"] => Shape::List,
            ["moving", "max_queries" | "max_graphs"] => Shape::Integer,
            ["bus", "domain"] | ["link", "move_rate" | "max_rate" | "max_connections"] => Shape::Integer,
            ["link", "max_connections_per_host" | "max_handshakes_per_host"] => Shape::Integer,
            ["balancer", "follow_edits"] | ["trackers" | "console", "tls"] => Shape::Boolean,
            ["monitoring", "enabled"] | ["bus", "bridge"] | ["history", "outputs"] => Shape::Boolean,
            ["sources", _, "topics"] => Shape::List,
            ["sinks", _, "batch"] => Shape::Integer,
            ["sinks", _, "retain"] => Shape::Boolean,
            _ => Shape::Text,
        }
    }

    fn path(&self) -> Vec<&str> {
        self.keys.iter().map(String::as_str).collect()
    }
}

enum Shape {
    Text,
    Integer,
    Boolean,
    List,
}

fn keys(name: &str) -> Result<Option<Vec<String>>, String> {
    if name == "THRONG_NETWORKS" {
        return Ok(Some(vec!["networks".into()]));
    }
    let Some((upper, rest)) = name.strip_prefix("THRONG_").and_then(|rest| rest.split_once('_')) else {
        return Ok(None);
    };
    let section = upper.to_ascii_lowercase();
    if !rest.starts_with('_') && describes_a_service(rest) {
        Ok(None)
    } else if let Some(kind) = rest.strip_prefix("KEEP__").filter(|_| upper == "HISTORY") {
        Ok(Some(vec![section, "keep".into(), kind.to_owned()]))
    } else if PLAIN_SECTIONS.contains(&upper) {
        Ok(Some(vec![section, rest.to_ascii_lowercase()]))
    } else if NAMED_SECTIONS.contains(&upper) {
        let parts = rest.strip_prefix('_').and_then(|rest| rest.rsplit_once("__"));
        let Some((entry, key)) = parts.filter(|(entry, key)| !entry.is_empty() && !key.is_empty()) else {
            let form = if upper == "PARAMETERS" { "NETWORK__NAME" } else { "NAME__KEY" };
            return Err(format!("write this as THRONG_{upper}__{form}, with double underscores"));
        };
        let key = if upper == "PARAMETERS" { key.to_owned() } else { key.to_ascii_lowercase() };
        Ok(Some(vec![section, entry.to_owned(), key]))
    } else {
        Ok(None)
    }
}

/// Kubernetes gives every pod these for each service, and one may well be called `throng-balancer` or `throng-bus-0`.
fn describes_a_service(rest: &str) -> bool {
    let words: Vec<_> = rest.split('_').collect();
    (0..words.len()).any(|start| match words[start..] {
        ["SERVICE", "HOST"] | ["SERVICE", "PORT", ..] | ["PORT"] => true,
        ["PORT", number, "TCP" | "UDP" | "SCTP", ..] => number.parse::<u16>().is_ok(),
        _ => false,
    })
}

const PLAIN_SECTIONS: [&str; 10] =
    ["LINK", "TRACKERS", "CONSOLE", "DOWNLINK", "MOVING", "BUS", "STORAGE", "HISTORY", "BALANCER", "MONITORING"];

/// Their entries have users' names.
const NAMED_SECTIONS: [&str; 5] = ["PARAMETERS", "TABLES", "DATABASES", "SINKS", "SOURCES"];
