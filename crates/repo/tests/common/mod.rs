use std::fs;

use tempfile::TempDir;
use throng_repo::{Error, Repository};

/// A new repository, with these files added or replaced.
pub fn repository(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    Repository::init(folder.path()).unwrap();
    files.iter().for_each(|(path, text)| write(&folder, path, text));
    folder
}

pub fn write(folder: &TempDir, path: &str, text: &str) {
    let path = folder.path().join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

pub fn open(folder: &TempDir, variables: &[(&str, &str)]) -> Result<Repository, Error> {
    Repository::open_with_variables(folder.path(), variables.iter().copied())
}

#[track_caller]
pub fn assert_says<T>(result: Result<T, Error>, expected: &[&str]) {
    let Err(error) = result else { panic!("no error, where {expected:?} was expected") };
    let error = error.to_string();
    assert!(expected.iter().all(|part| error.contains(part)) && !error.contains("secret"), "{expected:?}: {error}");
}
