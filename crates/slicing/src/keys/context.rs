//! The keys of a context whose partitions are opened by events. Each partition lies in one slice, whatever it does.

use throng_engine::Holder;
use throng_engine::plan::{Step, equalities};
use throng_epl::{Context, Edge, Expr, Op, Opens, Origin, Part, Port, Read, Source, StreamId, StreamKind};

use super::{Choice, Found};
use crate::WhyGlobal;

pub fn choices<'a>(known: &Choice<'a>, step: &Step, context: &Context) -> Found<Vec<Choice<'a>>> {
    let (statement, streams) = (&step.statement, &known.plan.program.streams);
    let ports = statement.ports();
    let shares_rows =
        |stream: StreamId| matches!(streams[stream].kind, StreamKind::NamedWindow { .. } | StreamKind::Table(_));
    if ports
        .iter()
        .map(|port| port.stream)
        .chain(statement.sources.iter().flat_map(|source| source.origin.stream()))
        .any(shares_rows)
    {
        return Err(WhyGlobal::Store);
    }
    if statement.sources.iter().any(|source| source.window.is_instant()) {
        return Err(WhyGlobal::Context);
    }
    let starts = ports.iter().position(|port| port.part == Part::Context).unwrap_or_default();
    // `own` is the key in the partition's properties, and `key_of` tells that of a port's events.
    let choose = |own: Expr, key_of: &dyn Fn(usize, &Port) -> Option<Expr>| {
        let mut choice = Choice { class: vec![own], ..known.clone() };
        for (place, port) in ports.iter().enumerate() {
            match (key_of(place, port), port.part) {
                (Some(key), part) if choice.assign(Holder::Stream(port.stream), Some(&key)) => {
                    let is_plain =
                        |source: usize| statement.sources[source].is_simple() && statement.sources.len() == 1;
                    choice.class.extend(matches!(part, Part::Source(source) if is_plain(source)).then_some(key));
                }
                (None, Part::Subquery(_)) => {}
                _ => return None,
            }
        }
        Some(choice)
    };
    let found: Vec<_> = match &context.opens {
        Opens::ByKey(keys) => {
            // An ending event of a stream with no key goes to the partitions that its filter names.
            let ends = starts + keys.len();
            let choice = |part: usize| {
                let own = Expr::Call(Op::Read(Read::Context(Context::OWN + part)), Vec::new());
                let key_of = |place: usize, port: &Port| match place < ends
                    || keys.iter().any(|keyed| keyed.stream == port.stream)
                {
                    true => keys.iter().find(|keyed| keyed.stream == port.stream).map(|keyed| keyed.key[part].clone()),
                    false => equal_to(port, &own).or_else(|| {
                        let [only] = &keys[..] else { return None };
                        let tag = Expr::Call(Op::Read(Read::Context(Context::OWN + only.key.len())), Vec::new());
                        equal_to(port, &only.key[part].of_event(&tag))
                    }),
                };
                choose(own.clone(), &key_of)
            };
            (0..keys[0].key.len()).filter_map(choice).collect()
        }
        Opens::Periods { now: false, start: Some(Edge::Event { .. }), overlapping: true, distinct } => {
            let tag = Expr::Call(Op::Read(Read::Context(Context::OWN)), Vec::new());
            let choice = |own: &Expr| {
                let key = own.rewrite(&|part| (*part == tag).then_some(Expr::Event(0)));
                let key_of =
                    |place: usize, port: &Port| if place == starts { Some(key.clone()) } else { equal_to(port, own) };
                choose(own.clone(), &key_of)
                    .filter(|_| own.sources() == 0 && (distinct.is_empty() || key.follows_from(distinct)))
            };
            ports.iter().flat_map(|port| equalities(port.filter)).filter_map(|[own, _]| choice(own)).collect()
        }
        _ => Vec::new(),
    };
    if found.is_empty() { Err(WhyGlobal::Context) } else { Ok(found) }
}

/// Whether each partition takes only the events of its own key from a subquery's source.
pub fn divides(choice: &Choice, context: &Context, source: &Source) -> bool {
    let Origin::Stream(stream) = source.origin else { return false };
    match &context.opens {
        Opens::ByKey(keys) => keys.iter().any(|keyed| keyed.stream == stream),
        _ => equalities(&source.filter)
            .iter()
            .any(|[own, other]| choice.key_of(stream) == Some(*own) && **other == choice.class[0]),
    }
}

/// What a port's filter wants to equal a property of the partition.
fn equal_to(port: &Port, property: &Expr) -> Option<Expr> {
    equalities(port.filter).into_iter().find(|[_, other]| *other == property).map(|[own, _]| own.clone())
}
