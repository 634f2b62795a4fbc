//! The types of the methods of arrays, and their lambdas.

use throng_model::{Type, Value};

use super::Outcome;
use super::function::count_arguments;
use super::scope::{Scope, Typed};
use super::types::passes_for;
use crate::ArrayMethod::{self, *};
use crate::ast::{self, ExprKind};
use crate::{Comparison, Diagnostic, Enumeration, Expr, Op, Span};

/// What a method has between its brackets.
#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Nothing,
    Value,
    Lambda,
    PerhapsLambda,
    ValueAndLambda,
}

impl Scope<'_, '_> {
    pub fn enumeration(&mut self, array: Expr, element: Type, call: &ast::Call, span: Span) -> Outcome<Typed> {
        let name = &call.name.text;
        let count = |wanted| count_arguments(name, span, call.arguments.len(), wanted);
        match name.to_ascii_lowercase().as_str() {
            "get" => {
                count(1..=1)?;
                let index = self.expr_of(&call.arguments[0], &Type::Long)?;
                return Ok(self.call(Op::Index, vec![array, index], element));
            }
            "isempty" => {
                count(0..=0)?;
                let size = Op::Enumerate(Enumeration { method: CountOf, parameters: 0..0 });
                let sides = vec![self.call(size, vec![array], Type::Int).expr, Expr::Const(Value::Int(0))];
                return Ok(self.call(Op::Compare(Comparison::Equal), sides, Type::Bool));
            }
            "groupby" | "tomap" => {
                return Err(Diagnostic::unsupported(call.name.span, &format!("the method `{name}`"))
                    .with_help("there are no maps; `distinctOf` gives the keys, and `where` the elements of each"));
            }
            _ => {}
        }
        let Some(&(_, method, takes)) = METHODS.iter().find(|(known, ..)| known.eq_ignore_ascii_case(name)) else {
            let known = METHODS.iter().map(|(name, ..)| *name).chain(["get", "isEmpty"]);
            return Err(
                Diagnostic::error(call.name.span, format!("an array has no method `{name}`")).with_choices(name, known)
            );
        };
        let (values, lambdas) = match takes {
            Takes::Nothing => (0, 0..=0),
            Takes::Value => (1, 0..=0),
            Takes::Lambda => (0, 1..=1),
            Takes::PerhapsLambda => (0, 0..=1),
            Takes::ValueAndLambda => (1, 1..=1),
        };
        count(values + lambdas.start()..=values + lambdas.end())?;
        let mut operands = vec![array];
        let mut parameters = vec![element.clone(), Type::Int, Type::Int];
        let mut ty = element.clone();
        if values == 1 {
            ty = self.plain_argument(method, &element, &call.arguments[0], &mut operands)?;
        }
        if method == Aggregate {
            parameters.insert(0, ty.clone());
        }
        let mut enumeration = Enumeration { method, parameters: 0..0 };
        let (mut selected, mut place) = (element, span);
        if let Some(lambda) = call.arguments.get(values) {
            let (body, count) = self.lambda(lambda, &parameters)?;
            enumeration.parameters = self.locals..self.locals + count;
            (selected, place) = (body.ty.clone(), lambda.span);
            operands.push(match method {
                Aggregate => self.assign(body, &ty, place).map_err(|error| {
                    error.with_help("the first argument sets the type: start from 0.0 for doubles, or 0L for longs")
                })?,
                AllOf | AnyOf | CountOf | FirstOf | LastOf | TakeWhile | TakeWhileLast | Where => {
                    self.assign(body, &Type::Bool, place)?
                }
                _ => body.expr,
            });
        }
        let misfit = match method {
            Average | SumOf if !selected.is_numeric() => Some("numbers"),
            Max | MaxBy | Min | MinBy | OrderBy | OrderByDesc
                if matches!(selected, Type::Geometry | Type::Array(_) | Type::Event(_)) =>
            {
                Some("values that have an order")
            }
            _ => None,
        };
        if let Some(wanted) = misfit {
            return Err(Diagnostic::error(place, format!("`{name}` needs {wanted}, found {selected}"))
                .with_help(format!("pick them with a lambda, as in `{name}(e => e.speed)`")));
        }
        let typed = self.enumerate(enumeration, operands, result(method, ty, selected));
        let wraps = method == SumOf && typed.ty == Type::Int;
        Ok(if wraps { self.call(Op::Cast(Type::Int), vec![typed.expr], Type::Int) } else { typed })
    }

    /// Adds the operands for the argument that is no lambda. Gives the type of the result, or of its elements.
    fn plain_argument(
        &mut self,
        method: ArrayMethod,
        element: &Type,
        argument: &ast::Expr,
        operands: &mut Vec<Expr>,
    ) -> Outcome<Type> {
        let (expr, ty) = match method {
            Take | TakeLast => (self.number(argument)?.expr, element.clone()),
            Contains if matches!(element, Type::Int | Type::Long) => (self.expr_of(argument, &Type::Long)?, Type::Bool),
            Contains if *element == Type::Null => (self.expr(argument)?.expr, Type::Bool),
            Contains => (self.expr_of(argument, element)?, Type::Bool),
            Aggregate => match self.expr(argument)? {
                Typed { ty: Type::Null, .. } => {
                    return Err(Diagnostic::error(argument.span, "the first value needs a type")
                        .with_help("give it one, as in `cast(null, int)`"));
                }
                first => (first.expr, first.ty),
            },
            _ => match self.collection(argument)? {
                Typed { expr, ty: Type::Array(other) } if passes_for(&other, element) => (expr, element.clone()),
                Typed { expr, ty: Type::Array(other) } if passes_for(element, &other) => (expr, *other),
                other => (self.assign(other, &Type::Array(Box::new(element.clone())), argument.span)?, element.clone()),
            },
        };
        operands.push(expr);
        Ok(ty)
    }

    /// Its body, and how many of the parameters on offer it takes. They are numbered on from those of the lambdas
    /// around it, so that one lambda written twice gives equal expressions, as `group by` needs.
    fn lambda(&mut self, lambda: &ast::Expr, offered: &[Type]) -> Outcome<(Typed, usize)> {
        let (least, most) = (offered.len() - 2, offered.len());
        let example = if least == 1 { "`v => …`" } else { "`(result, v) => …`" };
        let ExprKind::Lambda(names, body) = &lambda.kind else {
            return Err(Diagnostic::error(lambda.span, format!("expected a lambda, such as {example}")));
        };
        if !(least..=most).contains(&names.len()) {
            let message = format!("this lambda takes {least} to {most} parameters, not {}", names.len());
            return Err(Diagnostic::error(lambda.span, message)
                .with_help(format!("after those of {example} may come the index, and then the size")));
        }
        if let Some(twice) = (1..names.len()).find(|&n| names[..n].iter().any(|name| name.text == names[n].text)) {
            let name = &names[twice];
            return Err(Diagnostic::error(name.span, format!("there are two parameters named `{}`", name.text)));
        }
        let (outer, first, aggregates) = (self.bound.len(), self.locals, self.aggregates.len());
        for (name, ty) in names.iter().zip(offered) {
            self.bound.push((name.text.clone(), Typed { expr: Expr::Local(self.locals), ty: ty.clone() }));
            self.locals += 1;
        }
        let body = self.expr(body);
        self.bound.truncate(outer);
        self.locals = first;
        let body = body?;
        let mut aggregated = self.aggregates.iter().skip(aggregates).flat_map(|new| [&new.value, &new.filter]);
        if aggregated.any(|expr| reads_local(expr, &mut (0..first).collect())) {
            return Err(Diagnostic::error(lambda.span, "an aggregate cannot read the parameter of a lambda around it"));
        }
        Ok((body, names.len()))
    }

    /// Folds the call if it reads only constants and its own parameters. A null is not folded: it may stand for a
    /// limit that was passed, which the running statement reports.
    fn enumerate(&self, enumeration: Enumeration, operands: Vec<Expr>, ty: Type) -> Typed {
        let expr = Expr::Call(Op::Enumerate(enumeration), operands);
        let varies = |part: &Expr| matches!(part, Expr::Event(_) | Expr::Field { .. } | Expr::Aggregate(_));
        let on_constant = matches!(&expr, Expr::Call(_, operands) if matches!(operands[0], Expr::Const(_)));
        let constant = on_constant
            && !(expr.any(&mut |part| varies(part)) || expr.is_volatile() || reads_local(&expr, &mut Vec::new()));
        let folded = constant.then(|| (self.checker.fold)(&expr)).filter(|value| !value.is_null());
        Typed { expr: folded.map_or(expr, Expr::Const), ty }
    }
}

/// Whether it reads a parameter that is neither among `own` nor that of a lambda inside it.
fn reads_local(expr: &Expr, own: &mut Vec<usize>) -> bool {
    match expr {
        Expr::Local(number) => !own.contains(number),
        Expr::Call(op, operands) => operands.iter().enumerate().any(|(place, operand)| {
            let outer = own.len();
            if let Op::Enumerate(enumeration) = op
                && place + 1 == operands.len()
            {
                own.extend(enumeration.parameters.clone());
            }
            let reads = reads_local(operand, own);
            own.truncate(outer);
            reads
        }),
        _ => false,
    }
}

/// `selected` is the type of the lambda's body, or without one that of the elements.
fn result(method: ArrayMethod, element: Type, selected: Type) -> Type {
    match method {
        AllOf | AnyOf | Contains | SequenceEqual => Type::Bool,
        CountOf => Type::Int,
        Average => Type::Double,
        LeastFrequent | Max | Min | MostFrequent | SumOf => selected,
        ArrayOf | SelectFrom => Type::Array(Box::new(selected)),
        Aggregate | FirstOf | LastOf | MaxBy | MinBy => element,
        DistinctOf | Except | Intersect | OrderBy | OrderByDesc | Reverse | Take | TakeLast | TakeWhile
        | TakeWhileLast | Union | Where => Type::Array(Box::new(element)),
    }
}

const METHODS: &[(&str, ArrayMethod, Takes)] = &[
    ("aggregate", Aggregate, Takes::ValueAndLambda),
    ("allOf", AllOf, Takes::Lambda),
    ("anyOf", AnyOf, Takes::Lambda),
    ("arrayOf", ArrayOf, Takes::PerhapsLambda),
    ("average", Average, Takes::PerhapsLambda),
    ("contains", Contains, Takes::Value),
    ("countOf", CountOf, Takes::PerhapsLambda),
    ("distinctOf", DistinctOf, Takes::PerhapsLambda),
    ("except", Except, Takes::Value),
    ("firstOf", FirstOf, Takes::PerhapsLambda),
    ("intersect", Intersect, Takes::Value),
    ("lastOf", LastOf, Takes::PerhapsLambda),
    ("leastFrequent", LeastFrequent, Takes::PerhapsLambda),
    ("max", Max, Takes::PerhapsLambda),
    ("maxBy", MaxBy, Takes::Lambda),
    ("min", Min, Takes::PerhapsLambda),
    ("minBy", MinBy, Takes::Lambda),
    ("mostFrequent", MostFrequent, Takes::PerhapsLambda),
    ("orderBy", OrderBy, Takes::PerhapsLambda),
    ("orderByDesc", OrderByDesc, Takes::PerhapsLambda),
    ("reverse", Reverse, Takes::Nothing),
    ("selectFrom", SelectFrom, Takes::Lambda),
    ("sequenceEqual", SequenceEqual, Takes::Value),
    ("size", CountOf, Takes::Nothing),
    ("sumOf", SumOf, Takes::PerhapsLambda),
    ("take", Take, Takes::Value),
    ("takeLast", TakeLast, Takes::Value),
    ("takeWhile", TakeWhile, Takes::Lambda),
    ("takeWhileLast", TakeWhileLast, Takes::Lambda),
    ("union", Union, Takes::Value),
    ("where", Where, Takes::Lambda),
];
