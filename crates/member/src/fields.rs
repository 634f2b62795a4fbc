use throng_link::Value as Sent;
use throng_model::{Schema, Type, Value};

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
