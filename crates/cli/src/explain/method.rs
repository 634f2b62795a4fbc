//! Words for the rewrites of one statement.

use throng_engine::plan::{Joining, Lookup, Method, Narrowing, Probe, Recall, Step, Strategy};
use throng_epl::{Expr, Origin, Program, Source};
use throng_model::time::format_period;

/// `is_built` says whether anything reads its rows.
pub fn describe(program: &Program, step: &Step, is_built: impl Fn() -> bool) -> Vec<String> {
    let statement = &step.statement;
    let sources: Vec<_> = statement.sources.iter().map(|source| (source.alias.as_str(), &*source.schema)).collect();
    let show = |expr: &Expr| program.show(&sources, expr);
    let pairs = |strategy| match strategy {
        Strategy::Visit => "visits each pair in reach without building it",
        Strategy::Count | Strategy::CountEach => "the vector kernel counts each event's partners, and builds no pair",
    };
    let mut lines = match &step.method {
        Method::Sweep(pass) => {
            let test = step.distance.as_ref().map_or(String::new(), |join| show(&join.test));
            let rows = match is_built() {
                false => "its pairs are never built: only aggregates read them",
                true if statement.is_aggregated() => pairs(pass.strategy),
                true => "builds each pair in reach",
            };
            vec![format!("grid lookup, built afresh at each instant, for {test}"), rows.into()]
        }
        Method::Sliding(_) => vec!["keeps of each event only what its aggregates read".into()],
        Method::Fused { into, pass } => {
            vec![format!("fused into {}: {}", program.name(program.statements[*into].target), pairs(pass.strategy))]
        }
        Method::Incremental(joins) => {
            let alias = |source: usize| sources[source].0;
            let finds = |from: usize, probe: &Probe| {
                format!("an event of {} finds {} by {}", alias(from), alias(probe.source), probe.lookup.describe(show))
            };
            match &joins.joining {
                Joining::Inner(probes) => probes
                    .iter()
                    .enumerate()
                    .flat_map(|(from, probes)| probes.iter().map(move |probe| finds(from, probe)))
                    .collect(),
                Joining::Outer(probes) => (probes.iter().enumerate().skip(1))
                    .flat_map(|(own, probes)| {
                        probes
                            .forth
                            .iter()
                            .map(move |probe| finds(own - 1, probe))
                            .chain(probes.back.iter().map(move |probe| finds(own, probe)))
                    })
                    .collect(),
            }
        }
    };
    lines.extend(step.folds_matches().then(|| "works out a match's measures as it grows, and holds no rows".into()));
    lines.extend(subqueries(step));
    lines.extend(step.recalls().map(|recall| history(program, recall)));
    lines.extend(
        statement
            .sources
            .iter()
            .enumerate()
            .flat_map(|(number, source)| atoms(program, source, step.atom_lookups(number))),
    );
    lines
}

fn subqueries(step: &Step) -> impl Iterator<Item = String> {
    step.statement.subqueries.iter().zip(&step.subqueries).map(|(query, plan)| {
        let how = match plan.probe.as_ref().map(|probe| &probe.lookup) {
            None => "keeps its aggregates up as events come and go",
            Some(Lookup::Scan) => "scans all its rows",
            Some(Lookup::Equal { .. }) => "finds its rows by hash lookup",
            Some(Lookup::Near { .. } | Lookup::Overlap { .. }) => "finds its rows by grid lookup",
        };
        format!("the subquery on {} {how}", query.source.schema.name)
    })
}

/// Where a query finds the events of a `#history`.
fn history(program: &Program, recall: Recall) -> String {
    let (stream, period) = recall.source.history();
    let bounds = |narrowings: Vec<Narrowing>| {
        let by_id = narrowings.iter().any(|narrowing| narrowing.id.is_some()).then_some("id");
        let by_place = narrowings.iter().any(|narrowing| narrowing.around.is_some()).then_some("place");
        by_id.into_iter().chain(by_place).chain(["time"]).collect::<Vec<_>>().join(" and ")
    };
    let how = match recall.narrowings() {
        _ if program.writers(stream).next().is_some() => "first runs the rules that make it over the store".into(),
        Some(narrowings) => format!("asks the store's index at each lookup, by {}", bounds(narrowings)),
        None => "first reads all of it from the store, as no id or distance bounds the lookup".into(),
    };
    format!("looks back {} in {}; a query {how}", format_period(period), program.name(stream))
}

/// Those that wait for no earlier event have one partial match at most, and so nothing to look up.
fn atoms(program: &Program, source: &Source, lookups: &[Lookup]) -> Vec<String> {
    let Origin::Pattern(pattern) = &source.origin else { return Vec::new() };
    let describe = |(atom, lookup): (&throng_epl::Atom, &Lookup)| {
        let event = [(program.name(atom.stream), &*program.streams[atom.stream].schema)];
        let how = match lookup {
            Lookup::Scan => "a scan of them all".to_owned(),
            _ => lookup.describe(|expr| program.show(&event, expr)),
        };
        format!("an event of {} finds its partial matches by {how}", event[0].0)
    };
    pattern.atoms.iter().zip(lookups).filter(|(atom, _)| atom.filter.sources() > 1).map(describe).collect()
}
