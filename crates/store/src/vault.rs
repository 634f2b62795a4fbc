//! Named objects that all the members of a deployment share, in a folder or in S3.

use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ClientConfigKey, ObjectStore, ObjectStoreExt, PutMode, PutPayload, RetryConfig};
use throng_model::Time;
use url::{Position, Url};

use crate::{Flaw, seal};

/// An object is there whole or not at all, and is checked when it is read.
#[derive(Clone)]
pub struct Vault {
    store: Arc<dyn ObjectStore>,
    location: Arc<str>,
    folder: Option<PathBuf>,
    /// The host and port of an S3 other than Amazon's.
    endpoint: Option<String>,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct Error {
    place: String,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("it is missing")]
    Missing,
    #[error("it exists already")]
    Taken,
    #[error(transparent)]
    Unreadable(Flaw),
    /// Another try may work.
    #[error("{0}")]
    Failed(String),
}

impl Vault {
    /// `location` is `s3://BUCKET/PREFIX`, or a folder. S3 takes its endpoint and keys from the usual `AWS_` variables.
    pub fn open(location: &str) -> Result<Self, Error> {
        let failed = |cause: &dyn std::error::Error| Error { place: location.to_owned(), cause: explain(cause) };
        let Some(address) = location.strip_prefix("s3://") else {
            std::fs::create_dir_all(location).map_err(|cause| failed(&cause))?;
            let store = LocalFileSystem::new_with_prefix(location).map_err(|cause| failed(&cause))?.with_fsync(true);
            return Ok(Vault {
                store: Arc::new(store),
                location: location.into(),
                folder: Some(location.into()),
                endpoint: None,
            });
        };
        // It fails if there is one already.
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but it is the one provider that the binary has"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let (bucket, prefix) = address.split_once('/').unwrap_or((address, ""));
        let retry = RetryConfig { max_retries: 3, retry_timeout: RETRY_FOR, ..RetryConfig::default() };
        let s3 = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retry);
        let endpoint = check(&s3).map_err(|why| Error { place: location.to_owned(), cause: Cause::Failed(why) })?;
        let store = Arc::new(PrefixStore::new(s3.build().map_err(|cause| failed(&cause))?, prefix));
        Ok(Vault { store, location: location.into(), folder: None, endpoint })
    }

    pub async fn put(&self, name: &str, content: Vec<u8>) -> Result<(), Error> {
        self.write(name, content, PutMode::Overwrite).await
    }

    /// Of several who create one name, all but one get [`Cause::Taken`].
    pub async fn create(&self, name: &str, content: Vec<u8>) -> Result<(), Error> {
        self.write(name, content, PutMode::Create).await
    }

    async fn write(&self, name: &str, content: Vec<u8>, mode: PutMode) -> Result<(), Error> {
        let parts = [seal::header(&content).to_vec(), content];
        let payload = PutPayload::from_iter(parts.into_iter().flat_map(PutPayload::from));
        self.store
            .put_opts(&name.into(), payload, mode.into())
            .await
            .map(drop)
            .map_err(|cause| self.failed(name, cause))
    }

    pub async fn get(&self, name: &str) -> Result<Vec<u8>, Error> {
        let bytes = async { self.store.get(&name.into()).await?.bytes().await }.await;
        let bytes = bytes.map_err(|cause| self.failed(name, cause))?;
        seal::open(&bytes).map(<[u8]>::to_vec).map_err(|flaw| self.error(name, Cause::Unreadable(flaw)))
    }

    /// The names within a folder, sorted, each with the time when it was written.
    pub async fn list(&self, folder: &str) -> Result<Vec<(String, Time)>, Error> {
        let mut listing = self.store.list(Some(&Path::from(folder)));
        let mut names = Vec::new();
        while let Some(object) = listing.try_next().await.map_err(|cause| self.failed(folder, cause))? {
            names.push((object.location.to_string(), object.last_modified.timestamp_millis()));
        }
        names.sort();
        Ok(names)
    }

    pub async fn remove(&self, name: &str) -> Result<(), Error> {
        match self.store.delete(&name.into()).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(cause) => Err(self.failed(name, cause)),
        }
    }

    /// Makes a folder that only its owner may look into. S3 has its own policies for that.
    pub fn hide(&self, folder: &str) -> Result<(), Error> {
        let Some(root) = &self.folder else { return Ok(()) };
        let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(root.join(folder));
        made.map_err(|cause| self.error(folder, explain(&cause)))
    }

    /// Removes the drafts that killed writers left in a folder, which no listing shows.
    pub fn tidy(&self, folder: &str) {
        let entries = self.folder.iter().flat_map(|root| std::fs::read_dir(root.join(folder))).flatten().flatten();
        for draft in entries.filter(|entry| entry.file_name().to_string_lossy().contains('#')) {
            let age = draft.metadata().and_then(|file| file.modified()).ok().and_then(|date| date.elapsed().ok());
            if age.is_some_and(|age| age > ABANDONED) {
                let _ = std::fs::remove_file(draft.path());
            }
        }
    }

    pub fn error(&self, name: &str, cause: Cause) -> Error {
        Error { place: format!("{}/{name}", self.location.trim_end_matches('/')), cause }
    }

    fn failed(&self, name: &str, cause: object_store::Error) -> Error {
        let cause = match cause {
            object_store::Error::NotFound { .. } => Cause::Missing,
            object_store::Error::AlreadyExists { .. } | object_store::Error::Precondition { .. } => Cause::Taken,
            other => match &self.endpoint {
                Some(endpoint) => Cause::Failed(format!("{} at {endpoint}", explain(&other))),
                None => explain(&other),
            },
        };
        self.error(name, cause)
    }
}

impl Error {
    /// Whether the object is lost for good.
    pub fn is_loss(&self) -> bool {
        matches!(self.cause, Cause::Missing | Cause::Unreadable(Flaw::Damaged))
    }
}

/// `object_store` panics at the first request if one of these makes no header or URL. Gives the endpoint's host and port.
fn check(s3: &AmazonS3Builder) -> Result<Option<String>, String> {
    use AmazonS3ConfigKey::{
        AccessKeyId, Bucket, Client, DefaultRegion, Endpoint, Region, S3Endpoint, SecretAccessKey, Token,
    };
    let name = |key: AmazonS3ConfigKey| key.as_ref().to_uppercase();
    for key in [AccessKeyId, SecretAccessKey, Token, Endpoint, S3Endpoint] {
        if s3.get_config_value(&key).is_some_and(|value| !value.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(format!("{} has a space, a line end or a character that is not ASCII", name(key)));
        }
    }
    let is_plain = |value: String| value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
    for (key, what) in [(Region, "AWS_REGION"), (DefaultRegion, "AWS_DEFAULT_REGION"), (Bucket, "the bucket's name")] {
        if !s3.get_config_value(&key).is_none_or(is_plain) {
            return Err(format!("{what} may have only letters, digits, `-`, `.` and `_`"));
        }
    }
    let given = [S3Endpoint, Endpoint].into_iter().find_map(|key| Some((name(key), s3.get_config_value(&key)?)));
    let Some((name, endpoint)) = given else { return Ok(None) };
    let allows_http = s3.get_config_value(&Client(ClientConfigKey::AllowHttp)).is_some_and(|set| set != "false");
    let url = Url::parse(&endpoint).ok().filter(|_| endpoint.parse::<http::Uri>().is_ok());
    match url.as_ref().map(|url| (url.scheme(), &url[Position::BeforeHost..Position::AfterPort])) {
        Some(("http", _)) if !allows_http => Err(format!("{name} is not https, which takes AWS_ALLOW_HTTP=true")),
        Some(("http" | "https", host)) => Ok(Some(host.to_owned())),
        _ => Err(format!("{name} must be a URL, as in https://HOST:PORT")),
    }
}

/// The innermost cause says it best.
fn explain(error: &dyn std::error::Error) -> Cause {
    error.source().map_or_else(|| Cause::Failed(error.to_string()), explain)
}

/// Callers try again by themselves, and meanwhile tell what is wrong.
const RETRY_FOR: Duration = Duration::from_secs(5);

/// Far more than a write takes, or than hosts' clocks differ. A draft that is removed too soon only fails its write.
const ABANDONED: Duration = Duration::from_secs(300);

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn one_creator_wins_and_damage_is_told_from_absence() {
        let folder = tempfile::tempdir().unwrap();
        let vault = Vault::open(folder.path().to_str().unwrap()).unwrap();
        vault.create("plans/1", b"first".into()).await.unwrap();
        assert_eq!(vault.create("plans/1", b"second".into()).await.unwrap_err().cause, Cause::Taken);
        assert_eq!(vault.get("plans/1").await.unwrap(), b"first");
        std::fs::write(folder.path().join("plans/1"), b"THRG").unwrap();
        let error = vault.get("plans/1").await.unwrap_err();
        assert_eq!(error.to_string(), format!("{}/plans/1: it is torn or damaged", folder.path().display()));
        vault.remove("plans/1").await.unwrap();
        assert_eq!(vault.get("plans/1").await.unwrap_err().cause, Cause::Missing);
        assert!(vault.list("plans").await.unwrap().is_empty());
    }

    #[test]
    fn only_drafts_that_nobody_has_touched_for_minutes_are_tidied_away() {
        let folder = tempfile::tempdir().unwrap();
        let files = [("old#1", 6), ("fresh#1", 1), ("finished", 6)].map(|(name, minutes)| {
            let (path, age) = (folder.path().join(name), Duration::from_secs(60 * minutes));
            std::fs::File::create(&path).unwrap().set_modified(std::time::SystemTime::now() - age).unwrap();
            path
        });
        Vault::open(folder.path().to_str().unwrap()).unwrap().tidy("");
        assert_eq!(files.map(|path| path.exists()), [false, true, true]);
    }
}
