//! What the console needs of the program that runs it.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;
use throng_engine::Plan;
use throng_epl::StreamId;
use throng_member::Shell;
use throng_model::{Row, Time};
use throng_repo::{Choice, Repository, Rules};
use throng_slicing::wire::{Digest, Member, MemberId};
use throng_slicing::{Directory, Layout};

/// The methods that give no future may block.
pub trait Host: Send + Sync {
    /// Takes one more place on the bus, as an observer.
    fn join(&self) -> Result<(Shell<Arc<Edition>>, Directory), String>;

    /// What `throng status --json` prints.
    fn status(&self, members: &Members, layout: Option<&Layout>) -> Result<Value, String>;

    /// The bytes that the process holds, and that its host or container has. It does not block.
    fn memory(&self) -> Option<(u64, u64)>;

    fn rules(&self, repository: &Repository, choice: &Choice) -> Result<Rules, Refusal>;

    /// The reference tables that a plan of them reads.
    fn tables(&self, repository: &Repository, rules: &Rules, plan: &Plan) -> Result<Versions, Refusal>;

    /// The version that the rules which it runs would have, if they can be deployed.
    fn version(&self, repository: &Repository, rules: &Rules) -> Result<Digest, Refusal>;

    /// Deploys the rules in the folder.
    fn deploy(&self) -> BoxFuture<'_, Result<Deployed, String>>;

    fn rollback(&self) -> BoxFuture<'_, Result<Deployed, String>>;
}

/// One version of the rules.
pub struct Edition {
    pub layout: Arc<Layout>,
    pub outputs: Vec<StreamId>,
    /// Of the files that spans point into.
    pub paths: Vec<String>,
}

/// Of some reference tables.
pub struct Versions {
    pub rows: Vec<(StreamId, Row)>,
    /// Says no if it cannot tell.
    pub are_current: Box<dyn Fn() -> bool + Send + Sync>,
}

pub struct Deployed {
    pub version: Digest,
    /// None while it waits for gateways or nodes.
    pub since: Option<Time>,
}

/// Why rules cannot be used.
pub enum Refusal {
    Repository(throng_repo::Error),
    Other(String),
}

pub type Members = BTreeMap<MemberId, Member>;

impl From<throng_repo::Error> for Refusal {
    fn from(error: throng_repo::Error) -> Self {
        Refusal::Repository(error)
    }
}
