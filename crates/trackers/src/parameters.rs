//! The pairs of a query or a form.

/// It has no `Debug`, since one of them may be a token.
pub struct Parameters(Vec<(String, String)>);

impl Parameters {
    /// An empty value is as good as none: it is what a template leaves where the app had nothing to put.
    pub fn parse(text: &[u8]) -> Self {
        let pairs = form_urlencoded::parse(text).map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned()));
        Parameters(pairs.filter(|(_, value)| !value.is_empty()).collect())
    }

    /// The first with any of these names, in any letter case.
    pub fn get(&self, names: &[&str]) -> Option<&str> {
        self.iter().find(|(name, _)| is_among(name, names)).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn followed_by(mut self, others: Parameters) -> Self {
        self.0.extend(others.0);
        self
    }
}

pub fn is_among(name: &str, names: &[&str]) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}
