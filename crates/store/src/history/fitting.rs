use std::sync::Arc;

use throng_model::loose::fit;
use throng_model::{Schema, Type, Value};

use super::{Event, Shape};

/// Gives events of one shape a type, as a gateway would.
pub struct Fitting {
    schema: Arc<Schema>,
    /// By field.
    sources: Vec<Source>,
    /// How many of the shape's fields the type has no place for.
    spare: u64,
}

enum Source {
    Field(Option<usize>),
    FieldOrSender(Option<usize>),
    Sender,
    Time,
}

impl Fitting {
    pub fn new(shape: &Shape, schema: &Arc<Schema>) -> Self {
        let sources = schema.fields.iter().map(|field| {
            let place = shape.names.iter().rposition(|name| *name == field.name);
            match (shape.is_sent, field.name.as_str(), &field.ty) {
                (true, "ts", Type::Long) => Source::Time,
                (true, "sender", Type::String) => Source::Sender,
                (true, "id", Type::String) => Source::FieldOrSender(place),
                _ => Source::Field(place),
            }
        });
        let spare = shape.names.iter().filter(|name| schema.position(name).is_none()).count() as u64;
        Fitting { schema: schema.clone(), sources: sources.collect(), spare }
    }

    /// Adds the fields that have no place in the type to `dropped`.
    pub fn values(&self, event: &Event, dropped: &mut u64) -> impl ExactSizeIterator<Item = Value> {
        *dropped += self.spare;
        self.sources.iter().zip(&self.schema.fields).map(move |(source, field)| match *source {
            Source::Field(Some(place)) => fit(&event.values[place], &field.ty, dropped),
            Source::Field(None) => Value::Null,
            Source::FieldOrSender(Some(id)) if !event.values[id].is_null() => {
                fit(&event.values[id], &field.ty, dropped)
            }
            Source::FieldOrSender(_) | Source::Sender => Value::Text(event.sender.clone()),
            Source::Time => Value::Int(event.at),
        })
    }
}
