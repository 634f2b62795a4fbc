//! Events, values, schemas, time, geometry and the vector kernel. Internal to Throng: not a stable API.

pub mod calendar;
pub mod geo;
pub mod loose;
pub mod near;
pub mod parallel;
pub mod report;
pub mod system;
pub mod time;

mod area;
mod geometry;
mod order;
mod schema;
mod suggest;
mod table;
mod value;

pub use area::{Area, Region};
pub use geometry::{Bounds, Geometry, GeometryError, Neighbours, Position, Surface};
pub use order::{Lane, Order, Phase, Rank, Root};
pub use schema::{Field, Schema, Type};
pub use suggest::nearest_name;
pub use table::{Chunk, Column, Table};
pub use time::Time;
pub use value::{Row, StableHasher, Text, Value};
