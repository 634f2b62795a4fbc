//! Rule text to a checked program, with diagnostics. Internal to Throng: not a stable API.

mod ast;
mod check;
mod diagnostic;
mod expr;
mod lexer;
mod parser;
mod print;
mod program;

pub use check::{Checked, Module, Parameter, check};
pub use diagnostic::{Diagnostic, FileId, Severity, SourceFile, Span};
pub use expr::{Arithmetic, Comparison, Expr, Math, Op, Pattern};
pub use program::{Aggregate, AggregateKind, Peaks, Program, SortKey, Source, Statement, Stream, StreamId, Window};
