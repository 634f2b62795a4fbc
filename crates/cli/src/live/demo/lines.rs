//! Results, as lines for people.

use anyhow::Result;
use throng_engine::Message;
use throng_model::{Schema, Type, Value};

use crate::live::watch::Subscription;
use crate::terminal::{clock, harmless, say};

/// Ends only if it fails.
pub async fn print(subscription: &mut Subscription) -> Result<()> {
    loop {
        let Some((layout, events)) = subscription.next().await? else { continue };
        for Message { stream, order, row } in events {
            let schema = &layout.plan.program.streams[stream].schema;
            say!("{}  {}  {}", clock(order.at), schema.name, fields(schema, row.as_deref().unwrap_or_default()))?;
        }
    }
}

/// Shapes are left to the map, and the line begins with the time.
fn fields(schema: &Schema, values: &[Value]) -> String {
    let known = schema.fields.iter().zip(values).filter(|(_, value)| !value.is_null());
    let shown = known.filter(|(field, _)| field.ty != Type::Geometry && field.name != "ts");
    shown.map(|(field, value)| format!("{}: {}", field.name, describe(value, &field.ty))).collect::<Vec<_>>().join("  ")
}

/// A list of events gives its length, and then a line for each.
fn describe(value: &Value, ty: &Type) -> String {
    match (value, ty) {
        (Value::Row(members), Type::Array(ty)) if matches!(**ty, Type::Event(_)) => members
            .iter()
            .fold(members.len().to_string(), |lines, member| format!("{lines}\n    {}", describe(member, ty))),
        (Value::Row(members), Type::Array(ty)) => {
            let first = members.iter().take(MAX_MEMBERS).map(|member| describe(member, ty).trim_end().to_owned());
            let more = (members.len() > MAX_MEMBERS).then(|| format!("and {} more", members.len() - MAX_MEMBERS));
            format!("[{}]", Vec::from_iter(first.chain(more)).join(", "))
        }
        (Value::Row(values), Type::Event(schema)) => fields(schema, values),
        (Value::Bool(b), _) => b.to_string(),
        (Value::Int(n), _) => n.to_string(),
        (Value::Float(x), _) => format!("{x:.5}").trim_end_matches('0').trim_end_matches('.').into(),
        (Value::Text(text), _) => format!("{:4}", harmless(text)),
        (Value::Geometry(geometry), _) => geometry.to_string(),
        (Value::Null | Value::Row(_), _) => "null".into(),
    }
}

/// Of a list on one line.
const MAX_MEMBERS: usize = 5;
