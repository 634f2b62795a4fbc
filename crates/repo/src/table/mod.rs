//! Where reference tables come from.

mod catalog;
mod entry;

pub(crate) use catalog::{Catalog, table_files};
pub(crate) use entry::{Entry, Expectation, Expected};

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use throng_model::{Field, Type};

use crate::Storage;

/// A reference table, before it is read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub name: String,
    pub storage: Storage,
    /// Which table of a database or a GTFS feed it is.
    pub table: String,
    /// In place of `table`.
    pub query: Option<String>,
    /// Empty until they have been inferred, if they are not declared.
    pub columns: Vec<Column>,
    /// In milliseconds. None if it is read only once.
    pub refresh: Option<i64>,
    /// Whether a file that is missing stands for no rows.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
    /// By column: its name in the source, where that is another.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headings: BTreeMap<String, String>,
}

/// Written `NAME TYPE`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Column(pub Field);

/// Gives the columns of a table that declares none, or says why it cannot.
pub type Infer<'a> = &'a mut dyn FnMut(&Table) -> Result<Vec<Field>, String>;

impl TryFrom<String> for Column {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let types = [Type::String, Type::Bool, Type::Int, Type::Long, Type::Double, Type::Geometry];
        let (name, spelled) = text.trim_end().rsplit_once(' ').unwrap_or_default();
        match types.iter().find(|ty| ty.to_string().eq_ignore_ascii_case(spelled)) {
            Some(ty) if !name.trim().is_empty() => Ok(Column(Field { name: name.trim().to_owned(), ty: ty.clone() })),
            _ => {
                Err(format!("write a column as its name and then one of {}", types.map(|ty| ty.to_string()).join(", ")))
            }
        }
    }
}

impl From<Column> for String {
    fn from(Column(field): Column) -> Self {
        format!("{} {}", field.name, field.ty)
    }
}
