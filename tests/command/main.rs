//! The `throng` binary on files, as a user runs it.

mod cases;
mod clusters;
mod connectors;
mod formats;
mod help;
mod history;
mod hybrid;
mod input;
mod library;
mod output;
mod patterns;
mod report;
mod rules;
mod tables;

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

struct Done {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

fn command(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_throng"));
    command.current_dir(folder).args(arguments.split_whitespace());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn throng(folder: &Path, arguments: &str) -> Done {
    piped(folder, arguments, "")
}

fn piped(folder: &Path, arguments: &str, input: &str) -> Done {
    let mut child = command(folder, arguments).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Done { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// A folder with these files.
fn folder(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    folder
}

/// A new repository, with these files written over its own.
fn repository(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = folder(&[]);
    assert_eq!(throng(folder.path(), "init").code, Some(0));
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}

impl Done {
    fn lines(&self) -> Vec<Value> {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn failed_saying(&self, parts: &[&str]) {
        assert_eq!((self.code, self.stdout.as_str()), (Some(1), ""), "{}", self.stderr);
        assert!(parts.iter().all(|part| self.stderr.contains(part)), "{}", self.stderr);
    }
}
