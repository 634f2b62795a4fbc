//! Checked expressions as text again, for `explain`.

use throng_model::{Schema, Type, Value};

use crate::{Arithmetic, Comparison, Expr, Op, Program, Read};

impl Program {
    /// An expression over these sources, each with its alias.
    pub fn show(&self, sources: &[(&str, &Schema)], expr: &Expr) -> String {
        let show = |expr| self.show(sources, expr);
        match expr {
            Expr::Const(value) => show_value(value),
            Expr::Event(source) => sources[*source].0.to_owned(),
            Expr::Field { source, field } => {
                let (alias, name) = (sources[*source].0, &sources[*source].1.fields[*field].name);
                if sources.len() == 1 || alias.is_empty() { name.clone() } else { format!("{alias}.{name}") }
            }
            Expr::Aggregate(number) => format!("aggregate {}", number + 1),
            Expr::Now => "current_timestamp".into(),
            Expr::Local(number) => format!("x{}", number + 1),
            Expr::Call(Op::Member(field), operands) => match path_type(sources, &operands[0]) {
                Some(Type::Event(schema)) => format!("{}.{}", show(&operands[0]), schema.fields[*field].name),
                _ => format!("field {} of {}", field + 1, show(&operands[0])),
            },
            Expr::Call(Op::Cast(Type::Double), operands) => show(&operands[0]),
            Expr::Call(Op::Read(Read::Variable { stream, .. }), _) => self.name(*stream).to_owned(),
            Expr::Call(op, operands) => {
                let shown: Vec<_> = operands.iter().map(show).collect();
                match (op, infix(op)) {
                    (Op::Read(Read::TableRow(table)), _) => format!("{}[{}]", self.name(*table), shown.join(", ")),
                    (_, Some(symbol)) => format!("({})", shown.join(&format!(" {symbol} "))),
                    (_, None) => format!("{}({})", function(op), shown.join(", ")),
                }
            }
        }
    }
}

fn path_type<'s>(sources: &[(&str, &'s Schema)], path: &Expr) -> Option<&'s Type> {
    match path {
        Expr::Field { source, field } => Some(&sources[*source].1.fields[*field].ty),
        Expr::Call(Op::Member(field), operands) => match path_type(sources, &operands[0])? {
            Type::Event(schema) => Some(&schema.fields[*field].ty),
            _ => None,
        },
        _ => None,
    }
}

fn show_value(value: &Value) -> String {
    match value {
        Value::Null => "null".into(),
        Value::Bool(b) => b.to_string(),
        Value::Int(n) => n.to_string(),
        Value::Float(x) => x.to_string(),
        Value::Text(text) => format!("'{}'", text.escape_debug()),
        Value::Geometry(_) => "geometry(…)".into(),
        Value::Row(row) => format!("{{{}}}", row.iter().map(show_value).collect::<Vec<_>>().join(", ")),
    }
}

fn infix(op: &Op) -> Option<&'static str> {
    Some(match op {
        Op::Arithmetic(Arithmetic::Add, _) => "+",
        Op::Arithmetic(Arithmetic::Subtract, _) => "-",
        Op::Arithmetic(Arithmetic::Multiply, _) => "*",
        Op::Arithmetic(Arithmetic::Divide, _) => "/",
        Op::Arithmetic(Arithmetic::Remainder, _) => "%",
        Op::Compare(Comparison::Equal) => "=",
        Op::Compare(Comparison::NotEqual) => "!=",
        Op::Compare(Comparison::Less) => "<",
        Op::Compare(Comparison::LessOrEqual) => "<=",
        Op::Compare(Comparison::Greater) => ">",
        Op::Compare(Comparison::GreaterOrEqual) => ">=",
        Op::Is => "is",
        Op::And => "and",
        Op::Or => "or",
        Op::Concat => "||",
        _ => return None,
    })
}

fn function(op: &Op) -> String {
    match op {
        Op::Least => "min".into(),
        Op::Greatest => "max".into(),
        Op::Cast(ty) => ty.to_string(),
        Op::Between { negated: true, .. } => "not_between".into(),
        Op::Between { .. } => "between".into(),
        Op::Matches(_) => "matches".into(),
        Op::Function(function) => function.name(),
        Op::Enumerate(enumeration) => enumeration.name(),
        Op::Math(math) => format!("Math.{}", format!("{math:?}").to_lowercase()),
        other => format!("{other:?}").to_lowercase(),
    }
}
