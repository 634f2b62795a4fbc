//! The enumeration methods.

use throng_epl::{Enumeration, Expr};
use throng_model::Value;

use super::{Env, Fields};

impl<F: Fields + ?Sized> Env<'_, F> {
    pub(super) fn local(&self, number: usize) -> Value {
        self.locals.iter().rfind(|(local, _)| *local == number).map_or(Value::Null, |(_, value)| value.clone())
    }

    pub(super) fn enumerate(&self, enumeration: &Enumeration, _operands: &[Expr]) -> Value {
        match *enumeration {}
    }
}
