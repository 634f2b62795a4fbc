//! NMEA 0183: a receiver's own fixes (RMC and GGA), and those of ships (AIS).
//!
//! nmea-parser panics on some malformed input, pads a short payload with zeros, and keeps fragments for ever. So it
//! sees only whole, checked sentences of the kinds that have a position.

use nmea_parser::gnss::GgaQualityIndicator;
use nmea_parser::{NmeaParser, ParsedMessage};
use throng_model::{Text, Time, Value};

use super::sentence::{MALFORMED, Sentence};
use super::{Fix, NO_POSITION};
use crate::time::{MISSING, TimeReader};

/// Turns the lines of one log or one connection into fixes. Its state is bounded.
pub struct NmeaDecoder {
    parser: NmeaParser,
    own_id: Text,
    stamps: TimeReader,
    /// The latest time that the receiver has told.
    clock: Option<Time>,
    sends_rmc: bool,
    /// A GGA that waits to see whether an RMC tells more of the same instant, and whether it has a date yet.
    held: Option<(Fix, bool)>,
    /// The id and the time of the receiver's last fix.
    given: Option<(Text, Time)>,
}

impl NmeaDecoder {
    /// The fields that a fix may have. `status` is AIS's navigational status.
    pub const FIELDS: [&str; 5] = ["speed", "heading", "course", "status", "altitude"];

    /// RMC and GGA name nobody, so their fixes get `own_id`, unless a tag block names the source. `stamps` reads the
    /// times that a logger puts before or after a sentence.
    pub fn new(own_id: &str, stamps: TimeReader) -> Self {
        let (parser, own_id) = (NmeaParser::new(), own_id.into());
        NmeaDecoder { parser, own_id, stamps, clock: None, sends_rmc: false, held: None, given: None }
    }

    /// Adds the fixes that this line completes: none for a sentence without a position, and at most two. It says
    /// whether it passed over a sentence of a kind that is not read. The error is the cause for which the line is
    /// skipped.
    ///
    /// AIS has no full time. It takes the one in the tag block or beside the sentence, or else `received`, or else the
    /// receiver's latest. GGA takes its date in the same way.
    pub fn line(&mut self, line: &str, received: Option<Time>, fixes: &mut Vec<Fix>) -> Result<bool, &'static str> {
        if line.trim().is_empty() {
            return Ok(false);
        }
        let sentence = Sentence::find(line)?;
        let near = self.stamp(&sentence).or_else(|cause| received.or(self.clock).ok_or(cause));
        match sentence.kind() {
            "VDM" | "VDO" => match self.ais(&sentence, near)? {
                Some(fix) => fixes.push(fix),
                None => return Ok(true),
            },
            "RMC" => self.rmc(&sentence, fixes)?,
            "GGA" => self.gga(&sentence, near.ok(), fixes)?,
            "ZDA" => {
                let [day, month, year] = [2, 3, 4].map(|field| sentence.field(field));
                self.clock = instant(&format!("{year}-{month}-{day}"), sentence.field(1)).or(self.clock);
            }
            _ => return Ok(true),
        }
        Ok(false)
    }

    /// Adds the fix that is still held at the end of the input, if any.
    pub fn finish(&mut self, fixes: &mut Vec<Fix>) -> Result<(), &'static str> {
        match self.held.take() {
            Some((fix, true)) => self.give(fix, fixes),
            Some((_, false)) => return Err("time has no date: a GGA needs an RMC, a ZDA or a time beside it"),
            None => {}
        }
        Ok(())
    }

    /// Whether a line holds what can hardly be anything but a sentence.
    pub(crate) fn recognizes(line: &str) -> bool {
        let is_known = |sentence: Sentence| matches!(sentence.kind(), "VDM" | "VDO" | "RMC" | "GGA");
        Sentence::find(line).is_ok_and(|sentence| line.contains('*') || is_known(sentence))
    }

    fn stamp(&self, sentence: &Sentence) -> Result<Time, &'static str> {
        let mut cause = "time is missing: AIS needs a tag block with `c:`, or a time before or after the sentence";
        for stamp in sentence.stamps.iter().filter(|stamp| stamp.contains(|c: char| c.is_ascii_digit())) {
            match self.stamps.read(stamp) {
                // A line's number or a signal's strength is no time.
                Ok(time) if time < EARLIEST_STAMP => {}
                Ok(time) => return Ok(time),
                Err(unreadable) => cause = unreadable,
            }
        }
        Err(cause)
    }

    /// A position always lies within a message's first fragment.
    fn ais(&mut self, sentence: &Sentence, time: Result<Time, &'static str>) -> Result<Option<Fix>, &'static str> {
        let payload = sentence.field(5);
        let armoured = payload.bytes().all(|byte| matches!(byte, b'0'..=b'W' | b'`'..=b'w'));
        let fragment: u8 = sentence.field(2).parse().ok().filter(|_| armoured).ok_or(MALFORMED)?;
        let (kind, length) = match payload.bytes().next() {
            _ if fragment > 1 => return Ok(None),
            Some(kind @ (b'1'..=b'3' | b'9' | b'B')) => (kind, 24),
            // Type 19, which the parser lacks, begins as 18 does.
            Some(b'C') => (b'B', 24),
            Some(LONG_RANGE) => (LONG_RANGE, 16),
            Some(_) => return Ok(None),
            None => return Err(MALFORMED),
        };
        let rest = payload.get(1..length).ok_or("sentence is cut short")?;
        let whole = format!("!AIVDM,1,1,,A,{}{rest},0", char::from(kind));
        let (mmsi, lat, lon, knots, course, heading, status) = match self.parser.parse_sentence(&whole) {
            // The parser reads the speed and the course of these from the wrong bits.
            Ok(ParsedMessage::VesselDynamicData(ship)) if kind == LONG_RANGE => {
                let lat = ship.latitude.filter(|&lat| lat != 91.0);
                (ship.mmsi, lat, ship.longitude, None, None, None, Some(ship.nav_status))
            }
            Ok(ParsedMessage::VesselDynamicData(ship)) => {
                let status = Some(ship.nav_status).filter(|_| kind != b'B');
                (ship.mmsi, ship.latitude, ship.longitude, ship.sog_knots, ship.cog, ship.heading_true, status)
            }
            Ok(ParsedMessage::StandardSarAircraftPositionReport(craft)) => {
                (craft.mmsi, craft.latitude, craft.longitude, craft.sog_knots.map(f64::from), craft.cog, None, None)
            }
            _ => return Err(MALFORMED),
        };
        let angle =
            |degrees: Option<f64>| degrees.filter(|&degrees| degrees < 360.0).map(|x| (x * 10.0).round() / 10.0);
        let fix = Fix::new(itoa::Buffer::new().format(mmsi), time?, lat, lon)?
            .with_number("speed", knots.map(metres_a_second))
            .with_number("heading", angle(heading).or(angle(course)))
            .with_number("course", angle(course))
            .with("status", status.map(|status| Value::Int(status as i64)));
        Ok(Some(fix))
    }

    fn rmc(&mut self, sentence: &Sentence, fixes: &mut Vec<Fix>) -> Result<(), &'static str> {
        let Ok(ParsedMessage::Rmc(rmc)) = self.parse(sentence) else { return Err(MALFORMED) };
        if rmc.status_active == Some(false) {
            return Err(NO_FIX);
        }
        // The parser drops parts of a second, and knows no year before 2000.
        let date = jiff::civil::Date::strptime("%d%m%y", sentence.field(9)).map_err(|_| MISSING)?;
        let time = instant(&date.to_string(), sentence.field(1)).ok_or(MISSING)?;
        (self.clock, self.sends_rmc) = (Some(time), true);
        let mut fix = self.own_fix(sentence, time, 3, rmc.latitude, rmc.longitude)?;
        fix = fix.with_number("speed", rmc.sog_knots.map(metres_a_second));
        fix = fix.with_number("heading", rmc.bearing).with_number("course", rmc.bearing);
        if let Some((mut gga, dated)) = self.held.take() {
            gga.time = if dated { gga.time } else { nearest(gga.time, time) };
            if (&gga.id, gga.time) == (&fix.id, time) { fix.fields.extend(gga.fields) } else { self.give(gga, fixes) }
        }
        self.give(fix, fixes);
        Ok(())
    }

    fn gga(&mut self, sentence: &Sentence, near: Option<Time>, fixes: &mut Vec<Fix>) -> Result<(), &'static str> {
        let Ok(ParsedMessage::Gga(gga)) = self.parse(sentence) else { return Err(MALFORMED) };
        if gga.quality == GgaQualityIndicator::Invalid {
            return Err(NO_FIX);
        }
        let of_day = instant("1970-01-01", sentence.field(1)).ok_or(MISSING)?;
        let time = near.map_or(of_day, |near| nearest(of_day, near));
        self.clock = near.map(|_| time);
        let fix = self.own_fix(sentence, time, 2, gga.latitude, gga.longitude)?.with_number("altitude", gga.altitude);
        let earlier = self.finish(fixes);
        if near.is_some() && !self.sends_rmc {
            self.give(fix, fixes)
        } else {
            self.held = Some((fix, near.is_some()))
        }
        earlier
    }

    /// The parser refuses talkers that it does not know.
    fn parse(&mut self, sentence: &Sentence) -> Result<ParsedMessage, nmea_parser::ParseError> {
        self.parser.parse_sentence(&format!("$GP{}", &sentence.body[3..]))
    }

    /// `at` is the field of the latitude. The parser takes a hemisphere that it cannot read for north or east.
    fn own_fix(
        &self,
        sentence: &Sentence,
        time: Time,
        at: usize,
        lat: Option<f64>,
        lon: Option<f64>,
    ) -> Result<Fix, &'static str> {
        if !matches!((sentence.field(at + 1), sentence.field(at + 3)), ("N" | "S", "E" | "W")) {
            return Err(NO_POSITION);
        }
        Fix::new(sentence.source.unwrap_or(&self.own_id), time, lat, lon)
    }

    /// A receiver tells each fix in several sentences, and it counts once.
    fn give(&mut self, fix: Fix, fixes: &mut Vec<Fix>) {
        let key = Some((fix.id.clone(), fix.time));
        if self.given != key {
            self.given = key;
            fixes.push(fix);
        }
    }
}

/// From an ISO date and `hhmmss.sss`.
fn instant(date: &str, clock: &str) -> Option<Time> {
    let (hour, minute, second) = (clock.get(..2)?, clock.get(2..4)?, clock.get(4..)?);
    TimeReader::default().read(&format!("{date}T{hour}:{minute}:{second}Z")).ok()
}

/// The time with this time of day that lies nearest to another, which may be across midnight.
fn nearest(of_day: Time, near: Time) -> Time {
    const DAY: Time = 86_400_000;
    near + (of_day - near + DAY / 2).rem_euclid(DAY) - DAY / 2
}

/// To the millimetre, which is finer than any sentence.
fn metres_a_second(knots: f64) -> f64 {
    (knots * 1852.0 / 3.6).round() / 1000.0
}

const NO_FIX: &str = "the receiver has no fix";

/// The first character of a message of type 27.
const LONG_RANGE: u8 = b'K';

/// January 1980, when GPS time began.
const EARLIEST_STAMP: Time = 315_964_800_000;
