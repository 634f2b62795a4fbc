//! What the functions of text take and give.

use throng_model::Type::{self, Bool, Double, Int, Long, String as Text};
use throng_model::Value;

use super::Outcome;
use super::function::count_arguments;
use super::scope::{Scope, Typed};
use super::signature::{Refusal, Signature, known_text};
use crate::TextFunction::{self, *};
use crate::{Conversion, Diagnostic, Expr, Function, Op, Pattern, Replacement, Span, ast, compile_regex};

pub fn signatures() -> Vec<Signature> {
    let texts = || Type::Array(Box::new(Text));
    let new = |name, parameters: &[Type], result, function| {
        Signature::new(name, parameters, result, op(function)).prepared(check_patterns)
    };
    let mut methods = vec![
        new("charAt", &[Text, Long], Text, CharAt),
        new("compareTo", &[Text, Text], Int, CompareTo),
        Signature::new("concat", &[Text, Text], Text, Op::Concat),
        new("contains", &[Text, Text], Bool, Contains),
        new("endsWith", &[Text, Text], Bool, EndsWith),
        new("equals", &[Text, Text], Bool, Equals),
        new("equalsIgnoreCase", &[Text, Text], Bool, EqualsIgnoreCase),
        new("indexOf", &[Text, Text], Int, IndexOf),
        new("indexOf", &[Text, Text, Long], Int, IndexOf),
        new("isBlank", &[Text], Bool, IsBlank),
        new("isEmpty", &[Text], Bool, IsEmpty),
        new("lastIndexOf", &[Text, Text], Int, LastIndexOf),
        new("length", &[Text], Int, Length),
        new("matches", &[Text, Text], Bool, Matches),
        new("repeat", &[Text, Long], Text, Repeat),
        new("replace", &[Text, Text, Text], Text, Replace),
        new("replaceAll", &[Text, Text, Text], Text, ReplaceAll),
        new("replaceFirst", &[Text, Text, Text], Text, ReplaceFirst),
        new("split", &[Text, Text], texts(), Split),
        new("split", &[Text, Text, Long], texts(), Split),
        new("startsWith", &[Text, Text], Bool, StartsWith),
        new("strip", &[Text], Text, Strip),
        new("substring", &[Text, Long], Text, Substring),
        new("substring", &[Text, Long, Long], Text, Substring),
        new("toLowerCase", &[Text], Text, Lower),
        Signature::new("toString", &[Text], Text, Op::Coalesce),
        new("toUpperCase", &[Text], Text, Upper),
        new("trim", &[Text], Text, Trim),
    ];
    methods.extend([Long, Double, Bool].map(|ty| Signature::new("toString", &[ty], Text, Op::Cast(Text))));
    let mut all = vec![
        new("Boolean.parseBoolean", &[Text], Bool, ParseBoolean),
        Signature::new("Double.parseDouble", &[Text], Double, Op::Cast(Double)),
        Signature::new("Double.toString", &[Double], Text, Op::Cast(Text)),
        Signature::new("Double.valueOf", &[Text], Double, Op::Cast(Double)),
        new("Integer.parseInt", &[Text], Int, ParseInt),
        Signature::new("Integer.toString", &[Int], Text, Op::Cast(Text)),
        new("Integer.valueOf", &[Text], Int, ParseInt),
        new("Long.parseLong", &[Text], Long, ParseLong),
        Signature::new("Long.toString", &[Long], Text, Op::Cast(Text)),
        new("Long.valueOf", &[Text], Long, ParseLong),
        new("String.join", &[Text, texts()], Text, Join),
        new("length", &[Text], Int, Length),
        new("lower", &[Text], Text, Lower),
        new("lpad", &[Text, Long], Text, Lpad),
        new("lpad", &[Text, Long, Text], Text, Lpad),
        new("ltrim", &[Text], Text, Ltrim),
        new("regexp_extract", &[Text, Text], Text, RegexpExtract),
        new("regexp_extract", &[Text, Text, Long], Text, RegexpExtract),
        new("regexp_replace", &[Text, Text, Text], Text, ReplaceAll),
        new("repeat", &[Text, Long], Text, Repeat),
        new("replace", &[Text, Text, Text], Text, Replace),
        new("rpad", &[Text, Long], Text, Rpad),
        new("rpad", &[Text, Long, Text], Text, Rpad),
        new("rtrim", &[Text], Text, Rtrim),
        new("split_part", &[Text, Text, Long], Text, SplitPart),
        new("strpos", &[Text, Text], Int, Strpos),
        new("substr", &[Text, Long], Text, Substr),
        new("substr", &[Text, Long, Long], Text, Substr),
        new("substring", &[Text, Long], Text, Substr),
        new("substring", &[Text, Long, Long], Text, Substr),
        new("trim", &[Text], Text, Strip),
        new("upper", &[Text], Text, Upper),
    ];
    all.extend([Text, Long, Double, Bool].map(|ty| new("String.valueOf", &[ty], Text, ValueOf)));
    all.extend(methods.into_iter().map(Signature::method));
    all
}

impl Scope<'_, '_> {
    pub fn concat(&mut self, arguments: &[ast::Expr]) -> Outcome<Typed> {
        let operands = arguments.iter().map(|argument| self.spelt(argument)).collect::<Outcome<_>>()?;
        Ok(self.built_in(op(Concat), operands, Text))
    }

    /// `String.format`, as the concatenation of its parts.
    pub fn format(&mut self, pattern: &ast::Expr, values: &[ast::Expr], span: Span) -> Outcome<Typed> {
        let written = self.constant_text(pattern)?;
        let (mut rest, mut parts, mut used) = (written.as_str(), Vec::new(), 0);
        while let Some((plain, tail)) = rest.split_once('%') {
            let (conversion, tail) = Conversion::read(tail).map_err(|cause| Diagnostic::error(pattern.span, cause))?;
            parts.push(Expr::Const(plain.into()));
            rest = tail;
            let value = match (conversion.letter, values.get(used)) {
                (letter @ ('%' | 'n'), _) => {
                    parts.push(Expr::Const(if letter == 'n' { "\n" } else { "%" }.into()));
                    continue;
                }
                (_, None) => Expr::Const(Value::Null),
                ('s', Some(value)) => self.spelt(value)?,
                ('b', Some(value)) => self.expr_of(value, &Bool)?,
                ('f', Some(value)) => self.expr_of(value, &Double)?,
                (_, Some(value)) => self.expr_of(value, &Long)?,
            };
            used += 1;
            parts.push(self.call(Op::Function(Function::Spell(conversion)), vec![value], Text).expr);
        }
        count_arguments("String.format", span, 1 + values.len(), 1 + used..=1 + used)?;
        parts.push(Expr::Const(rest.into()));
        Ok(self.built_in(op(Concat), parts, Text))
    }

    fn spelt(&mut self, value: &ast::Expr) -> Outcome<Expr> {
        match self.expr(value)? {
            Typed { ty: ty @ (Type::Geometry | Type::Array(_) | Type::Event(_)), .. } => {
                Err(Diagnostic::error(value.span, format!("expected a string, a number or a boolean, found {ty}")))
            }
            simple => Ok(simple.expr),
        }
    }
}

fn op(function: TextFunction) -> Op {
    Op::Function(Function::Text(function))
}

fn check_patterns(op: &mut Op, operands: &mut Vec<Expr>) -> Result<(), Refusal> {
    let (Op::Function(Function::Text(function)), Some(pattern)) = (&*op, known_text(operands, 1)) else {
        return Ok(());
    };
    match function {
        Matches => {
            *op = Op::Matches(Pattern::regexp(pattern).map_err(|cause| (1, cause))?);
            operands.pop();
        }
        RegexpExtract | ReplaceAll | ReplaceFirst | Split => {
            let regex = compile_regex(pattern).map_err(|cause| (1, cause))?;
            match operands.get(2) {
                Some(Expr::Const(Value::Text(text))) => {
                    _ = Replacement::read(text, &regex).map_err(|cause| (2, cause))?
                }
                Some(Expr::Const(Value::Int(group)))
                    if *function == RegexpExtract && !(0..regex.captures_len() as i64).contains(group) =>
                {
                    return Err((2, format!("the pattern has no group {group}")));
                }
                _ => {}
            }
        }
        _ => {}
    }
    Ok(())
}
