//! The built-in functions whose value follows from their arguments alone.

use std::fmt::Debug;

use crate::{Conversion, Space};

/// Unless a variant says otherwise, a null operand gives null, and so does one for which Java would throw.
#[derive(Clone, Debug, PartialEq)]
pub enum Function {
    Date(DateFunction),
    /// Of any values, nulls too.
    Hash,
    Number(NumberFunction),
    Space(Space),
    /// One value of `String.format`. Null is spelt out.
    Spell(Conversion),
    Text(TextFunction),
}

/// The first operand is a time in milliseconds, or the text to parse. The last is a zone's name, except in `Between`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateFunction {
    /// Two bounds in either order, then perhaps whether the lower and the upper one are included.
    Between,
    Format,
    Get(DateField),
    Parse,
    /// Months, days and milliseconds, which are added in that order.
    Plus,
    RoundCeiling(DateField),
    RoundFloor(DateField),
    RoundHalf(DateField),
    /// In these three, a null leaves its field as it is, and a value out of range carries over.
    Set(DateField),
    WithDate,
    WithTime,
    WithMax(DateField),
    WithMin(DateField),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateField {
    Era,
    Year,
    /// From 0, as in Java.
    Month,
    /// From 1, as in SQL.
    MonthNumber,
    /// Weeks start on Sunday, and the first of a year has 1 January in it.
    Week,
    DayOfYear,
    /// Sunday is 1.
    DayOfWeek,
    Day,
    Hour,
    Minute,
    Second,
    Millisecond,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberFunction {
    Acos,
    Asin,
    Atan,
    Atan2,
    Cbrt,
    CopySign,
    Cos,
    Cosh,
    Exp,
    Expm1,
    FloorDiv,
    FloorMod,
    Hypot,
    IeeeRemainder,
    IsFinite,
    IsInfinite,
    IsNaN,
    Log,
    Log10,
    Log1p,
    Rint,
    /// To a number of decimal places.
    RoundTo,
    Signum,
    Sin,
    Sinh,
    Tan,
    Tanh,
    ToDegrees,
    ToRadians,
}

/// Places and lengths count characters. Java's methods number them from 0, and SQL's functions from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextFunction {
    CharAt,
    CompareTo,
    /// Of any simple values. Nulls are left out.
    Concat,
    Contains,
    EndsWith,
    /// These two are false if the second operand is null.
    Equals,
    EqualsIgnoreCase,
    IndexOf,
    IsBlank,
    IsEmpty,
    Join,
    LastIndexOf,
    Length,
    /// With the escape character.
    Like(char),
    Lower,
    Lpad,
    Ltrim,
    Matches,
    /// False for null.
    ParseBoolean,
    ParseInt,
    ParseLong,
    RegexpExtract,
    Repeat,
    Replace,
    ReplaceAll,
    ReplaceFirst,
    Rpad,
    Rtrim,
    Split,
    SplitPart,
    StartsWith,
    Strip,
    Strpos,
    Substr,
    Substring,
    Trim,
    Upper,
    /// Null is spelt out.
    ValueOf,
}

impl Function {
    /// For `explain`.
    pub fn name(&self) -> String {
        match self {
            Function::Date(function) => camel_case(function).replace(['(', ')'], ""),
            Function::Hash => "hash".into(),
            Function::Number(function) => format!("Math.{}", camel_case(function)),
            Function::Space(space) => space.name().into(),
            Function::Spell(_) => "String.format".into(),
            Function::Text(TextFunction::Like(_)) => "like".into(),
            Function::Text(function) => camel_case(function),
        }
    }
}

pub(crate) fn camel_case(variant: impl Debug) -> String {
    let mut name = format!("{variant:?}");
    name[..1].make_ascii_lowercase();
    name
}
