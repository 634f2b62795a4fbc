//! Makes syntax that nobody wrote. Each piece carries the span of the text that it is there for.

use throng_model::{Type, Value};

use crate::ast::{self, Body, Call, Column, Expr, ExprKind, Filtered, Item, Name, Origin, Select, Source, Windows};
use crate::{Arithmetic, Comparison, Selector, Span};

#[derive(Clone, Copy)]
pub struct At(pub Span);

impl At {
    pub fn name(self, text: impl Into<String>) -> Name {
        Name { text: text.into(), span: self.0 }
    }

    pub fn expr(self, kind: ExprKind) -> Expr {
        let height = 1 + kind.children().iter().map(|child| child.height).max().unwrap_or(0);
        Expr { kind, span: self.0, height }
    }

    pub fn read(self, name: &str) -> Expr {
        self.expr(ExprKind::Name(self.name(name)))
    }

    pub fn member(self, of: &str, field: &str) -> Expr {
        self.expr(ExprKind::Member(Box::new(self.read(of)), self.name(field)))
    }

    pub fn number(self, number: f64) -> Expr {
        self.expr(ExprKind::Literal(Value::Float(number), Type::Double))
    }

    pub fn truth(self, truth: bool) -> Expr {
        self.expr(ExprKind::Literal(Value::Bool(truth), Type::Bool))
    }

    pub fn now(self) -> Expr {
        self.call("current_timestamp", Vec::new())
    }

    pub fn arithmetic(self, left: Expr, arithmetic: Arithmetic, right: Expr) -> Expr {
        self.expr(ExprKind::Arithmetic(arithmetic, Box::new([left, right])))
    }

    pub fn compare(self, left: Expr, comparison: Comparison, right: Expr) -> Expr {
        self.expr(ExprKind::Compare(comparison, Box::new([left, right])))
    }

    pub fn call(self, function: &str, arguments: Vec<Expr>) -> Expr {
        self.expr(ExprKind::Call(self.window(function, arguments)))
    }

    pub fn least(self, values: Vec<Expr>) -> Expr {
        self.extreme("Math.min", values)
    }

    pub fn greatest(self, values: Vec<Expr>) -> Expr {
        self.extreme("Math.max", values)
    }

    fn extreme(self, function: &str, mut values: Vec<Expr>) -> Expr {
        if values.len() == 1 { values.remove(0) } else { self.call(function, values) }
    }

    pub fn window(self, name: &str, arguments: Vec<Expr>) -> Call {
        Call { name: self.name(name), distinct: false, arguments, named: Vec::new() }
    }
}

/// A window whose events are still there after just this many seconds.
pub fn through(seconds: &Expr) -> Call {
    let at = At(seconds.span);
    at.window("time", vec![at.arithmetic(seconds.clone(), Arithmetic::Add, at.number(0.001))])
}

pub fn column(name: Name, expr: Expr) -> Column {
    Column::One { expr, alias: Some(name) }
}

pub fn source(stream: &Name, calls: Vec<Call>, alias: &str) -> Source {
    let origin = Origin::Stream(Filtered { stream: stream.clone(), filters: Vec::new() });
    let (windows, alias) = (Windows { calls, union: false }, Some(At(stream.span).name(alias)));
    Source { windows, alias, ..Source::new(origin, stream.span) }
}

pub fn select(columns: Vec<Column>, sources: Vec<Source>, conditions: Vec<Expr>) -> Select {
    Select { columns, sources, conditions, no_aggregates_in: Some("a declaration"), ..Select::default() }
}

pub fn insert(stream: &Name, selector: Selector, select: Select) -> Item {
    let mut reads = Vec::new();
    gather_reads(&select, &mut reads);
    let body = Body::Insert(ast::Into { stream: stream.clone(), columns: Vec::new(), selector }, select);
    Item::Statement(Box::new(ast::Statement { declared: Vec::new(), context: None, body, reads }))
}

fn gather_reads(select: &Select, reads: &mut Vec<Name>) {
    for source in &select.sources {
        if let Origin::Stream(filtered) = &source.origin {
            reads.push(filtered.stream.clone());
        }
    }
    let columns = select.columns.iter().filter_map(|column| match column {
        Column::One { expr, .. } => Some(expr),
        Column::All { .. } => None,
    });
    for part in columns.chain(&select.conditions).flat_map(Expr::parts) {
        match &part.kind {
            ExprKind::Absent(stream) => reads.push(stream.clone()),
            ExprKind::Exists(select) => gather_reads(select, reads),
            _ => {}
        }
    }
}
