use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use throng_epl::{Parameter, SourceFile};
use toml::Spanned;

use crate::Error;
use crate::files::{Files, Source, fault, parse_toml};
use crate::parameter::{Kind, spell};
use crate::part::Agent;
use crate::table::Expectation;

/// One folder under `networks/`.
pub struct Network {
    pub name: String,
    pub description: String,
    /// Of the parameters, by name.
    pub meanings: BTreeMap<String, String>,
    pub agents: Vec<Agent>,
    /// Empty if the folder has no `network.toml`.
    pub manifest: SourceFile,
    pub outputs: Vec<Spanned<String>>,
    /// The agents that do not run.
    pub off: Vec<Spanned<String>>,
    /// By boolean parameter, the agents that run only while it is true.
    pub switches: BTreeMap<Spanned<String>, Vec<Spanned<String>>>,
    pub parameters: BTreeMap<String, (Kind, Parameter)>,
    pub uses: Vec<Use>,
    pub pins: Pins,
    pub tables: BTreeMap<String, Expectation>,
}

/// One `[[use]]`: agents of another network, which run as a part of this one.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Use {
    pub network: Spanned<String>,
    /// All, if it names none.
    pub agents: Option<Spanned<Vec<Spanned<String>>>>,
    #[serde(default)]
    pub parameters: Values,
    pub prefix: Option<Spanned<String>>,
    /// From the other network's names to this one's.
    #[serde(default)]
    pub rename: BTreeMap<Spanned<String>, Spanned<String>>,
    #[serde(default)]
    pub pins: Pins,
}

/// By agent, the processing nodes that may run it. With none, any may.
pub type Pins = BTreeMap<Spanned<String>, Vec<Spanned<String>>>;

/// Values for parameters, by name.
pub type Values = BTreeMap<Spanned<String>, Spanned<toml::Value>>;

/// `network.toml`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Manifest {
    #[serde(rename = "version")]
    _version: IgnoredAny,
    description: String,
    outputs: Vec<Spanned<String>>,
    off: Vec<Spanned<String>>,
    switches: BTreeMap<Spanned<String>, Vec<Spanned<String>>>,
    parameters: BTreeMap<String, Declared>,
    #[serde(rename = "use")]
    uses: Vec<Use>,
    pins: Pins,
    tables: BTreeMap<String, Expectation>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Declared {
    #[serde(rename = "type")]
    kind: Option<Kind>,
    default: Spanned<toml::Value>,
    #[serde(default)]
    meaning: String,
}

impl Network {
    pub fn load(files: &Files, name: &str) -> Result<Network, Error> {
        let folder = format!("networks/{name}");
        let file = files.read_or_empty(&format!("{folder}/network.toml"))?;
        let Manifest { description, outputs, off, switches, parameters, uses, pins, tables, .. } = parse_toml(&file)?;
        let meanings = parameters.iter().map(|(name, declared)| (name.clone(), declared.meaning.clone())).collect();
        let parameter = |(name, declared): (String, Declared)| {
            let text = spell(declared.default.get_ref());
            let read = declared
                .kind
                .map_or_else(|| Kind::guess(&text), Ok)
                .and_then(|kind| Ok((kind, kind.read(&name, &text)?)));
            read.map(|read| (name, read)).map_err(|cause| fault(&file, declared.default.span(), cause, None))
        };
        let parameters = parameters.into_iter().map(parameter).collect::<Result<_, _>>()?;
        let agent = |file: SourceFile| {
            let name = Path::new(&file.path).file_stem().unwrap_or_default().to_string_lossy().into_owned();
            Agent { name, file, nodes: Vec::new(), off: None }
        };
        let agents: Vec<_> = files.rules(&folder)?.into_iter().map(agent).collect();
        if agents.is_empty() && uses.is_empty() {
            let what = "this network has no .epl file, and uses no other".into();
            return Err(Error::File { path: files.path(&folder), what });
        }
        Ok(Network {
            name: name.to_owned(),
            description,
            meanings,
            agents,
            manifest: file,
            outputs,
            off,
            switches,
            parameters,
            uses,
            pins,
            tables,
        })
    }

    /// Says whether the network has such a parameter, or why the value does not suit it.
    pub fn set(&mut self, name: &str, text: &str) -> Result<bool, String> {
        let Some((kind, parameter)) = self.parameters.get_mut(name) else { return Ok(false) };
        *parameter = kind.read(name, text)?;
        Ok(true)
    }
}

/// Gives a value to each network that has the parameter. Says whether any has.
pub fn set(networks: &mut [Network], name: &str, text: &str) -> Result<bool, String> {
    networks.iter_mut().try_fold(false, |taken, network| Ok(network.set(name, text)? || taken))
}

/// Likewise for the values in a file, each of which some network must take.
pub fn set_all(networks: &mut [Network], values: &Values, file: &impl Source) -> Result<(), Error> {
    for (name, value) in values {
        let taken = set(networks, name.get_ref(), &spell(value.get_ref()));
        if !taken.map_err(|cause| fault(file, value.span(), cause, None))? {
            let known = networks.iter().flat_map(|network| network.parameters.keys()).map(String::as_str);
            return Err(Error::unknown("parameters", "parameter", name.get_ref(), known).at(file, name.span()));
        }
    }
    Ok(())
}
