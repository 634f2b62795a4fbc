//! Where a deployment keeps its data and its checkpoints.

use std::path::{Path, PathBuf};

use crate::{Error, Repository};

impl Repository {
    /// Absolute. Gateways' logs, the certificate and locks live there. It may not exist yet.
    pub fn data_folder(&self) -> Result<PathBuf, Error> {
        self.absolute(&self.settings.storage.data)
    }

    /// `s3://BUCKET/PREFIX` with no `/` at its end, or an absolute folder.
    pub fn checkpoint_store(&self) -> Result<String, Error> {
        self.check_checkpoints()?;
        let folder = match &self.settings.storage.checkpoints {
            Some(url) if url.starts_with(S3) => return Ok(url.trim_end_matches('/').to_owned()),
            Some(folder) => self.absolute(Path::new(folder))?,
            None => self.data_folder()?.join("checkpoints"),
        };
        let what = "the folder for checkpoints needs a path in UTF-8; name another in `checkpoints`".to_owned();
        folder.into_os_string().into_string().map_err(|path| Error::File { path: path.into(), what })
    }

    pub(crate) fn check_checkpoints(&self) -> Result<(), Error> {
        let Some(cause) = self.settings.storage.checkpoints.as_deref().and_then(fault) else { return Ok(()) };
        Err(self.settings_file.refuse_key(&["storage", "checkpoints"], format!("`checkpoints` {cause}")))
    }

    fn absolute(&self, path: &Path) -> Result<PathBuf, Error> {
        Ok(self.folder()?.join(path).components().collect())
    }
}

/// It never repeats the text, which may hold a secret.
fn fault(store: &str) -> Option<&'static str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.+".contains(c);
    // One letter is a drive.
    let is_url = store.split_once(':').is_some_and(|(scheme, _)| scheme.len() > 1 && scheme.chars().all(is_plain));
    if is_url && store.contains(['@', '?']) {
        return Some("takes no credentials or options in its URL; give them in the environment");
    }
    let Some(rest) = store.strip_prefix(S3) else {
        return (is_url || store.trim().is_empty()).then_some("is a folder, or s3://BUCKET/PREFIX");
    };
    let mut parts = rest.trim_end_matches('/').split('/');
    if !parts.next().is_some_and(|bucket| !bucket.is_empty() && bucket.chars().all(is_plain)) {
        return Some("needs the name of a bucket, as in s3://BUCKET/PREFIX");
    }
    let is_odd = |part: &str| ["", ".", ".."].contains(&part) || part.contains(|c: char| c == '#' || c.is_control());
    parts.any(is_odd).then_some("has a prefix with `//`, `.`, `..`, `#` or a control character")
}

const S3: &str = "s3://";
