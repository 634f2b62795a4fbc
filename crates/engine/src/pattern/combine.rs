//! The operators that make one match of several: `and`, and repeats.

use throng_epl::PatternOp;
use throng_model::{Row, Value};

use super::node::{Memory, Partial, Repeats, Seen};
use super::run::{Ran, Run};
use super::tree::Place;

impl Run<'_> {
    /// A match of one operand of `and` goes with each choice of earlier matches of the others.
    pub fn conjoin(&mut self, and: Place, operand: usize, partial: Partial, last: bool) -> Ran {
        let (plan, step, handle) = (self.plan, self.step(and), self.matcher.tree.handle(and));
        let Memory::And { open, seen } = &mut self.matcher.tree[and].memory else { unreachable!("it is an `and`") };
        let others_are_open = *open > 1;
        *open -= u16::from(last);
        let finished = *open == 0;
        let others = || plan.affirmed(step).filter(|other| other.place != operand);
        if others().next().is_none() {
            return self.report(and, partial, last);
        }
        let Seen(seen) = &mut **seen.get_or_insert_with(|| Box::new(Seen(vec![Vec::new(); step.operands.len()])));
        let choices = others().fold(1, |choices: usize, other| choices.saturating_mul(seen[other.place].len()));
        self.limits.check_rows(choices)?;
        let mut whole = if choices == 0 { Vec::new() } else { vec![partial.clone()] };
        for other in others() {
            let with_each = |one| seen[other.place].iter().map(move |more| overlay(one, more, &other.tags));
            whole = whole.iter().flat_map(with_each).collect();
        }
        if others_are_open {
            seen[operand].push(partial);
            self.hold(1)?;
        }
        for (number, partial) in (1..).zip(whole) {
            if self.matcher.tree.is_live(handle) {
                self.report(and, partial, finished && number == choices)?;
            }
        }
        Ok(())
    }

    /// What is repeated has matched once more.
    pub fn repeat(&mut self, place: Place, partial: Partial, last: bool) -> Ran {
        let body = self.step(place).operands[0];
        let is_tagged = !self.plan.step(body).tags.is_empty();
        self.matcher.tree[place].worn = true;
        let repeats = self.repeats(place);
        repeats.count += 1;
        repeats.witness = Partial::earliest(repeats.witness.take(), partial.witness);
        repeats.matches.extend(is_tagged.then_some(partial.tags));
        let (is_full, is_exact) = (repeats.count == repeats.most, repeats.least == repeats.most);
        self.hold(usize::from(is_tagged))?;
        let tree = &self.matcher.tree;
        match (is_full, last) {
            (true, _) if is_exact => self.end_repeat(place, tree[place].before.clone()),
            (true, false) => {
                let running = tree.children(place).find(|&child| tree[child].step == body);
                running.into_iter().for_each(|child| self.matcher.remove(self.plan, child));
                Ok(())
            }
            (false, true) => self.start_operand(tree.handle(place), 0),
            _ => Ok(()),
        }
    }

    /// Adds the arrays to the match that ends a repeat. A tag that took no event stays null.
    pub fn end_repeat(&mut self, place: Place, end: Partial) -> Ran {
        let PatternOp::Repeat { gathers, .. } = &self.step(place).op else { unreachable!("it is a repeat") };
        let repeats = self.repeats(place);
        if repeats.count < repeats.least {
            return self.fail(place);
        }
        let mut tags = end.tags.to_vec();
        for &(tag, is_array) in gathers {
            let mut events = Vec::new();
            for value in repeats.matches.iter().map(|tags| &tags[tag]) {
                match value {
                    Value::Row(array) if is_array => events.extend_from_slice(array),
                    Value::Null => {}
                    event => events.push(event.clone()),
                }
            }
            tags[tag] = if events.is_empty() { Value::Null } else { Value::Row(Row::new(events)) };
        }
        let witness = Partial::earliest(repeats.witness.take(), end.witness);
        self.report(place, Partial { tags: Row::new(tags), witness }, true)
    }

    fn repeats(&mut self, place: Place) -> &mut Repeats {
        let Memory::Repeat(repeats) = &mut self.matcher.tree[place].memory else { unreachable!("it is a repeat") };
        repeats
    }
}

/// One match, with those of these tags that another has set.
fn overlay(one: &Partial, other: &Partial, tags: &[usize]) -> Partial {
    let pick = |field| if tags.contains(&field) && !other.tags[field].is_null() { other } else { one };
    Partial {
        tags: Row::new((0..one.tags.len()).map(|field| pick(field).tags[field].clone())),
        witness: Partial::earliest(one.witness.clone(), other.witness.clone()),
    }
}
