//! The monitoring station and the HTTP API. Internal to Throng: not a stable API.
