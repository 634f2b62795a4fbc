//! Queries that move with their user. Internal to Throng: not a stable API.
