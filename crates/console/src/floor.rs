//! Things on a floor plan.
//!
//! The map draws a floor as a patch of the globe at 0, 0, so their places are kept as positions there.

use std::sync::Arc;

use throng_courier::Fields;
use throng_epl::{Program, StreamId};
use throng_model::{Row, Schema, Surface, Text, Time, Type, Value};

use crate::positions::Positions;

/// The inputs whose events may have a place on a floor.
pub fn streams(program: &Program) -> Vec<StreamId> {
    let has_place =
        |schema: &Schema| schema.position("loc").or(schema.position("x").and(schema.position("y"))).is_some();
    let placed = program.input_schemas().enumerate().filter(|(_, schema)| has_place(schema));
    placed.map(|(stream, _)| stream).filter(|&stream| program.writers(stream).next().is_none()).collect()
}

/// Events must come in order of time.
pub fn take(things: &mut Positions, schema: &Arc<Schema>, at: Time, row: &Row) {
    if let Some((name, [x, y])) = name(Fields(schema, row)).zip(place(Fields(schema, row))) {
        things.put(name, (y * DEGREES_IN_METRE, x * DEGREES_IN_METRE), schema, at, row);
    }
}

/// Its `id`, or else its first text.
fn name(event: Fields) -> Option<Text> {
    let Fields(schema, values) = event;
    let first_text = || values.get(schema.fields.iter().position(|field| field.ty == Type::String)?);
    match event.get("id").or_else(first_text)? {
        Value::Text(text) => Some(text.clone()),
        Value::Int(number) => Some(number.to_string().as_str().into()),
        _ => None,
    }
}

fn place(event: Fields) -> Option<[f64; 2]> {
    match event.get("loc") {
        Some(Value::Row(pair)) => Some([pair.first()?.as_f64()?, pair.get(1)?.as_f64()?]),
        Some(Value::Geometry(point)) if point.surface() == Surface::Plane => point.position(),
        _ => Some([event.get("x")?.as_f64()?, event.get("y")?.as_f64()?]),
    }
}

/// As in `page/floor.js`. Positions are then kept to a centimetre, and the projection bends no building.
const DEGREES_IN_METRE: f64 = 1e-4;
