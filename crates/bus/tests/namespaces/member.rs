//! This test's own program, started again on a host to be a member of the deployment.

use std::collections::{BTreeSet, HashMap};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::time::{Duration, Instant};
use std::{env, thread};

use bytes::Bytes;
use throng_bus::{Bus, Event, Options, own_address};

use crate::network::{Network, output};

/// A running member. Dropping it kills it, so it says no goodbye.
pub struct Member {
    pub name: String,
    child: Child,
    view: Arc<Mutex<View>>,
}

/// What a member has reported.
#[derive(Debug, Default)]
pub struct View {
    pub peers: BTreeSet<String>,
    pub departures: usize,
    /// Messages that came whole and in order.
    pub received: u64,
    pub refusal: Option<String>,
}

impl Member {
    pub fn start(network: &Network, host: u8, peers: &str) -> Self {
        Self::start_on(network, host, "auto", peers)
    }

    pub fn start_on(network: &Network, host: u8, interface: &str, peers: &str) -> Self {
        let name = format!("{host}-{:08x}", rand::random::<u32>());
        let mut command = command(network, host, interface, peers);
        let mut child = command.env(NAME, &name).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (reports, view) = (BufReader::new(child.stdout.take().unwrap()), Arc::<Mutex<View>>::default());
        let member = Self { name, child, view: Arc::clone(&view) };
        thread::spawn(move || reports.lines().map_while(Result::ok).for_each(|line| view.lock().unwrap().note(&line)));
        member
    }

    pub fn view(&self) -> MutexGuard<'_, View> {
        self.view.lock().unwrap()
    }

    pub fn send(&self, to: &Self, messages: u64) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{} {messages}", to.name).unwrap();
    }

    pub fn signal(&self, name: &str) {
        output(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.child.id())]));
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

impl View {
    fn note(&mut self, report: &str) {
        match report.split_once(' ') {
            Some(("state", name)) => drop(self.peers.insert(name.into())),
            Some(("gone", name)) => self.departures += usize::from(self.peers.remove(name)),
            Some(("message", _)) => self.received += 1,
            Some(("refused", error)) => self.refusal = Some(error.into()),
            _ => {}
        }
    }
}

/// What `own_address` gives on a host: an address, or an error's text.
pub fn chosen_address(network: &Network, host: u8, peers: &str) -> String {
    let reports = output(&mut command(network, host, "auto", peers));
    reports.lines().find_map(|line| line.strip_prefix("address ").or(line.strip_prefix("refused "))).unwrap().into()
}

fn command(network: &Network, host: u8, interface: &str, peers: &str) -> Command {
    let mut command = network.command(host);
    command.arg(env::current_exe().unwrap()).args(["--exact", "member::main", "--ignored", "--nocapture", "--quiet"]);
    command.env(INTERFACE, interface).env(PEERS, peers);
    command
}

#[test]
#[ignore = "other tests start it"]
fn main() {
    let (Ok(interface), Ok(peers)) = (env::var(INTERFACE), env::var(PEERS)) else { return };
    let peers: Vec<_> = peers.split_whitespace().map(String::from).collect();
    let outcome = interface.parse().or_else(|_| own_address(&peers)).and_then(|interface| {
        println!("address {interface}");
        let Ok(name) = env::var(NAME) else { return Ok(()) };
        let security = std::env::var_os("THRONG_TEST_SECURITY").map(Into::into);
        Bus::join(&Options { domain: 0, deployment: "test".into(), interface, peers, security }, &name).map(serve)
    });
    if let Err(error) = outcome {
        println!("refused {error}");
    }
}

/// Reports events and sends what it is told to, until the test is gone.
fn serve(mut bus: Bus<String, (u64, Bytes)>) {
    let (sender, orders) = mpsc::channel();
    thread::spawn(move || std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    let (mut names, mut sent, mut received) = (HashMap::new(), HashMap::new(), HashMap::new());
    let start = Instant::now();
    while start.elapsed() < LIFETIME {
        while let Some(event) = bus.try_next() {
            match event {
                Event::State { from, state } => {
                    println!("state {state}");
                    names.insert(from, state);
                }
                Event::Gone { from } => {
                    println!("gone {}", names.remove(&from).unwrap_or_default());
                    sent.remove(&from);
                    received.remove(&from);
                }
                Event::Message { from, message, .. } => {
                    let number = received.entry(from).or_default();
                    assert!(message == numbered(number), "a message is missing or damaged");
                    println!("message {number}");
                }
                Event::Drained => {}
            }
        }
        match orders.recv_timeout(Duration::from_millis(20)) {
            Ok(order) => {
                let (name, count) = order.split_once(' ').unwrap();
                let (&to, _) = names.iter().find(|(_, known)| *known == name).unwrap();
                for _ in 0..count.parse().unwrap() {
                    bus.send(to, 0, &numbered(sent.entry(to).or_default())).unwrap();
                }
            }
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Err(mpsc::RecvTimeoutError::Disconnected) => return,
        }
    }
}

fn numbered(last: &mut u64) -> (u64, Bytes) {
    *last += 1;
    (*last, vec![*last as u8; MESSAGE_BYTES as usize].into())
}

pub const MESSAGE_BYTES: u64 = 1000;

const LIFETIME: Duration = Duration::from_secs(120);

const NAME: &str = "THRONG_TEST_NAME";
const INTERFACE: &str = "THRONG_TEST_INTERFACE";
const PEERS: &str = "THRONG_TEST_PEERS";
