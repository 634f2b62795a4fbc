//! Rule text to a checked program, with diagnostics. Internal to Throng: not a stable API.

mod aggregate;
mod ast;
mod check;
mod context;
mod diagnostic;
mod enumeration;
mod expr;
mod external;
mod function;
mod layout;
mod lexer;
mod parser;
mod pattern;
mod print;
mod program;
mod recognize;
mod regexp;
mod space;
mod statement;
mod window;

pub use aggregate::*;
pub use check::{Checked, Module, Parameter, check};
pub use context::*;
pub use diagnostic::{Diagnostic, FileId, Severity, SourceFile, Span};
pub use enumeration::*;
pub use expr::*;
pub use external::*;
pub use function::*;
pub use layout::*;
pub use pattern::*;
pub use program::*;
pub use recognize::*;
pub use regexp::*;
pub use space::*;
pub use statement::*;
pub use window::*;
