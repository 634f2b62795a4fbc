//! The functions of geometry.

use throng_epl::{Expr, Space};
use throng_model::Value;

use super::{Env, Fields};

impl<F: Fields + ?Sized> Env<'_, F> {
    pub(super) fn space(&self, space: &Space, _operands: &[Expr]) -> Value {
        match *space {}
    }
}
