//! The frames beyond events and their verdicts: lists of gateways, interests, messages and receipts.

use super::bytes::Reader;
use super::frame::{Frame, Kind, framed};
use super::{EncodedEvent, WireError};
use crate::limits::{MAX_ATTACHMENTS, MAX_INTERESTS, MAX_NAME_BYTES, MESSAGE_WINDOW};
use crate::{Attachment, Fingerprint, Interests, Letter, Receipt};

impl Frame {
    /// It takes the first entries that the protocol can carry.
    pub fn encode_gateways(list: &[Attachment], moves: bool) -> Vec<u8> {
        let fitting = list.iter().filter(|entry| (1..=MAX_NAME_BYTES).contains(&entry.address.len()));
        let fitting = Vec::from_iter(fitting.take(MAX_ATTACHMENTS));
        framed(Kind::Gateways, |writer| {
            writer.0.push(moves.into());
            writer.uint(fitting.len() as u64);
            for Attachment { address, fingerprint } in fitting {
                writer.bytes(address.as_bytes());
                writer.0.extend(fingerprint.0);
            }
        })
    }

    /// `kind` says whether they are asked for or granted.
    pub fn encode_interests(kind: Kind, Interests { groups, streams }: &Interests) -> Result<Vec<u8>, WireError> {
        let mut outcome = Ok(());
        let frame = framed(kind, |writer| {
            outcome = writer.names(groups, MAX_INTERESTS, GROUP).and(writer.names(streams, MAX_INTERESTS, STREAM));
        });
        outcome.map(|()| frame)
    }

    pub fn encode_message(letter: &Letter) -> Vec<u8> {
        framed(Kind::Message, |writer| {
            writer.uint(letter.number);
            writer.int(letter.expires);
            writer.bytes(&letter.event.0);
        })
    }

    pub fn encode_receipts(receipts: &[Receipt]) -> Vec<u8> {
        let frame = |receipts: &[Receipt]| {
            framed(Kind::Receipts, |writer| {
                writer.uint(receipts.len() as u64);
                for receipt in receipts {
                    writer.uint(receipt.number);
                    writer.0.push(receipt.taken.into());
                }
            })
        };
        receipts.chunks(MESSAGE_WINDOW).flat_map(frame).collect()
    }
}

impl Interests {
    /// Whether the protocol can carry them.
    pub fn check(&self) -> Result<(), WireError> {
        Frame::encode_interests(Kind::Interests, self).map(drop)
    }
}

pub(super) fn attachments(reader: &mut Reader<'_>) -> Result<Vec<Attachment>, WireError> {
    reader.list(MAX_ATTACHMENTS, |reader| {
        Ok(Attachment { address: reader.name("a gateway's address")?, fingerprint: Fingerprint(reader.fixed()?) })
    })
}

pub(super) fn interests(reader: &mut Reader<'_>) -> Result<Interests, WireError> {
    let mut names = |what| reader.list(MAX_INTERESTS, |reader| reader.name(what));
    Ok(Interests { groups: names(GROUP)?, streams: names(STREAM)? })
}

pub(super) fn letter(reader: &mut Reader<'_>) -> Result<Letter, WireError> {
    Ok(Letter { number: reader.uint()?, expires: reader.int()?, event: EncodedEvent::from_bytes(reader.bytes()?)? })
}

pub(super) fn receipts(reader: &mut Reader<'_>) -> Result<Vec<Receipt>, WireError> {
    reader.list(MESSAGE_WINDOW, |reader| Ok(Receipt { number: reader.uint()?, taken: reader.byte()? != 0 }))
}

const GROUP: &str = "a group's name";
const STREAM: &str = "a stream's name";

#[cfg(test)]
mod tests {
    use super::super::frame::tests::split;
    use super::*;
    use crate::wire::Upward;
    use crate::{Downward, Event, Value};

    /// Clients in the field depend on these bytes. They are the example in `docs/link.md`.
    #[test]
    fn the_bytes_of_version_1_never_change() {
        let interests = Interests { groups: vec!["crew".into()], streams: Vec::new() };
        let bytes = b"\x06\x00\x07\x01\x04crew\x00";
        assert_eq!(Frame::encode_interests(Kind::Interests, &interests).unwrap(), bytes);
        assert_eq!(split(bytes)[0].upward(), Ok(Upward::Interests(interests.clone())));
        assert_eq!(split(b"\x07\x00\x07\x01\x04crew\x00")[0].downward(), Ok(Downward::Granted(interests)));

        let fields = vec![("body".into(), Value::Text("hi".into()))];
        let event = EncodedEvent::new(&Event { kind: "MNMessage".into(), time: 1000, fields }).unwrap();
        let letter = Letter { number: 300, expires: 2000, event };
        let bytes = b"\x08\x00\x1b\xac\x02\xa0\x1f\x16\x09MNMessage\xd0\x0f\x01\x04body\x05\x02hi";
        assert_eq!(Frame::encode_message(&letter), bytes);
        assert_eq!(split(bytes)[0].downward(), Ok(Downward::Message(letter)));

        let (receipts, bytes) = (vec![Receipt { number: 300, taken: true }], b"\x09\x00\x04\x01\xac\x02\x01");
        assert_eq!(Frame::encode_receipts(&receipts), bytes);
        assert_eq!(split(bytes)[0].upward(), Ok(Upward::Receipts(receipts)));

        let list = vec![Attachment { address: "b:4747".into(), fingerprint: Fingerprint([0xee; 32]) }];
        let bytes = [&b"\x05\x00\x29\x01\x01\x06b:4747"[..], &[0xee; 32]].concat();
        assert_eq!(Frame::encode_gateways(&list, true), bytes);
        assert_eq!(split(&bytes)[0].downward(), Ok(Downward::Gateways { list, moves: true }));
    }
}
