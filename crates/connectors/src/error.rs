use std::io;
use std::path::PathBuf;
use std::time::Duration;

/// Why another system cannot be used. Its text holds no secret, and no path or query of a URL.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this build of Throng has no Kafka; build it with `cargo build --release --features kafka`")]
    NoKafka,
    /// The key is named and not its value, in case somebody wrote the secret itself there.
    #[error("the environment variable that `{0}` names is not set, or is not UTF-8")]
    Unset(&'static str),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("the URL cannot be used: {0}")]
    Url(String),
    #[error("the header {0:?} has a character that HTTP forbids, in its name or its value")]
    Header(String),
    #[error("`time_format`: {0}")]
    TimeFormat(throng_formats::Cause),
    #[error("there was no answer within the limit of {} s", .0.as_secs())]
    Timeout(Duration),
    /// With how long it has asked us to wait.
    #[error("the server answered {0}")]
    Status(reqwest::StatusCode, Option<Duration>),
    #[error("the answer is larger than the limit of {} MiB", .0 >> 20)]
    TooLarge(usize),
    #[error("cannot keep its place: {0}")]
    Bookmark(#[from] throng_store::log::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    /// In the words of the protocol's library.
    #[error("{0}")]
    Protocol(String),
}

impl Error {
    /// Libraries tell the reason only at the end of a chain of causes.
    pub(crate) fn of(error: impl std::error::Error) -> Self {
        let causes = std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string);
        let add = |text: String, cause: String| if text.contains(&cause) { text } else { format!("{text}: {cause}") };
        Error::Protocol(causes.fold(error.to_string(), add))
    }
}

pub(crate) async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::time::timeout(limit, work).await.unwrap_or(Err(Error::Timeout(limit)))
}
