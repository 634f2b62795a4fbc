use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use triomphe::ThinArc;

use crate::Geometry;

/// One field of an event. Cloning never allocates.
///
/// Equality, order and hash are those of keys: null equals null and sorts first, NaN equals NaN, and 0.0 equals -0.0.
/// The order of the variants is the discriminant of `Value` in `idl/throng.idl`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Text),
    /// An array's elements, or a nested event's fields. The static type tells which.
    Row(Row),
    Geometry(Geometry),
}

/// A string that needs no allocation up to 16 bytes, which covers most ids.
pub type Text = lean_string::LeanString;

/// The fields of an event in schema order, shared by all who hold it.
#[derive(Clone)]
pub struct Row(ThinArc<(), Value>);

impl Value {
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    /// Whether a condition holds: null does not.
    #[inline]
    pub fn is_true(&self) -> bool {
        matches!(self, Value::Bool(true))
    }

    #[inline]
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Value::Float(x) => Some(x),
            Value::Int(n) => Some(n as f64),
            _ => None,
        }
    }

    /// The same as to assign it. To move a value whole, just after its parts were stored, would stall the processor.
    #[inline(always)]
    pub fn put(&mut self, value: Value) {
        match (self, value) {
            (Value::Float(own), Value::Float(x)) => *own = x,
            (Value::Int(own), Value::Int(n)) => *own = n,
            (this @ Value::Null, Value::Float(x)) => *this = Value::Float(x),
            (this, value) => *this = value,
        }
    }

    /// Likewise for a copy.
    #[inline(always)]
    pub fn set(&mut self, value: &Value) {
        match (self, value) {
            (Value::Text(own), Value::Text(text)) => own.clone_from(text),
            (Value::Float(own), Value::Float(x)) => *own = *x,
            (Value::Int(own), Value::Int(n)) => *own = *n,
            (this @ Value::Null, Value::Float(x)) => *this = Value::Float(*x),
            (this, value) => *this = value.clone(),
        }
    }

    /// Roughly the bytes that it takes, in memory or on the wire.
    #[inline]
    pub fn weight(&self) -> usize {
        let held = match self {
            Value::Text(text) => text.len(),
            Value::Row(row) => row.weight(),
            Value::Geometry(geometry) => geometry.weight(),
            _ => 0,
        };
        size_of::<Value>() + held
    }

    /// Of two values of one type, or null, the lesser never has the greater outline. Whole numbers keep theirs apart.
    #[inline]
    pub fn outline(&self) -> u64 {
        match self {
            Value::Int(n) => n.cast_unsigned() ^ 1 << 63,
            Value::Float(x) => {
                let bits = canonical(*x).to_bits();
                if bits >> 63 == 0 { bits | 1 << 63 } else { !bits }
            }
            Value::Text(text) => {
                text.bytes().zip((0..8).rev()).map(|(byte, place)| u64::from(byte) << (8 * place)).sum()
            }
            _ => 0,
        }
    }

    fn equals_otherwise(&self, other: &Self) -> bool {
        match (self, other) {
            (Value::Row(a), Value::Row(b)) => a == b,
            (Value::Null, other) | (other, Value::Null) => other.is_null(),
            _ => self.cmp(other).is_eq(),
        }
    }

    fn hash_otherwise<H: Hasher>(&self, state: &mut H) {
        match self {
            Value::Null => state.write_u64(u64::MAX),
            Value::Bool(b) => state.write_u64(u64::from(*b)),
            Value::Float(x) => state.write_u64(canonical(*x).to_bits()),
            Value::Row(row) => row.iter().for_each(|value| value.hash(state)),
            Value::Geometry(geometry) => geometry.hash(state),
            Value::Int(_) | Value::Text(_) => self.hash(state),
        }
    }

    fn variant(&self) -> u8 {
        match self {
            Value::Null => 0,
            Value::Bool(_) => 1,
            Value::Int(_) => 2,
            Value::Float(_) => 3,
            Value::Text(_) => 4,
            Value::Row(_) => 5,
            Value::Geometry(_) => 6,
        }
    }
}

impl From<&str> for Value {
    #[inline]
    fn from(text: &str) -> Self {
        Value::Text(text.into())
    }
}

impl PartialEq for Value {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Value::Text(a), Value::Text(b)) => are_same(a.as_bytes(), b.as_bytes()),
            (Value::Int(a), Value::Int(b)) => a == b,
            _ => self.equals_otherwise(other),
        }
    }
}

/// Ids are too short for `memcmp` to pay.
#[inline(always)]
fn are_same(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len()
        && match a.len() {
            4..8 => (a.first_chunk::<4>(), a.last_chunk::<4>()) == (b.first_chunk(), b.last_chunk()),
            8..=16 => (a.first_chunk::<8>(), a.last_chunk::<8>()) == (b.first_chunk(), b.last_chunk()),
            _ => a == b,
        }
}

impl Eq for Value {}

impl PartialOrd for Value {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Value {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Value::Bool(a), Value::Bool(b)) => a.cmp(b),
            (Value::Int(a), Value::Int(b)) => a.cmp(b),
            (Value::Float(a), Value::Float(b)) => canonical(*a).total_cmp(&canonical(*b)),
            (Value::Text(a), Value::Text(b)) => a.as_bytes().cmp(b.as_bytes()),
            (Value::Row(a), Value::Row(b)) => a[..].cmp(&b[..]),
            (Value::Geometry(a), Value::Geometry(b)) => a.cmp(b),
            _ => self.variant().cmp(&other.variant()),
        }
    }
}

/// Writes only bytes and fixed-width integers, so that [`StableHasher`] gives one result on every host.
impl Hash for Value {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Value::Text(text) => state.write(text.as_bytes()),
            Value::Int(n) => state.write_u64(*n as u64),
            _ => self.hash_otherwise(state),
        }
    }

    /// As the default does, but that is not inlined.
    #[inline(always)]
    fn hash_slice<H: Hasher>(values: &[Self], state: &mut H) {
        for value in values {
            value.hash(state);
        }
    }
}

#[inline]
fn canonical(x: f64) -> f64 {
    if x.is_nan() { f64::NAN } else { x + 0.0 }
}

impl Row {
    #[inline]
    pub fn new<I: IntoIterator<Item = Value, IntoIter: ExactSizeIterator>>(values: I) -> Self {
        Row(ThinArc::from_header_and_iter((), values.into_iter()))
    }

    /// A row whose fields `put` fills in, in the memory of a `spare` one if nobody else holds that.
    #[inline(always)]
    pub fn reusing(spare: Option<Row>, fields: usize, mut put: impl FnMut(usize, &mut Value)) -> Self {
        let is_free = |row: &Row| row.len() == fields && ThinArc::strong_count(&row.0) == 1;
        let mut row = spare.filter(is_free).unwrap_or_else(|| Row::new((0..fields).map(|_| Value::Null)));
        row.change(|own| own.iter_mut().enumerate().for_each(|(field, place)| put(field, place)));
        row
    }

    #[inline(never)]
    fn weight(&self) -> usize {
        self.iter().map(Value::weight).sum()
    }

    /// Changes its fields: in place, if nobody else holds it.
    #[inline]
    pub fn change(&mut self, change: impl FnOnce(&mut [Value])) {
        if ThinArc::strong_count(&self.0) > 1 {
            *self = Row::new(self.iter().cloned());
        }
        self.0.with_arc_mut(|arc| change(triomphe::Arc::get_mut(arc).expect("nobody else holds it").slice_mut()));
    }
}

impl Deref for Row {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        &self.0.slice
    }
}

impl PartialEq for Row {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr() == other.0.ptr() || self[..] == other[..]
    }
}

impl Eq for Row {}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self[..].fmt(f)
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self[..].serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Row {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::<Value>::deserialize(deserializer).map(Row::new)
    }
}

/// A hash that is the same in every process and release, for whatever decides where an event goes.
#[derive(Default)]
pub struct StableHasher(u64);

impl Hasher for StableHasher {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0 = xxhash_rust::xxh3::xxh3_64_with_seed(bytes, self.0);
    }

    #[inline]
    fn write_u64(&mut self, n: u64) {
        self.write(&n.to_le_bytes());
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

// Windows hold millions of these.
const _: () = assert!(size_of::<Value>() <= 16);

#[cfg(test)]
mod tests {
    use super::*;

    fn stable(value: &Value) -> u64 {
        let mut hasher = StableHasher::default();
        value.hash(&mut hasher);
        hasher.finish()
    }

    #[test]
    fn equal_keys_hash_alike() {
        for (a, b) in [(0.0, -0.0), (f64::NAN, -f64::NAN)] {
            assert_eq!(Value::Float(a), Value::Float(b));
            assert_eq!(stable(&Value::Float(a)), stable(&Value::Float(b)));
        }
    }

    #[test]
    fn texts_are_equal_only_if_every_byte_is() {
        for length in 0..20 {
            let text = |odd| Value::Text((0..length).map(|place| if place == odd { 'b' } else { 'a' }).collect());
            assert_eq!(text(length), text(length));
            (0..length).for_each(|odd| assert_ne!(text(odd), text(length)));
        }
    }

    #[test]
    fn outlines_keep_the_order() {
        let ints = [i64::MIN, -1, 0, 1, i64::MAX].map(Value::Int);
        let floats = [f64::NEG_INFINITY, -1.5, -0.0, 0.0, 1e-300, f64::INFINITY, -f64::NAN].map(Value::Float);
        let texts = ["", "a", "a\0", "abcdefgh", "abcdefghi", "b", "é"].map(Value::from);
        for values in [&ints[..], &floats, &texts] {
            let values = [&[Value::Null], values].concat();
            assert!(values.is_sorted() && values.iter().map(Value::outline).is_sorted(), "{values:?}");
        }
        assert_eq!(floats[2].outline(), floats[3].outline());
    }

    #[test]
    fn null_sorts_first_and_text_by_bytes() {
        let mut values = vec![Value::from("n10"), Value::from("é"), Value::Null, Value::from("n9"), Value::from("Z")];
        values.sort();
        assert_eq!(values, [Value::Null, "Z".into(), "n10".into(), "n9".into(), "é".into()]);
    }
}
