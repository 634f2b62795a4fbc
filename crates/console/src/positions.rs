//! Where each mobile node last was, and how it came there.

use std::collections::VecDeque;
use std::hint::black_box;
use std::sync::Arc;

use foldhash::HashMap;
use throng_epl::{Program, StreamId};
use throng_model::report::REPORT_TYPE;
use throng_model::{Row, Schema, Text, Time, Value};

#[derive(Default)]
pub struct Positions {
    /// In no order. Every question is a scan, so they lie side by side.
    pub all: Vec<Position>,
    places: HashMap<Text, usize>,
    /// Reports of nodes that it had no room for.
    pub dropped: u64,
}

pub struct Position {
    pub id: Text,
    pub at: Time,
    pub lat: f64,
    pub lon: f64,
    pub schema: Arc<Schema>,
    pub report: Row,
    /// Earlier positions, oldest first, in `UNITS` of latitude and longitude.
    trail: VecDeque<[i32; 2]>,
}

/// The stream of position reports, and the places of its `id`, `lat` and `lon`.
pub fn reports(program: &Program) -> Option<(StreamId, [usize; 3])> {
    let stream = program.stream_named(REPORT_TYPE)?;
    let [id, lat, lon] = ["id", "lat", "lon"].map(|field| program.streams[stream].schema.position(field));
    Some((stream, [id?, lat?, lon?]))
}

impl Positions {
    /// Reports must come in order of time. `fields` are the places of `id`, `lat` and `lon`.
    pub fn take(&mut self, schema: &Arc<Schema>, fields: [usize; 3], at: Time, report: &Row) {
        let [Value::Text(id), lat, lon] = fields.map(|place| &report[place]) else { return };
        if let Some(place) = lat.as_f64().zip(lon.as_f64()) {
            self.put(id.clone(), place, schema, at, report);
        }
    }

    /// Reads a little of these nodes, so that the waits for memory overlap.
    pub fn foresee<'i>(&self, ids: impl Iterator<Item = &'i Text>) {
        let places = Vec::from_iter(ids.filter_map(|id| self.places.get(id).copied()));
        let known = || places.iter().map(|&place| &self.all[place]);
        black_box(known().map(|node| node.id.len() + node.trail.len() + node.at as usize % 2).sum::<usize>());
        black_box(
            known().map(|node| node.report.len() + usize::from(node.trail.back() == Some(&[0; 2]))).sum::<usize>(),
        );
    }

    /// The same as `take`, where the caller has found the id and the place.
    pub fn put(&mut self, id: Text, (lat, lon): (f64, f64), schema: &Arc<Schema>, at: Time, report: &Row) {
        // A rule may insert what no gateway would take.
        if !throng_model::geo::on_globe(lat, lon) {
            return;
        }
        let (schema, report, trail) = (schema.clone(), report.clone(), VecDeque::new());
        let new = Position { id: id.clone(), at, lat, lon, schema, report, trail };
        match self.places.get(&id) {
            Some(&place) => self.all[place].move_to(new),
            None if self.all.len() < MAX_NODES => {
                self.places.insert(id, self.all.len());
                self.all.push(new);
            }
            None => self.dropped += 1,
        }
    }

    pub fn get(&self, id: &str) -> Option<&Position> {
        self.places.get(id).map(|&place| &self.all[place])
    }

    pub fn forget_before(&mut self, time: Time) {
        for place in (0..self.all.len()).rev() {
            if self.all[place].at < time {
                self.remove(place);
            }
        }
    }

    pub fn forget(&mut self, id: &str) {
        self.places.get(id).copied().into_iter().for_each(|place| self.remove(place));
    }

    fn remove(&mut self, place: usize) {
        self.places.remove(&self.all.swap_remove(place).id);
        self.places.extend(self.all.get(place).map(|moved| (moved.id.clone(), place)));
    }
}

impl Position {
    /// Latitudes and longitudes, oldest first.
    pub fn trail(&self) -> Vec<[f64; 2]> {
        self.trail.iter().map(|earlier| earlier.map(|units| f64::from(units) / UNITS)).collect()
    }

    fn move_to(&mut self, new: Position) {
        let mut trail = std::mem::take(&mut self.trail);
        if (self.lat, self.lon) != (new.lat, new.lon) {
            trail.drain(..trail.len().saturating_sub(TRAIL_LENGTH - 1));
            trail.push_back([self.lat, self.lon].map(|degrees| (degrees * UNITS).round() as i32));
        }
        *self = Position { trail, ..new };
    }
}

/// Each takes some 500 bytes.
pub const MAX_NODES: usize = 2_000_000;

const TRAIL_LENGTH: usize = 16;

/// In a degree: about a decimetre each.
const UNITS: f64 = 1e6;

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn each_node_has_its_last_report_and_those_before_until_it_is_forgotten() {
        let (mut rng, schema) = (ChaCha8Rng::seed_from_u64(1), Arc::new(Schema::new("R", [])));
        let (mut positions, mut plain) = (Positions::default(), BTreeMap::<String, Vec<Time>>::new());
        for at in 0..3_000 {
            let id = format!("n{}", rng.random_range(0..40) / rng.random_range(1..20));
            positions.take(
                &schema,
                [0, 1, 2],
                at,
                &Row::new([id.as_str().into(), Value::Int(1), Value::Float(at as f64 / 64.0)]),
            );
            plain.entry(id).or_default().push(at);
            positions.forget_before(at - 50);
            plain.retain(|_, times| times[times.len() - 1] >= at - 50);
            assert_eq!(positions.all.len(), plain.len());
            for (id, times) in &plain {
                let (position, (last, before)) = (positions.get(id).unwrap(), times.split_last().unwrap());
                let trail =
                    before[before.len().saturating_sub(TRAIL_LENGTH)..].iter().map(|&at| [1.0, at as f64 / 64.0]);
                assert_eq!(
                    (position.id.as_str(), position.at, position.trail()),
                    (id.as_str(), *last, trail.collect())
                );
            }
        }
    }
}
