//! The rules of the latest queries. To load and plan them costs more than a small query does.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use throng_epl::SourceFile;
use throng_repo::{Choice, Draft, Repository};

use crate::follower::Streams;
use crate::planned::Planned;
use crate::station::locked;
use crate::{Refusal, Station};

/// The last that was used comes first.
#[derive(Default)]
pub struct Plans(Mutex<VecDeque<Arc<Kept>>>);

/// Which rules a query runs.
#[derive(Clone, Default, PartialEq)]
pub struct Wanted {
    pub networks: Vec<String>,
    pub text: Option<String>,
    /// Of a draft.
    pub files: BTreeMap<String, Option<String>>,
    pub set: Vec<(String, String)>,
    /// Globs. With none, the outputs.
    pub emit: Vec<String>,
    /// Whether its caller may only read.
    pub is_confined: bool,
}

struct Kept {
    wanted: Wanted,
    /// Of the folder.
    stamp: u64,
    planned: Arc<Planned>,
}

impl Plans {
    /// As the folder and the tables are now.
    pub fn get(&self, station: &Station, wanted: &Wanted) -> Result<Arc<Planned>, Refusal> {
        let stamp = Repository::stamp(&station.folder);
        let known = locked(&self.0).iter().find(|kept| kept.stamp == stamp && kept.wanted == *wanted).cloned();
        let kept = match known.filter(|kept| (kept.planned.tables.are_current)()) {
            Some(kept) => kept,
            None => Arc::new(Kept { planned: Arc::new(wanted.load(station)?), wanted: wanted.clone(), stamp }),
        };
        let mut all = locked(&self.0);
        all.retain(|other| other.stamp == stamp && other.wanted != *wanted);
        all.push_front(kept.clone());
        all.truncate(MAX_KEPT);
        Ok(kept.planned.clone())
    }
}

impl Wanted {
    pub fn has_own_rules(&self) -> bool {
        self.text.is_some() || !self.files.is_empty()
    }

    fn load(&self, station: &Station) -> Result<Planned, Refusal> {
        let (mut repository, Wanted { networks, text, files, set, emit, is_confined }) =
            (Repository::open(&station.folder)?, self.clone());
        if !files.is_empty() {
            repository = repository.with_draft(&Draft { files, networks: None })?;
        }
        let texts = Vec::from_iter(text.map(|text| SourceFile { path: TEXT_PATH.into(), text }));
        let rules =
            station.host.rules(&repository, &Choice { networks, texts, set, is_confined, ..Choice::default() })?;
        let emitted = match emit.is_empty() {
            true => Ok(rules.outputs.clone()),
            false => Streams::new(emit).map_err(|bad| bad.to_string()).and_then(|emit| emit.among(&rules.program)),
        };
        match emitted.map_err(Refusal::Other)? {
            emitted if emitted.is_empty() => Err(Refusal::Other(NOTHING.into())),
            emitted => Planned::new(&*station.host, &repository, &rules, emitted),
        }
    }
}

/// What diagnostics call the text of a query.
const TEXT_PATH: &str = "rules";

const NOTHING: &str = "these rules insert into no stream, so they have no results; `emit` can name the input itself";

/// Each holds the tables that it reads.
const MAX_KEPT: usize = 16;
