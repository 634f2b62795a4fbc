//! `[sources.NAME]` and `[sinks.NAME]`: the ways in from other systems, and out to them.

mod endpoint;
mod entry;
mod sink;
mod source;
mod template;

pub use endpoint::{Endpoint, Host, Sasl, Secret, Tls};
pub(crate) use entry::Entry;
pub use sink::{Outlet, Sink};
pub use source::{Format, Inlet, Mapping, Selector, Source};
pub use template::Template;

use crate::{Error, Repository};
use entry::Section;

impl Repository {
    pub(crate) fn check_connectors(&self) -> Result<(), Error> {
        // First, as any other diagnostic might show a line with a secret.
        self.source_sections().chain(self.sink_sections()).try_for_each(|section| section.refuse_secrets())?;
        self.sink_sections().try_for_each(|section| section.outlet().map(drop))?;
        self.sources().map(drop)
    }

    fn source_sections(&self) -> impl Iterator<Item = Section<'_>> {
        self.settings.sources.iter().map(|(name, entry)| Section { repository: self, kind: "sources", name, entry })
    }

    fn sink_sections(&self) -> impl Iterator<Item = Section<'_>> {
        self.settings.sinks.iter().map(|(name, entry)| Section { repository: self, kind: "sinks", name, entry })
    }
}
