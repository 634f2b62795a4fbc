use std::borrow::Cow;
use std::cell::OnceCell;

use throng_epl::Expr;
use throng_model::near::{Grid, Points};
use throng_model::{Rank, Row, Value, parallel};

use super::counted::Counted;
use super::roster::Roster;
use super::tuple::{Entries, Tuple};
use super::whole::Whole;
use super::{Entry, Group};
use crate::eval::{Env, Fields};
use crate::output::{Fired, Output};
use crate::plan::{Method, Pass, Step, Strategy};
use crate::{Area, Overflow};

/// The events of a sweep at one instant, as points for the kernel. Those of the second source follow those of the
/// first, unless one roster serves both.
pub struct Field<'a> {
    rosters: [&'a Roster; 2],
    /// The number of each source's first point.
    starts: [usize; 2],
    lat: Cow<'a, [f64]>,
    lon: Cow<'a, [f64]>,
    area: Option<&'a dyn Area>,
}

/// Two points as a row of `from`. Their events are built only if something reads them whole, and then once if `built`
/// has room.
struct Pair<'a> {
    rosters: [&'a Roster; 2],
    starts: [usize; 2],
    points: [usize; 2],
    built: &'a [OnceCell<Row>],
}

impl<'a> Field<'a> {
    pub fn new(step: &Step, rosters: &'a [Roster], area: Option<&'a dyn Area>) -> Self {
        let spots = || step.distance.iter().flat_map(|join| &join.spots).zip(rosters);
        let joined = |a: Cow<[f64]>, b: Cow<[f64]>| Cow::Owned([&*a, &*b].concat());
        Field {
            rosters: [&rosters[0], &rosters[rosters.len() - 1]],
            starts: [0, rosters[0].len() * (rosters.len() - 1)],
            lat: spots().map(|(spot, roster)| roster.numbers(&spot.lat)).reduce(joined).unwrap_or_default(),
            lon: spots().map(|(spot, roster)| roster.numbers(&spot.lon)).reduce(joined).unwrap_or_default(),
            area,
        }
    }

    /// Gives one statement its rows, and ends its firing. If there is a group `onward`, its results go into that.
    pub fn pass(&self, step: &Step, whole: &mut Whole, onward: Option<&mut Group>, out: &mut Output) -> Fired {
        let (Method::Sweep(pass) | Method::Fused { pass, .. }) = &step.method else {
            unreachable!("only sweeps have fields")
        };
        if self.rosters.iter().all(|roster| roster.len() > 0) && (out.wanted || step.statement.is_aggregated()) {
            self.feed(step, pass, whole, onward, out)?;
        }
        whole.finish(step, out)
    }

    fn feed(
        &self,
        step: &Step,
        pass: &Pass,
        whole: &mut Whole,
        onward: Option<&mut Group>,
        out: &mut Output,
    ) -> Result<(), Overflow> {
        let Some(join) = &step.distance else { unreachable!("only distance joins are swept") };
        let (statement, now, rosters, starts) = (&step.statement, out.now, self.rosters, self.starts);
        let anchor = step.anchor();
        let first = rosters[0].passing(&pass.alone[0], now);
        let second = (!pass.shared || pass.alone[0] != pass.alone[1]).then(|| rosters[1].passing(&pass.alone[1], now));
        let passing = [&first, second.as_ref().unwrap_or(&first)];
        let reaches =
            [0, 1].map(|side| self.reaches(side, &join.spots[side].reach, passing[side], anchor == Some(side)));
        let grid =
            Grid::new(Points { lat: &self.lat, lon: &self.lon, probe_reach: &reaches[0], target_reach: &reaches[1] });
        let settle = |a, b| Env::new(&Pair { rosters, starts, points: [a, b], built: &[] }, now).holds(&join.test);
        let probes = (0..rosters[0].len()).filter(|&a| !reaches[0][a].is_nan());
        // The kernel never pairs a point with itself.
        let meets_itself = |a: usize| pass.shared && !pass.excludes_self && !reaches[1][a].is_nan() && settle(a, a);
        let mut partners = Vec::new();
        let find = |a: usize, partners: &mut Vec<u32>| {
            grid.find(a, settle, partners);
            if meets_itself(a) {
                partners.insert(partners.partition_point(|&b| (b as usize) < a), a as u32);
            }
        };
        if pass.strategy == Strategy::Visit {
            let built = &vec![OnceCell::new(); self.lat.len()];
            for a in probes {
                if !out.wanted && !statement.is_aggregated() {
                    break;
                }
                find(a, &mut partners);
                let pairs = partners.iter().map(|&b| Pair { rosters, starts, points: [a, b as usize], built });
                for pair in pairs.filter(|pair| Env::new(pair, now).holds(&pass.rest)) {
                    whole.add(step, &pair, 1, out)?;
                }
            }
            return Ok(());
        }
        let mut counts = grid.count(settle);
        if pass.shared && !pass.excludes_self {
            probes.for_each(|a| counts[a] += u32::from(meets_itself(a)));
        }
        drop(grid);
        let counted = Counted { step, roster: rosters[0], counts: &counts[..rosters[0].len()], now };
        match (pass.strategy, onward.zip(step.onward.as_ref())) {
            (Strategy::Count, _) => counted.group(whole, out),
            (_, None) => counted.give(whole, out),
            (_, Some((all, onward))) => counted.fold(whole, onward, all, out),
        }
    }

    /// Each point's reach in the role of this source, or NaN if it cannot play it.
    fn reaches(&self, side: usize, reach: &Expr, passing: &[bool], anchors: bool) -> Vec<f64> {
        let (roster, start) = (self.rosters[side], self.starts[side]);
        let (own, area) = (roster.numbers(reach), self.area.filter(|_| anchors));
        parallel::map(0..self.lat.len(), |point| {
            let Some(row) = point.checked_sub(start).filter(|&row| row < own.len()) else { return f64::NAN };
            let owned = area.is_none_or(|area| area.owns([self.lat[point], self.lon[point]]));
            if owned && passing[row] { own[row] } else { f64::NAN }
        })
    }
}

impl Pair<'_> {
    #[inline]
    fn row(&self, source: usize) -> usize {
        self.points[source] - self.starts[source]
    }

    fn whole(&self, source: usize) -> Row {
        let build = || self.rosters[source].table().row(self.row(source));
        self.built.get(self.points[source]).map_or_else(build, |built| built.get_or_init(build).clone())
    }
}

impl Fields for Pair<'_> {
    #[inline]
    fn field(&self, source: usize, field: usize) -> Value {
        self.rosters[source].table().columns[field].get(self.row(source))
    }

    fn event(&self, source: usize) -> Value {
        Value::Row(self.whole(source))
    }
}

impl Tuple for Pair<'_> {
    fn entries(&self) -> Entries {
        (0..2).map(|source| Entry::new(self.rosters[source].order(self.row(source)), self.whole(source))).collect()
    }

    fn rank(&self) -> Rank {
        Rank::new(&[0], &[0, 1].map(|source| self.rosters[source].order(self.row(source))))
    }
}
