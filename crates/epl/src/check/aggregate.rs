//! Calls of aggregate functions.

use throng_model::{Type, Value};

use super::Outcome;
use super::function::count_arguments;
use super::scope::{Scope, Typed};
use crate::ast::{self, ExprKind};
use crate::{Aggregate, AggregateKind, Diagnostic, Expr, Peaks, SortKey, Span};

pub const AGGREGATES: &[&str] = &["avg", "count", "max", "min", "peaks", "sum"];

impl Scope<'_, '_> {
    pub fn aggregate(&mut self, name: &str, call: &ast::Call, span: Span) -> Outcome<Typed> {
        if let Some(place) = self.no_aggregates_in {
            let error = Diagnostic::error(span, format!("an aggregate cannot stand in {place}"));
            return Err(if place == "`where`" { error.with_help("test aggregates in `having`") } else { error });
        }
        self.no_aggregates_in = Some("another aggregate");
        let checked = self.aggregate_parts(name, call, span);
        self.no_aggregates_in = None;
        let (aggregate, ty) = checked?;
        let number = self.aggregates.iter().position(|known| *known == aggregate).unwrap_or_else(|| {
            self.aggregates.push(aggregate);
            self.aggregates.len() - 1
        });
        Ok(Typed { expr: Expr::Aggregate(number), ty })
    }

    fn aggregate_parts(&mut self, name: &str, call: &ast::Call, span: Span) -> Outcome<(Aggregate, Type)> {
        let allowed: &[&str] =
            if name == "peaks" { &["at", "within", "margin", "order_by", "filter"] } else { &["filter"] };
        for (place, named) in call.named.iter().enumerate() {
            let text = named.name.text.as_str();
            if !allowed.contains(&text) {
                return Err(Diagnostic::error(named.name.span, format!("`{name}` has no parameter `{text}`"))
                    .with_choices(text, allowed.iter().copied()));
            }
            if call.named[..place].iter().any(|earlier| earlier.name.text == text) {
                return Err(Diagnostic::error(named.name.span, format!("`{text}` is given twice")));
            }
        }
        let named_filter = named::<1>(call, "filter")?.map(|[filter]| filter);
        let most = if name == "peaks" || named_filter.is_some() { 1 } else { 2 };
        count_arguments(name, span, call.arguments.len(), 1..=most)?;
        let filter = match named_filter.or(call.arguments.get(1)) {
            Some(filter) => self.expr_of(filter, &Type::Bool)?,
            None => Expr::TRUE,
        };
        let argument = &call.arguments[0];
        let value = match name {
            "count" if matches!(argument.kind, ExprKind::Star) && !call.distinct => {
                Typed { expr: Expr::TRUE, ty: Type::Bool }
            }
            "count" | "peaks" => self.expr(argument)?,
            "sum" | "avg" => self.number(argument)?,
            _ => self.ordered(&call.arguments[..1]).map(|(mut exprs, ty)| Typed { expr: exprs.remove(0), ty })?,
        };
        let (kind, result) = match name {
            "count" => (AggregateKind::Count, Type::Long),
            "sum" => (AggregateKind::Sum, value.ty.clone()),
            "avg" => (AggregateKind::Avg, Type::Double),
            "min" => (AggregateKind::Min, value.ty.clone()),
            "max" => (AggregateKind::Max, value.ty.clone()),
            _ => (AggregateKind::Peaks(Box::new(self.peaks(call, span)?)), Type::Array(Box::new(value.ty.clone()))),
        };
        Ok((Aggregate { kind, value: value.expr, ty: value.ty, distinct: call.distinct, filter }, result))
    }

    fn peaks(&mut self, call: &ast::Call, span: Span) -> Outcome<Peaks> {
        let misused = |message: &str| Diagnostic::error(span, message).with_help(format!("write {PEAKS_USAGE}"));
        if call.distinct {
            return Err(misused("`peaks` takes no `distinct`"));
        }
        let [lat, lon] = named(call, "at")?.ok_or_else(|| misused("`peaks` needs the parameter `at`"))?;
        let [within] = named(call, "within")?.ok_or_else(|| misused("`peaks` needs the parameter `within`"))?;
        let margin = match named(call, "margin")? {
            Some([margin]) => self.expr_of(margin, &Type::Double)?,
            None => Expr::Const(Value::Float(0.0)),
        };
        let mut order_by = Vec::new();
        for (key, descending) in call.named.iter().filter(|named| named.name.text == "order_by").flat_map(|n| &n.values)
        {
            order_by.push(SortKey { expr: self.expr(key)?.expr, descending: *descending });
        }
        Ok(Peaks {
            lat: self.expr_of(lat, &Type::Double)?,
            lon: self.expr_of(lon, &Type::Double)?,
            within: (self.constant(within, &Type::Double)?.as_f64().filter(|metres| !metres.is_nan()))
                .ok_or_else(|| Diagnostic::error(within.span, "this must be a number of metres"))?,
            margin,
            order_by,
        })
    }
}

/// The `N` values of a named parameter, if it is given.
fn named<'c, const N: usize>(call: &'c ast::Call, name: &str) -> Outcome<Option<[&'c ast::Expr; N]>> {
    let Some(named) = call.named.iter().find(|named| named.name.text == name) else { return Ok(None) };
    if let Some((value, _)) = named.values.iter().find(|(_, descending)| *descending) {
        return Err(Diagnostic::error(value.span, "only `order_by` takes `desc`"));
    }
    count_arguments(name, named.name.span, named.values.len(), N..=N)?;
    Ok(Some(std::array::from_fn(|place| &named.values[place].0)))
}

const PEAKS_USAGE: &str = "peaks(value, at: (lat, lon), within: metres, margin: metres, order_by: (key desc, key))";
