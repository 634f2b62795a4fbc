//! Events as compressed columns. Those of one shape make a group, in which each node's events follow each other, as
//! they differ little.

use std::sync::Arc;

use pco::data_types::Number;
use pco::standalone::{simple_compress, simple_decompress};
use pco::{ChunkConfig, DeltaSpec};
use serde::{Deserialize, Serialize};
use throng_model::{Column, Root, Row, Value};

use super::event::position;
use super::selection::Sieve;
use super::{Event, Selection, Shape, Shapes};

#[derive(Serialize, Deserialize)]
struct Group<B> {
    shape: Arc<Shape>,
    rows: u32,
    /// The time, the two parts of the root, the time at which it came late, and the sender.
    head: [Packed<B>; 5],
    fields: Vec<Packed<B>>,
}

/// One column.
#[derive(Serialize, Deserialize)]
enum Packed<B> {
    /// Each value with how often it repeats.
    Runs(Vec<(Value, u32)>),
    /// The same, through Zstandard.
    Squeezed(B),
    /// Through Pcodec.
    Ints(B),
    Floats(B),
    /// The same as a column of the head.
    Time,
    Sender,
}

/// It keeps no order.
pub fn encode_page<'a>(events: impl Iterator<Item = &'a Event>) -> Vec<u8> {
    let outline = |event: &Event| event.subject().map_or(0, |id| Value::Text(id).outline());
    let mut keyed: Vec<_> = events.map(|event| (&event.shape, outline(event), event)).collect();
    keyed.sort_unstable_by(|(a_shape, a_id, a), (b_shape, b_id, b)| {
        let shapes = if Arc::ptr_eq(a_shape, b_shape) { std::cmp::Ordering::Equal } else { a_shape.cmp(b_shape) };
        let whole = |event: &Event| (event.subject(), event.root.origin, event.key());
        shapes.then(a_id.cmp(b_id)).then_with(|| whole(a).cmp(&whole(b)))
    });
    let events: Vec<_> = keyed.into_iter().map(|(.., event)| event).collect();
    let groups: Vec<_> =
        events.chunk_by(|a, b| Arc::ptr_eq(&a.shape, &b.shape) || a.shape == b.shape).map(Group::new).collect();
    super::pack::to_bytes(&groups)
}

/// In no order. None if it is damaged.
pub fn decode_page(bytes: &[u8]) -> Option<Vec<Event>> {
    let mut events = Vec::new();
    sift(bytes, &Sieve::new(&Selection::default()), &mut Shapes::default(), &mut events).map(|()| events)
}

/// Adds the events that the selection covers. Only the columns that settle that are unpacked if there are none.
pub(super) fn sift(bytes: &[u8], sieve: &Sieve, shapes: &mut Shapes, events: &mut Vec<Event>) -> Option<()> {
    for Group { shape, rows, head, fields } in postcard::from_bytes::<Vec<Group<&[u8]>>>(bytes).ok()? {
        let (rows, selection) = (rows as usize, sieve.selection);
        let shape = shapes.get(shape.kind.as_bytes(), shape.names.iter().map(String::as_bytes), shape.is_sent);
        let unpack = |packed: &Packed<&[u8]>| match packed {
            Packed::Time => head[0].unpack(rows),
            Packed::Sender => head[4].unpack(rows),
            _ => packed.unpack(rows),
        };
        let (times, mut columns) = (unpack(&head[0])?, vec![None; shape.names.len()]);
        let mut wanted: Vec<_> = (0..rows).filter(|&row| selection.times.contains(&int(&times, row))).collect();
        if !selection.regions.is_empty() && !wanted.is_empty() {
            let Some((lat, lon)) = shape.position else { continue };
            let (lats, lons) = (unpack(fields.get(lat)?)?, unpack(fields.get(lon)?)?);
            wanted.retain(|&row| position(&lats.get(row), &lons.get(row)).is_some_and(|at| sieve.holds(at)));
            (columns[lat], columns[lon]) = (Some(lats), Some(lons));
        }
        // A node that gets about has a few events in most pages.
        if let Some((id, field)) = selection.id.as_ref().zip(shape.id).filter(|_| !wanted.is_empty()) {
            let ids = unpack(fields.get(field)?)?;
            wanted.retain(|&row| !matches!(ids.get(row), Value::Text(other) if other != *id));
            columns[field] = Some(ids);
        }
        if wanted.is_empty() {
            continue;
        }
        let columns =
            columns.into_iter().enumerate().map(|(field, known)| known.or_else(|| unpack(fields.get(field)?)));
        let columns: Vec<Column> = columns.collect::<Option<_>>()?;
        let [origins, sequences, late, senders] = [&head[1], &head[2], &head[3], &head[4]].map(unpack);
        let (origins, sequences, late, senders) = (origins?, sequences?, late?, senders?);
        let event = |row| Event {
            at: int(&times, row),
            root: Root { origin: int(&origins, row) as u64, sequence: int(&sequences, row) as u64 },
            late_at: if let Value::Int(at) = late.get(row) { Some(at) } else { None },
            sender: if let Value::Text(sender) = senders.get(row) { sender } else { Default::default() },
            shape: shape.clone(),
            values: Row::new(columns.iter().map(|column| column.get(row))),
        };
        events.extend(wanted.into_iter().map(event).filter(|event| selection.is_about(event)));
    }
    Some(())
}

impl Group<Vec<u8>> {
    fn new(events: &[&Event]) -> Self {
        let column = |value: &dyn Fn(&Event) -> Value| Vec::from_iter(events.iter().map(|event| value(event)));
        let (times, senders) = (column(&|it| Value::Int(it.at)), column(&|it| Value::Text(it.sender.clone())));
        let head = [
            Packed::new(&times),
            Packed::runs(&column(&|it| Value::Int(it.root.origin as i64))),
            Packed::new(&column(&|it| Value::Int(it.root.sequence as i64))),
            Packed::new(&column(&|it| it.late_at.map_or(Value::Null, Value::Int))),
            Packed::runs(&senders),
        ];
        let fields = (0..events[0].values.len()).map(|field| match column(&|it| it.values[field].clone()) {
            values if values == times => Packed::Time,
            values if values == senders => Packed::Sender,
            values => Packed::new(&values),
        });
        Group { shape: events[0].shape.clone(), rows: events.len() as u32, head, fields: fields.collect() }
    }
}

impl Packed<Vec<u8>> {
    fn new(values: &[Value]) -> Self {
        let int = |value: &Value| if let Value::Int(n) = *value { Some(n) } else { None };
        let float = |value: &Value| if let Value::Float(x) = *value { Some(x) } else { None };
        let ints = || compress(values.iter().map(int)).map(Packed::Ints);
        let numbers = || ints().or_else(|| compress(values.iter().map(float)).map(Packed::Floats));
        (values.len() >= FEWEST_NUMBERS).then(numbers).flatten().unwrap_or_else(|| Packed::runs(values))
    }

    fn runs(values: &[Value]) -> Self {
        // Values that are equal as keys may differ in the sign of a zero.
        let is_same =
            |a: &Value, b: &Value| matches!(a, Value::Null | Value::Bool(_) | Value::Int(_) | Value::Text(_)) && a == b;
        let runs: Vec<_> = values.chunk_by(is_same).map(|run| (run[0].clone(), run.len() as u32)).collect();
        let plain = super::pack::to_bytes(&runs);
        let squeezed = (plain.len() >= FEWEST_BYTES).then(|| zstd::bulk::compress(&plain, LEVEL).ok()).flatten();
        squeezed.map_or(Packed::Runs(runs), Packed::Squeezed)
    }
}

impl Packed<&[u8]> {
    fn unpack(&self, rows: usize) -> Option<Column> {
        let expand = |runs: &[(Value, u32)]| match runs {
            _ if runs.iter().map(|(_, count)| *count as usize).sum::<usize>() != rows => None,
            [(Value::Null, _)] => Some(Column::Nulls(rows)),
            _ => {
                let mut values = Vec::with_capacity(rows);
                runs.iter().for_each(|(value, count)| values.resize(values.len() + *count as usize, value.clone()));
                Some(Column::Values(values))
            }
        };
        match self {
            Packed::Runs(runs) => expand(runs),
            Packed::Squeezed(bytes) => {
                let length = zstd::zstd_safe::get_frame_content_size(bytes).ok()??;
                let plain = zstd::bulk::decompress(bytes, usize::try_from(length).ok()?).ok()?;
                expand(&postcard::from_bytes::<Vec<_>>(&plain).ok()?)
            }
            Packed::Ints(bytes) => simple_decompress(bytes).ok().filter(|all| all.len() == rows).map(Column::Ints),
            Packed::Floats(bytes) => simple_decompress(bytes).ok().filter(|all| all.len() == rows).map(Column::Floats),
            Packed::Time | Packed::Sender => None,
        }
    }
}

/// None unless all are there.
fn compress<T: Number>(numbers: impl Iterator<Item = Option<T>>) -> Option<Vec<u8>> {
    let config = ChunkConfig::default().with_compression_level(PCO_LEVEL).with_delta_spec(DeltaSpec::Auto);
    simple_compress(&numbers.collect::<Option<Vec<_>>>()?, &config).ok()
}

#[inline]
fn int(column: &Column, row: usize) -> i64 {
    if let Value::Int(n) = column.get(row) { n } else { 0 }
}

/// With less, a codec's header costs more than it saves.
const FEWEST_NUMBERS: usize = 16;
const FEWEST_BYTES: usize = 128;

/// Gateways pack what they log, so speed counts for more than the last bytes.
const LEVEL: i32 = 1;
const PCO_LEVEL: usize = 4;
