//! What files and gateways alike demand of a position report before any rule sees it.

use crate::geo;

/// The event type that a table of positions becomes, and that mobile nodes send.
pub const REPORT_TYPE: &str = "MNLocationReport";

/// The longest id, in bytes: far above a UUID or a URN, and small enough to keep one per node in memory.
pub const MAX_ID_BYTES: usize = 256;

/// Why a position cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadFix {
    /// What receivers report before they have a fix.
    #[error("position is exactly 0, 0")]
    NullIsland,
    #[error("position is not a number")]
    NotANumber,
    #[error("position is off the globe")]
    OffGlobe,
}

#[inline]
pub fn check_fix(lat: f64, lon: f64) -> Result<(), BadFix> {
    if lat.is_nan() || lon.is_nan() {
        Err(BadFix::NotANumber)
    } else if !geo::on_globe(lat, lon) {
        Err(BadFix::OffGlobe)
    } else if lat == 0.0 && lon == 0.0 {
        Err(BadFix::NullIsland)
    } else {
        Ok(())
    }
}
