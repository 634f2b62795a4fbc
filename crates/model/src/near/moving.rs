//! The index that changes point by point.

use std::mem;

use super::sphere::{NO_ROLE, RELATIVE_GUARD, chord, narrow, position, squared_gap};
use crate::geo;

/// An index for event-driven joins and for greedy selection.
///
/// Its cells are boxes in space that halve when they fill up, so their size follows the items and suits any reach.
#[derive(Clone)]
pub struct MovingGrid<T> {
    root: Cell<T>,
}

impl<T> Default for MovingGrid<T> {
    fn default() -> Self {
        Self { root: Cell::leaf(Vec::new()) }
    }
}

impl<T> MovingGrid<T> {
    /// Ignores a point off the globe, and a reach that is NaN.
    pub fn insert(&mut self, lat: f64, lon: f64, reach: f64, item: T) {
        if let Some(spot) = Spot::new(lat, lon, reach) {
            self.root.insert(spot, item);
        }
    }

    /// Removes one item that was inserted with these arguments and that `is_item` accepts, if there is one.
    pub fn remove(&mut self, lat: f64, lon: f64, reach: f64, is_item: impl Fn(&T) -> bool) {
        if let Some(spot) = Spot::new(lat, lon, reach) {
            self.root.remove(spot, &is_item);
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(&self.root.content, Content::Items(items) if items.is_empty())
    }

    /// Calls `visit` on each item within `reach` plus its own reach, once and in any order, until it returns true.
    /// Returns whether it did. Items up to 1.5 cm and 4 millionths of the reaches farther, as a chord, may come too.
    pub fn any(&self, lat: f64, lon: f64, reach: f64, mut visit: impl FnMut(&T) -> bool) -> bool {
        Spot::new(lat, lon, reach).is_some_and(|spot| self.root.any(&spot, &mut visit))
    }
}

/// A position in whole steps from a corner of space, with its reach rounded up.
#[derive(Clone, Copy, PartialEq)]
struct Spot {
    key: Key,
    reach: f32,
}

type Key = [u32; 3];

impl Spot {
    #[inline]
    fn new(lat: f64, lon: f64, reach: f64) -> Option<Self> {
        let reach = narrow(reach);
        (geo::on_globe(lat, lon) && reach != NO_ROLE).then(|| Self {
            key: position(lat, lon).map(|metres| (metres * STEPS_PER_METRE + f64::from(1u32 << 31)) as u32),
            reach: reach + reach.abs() * RELATIVE_GUARD as f32,
        })
    }

    /// Whether something with that reach, at that key, may be in range.
    #[inline]
    fn may_reach(&self, key: Key, reach: f32) -> bool {
        let limit = self.limit(reach);
        squared_gap(self.key.map(f64::from), key.map(f64::from)) <= limit * limit.abs()
    }

    /// How many steps away something with that reach may be and still be in range.
    #[inline]
    fn limit(&self, reach: f32) -> f64 {
        chord(f64::from(self.reach) + f64::from(reach)) * STEPS_PER_METRE + GUARD_STEPS
    }
}

/// A node of a crit-bit trie over the interleaved bits of the keys. Whatever the order of insertion, it is no deeper
/// than those 96 bits.
#[derive(Clone)]
struct Cell<T> {
    /// The keys in the cell agree with this one in all the bits above `bit`.
    key: Key,
    bit: Bit,
    /// The greatest reach in the cell.
    reach: f32,
    content: Content<T>,
}

#[derive(Clone)]
enum Content<T> {
    /// Empty only at the root. More than [`LEAF_ITEMS`] only if they share one key.
    Items(Vec<(Spot, T)>),
    /// Those with a 0 at `bit`, and those with a 1.
    Halves(Border, Box<[Cell<T>; 2]>),
}

/// The plane between two halves. It follows from the cell's key and bit, but keeping it shortens each step down.
#[derive(Clone, Copy)]
struct Border {
    axis: u8,
    /// The least value in the second half.
    at: u32,
}

impl Border {
    #[inline]
    fn side(self, key: &Key) -> usize {
        usize::from(key[usize::from(self.axis)] >= self.at)
    }

    #[inline]
    fn gap(self, key: &Key) -> f64 {
        f64::from(key[usize::from(self.axis)].abs_diff(self.at))
    }
}

impl<T> Cell<T> {
    fn leaf(items: Vec<(Spot, T)>) -> Self {
        let key = items.first().map_or([0; 3], |(spot, _)| spot.key);
        let bit = items.iter().map(|(spot, _)| Bit::first_difference(key, spot.key)).max().unwrap_or(Bit::NONE);
        Self { key, bit, reach: greatest_reach(&items), content: Content::Items(items) }
    }

    fn branch(bit: Bit, a: Self, b: Self) -> Self {
        let (key, reach) = (a.key, a.reach.max(b.reach));
        let border = bit.border(key);
        let halves = Box::new(if border.side(&key) == 0 { [a, b] } else { [b, a] });
        Self { key, bit, reach, content: Content::Halves(border, halves) }
    }

    fn take(&mut self) -> Self {
        mem::replace(self, Self::leaf(Vec::new()))
    }

    fn insert(&mut self, spot: Spot, item: T) {
        let bit = Bit::first_difference(self.key, spot.key);
        match &mut self.content {
            Content::Items(items) if items.is_empty() => *self = Self::leaf(vec![(spot, item)]),
            Content::Items(items) if items.len() < LEAF_ITEMS || bit <= self.bit => {
                items.push((spot, item));
                (self.bit, self.reach) = (self.bit.max(bit), self.reach.max(spot.reach));
                if items.len() > LEAF_ITEMS && self.bit != Bit::NONE {
                    *self = Self::split(mem::take(items));
                }
            }
            Content::Halves(border, halves) if bit <= self.bit => {
                self.reach = self.reach.max(spot.reach);
                halves[border.side(&spot.key)].insert(spot, item);
            }
            _ => *self = Self::branch(bit, self.take(), Self::leaf(vec![(spot, item)])),
        }
    }

    fn split(items: Vec<(Spot, T)>) -> Self {
        // Removals may have left the old leaf's bounds wider than its items, so they are worked out anew.
        match Self::leaf(items) {
            Self { key, bit, content: Content::Items(items), .. } if bit != Bit::NONE => {
                let border = bit.border(key);
                let (zeros, ones) = items.into_iter().partition(|(spot, _)| border.side(&spot.key) == 0);
                Self::branch(bit, Self::leaf(zeros), Self::leaf(ones))
            }
            alike => alike,
        }
    }

    fn remove(&mut self, spot: Spot, is_item: &impl Fn(&T) -> bool) {
        match &mut self.content {
            Content::Items(items) => {
                if let Some(at) = items.iter().position(|(other, item)| *other == spot && is_item(item)) {
                    items.swap_remove(at);
                    if spot.reach == self.reach && !items.iter().any(|(other, _)| other.reach == spot.reach) {
                        self.reach = greatest_reach(items);
                    }
                    if items.capacity() > 4 * items.len().max(LEAF_ITEMS) {
                        items.shrink_to(2 * items.len());
                    }
                }
            }
            Content::Halves(border, halves) => {
                let [zeros, ones] = &mut **halves;
                let (near, far) = if border.side(&spot.key) == 0 { (zeros, ones) } else { (ones, zeros) };
                near.remove(spot, is_item);
                self.reach = near.reach.max(far.reach);
                match (&mut near.content, &mut far.content) {
                    (Content::Items(items), _) if items.is_empty() => *self = far.take(),
                    // Only well under full, so that an item that comes and goes does not split and merge each time.
                    (Content::Items(a), Content::Items(b)) if a.len() + b.len() <= LEAF_ITEMS / 2 => {
                        a.append(b);
                        self.content = Content::Items(mem::take(a));
                    }
                    _ => {}
                }
            }
        }
    }

    /// Looks on the spot's own side first, where a caller that wants just one item is likeliest to find it.
    fn any(&self, spot: &Spot, visit: &mut impl FnMut(&T) -> bool) -> bool {
        match &self.content {
            // A pile on one spot may be of any size, so it is not scanned in vain.
            Content::Items(items) if items.len() > LEAF_ITEMS && !spot.may_reach(self.key, self.reach) => false,
            Content::Items(items) => {
                items.iter().any(|(other, item)| spot.may_reach(other.key, other.reach) && visit(item))
            }
            Content::Halves(border, halves) => {
                let side = border.side(&spot.key);
                let (near, far) = (&halves[side], &halves[1 - side]);
                near.any(spot, visit)
                    || (border.gap(&spot.key) <= spot.limit(far.reach)
                        && spot.may_reach(far.bit.nearest(far.key, spot.key), far.reach)
                        && far.any(spot, visit))
            }
        }
    }
}

fn greatest_reach<T>(items: &[(Spot, T)]) -> f32 {
    items.iter().map(|(spot, _)| spot.reach).fold(NO_ROLE, f32::max)
}

/// One of a key's bits, in their interleaved order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Bit(u8);

impl Bit {
    /// Below every bit.
    const NONE: Self = Self(0);

    /// Places count from 1.
    #[inline]
    fn new(place: u32, axis: usize) -> Self {
        if place == 0 { Self::NONE } else { Self((place as u8) << 2 | axis as u8) }
    }

    #[inline]
    fn place_and_axis(self) -> (u32, usize) {
        (u32::from(self.0 >> 2), usize::from(self.0 & 3))
    }

    #[inline]
    fn first_difference(a: Key, b: Key) -> Self {
        let on = |axis: usize| Self::new(u32::BITS - (a[axis] ^ b[axis]).leading_zeros(), axis);
        on(0).max(on(1)).max(on(2))
    }

    /// What divides the keys that agree with `key` above this bit.
    #[inline]
    fn border(self, key: Key) -> Border {
        let (place, axis) = self.place_and_axis();
        Border { axis: axis as u8, at: (key[axis] >> (place - 1) | 1) << (place - 1) }
    }

    /// Among the keys that agree with `key` above this bit, the one nearest to `to`.
    #[inline]
    fn nearest(self, key: Key, to: Key) -> Key {
        let (place, last_axis) = self.place_and_axis();
        std::array::from_fn(|axis| {
            let free = ((1u64 << place.saturating_sub(u32::from(axis > last_axis))) - 1) as u32;
            to[axis].clamp(key[axis] & !free, key[axis] | free)
        })
    }
}

/// Scanning this many costs about as much as going down a few more levels.
const LEAF_ITEMS: usize = 32;

/// The finest power of two at which the Earth fits in a `u32`.
const STEPS_PER_METRE: f64 = 256.0;

/// Cutting two positions to whole steps changes their gap by less than √3 steps. The rest covers all other rounding.
const GUARD_STEPS: f64 = 2.0;

#[cfg(test)]
mod tests {
    use super::*;

    fn cells<T>(cell: &Cell<T>) -> usize {
        match &cell.content {
            Content::Items(_) => 1,
            Content::Halves(_, halves) => 1 + halves.iter().map(cells).sum::<usize>(),
        }
    }

    #[test]
    fn moving_items_leave_no_cells_and_no_reach_behind() {
        let lon = |step: usize| step as f64 * 0.01;
        let reach = |step: usize| if step == 7 { 1e6 } else { 0.0 };
        let mut grid = MovingGrid::default();
        for step in 0..10_000 {
            grid.insert(10.0, lon(step), reach(step), step);
            if let Some(old) = step.checked_sub(500) {
                grid.remove(10.0, lon(old), reach(old), |&item| item == old);
            }
        }
        assert!(cells(&grid.root) < 200);
        assert_eq!(grid.root.reach, 0.0);
        (9_500..10_000).for_each(|old| grid.remove(10.0, lon(old), 0.0, |&item| item == old));
        assert!(grid.is_empty());
    }
}
