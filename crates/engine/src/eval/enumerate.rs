//! The enumeration methods, with Esper's treatment of nulls and of empty arrays.

use std::cell::Cell;
use std::cmp::Reverse as Descending;

use hashbrown::HashSet;
use indexmap::IndexMap;
use smallvec::SmallVec;
use throng_epl::ArrayMethod::{self, *};
use throng_epl::{Arithmetic, Enumeration, Expr};
use throng_model::{Row, Type, Value};

use super::{Env, Fields, scalar};

/// The steps that an enumeration method has left, with all that is worked out inside it. None once they have run out.
pub type Budget = Cell<Option<usize>>;

/// A method's lambda, over one array.
struct Lambda<'a, F: ?Sized> {
    env: &'a Env<'a, F>,
    body: Option<&'a Expr>,
    elements: &'a [Value],
    /// Those of the lambdas around it, then its own from `first` on.
    locals: SmallVec<[(usize, Value); 4]>,
    first: usize,
}

impl<F: Fields + ?Sized> Env<'_, F> {
    pub(super) fn local(&self, number: usize) -> Value {
        self.locals.iter().rfind(|(local, _)| *local == number).map_or(Value::Null, |(_, value)| value.clone())
    }

    pub(super) fn enumerate(&self, enumeration: &Enumeration, operands: &[Expr]) -> Value {
        if self.budget.is_none() {
            let budget = Cell::new(Some(MAX_STEPS));
            let value = Env { budget: Some(&budget), ..*self }.enumerate(enumeration, operands);
            return match budget.get() {
                Some(_) => value,
                None => self.fail(format!("`{}` passed the limit of {MAX_STEPS} steps", enumeration.name())),
            };
        }
        let Value::Row(elements) = self.value(&operands[0]) else { return Value::Null };
        let rearranges = matches!(enumeration.method, ArrayOf | DistinctOf | OrderBy | OrderByDesc | Reverse);
        if rearranges && elements.len() <= 1 && enumeration.parameters.is_empty() {
            return if self.pay(1) { Value::Row(elements) } else { Value::Null };
        }
        let (body, plain) = match operands.split_last() {
            Some((body, plain)) if !enumeration.parameters.is_empty() => (Some(body), plain),
            _ => (None, operands),
        };
        let at_once = body.is_none() && matches!(enumeration.method, CountOf | FirstOf | LastOf);
        let each = if at_once { 0 } else { 1 + body.map_or(0, Expr::size) / PARTS_PER_STEP };
        if !self.pay(1 + each * elements.len()) {
            return Value::Null;
        }
        let argument = plain.get(1).map_or(Value::Null, |argument| self.value(argument));
        let own = enumeration.parameters.clone().map(|number| (number, Value::Null));
        let locals = self.locals.iter().cloned().chain(own).collect();
        let lambda = Lambda { env: self, body, elements: &elements, locals, first: self.locals.len() };
        lambda.run(enumeration.method, argument).unwrap_or_default()
    }

    /// False once the budget has run out. Outside enumeration methods there is none.
    fn pay(&self, steps: usize) -> bool {
        self.budget.is_none_or(|budget| {
            budget.set(budget.get().and_then(|left| left.checked_sub(steps)));
            budget.get().is_some()
        })
    }

    /// Pays for all that a value holds. Arrays share their parts, so one that was cheap to build may be vast to read.
    pub(super) fn pay_for(&self, value: &Value) -> bool {
        match value {
            Value::Text(text) => self.pay(text.len() / BYTES_PER_STEP),
            Value::Row(row) if self.budget.is_some() => {
                self.pay(row.len()) && row.iter().all(|part| self.pay_for(part))
            }
            _ => true,
        }
    }
}

impl<F: Fields + ?Sized> Lambda<'_, F> {
    fn run(mut self, method: ArrayMethod, argument: Value) -> Option<Value> {
        let elements = self.elements;
        let (size, mut places) = (elements.len(), 0..elements.len());
        let element = |place: usize| elements[place].clone();
        let slice = |part: &[Value]| Value::Row(Row::new(part.iter().cloned()));
        Some(match method {
            Aggregate => places.try_fold(argument, |so_far, place| {
                Some(self.apply(Some(so_far), place, place)).filter(|result| self.env.pay_for(result))
            })?,
            AllOf => Value::Bool(places.all(|place| self.apply(None, place, place).is_true())),
            AnyOf => Value::Bool(places.any(|place| self.apply(None, place, place).is_true())),
            CountOf if self.body.is_none() => Value::Int(size as i64),
            CountOf => Value::Int(places.filter(|&place| self.passes(place, place)).count() as i64),
            FirstOf => element(places.find(|&place| self.passes(place, place))?),
            LastOf => element(places.rfind(|&place| self.passes(place, place))?),
            Where => array(places.filter(|&place| self.passes(place, place)).map(element)),
            TakeWhile => slice(&elements[..places.take_while(|&place| self.passes(place, place)).count()]),
            TakeWhileLast => {
                let taken = places.take_while(|&index| self.passes(size - 1 - index, index)).count();
                slice(&elements[size - taken..])
            }
            Take => slice(&elements[..size.min(argument.as_f64()? as usize)]),
            TakeLast => slice(&elements[size.saturating_sub(argument.as_f64()? as usize)..]),
            Reverse => Value::Row(Row::new(elements.iter().rev().cloned())),
            ArrayOf => Value::Row(Row::new(self.selected()?)),
            SelectFrom => array(self.selected()?.into_iter().filter(|value| !value.is_null())),
            SumOf => (self.known().map(|(value, _)| value))
                .reduce(|sum, value| scalar::arithmetic(Arithmetic::Add, &Type::Long, &sum, &value))?,
            Average => {
                let numbers = self.known().filter_map(|(value, _)| value.as_f64());
                let (sum, count) = numbers.fold((0.0, 0.0), |(sum, count), x| (sum + x, count + 1.0));
                (count > 0.0).then(|| Value::Float(sum / count))?
            }
            Min => self.known().min()?.0,
            Max => self.known().max()?.0,
            MinBy => element(self.known().min()?.1),
            MaxBy => element(self.known().max_by(|a, b| a.0.cmp(&b.0).then(b.1.cmp(&a.1)))?.1),
            OrderBy | OrderByDesc => {
                let (keys, mut places) = (self.selected()?, Vec::from_iter(places));
                match method {
                    OrderBy => places.sort_by_key(|&place| &keys[place]),
                    _ => places.sort_by_key(|&place| Descending(&keys[place])),
                }
                Value::Row(Row::new(places.into_iter().map(element)))
            }
            DistinctOf => {
                let (keys, mut seen) = (self.selected()?, HashSet::new());
                array(places.filter(|&place| seen.insert(&keys[place])).map(element))
            }
            LeastFrequent | MostFrequent => {
                let mut counts = IndexMap::<_, i64, foldhash::fast::RandomState>::default();
                for value in self.selected()? {
                    *counts.entry(value).or_default() += if method == MostFrequent { -1 } else { 1 };
                }
                counts.into_iter().min_by_key(|(_, count)| *count)?.0
            }
            Contains => Value::Bool(self.selected()?.contains(&argument)),
            Except | Intersect | SequenceEqual | Union => self.combine(method, &argument)?,
        })
    }

    /// As in Esper, an array that is null or empty changes nothing, even in `intersect`.
    fn combine(&mut self, method: ArrayMethod, other: &Value) -> Option<Value> {
        let own = self.elements;
        (own.iter().all(|value| self.env.pay_for(value)) && self.env.pay_for(other)).then_some(())?;
        Some(match (method, other) {
            (SequenceEqual, _) => Value::Bool(matches!(other, Value::Row(other) if other[..] == own[..])),
            (Union, Value::Row(other)) => array(own.iter().chain(other.iter()).cloned()),
            (_, Value::Row(other)) if (1..=FEW).contains(&other.len()) => {
                array(own.iter().filter(|value| other.contains(value) == (method == Intersect)).cloned())
            }
            (_, Value::Row(other)) if !other.is_empty() => {
                let other: HashSet<_> = other.iter().collect();
                array(own.iter().filter(|value| other.contains(value) == (method == Intersect)).cloned())
            }
            _ => Value::Row(Row::new(own.iter().cloned())),
        })
    }

    /// The body's value for the element at `place`, or the element itself where there is no lambda.
    fn apply(&mut self, so_far: Option<Value>, place: usize, index: usize) -> Value {
        let element = self.elements[place].clone();
        let Some(body) = self.body else { return element };
        let offered = [element, Value::Int(index as i64), Value::Int(self.elements.len() as i64)];
        for ((_, local), value) in self.locals[self.first..].iter_mut().zip(so_far.into_iter().chain(offered)) {
            *local = value;
        }
        Env { locals: &self.locals, ..*self.env }.value(body)
    }

    /// As in Esper, only false turns an element away: null does not.
    fn passes(&mut self, place: usize, index: usize) -> bool {
        self.body.is_none() || !matches!(self.apply(None, place, index), Value::Bool(false))
    }

    /// The values that are not null, each with its place.
    fn known(&mut self) -> impl Iterator<Item = (Value, usize)> {
        (0..self.elements.len()).map(|place| (self.apply(None, place, place), place)).filter(|(v, _)| !v.is_null())
    }

    /// All the values, if the budget reaches to keeping them.
    fn selected(&mut self) -> Option<SmallVec<[Value; FEW]>> {
        let places = 0..self.elements.len();
        places.map(|place| Some(self.apply(None, place, place)).filter(|value| self.env.pay_for(value))).collect()
    }
}

fn array(values: impl Iterator<Item = Value>) -> Value {
    Value::Row(Row::new(values.collect::<SmallVec<[_; FEW]>>()))
}

/// So many values are quicker to search than to hash, and fit on the stack.
const FEW: usize = 4;

/// A step is an element visited or a value kept. This allows a chain of methods over a window of a million events, or
/// all pairs among five thousand, and ends within about a second and a gigabyte.
const MAX_STEPS: usize = 30_000_000;

/// A large lambda or a long text counts for more than one step.
const PARTS_PER_STEP: usize = 32;
const BYTES_PER_STEP: usize = 32;
