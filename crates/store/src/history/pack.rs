//! A pack's file has its pages, then for each of those the nodes that it tells of, and then its table of contents. Each
//! of them is sealed by itself.

use std::fs::File;
use std::hash::Hasher;
use std::hint::black_box;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use throng_model::{Area, StableHasher, Time, Value};

use super::selection::Sieve;
use super::{Event, Selection, Shapes, page};
use crate::log::{Error, at};
use crate::{Flaw, seal};

/// A pack's entry in its shelf's index.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pack {
    pub(super) name: u64,
    pub kind: String,
    /// Late events have packs of their own, as their times lie far apart.
    pub is_late: bool,
    pub first: Time,
    pub last: Time,
    /// When the latest of its events was stored.
    pub stored: Time,
    /// A hash of all that was imported with it.
    pub import: Option<u64>,
    /// It was found to be so, and is merged with no other.
    pub(super) is_damaged: bool,
    pub events: u32,
    /// Roughly the bytes of its events in memory.
    pub(super) weight: u64,
    pub bytes: u64,
    /// Where the table of contents begins.
    contents: u64,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    pages: Vec<Page>,
    subjects: Range<u64>,
}

#[derive(Serialize, Deserialize)]
struct Page {
    bytes: Range<u64>,
    first: Time,
    last: Time,
    /// None if its events have no position.
    area: Option<Area>,
}

/// Deals events out to piles that each make a pack.
#[derive(Default)]
pub struct Packer {
    /// By type: those on time and the late ones, each with its weight.
    piles: HashMap<String, [(Vec<Event>, u64); 2]>,
}

impl Pack {
    /// The events are of one pile.
    pub(super) fn write(folder: &Path, events: &[Event]) -> Result<Pack, Error> {
        let (mut placed, mut placeless) = (Vec::with_capacity(events.len()), Vec::new());
        for event in events {
            match event.position() {
                Some(position) => placed.push((position, event)),
                None => placeless.push(((0.0, 0.0), event)),
            }
        }
        let (mut bytes, mut pages, mut subjects) = (Vec::new(), Vec::new(), Vec::new());
        let mut add = |page: &[Placed]| {
            let events = || page.iter().map(|(_, event)| *event);
            // They lie all over. In tight loops, the waits for memory overlap.
            black_box(events().fold(0, |sum, event| sum ^ event.at ^ event.sender.len() as i64));
            black_box(events().map(|event| event.values.len()).sum::<usize>());
            black_box(events().filter(|event| event.values.last().is_some_and(Value::is_null)).count());
            let mut hashes: Vec<_> = events().filter_map(Event::subject).map(|id| hash(&id)).collect();
            hashes.sort_unstable_by_key(|&hash| u16::from_be_bytes(hash));
            hashes.dedup();
            subjects.push(hashes);
            let ([first, last], area) = (span(events()), Area::around(events().filter_map(Event::position)));
            pages.push(Page { bytes: append(&mut bytes, &page::encode_page(events())), first, last, area });
        };
        divide(&mut placed, &mut add);
        placeless.chunks(PAGE_EVENTS).for_each(add);
        let subjects = append(&mut bytes, &to_bytes(&subjects));
        let contents = append(&mut bytes, &to_bytes(&Contents { pages, subjects })).start;
        let [first, last] = span(events.iter());
        let pack = Pack {
            name: rand::random(),
            kind: events[0].kind().to_owned(),
            is_late: events[0].late_at.is_some(),
            first,
            last,
            stored: events.iter().map(Event::due).fold(last, Time::max),
            import: None,
            is_damaged: false,
            events: events.len() as u32,
            weight: events.iter().map(|event| event.weight() as u64).sum(),
            bytes: bytes.len() as u64,
            contents,
        };
        let path = pack.path(folder);
        let written = File::create(&path).and_then(|mut file| file.write_all(&bytes).and_then(|()| file.sync_all()));
        written.inspect_err(|_| drop(std::fs::remove_file(&path))).map_err(at(&path))?;
        Ok(pack)
    }

    /// Adds the events that the selection covers, in no order. After an error, those of the sound pages are there.
    pub(super) fn read(&self, folder: &Path, selection: &Selection, events: &mut Vec<Event>) -> Result<(), Error> {
        let path = self.path(folder);
        let file = File::open(&path).map_err(at(&path))?;
        let Contents { pages, subjects } = read_part(&file, &path, self.contents..self.bytes, decode)?;
        let id = selection.id.as_deref().map(hash);
        let subjects: Vec<Vec<[u8; 2]>> = id.map_or(Ok(Vec::new()), |_| read_part(&file, &path, subjects, decode))?;
        let (sieve, mut shapes, mut outcome) = (Sieve::new(selection), Shapes::default(), Ok(()));
        for (number, page) in pages.into_iter().enumerate() {
            let has_subject = id.zip(subjects.get(number)).is_none_or(|(id, known)| known.binary_search(&id).is_ok());
            if has_subject && selection.overlaps(page.first, page.last) && sieve.meets(page.area.as_ref()) {
                let sift = |bytes: &[u8]| page::sift(bytes, &sieve, &mut shapes, events);
                outcome = outcome.and(read_part(&file, &path, page.bytes, sift));
            }
        }
        outcome
    }

    /// How much of the largest pack it fills.
    pub(super) fn fullness(&self) -> f64 {
        (f64::from(self.events) / PACK_EVENTS as f64).max(self.weight as f64 / PACK_WEIGHT as f64)
    }

    pub(super) fn path(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{:016x}.pack", self.name))
    }
}

impl Packer {
    /// Gives a pile back when it is full.
    pub fn add(&mut self, event: Event) -> Option<Vec<Event>> {
        if !self.piles.contains_key(event.kind()) {
            self.piles.insert(event.kind().to_owned(), Default::default());
        }
        let pile = &mut self.piles.get_mut(event.kind())?[usize::from(event.late_at.is_some())];
        pile.1 += event.weight() as u64;
        pile.0.push(event);
        (pile.0.len() >= PACK_EVENTS || pile.1 >= PACK_WEIGHT).then(|| std::mem::take(pile).0)
    }

    pub fn rest(self) -> impl Iterator<Item = Vec<Event>> {
        self.piles.into_values().flatten().map(|(events, _)| events).filter(|events| !events.is_empty())
    }
}

type Placed<'a> = ((f64, f64), &'a Event);

/// Halves them across their longer side until each part makes a page.
fn divide(events: &mut [Placed], add: &mut impl FnMut(&[Placed])) {
    let Some(area) = Area::around(events.iter().map(|(position, _)| *position)) else { return };
    if events.len() <= PAGE_EVENTS {
        return add(events);
    }
    let is_tall = area.north - area.south > area.width() * ((area.north + area.south) / 2.0).to_radians().cos();
    let along = |&((lat, lon), _): &Placed| if is_tall { lat } else { area.eastward(lon) };
    let middle = events.len() / 2;
    events.select_nth_unstable_by(middle, |a, b| along(a).total_cmp(&along(b)));
    let (low, high) = events.split_at_mut(middle);
    divide(low, add);
    divide(high, add);
}

fn span<'a>(events: impl Iterator<Item = &'a Event>) -> [Time; 2] {
    events.fold([Time::MAX, Time::MIN], |[first, last], event| [first.min(event.at), last.max(event.at)])
}

fn hash(id: &str) -> [u8; 2] {
    let mut hasher = StableHasher::default();
    hasher.write(id.as_bytes());
    (hasher.finish() as u16).to_be_bytes()
}

fn append(file: &mut Vec<u8>, payload: &[u8]) -> Range<u64> {
    let start = file.len() as u64;
    file.extend(seal::header(payload));
    file.extend(payload);
    start..file.len() as u64
}

fn read_part<T>(file: &File, path: &Path, part: Range<u64>, take: impl FnOnce(&[u8]) -> Option<T>) -> Result<T, Error> {
    let mut bytes = vec![0; part.end.saturating_sub(part.start) as usize];
    match file.read_exact_at(&mut bytes, part.start) {
        Err(cause) if cause.kind() == std::io::ErrorKind::UnexpectedEof => bytes.clear(),
        read => read.map_err(at(path))?,
    }
    let taken = seal::open(&bytes).and_then(|payload| take(payload).ok_or(Flaw::Damaged));
    taken.map_err(|flaw| Error::Unreadable { path: path.to_owned(), offset: part.start, flaw })
}

pub(super) fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("what is stored has only sequences of known length")
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}

/// The type of the clock lines that an imported file begins and ends with, which tell where a replay of it does.
pub const CLOCK: &str = "";

/// A query unpacks whole pages. Smaller ones would compress less well.
const PAGE_EVENTS: usize = if cfg!(test) { 32 } else { 2_048 };

/// Whoever writes a pack, or reads all of it, has it in memory.
const PACK_EVENTS: usize = 64 * PAGE_EVENTS;
const PACK_WEIGHT: u64 = 48 << 20;
