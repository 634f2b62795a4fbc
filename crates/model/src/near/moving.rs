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

    /// Calls `visit` on each item within `reach` plus its own reach, once and in any order, until it returns true.
    /// Returns whether it did. Items a little farther, by up to 3 cm and 4 millionths of the reaches, may come too.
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
    Halves(Box<[Cell<T>; 2]>),
}

impl<T> Cell<T> {
    fn leaf(items: Vec<(Spot, T)>) -> Self {
        let key = items.first().map_or([0; 3], |(spot, _)| spot.key);
        let bit = items.iter().map(|(spot, _)| Bit::first_difference(key, spot.key)).max().unwrap_or(Bit::NONE);
        Self { key, bit, reach: greatest_reach(&items), content: Content::Items(items) }
    }

    fn branch(bit: Bit, a: Self, b: Self) -> Self {
        let (key, reach) = (a.key, a.reach.max(b.reach));
        Self { key, bit, reach, content: Content::Halves(Box::new(if bit.of(key) == 0 { [a, b] } else { [b, a] })) }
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
            Content::Halves(halves) if bit <= self.bit => {
                self.reach = self.reach.max(spot.reach);
                halves[self.bit.of(spot.key)].insert(spot, item);
            }
            _ => *self = Self::branch(bit, self.take(), Self::leaf(vec![(spot, item)])),
        }
    }

    fn split(items: Vec<(Spot, T)>) -> Self {
        // Removals may have left the old leaf's bounds wider than its items, so they are worked out anew.
        match Self::leaf(items) {
            Self { bit, content: Content::Items(items), .. } if bit != Bit::NONE => {
                let (zeros, ones) = items.into_iter().partition(|(spot, _)| bit.of(spot.key) == 0);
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
            Content::Halves(halves) => {
                let [zeros, ones] = &mut **halves;
                let (near, far) = if self.bit.of(spot.key) == 0 { (zeros, ones) } else { (ones, zeros) };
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
            Content::Items(items) => {
                items.iter().any(|(other, item)| spot.may_reach(other.key, other.reach) && visit(item))
            }
            Content::Halves(halves) => {
                let (axis, border) = self.bit.border(self.key);
                let side = usize::from(spot.key[axis] >= border);
                let (near, far) = (&halves[side], &halves[1 - side]);
                near.any(spot, visit)
                    || (f64::from(spot.key[axis].abs_diff(border)) <= spot.limit(far.reach)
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

    #[inline]
    fn of(self, key: Key) -> usize {
        let (place, axis) = self.place_and_axis();
        (key[axis] >> (place - 1) & 1) as usize
    }

    /// Among the keys that agree with `key` above this bit: its axis, and the least value there that has it set.
    #[inline]
    fn border(self, key: Key) -> (usize, u32) {
        let (place, axis) = self.place_and_axis();
        (axis, (key[axis] >> (place - 1) | 1) << (place - 1))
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
const LEAF_ITEMS: usize = 16;

/// The finest power of two at which the Earth fits in a `u32`.
const STEPS_PER_METRE: f64 = 256.0;

/// Cutting two positions to whole steps changes their gap by less than √3 steps. The rest covers all other rounding.
const GUARD_STEPS: f64 = 2.0;
