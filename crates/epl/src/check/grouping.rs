//! `group by`, with its rollups.

use throng_model::{Type, Value};

use super::Outcome;
use super::scope::{Scope, Typed};
use crate::ast::{self, Grouping};
use crate::{Aggregate, AggregateKind, Diagnostic, Expr, Op, Span};

/// Levels, each with a bit for each key that it has.
type Sets = Vec<u32>;

impl Scope<'_, '_> {
    /// The keys, and the levels as [`crate::Statement`] has them.
    pub fn grouping(&mut self, written: &[Grouping]) -> Outcome<(Vec<Expr>, Vec<u32>)> {
        let mut keys = Vec::new();
        if written.iter().all(|member| matches!(member, Grouping::Keys(_))) {
            let typed = written.iter().flat_map(all_keys).map(|key| self.expr(key)).collect::<Outcome<Vec<_>>>()?;
            (keys, self.key_types) = typed.into_iter().map(|key| (key.expr, key.ty)).unzip();
            return Ok((keys, Vec::new()));
        }
        let Some(span) = written.iter().flat_map(all_keys).next().map(|key| key.span) else {
            return Ok((keys, Vec::new()));
        };
        let mut levels = vec![0];
        for member in written {
            levels = product(&levels, &self.sets(member, &mut keys, span)?, span)?;
        }
        if (1..levels.len()).any(|place| levels[..place].contains(&levels[place])) {
            return Err(Diagnostic::error(span, "this `group by` names one grouping twice"));
        }
        let all = (1 << keys.len()) - 1;
        Ok((keys, levels.into_iter().map(|present| all & !present).collect()))
    }

    fn sets(&mut self, member: &Grouping, keys: &mut Vec<Expr>, span: Span) -> Outcome<Sets> {
        let mut bits =
            |parts: &[Vec<ast::Expr>]| parts.iter().map(|part| self.bits(part, keys)).collect::<Outcome<Sets>>();
        match member {
            Grouping::Keys(part) => bits(std::slice::from_ref(part)),
            Grouping::Rollup(parts) => {
                let bits = bits(parts)?;
                Ok((0..=bits.len()).rev().map(|length| bits[..length].iter().fold(0, |set, bits| set | bits)).collect())
            }
            Grouping::Cube(parts) => {
                bits(parts)?.into_iter().try_fold(vec![0], |sets, bits| product(&sets, &[bits, 0], span))
            }
            Grouping::Sets(members) => {
                Ok(members.iter().map(|member| self.sets(member, keys, span)).collect::<Outcome<Vec<_>>>()?.concat())
            }
        }
    }

    fn bits(&mut self, part: &[ast::Expr], keys: &mut Vec<Expr>) -> Outcome<u32> {
        part.iter().try_fold(0, |bits, written| {
            let key = self.expr(written)?.expr;
            let place = keys.iter().position(|known| *known == key).unwrap_or(keys.len());
            if place == MAX_KEYS {
                return Err(Diagnostic::error(written.span, format!("a rollup may have at most {MAX_KEYS} keys")));
            }
            keys.extend((place == keys.len()).then_some(key));
            Ok(bits | 1 << place)
        })
    }

    /// `grouping(key)` and `grouping_id(key, …)`: a bit for each key that the row's level lacks.
    pub fn grouping_id(&mut self, call: &ast::Call) -> Outcome<Typed> {
        let Some((keys, levels)) = self.rolled_up.clone() else {
            return Err(Diagnostic::error(
                call.name.span,
                format!("`{}` needs a rollup, a cube or grouping sets", call.name.text),
            ));
        };
        let mut places = Vec::new();
        for written in &call.arguments {
            let key = self.expr(written)?.expr;
            let place = keys.iter().position(|known| *known == key);
            places.push(place.ok_or_else(|| Diagnostic::error(written.span, "this is no key of the `group by`"))?);
        }
        let id = |level: u32| places.iter().fold(0i32, |id, place| id << 1 | (level >> place & 1) as i32);
        let level = self.level();
        let branch =
            |&mask: &u32| [Expr::Call(Op::Is, vec![level.clone(), number(mask.into())]), number(id(mask).into())];
        Ok(Typed {
            expr: Expr::Call(Op::Case, levels.iter().flat_map(branch).chain([number(0)]).collect()),
            ty: Type::Int,
        })
    }

    /// A copy in which each key of a rollup is null at the levels that lack it.
    pub fn blank_absent_keys(&mut self, expr: &Expr) -> Expr {
        let Some((keys, levels)) = self.rolled_up.clone() else { return expr.clone() };
        let level = self.level();
        expr.rewrite(&|part| {
            let place = keys.iter().position(|key| key == part && !matches!(key, Expr::Const(_)))?;
            let lacking = levels.iter().filter(|mask| *mask >> place & 1 == 1).map(|&mask| number(mask.into()));
            let is_absent = Expr::Call(Op::In, [level.clone()].into_iter().chain(lacking).collect());
            Some(Expr::Call(Op::Case, vec![is_absent, Expr::Const(Value::Null), part.clone()]))
        })
    }

    fn level(&mut self) -> Expr {
        self.register(Aggregate::new(AggregateKind::Level, Expr::TRUE, Type::Bool))
    }
}

fn all_keys(member: &Grouping) -> Vec<&ast::Expr> {
    match member {
        Grouping::Keys(keys) => keys.iter().collect(),
        Grouping::Rollup(parts) | Grouping::Cube(parts) => parts.iter().flatten().collect(),
        Grouping::Sets(members) => members.iter().flat_map(all_keys).collect(),
    }
}

fn product(left: &[u32], right: &[u32], span: Span) -> Outcome<Sets> {
    if left.len() * right.len() > MAX_LEVELS {
        return Err(Diagnostic::error(
            span,
            format!("this `group by` makes more than the limit of {MAX_LEVELS} groupings"),
        ));
    }
    Ok(left.iter().flat_map(|a| right.iter().map(move |b| a | b)).collect())
}

fn number(n: i64) -> Expr {
    Expr::Const(Value::Int(n))
}

/// A level has a bit for each.
const MAX_KEYS: usize = 24;

/// Each event changes one group of each. A level's number takes one byte of a row's rank.
const MAX_LEVELS: usize = 256;
