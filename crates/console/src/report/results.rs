//! The results. When they are too many, the stream that takes the most room keeps every second one, so that a flood of
//! one stream does not push out the rare events of another.

use std::collections::BTreeMap;
use std::io::{self, Write};

use throng_epl::StreamId;
use throng_formats::write_event;
use throng_model::{Field, Row, Schema, Time, Type, Value};

pub struct Results {
    streams: BTreeMap<StreamId, Sample>,
    events: u64,
    bytes: usize,
    max_bytes: usize,
}

#[derive(Default)]
struct Sample {
    name: String,
    kept: Vec<Kept>,
    /// One event in 2 to this power is kept.
    halvings: u32,
    events: u64,
    bytes: usize,
}

struct Kept {
    /// Among all results, and among those of its stream, from 1.
    place: u64,
    number: u64,
    line: Box<[u8]>,
    /// When its stream next sent an empty list. A cluster must leave the map then, even if that event is not kept.
    ends: Option<Time>,
    is_cut: bool,
}

impl Results {
    pub fn new(max_bytes: usize) -> Self {
        Results { streams: BTreeMap::new(), events: 0, bytes: 0, max_bytes }
    }

    pub fn add(&mut self, stream: StreamId, schema: &Schema, at: Time, row: &[Value]) {
        let sample =
            self.streams.entry(stream).or_insert_with(|| Sample { name: schema.name.clone(), ..Sample::default() });
        self.events += 1;
        sample.events += 1;
        if sample.events.trailing_zeros() >= sample.halvings {
            let (line, is_cut) = line(schema, at, row);
            if line.len() <= self.max_bytes / MIN_RESULTS {
                let kept = Kept { place: self.events, number: sample.events, line: line.into(), ends: None, is_cut };
                sample.bytes += kept.weight();
                self.bytes += kept.weight();
                sample.kept.push(kept);
            }
        }
        if let Some(last) = sample.kept.last_mut()
            && row.iter().any(|value| matches!(value, Value::Row(list) if list.is_empty()))
        {
            last.ends.get_or_insert(at);
        }
        while self.bytes > self.max_bytes
            && let Some(largest) = self.streams.values_mut().max_by_key(|sample| sample.bytes)
        {
            self.bytes -= largest.halve();
        }
    }

    pub fn events(&self) -> u64 {
        self.events
    }

    pub fn omissions(&self) -> impl Iterator<Item = String> {
        self.streams.values().flat_map(|Sample { name, kept, events, .. }| {
            let (count, cut) = (kept.len(), kept.iter().filter(|kept| kept.is_cut).count());
            let sampled =
                ((count as u64) < *events).then(|| format!("The list has {count} of {events} {name} events."));
            let cut = (cut > 0).then(|| format!("In {cut} {name} events, a list stops at {MAX_MEMBERS} members."));
            sampled.into_iter().chain(cut)
        })
    }

    /// As `[[RESULT, ENDS], …]`, in the order in which they came.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let mut all: Vec<_> = self.streams.values().flat_map(|sample| &sample.kept).collect();
        all.sort_unstable_by_key(|kept| kept.place);
        out.write_all(b"[")?;
        for (place, Kept { line, ends, .. }) in all.into_iter().enumerate() {
            out.write_all(if place == 0 { b"[" } else { b",[" })?;
            out.write_all(line)?;
            write!(out, ",{}]", serde_json::Value::from(*ends))?;
        }
        out.write_all(b"]")
    }
}

impl Sample {
    /// Gives the bytes that it has freed.
    fn halve(&mut self) -> usize {
        self.halvings += 1;
        let mut freed = 0;
        for event in std::mem::take(&mut self.kept) {
            if event.number.trailing_zeros() >= self.halvings {
                self.kept.push(event);
                continue;
            }
            freed += event.weight();
            if let Some(before) = self.kept.last_mut() {
                before.ends = before.ends.or(event.ends);
            }
        }
        self.bytes -= freed;
        freed
    }
}

impl Kept {
    fn weight(&self) -> usize {
        self.line.len() + size_of::<Kept>()
    }
}

/// As `run` prints it, and whether a list in it was cut short.
fn line(schema: &Schema, at: Time, row: &[Value]) -> (Vec<u8>, bool) {
    let (mut line, mut is_cut) = (Vec::new(), false);
    let shorten = |(value, field): (&Value, &Field)| match (value, &field.ty) {
        (Value::Row(members), Type::Array(_)) if members.len() > MAX_MEMBERS => {
            is_cut = true;
            Value::Row(Row::new(members[..MAX_MEMBERS].iter().cloned()))
        }
        _ => value.clone(),
    };
    let row: Vec<_> = row.iter().zip(&schema.fields).map(shorten).collect();
    write_event(&mut line, schema, at, &row);
    (line, is_cut)
}

/// More clusters than this cannot be told apart on one map. The largest come first.
const MAX_MEMBERS: usize = 2_000;

/// A result so large that not even this many of it would fit is left out.
const MIN_RESULTS: usize = 8;

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn list(length: usize) -> [Value; 1] {
        [Value::Row(Row::new(vec![Value::Int(7); length]))]
    }

    fn schema(name: &str) -> Schema {
        Schema::new(name, [("list", Type::Array(Box::new(Type::Int)))])
    }

    fn written(results: &Results) -> Vec<serde_json::Value> {
        let mut text = Vec::new();
        results.write(&mut text).unwrap();
        assert!(text.len() <= results.max_bytes);
        serde_json::from_slice(&text).unwrap()
    }

    #[test]
    fn a_flood_is_thinned_and_a_rare_stream_is_not() {
        let mut results = Results::new(10_000);
        for at in 1..=10_000 {
            results.add(0, &schema("Flood"), at, &list(3));
            if at % 1_000 == 1 {
                results.add(1, &schema("Rare"), at, &list(1));
            }
        }
        let all = written(&results);
        assert!(all.is_sorted_by_key(|kept| kept[0]["at"].as_i64()));
        assert_eq!(all.iter().filter(|kept| kept[0]["type"] == "Rare").count(), 10);
        let flood = format!("The list has {} of 10000 Flood events.", all.len() - 10);
        assert_eq!(results.omissions().collect::<Vec<_>>(), [flood]);
        assert!(all.len() > 40);
    }

    #[test]
    fn a_list_ends_when_it_did_though_the_empty_one_is_not_kept() {
        let mut results = Results::new(10_000);
        (1..=1_000).for_each(|at| results.add(0, &schema("Some"), at, &list(usize::from(at != 51 && at != 901))));
        let ends: Vec<_> = written(&results).iter().filter_map(|kept| kept[1].as_i64()).collect();
        assert_eq!(ends, [51, 901]);
    }

    #[test]
    fn a_long_list_is_cut_and_a_huge_result_is_left_out() {
        let mut results = Results::new(100_000);
        results.add(0, &schema("Long"), 1, &list(5_000));
        results.add(1, &Schema::new("Huge", [("text", Type::String)]), 2, &["x".repeat(50_000).as_str().into()]);
        assert_eq!(written(&results), [json!([{"type": "Long", "at": 1, "event": {"list": vec![7; 2_000]}}, null])]);
        let omissions: Vec<_> = results.omissions().collect();
        assert_eq!(omissions, ["In 1 Long events, a list stops at 2000 members.", "The list has 0 of 1 Huge events."]);
    }
}
