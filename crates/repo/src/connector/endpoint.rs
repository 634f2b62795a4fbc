use std::fmt;
use std::net::Ipv6Addr;
use std::path::PathBuf;

use serde::Deserialize;
use toml::Spanned;

use super::entry::{Section, value};
use crate::Error;

/// How to reach another system, and to be let in.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Endpoint {
    /// For HTTP.
    pub url: Option<Secret>,
    /// For the rest. Only Kafka may have several.
    pub hosts: Vec<Host>,
    /// For HTTP it is always there, and the URL decides.
    pub tls: Option<Tls>,
    pub username: Option<String>,
    pub password: Option<Secret>,
    pub headers: Vec<(String, Secret)>,
    pub client_id: Option<String>,
    pub sasl: Sasl,
}

/// Text that the settings need not hold themselves.
#[derive(Clone, Debug, PartialEq)]
pub enum Secret {
    Plain(String),
    /// The key that names it, and the environment's variable.
    Variable(&'static str, String),
    File(PathBuf),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    /// An IPv6 address has no brackets.
    pub name: String,
    pub port: u16,
}

/// PEM files.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tls {
    /// In place of the system's authorities.
    pub authority: Option<PathBuf>,
    /// Our own certificate, and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Sasl {
    #[default]
    #[serde(rename = "plain", alias = "PLAIN")]
    Plain,
    #[serde(rename = "scram-sha-256", alias = "SCRAM-SHA-256")]
    ScramSha256,
    #[serde(rename = "scram-sha-512", alias = "SCRAM-SHA-512")]
    ScramSha512,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    Http,
    Mqtt,
    Kafka,
    Tcp,
}

impl Protocol {
    /// Those of its endpoint.
    pub fn keys(self) -> Vec<&'static str> {
        let (tls, login) = (["url", "authority", "certificate", "key"], ["username", "password_env", "password_file"]);
        match self {
            Protocol::Http => {
                [&tls[..], &login, &["url_env", "url_file", "headers", "headers_env", "headers_file"]].concat()
            }
            Protocol::Mqtt => [&tls[..], &login, &["client_id"]].concat(),
            Protocol::Kafka => [&tls[..], &login, &["client_id", "sasl"]].concat(),
            Protocol::Tcp => tls.into(),
        }
    }
}

impl Section<'_> {
    /// None if it has no URL.
    pub fn endpoint(&self) -> Result<Option<(Protocol, Endpoint)>, Error> {
        let entry = self.entry;
        let hidden = self.secret("url_env", &entry.url_env, &entry.url_file)?;
        let (protocol, url, hosts, is_encrypted) = match (&entry.url, hidden) {
            (None, None) => return Ok(None),
            (Some(url), Some(_)) => return Err(self.fault(url, "give one of `url`, `url_env` and `url_file`")),
            (None, hidden) => (Protocol::Http, hidden, Vec::new(), true),
            (Some(url), None) => match self.scheme(url)? {
                (Protocol::Http, ..) => (Protocol::Http, Some(Secret::Plain(url.get_ref().clone())), Vec::new(), true),
                (protocol, is_encrypted, port) => (protocol, None, self.hosts(url, protocol, port)?, is_encrypted),
            },
        };
        let password = self.secret("password_env", &entry.password_env, &entry.password_file)?;
        if entry.username.is_none() && (password.is_some() || entry.sasl.is_some()) {
            return Err(self.fault(self.name, "a login needs a `username`"));
        }
        let (username, client_id, sasl) = (value(&entry.username), value(&entry.client_id), value(&entry.sasl));
        let (tls, headers, sasl) = (self.tls(is_encrypted)?, self.headers(), sasl.unwrap_or_default());
        Ok(Some((protocol, Endpoint { url, hosts, tls, username, password, headers, client_id, sasl })))
    }

    fn scheme(&self, url: &Spanned<String>) -> Result<Meaning, Error> {
        let Some((given, _)) = url.get_ref().split_once("://") else {
            return Err(self.fault(url, "a URL begins with its scheme, as in mqtt://HOST or https://HOST/PATH"));
        };
        let known = SCHEMES.iter().find(|(scheme, _)| given.eq_ignore_ascii_case(scheme));
        known.map(|(_, meaning)| *meaning).ok_or_else(|| {
            let unknown = Error::unknown("", "scheme", given, SCHEMES.iter().map(|(scheme, _)| *scheme));
            unknown.at(&self.repository.settings_file, url.span())
        })
    }

    fn hosts(&self, url: &Spanned<String>, protocol: Protocol, port: Option<u16>) -> Result<Vec<Host>, Error> {
        let list = url.get_ref().split_once("://").map_or("", |(_, rest)| rest.trim_end_matches('/'));
        let hosts: Option<Vec<_>> = list.split(',').map(|host| Host::parse(host.trim(), port)).collect();
        hosts.filter(|hosts| hosts.len() == 1 || protocol == Protocol::Kafka).ok_or_else(|| {
            let form = match protocol {
                Protocol::Kafka => "HOST or HOST:PORT, or several with commas between them",
                Protocol::Tcp => "HOST:PORT",
                _ => "HOST or HOST:PORT",
            };
            self.fault(url, format!("after its scheme, this URL has just {form}"))
        })
    }

    fn tls(&self, is_encrypted: bool) -> Result<Option<Tls>, Error> {
        let files = [&self.entry.authority, &self.entry.certificate, &self.entry.key];
        if let Some(file) = files.into_iter().flatten().next().filter(|_| !is_encrypted) {
            return Err(self.fault(file, "this is for TLS, which takes the scheme mqtts, kafkas or tcps"));
        } else if let [_, None, Some(key)] = files {
            return Err(self.fault(key, "a `key` needs its `certificate`"));
        }
        let [authority, certificate, key] = files.map(|file| value(file).map(|file| self.repository.path(&file)));
        let identity = certificate.map(|certificate| (certificate.clone(), key.unwrap_or(certificate)));
        Ok(is_encrypted.then_some(Tls { authority, identity }))
    }

    fn headers(&self) -> Vec<(String, Secret)> {
        let plain = value(&self.entry.headers).into_iter().flatten().map(|(name, text)| (name, Secret::Plain(text)));
        let variables = value(&self.entry.headers_env).into_iter().flatten();
        let files = value(&self.entry.headers_file).into_iter().flatten();
        plain
            .chain(variables.map(|(name, variable)| (name, Secret::Variable("headers_env", variable))))
            .chain(files.map(|(name, file)| (name, Secret::File(self.repository.path(&file)))))
            .collect()
    }

    fn secret(
        &self,
        key: &'static str,
        variable: &Option<Spanned<String>>,
        file: &Option<Spanned<PathBuf>>,
    ) -> Result<Option<Secret>, Error> {
        match (value(variable), file) {
            (Some(_), Some(file)) => Err(self.fault(file, format!("give this or `{key}`, not both"))),
            (None, Some(file)) => Ok(Some(Secret::File(self.repository.path(file.get_ref())))),
            (variable, None) => Ok(variable.map(|variable| Secret::Variable(key, variable))),
        }
    }
}

impl Host {
    fn parse(text: &str, usual_port: Option<u16>) -> Option<Host> {
        let (name, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((name, port)) => (name, port.parse().ok().filter(|&port| port > 0)?),
            None => (text, usual_port?),
        };
        let name = match name.strip_prefix('[') {
            Some(address) => address.strip_suffix(']').filter(|address| address.parse::<Ipv6Addr>().is_ok())?,
            None => Some(name).filter(|name| name.is_ascii() && crate::member_name(name).is_ok())?,
        };
        Some(Host { name: name.to_owned(), port })
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Host { name, port } = self;
        if name.contains(':') { write!(f, "[{name}]:{port}") } else { write!(f, "{name}:{port}") }
    }
}

/// With whether it is encrypted, and the port that may be left out.
type Meaning = (Protocol, bool, Option<u16>);

const SCHEMES: [(&str, Meaning); 8] = [
    ("http", (Protocol::Http, false, None)),
    ("https", (Protocol::Http, true, None)),
    ("mqtt", (Protocol::Mqtt, false, Some(1883))),
    ("mqtts", (Protocol::Mqtt, true, Some(8883))),
    ("kafka", (Protocol::Kafka, false, Some(9092))),
    ("kafkas", (Protocol::Kafka, true, Some(9093))),
    ("tcp", (Protocol::Tcp, false, None)),
    ("tcps", (Protocol::Tcp, true, None)),
];
