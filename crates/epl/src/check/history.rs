//! `#history`, a source that is only looked up.

use super::Outcome;
use crate::{Diagnostic, Expr, Op, Origin, Read, Source, Span, Statement, ast};

pub fn history_in(windows: &ast::Windows) -> Option<Span> {
    windows.calls.iter().find(|call| call.name.text.eq_ignore_ascii_case("history")).map(|call| call.name.span)
}

/// A store must be able to answer for it, with no regard to what the statement has seen.
pub fn check_source(source: &Source, written: &ast::Source) -> Outcome<()> {
    let Some(span) = history_in(&written.windows) else { return Ok(()) };
    let (message, help) = match source.origin {
        Origin::Pattern(_) | Origin::Mirror(_) | Origin::Store(_) => {
            ("only a stream has a `#history`", "insert these rows into a stream of their own, and read that")
        }
        _ if written.windows.calls.len() > 1 => {
            ("`#history` takes no other window beside it", "pick among its events with `where` or an aggregate")
        }
        _ if written.recognize.is_some() => (
            "`match_recognize` cannot read a `#history`",
            "insert the matches into a stream of their own, and read the `#history` of that",
        ),
        _ if source.filter.is_volatile() => {
            ("the filter of a `#history` can read only the event itself", "move this test to `where`")
        }
        _ => return Ok(()),
    };
    Err(Diagnostic::error(span, message).with_help(help))
}

pub fn check_statement(statement: &Statement) -> Outcome<()> {
    let refuse = |what| Err(Diagnostic::unsupported(statement.span, what));
    if statement.context.is_some() && statement.all_sources().any(|source| source.is_history) {
        return refuse("`#history` in a context");
    }
    let mut looks_back = |part: &Expr| match part {
        Expr::Call(Op::Read(Read::Previous(_) | Read::Prior(_)), operands) => {
            matches!(operands[0], Expr::Event(source) if statement.sources[source].is_history)
        }
        _ => false,
    };
    match statement.expressions().iter().any(|expr| expr.any(&mut looks_back)) {
        true => refuse("`prev` or `prior` of a `#history`"),
        false => Ok(()),
    }
}
