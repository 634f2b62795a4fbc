//! How well a graph's circle stands in for the user's.

use std::f64::consts::FRAC_2_PI;

use serde::{Deserialize, Serialize};

use crate::{Circle, Place, SwitchPolicy, Terms};

/// Counts the events of the temporal interest, up to now.
pub trait Census {
    /// Those that lie in every one of the circles, or `None` if that is not known.
    fn events(&self, circles: &[Circle]) -> Option<u64>;
}

/// For a caller that cannot count. Events are then taken to be evenly spread.
pub struct Uncounted;

impl Census for Uncounted {
    fn events(&self, _: &[Circle]) -> Option<u64> {
        None
    }
}

/// The places of the events.
impl Census for Vec<Place> {
    fn events(&self, circles: &[Circle]) -> Option<u64> {
        Some(self.iter().filter(|place| circles.iter().all(|circle| circle.holds(**place))).count() as u64)
    }
}

/// Each share is from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quality {
    /// The share of the user's area that the graph has.
    pub overlap: f64,
    /// The share of the events around the user that the graph reads.
    pub completeness: f64,
    /// The share of the graph's events that are around the user.
    pub effectiveness: f64,
    /// If not, the shares of events are estimated by the overlap. So is a share of no events.
    pub counted: bool,
}

impl Quality {
    /// Of a graph, for a user who wants the same radius.
    pub fn of(graph: Circle, user: Place, census: &impl Census) -> Quality {
        let overlap = shared_area(graph.centre.distance(user) / graph.radius);
        let wanted = Circle { centre: user, ..graph };
        let both = census.events(&[wanted, graph]);
        let share = |circle| {
            let (both, all) = (both?, census.events(&[circle]).filter(|all| *all > 0)?);
            Some((both as f64 / all as f64).min(1.0))
        };
        let (completeness, effectiveness) = (share(wanted), share(graph));
        Quality {
            overlap,
            completeness: completeness.unwrap_or(overlap),
            effectiveness: effectiveness.unwrap_or(overlap),
            counted: completeness.or(effectiveness).is_some(),
        }
    }

    pub fn meets(&self, terms: &Terms) -> bool {
        self.overlap > 0.0 && self.completeness >= terms.completeness && self.effectiveness >= terms.effectiveness
    }

    pub(crate) fn by(&self, policy: SwitchPolicy) -> f64 {
        match policy {
            SwitchPolicy::Overlap => self.overlap,
            SwitchPolicy::Completeness => self.completeness,
            SwitchPolicy::Effectiveness => self.effectiveness,
        }
    }
}

/// The share of a circle that an equal one covers, `offset` radii away.
fn shared_area(offset: f64) -> f64 {
    let half = (offset / 2.0).min(1.0);
    (1.0 - FRAC_2_PI * (half.asin() + half * (1.0 - half * half).sqrt())).max(0.0)
}

/// The greatest offset, in radii, that leaves this share.
pub(crate) fn offset_sharing(share: f64) -> f64 {
    let (mut enough, mut too_far) = (0.0, 2.0);
    for _ in 0..32 {
        let middle = (enough + too_far) / 2.0;
        *(if shared_area(middle) >= share { &mut enough } else { &mut too_far }) = middle;
    }
    enough
}
