//! The aggregate `peaks`: in a given order, it keeps each row that is out of reach of the rows already kept.

use std::cmp::Ordering;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde::{Deserialize, Serialize};
use throng_epl::Peaks;
use throng_model::near::MovingGrid;
use throng_model::{Row, Value, geo, parallel};

use super::shade::Shade;
use crate::eval::{Env, Fields, Key};

/// The rows of one group.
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

/// Numbered rows that may be peaks, however they are held.
pub trait Rivals: Sync {
    fn count(&self) -> usize;
    fn spot(&self, row: usize) -> Spot;
    /// The value of one of the expressions of `order_by`.
    fn key(&self, row: usize, number: usize) -> Value;
    fn value(&self, row: usize) -> Value;

    fn peaks(&self, peaks: &Peaks) -> Value {
        Value::Row(Row::new(self.survivors(peaks, |_| true).into_iter().map(|row| self.value(row))))
    }

    /// Those that may be peaks, in order. That is in doubt for one that may have rivals which are not here, as it has
    /// unless it `is_surrounded`, and for one that is in reach of such a one.
    fn survivors(&self, peaks: &Peaks, is_surrounded: impl Fn([f64; 2]) -> bool) -> Vec<usize> {
        let (ranked, mut kept) = (ranked(self, peaks), Vec::new());
        let (mut sure, mut doubtful) = (MovingGrid::default(), MovingGrid::default());
        // Fetching in a loop of its own lets the cache misses overlap.
        let spots = parallel::map(0..ranked.len(), |place| self.spot(ranked[place].row));
        let mut shade = Shade::new(spots.len(), peaks.within, spots.first().map_or(0.0, |[lat, ..]| *lat));
        let is_near = |[lat, lon, margin]: Spot, peak: &Spot| {
            geo::is_within(lat, lon, peak[0], peak[1], peaks.within + margin + peak[2])
        };
        let is_free = |grid: &MovingGrid<Spot>, own @ [lat, lon, margin]: Spot| {
            !grid.any(lat, lon, peaks.within + margin, |peak| is_near(own, peak))
        };
        // Most are in reach of a peak of an earlier round, which can be seen for all of them at once.
        let mut round = 0..0;
        while round.end < ranked.len() {
            round = round.end..ranked.len().min(round.end + (round.end / 4).max(FIRST_ROUND));
            let is_open = |&place: &usize| {
                let own @ [lat, lon, _] = spots[place];
                !shade.guess(lat, lon).is_some_and(|peak| is_near(own, &spots[peak])) && is_free(&sure, own)
            };
            let open = parallel::parts(round.clone(), parallel::PART, |part| Vec::from_iter(part.filter(is_open)));
            for place in open.into_iter().flatten() {
                let own @ [lat, lon, margin] = spots[place];
                if is_free(&sure, own) {
                    if (doubtful.is_empty() || is_free(&doubtful, own)) && is_surrounded([lat, lon]) {
                        sure.insert(lat, lon, margin, own);
                        shade.cast(lat, lon, place);
                    } else {
                        doubtful.insert(lat, lon, margin, own);
                    }
                    kept.push(ranked[place].row);
                }
            }
        }
        kept
    }
}

/// A latitude, a longitude and a margin.
pub type Spot = [f64; 3];

/// With an outline of its first keys, so that sorting seldom reads the row.
struct Ranked {
    outline: [u64; 2],
    row: usize,
}

/// A row with no position takes no part. A missing margin is none.
#[inline]
pub fn spot(peaks: &Peaks, env: &Env<impl Fields + ?Sized>) -> Option<Spot> {
    let (lat, lon) = (env.number(&peaks.lat), env.number(&peaks.lon));
    let margin = || Some(env.number(&peaks.margin)).filter(|margin| !margin.is_nan()).unwrap_or(0.0);
    geo::on_globe(lat, lon).then(|| [lat, lon, margin()])
}

impl Candidates {
    /// Says whether the row takes part.
    pub fn apply(&mut self, peaks: &Peaks, env: &Env<impl Fields + ?Sized>, value: Value, enters: bool) -> bool {
        let Some([lat, lon, margin]) = spot(peaks, env) else { return false };
        let mut keys = Key::new();
        peaks.order_by.iter().for_each(|key| keys.push(env.value(&key.expr)));
        let candidate = Candidate { keys, lat, lon, margin, value };
        if enters {
            self.0.push(candidate);
        } else if let Some(place) = self.0.iter().position(|held| *held == candidate) {
            self.0.remove(place);
        }
        true
    }
}

impl Rivals for Candidates {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn spot(&self, row: usize) -> Spot {
        let Candidate { lat, lon, margin, .. } = self.0[row];
        [lat, lon, margin]
    }

    fn key(&self, row: usize, number: usize) -> Value {
        self.0[row].keys[number].clone()
    }

    fn value(&self, row: usize) -> Value {
        self.0[row].value.clone()
    }
}

fn ranked(rivals: &(impl Rivals + ?Sized), peaks: &Peaks) -> Vec<Ranked> {
    let outline = |row: usize, number: usize| {
        let Some(sort) = peaks.order_by.get(number) else { return (0, false) };
        let key = rivals.key(row, number);
        (key.outline() ^ if sort.descending { !0 } else { 0 }, matches!(key, Value::Int(_)))
    };
    // The second key counts only where equal outlines of the first mean equal keys.
    let is_first_whole = AtomicBool::new(true);
    let mut ranked = parallel::map(0..rivals.count(), |row| {
        let (first, is_whole) = outline(row, 0);
        if !is_whole && is_first_whole.load(Relaxed) {
            is_first_whole.store(false, Relaxed);
        }
        Ranked { outline: [first, outline(row, 1).0], row }
    });
    if !is_first_whole.into_inner() {
        ranked.iter_mut().for_each(|each| each.outline[1] = 0);
    }
    parallel::sort_by_key(&mut ranked, |each| u128::from(each.outline[0]) << 64 | u128::from(each.outline[1]));
    let mut ties = Vec::from_iter(ranked.chunk_by_mut(|a, b| a.outline == b.outline).filter(|tie| tie.len() > 1));
    let work = ties.iter().map(|tie| tie.len()).sum();
    parallel::each(&mut ties, work, |tie| {
        let mut keyed = Vec::from_iter(tie.iter().map(|each| {
            (Key::from_iter((0..peaks.order_by.len()).map(|number| rivals.key(each.row, number))), each.row)
        }));
        keyed.sort_unstable_by(|a, b| by_keys(peaks, &a.0, &b.0).then_with(|| by_content(rivals, a.1, b.1)));
        tie.iter_mut().zip(keyed).for_each(|(each, (_, row))| each.row = row);
    });
    ranked
}

fn by_keys(peaks: &Peaks, a: &[Value], b: &[Value]) -> Ordering {
    let mut orders =
        (peaks.order_by.iter().zip(a).zip(b)).map(|((key, a), b)| if key.descending { b.cmp(a) } else { a.cmp(b) });
    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

/// It breaks ties, so that the result does not depend on the order of arrival.
fn by_content(rivals: &(impl Rivals + ?Sized), a: usize, b: usize) -> Ordering {
    let spot = |row| rivals.spot(row).map(Value::Float);
    spot(a).cmp(&spot(b)).then_with(|| rivals.value(a).cmp(&rivals.value(b)))
}

const FIRST_ROUND: usize = 16;

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;
    use throng_epl::{Expr, SortKey};

    use super::*;

    #[test]
    fn the_peaks_are_those_of_holding_each_row_against_all_that_were_kept() {
        let random = &mut ChaCha8Rng::seed_from_u64(1);
        let sites = [(0.0, 0.0), (48.0, 11.0), (-20.0, 179.999), (89.999, 0.0)];
        for ((lat, lon), within) in sites.into_iter().flat_map(|site| [0.0, 20.0, 300.0].map(|within| (site, within))) {
            let candidate = |number| Candidate {
                keys: Key::from_iter([Value::Int(number)]),
                lat: f64::min(lat + random.random_range(-0.003..0.003), 90.0),
                lon: (lon + random.random_range(-0.003..0.003) + 540.0) % 360.0 - 180.0,
                margin: random.random_range(-5.0..15.0),
                value: Value::Int(number),
            };
            let rows = Candidates((0..1_000).map(candidate).collect());
            let mut kept: Vec<&Candidate> = Vec::new();
            for row in &rows.0 {
                let is_near = |peak: &&Candidate| {
                    geo::distance(row.lat, row.lon, peak.lat, peak.lon) <= within + row.margin + peak.margin
                };
                kept.extend((!kept.iter().any(is_near)).then_some(row));
            }
            let order_by = vec![SortKey { expr: Expr::TRUE, descending: false }];
            let peaks = Peaks { lat: Expr::TRUE, lon: Expr::TRUE, within, margin: Expr::TRUE, order_by };
            let expected = Value::Row(Row::new(kept.iter().map(|peak| peak.value.clone())));
            assert_eq!(rows.peaks(&peaks), expected, "within {within} m, near {lat} {lon}");
        }
    }
}
