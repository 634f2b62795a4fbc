//! Polled feeds, and lines over TCP.

use std::io::Write;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use serde_json::json;
use throng_model::time::now;

use super::web::Web;
use super::{PATIENT, RULES, entry_when, exported, kill, says, subjects};
use crate::deployment::{Deployment, each, eventually};

/// A `FeedMessage` whose vehicles stand a metre apart, each with its age in seconds at `at`.
fn feed(at: i64, ages: &[i64]) -> Vec<u8> {
    let part = |tag: u8, bytes: &[u8]| [&[tag << 3 | 2, bytes.len() as u8], bytes].concat();
    let entity = |(age, number): (&i64, u8)| {
        let (lat, seconds) = (-22.9 + f32::from(number) * 1e-5, at / 1_000 - age);
        let position = [&[0x0d][..], &lat.to_le_bytes(), &[0x15], &(-43.2_f32).to_le_bytes()].concat();
        let time = Vec::from_iter((0..5).map(|place| (seconds >> (7 * place)) as u8 & 0x7f | u8::from(place < 4) << 7));
        let vehicle = [part(2, &position), vec![5 << 3], time, part(8, &part(1, format!("bus{number}").as_bytes()))];
        part(2, &[part(1, b"1"), part(4, &vehicle.concat())].concat())
    };
    [part(1, &part(1, b"2.0"))].into_iter().chain(ages.iter().zip(0..).map(entity)).flatten().collect()
}

#[test]
#[ignore = "it waits a minute for its fixes' time; .ci/connectors runs it"]
fn a_feed_whose_fixes_are_a_minute_old_yields_clusters_on_default_settings() {
    let web = Web::start(0, |_| feed(now(), &[[60; 25].as_slice(), &[600; 25]].concat()).into_response());
    let settings = format!("[sources.buses]\nurl = '{}/vehicles.pb'", web.url);
    let deployment = Deployment::up("", &[("throng.toml", &settings)]);
    let on_time = || deployment.start("export MNLocationReport --on-time").finish();
    let (watch, first) = (deployment.watch("ClusterList"), eventually(|| on_time().into_iter().next()));
    let clusters = watch.event();
    assert_eq!(clusters["at"], first["at"].as_i64().unwrap() + 1_000);
    assert_eq!(each(&clusters["event"], "clusters", "neighbors"), [24]);

    deployment.status_when(|status| {
        each(status, "gateways", "name") == ["gateway-1"] && each(status, "sources", "late_share") == [0.5]
    });
    deployment.await_status_line("50.0%");
}

#[test]
fn a_fix_that_stays_in_a_feed_counts_once_through_an_outage_and_a_restart() {
    let (start, is_down) = (now(), Arc::new(AtomicBool::new(false)));
    let (elsewhere, down) = (Web::start(0, |_| StatusCode::OK.into_response()), is_down.clone());
    let stranger = elsewhere.url.clone();
    let web = Web::start(0, move |request| match request.uri.path() {
        "/old" if down.load(Relaxed) => Redirect::temporary(&stranger).into_response(),
        "/old" => Redirect::temporary("/new").into_response(),
        _ => feed(start, &[0, 0, 3_600]).into_response(),
    });
    let settings = format!(
        "{PATIENT}\n[sources.buses]\nurl = '{}/old?key=secret'\nevery = '1s'\nheaders_file.X-Key = 'key'",
        web.url
    );
    let deployment = Deployment::up("", &[("throng.toml", &settings), RULES, ("key", "secret\n")]);
    let source = entry_when(&deployment, "sources", "buses", |source| source["repeats"].as_u64() >= Some(6));
    assert_eq!(json!([source["on_time"], source["late"], source["from"]]), json!([2, 1, web.url]));
    assert!(web.requests().iter().all(|request| request.headers["x-key"] == "secret"));

    is_down.store(true, Relaxed);
    let source = entry_when(&deployment, "sources", "buses", |source| says(&source["fault"], "answered 307"));
    assert!(source["connected"] == false && elsewhere.requests().is_empty());
    kill(&deployment, "sources", "buses", || is_down.store(false, Relaxed));
    let source = entry_when(&deployment, "sources", "buses", |source| source["repeats"].as_u64() >= Some(3));
    assert_eq!(json!([source["on_time"], source["late"], source["fault"]]), json!([0, 0, null]));
    assert_eq!(subjects(&exported(&deployment)), ["bus0", "bus1", "bus2"]);
    assert!(
        !deployment["up"].notes().concat().contains("secret") && !deployment.status().to_string().contains("secret")
    );
}

#[test]
fn sentences_over_tcp_are_read_however_they_are_cut_and_bad_ones_are_counted() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let settings = format!(
        "networks = ['seen']\nsources.harbour = {{ url = 'tcp://{}', lateness = '5s', id = 'pilot' }}",
        server.local_addr().unwrap()
    );
    let deployment = Deployment::up("", &[("throng.toml", &settings), RULES]);
    let watch = deployment.watch("Seen");
    server.set_nonblocking(true).unwrap();
    let accept = || eventually(|| server.accept().ok()).0;
    let ship = "!AIVDM,1,1,,A,13u?etPv2;0n:dDPwUM1U1Cb069D,0*24\r\n";
    let mut stream = accept();
    stream.set_nodelay(true).unwrap();
    ship.bytes().for_each(|byte| stream.write_all(&[byte]).unwrap());
    let noise = [b"\xff\xfe\n", ship.replace("*24", "*25").as_bytes(), &[b'x'; 100_000], b"\n!AIVDM,1"].concat();
    stream.write_all(&noise).unwrap();
    drop(stream);
    assert_eq!(watch.event()["event"]["id"], "265547250");

    let mut stream = accept();
    let time = jiff::Timestamp::now().strftime("%H%M%S.%3f,A,4807.038,N,01131.000,E,022.4,084.4,%d%m%y");
    write!(stream, "$GPRMC,{time},003.1,W\r").unwrap();
    assert_eq!(watch.event()["event"]["id"], "pilot");
    let source = entry_when(&deployment, "sources", "harbour", |source| source["on_time"] == 2);
    assert_eq!(json!([source["unreadable"], source["connected"]]), json!([4, true]));
    deployment.await_status_line("the connection ended within a line");
}
