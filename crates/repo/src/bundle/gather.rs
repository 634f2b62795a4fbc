//! Finds the files that make the rules.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Bundle, LIBRARY, MAX_BUNDLE_BYTES, SETTINGS};
use crate::files::{Entries, Files, MAX_FILE_BYTES, MAX_MODULE_BYTES, decode, is_rules};
use crate::function::is_part_of_module;
use crate::network::Network;
use crate::table::table_files;
use crate::{Error, Repository};

impl Repository {
    /// The settings are those that it was opened with, and the other files are read now. Faults in the rules do not
    /// stop it: they show when the bundle is opened.
    pub fn bundle(&self) -> Result<Bundle, Error> {
        let mut gathered = Gathered::default();
        gathered.put(SETTINGS.to_owned(), self.settings_file.for_rules()?.as_bytes())?;
        for folder in folders(&self.files)? {
            gathered.copy(&self.files, "", parts_in(&self.files, &folder)?)?;
        }
        for name in table_names(&self.files)? {
            gathered.put(name, &[])?;
        }

        let (own, mut lent) = (self.files.list("networks")?, self.library.list("networks")?);
        let named = self.named_networks(&gathered.entries);
        for name in own.iter().filter(|name| named.contains(*name)) {
            // Even an empty folder hides the library's network.
            if parts_in(&self.files, &format!("networks/{name}"))?.is_empty() {
                gathered.put(format!("networks/{name}/"), &[])?;
            }
        }
        // A name that is nowhere will be refused, and all are kept to suggest the nearest.
        let all_exist = named.iter().all(|name| own.contains(name) || lent.contains(name));
        lent.retain(|name| !own.contains(name) && (named.contains(name) || !all_exist));
        for folder in lent.iter().map(|name| format!("networks/{name}")).chain(["types".to_owned()]) {
            gathered.copy(&self.library, LIBRARY, parts_in(&self.library, &folder)?)?;
        }
        let (own, mut lent) = (parts_in(&self.files, "functions")?, parts_in(&self.library, "functions")?);
        lent.retain(|path| own.iter().all(|own| Path::new(own).file_stem() != Path::new(path).file_stem()));
        gathered.copy(&self.library, LIBRARY, lent)?;
        Ok(Bundle { entries: gathered.entries, written: Some(self.settings_file.clone()) })
    }

    /// Those that the settings name, and all that these use. It goes by the gathered files, as the folder may change.
    fn named_networks(&self, gathered: &Entries) -> BTreeSet<String> {
        let own = Files::snapshot(Path::new(""), gathered.clone());
        let (mut named, mut waiting) = (BTreeSet::new(), self.settings.running());
        waiting.extend(
            self.settings.parameters.keys().chain(&self.settings.moving.networks).map(|name| name.get_ref().clone()),
        );
        while let Some(name) = waiting.pop() {
            if named.insert(name.clone()) {
                let files = if own.is_folder(&format!("networks/{name}")) { &own } else { &self.library };
                let uses = Network::load(files, &name).map(|network| network.uses).unwrap_or_default();
                waiting.extend(uses.into_iter().map(|used| used.network.into_inner()));
            }
        }
        named
    }
}

#[derive(Default)]
struct Gathered {
    entries: Entries,
    bytes: u64,
}

impl Gathered {
    /// Text is kept as the rules see it, whatever its encoding and line ends were.
    fn copy(&mut self, files: &Files, prefix: &str, paths: Vec<String>) -> Result<(), Error> {
        for path in paths {
            let limit = if path.starts_with("functions/") { MAX_MODULE_BYTES } else { MAX_FILE_BYTES };
            let Some(bytes) = files.bytes(&path, limit)? else { continue };
            let is_binary = path.to_ascii_lowercase().ends_with(".wasm");
            let text = if is_binary { None } else { decode(Path::new(&path), &bytes).ok() };
            self.put(format!("{prefix}{path}"), text.as_ref().map_or(&bytes, |file| file.text.as_bytes()))?;
        }
        Ok(())
    }

    fn put(&mut self, path: String, content: &[u8]) -> Result<(), Error> {
        self.bytes += (path.len() + content.len()) as u64;
        if self.bytes > MAX_BUNDLE_BYTES {
            let limit = MAX_BUNDLE_BYTES >> 20;
            return Err(Error::Bundle(format!("passes the limit of {limit} MB at {path}")));
        }
        self.entries.insert(path, content.into());
        Ok(())
    }
}

pub fn folders(files: &Files) -> Result<Vec<String>, Error> {
    let networks = files.list("networks")?.into_iter().map(|name| format!("networks/{name}"));
    Ok(networks.chain(["types", "functions"].map(str::to_owned)).collect())
}

/// The paths of the files in a folder that rules are made of.
pub fn parts_in(files: &Files, folder: &str) -> Result<Vec<String>, Error> {
    let counts = |name: &String| match folder {
        "functions" => is_part_of_module(name),
        "types" => is_rules(name),
        _ => is_rules(name) || name == "network.toml",
    };
    Ok(files.list(folder)?.into_iter().filter(counts).map(|name| format!("{folder}/{name}")).collect())
}

/// The paths of the tables in `tables/`. That of a folder ends with `/`.
pub fn table_names(files: &Files) -> Result<Vec<String>, Error> {
    let marked = |(_, path): (_, String)| if files.is_folder(&path) { path + "/" } else { path };
    Ok(table_files(files, "tables")?.into_iter().map(marked).collect())
}
