use std::collections::BinaryHeap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use rstar::RTree;
use rstar::primitives::{GeomWithData, Rectangle};

use super::{Geometry, Surface};
use crate::geo::EARTH_RADIUS;

/// A list of shapes in which to find the nearest. The first search looks at all, and later ones use a tree.
pub struct Neighbours {
    shapes: Vec<Option<Geometry>>,
    searched: AtomicBool,
    /// A cube in space around each shape, with the shape's place in the list.
    tree: OnceLock<RTree<GeomWithData<Rectangle<[f64; 3]>, usize>>>,
}

impl Neighbours {
    pub fn new(shapes: Vec<Option<Geometry>>) -> Self {
        Neighbours { shapes, searched: AtomicBool::new(false), tree: OnceLock::new() }
    }

    /// Places in the list: nearest first, and the earlier of two that are equally near.
    pub fn nearest(&self, to: &Geometry, count: usize) -> Vec<usize> {
        let Some((centre, radius)) = ball(to).filter(|_| count > 0) else { return Vec::new() };
        // Distances are never negative, so their bits sort as they do.
        let mut best = BinaryHeap::<(u64, usize)>::new();
        let mut offer = |place: usize, least: f64| {
            if best.len() == count && best.peek().is_some_and(|&(worst, _)| least > f64::from_bits(worst)) {
                return false;
            }
            let distance = self.shapes[place].as_ref().and_then(|shape| shape.distance(to));
            best.extend(distance.map(|distance| (distance.abs().to_bits(), place)));
            if best.len() > count {
                best.pop();
            }
            true
        };
        if self.searched.swap(true, Ordering::Relaxed) {
            let mut cubes = self.tree().nearest_neighbor_iter_with_distance_2(centre);
            cubes.all(|(cube, squared)| offer(cube.data, squared.sqrt() - radius));
        } else {
            (0..self.shapes.len()).all(|place| offer(place, 0.0));
        }
        best.into_sorted_vec().into_iter().map(|(_, place)| place).collect()
    }

    fn tree(&self) -> &RTree<GeomWithData<Rectangle<[f64; 3]>, usize>> {
        let cube = |(place, shape): (usize, &Option<Geometry>)| {
            let (centre, radius) = ball(shape.as_ref()?)?;
            let [low, high] = [-radius, radius].map(|offset| centre.map(|middle| middle + offset));
            Some(GeomWithData::new(Rectangle::from_corners(low, high), place))
        };
        self.tree.get_or_init(|| RTree::bulk_load(self.shapes.iter().enumerate().filter_map(cube).collect()))
    }
}

/// A ball in space that holds the shape with room for rounding. No way on a surface is shorter than that through space.
fn ball(shape: &Geometry) -> Option<([f64; 3], f64)> {
    let ([x, y], radius) = shape.enclosure()?;
    let centre = match shape.surface() {
        Surface::Plane => [x, y, 0.0],
        Surface::Globe => {
            let ((east, front), (up, out)) = (x.to_radians().sin_cos(), y.to_radians().sin_cos());
            [out * front, out * east, up].map(|share| share * EARTH_RADIUS)
        }
    };
    let room = 1e-7 * radius + 1e-12 * (x.abs() + y.abs() + EARTH_RADIUS);
    Some((centre, (radius + room).min(4.0 * super::surface::MAX_PLANAR)))
}
