use std::str::FromStr;

use crate::error::quoted;

/// How to read an input.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub columns: ColumnMap,
    /// A strftime layout, or the unit of numbers: `s`, `ms`, `us`, `ns` or `spreadsheet`.
    pub time_format: Option<String>,
    /// Stop at the first bad row or unreadable field.
    pub strict: bool,
    /// How far a stream is reordered, in milliseconds.
    pub lateness: i64,
    /// The index of the schema that a table's rows, and JSON objects with no `type`, become.
    pub table_type: usize,
    /// The bytes in which files' events are sorted, past which they go to disk. By default 1 GiB.
    pub sort_memory: Option<usize>,
}

/// Which column fills which field, by name or by number from 1: `id=codigo,ts=3`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ColumnMap(pub(crate) Vec<(String, String)>);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ColumnMapError {
    #[error("{0} is not FIELD=COLUMN; write it like id=codigo,ts=3")]
    NotAPair(String),
    #[error("the field {0} is given twice")]
    Repeated(String),
    #[error("columns are numbered from 1, so {0} names none")]
    Zero(String),
}

impl ColumnMap {
    pub(crate) fn column(&self, field: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| name.eq_ignore_ascii_case(field)).map(|(_, column)| &**column)
    }
}

impl FromStr for ColumnMap {
    type Err = ColumnMapError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut pairs: Vec<(String, String)> = Vec::new();
        for pair in text.split(',').filter(|pair| !pair.trim().is_empty()) {
            let (field, column) = pair
                .split_once('=')
                .map(|(field, column)| (field.trim(), column.trim()))
                .filter(|(field, column)| !field.is_empty() && !column.is_empty())
                .ok_or_else(|| ColumnMapError::NotAPair(quoted(pair)))?;
            if column.parse() == Ok(0_usize) {
                return Err(ColumnMapError::Zero(quoted(pair)));
            }
            if pairs.iter().any(|(other, _)| other == field) {
                return Err(ColumnMapError::Repeated(quoted(field)));
            }
            pairs.push((field.to_owned(), column.to_owned()));
        }
        Ok(ColumnMap(pairs))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_map_is_pairs_of_field_and_column() {
        let pairs = vec![("id".into(), "bus no".into()), ("ts".into(), "3".into())];
        assert_eq!("id = bus no, ts=3,".parse(), Ok(ColumnMap(pairs)));
        assert_eq!("id".parse::<ColumnMap>(), Err(ColumnMapError::NotAPair("`id`".into())));
        assert_eq!("id=".parse::<ColumnMap>(), Err(ColumnMapError::NotAPair("`id=`".into())));
        assert_eq!("id=0".parse::<ColumnMap>(), Err(ColumnMapError::Zero("`id=0`".into())));
        assert_eq!("id=1,id=2".parse::<ColumnMap>(), Err(ColumnMapError::Repeated("`id`".into())));
    }
}
