//! GeoJSON. A point is one record, and a line with times is one for each of its positions.

use super::shape::{MAX_INHERITED_BYTES, Shapes, first_item, items};
use super::{Records, quote};
use crate::error::Fault;
use crate::json::value::{Member, entries, member};

/// Names the lines that have no name.
pub(super) struct Counter {
    stem: String,
    features: u64,
}

impl Counter {
    pub fn new(stem: &str) -> Self {
        Counter { stem: stem.to_owned(), features: 0 }
    }
}

pub(super) fn is_feature(members: &[Member]) -> bool {
    is_a("Feature", members) && member(members, "geometry").is_some()
}

fn is_a(kind: &str, members: &[Member]) -> bool {
    member(members, "type").is_some_and(|json| json.trim_matches(['"', ' ']).eq_ignore_ascii_case(kind))
}

pub(super) fn read(feature: &[Member], counter: &mut Counter, records: &mut Records) -> Result<(), Fault> {
    counter.features += 1;
    let part = |key| member(feature, key).and_then(entries).unwrap_or_default();
    let (properties, geometry) = (part("properties"), part("geometry"));
    let mut cells: Vec<_> = properties.iter().map(|(key, json)| (&**key, *json)).collect();
    if records.may_be_results(cells.iter().map(|&(key, _)| key)) && records.result(&cells)? {
        return Ok(());
    }
    let coordinates = member(&geometry, "coordinates").unwrap_or_default();
    let given = |json: &&str| *json != "null";
    let name = member(feature, "id").filter(given).or(member(&properties, "name").filter(given));
    if ["LineString", "MultiLineString", "MultiPoint"].iter().any(|kind| is_a(kind, &geometry))
        && let Some(track) = Track::new(coordinates, &properties, records)
    {
        let numbered = quote(&format!("{}-{}", counter.stem, counter.features));
        return track.read(name.unwrap_or(&numbered), cells, records);
    }
    let position = if is_a("Point", &geometry) { items(coordinates) } else { Vec::new() };
    // A feature with no point may have its position among its properties.
    if position.len() >= 2 || !Shapes(&records.context).is_record(&properties) {
        cells.retain(|(key, _)| !matches!(*key, "lat" | "lon"));
        cells.extend(degrees(&position));
    }
    cells.extend(name.map(|name| ("../id", name)));
    let beside =
        feature.iter().filter(|(key, _)| !matches!(&**key, "type" | "id" | "properties" | "geometry" | "bbox"));
    let beside: Vec<_> = beside.map(|(key, json)| (format!("../{key}"), *json)).collect();
    cells.extend(beside.iter().map(|(key, json)| (&**key, *json)));
    cells.extend(
        member(feature, "geometry").filter(|_| records.context.takes_whole("geometry")).map(|json| ("geometry", json)),
    );
    records.object(cells)
}

/// A line whose positions have times.
struct Track<'a> {
    positions: Vec<&'a str>,
    /// The key under which each record gets its time.
    time_key: String,
    /// None if each position has its time as a fourth number, as kepler.gl has it.
    times: Option<Vec<&'a str>>,
    /// The other properties that have a value for each position.
    series: Vec<(String, Vec<&'a str>)>,
}

impl<'a> Track<'a> {
    fn new(coordinates: &'a str, properties: &[Member<'a>], records: &Records) -> Option<Self> {
        let parts = items(coordinates);
        let is_multiple = parts.first().is_some_and(|part| first_item(part) == Some('['));
        let flat = |json: &'a str| match items(json) {
            parts if is_multiple && first_item(json) == Some('[') => parts.into_iter().flat_map(items).collect(),
            values => values,
        };
        let positions = flat(coordinates);
        let nested = member(properties, "coordinateProperties").and_then(entries).unwrap_or_default();
        let arrays = nested.iter().chain(properties).filter(|(_, json)| json.starts_with('['));
        let mut series: Vec<_> = arrays.map(|(key, json)| (key.to_string(), flat(json))).collect();

        let chosen = records.context.options.columns.column("ts");
        let place_of = |name: &str| series.iter().position(|(key, _)| key.eq_ignore_ascii_case(name));
        let times = chosen.into_iter().chain(TIME_LISTS).find_map(place_of).map(|place| series.remove(place).1);
        series.retain(|(_, values)| values.len() == positions.len());
        let is_timed = times.is_some() || positions.first().is_some_and(|first| items(first).len() > 3);
        is_timed.then(|| Track { positions, time_key: chosen.unwrap_or("ts").to_owned(), times, series })
    }

    /// With more or fewer times than positions, nobody knows which belongs to which. So then no position has one.
    fn read<'b>(&self, name: &'b str, mut constants: Vec<(&str, &'b str)>, records: &mut Records) -> Result<(), Fault> {
        let mut bytes = 0;
        constants.insert(0, ("../id", name));
        constants.retain(|&(key, json)| {
            let size = key.len() + json.len();
            let is_constant =
                !json.starts_with('[') && ![&*self.time_key, "lat", "lon", "coordinateProperties"].contains(&key);
            let fits = is_constant && bytes + size <= MAX_INHERITED_BYTES;
            bytes += if fits { size } else { 0 };
            fits
        });
        for (place, position) in self.positions.iter().enumerate() {
            let position = items(position);
            let time = match &self.times {
                Some(times) => times.get(place).filter(|_| times.len() == self.positions.len()),
                None => position.get(3),
            };
            let own = [(&*self.time_key, *time.unwrap_or(&"null"))].into_iter().chain(degrees(&position));
            let series = self.series.iter().map(|(key, values)| (&**key, values[place]));
            records.object(own.chain(series).chain(constants.iter().copied()))?;
        }
        Ok(())
    }
}

fn degrees<'a>(position: &[&'a str]) -> [(&'static str, &'a str); 2] {
    [("lat", 1), ("lon", 0)].map(|(key, place)| (key, *position.get(place).unwrap_or(&"null")))
}

/// As togeojson, deck.gl, Leaflet's plugins and others name them.
const TIME_LISTS: [&str; 8] = ["coordTimes", "times", "timestamps", "datetimes", "time", "timestamp", "ts", "datetime"];
