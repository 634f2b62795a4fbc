//! Values that carry their own names, so that they outlive the type that they were made with.
//!
//! A scalar is itself. A list is a row that begins with false, and a record one that begins with true and then has each
//! name before its value.

use crate::{Geometry, Row, Surface, Type, Value};

pub fn list(members: impl Iterator<Item = Value>) -> Value {
    Value::Row(Row::new(Vec::from_iter([Value::Bool(false)].into_iter().chain(members))))
}

pub fn record<'a>(fields: impl Iterator<Item = (&'a str, Value)>) -> Value {
    let named = fields.flat_map(|(name, value)| [name.into(), value]);
    Value::Row(Row::new(Vec::from_iter([Value::Bool(true)].into_iter().chain(named))))
}

#[inline]
pub fn loosen(value: &Value, ty: &Type) -> Value {
    match (value, ty) {
        (Value::Row(members), Type::Array(ty)) => list(members.iter().map(|member| loosen(member, ty))),
        (Value::Row(values), Type::Event(schema)) => {
            record(schema.fields.iter().zip(&**values).map(|(field, value)| (&*field.name, loosen(value, &field.ty))))
        }
        _ => value.clone(),
    }
}

/// Whether it holds a record with this `id`, at any depth.
pub fn mentions(value: &Value, id: &str) -> bool {
    let Value::Row(row) = value else { return false };
    let is_it =
        |field: &[Value; 2]| matches!(field, [Value::Text(name), Value::Text(own)] if name == "id" && own == id);
    matches!(&row[..], [Value::Bool(true), named @ ..] if named.as_chunks().0.iter().any(is_it))
        || row.iter().any(|inner| mentions(inner, id))
}

/// Gives it a type. What has no place there becomes null, and is counted as `dropped`.
///
/// It takes just what a file could hold, so that a record of the live input replays to the same results.
#[inline]
pub fn fit(value: &Value, ty: &Type, dropped: &mut u64) -> Value {
    match (value, ty) {
        (Value::Float(x), Type::Double) if x.is_finite() => Value::Float(*x),
        (Value::Text(text), Type::String) => Value::Text(text.clone()),
        _ => fit_other(value, ty, dropped),
    }
}

fn fit_other(value: &Value, ty: &Type, dropped: &mut u64) -> Value {
    match (value, ty) {
        (Value::Null, _)
        | (Value::Bool(_), Type::Bool)
        | (Value::Int(_), Type::Long)
        | (Value::Geometry(_), Type::Geometry) => value.clone(),
        (Value::Int(n), Type::Int) if i32::try_from(*n).is_ok() => Value::Int(*n),
        (Value::Int(n), Type::Double) => Value::Float(*n as f64),
        (Value::Int(n), Type::String) => n.to_string().as_str().into(),
        (Value::Text(text), Type::Geometry) if let Ok(shape) = Geometry::parse(text, Surface::Globe) => {
            Value::Geometry(shape)
        }
        (Value::Row(row), Type::Array(ty)) if let [Value::Bool(false), members @ ..] = &row[..] => {
            Value::Row(Row::new(members.iter().map(|member| fit(member, ty, dropped))))
        }
        (Value::Row(row), Type::Event(schema)) if let [Value::Bool(true), named @ ..] = &row[..] => {
            let mut fields = vec![Value::Null; schema.fields.len()];
            for [name, value] in named.as_chunks().0 {
                match schema.fields.iter().position(|field| matches!(name, Value::Text(name) if *name == field.name)) {
                    Some(place) => fields[place] = fit(value, &schema.fields[place].ty, dropped),
                    None => *dropped += 1,
                }
            }
            Value::Row(Row::new(fields))
        }
        _ => {
            *dropped += 1;
            Value::Null
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Schema;

    #[test]
    fn nested_fields_are_found_by_name() {
        let stops = |fields: Vec<(&str, Type)>| Type::Array(Box::new(Type::Event(Schema::new("", fields).into())));
        let value = |fields: Vec<Value>| Value::Row(Row::new([Value::Row(Row::new(fields))]));
        let old = stops(vec![("name", Type::String), ("wait", Type::Int), ("gone", Type::Bool)]);
        let new = stops(vec![("wait", Type::Double), ("added", Type::Long), ("name", Type::String)]);
        let (original, mut dropped) = (value(vec!["park".into(), Value::Int(3), Value::Bool(true)]), 0);
        assert_eq!((fit(&loosen(&original, &old), &old, &mut dropped), dropped), (original.clone(), 0));
        let expected = value(vec![Value::Float(3.0), Value::Null, "park".into()]);
        assert_eq!((fit(&loosen(&original, &old), &new, &mut dropped), dropped), (expected, 1));
    }
}
