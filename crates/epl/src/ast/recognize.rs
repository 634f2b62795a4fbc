//! `match_recognize` as it was written.

#[derive(Debug)]
pub struct Recognize {}
