use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::ops::Index;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{Receiver, channel, sync_channel};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

/// A repository of its own, and the processes that serve it. An index gives one of them by name.
pub struct Deployment {
    members: BTreeMap<String, Process>,
    /// Makes the command, short of its arguments, for the member of this name or else for this subcommand.
    launcher: Box<dyn Fn(&str) -> Command>,
    first_port: u32,
    repo: TempDir,
}

/// A running command. It is killed when dropped.
pub struct Process {
    child: Child,
    stdout: Receiver<String>,
    stderr: Receiver<String>,
}

pub const THRONG: &str = env!("CARGO_BIN_EXE_throng");

/// Only so that a test that fails ends. It measures nothing.
pub const PATIENCE: Duration = Duration::from_secs(90);

impl Deployment {
    /// Starts nothing. `files` are written over those of a new repository.
    pub fn new(files: &[(&str, &str)]) -> Self {
        // A gateway that restarts must find its port free. These lie below the ports of DDS.
        static MADE: AtomicU32 = AtomicU32::new(0);
        let first_port = 5_000 + (std::process::id() * 37 + MADE.fetch_add(1, Ordering::Relaxed)) % 600 * 4;
        let (launcher, repo) = (Box::new(|_: &str| Command::new(THRONG)), TempDir::new().unwrap());
        let deployment = Deployment { members: BTreeMap::new(), launcher, first_port, repo };
        deployment.start("init").finish();
        files.iter().for_each(|(name, text)| deployment.write(name, text));
        deployment
    }

    pub fn launched_by(self, launcher: impl Fn(&str) -> Command + 'static) -> Self {
        Deployment { launcher: Box::new(launcher), ..self }
    }

    /// Runs `throng up`, as the member `up`, until it serves.
    pub fn up(options: &str, files: &[(&str, &str)]) -> Self {
        let deployment = Deployment::starting(options, files);
        assert!(deployment["up"].line().contains("ready"));
        deployment
    }

    /// Likewise, but does not wait until it serves.
    pub fn starting(options: &str, files: &[(&str, &str)]) -> Self {
        let mut deployment = Deployment::new(files);
        deployment.members.insert("up".into(), deployment.start(&format!("up --no-console {options}")));
        deployment
    }

    /// Starts members with names such as `node-1`, which nothing restarts.
    pub fn spawn(&mut self, names: &str) {
        for name in names.split_whitespace() {
            let role = name.split('-').next().unwrap();
            self.members.insert(name.into(), self.start_as(name, &format!("{role} --name {name}")));
        }
    }

    /// Likewise, and waits until each has its part.
    pub fn add(&mut self, names: &str) {
        self.spawn(names);
        self.await_serving(names);
    }

    pub fn await_serving(&self, names: &str) {
        let serves = |status: &Value, name: &str| {
            let has_pid = |member: &&Value| member["pid"] == self[name].pid();
            let role = name.split('-').next().unwrap();
            status[format!("{role}s")].as_array().unwrap().iter().find(has_pid).is_some_and(|member| match role {
                "gateway" => member["open"] == true,
                "node" => member["assigned"] == true && member["slices"].as_u64() > Some(0),
                _ => true,
            })
        };
        self.status_when(|status| names.split_whitespace().all(|name| serves(status, name)));
    }

    /// All at one moment, and with no warning.
    pub fn kill(&mut self, names: &str) {
        let victims: Vec<_> = names.split_whitespace().map(|name| self.remove(name)).collect();
        victims.iter().for_each(|victim| victim.signal(Signal::SIGKILL));
    }

    pub fn remove(&mut self, name: &str) -> Process {
        self.members.remove(name).expect(name)
    }

    pub fn start(&self, arguments: &str) -> Process {
        self.start_as(arguments.split(' ').next().unwrap(), arguments)
    }

    /// Its output is read only a little ahead of the test.
    pub fn start_slow(&self, arguments: &str) -> Process {
        let (sender, stdout) = sync_channel(100);
        let mut process = Process::spawn(Command::new(THRONG), arguments, self.repo.path(), arguments);
        let lines = BufReader::new(process.child.stdout.take().unwrap()).lines().map_while(Result::ok);
        std::thread::spawn(move || lines.into_iter().try_for_each(|line| sender.send(line).ok()));
        process.stdout = stdout;
        process
    }

    fn start_as(&self, name: &str, arguments: &str) -> Process {
        let mut command = (self.launcher)(name);
        command.env("THRONG_LINK_LISTEN", format!("127.0.0.1:{}", self.first_port));
        Process::launch(command, name, self.repo.path(), arguments)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.repo.path().join(name)
    }

    /// Nobody sees the file half written.
    pub fn write(&self, name: &str, text: &str) {
        let (draft, path) = (self.path("draft"), self.path(name));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&draft, text).and_then(|()| std::fs::rename(&draft, path)).unwrap();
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

    #[track_caller]
    pub fn status_when(&self, holds: impl Fn(&Value) -> bool) -> Value {
        let end = Instant::now() + PATIENCE;
        loop {
            let status = self.status();
            if holds(&status) {
                return status;
            }
            assert!(Instant::now() < end, "gave up waiting, at {status:#}");
            std::thread::sleep(Duration::from_millis(200));
        }
    }

    /// Waits until the status for people says this.
    #[track_caller]
    pub fn await_status_line(&self, part: &str) {
        eventually(|| self.start("status").output().contains(part).then_some(()));
    }
}

impl Index<&str> for Deployment {
    type Output = Process;

    fn index(&self, name: &str) -> &Process {
        &self.members[name]
    }
}

impl Process {
    pub fn start(folder: &Path, arguments: &str) -> Self {
        Process::launch(Command::new(THRONG), arguments, folder, arguments)
    }

    fn launch(command: Command, name: &str, folder: &Path, arguments: &str) -> Self {
        let mut process = Process::spawn(command, name, folder, arguments);
        process.stdout = lines(process.child.stdout.take().unwrap(), None);
        process
    }

    /// Nothing reads its output yet.
    fn spawn(mut command: Command, name: &str, folder: &Path, arguments: &str) -> Self {
        command.current_dir(folder).args(arguments.split_whitespace()).stdin(Stdio::null());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let stderr = lines(child.stderr.take().unwrap(), Some(name.to_owned()));
        Process { child, stdout: channel().1, stderr }
    }

    pub fn pid(&self) -> Value {
        self.child.id().into()
    }

    #[track_caller]
    pub fn line(&self) -> String {
        self.stdout.recv_timeout(PATIENCE).expect("a line of output")
    }

    #[track_caller]
    pub fn wait_for_note(&self, part: &str) {
        while !self.stderr.recv_timeout(PATIENCE).expect(part).contains(part) {}
    }

    /// Those that have come since the last look.
    pub fn notes(&self) -> Vec<String> {
        self.stderr.try_iter().collect()
    }

    #[track_caller]
    pub fn event(&self) -> Value {
        serde_json::from_str(&self.line()).unwrap()
    }

    /// If one has come.
    pub fn ready_event(&self) -> Option<Value> {
        self.stdout.try_recv().ok().map(|line| serde_json::from_str(&line).unwrap())
    }

    #[track_caller]
    pub fn code(&mut self) -> Option<i32> {
        eventually(|| self.child.try_wait().unwrap()).code()
    }

    /// Waits for success, and gives what it printed.
    #[track_caller]
    pub fn output(mut self) -> String {
        assert_eq!(self.code(), Some(0));
        self.stdout.iter().map(|line| line + "\n").collect()
    }

    /// Likewise, but only the lines of JSON.
    #[track_caller]
    pub fn finish(self) -> Vec<Value> {
        self.output().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// Waits for failure, and gives its message.
    #[track_caller]
    pub fn failure(mut self) -> String {
        assert_eq!(self.code(), Some(1));
        self.stderr.iter().collect()
    }

    pub fn signal(&self, which: Signal) {
        signal(&self.pid(), which).unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// What is echoed is shown if the test fails.
fn lines(pipe: impl std::io::Read + Send + 'static, echo_as: Option<String>) -> Receiver<String> {
    let (sender, receiver) = channel();
    let lines = BufReader::new(pipe).lines().map_while(Result::ok);
    std::thread::spawn(move || {
        for line in lines {
            echo_as.iter().for_each(|name| eprintln!("{name}: {line}"));
            let _ = sender.send(line);
        }
    });
    receiver
}

pub fn signal(pid: &Value, signal: impl Into<Option<Signal>>) -> nix::Result<()> {
    kill(Pid::from_raw(pid.as_i64().unwrap() as i32), signal)
}

#[track_caller]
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

/// The member of this name in `status`, or null.
pub fn member<'a>(status: &'a Value, name: &str) -> &'a Value {
    let mut all = ["gateways", "nodes", "balancers"].into_iter().flat_map(|role| status[role].as_array().unwrap());
    all.find(|member| member["name"] == name).unwrap_or(&Value::Null)
}
