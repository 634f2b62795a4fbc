//! `create window`: takes rows in, and lets them expire.

use throng_epl::StreamId;
use throng_model::{Rank, Row};

use super::Entry;
use crate::output::{Fired, Output};

pub fn insert(window: StreamId, row: &Row, out: &mut Output) -> Fired {
    let entry = Entry::new(out.stamp(Rank::default), row.clone());
    let changes = out.stores.exchange(window, [&[], &[entry]], out.clock(), out.limits)?;
    out.changed(window, changes).map(|()| false)
}

pub fn tick(window: StreamId, out: &mut Output) -> Fired {
    while out.stores.due(window).is_some_and(|due| due <= out.now) {
        let (changes, first) = out.stores.tick(window, out.now);
        let told = || Rank::new(&[0], first.iter().map(|first| &first.order));
        out.part(told, first.is_none(), |out| out.changed(window, changes))?;
    }
    Ok(false)
}
