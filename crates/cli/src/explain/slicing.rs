//! Words for how a stage divides.

use throng_engine::Holder;
use throng_epl::{Expr, Program, StreamId};
use throng_model::geo::METRES_PER_DEGREE;
use throng_slicing::{Cells, Growth, Kind, Layout, Route, Stage, WhyGlobal};

pub fn describe(layout: &Layout, stage: &Stage) -> String {
    let program = &layout.plan.program;
    match (&stage.kind, &stage.inputs[..]) {
        (Kind::Stateless, _) => "stateless, so any slice takes any event".into(),
        (Kind::Keyed(keys), _) => {
            let of_streams =
                keys.iter().filter_map(
                    |(holder, key)| if let Holder::Stream(stream) = holder { Some((*stream, key)) } else { None },
                );
            keyed(program, &of_streams.collect::<Vec<_>>())
        }
        (Kind::Tracker { .. }, inputs) => {
            let keys = inputs.iter().filter_map(|input| {
                if let Route::ByKey(key) = &input.route { Some((input.stream, key)) } else { None }
            });
            keyed(program, &keys.collect::<Vec<_>>())
        }
        (Kind::Spatial(cells), _) => spatial(cells),
        (Kind::Thinner(thinner), _) => spatial(&thinner.cells),
        (Kind::Global(statement, why), _)
            if stage
                .statements
                .iter()
                .any(|other| other != statement && !layout.plan.program.statements[*other].is_stateless())
                && *why != WhyGlobal::Cycle =>
        {
            format!("global, because of {}: {}", program.name(program.statements[*statement].target), reason(*why))
        }
        (Kind::Global(_, why), _) => format!("global, because {}", reason(*why)),
    }
}

fn spatial(cells: &Cells) -> String {
    let (height, halo) = (cells.height() * METRES_PER_DEGREE / 1_000.0, cells.halo.ceil());
    format!("spatial, in cells of latitude and longitude {height:.1} km high, with a halo of {halo:.0} m")
}

/// Streams are named only if their keys are spelled differently.
fn keyed(program: &Program, keys: &[(StreamId, &Vec<Expr>)]) -> String {
    if keys.iter().all(|(_, key)| key[..] == [Expr::Event(0)]) {
        return "keyed by the whole event, as no event affects another".into();
    }
    let spell = |&(stream, key): &(StreamId, &Vec<Expr>)| {
        let source = [(program.name(stream), &*program.streams[stream].schema)];
        key.iter().map(|part| program.show(&source, part)).collect::<Vec<_>>().join(", ")
    };
    if keys.iter().all(|key| spell(key) == spell(&keys[0])) {
        return format!("keyed by {}", spell(&keys[0]));
    }
    let each: Vec<_> = keys.iter().map(|key| format!("{} of {}", spell(key), program.name(key.0))).collect();
    format!("keyed by {}", each.join("; "))
}

pub fn inputs(program: &Program, stage: &Stage) -> String {
    let mut names = Vec::new();
    for input in &stage.inputs {
        let is_copied = matches!(input.route, Route::Everywhere) && !matches!(stage.kind, Kind::Global(..));
        let name = format!("{}{}", program.name(input.stream), if is_copied { " (whole, in every slice)" } else { "" });
        names.extend((!names.contains(&name)).then_some(name));
    }
    if names.is_empty() { "only the clock".into() } else { names.join(", ") }
}

fn reason(why: WhyGlobal) -> &'static str {
    match why {
        WhyGlobal::CountsEvents => "a window counts events, which no slice can do alone",
        WhyGlobal::Ungrouped => "it aggregates all its rows, with no `group by`",
        WhyGlobal::UnboundedJoin => "neither a key nor a distance ties all the sources of its join together",
        WhyGlobal::UnboundedDistance => "nothing bounds the distance in its join; cap it, as with `min(accuracy, 25)`",
        WhyGlobal::ScatteredGroups => "the rows of one group may lie anywhere; group by one source of the join",
        WhyGlobal::Unanchored => {
            "a distance divides only `#time`, `#unique` and periodic batches, in no full outer join; do the rest in a statement of its own"
        }
        WhyGlobal::NoCommonKey => "its groups, its windows and its join have no key in common",
        WhyGlobal::Arranged => "`order by`, `limit` or `distinct` compares the rows of all keys",
        WhyGlobal::CountsRows => "its `output` clause counts or picks among the rows of all keys",
        WhyGlobal::LooksBack => {
            "`prev` or `prior` looks at the events of all keys; `#groupwin` or a keyed context would confine it"
        }
        WhyGlobal::Pattern => {
            "its pattern is not `every first -> …` with each later event tied to the first by a key or a bounded distance"
        }
        WhyGlobal::Sequence => "its `match_recognize` has no `partition by`",
        WhyGlobal::Subquery => "a subquery looks at all keys of a stream that the statement itself reads",
        WhyGlobal::Store => "the statements that share a named window or a table do not all reach its rows by one key",
        WhyGlobal::Variable => "a variable is set from a table, a named window, or a stream that its readers take too",
        WhyGlobal::Context => "an event can concern any partition of its context",
        WhyGlobal::Cycle => "its statements feed each other in a cycle",
    }
}

pub fn warning(growth: Growth) -> &'static str {
    match growth {
        Growth::Events => "a window keeps every event for ever; add `#time(…)`",
        Growth::EventsByKey => "a window keeps events of every key for ever; add `#time(…)`",
        Growth::Groups => "it keeps every group for ever",
        Growth::Values => "an aggregate keeps every value for ever; give its source a window",
        Growth::Attempts => "a partial match may wait for ever; add `where timer:within(…)`",
        Growth::DistinctKeys => "`every-distinct` keeps every key for ever; give it a period",
        Growth::Sequences => {
            "a partition of `match_recognize` keeps rows while it waits, however long; add `#time(…)`, and do without `prev`"
        }
        Growth::Partitions => {
            "a partition of its context may stay for ever; end it by the clock, or give its sources `#time(…)`"
        }
        Growth::TableRows => "no statement deletes rows of its table",
    }
}
