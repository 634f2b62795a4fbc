//! The courier's part of the checkpoint store.

use throng_model::Time;
use throng_store::vault::Error;

use crate::Archive;

impl Archive {
    /// The frontiers as of which there is mail, newest first.
    pub async fn mail_times(&self) -> Result<Vec<Time>, Error> {
        let names = self.vault.list(MAIL).await?;
        Ok(names.iter().rev().filter_map(|(name, _)| name.rsplit('/').next()?.parse().ok()).collect())
    }

    pub async fn mail(&self, at: Time) -> Result<Vec<u8>, Error> {
        self.vault.get(&name(at)).await
    }

    /// It removes all but the newest few.
    pub async fn put_mail(&self, at: Time, mail: Vec<u8>) -> Result<(), Error> {
        self.vault.put(&name(at), mail).await?;
        for old in self.mail_times().await?.into_iter().skip(KEPT) {
            self.vault.remove(&name(old)).await?;
        }
        self.vault.tidy(MAIL);
        Ok(())
    }
}

fn name(at: Time) -> String {
    format!("{MAIL}/{at:020}")
}

const MAIL: &str = "mail";

/// The older ones stand in for one that is torn, or that a backup came too early for.
const KEPT: usize = 3;
