//! What the operators `and`, `or` and `seq` say: which subevents occur together, and how far apart.

use super::build::At;
use crate::ast::{Expr, ExprKind, Operator, OperatorKind, Subevent};
use crate::{Arithmetic, Diagnostic};

/// A bit for each subevent, by its place.
pub type Set = u16;

/// The subevents in sight: a declaration's, and then that of the subquery at hand.
#[derive(Clone, Copy)]
pub struct Subevents<'d>(pub &'d [Subevent]);

impl<'d> Subevents<'d> {
    pub fn all(self) -> Set {
        (1 << self.0.len()) - 1
    }

    pub fn among(self, set: Set) -> impl Iterator<Item = &'d Subevent> {
        self.0.iter().enumerate().filter(move |(place, _)| set >> place & 1 == 1).map(|(_, subevent)| subevent)
    }

    /// The one that this is the name of, if any.
    pub fn meant_by(self, expr: &Expr) -> Set {
        let ExprKind::Name(name) = &expr.kind else { return 0 };
        self.0.iter().position(|subevent| subevent.alias.text == name.text).map_or(0, |place| 1 << place)
    }

    /// In its subqueries too.
    pub fn named_in(self, expr: &Expr) -> Set {
        expr.parts().into_iter().fold(0, |set, part| match &part.kind {
            ExprKind::Exists(select) => select.conditions.iter().fold(set, |set, inner| set | self.named_in(inner)),
            _ => set | self.meant_by(part),
        })
    }

    pub fn check_operators(self, constraint: &Expr) -> Result<(), Diagnostic> {
        for operator in operators(constraint) {
            let mut seen = 0;
            for operand in &operator.operands {
                let aliases = self.0.iter().map(|subevent| subevent.alias.text.as_str());
                match &operand.kind {
                    ExprKind::Name(name) if self.meant_by(operand) == 0 => {
                        let error = Diagnostic::error(name.span, format!("unknown subevent `{}`", name.text));
                        return Err(error.with_choices(&name.text, aliases));
                    }
                    ExprKind::Name(_) | ExprKind::Operator(_) => {}
                    _ => return Err(Diagnostic::error(operand.span, "expected a subevent's name, or an operator")),
                }
                let own = self.named_in(operand);
                if let Some(twice) = self.among(seen & own).next().filter(|_| operator.kind != OperatorKind::Or) {
                    let message = format!("`{}` stands twice in this operator", twice.alias.text);
                    return Err(Diagnostic::error(operand.span, message)
                        .with_help("for two events of one type, list it twice in `on`, under two names"));
                }
                seen |= own;
            }
            let mut parts = operator.window.iter().flat_map(|window| window.parts());
            if let Some(part) = parts.find(|part| self.meant_by(part) != 0 || is_constraint(part)) {
                return Err(Diagnostic::error(part.span, "a window must be a constant or a parameter"));
            }
        }
        Ok(())
    }

    /// The least sets that can meet the constraints. Without an `or` there is one, of all subevents.
    pub fn alternatives(self, constraints: &[&Expr]) -> Vec<Set> {
        let needed = constraints.iter().fold(self.all(), |set, constraint| set & !self.governed(constraint));
        let mut least: Vec<Set> = Vec::new();
        for set in (1..=self.all()).filter(|set| set & needed == needed) {
            if least.iter().all(|known| known & !set != 0) && constraints.iter().all(|c| self.admits(c, set)) {
                least.push(set);
            }
        }
        least
    }

    /// The operands of its operators, where one of those must hold for it to.
    pub fn governed(self, constraint: &Expr) -> Set {
        match &constraint.kind {
            ExprKind::Operator(_) => self.named_in(constraint),
            ExprKind::And(list) => list.iter().fold(0, |set, one| set | self.governed(one)),
            ExprKind::Or(list) => {
                let mut branches = list.iter().map(|one| self.governed(one));
                branches.try_fold(0, |set, branch| (branch != 0).then_some(set | branch)).unwrap_or(0)
            }
            _ => 0,
        }
    }

    fn admits(self, constraint: &Expr, present: Set) -> bool {
        match &constraint.kind {
            ExprKind::Operator(_) => self.occurs(constraint, present),
            ExprKind::And(list) => list.iter().all(|one| self.admits(one, present)),
            ExprKind::Or(list) => list.iter().any(|one| self.admits(one, present)),
            _ => true,
        }
    }

    /// Whether an operand has the subevents that it needs.
    pub fn occurs(self, operand: &Expr, present: Set) -> bool {
        let occurs = |inner| self.occurs(inner, present);
        match &operand.kind {
            ExprKind::Operator(Operator { kind: OperatorKind::Or, operands, .. }) => operands.iter().any(occurs),
            ExprKind::Operator(Operator { operands, .. }) => operands.iter().all(occurs),
            _ => self.meant_by(operand) & present != 0,
        }
    }

    /// The subevents that lie within a bounded time of those `known`, wherever all the constraints hold.
    pub fn tied_to(self, mut known: Set, constraints: &[&Expr], present: Set) -> Set {
        loop {
            let more = constraints.iter().fold(known, |set, constraint| self.tie(set, constraint, present));
            if more == known {
                return known;
            }
            known = more;
        }
    }

    fn tie(self, known: Set, constraint: &Expr, present: Set) -> Set {
        let in_any_case = |list: &[Expr]| list.iter().fold(present, |set, one| set & self.tie(known, one, present));
        let in_turn = |list: &[Expr]| list.iter().fold(known, |set, one| self.tie(set, one, present));
        match &constraint.kind {
            // What never holds lets nothing lie far apart.
            ExprKind::Operator(_) if !self.occurs(constraint, present) => present,
            ExprKind::Operator(Operator { window: None, operands, .. }) | ExprKind::Or(operands) => {
                in_any_case(operands)
            }
            ExprKind::Operator(_) if self.named_in(constraint) & known != 0 => {
                known | self.named_in(constraint) & present
            }
            ExprKind::And(list) => in_turn(list),
            _ if self.meant_by(constraint) & !present != 0 => present,
            _ => known,
        }
    }

    /// Whether it holds only where the subevent `one` comes before another.
    pub fn puts_earlier(self, one: Set, constraint: &Expr) -> bool {
        let earlier = |inner| self.puts_earlier(one, inner);
        match &constraint.kind {
            ExprKind::Operator(Operator { kind: OperatorKind::Or, operands, .. }) | ExprKind::Or(operands) => {
                operands.iter().all(earlier)
            }
            ExprKind::Operator(Operator { kind, operands, .. }) => {
                let mut leading = operands.iter().rev().skip(1);
                *kind == OperatorKind::Seq && leading.any(|operand| self.named_in(operand) & one != 0)
                    || operands.iter().any(earlier)
            }
            ExprKind::And(list) => list.iter().any(earlier),
            _ => false,
        }
    }
}

/// The parts of a condition that must each hold.
pub fn conjuncts<'e>(conditions: impl IntoIterator<Item = &'e Expr>) -> Vec<&'e Expr> {
    let split = |one: &'e Expr| if let ExprKind::And(list) = &one.kind { conjuncts(list) } else { vec![one] };
    conditions.into_iter().flat_map(split).collect()
}

/// Whether it is an operator or an `exists`.
pub fn is_constraint(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Operator(_) | ExprKind::Exists(_))
}

/// Not those of its subqueries.
pub fn operators(constraint: &Expr) -> impl Iterator<Item = &Operator> {
    let parts = constraint.parts().into_iter();
    parts.filter_map(|part| if let ExprKind::Operator(operator) = &part.kind { Some(operator) } else { None })
}

/// The sum of the windows, which no chain of tied subevents outlasts.
pub fn horizon(constraints: &[&Expr]) -> Option<Expr> {
    let windows = constraints.iter().flat_map(|one| operators(one)).filter_map(|one| one.window.as_deref().cloned());
    windows.reduce(|sum, window| At(sum.span.to(window.span)).arithmetic(sum, Arithmetic::Add, window))
}
