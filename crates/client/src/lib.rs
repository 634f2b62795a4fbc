//! The library with which a mobile node reports to Throng.
