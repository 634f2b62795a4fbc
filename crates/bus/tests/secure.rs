//! DDS Security on loopback, with files from `docker/make-dds-security`. Each test has a domain of its own.

mod other;
mod visitor;

use std::collections::HashSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use other::Other;
use rustdds::{DomainParticipantBuilder, DomainParticipantSecurityConfigFiles};
use tempfile::TempDir;
use throng_bus::{Bus, Desk, Error, Event, Losses, Options};
use tokio::time::timeout;
use visitor::{ANSWERS, Note, PATIENCE, REQUESTS, Visitor};

type TestBus = Bus<String, String>;

struct Authority(TempDir);

impl Authority {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn issue(&self, name: &str, topics: &[&str]) -> PathBuf {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docker/make-dds-security");
        let folder = self.0.path().join(name);
        let output = Command::new(script).arg(self.0.path()).arg(&folder).args(topics).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        folder
    }

    /// Signs a folder's governance again, with every `from` changed to `to`.
    fn amend(&self, folder: &Path, from: &str, to: &str) {
        let script = format!(
            "openssl smime -verify -noverify -text -in $0/governance.p7s -out draft && sed 's/{from}/{to}/' draft |
             openssl smime -sign -text -signer cert.pem -inkey key.pem -out $0/governance.p7s"
        );
        let output = Command::new("sh").args(["-c", &script]).arg(folder).current_dir(&self.0).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}

fn options(domain: u16, security: Option<&Path>) -> Options {
    let (deployment, security) = ("test".into(), security.map(Into::into));
    Options { domain, deployment, interface: Ipv4Addr::LOCALHOST, peers: Vec::new(), security }
}

fn join(domain: u16, security: Option<&Path>, state: &str) -> TestBus {
    Bus::join(&options(domain, security), &state.to_owned()).unwrap()
}

fn visit(domain: u16, security: Option<&Path>) -> Visitor {
    let mut builder = DomainParticipantBuilder::new(domain);
    if let Some(folder) = security {
        builder =
            builder.builtin_security(DomainParticipantSecurityConfigFiles::with_ros_default_names(folder, "".into()));
    }
    Visitor::new(&options(domain, security), builder)
}

async fn next(bus: &mut TestBus) -> Event<String, String> {
    timeout(PATIENCE, bus.next()).await.expect("no event came")
}

/// Passes a state, a message, a request and an answer, each with its own word.
async fn converse(domain: u16, member: Option<&Path>, program: Option<&Path>) -> (TestBus, TestBus, Desk<Note, Note>) {
    let [state, message, request, answer] = WORDS;
    let (sender, mut receiver) = (join(domain, member, state), join(domain, member, ""));
    let mut desk = Desk::<Note, Note>::open(&options(domain, member), REQUESTS, ANSWERS).unwrap();
    let visitor = visit(domain, program);
    assert!(matches!(next(&mut receiver).await, Event::State { state: got, .. } if got == state));
    visitor.meet().await;
    // The longer ones go in fragments.
    for times in [1, 2, 3, 4, 3000] {
        sender.send(receiver.address(), 0, &message.repeat(times)).unwrap();
        assert!(
            matches!(next(&mut receiver).await, Event::Message { message: got, .. } if got == message.repeat(times))
        );
        visitor.ask((1, request.repeat(times)));
        visitor.flush();
        assert_eq!(timeout(PATIENCE, desk.next()).await.unwrap(), (1, request.repeat(times)));
        desk.answer((2, answer.repeat(times)));
        assert_eq!(visitor.answer().await, (2, answer.repeat(times)));
    }
    (sender, receiver, desk)
}

const WORDS: [&str; 4] = ["a private state", "a private message", "a private request", "a private answer"];

#[tokio::test]
async fn members_talk_and_outsiders_neither_hear_nor_are_heard() {
    const DOMAIN: u16 = 121;
    let (authority, other) = (Authority::new(), Authority::new());
    let member = authority.issue("member", &[]);
    let program = authority.issue("program", &["throng/*/requests", "throng/*/answers"]);
    // Its name, and its authority's, are the same as the member's.
    let namesake = other.issue("member", &[]);
    let outsiders = [None, Some(&*namesake)];
    let mut buses = outsiders.map(|folder| join(DOMAIN, folder, "outsider"));
    let visitors = outsiders.map(|folder| visit(DOMAIN, folder));

    let (mut sender, mut receiver, mut desk) = converse(DOMAIN, Some(&member), Some(&program)).await;
    assert!(matches!(next(&mut sender).await, Event::State { from, .. } if from == receiver.address()));
    visitors.iter().for_each(|visitor| visitor.ask((0, "outsider".into())));
    desk.answer((0, "member".into()));
    let heard = async {
        tokio::select! {
            _ = desk.next() => "a request",
            _ = visitors[0].answer() => "an answer, without files",
            _ = visitors[1].answer() => "an answer, from another authority",
        }
    };
    assert_eq!(timeout(Duration::from_secs(3), heard).await.ok(), None);
    assert_eq!(desk.losses(), Losses::default());
    for bus in buses.iter_mut().chain([&mut sender, &mut receiver]) {
        assert!(bus.try_next().is_none());
    }
}

/// Those past the twelfth meet only through the bus's introductions, as hosts in a list of peers do.
#[tokio::test]
async fn introduced_participants_meet() {
    const DOMAIN: u16 = 122;
    let first_port = 7400 + 250 * DOMAIN + 10;
    let _low_ids: Vec<_> =
        (0..24).map(|n| std::net::UdpSocket::bind((Ipv4Addr::LOCALHOST, first_port + n)).unwrap()).collect();
    let authority = Authority::new();
    let member = authority.issue("member", &[]);
    let mut buses = [(); 3].map(|()| join(DOMAIN, Some(&member), ""));
    for bus in &mut buses {
        let mut peers = HashSet::new();
        while peers.len() < 2 {
            if let Event::State { from, .. } = next(bus).await {
                peers.insert(from);
            }
        }
    }
}

#[tokio::test]
async fn a_member_that_was_stopped_authenticates_again() {
    const DOMAIN: u16 = 126;
    if let Some(folder) = Other::part() {
        let mut bus = join(DOMAIN, Some(folder.as_ref()), "");
        loop {
            if let Event::Message { message, .. } = next(&mut bus).await {
                bus.announce(&message);
            }
        }
    }
    let authority = Authority::new();
    let member = authority.issue("member", &[]);
    let mut bus = join(DOMAIN, Some(&member), "");
    let other = Other::start("a_member_that_was_stopped", member.to_str().unwrap());
    next(&mut bus).await;
    other.signal("STOP");
    assert!(matches!(next(&mut bus).await, Event::Gone { .. }));
    other.signal("CONT");
    loop {
        match next(&mut bus).await {
            Event::State { state, .. } if state == "again" => break,
            Event::State { from, .. } => bus.send(from, 0, &"again".into()).unwrap(),
            _ => {}
        }
    }
}

#[tokio::test]
#[ignore = "needs tcpdump, and the right to capture"]
async fn nothing_is_in_the_clear() {
    let authority = Authority::new();
    let member = authority.issue("member", &[]);
    for (domain, security) in [(123, None), (124, Some(&*member))] {
        let (first, file) = (7400 + 250 * domain, authority.0.path().join("capture"));
        let mut tcpdump = Command::new("tcpdump")
            .args(["-i", "lo", "--immediate-mode", "-B", "65536", "-U", "-w", "-"])
            .arg(format!("udp dst portrange {first}-{}", first + 249))
            .stdout(fs::File::create(&file).unwrap())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut log = BufReader::new(tcpdump.stderr.take().unwrap()).lines();
        assert!(log.any(|line| line.unwrap().contains("listening on")));
        drop(converse(domain, security, security).await);
        // The long message, request and answer.
        visitor::until(|| fs::metadata(&file).unwrap().len() > 150_000).await;
        tokio::time::sleep(Duration::from_millis(200)).await;
        tcpdump.kill().and_then(|()| tcpdump.wait()).unwrap();
        let capture = fs::read(&file).unwrap();
        for word in WORDS.into_iter().chain(["/beacons"]) {
            assert_eq!(capture.windows(word.len()).any(|bytes| bytes == word.as_bytes()), security.is_none(), "{word}");
        }
    }
}

#[test]
fn each_missing_or_wrong_file_is_named() {
    let (authority, other) = (Authority::new(), Authority::new());
    let (member, stranger) = (authority.issue("member", &[]), other.issue("member", &[]));
    let refusal = |folder: &Path| match TestBus::join(&options(125, Some(folder)), &String::new()).err() {
        Some(Error::SecurityFile { file, cause }) => {
            format!("{}: {cause}", file.strip_prefix(folder).unwrap().display())
        }
        other => panic!("expected a file to be refused, not {other:?}"),
    };
    for name in fs::read_dir(&member).unwrap().map(|entry| entry.unwrap().file_name()).collect::<Vec<_>>() {
        let (path, foreign) = (member.join(&name), fs::read(stranger.join(&name)).unwrap());
        let good = fs::read(&path).unwrap();
        for bad in [None, Some(&[][..]), Some(&good[..good.len() / 2]), Some(&[0xff; 100_000]), Some(&foreign)] {
            bad.map_or_else(|| fs::remove_file(&path), |bytes| fs::write(&path, bytes)).unwrap();
            let refusal = refusal(&member);
            assert!(refusal.contains(name.to_str().unwrap()), "{name:?} is not named in {refusal}");
        }
        fs::write(&path, good).unwrap();
    }

    let program = authority.issue("program", &["throng/*/requests", "throng/*/answers"]);
    assert!(refusal(&program).starts_with("permissions.p7s: "));
    authority.amend(&program, "<min>0", "<min>200");
    assert!(refusal(&program).contains("Domain rule not found"));
    authority.amend(&member, "participants>false", "participants>true");
    assert_eq!(refusal(&member), "governance.p7s: allow_unauthenticated_participants must be false");
}
