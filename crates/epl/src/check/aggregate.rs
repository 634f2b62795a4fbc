//! Calls of aggregate functions.

use throng_model::{Type, Value};

use super::Outcome;
use super::function::count_arguments;
use super::scope::{Scope, Typed};
use super::window::direction;
use crate::ast::{self, ExprKind};
use crate::{Aggregate, AggregateKind, Diagnostic, Expr, Op, Peaks, SortKey, Span};

pub const AGGREGATES: &[&str] = &[
    "avedev",
    "avg",
    "components",
    "count",
    "countever",
    "first",
    "firstever",
    "fmax",
    "fmin",
    "last",
    "lastever",
    "max",
    "maxby",
    "maxbyever",
    "maxever",
    "median",
    "min",
    "minby",
    "minbyever",
    "minever",
    "nth",
    "peaks",
    "sorted",
    "stddev",
    "sum",
    "window",
];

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
        Ok(Typed { expr: self.register(aggregate), ty })
    }

    pub fn register(&mut self, aggregate: Aggregate) -> Expr {
        Expr::Aggregate(self.aggregates.iter().position(|known| *known == aggregate).unwrap_or_else(|| {
            self.aggregates.push(aggregate);
            self.aggregates.len() - 1
        }))
    }

    fn aggregate_parts(&mut self, full_name: &str, call: &ast::Call, span: Span) -> Outcome<(Aggregate, Type)> {
        check_parameters(full_name, call)?;
        let ever = full_name.ends_with("ever");
        let name = if full_name.starts_with("fm") { &full_name[1..] } else { full_name.trim_end_matches("ever") };
        let (count, filter_place) = match name {
            // A table has the order of its column already.
            "sorted" | "maxby" | "minby" => (usize::from(!self.fills_table)..=usize::MAX, None),
            "first" | "last" if !ever => (0..=2, None),
            "window" => (0..=1, None),
            "nth" => (2..=3, Some(2)),
            "peaks" | "components" => (1..=1, None),
            _ => (1..=2, Some(1)),
        };
        count_arguments(full_name, span, call.arguments.len(), count)?;
        let filters =
            named::<1>(call, "filter")?.into_iter().flatten().chain(filter_place.and_then(|n| call.arguments.get(n)));
        let filters = filters.map(|filter| self.expr_of(filter, &Type::Bool)).collect::<Outcome<Vec<_>>>()?;
        let (kind, value) = self.kind_and_value(name, ever, call, span)?;
        let is_numeric = matches!(name, "count" | "sum" | "avg" | "min" | "max" | "stddev" | "median" | "avedev");
        if call.distinct && !is_numeric {
            return Err(Diagnostic::error(span, format!("`{full_name}` takes no `distinct`")));
        }
        let result = match kind {
            AggregateKind::Count => Type::Long,
            AggregateKind::Avg | AggregateKind::Stddev | AggregateKind::Median | AggregateKind::Avedev => Type::Double,
            AggregateKind::Window | AggregateKind::Sorted { first: false, .. } | AggregateKind::Peaks(_) => {
                Type::Array(Box::new(value.ty.clone()))
            }
            AggregateKind::Components { .. } => Type::Array(Box::new(Type::Array(Box::new(value.ty.clone())))),
            _ => value.ty.clone(),
        };
        let own_keys = call.named.iter().find(|named| named.name.text == "group_by");
        let group_by =
            own_keys.map(|keys| keys.values.iter().map(|(key, _)| Ok(self.expr(key)?.expr)).collect()).transpose()?;
        let plain = Aggregate::new(kind, value.expr, value.ty);
        let mut aggregate = Aggregate { distinct: call.distinct, ever, filter: Expr::all(filters), group_by, ..plain };
        if name == "nth" {
            aggregate.skip_nulls();
        }
        Ok((aggregate, result))
    }

    fn kind_and_value(
        &mut self,
        name: &str,
        ever: bool,
        call: &ast::Call,
        span: Span,
    ) -> Outcome<(AggregateKind, Typed)> {
        let first = call.arguments.first().filter(|first| !matches!(first.kind, ExprKind::Star));
        let any = |scope: &mut Self| first.map_or(scope.lone_event(span), |first| scope.expr(first));
        let index = |scope: &mut Self| match call.arguments.get(1).filter(|_| !ever) {
            None => Ok(0),
            Some(index) => usize::try_from(scope.whole(index)?)
                .map_err(|_| Diagnostic::error(index.span, "this must not be negative")),
        };
        Ok(match name {
            "count" if first.is_none() && !call.distinct => {
                (AggregateKind::Count, Typed { expr: Expr::TRUE, ty: Type::Bool })
            }
            "count" => (AggregateKind::Count, any(self)?),
            "first" => (AggregateKind::First(index(self)?), any(self)?),
            "last" | "nth" => (AggregateKind::Last(index(self)?), any(self)?),
            "window" => (AggregateKind::Window, any(self)?),
            "peaks" => (AggregateKind::Peaks(Box::new(self.peaks(call, span)?)), any(self)?),
            "components" => {
                let Typed { expr, ty } = any(self)?;
                let (within, ties) = self.ties(call, span)?;
                let expr = Expr::Call(Op::Row, [expr].into_iter().chain(ties).collect());
                (AggregateKind::Components { within }, Typed { expr, ty })
            }
            "min" | "max" => {
                let (mut exprs, ty) = self.ordered(&call.arguments[..1])?;
                (
                    if name == "min" { AggregateKind::Min } else { AggregateKind::Max },
                    Typed { expr: exprs.remove(0), ty },
                )
            }
            "sorted" | "maxby" | "minby" => {
                let mut by = Vec::new();
                for (key, descending) in call.arguments.iter().map(direction) {
                    by.push(SortKey { expr: self.expr(key)?.expr, descending: descending != (name == "maxby") });
                }
                let source = by.iter().fold(0, |sources, key| sources | key.expr.sources()).trailing_zeros() as usize;
                let event = match self.sources.get(source).filter(|_| self.inner.is_none()) {
                    Some((_, schema)) => Typed { expr: Expr::Event(source), ty: Type::Event(schema.clone()) },
                    None => self.lone_event(span)?,
                };
                (AggregateKind::Sorted { by, first: name != "sorted" }, event)
            }
            _ => {
                let kind = match name {
                    "sum" => AggregateKind::Sum,
                    "avg" => AggregateKind::Avg,
                    "stddev" => AggregateKind::Stddev,
                    "median" => AggregateKind::Median,
                    _ => AggregateKind::Avedev,
                };
                (kind, self.number(&call.arguments[0])?)
            }
        })
    }

    fn peaks(&mut self, call: &ast::Call, span: Span) -> Outcome<Peaks> {
        let misused = |message: &str| Diagnostic::error(span, message).with_help(format!("write {PEAKS_USAGE}"));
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
            within: self.metres(within)?,
            margin,
            order_by,
        })
    }

    /// What connects the rows of `components`: a distance and a position, or else an array.
    fn ties(&mut self, call: &ast::Call, span: Span) -> Outcome<(Option<f64>, Vec<Expr>)> {
        match (named(call, "at")?, named(call, "within")?, named(call, "links")?) {
            (Some([lat, lon]), Some([within]), None) => Ok((
                Some(self.metres(within)?),
                vec![self.expr_of(lat, &Type::Double)?, self.expr_of(lon, &Type::Double)?],
            )),
            (None, None, Some([links])) => match self.expr(links)? {
                Typed { expr, ty: Type::Array(_) } => Ok((None, vec![expr])),
                Typed { ty, .. } => Err(Diagnostic::error(links.span, format!("`links` must be an array, found {ty}"))
                    .with_help("put a lone value in braces, as in `{id}`")),
            },
            _ => Err(Diagnostic::error(span, "`components` needs either `at` and `within`, or `links`")
                .with_help(format!("write {COMPONENTS_USAGE}"))),
        }
    }

    fn metres(&mut self, written: &ast::Expr) -> Outcome<f64> {
        (self.constant(written, &Type::Double)?.as_f64().filter(|metres| !metres.is_nan()))
            .ok_or_else(|| Diagnostic::error(written.span, "this must be a number of metres"))
    }
}

fn check_parameters(name: &str, call: &ast::Call) -> Outcome<()> {
    let allowed: &[&str] = match name {
        "peaks" => &["at", "within", "margin", "order_by", "filter", "group_by"],
        "components" => &["at", "within", "links", "filter", "group_by"],
        _ => &["filter", "group_by"],
    };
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
    Ok(())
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
const COMPONENTS_USAGE: &str = "components(value, at: (lat, lon), within: metres) or components(value, links: {a, b})";
