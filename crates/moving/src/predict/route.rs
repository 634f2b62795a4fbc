//! Prediction along a route that the client gives.

use super::plane::{Plane, Point};
use super::{Guess, Pace};
use crate::Place;

/// Places to pass in order, with straight legs between, and how far the user has come.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    places: Vec<Place>,
    /// The leg that the user was last seen on.
    leg: usize,
    /// The user's place, if it is on that leg.
    user: Option<Place>,
}

/// As many as the link carries. A fix off the route is held against them all.
pub const MAX_ROUTE: usize = 1_024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RouteError {
    #[error("a route needs from 2 to {MAX_ROUTE} places, but this has {0}")]
    Length(usize),
    #[error("place {0} of the route is off the globe")]
    OffGlobe(usize),
}

impl Route {
    pub fn new(places: Vec<Place>) -> Result<Route, RouteError> {
        if !(2..=MAX_ROUTE).contains(&places.len()) {
            return Err(RouteError::Length(places.len()));
        }
        match places.iter().position(|place| !place.on_globe()) {
            Some(index) => Err(RouteError::OffGlobe(index + 1)),
            None => Ok(Route { places, leg: 0, user: None }),
        }
    }

    /// Looks onwards from the last leg, so that a route may pass a place twice, and only then at the legs before.
    pub(super) fn observe(&mut self, user: Place) {
        let (plane, legs) = (Plane::around(user), self.places.len() - 1);
        let offset = |leg: usize| self.nearest(&plane, leg).length();
        let near = (self.leg..legs).chain(0..self.leg).find(|leg| offset(*leg) <= ON_ROUTE);
        if let Some(first) = near {
            // Of the legs that follow while the route stays near, a later one must be clearly nearer.
            let run = (first..legs).map(|leg| (leg, offset(leg))).take_while(|(_, offset)| *offset <= ON_ROUTE);
            self.leg =
                run.reduce(|best, next| if next.1 < best.1 - 1.0 { next } else { best }).map_or(first, |best| best.0);
        }
        self.user = near.map(|_| user);
    }

    /// `None` if the user is off the route. There are no steps beyond its end.
    pub(super) fn predict(&self, anchor: Place, sensitivity: f64, steps: usize, pace: Pace) -> Option<Vec<Vec<Guess>>> {
        let plane = Plane::around(self.user?);
        let mut ahead = self.places[self.leg + 1..].iter().map(|place| plane.point(*place)).peekable();
        let (mut at, mut centre, mut way) = (self.nearest(&plane, self.leg), plane.point(anchor), 0.0);
        // Walks until `stop`, given a place and a heading, names a distance that ends on the leg. Gives the way.
        let mut walk = |at: &mut Point, stop: &dyn Fn(Point, Point, f64) -> f64| {
            let mut gone = 0.0;
            while let Some(next) = ahead.peek() {
                let (heading, length) = ((*next - *at).unit(), (*next - *at).length());
                let left = stop(*at, heading, gone);
                if left < length {
                    *at = *at + heading * left;
                    return Some(gone + left);
                }
                (*at, gone) = (*next, gone + length);
                ahead.next();
            }
            None
        };
        let step = |_| {
            let inside = walk(&mut at, &|at, heading, _| at.way_out(heading, centre, sensitivity))?;
            way += inside + walk(&mut at, &|_, _, gone| pace.overshoot(inside) - gone).unwrap_or(0.0);
            centre = at;
            Some(vec![Guess { place: plane.place(at), probability: 1.0, way }])
        };
        Some((0..steps).map_while(step).collect())
    }

    /// The point of a leg that is nearest to the plane's origin.
    fn nearest(&self, plane: &Plane, leg: usize) -> Point {
        let (start, end) = (plane.point(self.places[leg]), plane.point(self.places[leg + 1]));
        let heading = (end - start).unit();
        start + heading * (-start.dot(heading)).clamp(0.0, (end - start).length())
    }
}

/// In metres: a wide road, and a poor fix.
const ON_ROUTE: f64 = 40.0;
