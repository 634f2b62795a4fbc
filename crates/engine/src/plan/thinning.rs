//! Finds the statements that take only the `peaks` of each firing, so that most of their rows can be dropped on the way.

use throng_epl::{Aggregate, AggregateKind, Expr, Peaks};
use throng_model::Row;

use super::bounds::bounds;
use super::{Shortcut, Spot, Step};
use crate::eval::Env;
use crate::operator::{Candidates, Rivals};

/// A row that is no peak has no bearing on which others are. So whoever can prove that of a row may drop it.
#[derive(Clone, Debug)]
pub struct Thinning {
    pub spot: Spot,
    /// The greatest distance at which one row can rule out another.
    pub reach: f64,
    /// The rows that fail it take no part.
    condition: Expr,
    peaks: Box<Peaks>,
    value: Expr,
}

impl Thinning {
    pub fn of(step: &Step) -> Option<Thinning> {
        let statement = &step.statement;
        let [Aggregate { kind: AggregateKind::Peaks(peaks), value, filter, distinct: false, group_by: None, .. }] =
            &statement.aggregates[..]
        else {
            return None;
        };
        let condition = Expr::all([&statement.sources[0].filter, &statement.condition, filter].map(Expr::clone));
        let keys = peaks.order_by.iter().map(|key| &key.expr);
        let is_volatile = keys.chain([&condition, value, &peaks.lat, &peaks.lon, &peaks.margin]).any(Expr::is_volatile);
        let reach = peaks.within.max(0.0) + 2.0 * bounds(&peaks.margin)[1].max(0.0);
        let spot = Spot { lat: peaks.lat.clone(), lon: peaks.lon.clone(), reach: peaks.margin.clone() };
        let suits = matches!(step.shortcut, Some(Shortcut::Fold)) && !is_volatile && reach.is_finite();
        suits.then(|| Thinning { spot, reach, condition, peaks: peaks.clone(), value: value.clone() })
    }

    /// For each of some rows of a firing, whether it must be kept. A position `is_surrounded` if all rows within `reach`
    /// of it are among them.
    pub fn survivors<'r>(
        &self,
        rows: impl Iterator<Item = &'r Row>,
        is_surrounded: impl Fn([f64; 2]) -> bool,
    ) -> Vec<bool> {
        let (mut candidates, mut places, mut kept) = (Candidates::default(), Vec::new(), Vec::new());
        for env in rows.map(|row| Env::new(row, 0)) {
            let competes =
                env.holds(&self.condition) && candidates.apply(&self.peaks, &env, env.value(&self.value), true);
            places.extend(competes.then_some(kept.len()));
            kept.push(!competes);
        }
        candidates.survivors(&self.peaks, is_surrounded).into_iter().for_each(|number| kept[places[number]] = true);
        kept
    }
}
