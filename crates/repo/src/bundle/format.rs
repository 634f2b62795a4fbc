//! A bundle's bytes. Every later release must read what this one writes.
//!
//! ```text
//! throng-bundle VERSION
//! BYTES_OF_PATH BYTES_OF_CONTENT      \
//! PATH                                 | for each entry, in the order of their paths
//! CONTENT                             /
//! HASH                                16 hexadecimal digits, of all that is above
//! ```
//!
//! Each of those ends with a line feed.

use std::hash::Hasher;

use throng_model::StableHasher;

use crate::Error;
use crate::files::Entries;

pub fn encode(entries: &Entries) -> Vec<u8> {
    let mut bytes = format!("{MAGIC}{VERSION}\n").into_bytes();
    for (path, content) in entries {
        bytes.extend(format!("{} {}\n{path}\n", path.len(), content.len()).bytes());
        bytes.extend_from_slice(content);
        bytes.push(b'\n');
    }
    bytes.extend(seal(&bytes).bytes());
    bytes
}

pub fn decode(bytes: &[u8]) -> Result<Entries, Error> {
    let mut rest = bytes;
    let version = line(&mut rest).and_then(|first| first.strip_prefix(MAGIC)?.parse::<u32>().ok());
    match version {
        Some(VERSION) => {}
        Some(newer) if newer > VERSION => {
            return Err(Error::Bundle(format!(
                "has the format {newer}, and this Throng reads those up to {VERSION}; upgrade Throng on this host"
            )));
        }
        _ => return Err(Error::Bundle("does not start as one should".into())),
    }
    let entries = rest.len().checked_sub(SEAL_BYTES).and_then(|length| {
        let (sealed, end) = bytes.split_at(bytes.len() - SEAL_BYTES);
        (end == seal(sealed).as_bytes()).then(|| entries(&rest[..length]))?
    });
    entries.ok_or_else(|| Error::Bundle("is damaged or cut short".into()))
}

pub fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = StableHasher::default();
    hasher.write(bytes);
    hasher.finish()
}

fn seal(bytes: &[u8]) -> String {
    format!("{:016x}\n", hash(bytes))
}

fn entries(mut rest: &[u8]) -> Option<Entries> {
    let mut entries = Entries::new();
    while !rest.is_empty() {
        let (path, content) = line(&mut rest)?.split_once(' ')?;
        let path = str::from_utf8(take(&mut rest, path.parse().ok()?)?).ok()?;
        entries.insert(path.to_owned(), take(&mut rest, content.parse().ok()?)?.into());
    }
    Some(entries)
}

fn line<'a>(rest: &mut &'a [u8]) -> Option<&'a str> {
    let length = rest.iter().position(|&byte| byte == b'\n')?;
    str::from_utf8(take(rest, length)?).ok()
}

fn take<'a>(rest: &mut &'a [u8], length: usize) -> Option<&'a [u8]> {
    let (taken, after) = rest.split_at_checked(length)?;
    *rest = after.strip_prefix(b"\n")?;
    Some(taken)
}

const MAGIC: &str = "throng-bundle ";

/// Goes up when an older release would misread a bundle. Each version has a sample in `tests/recorded/`.
const VERSION: u32 = 1;

const SEAL_BYTES: usize = 17;
