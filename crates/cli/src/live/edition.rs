use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use throng_engine::Plan;
use throng_epl::{Program, StreamId};
use throng_node::Network;
use throng_repo::{Bundle, Choice, Repository, Rules};
use throng_slicing::Layout;

use crate::tables::{Source, Tables};
use crate::terminal::described;

/// One version of the rules that a repository runs, as every member plans them.
pub struct Edition {
    pub repository: Repository,
    pub layout: Arc<Layout>,
    /// The streams that its networks name as their outputs.
    pub outputs: Vec<StreamId>,
    /// Of the files that spans point into.
    pub paths: Vec<String>,
    pub tables: Vec<Source>,
    /// The streams that mobile nodes may subscribe to, each with whether only to their own events.
    pub offered: Vec<(String, bool)>,
    /// The networks that they may run as moving queries.
    pub moving: BTreeMap<String, Network>,
}

impl Edition {
    pub fn load(repository: Repository) -> Result<Self> {
        let rules = Tables::new(&repository).rules(&Choice::default())?;
        Edition::of(repository, &rules)
    }

    /// Any stream may be watched at any time, so all statements run.
    pub fn of(repository: Repository, rules: &Rules) -> Result<Self> {
        crate::sinks::all(&repository, &rules.program)?;
        let (tables, offered) = (Source::all(&repository, rules), repository.offered_streams(&rules.program)?);
        let moving = moving_networks(&repository, &rules.program)?;
        let all: Vec<_> = (0..rules.program.streams.len()).collect();
        let layout = Arc::new(Layout::new(Arc::new(Plan::new(rules.program.clone(), &all, true))));
        let paths = rules.files.iter().map(|file| file.path.clone()).collect();
        Ok(Edition { repository, layout, outputs: rules.outputs.clone(), paths, tables, offered, moving })
    }

    /// The rules of a bundle, with the settings of this host.
    pub fn open(host: &Repository, bundle: &[u8]) -> Result<Self> {
        Edition::load(host.with_bundle(&Bundle::from_bytes(bundle)?)?)
    }

    /// The streams whose results this host would keep as history.
    pub fn recorded(&self) -> BTreeSet<String> {
        let (program, settings) = (&self.layout.plan.program, &self.repository.settings.history);
        let is_kept = |&(stream, name): &(StreamId, &str)| {
            let is_output = settings.outputs && self.outputs.contains(&stream);
            program.writers(stream).next().is_some() && settings.keep.get(name).map_or(is_output, |period| period.0 > 0)
        };
        program.printable().filter(is_kept).map(|(_, name)| name.to_owned()).collect()
    }

    pub fn bundle(&self) -> Result<Bundle> {
        let mut bundle = self.repository.bundle()?;
        bundle.pin_tables(&self.repository, self.tables.iter().map(|source| source.table().clone()).collect());
        Ok(bundle)
    }
}

/// Each is planned as `throng query --use` would.
pub fn moving_networks(repository: &Repository, running: &Program) -> Result<BTreeMap<String, Network>> {
    let mut tables = Tables::new(repository);
    let networks = repository.moving_networks(running, &mut |table| tables.infer(table))?;
    let plan = |Rules { program, outputs, .. }| Network { plan: Arc::new(Plan::new(program, &outputs, true)), outputs };
    Ok(networks.into_iter().map(|(name, rules)| (name, plan(rules))).collect())
}

/// Why rules were refused, with their diagnostics, short enough to be announced.
pub fn explain(error: &anyhow::Error) -> String {
    let text = match error.downcast_ref() {
        Some(throng_repo::Error::Text { files, diagnostics }) => {
            diagnostics.iter().take(MAX_DIAGNOSTICS).map(|one| one.render(files, false)).collect::<Vec<_>>().join("\n")
        }
        _ => described(error),
    };
    text[..text.floor_char_boundary(MAX_EXPLANATION_BYTES)].to_owned()
}

/// `throng check` shows more.
const MAX_DIAGNOSTICS: usize = 5;
const MAX_EXPLANATION_BYTES: usize = 4 << 10;
