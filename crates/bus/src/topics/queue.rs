use std::collections::VecDeque;

/// Samples that wait their turn, bounded in bytes.
pub(super) struct Queue<T> {
    items: VecDeque<(usize, T)>,
    bytes: usize,
}

impl<T> Queue<T> {
    /// Whether there was room.
    pub fn push(&mut self, size: usize, item: T) -> bool {
        let size = size + ITEM_OVERHEAD;
        let fits = self.bytes + size <= MAX_BYTES;
        if fits {
            self.bytes += size;
            self.items.push_back((size, item));
        }
        fits
    }

    pub fn front(&self) -> Option<&T> {
        self.items.front().map(|(_, item)| item)
    }

    pub fn pop(&mut self) -> Option<T> {
        let (size, item) = self.items.pop_front()?;
        self.bytes -= size;
        Some(item)
    }

    pub fn count(&self) -> usize {
        self.items.len()
    }
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { items: VecDeque::new(), bytes: 0 }
    }
}

/// Some 100,000 small items: seconds of a flood, while the owner is busy or the writer is replaced.
const MAX_BYTES: usize = 16 << 20;

/// What an item costs besides its bytes, so that empty ones are bounded too.
const ITEM_OVERHEAD: usize = 64;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_queue_refuses_even_empty_items_until_one_is_taken() {
        let mut queue = Queue::default();
        assert!(queue.push(MAX_BYTES - ITEM_OVERHEAD, 'a') && !queue.push(0, 'b'));
        assert_eq!(queue.pop(), Some('a'));
        assert!(queue.push(0, 'c'));
        assert_eq!((queue.pop(), queue.pop()), (Some('c'), None));
    }
}
