//! Sources and sinks that speak other systems' protocols. Internal to Throng: not a stable API.
