use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use throng_epl::Peaks;
use throng_model::near::MovingGrid;
use throng_model::{Row, Value, geo, parallel};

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
    /// Says whether the row takes part, which one with no position does not. A missing margin is none.
    pub fn apply(&mut self, peaks: &Peaks, env: &Env<impl Fields + ?Sized>, value: Value, enters: bool) -> bool {
        let (lat, lon) = (env.number(&peaks.lat), env.number(&peaks.lon));
        if !geo::on_globe(lat, lon) {
            return false;
        }
        let mut keys = Key::new();
        peaks.order_by.iter().for_each(|key| keys.push(env.value(&key.expr)));
        let margin = Some(env.number(&peaks.margin)).filter(|margin| !margin.is_nan()).unwrap_or(0.0);
        let candidate = Candidate { keys, lat, lon, margin, value };
        if enters {
            self.0.push(candidate);
        } else if let Some(place) = self.0.iter().position(|held| *held == candidate) {
            self.0.remove(place);
        }
        true
    }

    pub fn peaks(&self, peaks: &Peaks) -> Value {
        Value::Row(Row::new(self.survivors(peaks, |_| true).into_iter().map(|place| self.0[place].value.clone())))
    }

    /// The places of those that may be peaks, in order. That is in doubt for one that may have rivals which are not
    /// here, as it has unless it `is_surrounded`, and for one that is in reach of such a one.
    pub fn survivors(&self, peaks: &Peaks, is_surrounded: impl Fn([f64; 2]) -> bool) -> Vec<usize> {
        let (ranked, mut kept) = (self.ranked(peaks), Vec::new());
        let (mut sure, mut doubtful) = (MovingGrid::default(), MovingGrid::default());
        let candidate = |place: usize| &self.0[ranked[place].1 as usize];
        // Fetching in a loop of its own lets the cache misses overlap.
        let spots = parallel::map(0..ranked.len(), |at| [candidate(at).lat, candidate(at).lon, candidate(at).margin]);
        let is_free = |grid: &MovingGrid<[f64; 3]>, place: usize| {
            let [lat, lon, margin] = spots[place];
            let reach = peaks.within + margin;
            !grid.any(lat, lon, reach, |peak| geo::is_within(lat, lon, peak[0], peak[1], reach + peak[2]))
        };
        // Most are in reach of a peak of an earlier round, which can be seen for all of them at once.
        let mut round = 0..0;
        while round.end < ranked.len() {
            round = round.end..ranked.len().min(round.end + (round.end / 4).max(FIRST_ROUND));
            let free = parallel::parts(round.clone(), |part| Vec::from_iter(part.filter(|&at| is_free(&sure, at))));
            for place in free.into_iter().flatten() {
                if is_free(&sure, place) {
                    let [lat, lon, margin] = spots[place];
                    let is_sure = is_free(&doubtful, place) && is_surrounded([lat, lon]);
                    if is_sure { &mut sure } else { &mut doubtful }.insert(lat, lon, margin, spots[place]);
                    kept.push(ranked[place].1 as usize);
                }
            }
        }
        kept
    }

    /// Their places, in order. Each has an outline of its first keys, so that sorting seldom reads the candidates.
    fn ranked(&self, peaks: &Peaks) -> Vec<([u64; 2], u32)> {
        let is_first_whole = self.0.iter().all(|candidate| matches!(candidate.keys.first(), Some(Value::Int(_))));
        let outline = |keys: &Key, place: usize| match keys.get(place).zip(peaks.order_by.get(place)) {
            Some((key, sort)) if place == 0 || is_first_whole => key.outline() ^ if sort.descending { !0 } else { 0 },
            _ => 0,
        };
        let mut ranked =
            parallel::map(0..self.0.len(), |at| ([0, 1].map(|key| outline(&self.0[at].keys, key)), at as u32));
        parallel::sort_by(&mut ranked, |a, b| {
            a.0.cmp(&b.0).then_with(|| compare(peaks, &self.0[a.1 as usize], &self.0[b.1 as usize]))
        });
        ranked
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

const FIRST_ROUND: usize = 16;
