use std::sync::Arc;

use serde::{Deserialize, Serialize};
use throng_model::{Order, Schema, Type, Value};

use super::Event;

/// Consecutive events of one type. In a spool it brings that along, as it may outlive its rules.
#[derive(Serialize, Deserialize)]
pub(super) struct Batch {
    #[serde(with = "shape")]
    pub schema: Arc<Schema>,
    /// How many events its sink had taken before it.
    pub first: u64,
    pub events: Vec<Event>,
    /// Of its last event.
    pub order: Order,
    /// Roughly what its events take in memory.
    pub bytes: usize,
}

impl Batch {
    pub fn end(&self) -> u64 {
        self.first + self.events.len() as u64
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= BATCH_BYTES
    }
}

pub(super) fn weigh(event: &Event) -> usize {
    size_of::<Event>() + event.id.len() + event.row.iter().map(Value::weight).sum::<usize>()
}

/// A schema as it is stored, apart from the model's own types, which may change.
mod shape {
    use serde::{Deserializer, Serializer};

    use super::*;

    #[derive(Serialize, Deserialize)]
    struct Fields(String, Vec<(String, Shape)>);

    #[derive(Serialize, Deserialize)]
    enum Shape {
        Null,
        Bool,
        Int,
        Long,
        Double,
        String,
        Geometry,
        Array(Box<Shape>),
        Event(Fields),
    }

    pub fn serialize<S: Serializer>(schema: &Arc<Schema>, to: S) -> Result<S::Ok, S::Error> {
        fields(schema).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Arc<Schema>, D::Error> {
        Fields::deserialize(from).map(|fields| schema(&fields))
    }

    fn fields(schema: &Schema) -> Fields {
        Fields(schema.name.clone(), schema.fields.iter().map(|field| (field.name.clone(), shape(&field.ty))).collect())
    }

    fn shape(ty: &Type) -> Shape {
        match ty {
            Type::Null => Shape::Null,
            Type::Bool => Shape::Bool,
            Type::Int => Shape::Int,
            Type::Long => Shape::Long,
            Type::Double => Shape::Double,
            Type::String => Shape::String,
            Type::Geometry => Shape::Geometry,
            Type::Array(of) => Shape::Array(Box::new(shape(of))),
            Type::Event(schema) => Shape::Event(fields(schema)),
        }
    }

    fn schema(Fields(name, fields): &Fields) -> Arc<Schema> {
        Arc::new(Schema::new(name.as_str(), fields.iter().map(|(name, shape)| (name.as_str(), ty(shape)))))
    }

    fn ty(shape: &Shape) -> Type {
        match shape {
            Shape::Null => Type::Null,
            Shape::Bool => Type::Bool,
            Shape::Int => Type::Int,
            Shape::Long => Type::Long,
            Shape::Double => Type::Double,
            Shape::String => Type::String,
            Shape::Geometry => Type::Geometry,
            Shape::Array(of) => Type::Array(Box::new(ty(of))),
            Shape::Event(fields) => Type::Event(schema(fields)),
        }
    }
}

/// Some thousands of events, which make the cost of a commit small.
const BATCH_BYTES: usize = 1 << 20;
