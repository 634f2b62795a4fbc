use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use throng_formats::Sheet;

use crate::{Error, Server, postgres, sqlite};

/// Where a database is. `Display` names it for messages.
#[derive(Clone)]
pub enum Database {
    Sqlite(PathBuf),
    Postgres(Box<Server>),
}

#[derive(Clone, Copy, Debug)]
pub enum Query<'a> {
    /// All of a table or a view. In PostgreSQL it may be `schema.name`.
    Table(&'a str),
    Sql(&'a str),
}

impl Database {
    /// Connects, reads and changes nothing.
    pub fn read(&self, query: Query) -> Result<Sheet, Error> {
        let mut sheet = match self {
            Database::Sqlite(path) => sqlite::read(path, query, LONGEST_QUERY)?,
            Database::Postgres(server) => postgres::read(server, query, LONGEST_QUERY)?,
        };
        // A database may give the same rows in another order, which must be neither a new version nor another answer.
        if !matches!(query, Query::Sql(sql) if names_an_order(sql)) {
            sheet.sort();
        }
        Ok(sheet)
    }
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Database::Sqlite(path) => path.display().fmt(f),
            Database::Postgres(server) => server.fmt(f),
        }
    }
}

/// An identifier, as both databases read it.
pub(crate) fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Whether it has an `order by` outside all brackets.
fn names_an_order(sql: &str) -> bool {
    let mut depth = 0;
    let outside = sql.chars().map(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        if depth == 0 && c != ')' { c.to_ascii_lowercase() } else { ' ' }
    });
    outside.collect::<String>().split_whitespace().collect::<Vec<_>>().windows(2).any(|pair| pair == ["order", "by"])
}

/// Many times what the largest table that fits in memory takes to arrive.
const LONGEST_QUERY: Duration = Duration::from_secs(300);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_outer_query_can_fix_the_order() {
        assert!(names_an_order("select * from (select 1)ORDER\n BY 1"));
        assert!(!names_an_order("select rank() over (order by a), border by from t"));
    }
}
