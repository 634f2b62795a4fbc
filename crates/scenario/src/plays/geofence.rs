use rand::seq::SliceRandom;
use serde_json::{Value, json};

use crate::path::Path;
use crate::plane::{Offset, ahead};
use crate::stage::{Receiver, Stage, position};

/// What a van does at a yard.
#[derive(Clone, Copy, PartialEq)]
enum Scene {
    /// It parks in the middle for some minutes.
    Stay,
    /// It parks just inside the gate, so that its fixes fall on both sides.
    Brink,
    /// It leaves again before that is a stay.
    Call,
    /// It drives by outside.
    Skirt,
    /// It drives through, and has no fix meanwhile.
    Tunnel,
    /// It parks, and is heard no more.
    Silence,
}

struct Yard {
    name: String,
    centre: Offset,
    /// From the centre to the middle of each of its eight sides.
    radius: f64,
}

pub fn play(stage: &mut Stage) {
    stage.tell("Vans call at yards, stay, and pass through. Some park at the very edge, or only drive by");
    stage.settings = format!("[parameters.geofence]\nFORGET = \"{FORGET}s\"\n");
    use Scene::*;
    let mut yard = |number: u8| Yard {
        name: format!("yard-{number}"),
        centre: (SPACING * (f64::from(number % 4) - 1.5), SPACING * (f64::from(number / 4) - 1.0)),
        radius: stage.between(50.0, 110.0),
    };
    let yards = Vec::from_iter((0..12).map(&mut yard));
    let features = Vec::from_iter(yards.iter().map(Yard::feature));
    stage.file("tables/fences.geojson", json!({"type": "FeatureCollection", "features": features}).to_string());
    let mut scenes = [Stay, Brink, Call, Skirt, Tunnel, Silence].repeat(6);
    scenes.shuffle(&mut stage.random);
    for (number, scene) in scenes.into_iter().enumerate() {
        act(stage, scene, &format!("van-{number}"), &yards[number % yards.len()]);
    }
}

fn act(stage: &mut Stage, scene: Scene, id: &str, yard: &Yard) {
    let (start, speed, period) = (stage.between(0.0, 360.0), stage.between(6.0, 12.0), stage.between(2.0, 5.0));
    let heading = 45.0 * stage.between(0.0, 8.0).floor();
    let aside = if scene == Scene::Skirt { yard.radius + stage.between(20.0, 40.0) } else { 0.0 };
    let along = |metres| ahead(ahead(yard.centre, heading + 90.0, aside), heading, metres);
    let (stop, seconds) = match scene {
        Scene::Stay => (0.0, stage.between(DWELL + 30.0, DWELL + 120.0)),
        Scene::Brink => (2.0 - yard.radius, stage.between(DWELL + 120.0, DWELL + 180.0)),
        Scene::Call | Scene::Silence => (0.0, stage.between(30.0, DWELL - 90.0)),
        Scene::Skirt | Scene::Tunnel => (0.0, 0.0),
    };
    let parked = Path::from(start, along(-APPROACH)).go(along(stop), speed).stay(seconds);
    let path = parked.clone().go(along(APPROACH), speed);
    let enters = start + (APPROACH - yard.radius) / speed;
    let leaves = enters + seconds + 2.0 * yard.radius / speed;
    let heard = match scene {
        Scene::Tunnel => vec![start..enters - 3.0, leaves + 3.0..path.end().0],
        Scene::Silence => Vec::from_iter(Some(start..parked.end().0)),
        _ => Vec::from_iter(Some(start..path.end().0)),
    };
    heard.into_iter().for_each(|during| stage.report(Receiver::new(id, period, during), |time| path.at(time)));

    let mut plant = |kind, from: f64, slack: f64| {
        stage.plant(kind, from - 2.0..from + slack, json!({"id": id, "fence": yard.name}));
    };
    // At the brink, an error that drifts slowly may keep the fixes outside for a while.
    let slack = if scene == Scene::Brink { 120.0 } else { 20.0 };
    match scene {
        Scene::Skirt => return,
        Scene::Tunnel => return plant("FencePassed", leaves, slack),
        Scene::Stay | Scene::Brink => plant("FenceStayed", enters + DWELL, slack),
        Scene::Call | Scene::Silence => {}
    }
    plant("FenceEntered", enters, slack);
    match scene {
        Scene::Silence => plant("FenceLost", parked.end().0 + FORGET - 20.0, 20.0),
        _ => plant("FenceExited", leaves, 20.0),
    }
}

impl Yard {
    fn feature(&self) -> Value {
        let reach = self.radius / 22.5_f64.to_radians().cos();
        let corner = |number: u8| position(ahead(self.centre, 22.5 + 45.0 * f64::from(number % 8), reach));
        let ring = Vec::from_iter((0..=8).map(corner).map(|(lat, lon)| [lon, lat]));
        json!({"type": "Feature", "properties": {"name": self.name}, "geometry": {"type": "Polygon", "coordinates": [ring]}})
    }
}

/// In metres: between the yards' centres, and from a centre to where a van is first and last seen.
const SPACING: f64 = 700.0;
const APPROACH: f64 = 400.0;

/// The network's parameters, in seconds.
const DWELL: f64 = 300.0;
const FORGET: f64 = 120.0;
