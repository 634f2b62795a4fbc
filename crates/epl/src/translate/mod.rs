//! Turns `sensor`, `primitive` and `complex` into ordinary statements, so that they get the plans and slices of EPL.

mod build;
mod complex;
mod constraint;
mod exists;
mod scene;

use crate::ast::{Column, Declaration, Expr, ExprKind, Item, Name, Schema, Subevent, TypeName};
use crate::{Comparison, Diagnostic, Selector};
use build::{At, insert, select, source};
use constraint::{Subevents, horizon, is_constraint};
use scene::Scene;

pub fn sensor(name: Name, mut fields: Vec<(Name, TypeName)>) -> Translated<Vec<Item>> {
    if name.text == NODE {
        let is_built_in = |(name, ty): &&(Name, TypeName)| {
            NODE_ATTRIBUTES.contains(&(name.text.as_str(), ty.name.text.to_ascii_lowercase().as_str(), ty.array))
        };
        return match fields.iter().find(|field| !is_built_in(field)) {
            Some((odd, _)) => Err(Diagnostic::error(odd.span, "`node` is built in, and has no such attribute")
                .with_help("it has `string node_id, double[2] loc, double time`")),
            None => Ok(Vec::new()),
        };
    }
    let at = At(name.span);
    let given = fields.iter().find(|(name, _)| ["loc", "node_loc"].contains(&name.text.as_str()));
    let place = given.map_or(TypeName { name: at.name("double"), array: true }, |(_, ty)| ty.clone());
    let id = TypeName { name: at.name("string"), array: false };
    for (implied, ty) in [("node_id", id), ("loc", place.clone()), ("node_loc", place)] {
        if fields.iter().all(|(name, _)| name.text != implied) {
            fields.push((at.name(implied), ty));
        }
    }
    Ok(vec![Item::Schema(Schema { name, fields })])
}

pub fn event(declaration: Declaration) -> Translated<Vec<Item>> {
    let Declaration { name, subevents, attributes, condition, .. } = &declaration;
    if let Some(extra) = subevents.get(MAX_SUBEVENTS) {
        let message = format!("this declaration has more than the limit of {MAX_SUBEVENTS} sources");
        return Err(Diagnostic::error(extra.stream.span, message));
    }
    (0..subevents.len()).try_for_each(|place| check_alias(&subevents[place], &subevents[..place]))?;
    let plain = attributes.iter().map(|(_, value)| value).chain(condition.iter().filter(|_| declaration.is_primitive));
    if let Some(misplaced) = plain.flat_map(Expr::parts).find(|part| is_constraint(part)) {
        return Err(Diagnostic::error(misplaced.span, "operators and `exists` stand only in the `where` of `complex`"));
    }
    attributes.iter().map(|(_, value)| value).chain(condition).try_for_each(refuse_other_subqueries)?;

    let at = At(name.span);
    let id = attributes.iter().map(|(name, _)| name).find(|name| name.text == "event_id");
    let target = if id.is_some() { at.name(format!("detections of {}", name.text)) } else { name.clone() };
    let mut items = vec![Item::Event(name.clone())];
    if declaration.is_primitive {
        items.push(primitive(&declaration, &target)?);
    } else {
        items.extend(complex::statements(&declaration, &target)?);
    }
    if let Some(id) = id {
        let memory = [at.number(LEAST_MEMORY)].into_iter().chain(horizon(&exists::with_inner(condition.as_slice())));
        let first = at.window("firstunique", vec![At(id.span).read(&id.text)]);
        let detections = source(&target, vec![first, at.window("time", vec![at.greatest(memory.collect())])], "");
        let all = vec![Column::All { of: None, span: name.span }];
        items.push(insert(name, Selector::Arrivals, select(all, vec![detections], Vec::new())));
    }
    Ok(items)
}

type Translated<T> = Result<T, Diagnostic>;

/// Each reading meets the latest of the other sensors on its node.
fn primitive(declaration: &Declaration, target: &Name) -> Translated<Item> {
    let (sensors, subevents) = (&declaration.subevents, Subevents(&declaration.subevents));
    let scene = Scene { declaration, subevents, present: subevents.all(), is_stamped: false };
    let node = |sensor: &Subevent| At(sensor.stream.span).member(&sensor.alias.text, "node_id");
    let read = |sensor: &Subevent| {
        let latest = (sensors.len() > 1).then(|| At(sensor.stream.span).window("unique", vec![node(sensor)]));
        source(&sensor.stream, latest.into_iter().collect(), &sensor.alias.text)
    };
    let same_node = |other: &Subevent| At(other.stream.span).compare(node(&sensors[0]), Comparison::Equal, node(other));
    let mut conditions: Vec<_> = sensors[1..].iter().map(same_node).collect();
    conditions.extend(declaration.condition.as_ref().map(|condition| scene.spell(condition)).transpose()?);
    Ok(insert(target, Selector::Arrivals, select(scene.attributes()?, sensors.iter().map(read).collect(), conditions)))
}

fn check_alias(subevent: &Subevent, others: &[Subevent]) -> Translated<()> {
    let alias = &subevent.alias;
    if alias.text == NODE || others.iter().any(|other| other.alias.text == alias.text) {
        let error = Diagnostic::error(alias.span, format!("the name `{}` is taken", alias.text));
        return Err(error.with_help("give each source a name of its own, with `as`"));
    }
    Ok(())
}

fn refuse_other_subqueries(expr: &Expr) -> Translated<()> {
    match expr.parts().into_iter().find(|part| matches!(part.kind, ExprKind::Subquery(_))) {
        Some(subquery) => Err(Diagnostic::unsupported(subquery.span, "in a declaration, a subquery with no `exists`")),
        None => Ok(()),
    }
}

/// The pseudo-sensor that tells where and when an event was detected.
pub const NODE: &str = "node";

/// Each with its type, and whether it is an array of that.
const NODE_ATTRIBUTES: [(&str, &str, bool); 3] =
    [("node_id", "string", false), ("loc", "double", true), ("time", "double", false)];

/// Every subset of them is tried against the operators.
const MAX_SUBEVENTS: usize = 8;

/// The seconds for which an `event_id` is remembered, unless the windows are longer.
const LEAST_MEMORY: f64 = 60.0;
