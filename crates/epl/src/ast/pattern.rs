//! Event patterns as they were written.

#[derive(Debug)]
pub struct Pattern {}

/// The fields of `timer:at(…)`, `output … at (…)` and a context's `start (…)`.
#[derive(Debug)]
pub struct Cron {}
