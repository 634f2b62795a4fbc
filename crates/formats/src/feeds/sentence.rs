//! Finds the sentence in a line of an NMEA log, and what the logger put around it.

/// A sentence whose checksum, if it has one, is right. It is all printable ASCII.
pub(super) struct Sentence<'a> {
    /// From `$` or `!` up to the checksum.
    pub body: &'a str,
    /// The texts that may be the time of its reception, the likeliest first.
    pub stamps: [&'a str; 3],
    /// The station that its tag block names.
    pub source: Option<&'a str>,
}

impl<'a> Sentence<'a> {
    pub fn find(line: &'a str) -> Result<Self, &'static str> {
        let start = Self::start(line).ok_or("line is not an NMEA sentence")?;
        let (before, rest) = line.split_at(start);
        let (body, after) = match rest.split_once('*') {
            Some((body, end)) => (body, verify(&body[1..], end).ok_or("sentence has a wrong checksum")?),
            None => (rest.trim_end(), ""),
        };
        if body.len() > MAX_SENTENCE_BYTES || !body.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return Err(MALFORMED);
        }
        let (leading, blocks) = before.split_once('\\').unwrap_or((before, ""));
        let (mut stamp, mut source) = ("", None);
        for block in blocks.split('\\') {
            let (tags, end) = block.split_once('*').unwrap_or((block, ""));
            if !end.is_empty() && verify(tags, end).is_none() {
                return Err("tag block has a wrong checksum");
            }
            for tag in tags.split(',') {
                stamp = tag.strip_prefix("c:").unwrap_or(stamp);
                source = tag.strip_prefix("s:").or(source);
            }
        }
        // Coast guards add several fields, of which the last is the time.
        let trailing = bare(after).rsplit([',', ';']).next().unwrap_or_default();
        Ok(Sentence { body, stamps: [stamp, bare(leading), bare(trailing)], source })
    }

    /// Where `$` or `!` stands before a talker's and a sentence's name.
    fn start(line: &str) -> Option<usize> {
        memchr::memchr2_iter(b'$', b'!', line.as_bytes()).find(|&at| {
            let rest = &line.as_bytes()[at + 1..];
            let name = rest.iter().take_while(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit()).count();
            name >= 4 && rest[0].is_ascii_uppercase() && matches!(rest.get(name), Some(b',' | b'*'))
        })
    }

    /// `RMC` for `$GPRMC`, and nothing for a maker's own sentence, such as Garmin's `$PGRMC`.
    pub fn kind(&self) -> &'a str {
        Some(self.field(0)).filter(|name| name.len() == 6 && !name.starts_with("$P")).map_or("", |name| &name[3..])
    }

    /// Empty where there is none. The name is field 0.
    pub fn field(&self, number: usize) -> &'a str {
        self.body.split(',').nth(number).unwrap_or_default()
    }
}

/// What follows the checksum that begins `end`, if that is the checksum of `text`.
fn verify<'a>(text: &str, end: &'a str) -> Option<&'a str> {
    let (given, after) = end.split_at_checked(2)?;
    (u8::from_str_radix(given, 16).ok()? == text.bytes().fold(0, |sum, byte| sum ^ byte)).then_some(after)
}

fn bare(stamp: &str) -> &str {
    stamp.trim_matches(|c: char| c.is_whitespace() || ",;:|[]()\"-\u{feff}".contains(c))
}

pub(super) const MALFORMED: &str = "sentence is malformed";

/// The standard allows 82, and precise receivers pass that a little.
const MAX_SENTENCE_BYTES: usize = 1024;
