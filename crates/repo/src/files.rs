//! Reads a repository's files, from a folder, the binary or a bundle.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use throng_epl::{Diagnostic, SourceFile, Span};
use throng_model::nearest_name;

use crate::Error;

/// Paths within it are relative, with `/` between their parts.
#[derive(Clone, Debug)]
pub enum Files {
    Folder(PathBuf),
    /// The `config-repo/` that the binary carries.
    Library,
    /// From a bundle. The user knows them as those in `root`.
    Snapshot {
        root: PathBuf,
        entries: Arc<Entries>,
    },
}

/// Files by their paths. A path that ends with `/` is a folder.
pub type Entries = BTreeMap<String, Arc<[u8]>>;

/// What spans point into.
pub trait Source {
    fn fault(&self, range: Range<usize>, message: String, help: Option<String>) -> Error;
}

pub const LIBRARY: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/library.rs"));

impl Files {
    pub fn snapshot(root: &Path, entries: Entries) -> Files {
        Files::Snapshot { root: root.to_owned(), entries: Arc::new(entries) }
    }

    /// As the user should see it.
    pub fn path(&self, relative: &str) -> PathBuf {
        match self {
            Files::Folder(root) | Files::Snapshot { root, .. } => root.join(relative),
            Files::Library => Path::new(LIBRARY_ROOT).join(relative),
        }
    }

    pub fn read(&self, relative: &str) -> Result<Option<SourceFile>, Error> {
        self.read_up_to(relative, MAX_FILE_BYTES)
    }

    /// For a file that may be left out.
    pub fn read_or_empty(&self, relative: &str) -> Result<SourceFile, Error> {
        let empty = || SourceFile { path: self.path(relative).display().to_string(), text: String::new() };
        Ok(self.read(relative)?.unwrap_or_else(empty))
    }

    pub fn read_up_to(&self, relative: &str, limit: u64) -> Result<Option<SourceFile>, Error> {
        self.bytes(relative, limit)?.map(|bytes| decode(&self.path(relative), &bytes)).transpose()
    }

    pub fn bytes(&self, relative: &str, limit: u64) -> Result<Option<Vec<u8>>, Error> {
        match self {
            Files::Folder(root) => match bytes(&root.join(relative), limit) {
                Err(Error::Io { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
                other => other.map(Some),
            },
            Files::Library => {
                Ok(LIBRARY.iter().find(|(path, _)| *path == relative).map(|(_, text)| text.as_bytes().to_vec()))
            }
            Files::Snapshot { entries, .. } => Ok(entries.get(relative).map(|content| content.to_vec())),
        }
    }

    pub fn is_folder(&self, relative: &str) -> bool {
        match self {
            Files::Folder(root) => root.join(relative).is_dir(),
            Files::Library => !names_in(relative, LIBRARY.iter().map(|(path, _)| *path)).is_empty(),
            Files::Snapshot { entries, .. } => !names_in(relative, entries.keys().map(String::as_str)).is_empty(),
        }
    }

    /// The names in a folder, sorted, without the hidden files that editors leave. A missing folder is empty.
    pub fn list(&self, folder: &str) -> Result<Vec<String>, Error> {
        let mut names: Vec<String> = match self {
            Files::Folder(root) => {
                let path = root.join(folder);
                let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
                match fs::read_dir(&path).and_then(|entries| entries.map(name).collect()) {
                    Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                        Vec::new()
                    }
                    listed => listed.map_err(|cause| Error::Io { path, cause })?,
                }
            }
            Files::Library => names_in(folder, LIBRARY.iter().map(|(path, _)| *path)),
            Files::Snapshot { entries, .. } => names_in(folder, entries.keys().map(String::as_str)),
        };
        names.retain(|name| !name.is_empty() && !name.starts_with('.'));
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// The `.epl` files of a folder, by name.
    pub fn rules(&self, folder: &str) -> Result<Vec<SourceFile>, Error> {
        let names = self.list(folder)?.into_iter().filter(|name| is_rules(name));
        names.filter_map(|name| self.read(&format!("{folder}/{name}")).transpose()).collect()
    }
}

fn names_in<'a>(folder: &str, paths: impl Iterator<Item = &'a str>) -> Vec<String> {
    let inside = paths.filter_map(|path| path.strip_prefix(folder)?.strip_prefix('/'));
    inside.filter_map(|rest| rest.split('/').next()).map(str::to_owned).collect()
}

pub fn is_rules(name: &str) -> bool {
    name.to_ascii_lowercase().ends_with(".epl")
}

pub fn read(path: &Path) -> Result<SourceFile, Error> {
    decode(path, &bytes(path, MAX_FILE_BYTES)?)
}

fn bytes(path: &Path, limit: u64) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| Error::Io { path: path.to_owned(), cause })? as u64 > limit {
        let what = format!("it is larger than the limit of {} MB", limit >> 20);
        return Err(Error::File { path: path.to_owned(), what });
    }
    Ok(bytes)
}

/// Reads text as editors save it: UTF-8, UTF-16 with a byte-order mark, or else Windows-1252, with any line ends.
pub fn decode(path: &Path, bytes: &[u8]) -> Result<SourceFile, Error> {
    let unmarked = if str::from_utf8(bytes).is_ok() { encoding_rs::UTF_8 } else { encoding_rs::WINDOWS_1252 };
    let text = unmarked.decode(bytes).0;
    if text.contains('\0') {
        return Err(Error::File { path: path.to_owned(), what: "it is not text; save it as UTF-8".into() });
    }
    Ok(SourceFile { path: path.display().to_string(), text: text.replace("\r\n", "\n").replace('\r', "\n") })
}

/// Makes the folders on the way.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<(), Error> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, content));
    written.map_err(|cause| Error::Io { path: path.to_owned(), cause })
}

/// Writes files by their paths within a folder, or none if one of them exists.
pub fn write_new(folder: &Path, files: &[(impl AsRef<Path>, impl AsRef<[u8]>)]) -> Result<(), Error> {
    if folder.exists() && !folder.is_dir() {
        return Err(Error::File { path: folder.to_owned(), what: "this is a file, not a folder".into() });
    }
    if let Some(taken) = files.iter().map(|(path, _)| folder.join(path)).find(|path| path.symlink_metadata().is_ok()) {
        return Err(Error::Occupied(taken));
    }
    files.iter().try_for_each(|(relative, content)| write(&folder.join(relative), content))
}

/// Like `write`, but nobody sees the file half written, and it is on disk. A symbolic link stays one.
pub fn replace(path: &Path, content: &[u8]) -> Result<(), Error> {
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let write = || {
        let folder = target.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let permissions = fs::metadata(&target).map_or(Permissions::from_mode(0o644), |about| about.permissions());
        let mut draft = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
        draft.write_all(content)?;
        draft.as_file().sync_all()?;
        draft.persist(&target).map(drop).map_err(io::Error::from)
    };
    write().map_err(|cause| Error::Io { path: path.to_owned(), cause })
}

pub fn parse_toml<T: DeserializeOwned>(file: &SourceFile) -> Result<T, Error> {
    check_version(file)?;
    toml::from_str(&file.text).map_err(|error| toml_fault(file, &error))
}

/// Comes before all else, since a newer file may well have unknown keys.
pub fn check_version(file: &SourceFile) -> Result<(), Error> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        version: Option<toml::Spanned<i64>>,
    }
    if let Some(version) = toml::from_str::<Versioned>(&file.text).map_err(|error| toml_fault(file, &error))?.version
        && *version.get_ref() != FORMAT_VERSION
    {
        let message = format!("this Throng reads version {FORMAT_VERSION} of this file, not {}", version.get_ref());
        return Err(fault(file, version.span(), message, None));
    }
    Ok(())
}

pub fn toml_fault(file: &SourceFile, error: &toml::de::Error) -> Error {
    let (message, range) = (error.message(), error.span().unwrap_or(0..0));
    let mut words = quoted(message);
    let nearest = words.next().filter(|_| message.starts_with("unknown")).and_then(|word| nearest_name(word, words));
    let before = file.text.get(..range.start).unwrap_or_default();
    let line = file.text[before.rfind('\n').map_or(0, |end| end + 1)..].lines().next().unwrap_or_default();
    let odd_space = line.chars().find(|letter| letter.is_whitespace() && !letter.is_ascii());
    let odd_space =
        odd_space.map(|space| format!("this line has U+{:04X}, which only looks like a space", space as u32));
    fault(file, range, message.to_owned(), nearest.map(|name| format!("did you mean `{name}`?")).or(odd_space))
}

/// Serde quotes an unknown word first, and then the known ones.
pub fn quoted(message: &str) -> impl Iterator<Item = &str> {
    message.split('`').skip(1).step_by(2)
}

pub fn fault(source: &impl Source, range: Range<usize>, message: String, help: Option<String>) -> Error {
    source.fault(range, message, help)
}

impl Source for SourceFile {
    fn fault(&self, range: Range<usize>, message: String, help: Option<String>) -> Error {
        let (start, end) = (self.text.floor_char_boundary(range.start), self.text.ceil_char_boundary(range.end));
        let diagnostic = Diagnostic { help, ..Diagnostic::error(Span { file: 0, start, end }, message) };
        Error::Text { files: vec![self.clone()], diagnostics: vec![diagnostic] }
    }
}

/// Where the user sees the library's files.
pub const LIBRARY_ROOT: &str = "<library>";

/// Of each kind of TOML file. A file that names none has this one.
const FORMAT_VERSION: i64 = 1;

/// Thousands of times a real file of rules or settings.
pub const MAX_FILE_BYTES: u64 = 4 << 20;

/// Of WebAssembly. A compiled library with its debugging data is a few MB.
pub const MAX_MODULE_BYTES: u64 = 32 << 20;
