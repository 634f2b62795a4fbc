//! The built-in functions whose value follows from their arguments alone.

#[derive(Clone, Debug, PartialEq)]
pub enum Function {}
