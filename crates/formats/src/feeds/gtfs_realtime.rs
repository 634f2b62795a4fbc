//! The vehicle positions of GTFS Realtime. The messages below have only the fields that we read.

use prost::Message;
use prost::encoding::{DecodeContext, WireType, decode_key, skip_field};
use throng_model::{Time, Value};

use super::Fix;
use crate::blocks::to_text;
use crate::error::quoted;
use crate::time::{MISSING, TimeReader};
use crate::{Effect, Summary};

/// What one `FeedMessage` says of vehicles.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GtfsFeed {
    /// When the feed was made, if its header tells.
    pub time: Option<Time>,
    pub fixes: Vec<Fix>,
    /// Counts the entities that gave no fix, by cause. Trip updates and alerts are noted, and are not faults.
    pub summary: Summary,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FeedError {
    #[error("is not a GTFS Realtime feed: it does not begin with a feed's header")]
    NoHeader,
    #[error("its GTFS Realtime data is damaged or cut short at byte {offset} ({why})")]
    Damaged { offset: usize, why: String },
}

impl GtfsFeed {
    /// The fields that a fix may have.
    pub const FIELDS: [&str; 11] = [
        "speed",
        "heading",
        "route",
        "trip",
        "direction",
        "label",
        "license_plate",
        "stop",
        "stop_sequence",
        "odometer",
        "occupancy_percentage",
    ];

    /// A fix has its vehicle's time, or else the header's, or else the time when the feed was `received`.
    ///
    /// Entities are decoded one by one. So in feeds that were joined end to end, each keeps its own header's time.
    pub fn decode(bytes: &[u8], received: Option<Time>) -> Result<GtfsFeed, FeedError> {
        if !GtfsFeed::begins(bytes) {
            return Err(FeedError::NoHeader);
        }
        let mut feed = GtfsFeed { summary: Summary { place: Some("entity"), ..Summary::default() }, ..Self::default() };
        let (mut rest, mut entities) = (bytes, 0);
        while !rest.is_empty() {
            let offset = bytes.len() - rest.len();
            let damaged = |error: prost::DecodeError| FeedError::Damaged { offset, why: error.to_string() };
            match decode_key(&mut rest).map_err(damaged)? {
                (HEADER, WireType::LengthDelimited) => {
                    feed.time = instant(Header::decode_length_delimited(&mut rest).map_err(damaged)?.timestamp).ok();
                }
                (ENTITY, WireType::LengthDelimited) => {
                    entities += 1;
                    feed.add(&Entity::decode_length_delimited(&mut rest).map_err(damaged)?, entities, received);
                }
                (tag, wire) => skip_field(wire, tag, &mut rest, DecodeContext::default()).map_err(damaged)?,
            }
        }
        Ok(feed)
    }

    /// Whether these bytes start with a header, whose first field is a version such as `2.0`.
    pub(crate) fn begins(bytes: &[u8]) -> bool {
        matches!(
            bytes,
            [b'\n', _, b'\n', 1..=8, b'0'..=b'9', ..] | [b'\n', 0x80..=0xff, 1..=8, b'\n', 1..=8, b'0'..=b'9', ..]
        )
    }

    fn add(&mut self, entity: &Entity, number: u64, received: Option<Time>) {
        let example = || quoted(&text(&entity.id).unwrap_or_default());
        let Some(vehicle) = entity.vehicle.as_ref().filter(|_| !entity.is_deleted) else {
            let cause = "the entity is not a vehicle's position, and is passed over";
            return self.summary.count(Effect::Noted, "", cause, number, example);
        };
        match vehicle.fix(&entity.id, self.time.or(received)) {
            Ok(fix) => {
                self.summary.used += 1;
                self.fixes.push(fix);
            }
            Err(cause) => self.summary.count(Effect::Skipped, "", cause, number, example),
        }
    }
}

impl VehiclePosition {
    fn fix(&self, entity_id: &[u8], feed_time: Option<Time>) -> Result<Fix, &'static str> {
        let time = if self.timestamp == 0 { feed_time.ok_or(MISSING)? } else { instant(self.timestamp)? };
        let (position, trip) = (self.position.clone().unwrap_or_default(), self.trip.clone().unwrap_or_default());
        let vehicle = self.vehicle.clone().unwrap_or_default();
        // Many feeds number their entities afresh each time, so that id comes last.
        let id = [&vehicle.id[..], &vehicle.label, &vehicle.license_plate, entity_id].into_iter().find_map(text);
        let named = |bytes: &[u8]| text(bytes).map(|text| Value::from(&*text));
        let count = |count: Option<u32>| count.map(|count| Value::Int(count.into()));
        // As the publisher wrote it: 5.1, not 5.099999904632568.
        let decimal = |number: Option<f32>| number?.to_string().parse().ok();
        let (lat, lon) = (position.latitude.map(f64::from), position.longitude.map(f64::from));
        Ok(Fix::new(&id.unwrap_or_default(), time, lat, lon)?
            .with_number("speed", decimal(position.speed))
            .with_number("heading", decimal(position.bearing))
            .with("route", named(&trip.route_id))
            .with("trip", named(&trip.trip_id))
            .with("direction", trip.direction_id.map(|direction| Value::from(itoa::Buffer::new().format(direction))))
            .with("label", named(&vehicle.label))
            .with("license_plate", named(&vehicle.license_plate))
            .with("stop", named(&self.stop_id))
            .with("stop_sequence", count(self.current_stop_sequence))
            .with_number("odometer", position.odometer)
            .with("occupancy_percentage", count(self.occupancy_percentage)))
    }
}

/// The standard says seconds, but some feeds count milliseconds.
fn instant(timestamp: u64) -> Result<Time, &'static str> {
    if timestamp == 0 { Err(MISSING) } else { TimeReader::default().read(itoa::Buffer::new().format(timestamp)) }
}

/// Strings are declared as bytes, so that one label that is not UTF-8 does not spoil a feed.
fn text(bytes: &[u8]) -> Option<String> {
    (!bytes.is_empty()).then(|| to_text(bytes.to_vec()).0)
}

#[derive(Clone, PartialEq, Message)]
struct Header {
    #[prost(uint64, tag = "3")]
    timestamp: u64,
}

#[derive(Clone, PartialEq, Message)]
struct Entity {
    #[prost(bytes = "vec", tag = "1")]
    id: Vec<u8>,
    #[prost(bool, tag = "2")]
    is_deleted: bool,
    #[prost(message, optional, tag = "4")]
    vehicle: Option<VehiclePosition>,
}

#[derive(Clone, PartialEq, Message)]
struct VehiclePosition {
    #[prost(message, optional, tag = "1")]
    trip: Option<Trip>,
    #[prost(message, optional, tag = "2")]
    position: Option<Position>,
    #[prost(uint32, optional, tag = "3")]
    current_stop_sequence: Option<u32>,
    #[prost(uint64, tag = "5")]
    timestamp: u64,
    #[prost(bytes = "vec", tag = "7")]
    stop_id: Vec<u8>,
    #[prost(message, optional, tag = "8")]
    vehicle: Option<Vehicle>,
    #[prost(uint32, optional, tag = "10")]
    occupancy_percentage: Option<u32>,
}

#[derive(Clone, PartialEq, Message)]
struct Position {
    #[prost(float, optional, tag = "1")]
    latitude: Option<f32>,
    #[prost(float, optional, tag = "2")]
    longitude: Option<f32>,
    #[prost(float, optional, tag = "3")]
    bearing: Option<f32>,
    #[prost(double, optional, tag = "4")]
    odometer: Option<f64>,
    #[prost(float, optional, tag = "5")]
    speed: Option<f32>,
}

#[derive(Clone, PartialEq, Message)]
struct Trip {
    #[prost(bytes = "vec", tag = "1")]
    trip_id: Vec<u8>,
    #[prost(bytes = "vec", tag = "5")]
    route_id: Vec<u8>,
    #[prost(uint32, optional, tag = "6")]
    direction_id: Option<u32>,
}

#[derive(Clone, PartialEq, Message)]
struct Vehicle {
    #[prost(bytes = "vec", tag = "1")]
    id: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    label: Vec<u8>,
    #[prost(bytes = "vec", tag = "3")]
    license_plate: Vec<u8>,
}

/// The fields of a `FeedMessage`.
const HEADER: u32 = 1;
const ENTITY: u32 = 2;
