//! Turns a network, with the networks that it uses, into modules for the checker.

use throng_epl::{Naming, Parameter, SourceFile};
use throng_model::Value;
use toml::Spanned;

use crate::files::fault;
use crate::network::{Network, Pins, Use};
use crate::parameter::{Kind, spell};
use crate::table::Expected;
use crate::{Error, Repository};

/// The agents that one network has itself, or has from one use of another.
pub struct Part {
    pub agents: Vec<Agent>,
    pub parameters: Vec<Parameter>,
    pub tables: Vec<(String, Expected)>,
    pub namings: Vec<Naming>,
    /// The network that it comes by, as the outermost so far names it in `[[use]]`. None if it is that one's own.
    by: Option<String>,
}

#[derive(Clone)]
pub struct Agent {
    /// Its file's, without `.epl`.
    pub name: String,
    pub file: SourceFile,
    /// The processing nodes that it is pinned to, sorted.
    pub nodes: Vec<String>,
    /// It does not run, but manifests may still name it and its streams.
    pub off: Option<Off>,
}

#[derive(Clone, Debug)]
pub enum Off {
    Listed,
    /// This parameter of this network is false.
    Switch {
        network: String,
        parameter: String,
    },
}

impl Off {
    /// Follows a clause about an agent or its stream.
    pub fn cause(&self) -> String {
        match self {
            Off::Listed => "`off` in a network.toml switches that off".into(),
            Off::Switch { network, parameter } => format!(
                "that is off until `{parameter}` is true: add `--set {parameter}=true`, or set it under \
                 [parameters.{network}] in throng.toml"
            ),
        }
    }
}

impl Part {
    /// All that the streams of its agents that are off could be called. Their text is not parsed, as it may be broken.
    pub fn names_switched_off(&self) -> impl Iterator<Item = (String, Off)> {
        let off = self.agents.iter().filter_map(|agent| Some((agent, agent.off.as_ref()?)));
        off.flat_map(|(agent, off)| agent.words().chain([&*agent.name]).map(|word| (self.renamed(word), off.clone())))
    }

    /// What the uses so far make of a name in its agents.
    fn renamed(&self, word: &str) -> String {
        self.namings.iter().fold(word.to_owned(), |name, naming| naming.apply(name, true))
    }
}

impl Agent {
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.file.text.split(|c: char| !c.is_alphanumeric() && c != '_')
    }
}

impl Repository {
    /// Those that it uses come first, and its own last.
    pub(crate) fn parts(&self, network: &Network, network_number: usize) -> Result<Vec<Part>, Error> {
        let mut parts = self.parts_within(network, &mut Vec::new(), &mut 0)?;
        // A use was counted before those inside it, but must be numbered after them.
        for naming in parts.iter_mut().flat_map(|part| &mut part.namings) {
            naming.number = (network_number + 1) * MAX_USES - naming.number;
        }
        Ok(parts)
    }

    /// `users` are the networks that lead to this one, and `count` counts the uses so far.
    fn parts_within(&self, network: &Network, users: &mut Vec<String>, count: &mut usize) -> Result<Vec<Part>, Error> {
        let (mut parts, file) = (Vec::new(), &network.manifest);
        users.push(network.name.clone());
        for used in &network.uses {
            let name = used.network.get_ref();
            let refuse = |message| Err(fault(file, used.network.span(), message, None));
            *count += 1;
            let number = *count;
            if users.contains(name) {
                return refuse(format!("a network cannot use itself: {} uses {name}", users.join(" uses ")));
            } else if users.len() > MAX_DEPTH {
                return refuse(format!("uses are nested deeper than the limit of {MAX_DEPTH}"));
            } else if *count > MAX_USES {
                return refuse(format!("`{}` has more than the limit of {MAX_USES} uses in all", users[0]));
            }
            let mut inner = self.network(name).map_err(|error| error.at(file, used.network.span()))?;
            pass_parameters(network, used, &mut inner)?;
            let mut taken = self.parts_within(&inner, users, count)?;
            if let Some(names) = &used.agents {
                choose(&mut taken, names, file)?;
            }
            pin(&mut taken, &used.pins, file)?;
            rename(&mut taken, used, number, file)?;
            parts.extend(taken.into_iter().map(|part| Part { by: Some(name.clone()), ..part }));
        }
        users.pop();
        let parameters = network.parameters.values().map(|(_, parameter)| parameter.clone()).collect();
        parts.push(Part {
            agents: network.agents.clone(),
            parameters,
            tables: network.expected_tables()?,
            namings: Vec::new(),
            by: None,
        });
        pin(&mut parts, &network.pins, file)?;
        for (parameter, names) in &network.switches {
            let off = Off::Switch { network: network.name.clone(), parameter: parameter.get_ref().clone() };
            switch(&mut parts, names, (!is_true(network, parameter)?).then_some(off), file)?;
        }
        switch(&mut parts, &network.off, Some(Off::Listed), file)?;
        Ok(parts)
    }
}

fn pass_parameters(user: &Network, used: &Use, inner: &mut Network) -> Result<(), Error> {
    let file = &user.manifest;
    for (name, value) in &used.parameters {
        let unknown = |name: &str, of: &Network, range| {
            Error::unknown("parameters", "parameter", name, of.parameters.keys().map(String::as_str)).at(file, range)
        };
        let unsuitable = |cause| fault(file, value.span(), cause, None);
        let (kind, _) =
            inner.parameters.get(name.get_ref()).ok_or_else(|| unknown(name.get_ref(), inner, name.span()))?;
        let text = match value.get_ref().as_table() {
            None => spell(value.get_ref()),
            Some(table) => {
                let from = table.get("from").and_then(toml::Value::as_str).filter(|_| table.len() == 1);
                let from = from.ok_or_else(|| unsuitable("write a value, or { from = \"PARAMETER\" }".into()))?;
                let (given, parameter) = user.parameters.get(from).ok_or_else(|| unknown(from, user, value.span()))?;
                // `5m` would pass as either.
                if matches!((given, kind), (Kind::Distance, Kind::Duration) | (Kind::Duration, Kind::Distance)) {
                    return Err(unsuitable(format!("of `{name}` and `{from}`, one is a distance and one a duration")));
                }
                parameter.text.clone()
            }
        };
        inner.set(name.get_ref(), &text).map_err(unsuitable)?;
    }
    Ok(())
}

/// What a network calls an agent: its own by their names, and the others by the network that they come from.
fn called<'a>(by: &'a Option<String>, agent: &'a Agent) -> &'a str {
    by.as_ref().unwrap_or(&agent.name)
}

fn must_exist(parts: &[Part], name: &Spanned<String>, file: &SourceFile) -> Result<(), Error> {
    let known = || parts.iter().flat_map(|part| part.agents.iter().map(|agent| called(&part.by, agent)));
    match known().any(|known| known == name.get_ref()) {
        true => Ok(()),
        false => Err(Error::unknown("agents", "agent", name.get_ref(), known()).at(file, name.span())),
    }
}

fn choose(parts: &mut [Part], names: &Spanned<Vec<Spanned<String>>>, file: &SourceFile) -> Result<(), Error> {
    if names.get_ref().is_empty() {
        return Err(fault(file, names.span(), "name an agent, or leave `agents` out to take all".into(), None));
    }
    names.get_ref().iter().try_for_each(|name| must_exist(parts, name, file))?;
    for Part { agents, by, .. } in parts {
        agents.retain(|agent| names.get_ref().iter().any(|name| name.get_ref() == called(by, agent)));
    }
    Ok(())
}

fn is_true(network: &Network, name: &Spanned<String>) -> Result<bool, Error> {
    match network.parameters.get(name.get_ref()).map(|(_, parameter)| &parameter.value) {
        Some(Value::Bool(value)) => Ok(*value),
        _ => {
            let message = format!("`{}` must be a boolean parameter of this network", name.get_ref());
            Err(fault(&network.manifest, name.span(), message, None))
        }
    }
}

fn switch(parts: &mut [Part], names: &[Spanned<String>], off: Option<Off>, file: &SourceFile) -> Result<(), Error> {
    names.iter().try_for_each(|name| must_exist(parts, name, file))?;
    for Part { agents, by, .. } in parts {
        for agent in agents {
            if off.is_some() && names.iter().any(|name| name.get_ref() == called(by, agent)) {
                agent.off.clone_from(&off);
            }
        }
    }
    Ok(())
}

/// A pin replaces any that the agent had from further in.
fn pin(parts: &mut [Part], pins: &Pins, file: &SourceFile) -> Result<(), Error> {
    for (name, listed) in pins {
        must_exist(parts, name, file)?;
        let node = |node: &Spanned<String>| {
            crate::member_name(node.get_ref()).map_err(|cause| fault(file, node.span(), cause, None))
        };
        let mut nodes = listed.iter().map(node).collect::<Result<Vec<_>, _>>()?;
        nodes.sort();
        nodes.dedup();
        for Part { agents, by, .. } in &mut *parts {
            let pinned = agents.iter_mut().filter(|agent| called(by, agent) == name.get_ref());
            pinned.for_each(|agent| agent.nodes.clone_from(&nodes));
        }
    }
    Ok(())
}

fn rename(parts: &mut [Part], used: &Use, number: usize, file: &SourceFile) -> Result<(), Error> {
    for name in used.rename.keys() {
        let has_it = |part: &Part| {
            let mut words = part.agents.iter().flat_map(Agent::words);
            words.any(|word| word == name.get_ref() || part.renamed(word) == *name.get_ref())
        };
        if !parts.iter().any(has_it) {
            let message =
                format!("the agents taken from `{}` have no `{}` to rename", used.network.get_ref(), name.get_ref());
            return Err(fault(file, name.span(), message, None));
        }
    }
    let prefix = used.prefix.as_ref().map_or(String::new(), |prefix| prefix.get_ref().clone());
    let renames = used.rename.iter().map(|(old, new)| (old.get_ref().clone(), new.get_ref().clone())).collect();
    let naming = Naming { number, prefix, renames };
    parts.iter_mut().for_each(|part| part.namings.push(naming.clone()));
    Ok(())
}

/// Real networks are two or three deep.
const MAX_DEPTH: usize = 8;

/// Uses multiply with depth, and each is checked and run by itself.
const MAX_USES: usize = 1_000;
