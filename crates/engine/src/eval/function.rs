//! The built-in functions, and the limits on what they may cost.

use std::hash::{Hash, Hasher};

use throng_epl::{Expr, Function};
use throng_model::{StableHasher, Value};

use super::{Env, Fields, date, number, spell, text};
use crate::Overflow;

type Outcome = Result<Option<Value>, text::TooLong>;

impl<F: Fields + ?Sized> Env<'_, F> {
    pub(super) fn function(&self, function: &Function, operands: &[Expr]) -> Value {
        let with_values = |apply: &dyn Fn(&[Value]) -> Outcome| {
            let values: smallvec::SmallVec<[Value; 6]> = operands.iter().map(|operand| self.value(operand)).collect();
            if !values.iter().all(|value| self.pay_for(value)) {
                return Value::Null;
            }
            match apply(&values) {
                Ok(value) => value.filter(|value| self.pay_for(value)).unwrap_or_default(),
                Err(cause) => self.fail(format!("the text of `{}` {cause}", function.name())),
            }
        };
        match function {
            Function::Date(function) => with_values(&|values| Ok(date::apply(*function, values))),
            Function::Hash => with_values(&|values| Ok(Some(hash(values)))),
            Function::Number(function) => with_values(&|values| Ok(number::apply(*function, values))),
            Function::Space(space) => self.space(space, operands),
            Function::Spell(conversion) => with_values(&|values| Ok(Some(spell::convert(conversion, &values[0])))),
            Function::Text(function) => with_values(&|values| text::apply(*function, values)),
        }
    }

    /// Stops the statement, and gives a value to go on with until then.
    pub(super) fn fail(&self, cause: String) -> Value {
        if let Some(world) = self.moment.world {
            world.fail(Overflow::Function(cause.into()));
        }
        Value::Null
    }
}

/// Never negative, so that `hash(id) % n` is not either.
fn hash(values: &[Value]) -> Value {
    let mut hasher = StableHasher::default();
    values.iter().for_each(|value| value.hash(&mut hasher));
    Value::Int((hasher.finish() >> 1) as i64)
}
