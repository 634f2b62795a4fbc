use std::ffi::OsStr;
use std::ops::Range;

use serde::de::DeserializeOwned;
use throng_epl::SourceFile;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};
use toml_edit::{DocumentMut, Item};

use super::Settings;
use super::variable::Variable;
use crate::Error;
use crate::files::{Source, check_version, quoted, toml_fault};
use crate::parameter::spell;

/// The text of `throng.toml`, with the variables that win over it.
///
/// Each variable has a span of its own past the end of the text. So the text stays as it is, and whatever finds fault
/// with a value blames the line or the variable that gave it.
#[derive(Clone, Debug)]
pub struct SettingsFile {
    file: SourceFile,
    variables: Vec<Variable>,
}

impl SettingsFile {
    pub fn new(
        file: SourceFile,
        environment: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Result<Self, Error> {
        let read = environment.into_iter().map(|(name, value)| Variable::read(name.as_ref(), value.as_ref()));
        let mut variables = read.filter_map(Result::transpose).collect::<Result<Vec<_>, _>>()?;
        variables.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(SettingsFile { file, variables })
    }

    pub fn without_variables(file: SourceFile) -> Self {
        SettingsFile { file, variables: Vec::new() }
    }

    /// With these as the networks that run, and all else as it is written.
    pub fn running(&self, networks: &[String]) -> Result<Self, Error> {
        if let Some(variable) = self.variables.iter().find(|variable| variable.keys == ["networks"]) {
            return Err(variable.fault("it sets the networks that run, so they cannot be changed here".into(), None));
        }
        let mut document: DocumentMut =
            self.file.text.parse().map_err(|cause| self.refuse(None, format!("{cause}")))?;
        let (mut list, old) = (toml_edit::Value::from_iter(networks), document.get("networks"));
        if let Some(old) = old.and_then(Item::as_value) {
            *list.decor_mut() = old.decor().clone();
        }
        document["networks"] = Item::Value(list);
        Ok(SettingsFile { file: SourceFile { text: document.to_string(), ..self.file.clone() }, ..self.clone() })
    }

    pub fn text(&self) -> &str {
        &self.file.text
    }

    pub fn settings(&self) -> Result<Settings, Error> {
        self.parse()
    }

    /// The settings that bear on the rules, as TOML that depends on nothing else: not on layout, comments or order, nor
    /// on whether a value came from a variable.
    pub fn for_rules(&self) -> Result<String, Error> {
        let mut table: toml::Table = self.parse()?;
        table.retain(|key, _| ["parameters", "databases", "tables", "sinks", "downlink", "moving"].contains(&key));
        // Spelled out, as the default is the binary's.
        table.insert("networks".into(), self.settings()?.running().into());
        if let Some(toml::Value::Table(networks)) = table.get_mut("parameters") {
            let sections = networks.iter_mut().filter_map(|(_, section)| section.as_table_mut());
            sections.flatten().for_each(|(_, value)| *value = spell(value).into());
        }
        toml::to_string(&table).map_err(|cause| self.refuse(None, cause.to_string()))
    }

    /// For a value that may hold a secret, which a diagnostic would show with its line.
    pub fn refuse_key(&self, keys: &[&str], what: String) -> Error {
        self.refuse(self.variables.iter().find(|variable| variable.keys == keys), what)
    }

    /// Likewise, by the value's span.
    pub fn refuse_at(&self, range: Range<usize>, what: String) -> Error {
        self.refuse(self.variable_at(&range), what)
    }

    fn refuse(&self, variable: Option<&Variable>, what: String) -> Error {
        match variable {
            Some(variable) => variable.fault(what, None),
            None => Error::File { path: self.file.path.clone().into(), what },
        }
    }

    fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        check_version(&self.file)?;
        let mut root = DeTable::parse(&self.file.text).map_err(|error| toml_fault(&self.file, &error))?;
        for (number, variable) in self.variables.iter().enumerate() {
            let place = self.file.text.len() + 1 + number;
            self.insert(root.get_mut(), variable, place..place)?;
        }
        T::deserialize(Deserializer::from(root)).map_err(|error| {
            match error.span().and_then(|span| self.variable_at(&span)) {
                Some(variable) if error.message().starts_with("unknown field") => {
                    variable.unknown(quoted(error.message()).skip(1))
                }
                Some(variable) => variable.fault(error.message().to_owned(), None),
                None => toml_fault(&self.file, &error),
            }
        })
    }

    fn insert<'a>(&self, mut table: &mut DeTable<'a>, variable: &'a Variable, span: Range<usize>) -> Result<(), Error> {
        let Some((key, sections)) = variable.keys.split_last() else { return Ok(()) };
        for section in sections {
            let entry = table.entry(Spanned::new(span.clone(), section.into()));
            match entry.or_insert(Spanned::new(span.clone(), DeValue::Table(DeTable::new()))).get_mut() {
                DeValue::Table(inner) => table = inner,
                // The file is at fault, and will be told so.
                _ => return Ok(()),
            }
        }
        let is_in_file = |value: &Spanned<DeValue>| self.variable_at(&value.span()).is_none();
        if let Some(rival) = variable.rival().filter(|rival| table.get(*rival).is_some_and(is_in_file)) {
            table.remove(rival);
        }
        // Or the key would keep the file's span.
        table.remove(key.as_str());
        table.insert(Spanned::new(span.clone(), key.into()), Spanned::new(span.clone(), variable.value(span)?));
        Ok(())
    }

    fn variable_at(&self, range: &Range<usize>) -> Option<&Variable> {
        self.variables.get(range.start.checked_sub(self.file.text.len() + 1)?)
    }
}

impl Source for SettingsFile {
    fn fault(&self, range: Range<usize>, message: String, help: Option<String>) -> Error {
        match self.variable_at(&range) {
            Some(variable) => variable.fault(message, help),
            None => self.file.fault(range, message, help),
        }
    }
}
