//! The stored events of all hosts, as input for rules. Internal to Throng: not a stable API.
//!
//! Each data [`Folder`] has a shelf for each gateway's log, one for imports and one for what rules made. [`History`]
//! reads its own folder, and calls the members that hold the others. Every call blocks.

mod archiver;
mod broadcast;
mod folder;
mod follower;
mod history;
mod hybrid;
mod import;
mod input;
mod keeper;
mod local;
mod reading;
mod recorder;
mod remote;
mod scan;
mod tail;

pub use archiver::archive_log;
pub use broadcast::Broadcast;
pub use folder::{Codec, Folder, LOGS, Stock};
pub use follower::{Follower, Mode, Step};
pub use history::{Forgotten, History};
pub use hybrid::Hybrid;
pub use import::{Import, Imported};
pub use input::{Fittings, chunk, chunks, input_of};
pub use keeper::answer_calls;
pub use reading::Reading;
pub use recorder::Recorder;
pub use scan::Scan;
pub use throng_store::history::{Event, Keep, Selection, Shapes};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Disk(#[from] throng_store::log::Error),
    #[error("the checkpoint store, which tells where events are and which were on time, cannot be used: {0}")]
    Store(#[from] throng_member::StoreError),
    #[error("events came faster than they were taken, and `history.keep` keeps `{0}` too briefly to read them again")]
    NotKept(String),
    #[error("the live events have ended")]
    Ended,
}

/// Lets all other threads go first, so that a query cannot starve the live rules. It cannot be undone.
pub fn give_way() {
    // Elsewhere a priority belongs to the whole process.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), NICENESS);
}

/// Such a thread gets a tenth of a core that is contended.
#[cfg(target_os = "linux")]
const NICENESS: i32 = 10;

fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

#[cfg(test)]
mod tests;
