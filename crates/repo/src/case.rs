use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;
use throng_epl::SourceFile;
use toml::Spanned;

use crate::files::{Files, LIBRARY, parse_toml, write};
use crate::network::Values;
use crate::table::table_files;
use crate::{Choice, Error, Infer, Repository, Rules};

/// One folder under a network's `tests/`: an input, and the results that it should give.
pub struct Case {
    pub network: String,
    pub name: String,
    files: Files,
}

/// A case that is ready to run. The first three fields are the options of `run` of the same names.
pub struct Trial {
    pub emit: Vec<String>,
    pub columns: Option<String>,
    pub time_format: Option<String>,
    pub input: PathBuf,
    /// Their outputs are those of the case's own network.
    pub rules: Rules,
}

/// `test.toml`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Manifest {
    #[serde(rename = "version")]
    _version: IgnoredAny,
    #[serde(rename = "description")]
    _description: String,
    with: Vec<Spanned<String>>,
    emit: Vec<String>,
    columns: Option<String>,
    time_format: Option<String>,
    parameters: Values,
}

impl Repository {
    /// The cases of these networks, or with none, of all the repository's own, whether they run or not.
    pub fn cases(&self, networks: &[String]) -> Result<Vec<Case>, Error> {
        let mut networks = if networks.is_empty() { self.files.list("networks")? } else { networks.to_vec() };
        networks.sort();
        networks.dedup();
        let mut cases = Vec::new();
        for network in networks {
            let (files, tests) = (self.home_of(&network)?, format!("networks/{network}/tests"));
            for name in files.list(&tests)? {
                let case = Case { network: network.clone(), name, files: files.clone() };
                if !files.list(&case.folder())?.is_empty() {
                    cases.push(case);
                } else if case.name == EXPECTED || is_input(&case.name) {
                    let what = format!("a case needs a folder of its own, as in tests/NAME/{}", case.name);
                    return Err(Error::File { path: files.path(&case.folder()), what });
                }
            }
        }
        Ok(cases)
    }

    /// The values in `throng.toml` do not count, so that tuning a deployment breaks no test. The files of a case in the
    /// library are written to `scratch`.
    pub fn trial(&self, case: &Case, scratch: &Path, infer: Infer) -> Result<Trial, Error> {
        let file = case.files.read_or_empty(&format!("{}/test.toml", case.folder()))?;
        let Manifest { with, emit, columns, time_format, parameters, .. } = parse_toml(&file)?;
        let mut networks = vec![self.network(&case.network)?];
        for name in with {
            if networks.iter().all(|network| network.name != *name.get_ref()) {
                networks.push(self.network(name.get_ref()).map_err(|error| error.at(&file, name.span()))?);
            }
        }
        crate::network::set_all(&mut networks, &parameters, &file)?;
        let own = table_files(&case.files, &format!("{}/tables", case.folder()))?.into_iter();
        let tables = own.map(|(name, file)| Ok((name, case.on_disk(&file, scratch)?))).collect::<Result<_, Error>>()?;
        let rules = self.assemble(networks, &Choice { tables, ..Choice::default() }, 1, infer)?;
        Ok(Trial { emit, columns, time_format, input: case.input(scratch)?, rules })
    }
}

impl Case {
    /// `None` until the answers have been written.
    pub fn expected(&self) -> Result<Option<SourceFile>, Error> {
        self.files.read_up_to(&format!("{}/{EXPECTED}", self.folder()), MAX_EXPECTED_BYTES)
    }

    /// Replaces the expected results.
    pub fn update(&self, lines: &[u8]) -> Result<(), Error> {
        let path = self.files.path(&format!("{}/{EXPECTED}", self.folder()));
        if let Files::Library = self.files {
            let what = "the library cannot be changed; `throng init DIR` writes a copy that can".into();
            return Err(Error::File { path, what });
        }
        let draft = path.with_file_name(format!(".{EXPECTED}.new"));
        write(&draft, lines)?;
        fs::rename(&draft, &path).map_err(|cause| Error::Io { path, cause })
    }

    fn folder(&self) -> String {
        format!("networks/{}/tests/{}", self.network, self.name)
    }

    fn input(&self, scratch: &Path) -> Result<PathBuf, Error> {
        let folder = self.folder();
        let names: Vec<_> = self.files.list(&folder)?.into_iter().filter(|name| is_input(name)).collect();
        let refuse = |what| Err(Error::File { path: self.files.path(&folder), what });
        let name = match &names[..] {
            [name] => name,
            [] => return refuse("this case has no input; add input.jsonl, input.csv or the like".into()),
            _ => return refuse(format!("a case has one input, but this has {}", names.join(" and "))),
        };
        self.on_disk(&format!("{folder}/{name}"), scratch)
    }

    /// The path of a file or a folder. One of the library's is first written to `scratch`.
    fn on_disk(&self, relative: &str, scratch: &Path) -> Result<PathBuf, Error> {
        if let Files::Folder(_) = self.files {
            return Ok(self.files.path(relative));
        }
        for (path, text) in LIBRARY.iter().filter(|(path, _)| Path::new(path).starts_with(relative)) {
            write(&scratch.join(path), text)?;
        }
        Ok(scratch.join(relative))
    }
}

/// Its format is told by its content. An editor's backup is no second input.
fn is_input(name: &str) -> bool {
    name.to_ascii_lowercase().starts_with("input.") && !["~", ".bak", ".orig"].iter().any(|end| name.ends_with(end))
}

const EXPECTED: &str = "expected.jsonl";

/// Half a million results, which nobody could review. They are compared in memory.
pub const MAX_EXPECTED_BYTES: u64 = 64 << 20;
