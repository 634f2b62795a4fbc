//! Spells the expressions of a declaration in EPL, for one set of subevents that occur together.

use super::build::{At, column};
use super::constraint::{Set, Subevents};
use super::{NODE, NODE_ATTRIBUTES, Translated};
use crate::ast::{Column, Declaration, Expr, ExprKind, Name, Operator, OperatorKind, Subevent};
use crate::{Arithmetic, Comparison, Diagnostic};

#[derive(Clone, Copy)]
pub struct Scene<'d> {
    pub declaration: &'d Declaration,
    pub subevents: Subevents<'d>,
    pub present: Set,
    /// Whether the rows have a [`time_field`] for each subevent. If not, the time is now.
    pub is_stamped: bool,
}

/// The names that a translation makes up have a space, so that they meet none of the author's.
pub fn time_field(subevent: &Subevent) -> String {
    format!("time of {}", subevent.alias.text)
}

impl<'d> Scene<'d> {
    /// The base schema, and then the other attributes.
    pub fn attributes(self) -> Translated<Vec<Column>> {
        let mut given: Vec<_> = self.declaration.attributes.iter().collect();
        let mut columns = Vec::new();
        for (name, default) in self.base_schema() {
            columns.push(match given.iter().position(|(own, _)| own.text == name).map(|place| given.remove(place)) {
                Some((name, value)) => column(name.clone(), self.spell(value)?),
                None => column(At(self.declaration.name.span).name(name), default),
            });
        }
        for (name, value) in given {
            columns.push(column(name.clone(), self.spell(value)?));
        }
        Ok(columns)
    }

    fn base_schema(self) -> [(&'static str, Expr); 5] {
        let (first, at) = (&self.first().alias.text, At(self.first().stream.span));
        let of_each = |field| self.own().map(|one| At(one.stream.span).member(&one.alias.text, field)).collect();
        let events = self.own().map(|one| at.read(&one.alias.text));
        let id = at.call("hash", events.chain(self.own().map(|one| self.time(one, at))).collect());
        let [loc, start, end] = if self.declaration.is_primitive {
            let loc = at.call("coalesce", vec![at.member(first, "loc"), at.member(first, "node_loc")]);
            [loc, self.seconds(at), self.seconds(at)]
        } else {
            [at.member(first, "loc"), at.least(of_each("start_time")), at.greatest(of_each("end_time"))]
        };
        let node_id = at.member(first, "node_id");
        [("event_id", id), ("loc", loc), ("start_time", start), ("end_time", end), ("node_id", node_id)]
    }

    /// The declaration's subevents that are present.
    fn own(self) -> impl Iterator<Item = &'d Subevent> {
        Subevents(&self.declaration.subevents).among(self.present)
    }

    fn first(self) -> &'d Subevent {
        &self.subevents.0[self.present.trailing_zeros() as usize]
    }

    /// When it was detected, in milliseconds.
    pub fn time(self, subevent: &Subevent, at: At) -> Expr {
        if self.is_stamped { at.read(&time_field(subevent)) } else { at.now() }
    }

    fn seconds(self, at: At) -> Expr {
        let last = at.greatest(self.own().map(|one| self.time(one, at)).collect());
        at.arithmetic(last, Arithmetic::Divide, at.number(1_000.0))
    }

    /// It leaves each `exists` as it is.
    pub fn spell(self, expr: &Expr) -> Translated<Expr> {
        let mut expr = expr.clone();
        self.respell(&mut expr).map(|()| expr)
    }

    fn respell(self, expr: &mut Expr) -> Translated<()> {
        let (at, absent) = (At(expr.span), self.subevents.meant_by(expr) & !self.present);
        match &mut expr.kind {
            ExprKind::Operator(_) => *expr = self.holds(expr),
            ExprKind::Member(of, name) if is_node(of) => *expr = self.node(name, at)?,
            ExprKind::Name(_) if let Some(absent) = self.subevents.among(absent).next() => {
                expr.kind = ExprKind::Absent(absent.stream.clone());
            }
            kind => kind.children_mut().into_iter().try_for_each(|child| self.respell(child))?,
        }
        if let ExprKind::Call(call) = &mut expr.kind
            && !call.distinct
            && call.named.is_empty()
        {
            match (call.name.text.to_ascii_lowercase().as_str(), &call.arguments[..]) {
                ("avg", [_, _, ..]) => expr.kind = ExprKind::Mean(std::mem::take(&mut call.arguments)),
                ("distance", [a, b]) => expr.kind = ExprKind::Separation(Box::new([a.clone(), b.clone()])),
                _ => {}
            }
        }
        Ok(())
    }

    /// Taken from the events, so that it is the same wherever the rule runs.
    fn node(self, attribute: &Name, at: At) -> Translated<Expr> {
        let of_first = |field| at.member(&self.first().alias.text, field);
        Ok(match attribute.text.as_str() {
            "loc" if self.declaration.is_primitive => at.call("coalesce", vec![of_first("node_loc"), of_first("loc")]),
            field @ ("loc" | "node_id") => of_first(field),
            // The paper has both spellings.
            "time" | "node_time" => self.seconds(at),
            other => {
                return Err(Diagnostic::error(attribute.span, format!("`node` has no attribute `{other}`"))
                    .with_choices(other, NODE_ATTRIBUTES.map(|(name, ..)| name)));
            }
        })
    }

    /// An operator, or an operand of one, as a condition on the times.
    fn holds(self, operand: &Expr) -> Expr {
        let (at, occurs) = (At(operand.span), self.subevents.occurs(operand, self.present));
        let (true, ExprKind::Operator(Operator { kind, operands, window })) = (occurs, &operand.kind) else {
            return at.truth(occurs);
        };
        let times = |of: &Expr| -> Vec<_> {
            self.subevents.among(self.subevents.named_in(of) & self.present).map(|one| self.time(one, at)).collect()
        };
        let mut all: Vec<_> = operands.iter().map(|inner| self.holds(inner)).collect();
        match kind {
            OperatorKind::And => {}
            OperatorKind::Or => all = vec![at.expr(ExprKind::Or(all))],
            OperatorKind::Seq => {
                let before = |a, b| at.compare(at.greatest(times(a)), Comparison::Less, at.least(times(b)));
                all.extend(operands.windows(2).map(|pair| before(&pair[0], &pair[1])));
            }
        }
        if let Some(window) = window {
            let millis = at.arithmetic((**window).clone(), Arithmetic::Multiply, at.number(1_000.0));
            let apart = at.arithmetic(at.greatest(times(operand)), Arithmetic::Subtract, at.least(times(operand)));
            all.push(at.compare(apart, Comparison::LessOrEqual, at.call("Math.round", vec![millis])));
        }
        at.expr(ExprKind::And(all))
    }

    /// That no event stands for one of `these` and for an earlier subevent too.
    pub fn distinctions(self, these: Set) -> Vec<Expr> {
        let mut conditions = Vec::new();
        for (place, one) in self.subevents.0.iter().enumerate().filter(|(place, _)| these >> place & 1 == 1) {
            let (at, earlier) = (At(one.alias.span), self.subevents.among(self.present & ((1 << place) - 1)));
            for other in earlier.filter(|other| other.stream.text == one.stream.text) {
                let at_once = at.compare(self.time(one, at), Comparison::Equal, self.time(other, at));
                let alike = at.expr(ExprKind::Is(Box::new([one, other].map(|each| at.read(&each.alias.text)))));
                conditions.push(at.expr(ExprKind::Not(Box::new(at.expr(ExprKind::And(vec![at_once, alike]))))));
            }
        }
        conditions
    }
}

pub fn is_node(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Name(name) if name.text == NODE)
}
