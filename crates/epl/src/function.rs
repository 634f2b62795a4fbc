//! The built-in functions whose value follows from their arguments alone.

use crate::Space;

#[derive(Clone, Debug, PartialEq)]
pub enum Function {
    Space(Space),
}

impl Function {
    /// For `explain`.
    pub fn name(&self) -> &'static str {
        match self {
            Function::Space(space) => space.name(),
        }
    }
}
