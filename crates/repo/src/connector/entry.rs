use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use bytesize::{MB, PB};
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;

use super::Sasl;
use super::source::{FormatName, Start};
use crate::files::fault;
use crate::settings::values::{self, DAY, SECOND};
use crate::{Error, Repository};

macro_rules! entry {
    ($($key:ident $(as $name:literal)?: $ty:ty,)*) => {
        /// The keys of all kinds of sources and sinks. `Section::allow` narrows them to those of one kind.
        #[derive(Clone, Debug, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct Entry {
            $($(#[serde(rename = $name)])? pub(super) $key: Option<Spanned<$ty>>,)*
        }

        impl Entry {
            fn given(&self) -> impl Iterator<Item = (&'static str, Range<usize>)> {
                [$(self.$key.as_ref().map(|value| ([$($name,)? stringify!($key)][0], value.span())),)*].into_iter().flatten()
            }
        }
    };
}

entry! {
    url: String,
    url_env: String,
    url_file: PathBuf,
    username: String,
    password: IgnoredAny,
    password_env: String,
    password_file: PathBuf,
    headers: Names<String>,
    headers_env: Names<String>,
    headers_file: Names<PathBuf>,
    authority: PathBuf,
    certificate: PathBuf,
    key: PathBuf,
    client_id: String,
    sasl: Sasl,

    format: FormatName,
    lateness: Lateness,
    every: Every,
    topics: Vec<Spanned<String>>,
    start: Start,
    kind as "type": String,
    fields: Names<Spanned<String>>,
    items: String,
    time_format: String,
    id: String,

    stream: String,
    file: PathBuf,
    database: String,
    table: String,
    topic: String,
    retain: bool,
    record_key: String,
    batch: i64,
    max_spool: SpoolSize,
}

/// One section, with what it takes to blame a part of it.
#[derive(Clone, Copy)]
pub struct Section<'a> {
    pub repository: &'a Repository,
    /// `sources` or `sinks`.
    pub kind: &'static str,
    pub name: &'a Spanned<String>,
    pub entry: &'a Entry,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(transparent)]
pub struct Lateness(#[serde(deserialize_with = "values::period::<_, 0, DAY>")] pub i64);

/// Publishers ban those who ask more often than once a second.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(transparent)]
pub struct Every(#[serde(deserialize_with = "values::period::<_, SECOND, DAY>")] pub i64);

/// The lower bound catches a size whose unit was left out.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(transparent)]
pub struct SpoolSize(#[serde(deserialize_with = "values::size::<_, MB, PB>")] pub u64);

type Names<T> = BTreeMap<String, T>;

impl Section<'_> {
    pub fn fault<T>(&self, at: &Spanned<T>, message: impl Into<String>) -> Error {
        fault(&self.repository.settings_file, at.span(), message.into(), None)
    }

    /// Refuses any other key. `what` is the kind, as in "an MQTT source".
    pub fn allow(&self, what: &str, keys: &[&[&str]]) -> Result<(), Error> {
        let keys = keys.concat();
        let Some((key, span)) = self.entry.given().find(|(key, _)| !keys.contains(key)) else { return Ok(()) };
        let help = match throng_model::nearest_name(key, keys.iter().copied()) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => format!("its keys are {}", keys.join(", ")),
        };
        Err(fault(&self.repository.settings_file, span, format!("{what} takes no `{key}`"), Some(help)))
    }

    /// It is a part of the names of a folder and of a member.
    pub fn plain_name(&self) -> Result<String, Error> {
        let (name, is_plain) = (self.name.get_ref(), |c: char| c.is_alphanumeric() || c == '_' || c == '-');
        if (1..=MAX_NAME_BYTES).contains(&name.len()) && name.chars().all(is_plain) {
            return Ok(name.clone());
        }
        let message = format!("a name in [{}] has 1 to {MAX_NAME_BYTES} letters, digits, `_` and `-`", self.kind);
        let help = (self.kind == "sinks").then(|| "`table` may give its table any name".to_owned());
        Err(fault(&self.repository.settings_file, self.name.span(), message, help))
    }

    /// Its messages show neither the value nor its line.
    pub fn refuse_secrets(&self) -> Result<(), Error> {
        let (entry, place) = (self.entry, format!("[{}.{}]", self.kind, self.name.get_ref().escape_debug()));
        let refuse = |span, what: &str| Err(self.repository.settings_file.refuse_at(span, format!("{place}: {what}")));
        let has_login = |url: &&Spanned<String>| {
            let rest = url.get_ref().split_once("://").map_or(url.get_ref().as_str(), |(_, rest)| rest);
            rest.split(['/', '?']).next().is_some_and(|authority| authority.contains('@'))
        };
        let has_authorization = |headers: &&Spanned<Names<_>>| {
            headers.get_ref().keys().any(|name| name.eq_ignore_ascii_case("authorization"))
        };
        if let Some(password) = &entry.password {
            refuse(password.span(), "a password does not belong here; use `password_env` or `password_file`")
        } else if let Some(url) = entry.url.as_ref().filter(has_login) {
            refuse(url.span(), "the URL holds a login; use `username`, with `password_env` or `password_file`")
        } else if let Some(headers) = entry.headers.as_ref().filter(has_authorization) {
            refuse(headers.span(), "`Authorization` does not belong here; put it in `headers_env` or `headers_file`")
        } else {
            Ok(())
        }
    }
}

pub fn value<T: Clone>(key: &Option<Spanned<T>>) -> Option<T> {
    key.as_ref().map(|value| value.get_ref().clone())
}

/// It leaves room for a prefix or a number, in the name of a member and in that of a file.
const MAX_NAME_BYTES: usize = 200;
