use std::fs;
use std::hash::Hasher;
use std::path::{Path, PathBuf};

use throng_epl::SourceFile;
use throng_model::StableHasher;

use crate::files::{Files, LIBRARY, MAX_MODULE_BYTES, is_rules, parse_toml, write};
use crate::function::is_part_of_module;
use crate::network::Network;
use crate::table::read_pinned;
use crate::{Error, Settings, Table};

#[derive(Clone, Debug)]
pub struct Repository {
    pub(crate) files: Files,
    /// The folder of its deployment, which the library lacks.
    pub(crate) home: Option<PathBuf>,
    pub(crate) settings_file: SourceFile,
    pub settings: Settings,
    /// Those of a copy.
    pub(crate) pinned_tables: Vec<Table>,
}

impl Repository {
    pub fn open(folder: &Path) -> Result<Self, Error> {
        Repository::of(Files::Folder(folder.to_owned()))?.ok_or_else(|| Error::NotARepository(folder.to_owned()))
    }

    /// The repository of `folder`, as `copy_to` left it in `copy`.
    pub fn open_copy(folder: &Path, copy: &Path) -> Result<Self, Error> {
        Ok(Repository { home: Some(folder.to_owned()), pinned_tables: read_pinned(copy)?, ..Repository::open(copy)? })
    }

    /// Replaces a folder with a copy of the settings, the types, the networks and the functions.
    pub fn copy_to(&self, copy: &Path) -> Result<(), Error> {
        if copy.exists() {
            fs::remove_dir_all(copy).map_err(|cause| Error::Io { path: copy.to_owned(), cause })?;
        }
        write(&copy.join("throng.toml"), &self.settings_file.text)?;
        let networks = self.files.list("networks")?.into_iter().map(|name| format!("networks/{name}"));
        for folder in networks.chain(["types".to_owned()]) {
            for name in self.files.list(&folder)?.iter().filter(|name| is_rules(name) || *name == "network.toml") {
                let relative = format!("{folder}/{name}");
                self.files.read(&relative)?.map(|file| write(&copy.join(relative), &file.text)).transpose()?;
            }
        }
        for name in self.files.list("functions")?.iter().filter(|name| is_part_of_module(name)) {
            let relative = format!("functions/{name}");
            self.files
                .bytes(&relative, MAX_MODULE_BYTES)?
                .map(|bytes| write(&copy.join(relative), bytes))
                .transpose()?;
        }
        Ok(())
    }

    /// The working folder if it is a repository, and else the one that the binary carries.
    pub fn here_or_library() -> Result<Self, Error> {
        match Repository::of(Files::Folder(".".into()))? {
            Some(here) => Ok(here),
            None => Repository::of(Files::Library)?.ok_or_else(|| Error::NotARepository("<library>".into())),
        }
    }

    fn of(files: Files) -> Result<Option<Self>, Error> {
        let Some(settings_file) = files.read("throng.toml")? else { return Ok(None) };
        let home = if let Files::Folder(folder) = &files { Some(folder.clone()) } else { None };
        let repository =
            Repository { home, settings: parse_toml(&settings_file)?, settings_file, files, pinned_tables: Vec::new() };
        repository.check_storage().map(|()| Some(repository))
    }

    /// Writes a copy of the library. It never overwrites a file.
    pub fn init(folder: &Path) -> Result<(), Error> {
        if folder.exists() && !folder.is_dir() {
            return Err(Error::File { path: folder.to_owned(), what: "this is a file, not a folder".into() });
        }
        if let Some(taken) =
            LIBRARY.iter().map(|(path, _)| folder.join(path)).find(|path| path.symlink_metadata().is_ok())
        {
            return Err(Error::Occupied(taken));
        }
        LIBRARY.iter().try_for_each(|(relative, text)| write(&folder.join(relative), text))
    }

    /// The library has none, and so cannot be deployed.
    pub fn folder(&self) -> Result<PathBuf, Error> {
        let home = self.home.as_ref().ok_or_else(|| Error::NotARepository(".".into()))?;
        home.canonicalize().map_err(|cause| Error::Io { path: home.clone(), cause })
    }

    /// The DDS domain, and the deployment's name within it.
    pub fn domain_and_deployment(&self) -> Result<(u16, String), Error> {
        let (bus, folder) = (&self.settings.bus, self.folder()?);
        let mut path = StableHasher::default();
        path.write(folder.as_os_str().as_encoded_bytes());
        let (domain, name) = match bus.interface.is_loopback() && bus.domain.is_none() && bus.deployment.is_none() {
            true => (1 + (path.finish() % LOCAL_DOMAINS) as u16, format!("local_{:016x}", path.finish())),
            false => (0, "throng".to_owned()),
        };
        Ok((bus.domain.unwrap_or(domain), bus.deployment.clone().unwrap_or(name)))
    }

    /// Takes the repository's own network of that name, or else the library's, with its defaults.
    pub(crate) fn network(&self, name: &str) -> Result<Network, Error> {
        Network::load(self.home_of(name)?, name)
    }

    pub(crate) fn home_of(&self, network: &str) -> Result<&Files, Error> {
        let mut known = Vec::new();
        for files in [&self.files, &Files::Library] {
            known.extend(files.list("networks")?);
            if known.iter().any(|name| name == network) {
                return Ok(files);
            }
        }
        Err(Error::unknown("--use", "network", network, known.iter().map(String::as_str)))
    }
}

/// Domains 1 to 100 have their ports below those that Linux hands out at random.
const LOCAL_DOMAINS: u64 = 100;
