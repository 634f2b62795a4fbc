//! The built-in functions.

use throng_epl::{Expr, Function};
use throng_model::Value;

use super::{Env, Fields};

impl<F: Fields + ?Sized> Env<'_, F> {
    pub(super) fn function(&self, function: &Function, operands: &[Expr]) -> Value {
        match function {
            Function::Space(space) => self.space(space, operands),
        }
    }
}
