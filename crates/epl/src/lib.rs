//! Internal to Throng: rule text to a checked program, with diagnostics.
