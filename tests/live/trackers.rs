//! Tracker apps, as their HTTP requests, against a real gateway.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::json;
use throng_link::Identity;
use throng_model::time::now;

use crate::deployment::{Deployment, PATIENCE, eventually, member};

const FIX: &str = "lat=10&lon=20";

/// Gives the address for trackers too.
fn start(settings: &str, files: &[(&str, &str)]) -> (Deployment, String) {
    let settings = format!("[trackers]\nlisten = \"127.0.0.1:0\"\n{settings}");
    let mut deployment = Deployment::new(&[files, &[("throng.toml", settings.as_str())]].concat()).launched_by(|_| {
        let mut command = std::process::Command::new(crate::deployment::THRONG);
        command.env("THRONG_LOG", "debug");
        command
    });
    deployment.add("balancer-1 node-1 gateway-1");
    let url = member(&deployment.status(), "gateway-1")["trackers"].as_str().unwrap().to_owned();
    let scheme = if settings.contains("tls = true") { "https://" } else { "http://" };
    (deployment, url.strip_prefix(scheme).unwrap().to_owned())
}

fn post(target: &str, headers: &str, body: &str) -> String {
    let length = body.len();
    format!("POST {target} HTTP/1.1\r\nHost: t\r\nConnection: close\r\n{headers}Content-Length: {length}\r\n\r\n{body}")
}

fn connect(address: &str) -> TcpStream {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

fn exchange(mut stream: impl Read + Write, request: &str) -> std::io::Result<String> {
    let mut answer = String::new();
    stream.write_all(request.as_bytes())?;
    stream.read_to_string(&mut answer).map(|_| answer)
}

#[track_caller]
fn expect(address: &str, request: &str, status: u16) -> String {
    let answer = exchange(connect(address), request).unwrap();
    assert!(answer.split(' ').nth(1) == Some(&status.to_string()) && !answer.contains("throng1_"), "{answer}");
    answer
}

fn await_counts(deployment: &Deployment, counts: &[(&str, u64)]) {
    deployment.status_when(|status| counts.iter().all(|(name, count)| member(status, "gateway-1")[name] == *count));
}

#[test]
fn each_form_is_stored_once_and_only_with_its_own_token() {
    let (mut deployment, address) = start("[link]\nauth = \"tokens\"", &[]);
    let issue = |holder: &str| deployment.start(&format!("token issue {holder}")).output().trim().to_owned();
    let [van, bus, lost, probe] = ["van", "bus", "lost --covers van", "lost"].map(issue);
    let wrong = throng_link::TokenKey([7; 32]).issue(&throng_link::Token::new(&van).claims().unwrap()).unwrap();
    let at = now() / 1_000 - 60;
    let forms = |token: &str| {
        let traccar = json!({"device_id": "van", "location": {
            "timestamp": jiff::Timestamp::from_second(at + 2).unwrap().to_string(),
            "coords": {"latitude": 10, "longitude": 20, "speed": 3},
        }});
        let login = BASE64_STANDARD.encode(format!("van:{token}"));
        let owntracks = json!({"_type": "location", "tst": at + 3, "lat": 10, "lon": 20, "vel": 36});
        [
            format!("GET /?id=van&{FIX}&timestamp={at}&speed=0&token={token} HTTP/1.0\r\n\r\n"),
            post("/", &format!("Authorization: Bearer {token}\r\n"), &format!("id=van&{FIX}&timestamp={}", at + 1)),
            post(&format!("/{token}"), "", &traccar.to_string()),
            post(
                "/",
                &format!("Authorization: Basic {login}\r\nX-Limit-U: van\r\nX-Limit-D: phone\r\n"),
                &owntracks.to_string(),
            ),
        ]
    };
    let empty = post(&format!("/{probe}"), "", "");
    expect(&address, &empty, 200);
    deployment.start("token revoke --holder lost").output();
    let mut unusable = 1;
    eventually(|| {
        let is_revoked = exchange(connect(&address), &empty).unwrap().contains("revoked");
        unusable += u64::from(!is_revoked);
        is_revoked.then_some(())
    });
    for (token, status) in [("", 401), (wrong.reveal(), 401), (&lost, 401), (&bus, 403)] {
        forms(token).iter().for_each(|request| drop(expect(&address, request, status)));
    }
    await_counts(&deployment, &[("unauthorized", 17), ("malformed_frames", unusable), ("late", 0)]);

    for _ in 0..2 {
        let answers = forms(&van).map(|request| expect(&address, &request, 200));
        assert!(answers.iter().all(|answer| answer.contains("throng-verdict: late")) && answers[3].ends_with("\n[]"));
    }
    let notes = deployment["gateway-1"].notes().concat();
    assert!(notes.contains("revoked") && !notes.contains("throng1_"), "{notes}");
    deployment.kill("gateway-1");
    let stored = deployment.start("export MNLocationReport").finish();
    let mut stored = Vec::from_iter(stored.iter().map(|line| &line["event"]));
    stored.sort_by_key(|event| event["ts"].as_i64());
    let stored = Vec::from_iter(stored.iter().map(|event| json!([event["id"], event["ts"], event["speed"]])));
    let expected = [Some(0.0), None, Some(3.0), Some(10.0)].into_iter().zip(at..);
    assert_eq!(stored, Vec::from_iter(expected.map(|(speed, at)| json!(["van", at * 1_000, speed]))));
}

#[test]
fn a_sender_over_its_rate_is_sent_away_and_others_are_not() {
    let (deployment, address) = start("[link]\nauth = \"tokens\"\nmax_rate = 1", &[]);
    let tokens = deployment.start("token issue greedy modest").output();
    let [greedy, modest] = [0, 1].map(|place| format!("/{}", tokens.lines().nth(place).unwrap()));
    let location =
        |number: i64| json!({"timestamp": 1_700_000_000 + number, "coords": {"latitude": 10, "longitude": 20}});
    expect(&address, &post(&greedy, "", &json!({"location": Vec::from_iter((0..200).map(location))}).to_string()), 200);
    assert!(expect(&address, &post(&greedy, "", FIX), 503).contains("over its rate"));
    expect(&address, &post(&modest, "", FIX), 200);
}

#[test]
fn bad_and_slow_requests_are_counted_and_harm_no_other_client() {
    let (deployment, address) = start("", &[]);
    let stalled = ["POST /?id=a HTTP/1.1\r\nHo", "POST /?id=a HTTP/1.1\r\nContent-Length: 9\r\n\r\nlat"].map(|start| {
        let mut stream = connect(&address);
        stream.write_all(start.as_bytes()).unwrap();
        stream
    });
    let long = "x".repeat(100_000);
    let cases = [
        ("\u{1}\u{2} nonsense\r\n\r\n".to_owned(), 400),
        (post("/", "", "{\"location\":"), 400),
        (post("/a/b", "", ""), 404),
        ("DELETE / HTTP/1.1\r\n\r\n".to_owned(), 405),
        (post("/?id=a", "", &long), 413),
        (format!("POST /?id=a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n186a0\r\n{long}\r\n0\r\n\r\n"), 413),
        (post(&format!("/?id={}", &long[..9_000]), "", ""), 414),
        (post("/", &format!("Padding: {long}\r\n"), ""), 431),
        (post("/?id=a&lat=north&lon=20", "", ""), 200),
    ];
    for (number, (request, status)) in cases.iter().enumerate() {
        expect(&address, request, *status);
        let good = post(&format!("/?id=good-{number}&{FIX}&timestamp={}", now() + 3_000), "", "");
        assert!(expect(&address, &good, 200).ends_with("on time\n"));
    }
    assert!(expect(&address, &post("/?id=a&lat=95&lon=20", "", ""), 200).contains("off the globe"));
    let [head, body] = stalled.map(|stream| exchange(stream, "").unwrap());
    assert!(head.is_empty() && body.starts_with("HTTP/1.1 503"), "{head} {body}");
    await_counts(&deployment, &[("on_time", 9), ("refused", 1), ("malformed_frames", 10), ("refused_connections", 1)]);
}

#[test]
#[expect(deprecated, reason = "ring has no post-quantum key exchange, and nor has the gateway")]
fn https_shows_a_new_certificate_without_a_restart() {
    let [old, new] = [(); 2].map(|()| Identity::generate().unwrap().to_pem());
    let (deployment, address) = start("tls = true\n[link]\ncertificate = \"own.pem\"", &[("own.pem", &old)]);
    let request = post(&format!("/?id=van&{FIX}"), "", "");
    let is_served = |trusted: &str| {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(trusted.as_bytes()).unwrap()).unwrap();
        let config = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config =
            config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth();
        let session = ClientConnection::new(Arc::new(config), "throng-gateway".try_into().unwrap()).unwrap();
        exchange(StreamOwned::new(session, connect(&address)), &request).is_ok_and(|answer| answer.contains("200 OK"))
    };
    assert!(is_served(&old) && !is_served(&new));
    assert!(!exchange(connect(&address), &request).is_ok_and(|answer| answer.contains("200 OK")));
    deployment.write("own.pem", &new);
    eventually(|| is_served(&new).then_some(()));
    assert!(!is_served(&old));
}
