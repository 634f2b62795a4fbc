//! The methods of arrays that take lambdas.

#[derive(Clone, Debug, PartialEq)]
pub enum Enumeration {}
