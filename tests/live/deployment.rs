use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

/// `throng up` in a repository of its own.
pub struct Deployment {
    pub up: Process,
    pub repo: TempDir,
    _alone: MutexGuard<'static, ()>,
}

/// A running command. It is killed when dropped.
pub struct Process {
    pub child: Child,
    stdout: Receiver<String>,
    stderr: Receiver<String>,
}

/// Only so that a test that fails ends. It measures nothing.
const PATIENCE: Duration = Duration::from_secs(60);

/// Deployments that run side by side on a small machine would make each other's reports late.
pub fn alone() -> MutexGuard<'static, ()> {
    static ALONE: Mutex<()> = Mutex::new(());
    ALONE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Deployment {
    /// `files` are written over those of a new repository.
    pub fn up(options: &str, files: &[(&str, &str)]) -> Self {
        let deployment = Deployment::starting(options, files);
        assert!(deployment.up.line().contains("ready"));
        deployment
    }

    /// Likewise, but does not wait until it serves.
    pub fn starting(options: &str, files: &[(&str, &str)]) -> Self {
        let (_alone, repo) = (alone(), TempDir::new().unwrap());
        Process::start(repo.path(), "init").finish();
        for (name, text) in files {
            let path = repo.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, text)).unwrap();
        }
        let up = Process::start(repo.path(), &format!("up {options}"));
        Deployment { up, repo, _alone }
    }

    pub fn start(&self, arguments: &str) -> Process {
        Process::start(self.repo.path(), arguments)
    }

    /// Returns once no event can be missed.
    pub fn watch(&self, types: &str) -> Process {
        let watch = self.start(&format!("watch {types}"));
        watch.wait_for_note("watching ");
        watch
    }

    pub fn status(&self) -> Value {
        self.start("status --json").finish().remove(0)
    }

    pub fn status_when(&self, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(|| Some(self.status()).filter(&holds))
    }
}

impl Process {
    pub fn start(folder: &Path, arguments: &str) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_throng"));
        command.current_dir(folder).args(arguments.split_whitespace()).stdin(Stdio::null());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (stdout, stderr) = (lines(child.stdout.take().unwrap(), false), lines(child.stderr.take().unwrap(), true));
        Process { child, stdout, stderr }
    }

    pub fn line(&self) -> String {
        self.stdout.recv_timeout(PATIENCE).expect("a line of output")
    }

    pub fn wait_for_note(&self, part: &str) {
        while !self.stderr.recv_timeout(PATIENCE).expect(part).contains(part) {}
    }

    pub fn event(&self) -> Value {
        serde_json::from_str(&self.line()).unwrap()
    }

    pub fn code(&mut self) -> Option<i32> {
        eventually(|| self.child.try_wait().unwrap()).code()
    }

    /// Waits for success, and gives the lines of JSON that it printed.
    pub fn finish(mut self) -> Vec<Value> {
        assert_eq!(self.code(), Some(0));
        self.stdout.iter().filter_map(|line| serde_json::from_str(&line).ok()).collect()
    }

    /// Waits for failure, and gives its message.
    pub fn failure(mut self) -> String {
        assert_eq!(self.code(), Some(1));
        self.stderr.iter().collect()
    }

    pub fn interrupt(&self) {
        signal(&self.child.id().into(), Signal::SIGINT).unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// What is echoed is shown if the test fails.
fn lines(pipe: impl std::io::Read + Send + 'static, echo: bool) -> Receiver<String> {
    let (sender, receiver) = channel();
    let lines = BufReader::new(pipe).lines().map_while(Result::ok);
    std::thread::spawn(move || {
        for line in lines {
            echo.then(|| eprintln!("{line}"));
            let _ = sender.send(line);
        }
    });
    receiver
}

pub fn signal(pid: &Value, signal: impl Into<Option<Signal>>) -> nix::Result<()> {
    kill(Pid::from_raw(pid.as_i64().unwrap() as i32), signal)
}

pub fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let end = Instant::now() + PATIENCE;
    loop {
        match attempt() {
            Some(found) => return found,
            None => assert!(Instant::now() < end, "gave up waiting"),
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// One field of each member of a role in `status`.
pub fn each<'a>(status: &'a Value, role: &str, field: &str) -> Vec<&'a Value> {
    status[role].as_array().unwrap().iter().map(|member| &member[field]).collect()
}
