//! The brokers that `.ci/connectors` installs, and their own clients.

use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::free_port;
use crate::deployment::{eventually, signal};

/// It keeps its data and its port across a restart.
pub struct Broker {
    pub port: u16,
    command: Command,
    process: Option<Child>,
    folder: TempDir,
}

pub const PASSWORD: &str = "pass secret word";

impl Broker {
    /// It asks for TLS, a client's certificate, and the password of the user `throng`.
    pub fn mosquitto() -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let tool = |program, arguments: &[&str]| run(Command::new(program).current_dir(&folder).args(arguments), "");
        for name in ["authority", "stranger", "host"] {
            let signed = "-CA authority.pem -CAkey authority.key -addext subjectAltName=IP:127.0.0.1 \
                          -addext basicConstraints=CA:FALSE";
            let arguments = format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name} \
                 -keyout {name}.key -out {name}.pem {}",
                if name == "host" { signed } else { "" }
            );
            tool("openssl", &Vec::from_iter(arguments.split_whitespace()));
        }
        tool("mosquitto_passwd", &["-b", "-c", "users", "throng", PASSWORD]);
        let settings = format!(
            "user root\npersistence true\nmax_queued_messages 0\nmax_packet_size 20000\nlog_type error\n\
             password_file users\nlistener {port} 127.0.0.1\n\
             cafile authority.pem\ncertfile host.pem\nkeyfile host.key\nrequire_certificate true\n"
        );
        fs::write(folder.path().join("mosquitto.conf"), settings).unwrap();
        fs::write(folder.path().join("password"), format!("{PASSWORD}\r\n")).unwrap();
        Broker::launch("mosquitto", "-c mosquitto.conf", port, folder)
    }

    pub fn kafka() -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        Broker::launch("noida-db", &format!("start --data-dir data --only kafka --kafka-port {port}"), port, folder)
    }

    fn launch(program: &str, arguments: &str, port: u16, folder: TempDir) -> Self {
        let mut command = Command::new(program);
        command.args(arguments.split(' ')).current_dir(&folder).stdin(Stdio::null()).stdout(Stdio::null());
        let mut broker = Broker { port, command, process: None, folder };
        broker.start();
        broker
    }

    pub fn start(&mut self) {
        self.process = Some(self.command.spawn().expect("run this under .ci/connectors"));
        eventually(|| TcpStream::connect(("127.0.0.1", self.port)).ok());
    }

    pub fn stop(&mut self) {
        let mut process = self.process.take().unwrap();
        signal(&process.id().into(), Signal::SIGTERM).unwrap();
        eventually(|| process.try_wait().unwrap());
        process.wait().unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// `mosquitto_pub` or `mosquitto_sub`, with QoS 1.
    pub fn mosquitto_client(&self, verb: &str, arguments: &str) -> Command {
        let own = "-h 127.0.0.1 -V 5 -q 1 --cafile authority.pem --cert host.pem --key host.key -u throng";
        let mut command = Command::new(format!("mosquitto_{verb}"));
        command.current_dir(&self.folder).args(own.split(' ')).args(["-P", PASSWORD, "-p", &self.port.to_string()]);
        command.args(arguments.split(' '));
        command
    }

    /// Runs librdkafka's client, and gives its lines of JSON.
    pub fn kcat(&self, arguments: &str, input: &str) -> Vec<Value> {
        let mut command = Command::new("kcat");
        command.args(["-q", "-b", &format!("127.0.0.1:{}", self.port)]).args(arguments.split(' '));
        run(&mut command, input).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}

#[track_caller]
pub fn run(command: &mut Command, input: &str) -> String {
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.expect("run this under .ci/connectors");
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
