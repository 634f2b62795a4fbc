//! The formats that carry nothing but positions. Files and live sources share these decoders.

mod gtfs_realtime;
mod nmea;
mod sentence;

pub use gtfs_realtime::{FeedError, GtfsFeed};
pub use nmea::NmeaDecoder;

use throng_model::report::{self, BadFix, MAX_ID_BYTES};
use throng_model::{Text, Time, Value};

/// One position of one thing. Its id and its position are fit for a report.
#[derive(Clone, Debug, PartialEq)]
pub struct Fix {
    pub id: Text,
    pub time: Time,
    pub lat: f64,
    pub lon: f64,
    /// What else is known, by the name of the field that it fills. None is null. `speed` is in metres a second.
    pub fields: Vec<(&'static str, Value)>,
}

impl Fix {
    /// The error is the cause to skip it for.
    fn new(id: &str, time: Time, lat: Option<f64>, lon: Option<f64>) -> Result<Fix, &'static str> {
        let (lat, lon) = lat.zip(lon).ok_or(NO_POSITION)?;
        check_id(id)?;
        report::check_fix(lat, lon).map_err(describe)?;
        Ok(Fix { id: id.into(), time, lat, lon, fields: Vec::new() })
    }

    fn with(mut self, name: &'static str, value: Option<Value>) -> Self {
        self.fields.extend(value.map(|value| (name, value)));
        self
    }

    fn with_number(self, name: &'static str, number: Option<f64>) -> Self {
        self.with(name, number.filter(|number| number.is_finite()).map(Value::Float))
    }
}

#[inline]
pub(crate) fn check_id(id: &str) -> Result<(), &'static str> {
    match id.len() {
        0 => Err(NO_ID),
        1..=MAX_ID_BYTES => Ok(()),
        _ => Err("id is longer than 256 bytes"),
    }
}

pub(crate) fn describe(bad: BadFix) -> &'static str {
    match bad {
        BadFix::NullIsland => "position is exactly 0, 0",
        BadFix::NotANumber => "position is not a number",
        BadFix::OffGlobe => "position is off the globe",
    }
}

pub(crate) const NO_ID: &str = "id is missing";
pub(crate) const NO_POSITION: &str = "position is missing";

const _: () = assert!(MAX_ID_BYTES == 256, "a cause above names this limit");
