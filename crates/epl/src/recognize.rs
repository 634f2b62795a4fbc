//! A checked `match_recognize`.

use std::sync::Arc;

use throng_model::Schema;

use crate::{Aggregate, Expr};

/// Its conditions and measures read the row at hand as source 0, and its `terms` as the fields of source 1.
#[derive(Clone, Debug, PartialEq)]
pub struct Recognize {
    /// Of a result.
    pub schema: Arc<Schema>,
    /// Over one event, and not volatile.
    pub partition_by: Vec<Expr>,
    pub variables: Vec<RowVariable>,
    pub pattern: RowPattern,
    pub terms: Vec<MatchTerm>,
    /// One for each field of `schema`. The row at hand is the match's last, or each in turn.
    pub measures: Vec<Expr>,
    /// `all rows per match`.
    pub all_rows: bool,
    pub all_matches: bool,
    pub skip: Skip,
    /// How many seconds after its first row a match is reported. It reads no event.
    pub interval: Option<Expr>,
    pub reporting: Reporting,
    /// How many rows `prev` reaches back. Each partition keeps that many for good.
    pub lookback: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RowVariable {
    pub name: String,
    /// The row at hand counts as the variable's last while this is tested.
    pub condition: Expr,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RowPattern {
    Variable(usize),
    Sequence(Vec<RowPattern>),
    /// The earlier choices are preferred.
    Either(Vec<RowPattern>),
    Repeat {
        body: Box<RowPattern>,
        least: usize,
        most: Option<usize>,
        greedy: bool,
    },
}

/// Which partial matches a reported match ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    /// Those that began at or before its last row.
    PastLastRow,
    /// Those that began at or before its first row.
    ToNextRow,
    /// None.
    ToCurrentRow,
}

/// When a match is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reporting {
    /// At its last row.
    AtOnce,
    AtInterval,
    /// When it can grow no more, or else at the interval.
    Terminated,
    /// The same, but it also waits for the partial matches that began before it.
    Maximal,
}

/// Something that an expression reads of a match, as far as that has come. Where `of` names no variable, it means all the
/// match's rows.
#[derive(Clone, Debug, PartialEq)]
pub enum MatchTerm {
    /// `value`, with another row at hand: the one `back` rows of the partition before the anchor. Null if there is none.
    Pick {
        anchor: RowAnchor,
        back: usize,
        value: Expr,
    },
    /// An array of a variable's events, or null if it has none.
    Rows(usize),
    Count {
        of: Option<usize>,
    },
    /// With each of the rows at hand in turn.
    Aggregate {
        of: Option<usize>,
        aggregate: Box<Aggregate>,
    },
    /// The name of the variable that took the row at hand.
    Classifier,
    /// The value that this has at the end of the match.
    Final(Expr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowAnchor {
    AtHand,
    First { of: Option<usize>, offset: usize },
    Last { of: Option<usize>, offset: usize },
}

impl Recognize {
    /// Every expression in it.
    pub fn expressions(&self) -> Vec<&Expr> {
        let mut all: Vec<_> = self.partition_by.iter().chain(&self.measures).chain(&self.interval).collect();
        all.extend(self.variables.iter().map(|variable| &variable.condition));
        for term in &self.terms {
            match term {
                MatchTerm::Pick { value, .. } | MatchTerm::Final(value) => all.push(value),
                MatchTerm::Aggregate { aggregate, .. } => all.extend([&aggregate.value, &aggregate.filter]),
                MatchTerm::Rows(_) | MatchTerm::Count { .. } | MatchTerm::Classifier => {}
            }
        }
        all
    }

    /// The fields of a result that always equal this expression of `partition_by`.
    pub fn carriers(&self, key: &Expr) -> Vec<usize> {
        let exists = |anchor| match anchor {
            RowAnchor::AtHand => true,
            RowAnchor::First { of, offset } | RowAnchor::Last { of, offset } => {
                offset == 0 && of.is_none_or(|variable| !self.all_rows && self.pattern.needs(variable))
            }
        };
        let carries = |measure: &Expr| match MatchTerm::number(measure).map(|term| &self.terms[term]) {
            Some(MatchTerm::Pick { anchor, back: 0, value }) => value == key && exists(*anchor),
            _ => measure == key,
        };
        (0..self.measures.len()).filter(|&field| carries(&self.measures[field])).collect()
    }
}

impl RowPattern {
    /// Whether every match gives this variable a row.
    fn needs(&self, variable: usize) -> bool {
        match self {
            RowPattern::Variable(own) => *own == variable,
            RowPattern::Sequence(parts) => parts.iter().any(|part| part.needs(variable)),
            RowPattern::Either(choices) => choices.iter().all(|choice| choice.needs(variable)),
            RowPattern::Repeat { body, least, .. } => *least > 0 && body.needs(variable),
        }
    }
}

impl MatchTerm {
    /// The source whose fields are the terms.
    pub const SOURCE: usize = 1;

    /// The number of the term that an expression is, if it is one.
    pub fn number(expr: &Expr) -> Option<usize> {
        match *expr {
            Expr::Field { source: Self::SOURCE, field } => Some(field),
            _ => None,
        }
    }
}
