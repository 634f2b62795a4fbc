use throng_link::Value as Sent;
use throng_model::{Schema, Type, Value};

/// An event's fields by name. A repository may declare Throng's own types otherwise, so any may be missing.
#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a Schema, pub &'a [Value]);

impl<'a> Fields<'a> {
    pub fn get(self, name: &str) -> Option<&'a Value> {
        self.1.get(self.0.position(name)?).filter(|value| !value.is_null())
    }

    pub fn text(self, name: &str) -> Option<&'a str> {
        if let Value::Text(text) = self.get(name)? { Some(text) } else { None }
    }

    pub fn int(self, name: &str) -> Option<i64> {
        if let Value::Int(number) = self.get(name)? { Some(*number) } else { None }
    }

    pub fn texts(self, name: &str) -> Vec<String> {
        let Some(Value::Row(members)) = self.get(name) else { return Vec::new() };
        members
            .iter()
            .filter_map(|member| if let Value::Text(text) = member { Some(text.to_string()) } else { None })
            .collect()
    }
}

/// Those that are not null, as the link carries them.
pub fn sent_fields(schema: &Schema, values: &[Value]) -> Vec<(String, Sent)> {
    let known = schema.fields.iter().zip(values).filter(|(_, value)| !value.is_null());
    known.map(|(field, value)| (field.name.clone(), sent(value, &field.ty))).collect()
}

fn sent(value: &Value, ty: &Type) -> Sent {
    match (value, ty) {
        (Value::Bool(b), _) => Sent::Bool(*b),
        (Value::Int(n), _) => Sent::Int(*n),
        (Value::Float(x), _) => Sent::Float(*x),
        (Value::Text(text), _) => Sent::Text(text.to_string()),
        (Value::Row(members), Type::Array(ty)) => Sent::List(members.iter().map(|member| sent(member, ty)).collect()),
        (Value::Row(values), Type::Event(schema)) => Sent::Record(sent_fields(schema, values)),
        (Value::Geometry(geometry), _) => Sent::Text(geometry.to_string()),
        (Value::Null | Value::Row(_), _) => Sent::Null,
    }
}
