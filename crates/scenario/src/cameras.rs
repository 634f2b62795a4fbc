//! Cameras that tell where they see a person or a bag.

use std::ops::Range;

use rand::RngExt;
use serde_json::json;

use crate::Noise;
use crate::chance::generator_for;
use crate::floor::Floor;
use crate::plane::{Offset, gap};
use crate::stage::Stage;

/// Each sees all round. They take their pictures at one rate, but not at the same moments.
pub struct Cameras {
    all: Vec<Camera>,
    period: f64,
}

/// An event type, and its field for the id of what is seen.
pub type Detector = (&'static str, &'static str);

pub const PERSON: Detector = ("person_detector", "person_id");
pub const BAG: Detector = ("bag_detector", "bag_id");

struct Camera {
    id: String,
    place: Offset,
    phase: f64,
}

impl Cameras {
    /// Covers a hall from 0, 0 to its far corner.
    pub fn grid(stage: &mut Stage, floor: &mut Floor, corner: Offset, spacing: usize, period: f64) -> Self {
        let marks = |length: f64| (0..=length as usize).step_by(spacing).map(|mark| mark as f64);
        let mut all = Vec::new();
        for place in marks(corner.1).flat_map(|y| marks(corner.0).map(move |x| (x, y))) {
            let id = format!("camera-{}", all.len() + 1);
            floor.device(&id, place);
            all.push(Camera { id, place, phase: stage.between(0.0, period) });
        }
        Cameras { all, period }
    }

    /// Each camera has an error of its own for each thing, as large as a satellite fix has, and loses readings likewise.
    pub fn watch(&self, stage: &mut Stage, seen: Detector, id: &str, during: Range<f64>, way: impl Fn(f64) -> Offset) {
        let (terms, (kind, field)) = (stage.terms, seen);
        let noise = Noise { seed: terms.seed, radius: terms.noise };
        for camera in &self.all {
            let view = format!("{} {id}", camera.id);
            let mut random = generator_for(terms.seed, ("camera", &view));
            for frame in (during.start / self.period).ceil() as u32..(during.end / self.period) as u32 {
                let now = f64::from(frame) * self.period + camera.phase;
                let place = way(now);
                if gap(place, camera.place) <= RANGE && !random.random_bool(terms.loss) {
                    let error = noise.error(&view, (now * 1e3) as i64);
                    let loc = [place.0 + error.0, place.1 + error.1].map(|metres| (metres * 100.0).round() / 100.0);
                    stage.send(kind, now, json!({"node_id": camera.id, field: id, "loc": loc}));
                }
            }
        }
    }
}

/// In metres.
const RANGE: f64 = 40.0;
