//! Internal to Throng: reads and writes users' files.
