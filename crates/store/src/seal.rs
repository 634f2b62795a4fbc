//! The frame round all that is stored: a mark, the format's version, the length, and a checksum.

/// Why stored bytes cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("it is torn or damaged")]
    Damaged,
    #[error("it has format {0}, which only a later release of Throng reads")]
    Newer(u32),
}

/// The bytes that go before a payload.
pub fn header(payload: &[u8]) -> [u8; HEADER_BYTES] {
    let mut header = [0; HEADER_BYTES];
    header[..4].copy_from_slice(MARK);
    header[4..8].copy_from_slice(&FORMAT.to_le_bytes());
    header[8..16].copy_from_slice(&(payload.len() as u64).to_le_bytes());
    let sum = checksum(&header, payload);
    header[16..].copy_from_slice(&sum);
    header
}

/// The length of the whole frame that begins with these bytes, if they are a header.
pub fn length(bytes: &[u8]) -> Option<u64> {
    let header = bytes.first_chunk::<HEADER_BYTES>().filter(|header| header.starts_with(MARK))?;
    u64::from_le_bytes(*header[8..].first_chunk()?).checked_add(HEADER_BYTES as u64)
}

/// The payload of the frame that `bytes` begin with.
pub fn open(bytes: &[u8]) -> Result<&[u8], Flaw> {
    let frame = length(bytes).and_then(|length| bytes.get(..usize::try_from(length).ok()?)).ok_or(Flaw::Damaged)?;
    let (header, payload) = frame.split_at(HEADER_BYTES);
    match header[4..].first_chunk().map(|format| u32::from_le_bytes(*format)) {
        _ if header[16..] != checksum(header, payload) => Err(Flaw::Damaged),
        Some(format) if format != FORMAT => Err(Flaw::Newer(format)),
        _ => Ok(payload),
    }
}

fn checksum(header: &[u8], payload: &[u8]) -> [u8; 4] {
    let mut sum = crc32fast::Hasher::new();
    sum.update(&header[..16]);
    sum.update(payload);
    sum.finalize().to_le_bytes()
}

pub const HEADER_BYTES: usize = 20;

const MARK: &[u8; 4] = b"THRG";

/// Of the payloads too: logs, plans and checkpoints. The frame itself never changes.
///
/// Every later release must open what this one stores. Payloads are postcard, which has no names: a field or a variant
/// that is added, removed or moved changes the format. A state also goes by the numbers that the planner gives to
/// stages, statements and streams, by the operator that it picks, and by the hashes of keys.
///
/// `tests/stored` opens a recorded data folder of each format. If it fails, users' data would fail too, so never record
/// the folder of a released format again. Instead:
///
/// - Keep the bytes as they are, if you can: a new variant goes last, and what can be rebuilt is `#[serde(skip)]`.
/// - Or raise this number, have `open` accept the older ones and tell its callers which it found, and convert their
///   payloads. Then `cargo test --test stored -- --ignored` records the new folder beside the old ones.
///
/// A new kind of state needs a rule in `tests/stored/repository`. The folder of a format that no release has written yet
/// may be removed and recorded again.
const FORMAT: u32 = 1;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_cut_or_changed_byte_is_noticed() {
        let frame = [&header(b"payload")[..], b"payload"].concat();
        assert_eq!(open(&frame), Ok(&b"payload"[..]));
        for place in 0..frame.len() {
            let mut changed = frame.clone();
            changed[place] ^= 0x10;
            assert_eq!([open(&frame[..place]), open(&changed)], [Err(Flaw::Damaged); 2]);
        }
    }

    #[test]
    fn a_later_format_is_not_taken_for_damage() {
        let mut frame = header(b"");
        frame[4] = 2;
        let sum = checksum(&frame, b"");
        frame[16..].copy_from_slice(&sum);
        assert_eq!(open(&frame), Err(Flaw::Newer(2)));
    }
}
