//! The manager of points of attachment: which gateways a client should know, and when it should move.
//!
//! Each gateway runs it for its own clients, on the loads that all announce. It gives away only its own excess over the
//! mean, so that those who act at once do not overshoot.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};

use throng_link::Attachment;
use throng_model::{Geometry, StableHasher, Surface, Time};
use throng_slicing::wire::{GatewayState, MemberId};

#[derive(Default)]
pub struct Manager {
    /// It changes with the lists.
    pub version: u64,
    me: MemberId,
    /// The gateways that clients can be sent to, this one among them unless it is leaving.
    points: Vec<Point>,
    /// The moves that the announced loads may not show yet, each with its time.
    recent: VecDeque<(Time, MemberId)>,
    /// Its own recent loads. The others' are as old, so while all fill up, only the least of these compares with them.
    loads: VecDeque<(Time, u64)>,
}

struct Point {
    id: MemberId,
    attachment: Attachment,
    region: Option<Geometry>,
    load: u64,
    is_open: bool,
}

/// Longitude and latitude, if the client has reported them.
type Position = Option<[f64; 2]>;

impl Manager {
    /// `gateways` are those that stay, this one too.
    pub fn observe<'a>(
        &mut self,
        me: MemberId,
        gateways: impl Iterator<Item = (MemberId, &'a GatewayState)>,
        now: Time,
    ) {
        while self.recent.pop_front_if(|(asked, _)| now - *asked > NEWS_AGE).is_some() {}
        while self.loads.pop_front_if(|(at, _)| now - *at > NEWS_AGE).is_some() {}
        let (mut old, mut has_changed) = (std::mem::take(&mut self.points), false);
        for (id, state) in gateways.filter(|(_, state)| !state.advertised.is_empty()) {
            let Ok(fingerprint) = state.fingerprint.parse() else { continue };
            let attachment = Attachment { address: state.advertised.clone(), fingerprint };
            let known = old.extract_if(.., |point| point.id == id && point.attachment == attachment).next();
            has_changed |= known.is_none();
            let parse = || Geometry::parse(&state.region, Surface::Globe).ok();
            let region = known.map_or_else(parse, |point| point.region);
            let load = match id == me {
                true => {
                    self.loads.push_back((now, state.connections));
                    let least = self.loads.iter().map(|(_, load)| *load).fold(u64::MAX, u64::min);
                    least.saturating_sub(self.recent.len() as u64)
                }
                false => state.connections + self.recent.iter().filter(|(_, to)| *to == id).count() as u64,
            };
            self.points.push(Point { id, attachment, region, load, is_open: state.open });
        }
        (self.me, self.version) = (me, self.version + u64::from(has_changed || !old.is_empty()));
    }

    /// Where a client should go, if it should. It counts as gone.
    pub fn relocate(&mut self, position: Position, is_leaving: bool, now: Time) -> Option<MemberId> {
        // Its next report might send it straight back.
        if position.is_none() && !is_leaving && self.points.iter().any(|point| point.region.is_some()) {
            return None;
        }
        let (me, tier) = (self.me, self.tier(position));
        let mean = tier.iter().map(|point| point.load).sum::<u64>() as f64 / tier.len() as f64;
        let others = tier.iter().filter(|point| point.id != me && point.is_open);
        let target = others.min_by_key(|point| point.load)?;
        let should_move = match tier.iter().find(|point| point.id == me) {
            Some(own) => own.load as f64 > mean * UNEVEN + SLACK && (target.load as f64) < mean,
            None => is_leaving || self.points.iter().any(|point| point.id == me),
        };
        let target = should_move.then_some(target.id)?;
        self.recent.push_back((now, target));
        for point in &mut self.points {
            point.load = (point.load + u64::from(point.id == target)).saturating_sub(u64::from(point.id == me));
        }
        Some(target)
    }

    /// Those for its region come before the rest. Each client has its own order of them, so that a gateway's death
    /// spreads its clients over all. None if there is nothing to choose from.
    pub fn list(&self, client: &str, position: Position, target: Option<MemberId>) -> Option<Vec<Attachment>> {
        let (tier, mut points) = (self.tier(position), Vec::from_iter(&self.points));
        points.sort_by_cached_key(|point| {
            let mut hasher = StableHasher::default();
            (client, &point.attachment.address).hash(&mut hasher);
            (point.id != target.unwrap_or(self.me), !tier.iter().any(|near| near.id == point.id), hasher.finish())
        });
        points
            .iter()
            .any(|point| point.id != self.me)
            .then(|| points.iter().map(|point| point.attachment.clone()).collect())
    }

    /// The gateways whose region holds the client, or else those that have none, or else all.
    fn tier(&self, position: Position) -> Vec<&Point> {
        let rank = |point: &Point| match (&point.region, position) {
            (Some(region), Some(position)) => {
                if region.holds(position) {
                    0
                } else {
                    2
                }
            }
            _ => 1,
        };
        let best = self.points.iter().map(rank).min();
        self.points.iter().filter(|point| Some(rank(point)) == best).collect()
    }
}

/// A gateway gives clients away while it has more than this times the mean, and this many.
const UNEVEN: f64 = 1.05;
const SLACK: f64 = 2.0;

/// In milliseconds: a handshake, and the time until its gateway announces it.
const NEWS_AGE: i64 = 1_500;

#[cfg(test)]
mod tests {
    use super::*;

    fn state(id: MemberId, connections: u64, region: &str) -> (MemberId, GatewayState) {
        let (advertised, fingerprint) = (format!("gateway-{id}:4747"), "00".repeat(32));
        (
            id,
            GatewayState {
                advertised,
                fingerprint,
                connections,
                region: region.into(),
                open: true,
                ..Default::default()
            },
        )
    }

    fn manager(me: MemberId, states: &[(MemberId, GatewayState)]) -> Manager {
        let mut manager = Manager::default();
        manager.observe(me, states.iter().map(|(id, state)| (*id, state)), 0);
        manager
    }

    #[test]
    fn gateways_that_act_at_once_fill_a_newcomer_without_overshooting_and_then_rest() {
        let mut states = [state(0, 9_000, ""), state(1, 8_000, ""), state(2, 7_000, ""), state(3, 0, "")];
        for expected in [[6_302, 6_302, 6_302, 5_094]; 2] {
            for (from, mut manager) in [0, 1, 2, 3].map(|me| (me as usize, manager(me, &states))) {
                while let Some(to) = manager.relocate(None, false, 0) {
                    states[from].1.connections -= 1;
                    states[to as usize].1.connections += 1;
                }
            }
            assert_eq!(states.each_ref().map(|(_, state)| state.connections), expected);
        }
    }

    #[test]
    fn nobody_moves_while_all_fill_up_alike() {
        let mut manager = Manager::default();
        for step in 0..20 {
            let states = [state(0, 100 * (step + 1), ""), state(1, 100 * step.max(1), "")];
            manager.observe(0, states.iter().map(|(id, state)| (*id, state)), 500 * step as i64);
            assert_eq!(manager.relocate(None, false, 500 * step as i64), None);
        }
    }

    #[test]
    fn a_region_wins_over_load_and_those_without_one_take_the_rest() {
        let states = [
            state(0, 1, "POLYGON((0 0, 1 0, 1 1, 0 1, 0 0))"),
            state(1, 900, "POLYGON((5 0, 6 0, 6 1, 5 1, 5 0))"),
            state(2, 900, ""),
        ];
        let targets = [None, Some([0.5, 0.5]), Some([5.5, 0.5]), Some([9.0, 9.0])];
        assert_eq!(targets.map(|at| manager(0, &states).relocate(at, false, 0)), [None, None, Some(1), Some(2)]);
        assert_eq!(manager(2, &states).relocate(None, false, 0), None);
        assert_eq!(manager(0, &states[1..]).relocate(Some([0.5, 0.5]), true, 0), Some(2));
    }

    #[test]
    fn second_choices_are_spread_over_all_others() {
        let manager = manager(0, &[0, 1, 2, 3].map(|id| state(id, 0, "")));
        let lists = Vec::from_iter((0..900).map(|n| manager.list(&n.to_string(), None, None).unwrap()));
        assert!(lists.iter().all(|list| list[0].address == "gateway-0:4747" && list.len() == 4));
        for id in 1..4 {
            let second = lists.iter().filter(|list| list[1].address == format!("gateway-{id}:4747")).count();
            assert!((240..360).contains(&second), "{second}");
        }
    }
}
