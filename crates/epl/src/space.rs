//! The functions of geometry.

#[derive(Clone, Debug, PartialEq)]
pub enum Space {}

impl Space {
    pub fn name(&self) -> &'static str {
        match *self {}
    }
}
