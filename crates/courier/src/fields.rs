use throng_model::{Schema, Value};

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
