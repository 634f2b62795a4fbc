//! The networks that a repository can run, as they describe themselves.

use serde::Serialize;
use throng_epl::SourceFile;

use crate::files::{Files, LIBRARY, write_new};
use crate::parameter::Kind;
use crate::table::Expected;
use crate::{Column, Error, Repository};

#[derive(Serialize)]
pub struct Listed {
    pub name: String,
    pub description: String,
    /// Whether the repository falls back on the library for it.
    pub in_library: bool,
    /// Empty if it names none.
    pub outputs: Vec<String>,
    pub parameters: Vec<ListedParameter>,
    pub agents: Vec<String>,
    /// The networks whose agents run as a part of it.
    pub uses: Vec<String>,
    pub tables: Vec<ListedTable>,
    /// Its `network.toml`, and its agents.
    #[serde(skip)]
    pub files: Vec<SourceFile>,
}

#[derive(Serialize)]
pub struct ListedParameter {
    pub name: String,
    pub r#type: Kind,
    /// As it would be given to `--set`.
    pub default: String,
    pub meaning: String,
}

#[derive(Serialize)]
pub struct ListedTable {
    pub name: String,
    pub file: Option<String>,
    pub columns: Vec<Column>,
}

impl Repository {
    /// Its own and the library's, by name.
    pub fn list_networks(&self) -> Result<Vec<Listed>, Error> {
        let mut names = self.files.list("networks")?;
        names.retain(|name| self.files.is_folder(&format!("networks/{name}")));
        names.extend(self.library.list("networks")?);
        names.sort();
        names.dedup();
        names.iter().map(|name| self.list_network(name)).collect()
    }

    pub fn list_network(&self, name: &str) -> Result<Listed, Error> {
        let mut network = self.network(name).map_err(|error| match error {
            Error::Unknown { what, name, hint, .. } => Error::Unknown { place: "library".into(), what, name, hint },
            other => other,
        })?;
        let table = |(name, Expected { file, columns, .. })| ListedTable { name, file, columns: columns.0 };
        let tables = network.expected_tables()?.into_iter().map(table).collect();
        let parameters = network.parameters.into_iter().map(|(name, (kind, parameter))| ListedParameter {
            meaning: network.meanings.remove(&name).unwrap_or_default(),
            name,
            r#type: kind,
            default: parameter.text,
        });
        let parameters = parameters.collect();
        let (agents, rules): (_, Vec<_>) = network.agents.into_iter().map(|agent| (agent.name, agent.file)).unzip();
        Ok(Listed {
            in_library: matches!(self.home_of(name)?, Files::Library),
            name: network.name,
            description: network.description,
            outputs: network.outputs.into_iter().map(|output| output.into_inner()).collect(),
            parameters,
            agents,
            uses: network.uses.into_iter().map(|used| used.network.into_inner()).collect(),
            tables,
            files: [network.manifest].into_iter().filter(|manifest| !manifest.text.is_empty()).chain(rules).collect(),
        })
    }

    /// Writes one of the library's networks into the folder, with its test cases. It never overwrites a file.
    pub fn copy_network(&self, name: &str) -> Result<(), Error> {
        let (folder, within) = (self.folder()?, format!("networks/{name}/"));
        if !self.list_network(name)?.in_library {
            return Err(Error::File { path: self.files.path(&within), what: "the repository has it already".into() });
        }
        write_new(&folder, &Vec::from_iter(LIBRARY.iter().copied().filter(|(path, _)| path.starts_with(&within))))
    }
}
