//! The `pattern` of a `match_recognize`.

use throng_model::{Type, Value};

use crate::ast::{self, RowQuantifier};
use crate::check::Outcome;
use crate::check::scope::Scope;
use crate::{Diagnostic, RowPattern, Span};

impl Scope<'_, '_> {
    /// With the number of its parts, once repeats and permutations are written out. Adds the names of new variables.
    pub(super) fn row_pattern(
        &mut self,
        pattern: &ast::RowPattern,
        names: &mut Vec<String>,
        span: Span,
    ) -> Outcome<(RowPattern, usize)> {
        let within_limit = |size: usize| {
            let message = format!("written out in full, this pattern passes the limit of {MAX_PARTS} parts");
            if size > MAX_PARTS { Err(Diagnostic::error(span, message)) } else { Ok(size) }
        };
        match pattern {
            ast::RowPattern::Variable(name) => {
                let variable = names.iter().position(|known| *known == name.text).unwrap_or(names.len());
                if variable == MAX_VARIABLES {
                    let message = format!("a pattern may have at most {MAX_VARIABLES} variables");
                    return Err(Diagnostic::error(name.span, message));
                }
                names.extend((variable == names.len()).then(|| name.text.clone()));
                Ok((RowPattern::Variable(variable), 1))
            }
            ast::RowPattern::Repeat { body, quantifier, greedy } => {
                let (body, size) = self.row_pattern(body, names, span)?;
                let (least, most) = self.row_counts(quantifier)?;
                let size = within_limit((size + 1).saturating_mul(most.unwrap_or(least).max(1)))?;
                Ok((RowPattern::Repeat { body: Box::new(body), least, most, greedy: *greedy }, size))
            }
            ast::RowPattern::Sequence(written)
            | ast::RowPattern::Either(written)
            | ast::RowPattern::Permute(written) => {
                let (mut parts, mut size) = (Vec::new(), 0);
                for part in written {
                    let (part, own) = self.row_pattern(part, names, span)?;
                    size = within_limit(size + own)?;
                    parts.push(part);
                }
                Ok(match pattern {
                    _ if parts.len() == 1 => (parts.remove(0), size),
                    ast::RowPattern::Sequence(_) => (RowPattern::Sequence(parts), size),
                    ast::RowPattern::Either(_) => (RowPattern::Either(parts), size),
                    _ => {
                        let size = within_limit((1..=parts.len()).fold(size, usize::saturating_mul))?;
                        (RowPattern::Either(permutations(&parts).into_iter().map(RowPattern::Sequence).collect()), size)
                    }
                })
            }
        }
    }

    fn row_counts(&mut self, quantifier: &RowQuantifier) -> Outcome<(usize, Option<usize>)> {
        let mut count = |count: &ast::Expr, least: usize| {
            let rows = match self.constant(count, &Type::Long)? {
                Value::Int(rows) => usize::try_from(rows).ok().filter(|rows| *rows >= least),
                _ => None,
            };
            rows.ok_or_else(|| Diagnostic::error(count.span, format!("this count must be at least {least}")))
        };
        Ok(match quantifier {
            RowQuantifier::Optional => (0, Some(1)),
            RowQuantifier::Any => (0, None),
            RowQuantifier::AtLeastOne => (1, None),
            RowQuantifier::Exactly(times) => count(times, 1).map(|times| (times, Some(times)))?,
            RowQuantifier::Between(bounds) => {
                let least = bounds[0].as_ref().map_or(Ok(0), |least| count(least, 0))?;
                (least, bounds[1].as_ref().map(|most| count(most, least.max(1))).transpose()?)
            }
        })
    }
}

/// In the order of a dictionary, which is that of preference.
fn permutations(parts: &[RowPattern]) -> Vec<Vec<RowPattern>> {
    if parts.is_empty() {
        return vec![Vec::new()];
    }
    let beginning_with = |first: usize| {
        let rest = [&parts[..first], &parts[first + 1..]].concat();
        permutations(&rest).into_iter().map(move |rest| [parts[first].clone()].into_iter().chain(rest).collect())
    };
    (0..parts.len()).flat_map(beginning_with).collect()
}

/// The most rows that one match can give a variable, where 2 stands for any more.
pub fn most_rows(pattern: &RowPattern, variable: usize) -> usize {
    let rows = match pattern {
        RowPattern::Variable(own) => usize::from(*own == variable),
        RowPattern::Sequence(parts) => parts.iter().map(|part| most_rows(part, variable)).sum(),
        RowPattern::Either(choices) => choices.iter().map(|choice| most_rows(choice, variable)).max().unwrap_or(0),
        RowPattern::Repeat { body, most, .. } => most_rows(body, variable) * most.unwrap_or(2),
    };
    rows.min(2)
}

/// Room for an hour of seconds, or for the permutations of six variables. The automaton can grow with its square.
const MAX_PARTS: usize = 10_000;

/// Each row may be tested against all of them.
const MAX_VARIABLES: usize = 256;
