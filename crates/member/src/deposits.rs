//! The part of the checkpoint store that tells which data folders hold history besides the gateways' logs, so that a
//! query knows whom it misses.

use serde::{Deserialize, Serialize};
use throng_model::Time;
use throng_store::vault::Error;

use crate::{Archive, decode, encode};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deposit {
    pub folder: u64,
    /// For messages.
    pub host: String,
    /// Otherwise they were imported.
    pub is_derived: bool,
    pub kinds: Vec<String>,
    /// The events lie within these times.
    pub first: Time,
    pub last: Time,
    /// When all of them have expired.
    pub expires: Time,
}

impl Archive {
    /// It takes the place of the folder's last one of its sort.
    pub async fn put_deposit(&self, deposit: &Deposit) -> Result<(), Error> {
        self.vault.put(&deposit.name(), encode(deposit)).await
    }

    /// One that is damaged is left out.
    pub async fn deposits(&self) -> Result<Vec<Deposit>, Error> {
        let mut deposits = Vec::new();
        for (name, _) in self.vault.list(DEPOSITS).await? {
            match self.vault.get(&name).await {
                Err(error) if error.is_loss() => {}
                bytes => deposits.extend(decode::<Deposit>(&bytes?)),
            }
        }
        Ok(deposits)
    }
}

impl Deposit {
    /// In the store.
    pub fn name(&self) -> String {
        format!("{DEPOSITS}/{:016x}-{}", self.folder, if self.is_derived { "derived" } else { "imports" })
    }
}

const DEPOSITS: &str = "history";
