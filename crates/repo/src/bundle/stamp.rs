//! Notices edits without reading files.

use std::fs::{self, Metadata};
use std::hash::{Hash, Hasher};
use std::path::Path;

use throng_model::StableHasher;

use super::SETTINGS;
use super::gather::{folders, parts_in, table_names};
use crate::Repository;
use crate::files::Files;

impl Repository {
    /// Changes when the files that `bundle` reads may have. It opens none of them, and compares only on one host.
    /// Take it before opening the repository, so that an edit in between is noticed the next time.
    pub fn stamp(folder: &Path) -> u64 {
        let (files, mut hasher) = (Files::Folder(folder.to_owned()), StableHasher::default());
        let folders = folders(&files).unwrap_or_default();
        let parts = folders.iter().flat_map(|folder| parts_in(&files, folder).unwrap_or_default());
        for path in parts.chain([SETTINGS.to_owned()]) {
            let about = fs::metadata(folder.join(&path)).ok();
            (path, about.map(|about| (about.len(), about.modified().ok(), identity(&about)))).hash(&mut hasher);
        }
        (folders, table_names(&files).ok()).hash(&mut hasher);
        hasher.finish()
    }
}

/// Archives and reproducible builds give every version of a file the same date, but cannot set these.
#[cfg(unix)]
fn identity(about: &Metadata) -> impl Hash + use<> {
    use std::os::unix::fs::MetadataExt;
    (about.ino(), about.ctime(), about.ctime_nsec())
}

#[cfg(not(unix))]
fn identity(about: &Metadata) -> impl Hash + use<> {
    about.created().ok()
}
