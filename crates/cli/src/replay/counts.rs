use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::progress::{Progress, Reading};

/// How far a replay has come.
#[derive(Default)]
pub struct Counts {
    pub bytes: Arc<throng_formats::Progress>,
    /// Events in the file, or 0 while it is being read and for a stream.
    pub total: AtomicU64,
    pub replayed: AtomicU64,
}

impl Counts {
    pub fn show(self: &Arc<Self>) -> Progress {
        let counts = self.clone();
        Progress::start(move || counts.reading())
    }

    fn reading(&self) -> Reading {
        match (self.total.load(Relaxed), self.replayed.load(Relaxed), self.bytes.bytes_read()) {
            (0, 0, bytes) => (
                format!("read {} MB", bytes / 1_000_000),
                self.bytes.bytes_total().map(|total| bytes as f64 / total.max(1) as f64),
            ),
            (0, replayed, _) => (format!("replayed {replayed} events"), None),
            (total, replayed, _) => {
                (format!("replayed {replayed} of {total} events"), Some(replayed as f64 / total as f64))
            }
        }
    }
}
