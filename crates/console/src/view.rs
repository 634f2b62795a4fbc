//! What a map needs for one view. Its size depends on the view, and not on how many nodes there are.

use std::sync::Arc;

use serde::Serialize;
use serde_json::value::RawValue;
use throng_courier::Fields;
use throng_model::{Area, Row, Schema, Text, Time, Type, Value};
use throng_slicing::Kind;

use crate::Edition;
use crate::api::json_of;
use crate::positions::{Position, Positions};
use crate::station::Scene;

/// A box, and its size in pixels of a Web Mercator map.
pub struct View {
    pub area: Area,
    pub size: [u32; 2],
}

#[derive(Serialize)]
pub struct Crowd {
    total: usize,
    in_view: usize,
    extent: Option<[f64; 4]>,
    nodes: Vec<Node>,
    density: Option<Density>,
}

#[derive(Serialize)]
struct Node {
    id: Text,
    lat: f64,
    lon: f64,
    ts: Time,
    heading: Option<f64>,
    trail: Vec<[f64; 2]>,
}

#[derive(Serialize)]
struct Density {
    /// In pixels.
    cell: u32,
    /// The mean latitude and longitude of each cell's nodes, and their number.
    cells: Vec<(f64, f64, u32)>,
}

/// An event of an output, with its time.
pub type Outcome = (Time, Arc<Schema>, Row);

/// A result that the page may find a place for: by its position, its shapes, or what it names.
#[derive(Serialize)]
pub struct Mark {
    r#type: String,
    at: Time,
    fields: Box<RawValue>,
}

#[derive(Serialize)]
pub struct Patch {
    owner: String,
    r#box: [f64; 4],
}

impl View {
    pub fn crowd(&self, positions: &Positions, with_trails: bool) -> Crowd {
        let seen: Vec<_> = positions.all.iter().filter(|node| self.area.holds(node.lat, node.lon)).collect();
        let extent = Area::around(positions.all.iter().map(|node| (node.lat, node.lon)));
        let node = |node: &&Position| Node {
            id: node.id.clone(),
            lat: rounded(node.lat),
            lon: rounded(node.lon),
            ts: node.at,
            heading: Fields(&node.schema, &node.report).get("heading").and_then(Value::as_f64),
            trail: if with_trails && seen.len() <= MAX_TRAILS { node.trail() } else { Vec::new() },
        };
        let is_dense = seen.len() > MAX_NODES;
        Crowd {
            total: positions.all.len(),
            in_view: seen.len(),
            extent: extent.map(|Area { west, south, east, north }| [west, south, east, north]),
            nodes: seen.iter().filter(|_| !is_dense).map(node).collect(),
            density: is_dense.then(|| self.density(&seen)),
        }
    }

    /// Cells are fixed on the map at each zoom, so that they do not shimmer as the view moves.
    fn density(&self, seen: &[&Position]) -> Density {
        let [width, height] = self.size.map(f64::from);
        let pixels = (width * height / MAX_CELLS).sqrt().ceil().max(MIN_CELL);
        let side = (self.area.width() / width * pixels).max(MIN_DEGREES);
        let tall = side.max((northing(self.area.north) - northing(self.area.south)) / height * pixels);
        let mut cells = foldhash::HashMap::<[i64; 2], (f64, f64, u32)>::default();
        for node in seen {
            let cell = [node.lon / side, northing(node.lat) / tall].map(|place| place.floor() as i64);
            let (lats, lons, count) = cells.entry(cell).or_default();
            (*lats, *lons, *count) = (*lats + node.lat, *lons + node.lon, *count + 1);
        }
        let mean = |(lats, lons, count)| (rounded(lats / f64::from(count)), rounded(lons / f64::from(count)), count);
        Density { cell: pixels as u32, cells: cells.into_values().map(mean).collect() }
    }

    /// A stream whose events list places shows its latest. Any other shows those of the last minute.
    ///
    /// `last` gives an output's latest events from a time on, up to a count.
    pub fn marks(
        &self,
        edition: &Edition,
        oldest: Time,
        now: Time,
        last: impl Fn(&str, Time, usize) -> Vec<Outcome>,
    ) -> Vec<Mark> {
        let mut by_output = Vec::new();
        for output in edition.outputs.iter().map(|&output| edition.layout.plan.program.name(output)) {
            let mut marks = Vec::new();
            let mut add = |at, schema: &Arc<Schema>, row: &Row| marks.extend(self.mark(output, at, schema, row));
            for (at, schema, row) in last(output, oldest, 1) {
                for (field, value) in schema.fields.iter().zip(row.iter()) {
                    let (Type::Array(member), Value::Row(members)) = (&field.ty, value) else { continue };
                    let Type::Event(inner) = &**member else { continue };
                    let rows =
                        members.iter().filter_map(|one| if let Value::Row(row) = one { Some(row) } else { None });
                    rows.for_each(|row| add(at, inner, row));
                }
            }
            last(output, now - MARK_AGE, MAX_MARKS).iter().for_each(|(at, schema, row)| add(*at, schema, row));
            by_output.push(marks);
        }
        // Rare alerts must not be crowded out by a stream that never rests.
        by_output.sort_by_key(Vec::len);
        let (mut all, outputs) = (Vec::new(), by_output.len());
        for (done, mut marks) in by_output.into_iter().enumerate() {
            let share = (MAX_MARKS - all.len()) / (outputs - done);
            all.extend(marks.drain(marks.len().saturating_sub(share)..));
        }
        all
    }

    fn mark(&self, output: &str, at: Time, schema: &Arc<Schema>, row: &Row) -> Option<Mark> {
        let event = Fields(schema, row);
        let has = |holds: fn(&Type) -> bool| schema.fields.iter().any(|field| holds(&field.ty));
        let is_shown = match ["lat", "lon"].map(|name| event.get(name).and_then(Value::as_f64)) {
            // An outline may reach into the view from outside.
            [Some(lat), Some(lon)] => self.area.holds(lat, lon) || has(|ty| *ty == Type::Geometry),
            _ => !has(|ty| matches!(ty, Type::Array(member) if matches!(**member, Type::Event(_)))),
        };
        is_shown.then(|| Mark { r#type: output.into(), at, fields: json_of(schema, row) })
    }

    /// Of the first spatial stage. None if there is none, or its cells are too small to see.
    pub fn slices(&self, scene: &Scene) -> Option<Vec<Patch>> {
        let (layout, plan) = (&scene.edition.as_ref()?.layout, scene.assignment.as_ref()?);
        let spatial = |(stage, placement): (&throng_slicing::Stage, _)| match stage.kind {
            Kind::Spatial(cells) => Some((cells, placement)),
            _ => None,
        };
        let (cells, placement) = layout.stages.iter().zip(&plan.stages).find_map(spatial)?;
        let (grain, mut patches) =
            ((self.area.north - self.area.south) / f64::from(self.size[1]) * MIN_CELL, Vec::new());
        for part in self.area.parts() {
            patches.extend(cells.patches(&placement.cuts, part, grain, MAX_PATCHES)?);
        }
        let patch =
            |(slice, corners): (u32, _)| Patch { owner: scene.name(placement.owners[slice as usize]), r#box: corners };
        Some(patches.into_iter().map(patch).collect())
    }
}

/// The height of a latitude on the map, in degrees of longitude.
fn northing(lat: f64) -> f64 {
    lat.clamp(-85.06, 85.06).to_radians().sin().atanh().to_degrees()
}

/// To about a decimetre, which halves the text.
fn rounded(degrees: f64) -> f64 {
    (degrees * 1e6).round() / 1e6
}

/// More cannot be told apart on a screen, and their density says more.
const MAX_NODES: usize = 4_000;
const MAX_TRAILS: usize = 1_500;
pub const MAX_MARKS: usize = 2_000;
const MAX_PATCHES: usize = 4_000;

/// Of the density: some 300 kB in all, if every cell is taken.
const MAX_CELLS: f64 = 12_000.0;

/// In pixels.
const MIN_CELL: f64 = 4.0;

/// For a box with no width.
const MIN_DEGREES: f64 = 1e-9;

/// In milliseconds.
pub const MARK_AGE: i64 = 60_000;

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn a_view_of_many_nodes_is_small_and_counts_them_all() {
        let (mut rng, mut positions) = (ChaCha8Rng::seed_from_u64(1), Positions::default());
        let schema = Arc::new(Schema::new("R", []));
        for number in 0..100_000 {
            let (lat, lon) = (rng.random_range(-23.0..-22.8), rng.random_range(-43.5..-43.1));
            positions.take(
                &schema,
                [0, 1, 2],
                0,
                &Row::new([number.to_string().as_str().into(), Value::Float(lat), Value::Float(lon)]),
            );
        }
        let areas = ["-43.5,-23,-43.1,-22.8", "-43.3,-22.9,-43.26,-22.88", "170,-85,-40,85", "-43.5,-90,-43.1,90"];
        for (area, is_dense) in areas.into_iter().zip([true, false, true, true]) {
            let area: Area = area.parse().unwrap();
            let crowd = View { area, size: [1_920, 1_080] }.crowd(&positions, true);
            let counted =
                crowd.density.iter().flat_map(|density| &density.cells).map(|cell| cell.2 as usize).sum::<usize>();
            let inside = positions.all.iter().filter(|node| area.holds(node.lat, node.lon)).count();
            assert_eq!(
                (counted + crowd.nodes.len(), crowd.in_view, crowd.density.is_some()),
                (inside, inside, is_dense)
            );
            assert!(inside > 500 && serde_json::to_vec(&crowd).unwrap().len() < 400_000);
        }
    }
}
