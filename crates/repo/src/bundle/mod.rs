//! One version of the rules, as it travels between hosts.

mod format;
mod gather;
mod pinned;
mod stamp;

use std::fmt;
use std::path::Path;

use throng_epl::SourceFile;

pub(crate) use gather::{folders, parts_in, table_names};

use crate::files::{Entries, Files, LIBRARY_ROOT, decode};
use crate::settings::SettingsFile;
use crate::{Error, Repository};

/// All that makes the rules, and nothing that belongs to a host. Equal content gives equal bytes.
#[derive(Clone)]
pub struct Bundle {
    /// The repository's files by their paths, with those of the library under `LIBRARY`. Tables are there, but empty.
    /// They stay unparsed, so a later release gives the same bytes and digest.
    entries: Entries,
    /// The settings as the user has them, for diagnostics. They do not travel, as their lines depend on the host's part.
    written: Option<SettingsFile>,
}

impl Bundle {
    pub fn to_bytes(&self) -> Vec<u8> {
        format::encode(&self.entries)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Bundle, Error> {
        Ok(Bundle { entries: format::decode(bytes)?, written: None })
    }

    /// A hash of the bytes that is the same in every release, and never 0.
    pub fn digest(&self) -> u64 {
        format::hash(&self.to_bytes()).max(1)
    }

    /// One of the entries that Throng wrote itself, and that no user has in this form.
    fn generated(&self, path: &str) -> Result<SourceFile, Error> {
        decode(&Path::new("<bundle>").join(path), self.entries.get(path).map_or(&[], |content| content))
    }

    fn library(&self) -> Entries {
        let lent = self.entries.iter().filter_map(|(path, content)| Some((path.strip_prefix(LIBRARY)?, content)));
        lent.map(|(path, content)| (path.to_owned(), content.clone())).collect()
    }
}

impl fmt::Debug for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Bundle({:016x})", self.digest())
    }
}

impl Repository {
    /// This repository's folder and host settings, with the bundle's rules. Those are checked when they are asked for.
    pub fn with_bundle(&self, bundle: &Bundle) -> Result<Repository, Error> {
        let settings_file = match &bundle.written {
            Some(written) => written.clone(),
            None => SettingsFile::without_variables(bundle.generated(SETTINGS)?),
        };
        let repository = Repository {
            files: Files::snapshot(&self.files.path(""), bundle.entries.clone()),
            library: Files::snapshot(Path::new(LIBRARY_ROOT), bundle.library()),
            home: self.home.clone(),
            settings: settings_file.settings()?.on_host(&self.settings),
            settings_file,
            pinned_tables: bundle.pinned_tables(self)?,
        };
        repository.check_storage().map(|()| repository)
    }
}

const SETTINGS: &str = "throng.toml";
const LIBRARY: &str = "library/";

/// Of the files in a bundle. Every process holds it in memory, and it has room for three of the largest modules.
pub const MAX_BUNDLE_BYTES: u64 = 128 << 20;
