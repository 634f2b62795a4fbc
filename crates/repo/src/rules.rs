use std::collections::BTreeMap;
use std::path::PathBuf;

use throng_epl::{Checked, Diagnostic, FileId, Module, Program, SourceFile, StreamId, Unknown};
use throng_model::Type;
use throng_model::report::REPORT_TYPE;

use crate::files;
use crate::function::load_functions;
use crate::network::{self, Network};
use crate::parameter::Kind;
use crate::part::{Agent, Off, Part};
use crate::table::Catalog;
use crate::{Error, Infer, Repository, Table};

/// Checked rules, with their parameters set.
#[derive(Debug)]
pub struct Rules {
    pub program: Program,
    /// What the spans in `program` and `warnings` point into.
    pub files: Vec<SourceFile>,
    pub warnings: Vec<Diagnostic>,
    /// The streams to print unless others are asked for.
    pub outputs: Vec<StreamId>,
    /// The reference tables that they read.
    pub tables: Vec<(StreamId, Table)>,
    /// What the streams of the agents that are off could be called.
    names_off: BTreeMap<String, Off>,
}

impl Rules {
    /// Why there is no stream of this name, if that is because an agent is off.
    pub fn why_missing(&self, name: &str) -> Option<String> {
        let off = self.names_off.get(name).filter(|_| self.program.stream_named(name).is_none())?;
        Some(format!("an agent has `{name}`, but {}", off.cause()))
    }
}

/// Which rules to take. With no networks, files or texts, they are those that the repository runs.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    pub networks: Vec<String>,
    pub files: Vec<PathBuf>,
    /// Like `files`, for rules that are in none.
    pub texts: Vec<SourceFile>,
    /// Names and values.
    pub set: Vec<(String, String)>,
    /// Tables by name, each with a file that takes the place of its source.
    pub tables: Vec<(String, PathBuf)>,
    /// Whether `set` may not name a table's file, as whoever chooses must not read the files of this host.
    pub is_confined: bool,
}

impl Choice {
    fn has_loose_rules(&self) -> bool {
        !self.files.is_empty() || !self.texts.is_empty()
    }
}

impl Repository {
    /// Opens no table, so those that the rules read must declare their columns.
    pub fn rules(&self, choice: &Choice) -> Result<Rules, Error> {
        self.rules_inferring(choice, &mut |_| Err("it declares no `columns`".to_owned()))
    }

    pub fn rules_inferring(&self, choice: &Choice, infer: Infer) -> Result<Rules, Error> {
        self.assemble(self.networks(choice)?, choice, usize::MAX, infer)
    }

    /// Checks networks together with the files of `choice`. Only the first `printed` of them have outputs.
    pub(crate) fn assemble(
        &self,
        mut networks: Vec<Network>,
        choice: &Choice,
        printed: usize,
        infer: Infer,
    ) -> Result<Rules, Error> {
        let mut loose = Module { borrows: true, ..Module::default() };
        for (name, text) in &choice.set {
            let unsuitable = |cause| Error::Value { place: format!("--set {name}"), cause };
            if !network::set(&mut networks, name, text).map_err(unsuitable)? {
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
            Module { files: add(self.files.rules("types")?), precedence: -1, ..Module::default() },
            Module { files: add(self.library.rules("types")?), precedence: -2, ..Module::default() },
        ];
        let functions = load_functions(&self.files, &self.library)?;
        let mut catalog = Catalog::new(self, choice)?;
        // By file, the nodes that it is pinned to. By network, and then for the loose files, the files that are its.
        let (mut pins, mut owned) = (BTreeMap::new(), Vec::new());
        let (mut agents_off, mut names_off) = (Vec::new(), BTreeMap::new());
        for (number, network) in networks.iter().enumerate() {
            loose.parameters.extend(network.parameters.values().map(|(_, parameter)| parameter.clone()));
            let first = modules.len();
            for part in self.parts(network, number)? {
                names_off.extend(part.names_switched_off());
                let Part { mut agents, parameters, tables, namings, .. } = part;
                agents_off.extend(agents.extract_if(.., |agent| agent.off.is_some()));
                let (texts, nodes): (_, Vec<_>) = agents.into_iter().map(|agent| (agent.file, agent.nodes)).unzip();
                let files: Vec<_> = add(texts);
                pins.extend(files.iter().copied().zip(nodes));
                let mut module = Module { files, parameters, namings, ..Module::default() };
                catalog.expect(tables, &mut module)?;
                modules.push(module);
            }
            owned.push(modules[first..].iter().flat_map(|module| module.files.clone()).collect());
        }
        let read = choice.files.iter().map(|path| files::read(path));
        loose.files = add(read.chain(choice.texts.iter().cloned().map(Ok)).collect::<Result<_, _>>()?);
        owned.push(loose.files.clone());
        owned.truncate(printed);
        modules.push(loose);
        modules.iter_mut().for_each(|module| module.functions.clone_from(&functions));

        let (Checked { program, mut diagnostics, used_constants }, tables) =
            catalog.check(&files, &mut modules, infer)?;
        let Some(mut program) = program else {
            if networks.is_empty() && choice.has_loose_rules() {
                self.point_to_networks(&files, &mut diagnostics);
            }
            point_to_agents_off(&agents_off, &files, &mut diagnostics);
            return Err(Error::Text { files, diagnostics });
        };
        if let Some(fault) = report_fault(&program, &modules[0]) {
            return Err(Error::Text { files, diagnostics: vec![fault] });
        }
        if let Some(name) = undeclared.iter().find(|name| !choice.has_loose_rules() || !used_constants.contains(*name))
        {
            let own = used_constants.iter().filter(|_| choice.has_loose_rules());
            let known = networks.iter().flat_map(|network| network.parameters.keys()).chain(own).map(String::as_str);
            return Err(Error::unknown("--set", "parameter", name, known));
        }
        for statement in &mut program.statements {
            statement.nodes = pins.get(&statement.span.file).cloned().unwrap_or_default();
        }
        let outputs = outputs(&program, &owned, &networks, &names_off)?;
        let tables = tables.into_iter().filter_map(|table| Some((program.stream_named(&table.name)?, table))).collect();
        Ok(Rules { program, files, warnings: diagnostics, outputs, tables, names_off })
    }

    /// For a name that a file of rules lacks because it was given no network.
    fn point_to_networks(&self, files: &[SourceFile], diagnostics: &mut [Diagnostic]) {
        for name in self.settings.running() {
            let Ok(rules) = self.rules(&Choice { networks: vec![name.clone()], ..Choice::default() }) else { continue };
            let parameters = self.network(&name).map(|network| network.parameters).unwrap_or_default();
            for diagnostic in diagnostics.iter_mut().filter(|diagnostic| diagnostic.unknown.is_some()) {
                let marked = &files[diagnostic.span.file].text[diagnostic.span.start..diagnostic.span.end];
                if rules.program.stream_named(marked).is_some() || parameters.contains_key(marked) {
                    diagnostic.help = Some(format!("the network `{name}` has it; add `--use {name}`"));
                }
            }
        }
    }

    fn networks(&self, choice: &Choice) -> Result<Vec<Network>, Error> {
        for name in self.settings.parameters.keys().chain(self.settings.networks.iter().flatten()) {
            self.home_of(name.get_ref()).map_err(|error| error.at(&self.settings_file, name.span()))?;
        }
        let names = if choice.networks.is_empty() && !choice.has_loose_rules() {
            self.settings.running()
        } else {
            choice.networks.clone()
        };
        let distinct = names.iter().enumerate().filter(|(number, name)| !names[..*number].contains(name));
        let mut networks = distinct.map(|(_, name)| self.network(name)).collect::<Result<Vec<_>, _>>()?;
        for network in &mut networks {
            if let Some(values) = self.settings.parameters.get(network.name.as_str()) {
                network::set_all(std::slice::from_mut(network), values, &self.settings_file)?;
            }
        }
        Ok(networks)
    }
}

/// For a stream that is unknown, most likely because its maker is off.
fn point_to_agents_off(off: &[Agent], files: &[SourceFile], diagnostics: &mut [Diagnostic]) {
    for diagnostic in diagnostics.iter_mut().filter(|diagnostic| diagnostic.unknown == Some(Unknown::Stream)) {
        let marked = &files[diagnostic.span.file].text[diagnostic.span.start..diagnostic.span.end];
        if let Some(Agent { name, off: Some(off), .. }) =
            off.iter().find(|agent| agent.words().any(|word| word == marked))
        {
            diagnostic.help = Some(format!("the agent `{name}` has it, but {}", off.cause()));
        }
    }
}

/// For each list of files, the outputs that its network names, or else its streams that no rule reads. An output
/// may be missing if it is among `off`.
fn outputs(
    program: &Program,
    owned: &[Vec<FileId>],
    networks: &[Network],
    off: &BTreeMap<String, Off>,
) -> Result<Vec<StreamId>, Error> {
    let (mut outputs, read) = (Vec::new(), program.streams_read());
    for (number, files) in owned.iter().enumerate() {
        let Some(network) = networks.get(number).filter(|network| !network.outputs.is_empty()) else {
            let own = program.statements.iter().filter(|statement| files.contains(&statement.span.file));
            outputs.extend(
                own.flat_map(|statement| statement.targets())
                    .filter(|&stream| program.streams[stream].has_events() && !read.contains(&stream)),
            );
            continue;
        };
        for name in &network.outputs {
            match program.stream_named(name.get_ref()).filter(|&stream| program.streams[stream].has_events()) {
                Some(stream) => outputs.push(stream),
                None if off.contains_key(name.get_ref()) => {}
                None => {
                    let known = program.printable().map(|(_, name)| name);
                    let unknown = Error::unknown("outputs", "stream", name.get_ref(), known);
                    return Err(unknown.at(&network.manifest, name.span()));
                }
            }
        }
    }
    outputs.sort_unstable();
    outputs.dedup();
    Ok(outputs)
}

/// Files, gateways and clients all count on these fields. A file of rules is free to declare the type otherwise.
fn report_fault(program: &Program, types: &Module) -> Option<Diagnostic> {
    let report = &program.streams[program.stream_named(REPORT_TYPE)?];
    let required = [("id", Type::String), ("ts", Type::Long), ("lat", Type::Double), ("lon", Type::Double)];
    let has = |name: &str, ty: &Type| report.schema.fields.iter().any(|field| field.name == name && field.ty == *ty);
    let (name, ty) = required.iter().find(|(name, ty)| types.files.contains(&report.span.file) && !has(name, ty))?;
    Some(Diagnostic::error(report.span, format!("{REPORT_TYPE} must have the field `{name} {ty}`")))
}
