//! Reads users' files into chunks of events, and writes results. Internal to Throng: not a stable API.
//!
//! `source` and `blocks` turn bytes into blocks of whole lines. `decode` finds the format, and has `table` or `json`
//! parse each block into a `batch`. Then `replay` (a file) or `reorder` (a stream) puts the events in order of time.
//! `fcd` first turns SUMO's XML into a table. `reference` reads the tables that rules join against.

mod batch;
mod blocks;
mod columns;
mod decode;
mod error;
mod fcd;
mod feeds;
mod foreign;
mod json;
mod options;
mod reader;
mod reference;
mod reorder;
mod replay;
mod scalar;
mod source;
mod summary;
mod table;
#[cfg(test)]
mod tests;
mod time;
mod write;

pub use error::{Cause, Error};
pub use feeds::{FeedError, Fix, GtfsFeed, NmeaDecoder};
pub use options::{ColumnMap, ColumnMapError, Options};
pub use reader::Reader;
pub use reference::{Container, Sheet};
pub use source::{Progress, Source};
pub use summary::{Effect, Finding, Summary};
pub use time::TimeReader;
pub use write::{ReportWriter, write_event, write_value};
