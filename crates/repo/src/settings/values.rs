//! Reads single settings, within their bounds.

use std::net::Ipv4Addr;
use std::path::PathBuf;

use bytesize::ByteSize;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use throng_model::time::{format_period, parse_period};

use crate::parameter::spell;

/// In milliseconds.
pub fn period<'de, D: Deserializer<'de>, const MIN: i64, const MAX: i64>(from: D) -> Result<i64, D::Error> {
    let millis = parse_period(&spell(&toml::Value::deserialize(from)?)).map_err(D::Error::custom)?;
    within(millis, MIN, MAX, format_period).map_err(D::Error::custom)
}

/// In bytes.
pub fn size<'de, D: Deserializer<'de>, const MIN: u64, const MAX: u64>(from: D) -> Result<u64, D::Error> {
    let text = spell(&toml::Value::deserialize(from)?);
    let unreadable = |_| D::Error::custom(format!("`{text}` is not a size; write it like 256MB, 10GB or 1GiB"));
    let ByteSize(bytes) = text.trim().parse().map_err(unreadable)?;
    within(bytes, MIN, MAX, |bound| format!("{:.0}", ByteSize(bound).display().si())).map_err(D::Error::custom)
}

pub fn folder<'de, D: Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
    match String::deserialize(from)? {
        text if text.trim().is_empty() => Err(D::Error::custom("name a folder, or leave this out")),
        text if text.contains("://") => Err(D::Error::custom("this is a folder on this host, not a URL")),
        text => Ok(text.into()),
    }
}

pub fn hosts<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let hosts = Vec::<String>::deserialize(from)?;
    match hosts.iter().find(|host| !is_host(host)) {
        Some(host) => Err(D::Error::custom(format!("`{host}` is not a host's name or IPv4 address; give no port"))),
        None if hosts.len() > MAX_HOSTS => Err(D::Error::custom(format!("this may list at most {MAX_HOSTS} hosts"))),
        None => Ok(hosts),
    }
}

fn is_host(text: &str) -> bool {
    match text.chars().all(|c| c.is_ascii_digit() || c == '.') {
        true => text.parse::<Ipv4Addr>().is_ok(),
        false => text.is_ascii() && crate::member_name(text).is_ok(),
    }
}

fn within<T: Ord>(value: T, min: T, max: T, show: impl Fn(T) -> String) -> Result<T, String> {
    match value {
        value if value < min => Err(format!("this must be at least {}", show(min))),
        value if value > max => Err(format!("this may be at most {}", show(max))),
        value => Ok(value),
    }
}

pub const SECOND: i64 = 1_000;
pub const HOUR: i64 = 3_600 * SECOND;
pub const DAY: i64 = 24 * HOUR;

/// The most that the bus takes: every process announces itself to each of them, over and over.
const MAX_HOSTS: usize = 64;
