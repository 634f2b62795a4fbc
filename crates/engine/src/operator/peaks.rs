use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use throng_epl::Peaks;
use throng_model::near::MovingGrid;
use throng_model::{Row, Value, geo};

use crate::eval::{Env, Fields, Key};

/// The rows of one group, as the aggregate `peaks` needs them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Candidates(Vec<Candidate>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Candidate {
    keys: Key,
    lat: f64,
    lon: f64,
    margin: f64,
    value: Value,
}

impl Candidates {
    /// A row with no position takes no part, and a missing margin is none.
    pub fn apply(&mut self, peaks: &Peaks, env: &Env<impl Fields + ?Sized>, value: Value, enters: bool) {
        let (lat, lon) = (env.number(&peaks.lat), env.number(&peaks.lon));
        if !geo::on_globe(lat, lon) {
            return;
        }
        let keys = peaks.order_by.iter().map(|key| env.value(&key.expr)).collect();
        let margin = Some(env.number(&peaks.margin)).filter(|margin| !margin.is_nan()).unwrap_or(0.0);
        let candidate = Candidate { keys, lat, lon, margin, value };
        if enters {
            self.0.push(candidate);
        } else if let Some(place) = self.0.iter().position(|held| *held == candidate) {
            self.0.remove(place);
        }
    }

    pub fn peaks(&self, peaks: &Peaks) -> Value {
        let mut candidates: Vec<_> = self.0.iter().collect();
        candidates.sort_unstable_by(|a, b| compare(peaks, a, b));
        let mut grid = MovingGrid::<&Candidate>::default();
        let mut kept = Vec::new();
        for candidate in candidates {
            let Candidate { lat, lon, margin, .. } = *candidate;
            let reach = peaks.within + margin;
            if !grid.any(lat, lon, reach, |peak| geo::distance(lat, lon, peak.lat, peak.lon) <= reach + peak.margin) {
                grid.insert(lat, lon, margin, candidate);
                kept.push(candidate.value.clone());
            }
        }
        Value::Row(Row::new(kept))
    }
}

/// Ties go by content, so that the result does not depend on the order of arrival.
#[inline]
fn compare(peaks: &Peaks, a: &Candidate, b: &Candidate) -> Ordering {
    for ((key, a), b) in peaks.order_by.iter().zip(&a.keys).zip(&b.keys) {
        match a.cmp(b) {
            Ordering::Equal => {}
            order => return if key.descending { order.reverse() } else { order },
        }
    }
    let place = |c: &Candidate| [c.lat, c.lon, c.margin].map(Value::Float);
    place(a).cmp(&place(b)).then_with(|| a.value.cmp(&b.value))
}
