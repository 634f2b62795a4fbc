//! The record of changes, and of who made them.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use throng_model::Time;
use utoipa::ToSchema;

/// Its methods block.
#[derive(Clone)]
pub struct Audit {
    pub path: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Change {
    pub at: Time,
    /// The holder of the token, or `local` where there was none.
    pub user: String,
    /// The number of the token.
    pub token: Option<String>,
    pub address: String,
    /// Such as `rules.deploy`.
    pub action: String,
    pub detail: String,
    /// A change is recorded before it is made. If it fails, it is recorded again with the cause.
    pub failure: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Line {
    version: u32,
    #[serde(flatten)]
    change: Change,
}

impl Audit {
    pub fn new(data: &Path) -> Self {
        Audit { path: data.join("audit.jsonl") }
    }

    /// Returns once it is on disk. All consoles of a host share the file.
    pub fn record(&self, change: Change) -> io::Result<()> {
        self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = File::options().create(true).append(true).read(true).open(&self.path)?;
        file.lock()?;
        let mut last = *b"\n";
        file.metadata()?.len().checked_sub(1).map_or(Ok(()), |end| file.read_exact_at(&mut last, end))?;
        // A line that a crash has torn must not take this one with it.
        let mend = if last == *b"\n" { "" } else { "\n" };
        let line = serde_json::to_string(&Line { version: VERSION, change })?;
        file.write_all(format!("{mend}{line}\n").as_bytes())?;
        file.sync_data()
    }

    /// Newest first.
    pub fn last(&self, count: usize) -> io::Result<Vec<Change>> {
        let mut file = match File::open(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            file => file?,
        };
        let mut tail = Vec::new();
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(MAX_READ_BYTES)))?;
        file.take(MAX_READ_BYTES).read_to_end(&mut tail)?;
        let lines = tail.rsplit(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Line>(line).ok());
        Ok(lines.take(count).map(|line| line.change).collect())
    }
}

const VERSION: u32 = 1;

/// Some ten thousand changes. Older ones are only in the file.
const MAX_READ_BYTES: u64 = 4 << 20;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_version_1_opens_and_a_torn_line_costs_no_other() {
        let data = tempfile::TempDir::new().unwrap();
        let audit = Audit::new(data.path());
        assert_eq!(audit.last(9).unwrap(), []);
        let first = r#"{"version":1,"at":5,"user":"ana","token":"0a","address":"[::1]:1","action":"a.b","detail":"c","failure":null}"#;
        fs::write(&audit.path, format!("{first}\n{}", &first[..40])).unwrap();
        let old = audit.last(9).unwrap().remove(0);
        assert_eq!(
            (old.at, &*old.user, old.token.as_deref(), &*old.action, &*old.detail),
            (5, "ana", Some("0a"), "a.b", "c")
        );
        let new = Change { at: 6, user: "x\ny".into(), ..old.clone() };
        audit.record(new.clone()).unwrap();
        assert_eq!(audit.last(9).unwrap(), [new, old]);
    }
}
