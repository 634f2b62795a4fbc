/// Text with fields of an event in it, as in `alerts/{id}`.
#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    /// Each field, with the text before it.
    parts: Vec<(String, String)>,
    end: String,
}

impl Template {
    pub(super) fn parse(mut text: &str) -> Result<Self, &'static str> {
        let mut parts = Vec::new();
        while let Some((before, rest)) = text.split_once('{') {
            let (field, after) = rest.split_once('}').filter(|_| !before.contains('}')).ok_or(BRACES)?;
            parts.push((before.to_owned(), field.trim().to_owned()));
            text = after;
        }
        if text.contains('}') { Err(BRACES) } else { Ok(Template { parts, end: text.to_owned() }) }
    }

    pub(super) fn field(name: &str) -> Self {
        Template { parts: vec![(String::new(), name.to_owned())], end: String::new() }
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().map(|(_, field)| field.as_str())
    }

    pub fn fill(&self, value: impl Fn(&str) -> String) -> String {
        self.parts.iter().map(|(before, field)| format!("{before}{}", value(field))).collect::<String>() + &self.end
    }
}

const BRACES: &str = "`{` and `}` enclose the name of a field, as in alerts/{id}";
