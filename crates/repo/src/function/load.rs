use std::collections::BTreeMap;
use std::hash::Hasher;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::Deserialize;
use serde::de::IgnoredAny;
use throng_epl::{ExternalFunction, SourceFile};
use throng_model::StableHasher;
use toml::Spanned;
use wasmi::{ExternType, Module};

use super::Function;
use super::effects::exports_that_only_read;
use super::sandbox::{Compiled, MEMORY, Sandbox, compile};
use super::signature::{Declared, Signature};
use crate::Error;
use crate::files::{Files, MAX_MODULE_BYTES, fault, parse_toml};
use crate::name::is_identifier;

/// `functions/NAME.toml`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Manifest {
    #[serde(rename = "version")]
    _version: IgnoredAny,
    #[serde(rename = "description")]
    _description: String,
    fuel: Option<Spanned<u64>>,
    memory_mb: Option<Spanned<u64>>,
    functions: BTreeMap<Spanned<String>, Declared>,
}

/// All that a repository's rules may call. The library fills in the modules and the names that the repository lacks.
pub fn load_functions(own: &Files, library: &Files) -> Result<Vec<ExternalFunction>, Error> {
    let (mut all, mut stems) = (Vec::<ExternalFunction>::new(), Vec::new());
    for files in [own, library] {
        let (mut homes, known) = (BTreeMap::<String, PathBuf>::new(), stems.len());
        for name in modules(files)? {
            if stems[..known].iter().any(|known| known == stem(&name)) {
                continue;
            }
            stems.push(stem(&name).to_owned());
            let path = files.path(&format!("functions/{name}"));
            for function in load_module(files, &name)? {
                if let Some(other) = homes.insert(function.name.clone(), path.clone()) {
                    let what = format!("{} has a function `{}` too", other.display(), function.name);
                    return Err(Error::File { path, what });
                } else if all.iter().all(|known| known.0.name() != function.name) {
                    all.push(ExternalFunction(Arc::new(function)));
                }
            }
        }
    }
    Ok(all)
}

/// Whether a file under `functions/` is read. Sources and notes may lie there too.
pub fn is_part_of_module(name: &str) -> bool {
    ["wasm", "wat", "toml"].iter().any(|kind| has_extension(name, kind))
}

fn has_extension(name: &str, extension: &str) -> bool {
    Path::new(name).extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

fn stem(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

fn modules(files: &Files) -> Result<Vec<String>, Error> {
    let names = files.list("functions")?.into_iter().filter(|name| is_part_of_module(name));
    let (settings, modules): (Vec<_>, Vec<_>) = names.partition(|name| has_extension(name, "toml"));
    match settings.iter().find(|name| modules.iter().all(|module| **name != format!("{}.toml", stem(module)))) {
        Some(stray) => Err(Error::File {
            path: files.path(&format!("functions/{stray}")),
            what: "NAME.toml describes the module NAME.wasm or NAME.wat, and there is none of this name".into(),
        }),
        None => Ok(modules),
    }
}

fn load_module(files: &Files, name: &str) -> Result<Vec<Function>, Error> {
    let (relative, settings) = (format!("functions/{name}"), format!("functions/{}.toml", stem(name)));
    let refuse = |what: String| Error::File { path: files.path(&relative), what };
    let file = files.read_or_empty(&settings)?;
    let manifest: Manifest = parse_toml(&file)?;
    let binary = binary(files, &relative)?;
    let module =
        compile(&binary).map_err(|error| refuse(format!("this is not WebAssembly that Throng runs: {error}")))?;
    if let Some(import) = module.imports().next() {
        let (from, what) = (import.module().escape_debug(), import.name().escape_debug());
        return Err(refuse(format!(
            "it imports `{from}.{what}`, but a function may import nothing; build it for wasm32-unknown-unknown"
        )));
    }
    let signatures = match manifest.functions.is_empty() {
        true => plain_signatures(&module).map_err(|cause| refuse(format!("{cause}; list its functions in {settings}"))),
        false => declared_signatures(&module, &manifest.functions, &file),
    }?;
    let limit = |given: Option<Spanned<u64>>, default, most| match given {
        Some(given) if !(1..=most).contains(given.get_ref()) => {
            Err(fault(&file, given.span(), format!("this must be from 1 to {most}"), None))
        }
        given => Ok(given.map_or(default, Spanned::into_inner)),
    };
    let fuel = limit(manifest.fuel, DEFAULT_FUEL, MAX_FUEL)?;
    let memory_mb = limit(manifest.memory_mb, DEFAULT_MEMORY_MB, MAX_MEMORY_MB)?;
    let compiled = Arc::new(Compiled { module, fuel, memory_mb, settings });
    // A module that cannot start is refused now, not at its first event.
    if let Some((name, signature)) = signatures.iter().max_by_key(|(_, signature)| signature.has_strings()) {
        let pages = signature.parameters.contains(&throng_model::Type::String).into();
        Sandbox::new(&compiled, name, pages).map_err(|cause| refuse(format!("it cannot start: {cause}")))?;
    }
    let readers = exports_that_only_read(&binary).map_err(|error| refuse(error.to_string()))?;
    let digest = |signature: &Signature| {
        let mut hasher = StableHasher::default();
        hasher.write(&binary);
        hasher.write(format!("{:?}", (&signature.parameters, &signature.result, fuel, memory_mb)).as_bytes());
        hasher.finish()
    };
    let function = |(name, signature): (String, Signature)| Function {
        only_reads: readers.contains(&name.as_str()),
        digest: digest(&signature),
        name,
        signature,
        compiled: compiled.clone(),
        idle: Mutex::default(),
    };
    Ok(signatures.into_iter().map(function).collect())
}

fn binary(files: &Files, relative: &str) -> Result<Vec<u8>, Error> {
    if has_extension(relative, "wasm") {
        return Ok(files.bytes(relative, MAX_MODULE_BYTES)?.unwrap_or_default());
    }
    let (path, text) = (files.path(relative), files.read_up_to(relative, MAX_MODULE_BYTES)?);
    let parsed = wat::Parser::new().parse_str(Some(&path), text.map(|file| file.text).unwrap_or_default());
    parsed.map_err(|error| Error::File { path, what: error.to_string() })
}

/// Every exported function, but for those that compilers add, whose names start with `_`.
fn plain_signatures(module: &Module) -> Result<Vec<(String, Signature)>, String> {
    let mut signatures = Vec::new();
    for export in module.exports().filter(|export| !export.name().starts_with('_')) {
        let (name, ExternType::Func(raw)) = (export.name(), export.ty()) else { continue };
        let signature = signature(module, name, &Declared::default(), raw.clone());
        signatures.push((name.to_owned(), signature?));
    }
    if signatures.is_empty() { Err("it exports no function".into()) } else { Ok(signatures) }
}

fn declared_signatures(
    module: &Module,
    declared: &BTreeMap<Spanned<String>, Declared>,
    file: &SourceFile,
) -> Result<Vec<(String, Signature)>, Error> {
    let one = |(key, declared): (&Spanned<String>, &Declared)| {
        let name = key.get_ref();
        let Some(ExternType::Func(raw)) = module.get_export(name) else {
            let known = module.exports().filter(|export| export.ty().func().is_some()).map(|export| export.name());
            return Err(Error::unknown("functions", "exported function", name, known).at(file, key.span()));
        };
        let signature = signature(module, name, declared, raw).map_err(|cause| fault(file, key.span(), cause, None))?;
        Ok((name.clone(), signature))
    };
    declared.iter().map(one).collect()
}

fn signature(module: &Module, name: &str, declared: &Declared, raw: wasmi::FuncType) -> Result<Signature, String> {
    let has_memory = matches!(module.get_export(MEMORY), Some(ExternType::Memory(_)));
    match Signature::new(declared, raw) {
        _ if !is_identifier(name) => Err("a name in a rule has only letters, digits and `_`".to_owned()),
        Ok(signature) if signature.has_strings() && !has_memory => {
            Err(format!("for strings, the module must export its memory as `{MEMORY}`"))
        }
        other => other,
    }
    .map_err(|cause| format!("rules cannot call `{}`: {cause}", name.escape_debug()))
}

/// About one for each instruction, so some tens of milliseconds.
const DEFAULT_FUEL: u64 = 10_000_000;

/// Seconds, for which a call holds up all other rules of its node.
const MAX_FUEL: u64 = 1_000_000_000;

/// Rust gives a module 1 MB of stack.
const DEFAULT_MEMORY_MB: u64 = 16;

/// Each thread may hold this much for each function.
const MAX_MEMORY_MB: u64 = 1_024;
