//! The places in the reference tables, such as stops and routes, which the map draws under the nodes.

use serde_json::{Value as Json, json};
use throng_model::{Field, Row, Schema, Surface, Type, Value};

/// GeoJSON features. A table with no places has none, and so has one that is too large to draw.
pub fn features(schema: &Schema, rows: &Row) -> Vec<Json> {
    let column = |holds: &dyn Fn(&Field) -> bool| schema.fields.iter().position(holds);
    let named = |word: &str| column(&|field| field.name.rsplit('_').next() == Some(word));
    let (shape, point) = (column(&|field| field.ty == Type::Geometry), named("lat").zip(named("lon")));
    let name = named("name").or(column(&|field| field.ty == Type::String));
    let feature = |row: &Value| {
        let Value::Row(row) = row else { return None };
        let geometry = match shape.map(|shape| &row[shape]) {
            Some(Value::Geometry(shape)) if shape.surface() == Surface::Globe => {
                serde_json::from_str(&shape.to_string()).ok()?
            }
            _ => json!({ "type": "Point", "coordinates": [row[point?.1].as_f64()?, row[point?.0].as_f64()?] }),
        };
        let name = if let Some(Value::Text(name)) = name.map(|name| &row[name]) { &**name } else { "" };
        Some(json!({ "type": "Feature", "properties": { "name": name }, "geometry": geometry }))
    };
    let weight: usize = rows.iter().map(Value::weight).sum();
    if rows.len() > MAX_ROWS || weight > MAX_BYTES { Vec::new() } else { rows.iter().filter_map(feature).collect() }
}

/// Of one table: the stops of a large city, and about as many corners as a browser draws without a pause.
const MAX_ROWS: usize = 20_000;
const MAX_BYTES: usize = 16 << 20;
