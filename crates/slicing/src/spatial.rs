//! Finds whether a statement can run on cells of the map.

use throng_engine::Plan;
use throng_engine::plan::Step;
use throng_epl::{Action, Origin, StreamId, StreamKind};

use crate::layout::inputs;
use crate::units::Unit;
use crate::{Cells, Input, Route, keys};

/// With an input for each of its ports.
pub fn divide(plan: &Plan, step: &Step, unit: &Unit) -> Option<(Cells, Vec<Input>)> {
    let (statement, places) = (&step.statement, step.places.as_ref().filter(|places| places.halo.is_finite())?);
    let mut routed = inputs(step, |_| Route::Everywhere);
    let suits = matches!(statement.action, Action::Insert)
        && !keys::looks_back(step, false)
        && keys::check_output(step, false).is_ok();
    if let Origin::Pattern(_) = statement.sources[0].origin {
        let holds_matches =
            statement.sources[0].window.is_present() || statement.is_aggregated() || statement.rate.is_some();
        (statement.subqueries.is_empty() && !holds_matches && statement.context.is_none()).then_some(())?;
        for (input, spot) in routed.iter_mut().zip(places.spots.iter().flatten()) {
            input.route = Route::ByPosition(spot.clone());
        }
    } else {
        places.anchor.filter(|_| statement.context.as_ref().is_none_or(|context| context.is_fixed()))?;
        let is_reference = |origin: &Origin| matches!(origin, Origin::Store(store) if plan.program.streams[*store].kind == StreamKind::Reference);
        let sources = statement.all_sources().zip(&places.spots).enumerate();
        let heard =
            sources.filter(|(number, (source, _))| *number < statement.sources.len() || !is_reference(&source.origin));
        for (place, (_, (source, spot))) in heard.enumerate() {
            let input = routed
                .get_mut(place)
                .filter(|_| matches!(source.origin, Origin::Stream(_)) && source.recognize.is_none())?;
            let Some(spot) = spot.clone() else { continue };
            let is_tracked = source.window.unique().next().is_some();
            // A tracker must know just which events replace others.
            if !source.window.is_plain() || is_tracked && (source.filter != input.filter || statement.context.is_some())
            {
                return None;
            }
            input.route = if is_tracked { Route::Tracked(spot) } else { Route::ByPosition(spot) };
        }
    }
    // Nothing is gained by dividing a stream that every slice needs whole.
    let is_divided = |stream: StreamId| {
        routed.iter().any(|input| input.stream == stream && !matches!(input.route, Route::Everywhere))
    };
    let mut whole = unit.setters.iter().flat_map(|&setter| plan.program.statements[setter].reads());
    let is_copied = routed.iter().any(|input| matches!(input.route, Route::Everywhere) && is_divided(input.stream));
    (suits && !is_copied && !whole.any(is_divided)).then(|| (Cells::new(places.halo), routed))
}
