//! The plan of a building, which the console draws under an indoor play.

use serde_json::{Value, json};

use crate::plane::Offset;
use crate::stage::Stage;

#[derive(Default)]
pub struct Floor(Vec<Value>);

impl Floor {
    /// A room or a piece of furniture, between two opposite corners.
    pub fn area(&mut self, name: &str, (west, south): Offset, (east, north): Offset) {
        self.add(name, "Polygon", json!([[[west, south], [east, south], [east, north], [west, north], [west, south]]]));
    }

    pub fn wall(&mut self, corners: &[Offset]) {
        self.add("wall", "LineString", json!(corners));
    }

    pub fn device(&mut self, name: &str, place: Offset) {
        self.add(name, "Point", json!(place));
    }

    pub fn lay(self, stage: &mut Stage) {
        stage.file(FILE, format!("{}\n", json!({"type": "FeatureCollection", "features": self.0})));
        stage.settings += &format!("[console]\nfloor_plan = {FILE:?}\n");
    }

    fn add(&mut self, name: &str, kind: &str, coordinates: Value) {
        let geometry = json!({"type": kind, "coordinates": coordinates});
        self.0.push(json!({"type": "Feature", "properties": {"name": name}, "geometry": geometry}));
    }
}

const FILE: &str = "tables/floor.geojson";
