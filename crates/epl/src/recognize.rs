//! A checked `match_recognize`.

use std::sync::Arc;

use throng_model::Schema;

use crate::Expr;

#[derive(Clone, Debug, PartialEq)]
pub struct Recognize {
    /// Of a result.
    pub schema: Arc<Schema>,
    /// Over one event, and not volatile.
    pub partition_by: Vec<Expr>,
}

impl Recognize {
    /// Every expression in it.
    pub fn expressions(&self) -> Vec<&Expr> {
        self.partition_by.iter().collect()
    }

    /// The fields of a result that always equal this expression of `partition_by`.
    pub fn carriers(&self, _key: &Expr) -> Vec<usize> {
        Vec::new()
    }
}
