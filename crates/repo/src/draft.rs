//! Edits to the rules that are not in the folder yet.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;

use crate::bundle::{folders, parts_in, table_names};
use crate::files::{Entries, Files, MAX_FILE_BYTES, MAX_MODULE_BYTES, is_rules, replace};
use crate::{Error, Repository};

#[derive(Clone, Debug, Default)]
pub struct Draft {
    /// By path: a file's new text, or None to remove it.
    pub files: BTreeMap<String, Option<String>>,
    /// Those that are to run.
    pub networks: Option<Vec<String>>,
}

/// A file of types, an agent or a `network.toml`.
#[derive(Debug, Hash)]
pub struct Editable {
    pub path: String,
    pub text: String,
    /// Whether the repository falls back on the library for it.
    pub in_library: bool,
}

impl Draft {
    /// The networks whose files it writes.
    pub fn edited_networks(&self) -> BTreeSet<&str> {
        self.files.iter().filter(|(_, text)| text.is_some()).filter_map(|(path, _)| network_of(path)).collect()
    }
}

impl Repository {
    pub fn running_networks(&self) -> Vec<String> {
        self.settings.running()
    }

    /// In order of path.
    pub fn editable(&self) -> Result<Vec<Editable>, Error> {
        let mut found = BTreeMap::new();
        for (files, in_library) in [(&self.library, true), (&self.files, false)] {
            let is_hidden = |folder: &str| in_library && folder != "types" && self.files.is_folder(folder);
            for folder in folders(files)?.into_iter().filter(|folder| folder != "functions" && !is_hidden(folder)) {
                for path in parts_in(files, &folder)? {
                    let Some(file) = files.read(&path)? else { continue };
                    found.insert(path.clone(), Editable { path, text: file.text, in_library });
                }
            }
        }
        Ok(found.into_values().collect())
    }

    /// As it would be with the draft saved.
    pub fn with_draft(&self, draft: &Draft) -> Result<Repository, Error> {
        let mut entries = Entries::new();
        for folder in folders(&self.files)? {
            for path in parts_in(&self.files, &folder)? {
                entries.extend(self.files.bytes(&path, MAX_MODULE_BYTES)?.map(|bytes| (path, bytes.into())));
            }
            entries.insert(format!("{folder}/"), [].into());
        }
        entries.extend(table_names(&self.files)?.into_iter().map(|name| (name, [].into())));
        for (path, text) in self.writes(draft)? {
            // A network whose last file goes still has its folder.
            entries.extend(network_of(&path).map(|name| (format!("networks/{name}/"), [].into())));
            match text {
                Some(text) => entries.insert(path, text.as_bytes().into()),
                None => entries.remove(&path),
            };
        }
        let settings_file = match self.other_networks(draft) {
            Some(networks) => self.settings_file.running(networks)?,
            None => self.settings_file.clone(),
        };
        let files = Files::snapshot(&self.files.path(""), entries);
        Ok(Repository { files, settings: settings_file.settings()?, settings_file, ..self.clone() })
    }

    /// Writes the draft into the folder.
    pub fn save(&self, draft: &Draft) -> Result<(), Error> {
        let (folder, writes) = (self.folder()?, self.writes(draft)?);
        let settings = self.other_networks(draft).map(|networks| self.settings_file.running(networks)).transpose()?;
        for (path, text) in writes {
            let path = folder.join(path);
            match text {
                Some(text) => replace(&path, text.as_bytes())?,
                None => match fs::remove_file(&path) {
                    Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(Error::Io { path, cause }),
                    _ => {}
                },
            }
        }
        settings.iter().try_for_each(|settings| replace(&folder.join("throng.toml"), settings.text().as_bytes()))
    }

    fn other_networks<'a>(&self, draft: &'a Draft) -> Option<&'a [String]> {
        draft.networks.as_deref().filter(|networks| *networks != self.settings.running())
    }

    /// A folder hides the library's network of its name, so the first edit to one of those copies it all.
    fn writes(&self, draft: &Draft) -> Result<BTreeMap<String, Option<String>>, Error> {
        draft.files.iter().try_for_each(|(path, text)| check(path, text.as_deref().unwrap_or_default()))?;
        let edited: BTreeSet<_> = draft.files.keys().filter_map(|path| network_of(path)).collect();
        let is_lent = |file: &Editable| file.in_library && network_of(&file.path).is_some_and(|of| edited.contains(of));
        let lent = self.editable()?.into_iter().filter(is_lent).map(|file| (file.path, Some(file.text)));
        Ok(lent.chain(draft.files.clone()).collect())
    }
}

fn network_of(path: &str) -> Option<&str> {
    Some(path.strip_prefix("networks/")?.split_once('/')?.0)
}

fn check(path: &str, text: &str) -> Result<(), Error> {
    let is_plain = |name: &str| {
        let is_allowed = |letter: char| letter.is_alphanumeric() || " -_.".contains(letter);
        (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.starts_with('.') && name.chars().all(is_allowed)
    };
    let is_editable = match Vec::from_iter(path.split('/'))[..] {
        ["types", name] => is_plain(name) && is_rules(name),
        ["networks", network, name] => {
            is_plain(network) && is_plain(name) && (is_rules(name) || name == "network.toml")
        }
        _ => false,
    };
    let what = match is_editable {
        false => "only types/NAME.epl, networks/NAME/NAME.epl and networks/NAME/network.toml can be edited".into(),
        true if text.len() as u64 > MAX_FILE_BYTES => {
            format!("it is larger than the limit of {} MB", MAX_FILE_BYTES >> 20)
        }
        true => return Ok(()),
    };
    Err(Error::File { path: path.into(), what })
}

/// What file systems allow.
const MAX_NAME_BYTES: usize = 255;
