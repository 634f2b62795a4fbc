//! Events that are kept for queries, compressed and indexed by type, time and place.
//!
//! A [`Shelf`] is a folder of packs with an index. A pack holds events of one type from one stretch of time, in pages
//! that each cover a small area. Packs never change: they are replaced. Every call blocks.

mod event;
mod fitting;
mod keep;
mod pack;
mod page;
mod selection;
mod shelf;

pub use event::{Event, Key, Shape, Shapes, sort};
pub use fitting::Fitting;
pub use keep::Keep;
pub use pack::{CLOCK, Pack, Packer};
pub use page::{decode_page, encode_page};
pub use selection::Selection;
pub use shelf::{Index, Revision, Shelf};

#[cfg(test)]
mod tests;
