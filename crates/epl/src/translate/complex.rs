//! A complex event is a join of its subevents, each stamped with its time. An `or` makes a join for each alternative.

use super::build::{At, column, insert, select, source, through};
use super::constraint::{Set, Subevents, conjuncts, horizon, is_constraint, operators};
use super::scene::{Scene, is_node, time_field};
use super::{Translated, exists};
use crate::ast::{Column, Declaration, Expr, ExprKind, Item, Name, Select, Source, Subevent};
use crate::{Diagnostic, Selector};

pub fn statements(declaration: &Declaration, target: &Name) -> Translated<Vec<Item>> {
    let (subevents, constraints) = (Subevents(&declaration.subevents), conjuncts(&declaration.condition));
    let alternatives = alternatives(declaration, &constraints)?;
    let mut complex = Complex { declaration, alternatives, horizon: horizon(&constraints), items: Vec::new() };
    let joined = complex.alternatives.iter().filter(|set| set.count_ones() > 1).fold(0, |all, set| all | set);
    for place in (0..subevents.0.len()).filter(|place| joined >> place & 1 == 1) {
        let scene = Scene { declaration, subevents, present: 1 << place, is_stamped: false };
        complex.stamp(scene, &complex.stamped(&subevents.0[place]), &constraints)?;
    }
    for present in complex.alternatives.clone() {
        let scene = Scene { declaration, subevents, present, is_stamped: present.count_ones() > 1 };
        let applicable = complex.applicable(scene, &constraints);
        let (awaited, immediate): (Vec<_>, Vec<_>) = applicable.into_iter().partition(|one| exists::stands_in(one));
        let mut join = complex.join(scene, &immediate)?;
        if awaited.is_empty() {
            join.columns = scene.attributes()?;
        } else {
            let scene = Scene { is_stamped: true, ..scene };
            join = Select { columns: scene.attributes()?, ..complex.settle(scene, join, &awaited)? };
        }
        complex.items.push(insert(target, Selector::Arrivals, join));
    }
    Ok(complex.items)
}

/// A translation under way.
pub struct Complex<'d> {
    pub declaration: &'d Declaration,
    /// The sets of subevents that make an event.
    pub alternatives: Vec<Set>,
    /// The most seconds between two subevents, if there are several.
    pub horizon: Option<Expr>,
    pub items: Vec<Item>,
}

impl Complex<'_> {
    /// The name of a stream on the way to the event.
    pub fn stream(&self, what: &str) -> Name {
        let name = &self.declaration.name;
        At(name.span).name(format!("{what} of {}", name.text))
    }

    fn stamped(&self, subevent: &Subevent) -> Name {
        self.stream(&row(subevent))
    }

    /// Makes a stream of the scene's one subevent and its time. What fails the constraints on it alone is never held.
    pub fn stamp(&mut self, scene: Scene, stream: &Name, constraints: &[&Expr]) -> Translated<()> {
        let own = constraints.iter().copied().filter(|one| filtered_by(scene, one) == Some(scene.present));
        let select = self.join(scene, &own.collect::<Vec<_>>())?;
        self.items.push(insert(stream, Selector::Arrivals, select));
        Ok(())
    }

    /// Selects each subevent that is present, and its time.
    fn join(&self, scene: Scene, constraints: &[&Expr]) -> Translated<Select> {
        let (mut sources, mut columns) = (Vec::<Source>::new(), Vec::<Column>::new());
        for subevent @ Subevent { stream, alias } in scene.subevents.among(scene.present) {
            sources.push(match scene.is_stamped {
                true => source(&self.stamped(subevent), self.horizon.iter().map(through).collect(), &row(subevent)),
                false => source(stream, Vec::new(), &alias.text),
            });
            let at = At(alias.span);
            columns.push(column(alias.clone(), at.read(&alias.text)));
            columns.push(column(at.name(time_field(subevent)), scene.time(subevent, at)));
        }
        let open = constraints.iter().filter(|one| !scene.is_stamped || filtered_by(scene, one).is_none());
        let mut conditions = open.map(|one| scene.spell(one)).collect::<Translated<Vec<_>>>()?;
        conditions.extend(scene.distinctions(scene.present));
        Ok(select(columns, sources, conditions))
    }

    /// A constraint on a subevent that is absent is left out, unless it also names one that came in its place.
    pub fn applicable<'e>(&self, scene: Scene, constraints: &[&'e Expr]) -> Vec<&'e Expr> {
        let own = Subevents(&self.declaration.subevents);
        let applies = |constraint: &&Expr| {
            let named = own.named_in(constraint);
            let is_replaced = |place: usize| {
                let companions = self.alternatives.iter().filter(|set| *set >> place & 1 == 1);
                companions.fold(named & scene.present, |rivals, set| rivals & !set) != 0
            };
            let mut absent = (0..own.0.len()).filter(|place| (named & !scene.present) >> place & 1 == 1);
            scene.subevents.governed(constraint) != 0 || absent.all(is_replaced)
        };
        constraints.iter().copied().filter(applies).collect()
    }
}

/// The subevent that a constraint reads, if it reads nothing else.
pub fn filtered_by(scene: Scene, constraint: &Expr) -> Option<Set> {
    let is_plain = !constraint.parts().into_iter().any(|part| is_constraint(part) || is_node(part));
    Some(scene.subevents.named_in(constraint)).filter(|named| named.is_power_of_two() && is_plain)
}

/// The alias of a subevent's stamped rows, whose field has the subevent's own name.
pub fn row(subevent: &Subevent) -> String {
    format!("subevent {}", subevent.alias.text)
}

/// The sets of subevents that make an event, if each is bounded in time.
fn alternatives(declaration: &Declaration, constraints: &[&Expr]) -> Translated<Vec<Set>> {
    let subevents = Subevents(&declaration.subevents);
    let too_many = |what: &str, limit: usize| {
        Diagnostic::error(declaration.name.span, format!("this declaration has more than the limit of {limit} {what}"))
    };
    let all = exists::with_inner(declaration.condition.as_slice());
    if all.iter().flat_map(|one| operators(one)).count() > MAX_OPERATORS {
        return Err(too_many("operators", MAX_OPERATORS));
    }
    constraints.iter().try_for_each(|constraint| subevents.check_operators(constraint))?;
    let alternatives = subevents.alternatives(constraints);
    if alternatives.len() > MAX_ALTERNATIVES {
        return Err(too_many("sets of subevents that make an event", MAX_ALTERNATIVES));
    }
    let is_idle = |part: &&Expr| {
        matches!(part.kind, ExprKind::Operator(_)) && !alternatives.iter().any(|&set| subevents.occurs(part, set))
    };
    if let Some(idle) = constraints.iter().flat_map(|constraint| constraint.parts()).find(is_idle) {
        return Err(Diagnostic::error(idle.span, "this never holds, as an `or` makes the event of fewer subevents")
            .with_help("give each case a declaration of its own"));
    }
    let unused = alternatives.iter().fold(subevents.all(), |unused, set| unused & !set);
    let untied = |&set: &Set| set & !subevents.tied_to(1 << set.trailing_zeros(), constraints, set);
    let loose = alternatives.iter().map(untied).fold(unused, |all, set| all | set);
    match subevents.among(loose).next() {
        Some(subevent) => Err(untied_error(subevent)),
        None => Ok(alternatives),
    }
}

pub fn untied_error(Subevent { alias, .. }: &Subevent) -> Diagnostic {
    Diagnostic::error(alias.span, format!("no operator always ties `{}` to the other subevents in time", alias.text))
        .with_help(format!("say how far apart they may be, as in `and({}, …; 60)`", alias.text))
}

/// Their windows are added up in one expression, whose depth has a limit.
const MAX_OPERATORS: usize = 32;

/// Each is a join of its own.
const MAX_ALTERNATIVES: usize = 32;
