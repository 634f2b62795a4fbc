//! The settings that `up` runs with. While it does, every live command reads those, so an edit in progress can neither
//! break a restarted child nor lead a command to another deployment.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use throng_repo::Repository;

/// Holds a repository for one `up`, until it is dropped or the process ends.
pub struct Running {
    _locks: [File; 2],
}

impl Running {
    pub fn begin(repository: &Repository) -> Result<Self> {
        let (folder, data) = (repository.folder()?, make_data_folder(repository)?);
        let Some(alone) = lock(&data.join(ALONE))? else {
            bail!("another `throng up` is running for {}", folder.display())
        };
        fs::copy(folder.join("throng.toml"), data.join(COPY)).with_context(|| data.join(COPY).display().to_string())?;
        let whole = lock(&data.join(WHOLE))?.with_context(|| format!("{} is locked", data.join(WHOLE).display()))?;
        Ok(Running { _locks: [alone, whole] })
    }
}

/// The repository for a live command.
pub fn open(folder: Option<&Path>) -> Result<Repository> {
    let folder = folder.unwrap_or(Path::new("."));
    let edited = Repository::open(folder);
    let data = edited.iter().filter_map(|repository| repository.data_folder().ok());
    match data.chain([folder.join("data")]).find(|data| is_up(data)) {
        Some(data) => Ok(Repository::open_with_settings(folder, &data.join(COPY))?),
        None => Ok(edited?),
    }
}

pub fn is_up(data: &Path) -> bool {
    File::open(data.join(WHOLE)).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Tells the commands on this host that a role runs, for as long as the file is open. A role with no data folder does
/// without.
pub fn mark_presence(data: &Path) -> Option<File> {
    File::create(data.join(PRESENT)).ok().filter(|file| file.lock_shared().is_ok())
}

pub fn is_any_role_present(data: &Path) -> bool {
    File::open(data.join(PRESENT)).is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
}

pub fn make_data_folder(repository: &Repository) -> Result<PathBuf> {
    let data = repository.data_folder()?;
    fs::create_dir_all(&data).with_context(|| data.display().to_string())?;
    if !data.join(".gitignore").exists() {
        fs::write(data.join(".gitignore"), "*\n").with_context(|| data.display().to_string())?;
    }
    Ok(data)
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

const COPY: &str = "running.toml";

/// Locked by the one `up`.
const ALONE: &str = "up.lock";

/// Locked once the copy is complete.
const WHOLE: &str = "running.lock";

/// Locked by all roles together.
const PRESENT: &str = "roles.lock";
