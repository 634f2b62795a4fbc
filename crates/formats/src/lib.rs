//! Reads users' files into chunks of events, and writes results. Internal to Throng: not a stable API.
//!
//! `input` finds the format. Text is cut into `blocks` of whole lines, and `decode` has `table` or `json` parse each
//! into a `batch`. `records` first turns JSON documents, GeoJSON, GPX and Parquet into JSON lines, and `fcd` SUMO's XML
//! into a table. `fixes` makes batches from the decoders in `feeds`. Then `sort` (for `files`) or `reorder` (for a
//! stream) puts the events in order of time. `reference` reads the tables that rules join against.

mod batch;
mod blocks;
mod columns;
mod decode;
mod error;
mod fcd;
mod feeds;
mod files;
mod fixes;
mod foreign;
mod input;
mod json;
mod options;
mod reader;
mod records;
mod reference;
mod reorder;
mod scalar;
mod sort;
mod source;
mod summary;
mod table;
mod tally;
#[cfg(test)]
mod tests;
mod time;
mod write;
mod xml;

pub use error::{Cause, Error};
pub use feeds::{FeedError, Fix, GtfsFeed, NmeaDecoder};
pub use options::{ColumnMap, ColumnMapError, Options};
pub use reader::Reader;
pub use reference::{Container, Sheet};
pub use source::{Progress, Source};
pub use summary::{Effect, Finding, Summary};
pub use time::TimeReader;
pub use write::{OutputFormat, ReportWriter, ResultWriter, write_event, write_value};
