use std::env;
use std::ffi::OsStr;
use std::hash::Hasher;
use std::path::{Path, PathBuf};

use throng_epl::SourceFile;
use throng_model::StableHasher;

use crate::files::{self, Files, LIBRARY, LIBRARY_ROOT, write_new};
use crate::network::Network;
use crate::settings::SettingsFile;
use crate::{Error, Settings, Table};

#[derive(Clone, Debug)]
pub struct Repository {
    pub(crate) files: Files,
    /// Fills in what `files` lacks.
    pub(crate) library: Files,
    /// The folder of its deployment, which the library lacks.
    pub(crate) home: Option<PathBuf>,
    pub(crate) settings_file: SettingsFile,
    pub settings: Settings,
    /// Those of a bundle.
    pub(crate) pinned_tables: Vec<Table>,
}

impl Repository {
    /// The process's environment wins over `throng.toml`.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        Repository::open_with_variables(folder, env::vars_os())
    }

    /// Like `open`, with these names and values in place of the process's environment.
    pub fn open_with_variables(
        folder: &Path,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Result<Self, Error> {
        let files = Files::Folder(folder.to_owned());
        let file = files.read("throng.toml")?.ok_or_else(|| Error::NotARepository(folder.to_owned()))?;
        Repository::of(files, file, variables)
    }

    /// Like `open`, with another file in place of `throng.toml`. Its paths are still relative to `folder`.
    pub fn open_with_settings(folder: &Path, settings: &Path) -> Result<Self, Error> {
        Repository::of(Files::Folder(folder.to_owned()), files::read(settings)?, env::vars_os())
    }

    /// The working folder if it is a repository, and else the one that the binary carries.
    pub fn here_or_library() -> Result<Self, Error> {
        for files in [Files::Folder(".".into()), Files::Library] {
            if let Some(file) = files.read("throng.toml")? {
                return Repository::of(files, file, env::vars_os());
            }
        }
        Err(Error::NotARepository(LIBRARY_ROOT.into()))
    }

    fn of(
        files: Files,
        settings: SourceFile,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Result<Self, Error> {
        let settings_file = SettingsFile::new(settings, variables)?;
        let repository = Repository {
            home: if let Files::Folder(folder) = &files { Some(folder.clone()) } else { None },
            files,
            library: Files::Library,
            settings: settings_file.settings()?,
            settings_file,
            pinned_tables: Vec::new(),
        };
        repository.check_checkpoints()?;
        repository.check_storage().map(|()| repository)
    }

    /// Writes a copy of the library. It never overwrites a file.
    pub fn init(folder: &Path) -> Result<(), Error> {
        write_new(folder, LIBRARY)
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
        for files in [&self.files, &self.library] {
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
