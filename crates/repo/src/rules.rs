use std::hash::{Hash, Hasher};
use std::path::PathBuf;

use throng_epl::{Checked, Diagnostic, Module, Program, SourceFile, StreamId, check};
use throng_model::StableHasher;

use crate::files::{self, Files};
use crate::network::Network;
use crate::parameter::Kind;
use crate::{Error, Repository};

/// Checked rules, with their parameters set.
#[derive(Debug)]
pub struct Rules {
    pub program: Program,
    /// What the spans in `program` and `warnings` point into.
    pub files: Vec<SourceFile>,
    pub warnings: Vec<Diagnostic>,
    /// The streams to print unless others are asked for.
    pub outputs: Vec<StreamId>,
    /// Equal wherever the text, the parameters and the lateness are.
    pub fingerprint: u64,
}

/// Which rules to take. With no networks and no files, they are those that the repository runs.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    pub networks: Vec<String>,
    pub files: Vec<PathBuf>,
    /// Names and values.
    pub set: Vec<(String, String)>,
}

impl Repository {
    pub fn rules(&self, choice: &Choice) -> Result<Rules, Error> {
        let mut networks = self.networks(choice)?;
        let mut loose = Module::default();
        for (name, text) in &choice.set {
            let unsuitable = |cause| Error::Value { place: format!("--set {name}"), cause };
            let taken = networks.iter_mut().try_fold(false, |taken, network| Ok(network.set(name, text)? || taken));
            if !taken.map_err(unsuitable)? {
                loose.parameters.push(Kind::guess(text).and_then(|kind| kind.read(name, text)).map_err(unsuitable)?);
            }
        }
        let undeclared: Vec<_> = loose.parameters.iter().map(|parameter| parameter.name.clone()).collect();
        let mut files = Vec::new();
        let mut add = |more: Vec<SourceFile>| {
            let first = files.len();
            files.extend(more);
            (first..files.len()).collect()
        };
        // A file of rules may declare its own `MNLocationReport`. The library fills in what an older repository lacks.
        let mut modules = vec![
            Module { files: add(self.files.rules("types")?), parameters: Vec::new(), precedence: -1 },
            Module { files: add(Files::Library.rules("types")?), parameters: Vec::new(), precedence: -2 },
        ];
        for network in &networks {
            let parameters: Vec<_> = network.parameters.values().map(|(_, parameter)| parameter.clone()).collect();
            loose.parameters.extend(parameters.iter().cloned());
            modules.push(Module { files: add(network.agents.clone()), parameters, precedence: 0 });
        }
        loose.files = add(choice.files.iter().map(|path| files::read(path)).collect::<Result<_, _>>()?);
        modules.push(loose);

        let Checked { program, diagnostics, used_constants } = check(&files, &modules, throng_engine::eval::fold);
        let Some(program) = program else { return Err(Error::Text { files, diagnostics }) };
        if let Some(name) = undeclared.iter().find(|name| choice.files.is_empty() || !used_constants.contains(*name)) {
            let mut known: Vec<_> =
                networks.iter().flat_map(|n| n.parameters.keys()).chain(&used_constants).map(String::as_str).collect();
            known.sort_unstable();
            known.dedup();
            return Err(Error::unknown("--set", "parameter", name, known));
        }
        let outputs = outputs(&program, &modules[2..], &networks)?;
        let fingerprint = fingerprint(&files, &modules, self.settings.link.lateness);
        Ok(Rules { program, files, warnings: diagnostics, outputs, fingerprint })
    }

    fn networks(&self, choice: &Choice) -> Result<Vec<Network>, Error> {
        let place = &self.settings_file.path;
        self.settings.parameters.keys().try_for_each(|name| self.home_of(name, place).map(drop))?;
        let (names, place) = match choice.networks.is_empty() && choice.files.is_empty() {
            true => (self.settings.networks.clone().unwrap_or(vec![DEFAULT_NETWORK.to_owned()]), place.as_str()),
            false => (choice.networks.clone(), "--use"),
        };
        let distinct = names.iter().enumerate().filter(|(number, name)| !names[..*number].contains(name));
        distinct.map(|(_, name)| self.network(name, place)).collect()
    }
}

/// For each module, the outputs that its network names, or else its streams that no rule reads.
fn outputs(program: &Program, modules: &[Module], networks: &[Network]) -> Result<Vec<StreamId>, Error> {
    let mut outputs = Vec::new();
    for (number, module) in modules.iter().enumerate() {
        let Some(network) = networks.get(number).filter(|network| !network.outputs.is_empty()) else {
            let own = program.statements.iter().filter(|statement| module.files.contains(&statement.span.file));
            outputs.extend(own.map(|statement| statement.target).filter(|&stream| !program.is_read(stream)));
            continue;
        };
        for name in &network.outputs {
            let known = program.streams.iter().map(|stream| stream.schema.name.as_str());
            outputs.push(
                program
                    .stream_named(name)
                    .ok_or_else(|| Error::unknown(&network.manifest.path, "stream", name, known))?,
            );
        }
    }
    outputs.sort_unstable();
    outputs.dedup();
    Ok(outputs)
}

fn fingerprint(files: &[SourceFile], modules: &[Module], lateness: i64) -> u64 {
    let mut hasher = StableHasher::default();
    files.iter().for_each(|file| hasher.write(file.text.as_bytes()));
    for parameter in modules.iter().flat_map(|module| &module.parameters) {
        hasher.write(parameter.name.as_bytes());
        parameter.value.hash(&mut hasher);
    }
    hasher.write_u64(lateness as u64);
    hasher.finish()
}

const DEFAULT_NETWORK: &str = "clusters";
