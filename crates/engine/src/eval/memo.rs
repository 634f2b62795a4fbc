//! Patterns and zones, compiled once for each thread though they come as text with every call.

use std::cell::RefCell;
use std::rc::Rc;

use hashbrown::HashMap;

/// What `make` gave for the texts seen lately. It must give the same every time, so no answer depends on this.
pub struct Memo<T>(RefCell<HashMap<Box<str>, Option<Rc<T>>>>);

impl<T> Memo<T> {
    pub fn new() -> Self {
        Memo(RefCell::default())
    }

    pub fn get(&self, text: &str, make: impl FnOnce(&str) -> Option<T>) -> Option<Rc<T>> {
        let mut known = self.0.borrow_mut();
        if let Some(made) = known.get(text) {
            return made.clone();
        }
        if known.len() == MAX_ENTRIES {
            known.clear();
        }
        let made = make(text).map(Rc::new);
        known.insert(text.into(), made.clone());
        made
    }
}

/// About as many as there are time zones. A usual pattern takes some tens of kilobytes.
const MAX_ENTRIES: usize = 512;
