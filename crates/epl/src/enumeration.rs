//! The methods of arrays.

use std::ops::Range;

/// Its operands are the array, then the argument that is no lambda, if the method has one, then the lambda's body.
/// A null array gives null.
#[derive(Clone, Debug, PartialEq)]
pub struct Enumeration {
    pub method: ArrayMethod,
    /// The numbers of the lambda's parameters: the result so far (`aggregate` only), the element, its index and the
    /// array's size, as far as they go. Without a lambda this is empty, and each element stands for itself.
    pub parameters: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArrayMethod {
    Aggregate,
    AllOf,
    AnyOf,
    ArrayOf,
    Average,
    Contains,
    CountOf,
    DistinctOf,
    Except,
    FirstOf,
    Intersect,
    LastOf,
    LeastFrequent,
    Max,
    MaxBy,
    Min,
    MinBy,
    MostFrequent,
    OrderBy,
    OrderByDesc,
    Reverse,
    SelectFrom,
    SequenceEqual,
    SumOf,
    Take,
    TakeLast,
    TakeWhile,
    TakeWhileLast,
    Union,
    Where,
}

impl Enumeration {
    /// Gives the body's value for each element, which it reads as `Expr::Local(element)`. Nulls are left out.
    pub fn select_from(element: usize) -> Self {
        Enumeration { method: ArrayMethod::SelectFrom, parameters: element..element + 1 }
    }

    /// As [`Self::select_from`], but nulls stay.
    pub fn map(element: usize) -> Self {
        Enumeration { method: ArrayMethod::ArrayOf, parameters: element..element + 1 }
    }

    /// For `explain`.
    pub fn name(&self) -> String {
        crate::function::camel_case(self.method)
    }
}
