//! Knows the formats that users may bring and that we do not read, so that the refusal can say what to do.

use memchr::memmem;

use crate::Cause;

pub(crate) fn refuse(head: &[u8]) -> Result<(), Cause> {
    recognize(head).map_or(Ok(()), |(looks_like, advice)| Err(Cause::Foreign { looks_like, advice }))
}

/// What it looks like, and what to do about it.
pub(crate) fn recognize(head: &[u8]) -> Option<(&'static str, &'static str)> {
    let holds = |text: &str| memmem::find(head, text.as_bytes()).is_some();
    let dense: Vec<u8> = head.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    let first_line = head.trim_ascii_start().split(|&byte| byte == b'\n' || byte == b'\r').next().unwrap_or_default();
    let controls = first_line.iter().filter(|&&byte| byte < b' ' && !matches!(byte, b'\t' | 0x1b)).count();
    Some(match head {
        [b'P', b'K', 3, 4, ..] if holds("[Content_Types]") || holds("xl/") || holds("spreadsheet") => {
            ("a spreadsheet (xlsx or ods)", SAVE)
        }
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => (ZIP, UNPACK),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => ("a spreadsheet (xls)", SAVE),
        [b'P', b'A', b'R', b'1', ..] => ("a Parquet file", CONVERT),
        [b'A', b'R', b'R', b'O', b'W', b'1', ..] => ("an Arrow file", CONVERT),
        [b'%', b'P', b'D', b'F', ..] => ("a PDF document", CONVERT),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => ("zstd data", UNPACK),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => ("xz data", UNPACK),
        [b'B', b'Z', b'h', b'1'..=b'9', b'1', ..] => ("bzip2 data", UNPACK),
        [b'7', b'z', 0xbc, 0xaf, ..] => ("a 7z archive", UNPACK),
        [0x1f, 0x8b, ..] => ("gzip data within gzip", UNPACK),
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => ("UTF-32 text", "save it as UTF-8"),
        [b'\n', _, b'\n', 1..=5, b'0'..=b'9', ..] => ("a GTFS Realtime feed (Protocol Buffers)", CONVERT),
        _ if head.starts_with(b"SQLite format") => (SQLITE, CONVERT),
        _ if head.get(257..262) == Some(b"ustar") && head.contains(&0) => ("a tar archive", UNPACK),
        _ if head.starts_with(b"version https://git-lfs") => {
            ("a Git LFS pointer", "fetch the file with `git lfs pull`")
        }
        _ if controls >= 2 && controls * 20 > first_line.len() => ("binary data", CONVERT),
        _ => match dense[..] {
            [b'<', b'?' | b'!', ..] => (XML, CONVERT),
            [b'<', ..] if holds("</") || holds("xmlns") || holds("<fcd-exp") => (XML, CONVERT),
            [b'$', b'G', _, _, _, _, b',', ..] | [b'!', b'A', b'I', b'V', b'D', ..] => ("NMEA sentences", CONVERT),
            _ => return None,
        },
    })
}

pub(crate) const XML: &str = "XML or HTML";
pub(crate) const ZIP: &str = "a zip archive";
pub(crate) const SQLITE: &str = "an SQLite database";

const SAVE: &str = "save it as CSV";
const UNPACK: &str = "unpack it first (gzip is read as it is)";
const CONVERT: &str = "convert it to one of those";
