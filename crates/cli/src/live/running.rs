//! The version of a repository that `up` runs. While it does, every live command reads that version, so an edit in
//! progress can neither break a restarted child nor confuse a watcher.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use throng_repo::{Bundle, Repository};

use super::deployment::Deployment;

/// Holds a repository for one `up`, until it is dropped or the process ends.
pub struct Running {
    _locks: [File; 2],
}

impl Running {
    pub fn begin(Deployment { repository, tables, .. }: &Deployment) -> Result<Self> {
        let folder = repository.folder()?;
        let data = folder.join("data");
        fs::create_dir_all(&data).with_context(|| data.display().to_string())?;
        let Some(alone) = lock(&folder.join(ALONE))? else {
            bail!("another `throng up` is running for {}", folder.display())
        };
        let (mut bundle, copy) = (repository.bundle()?, folder.join(COPY));
        bundle.pin_tables(repository, tables.iter().map(|source| source.table().clone()).collect());
        fs::create_dir_all(&copy)
            .and_then(|()| fs::write(copy.join(SETTINGS), fs::read(folder.join(SETTINGS))?))
            .and_then(|()| fs::write(copy.join(BUNDLE), bundle.to_bytes()))
            .with_context(|| copy.display().to_string())?;
        let whole =
            lock(&folder.join(WHOLE))?.with_context(|| format!("{} is locked", folder.join(WHOLE).display()))?;
        Ok(Running { _locks: [alone, whole] })
    }
}

/// The repository for a live command.
pub fn open(folder: Option<&Path>) -> Result<Repository> {
    let folder = folder.unwrap_or(Path::new("."));
    if !is_up(folder) {
        return Ok(Repository::open(folder)?);
    }
    let copy = folder.join(COPY);
    let bundle = Bundle::from_bytes(&fs::read(copy.join(BUNDLE)).with_context(|| copy.display().to_string())?)?;
    Ok(Repository::open_with_settings(folder, &copy.join(SETTINGS))?.with_bundle(&bundle)?)
}

pub fn is_up(folder: &Path) -> bool {
    File::open(folder.join(WHOLE)).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Tries a few times, as `is_up` holds the lock for a moment.
fn lock(path: &Path) -> Result<Option<File>> {
    let file = File::create(path).with_context(|| path.display().to_string())?;
    for _ in 0..5 {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
            Err(error) => return Err(error).with_context(|| path.display().to_string()),
        }
    }
    Ok(None)
}

const COPY: &str = "data/running";
const SETTINGS: &str = "throng.toml";
const BUNDLE: &str = "rules.bundle";

/// Locked by the one `up`.
const ALONE: &str = "data/up.lock";

/// Locked once the copy is complete.
const WHOLE: &str = "data/running.lock";
