//! The sections `[tables.NAME]`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use throng_model::time::{format_period, parse_period};
use toml::Spanned;

use super::Column;
use crate::files::fault;
use crate::network::Network;
use crate::parameter::spell;
use crate::{Error, Repository};

/// In `throng.toml`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Entry {
    pub file: Option<PathBuf>,
    pub database: Option<Spanned<String>>,
    pub table: Option<String>,
    pub query: Option<String>,
    pub columns: Columns,
    pub refresh: Option<Refresh>,
}

/// In `network.toml`. A network knows no databases, which are the deployment's.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expectation {
    file: Option<Spanned<toml::Value>>,
    table: Option<String>,
    columns: Columns,
    headings: BTreeMap<Spanned<String>, Spanned<toml::Value>>,
    optional: bool,
    refresh: Option<Refresh>,
}

/// What a network says of a table, once its parameters have their values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Expected {
    pub file: Option<String>,
    pub table: Option<String>,
    pub columns: Columns,
    pub headings: BTreeMap<String, String>,
    pub optional: bool,
    pub refresh: Option<Refresh>,
}

/// Empty if the key is left out.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Vec<Column>")]
pub struct Columns(pub Vec<Column>);

/// In milliseconds, or never.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Refresh(pub Option<i64>);

impl Repository {
    /// For the faults that would otherwise wait until a rule reads the table.
    pub(crate) fn check_tables(&self) -> Result<(), Error> {
        for (name, entry) in &self.settings.tables {
            self.storage(name.span(), entry.file.as_deref(), entry.database.as_ref())?;
            if entry.table.is_some() && entry.query.is_some() {
                return Err(fault(&self.settings_file, name.span(), "give `table` or `query`, not both".into(), None));
            }
        }
        Ok(())
    }
}

impl Network {
    pub fn expected_tables(&self) -> Result<Vec<(String, Expected)>, Error> {
        self.tables.iter().map(|(name, expectation)| Ok((name.clone(), self.expected(expectation)?))).collect()
    }

    fn expected(&self, expectation: &Expectation) -> Result<Expected, Error> {
        let Expectation { file, table, columns, headings, optional, refresh } = expectation;
        let heading = |(column, heading): (&Spanned<String>, _)| {
            let declared = columns.0.iter().map(|Column(field)| field.name.as_str());
            if !declared.clone().any(|name| name == column.get_ref()) {
                return Err(Error::unknown("", "column", column.get_ref(), declared).at(&self.manifest, column.span()));
            }
            Ok((column.get_ref().clone(), self.text(heading, "a heading")?))
        };
        Ok(Expected {
            file: file.as_ref().map(|file| self.text(file, "a path")).transpose()?.filter(|file| !file.is_empty()),
            table: table.clone(),
            columns: columns.clone(),
            headings: headings.iter().map(heading).collect::<Result<_, _>>()?,
            optional: *optional,
            refresh: *refresh,
        })
    }

    /// As it is written, or from a parameter.
    fn text(&self, written: &Spanned<toml::Value>, what: &str) -> Result<String, Error> {
        let from = match written.get_ref() {
            toml::Value::String(text) => return Ok(text.clone()),
            other => other.as_table().filter(|keys| keys.len() == 1).and_then(|keys| keys.get("from")?.as_str()),
        };
        let message = format!("write {what}, or {{ from = \"PARAMETER\" }}");
        let from = from.ok_or_else(|| fault(&self.manifest, written.span(), message, None))?;
        let known = self.parameters.keys().map(String::as_str);
        let unknown = || Error::unknown("", "parameter", from, known).at(&self.manifest, written.span());
        self.parameters.get(from).map(|(_, parameter)| parameter.text.clone()).ok_or_else(unknown)
    }
}

impl TryFrom<Vec<Column>> for Columns {
    type Error = String;

    fn try_from(columns: Vec<Column>) -> Result<Self, String> {
        let is_repeated = |&place: &usize| columns[..place].iter().any(|other| other.0.name == columns[place].0.name);
        match (0..columns.len()).find(is_repeated) {
            Some(place) => Err(format!("the column `{}` is declared twice", columns[place].0.name)),
            None if columns.is_empty() => Err("name a column, or leave `columns` out to take all".into()),
            None => Ok(Columns(columns)),
        }
    }
}

impl<'de> Deserialize<'de> for Refresh {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = spell(&toml::Value::deserialize(deserializer)?);
        match (text != "never").then(|| parse_period(&text)).transpose().map_err(D::Error::custom)? {
            Some(..MIN_REFRESH) => {
                Err(D::Error::custom(format!("this is at least {}, or \"never\"", format_period(MIN_REFRESH))))
            }
            period => Ok(Refresh(period)),
        }
    }
}

/// Two of a gateway's watermarks.
const MIN_REFRESH: i64 = 100;
