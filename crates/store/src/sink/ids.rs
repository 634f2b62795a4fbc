use std::collections::HashMap;
use std::hash::Hasher;

use throng_model::{StableHasher, Time, Value};

/// Gives the events of one stream the ids under which they are stored: the time, a digest of the content, and a count
/// of the equal events before it at that time.
///
/// The order key would not do. It holds a row's place in its file and the numbers of statements, so two files would
/// give different events one id, and an edit to another rule would give one event two.
pub(super) struct Ids {
    stream: String,
    instant: Time,
    seen: HashMap<u64, u64>,
}

impl Ids {
    pub fn new(stream: &str) -> Self {
        Ids { stream: stream.to_owned(), instant: Time::MIN, seen: HashMap::new() }
    }

    /// Events must come in order.
    pub fn next(&mut self, at: Time, row: &[Value]) -> String {
        if self.instant != at {
            (self.instant, self.seen) = (at, HashMap::new());
        }
        let mut hasher = StableHasher::default();
        hasher.write(self.stream.as_bytes());
        digest(row, &mut hasher);
        let digest = hasher.finish();
        let count = self.seen.entry(digest).and_modify(|count| *count += 1).or_default();
        format!("{at}-{digest:016x}-{count}")
    }
}

/// Unlike the hash of a key, it takes in all of a value, and may never change.
fn digest(values: &[Value], hasher: &mut StableHasher) {
    hasher.write_u64(values.len() as u64);
    for value in values {
        match value {
            Value::Null => hasher.write(b"\xff"),
            Value::Bool(b) => hasher.write_u64(u64::from(*b)),
            Value::Int(n) => hasher.write_u64(*n as u64),
            Value::Float(x) => hasher.write_u64(if x.is_nan() { u64::MAX } else { x.to_bits() }),
            Value::Text(text) => hasher.write(text.as_bytes()),
            Value::Row(row) => digest(row, hasher),
            Value::Geometry(shape) => hasher.write(shape.to_string().as_bytes()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Users' databases hold these, so a change here would store every event again.
    #[test]
    fn ids_are_for_ever() {
        let mut ids = Ids::new("Alert");
        let row = ["a".into(), Value::Int(1), Value::Float(0.5), Value::Bool(true), Value::Null];
        assert_eq!(
            [7, 7, 8].map(|at| ids.next(at, &row)),
            ["7-7045503e78477927-0", "7-7045503e78477927-1", "8-7045503e78477927-0"]
        );
    }
}
