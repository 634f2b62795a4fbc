//! Internal to Throng: slices, halos and routing.
