use throng_model::{Schema, Time, Type, Value};

/// Appends one line of results: `{"type":…,"at":…,"event":{…}}`.
pub fn write_event(out: &mut Vec<u8>, schema: &Schema, at: Time, row: &[Value]) {
    out.extend_from_slice(b"{\"type\":");
    write_string(out, &schema.name);
    out.extend_from_slice(b",\"at\":");
    out.extend_from_slice(itoa::Buffer::new().format(at).as_bytes());
    out.extend_from_slice(b",\"event\":");
    write_object(out, schema, row);
    out.extend_from_slice(b"}\n");
}

fn write_object(out: &mut Vec<u8>, schema: &Schema, row: &[Value]) {
    out.push(b'{');
    separated(out, schema.fields.iter().enumerate(), |out, (place, field)| {
        write_string(out, &field.name);
        out.push(b':');
        write_value(out, &field.ty, row.get(place).unwrap_or(&Value::Null));
    });
    out.push(b'}');
}

/// Appends one value as JSON.
pub fn write_value(out: &mut Vec<u8>, ty: &Type, value: &Value) {
    match (value, ty) {
        (Value::Bool(true), _) => out.extend_from_slice(b"true"),
        (Value::Bool(false), _) => out.extend_from_slice(b"false"),
        (Value::Int(n), Type::Double) => write_value(out, ty, &Value::Float(*n as f64)),
        (Value::Int(n), _) => out.extend_from_slice(itoa::Buffer::new().format(*n).as_bytes()),
        (Value::Float(x), _) if x.is_finite() => {
            out.extend_from_slice(zmij::Buffer::new().format_finite(*x).as_bytes())
        }
        (Value::Null | Value::Float(_), _) => out.extend_from_slice(b"null"),
        (Value::Text(text), _) => write_string(out, text),
        (Value::Geometry(geometry), _) => out.extend_from_slice(geometry.to_string().as_bytes()),
        (Value::Row(row), Type::Event(schema)) => write_object(out, schema, row),
        (Value::Row(items), _) => {
            let element = if let Type::Array(element) = ty { element } else { &Type::Null };
            out.push(b'[');
            separated(out, items.iter(), |out, item| write_value(out, element, item));
            out.push(b']');
        }
    }
}

pub(crate) fn write_string(out: &mut Vec<u8>, text: &str) {
    let start = out.len();
    serde_json::to_writer(&mut *out, text).expect("writing to a vector cannot fail");
    // JSON lets DEL and the C1 controls stand, but terminals act on them.
    if text.bytes().any(|byte| byte == 0x7f || byte == 0xc2) {
        for c in String::from_utf8_lossy(&out.split_off(start)).chars() {
            match c.is_control() {
                true => out.extend(format!("\\u{:04x}", u32::from(c)).bytes()),
                false => out.extend(c.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
    }
}

pub(super) fn separated<T>(out: &mut Vec<u8>, items: impl Iterator<Item = T>, mut write: impl FnMut(&mut Vec<u8>, T)) {
    for (place, item) in items.enumerate() {
        if place > 0 {
            out.push(b',');
        }
        write(out, item);
    }
}
