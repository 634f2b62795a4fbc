//! Webhooks and files.

use std::fs;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use throng_client::{LocationReport, Timestamp, Verdict};
use throng_model::time::now;

use super::web::{Request, Web};
use super::{RULES, entry_when, free_port, kill, once_each, says, subjects};
use crate::deployment::{Deployment, eventually};
use crate::phone::Phone;

fn picky(request: &Request) -> Response {
    let is_bad = String::from_utf8_lossy(&request.body).contains("wrong");
    (if is_bad { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::NO_CONTENT }).into_response()
}

fn bodies(web: &Web) -> Vec<Value> {
    web.requests().iter().map(|request| serde_json::from_slice(&request.body).unwrap()).collect()
}

fn lines(deployment: &Deployment) -> Vec<Value> {
    let text = fs::read_to_string(deployment.path("data/seen.jsonl")).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_webhook_that_is_down_holds_up_nothing_and_loses_nothing_though_the_sink_is_killed() {
    let settings = |port| {
        format!(
            "networks = ['seen']\nlink.lateness = '1s'\nstorage.checkpoint_every = '1s'
             sinks.copy = {{ stream = 'Seen', file = 'data/seen.jsonl' }}
             sinks.unset = {{ stream = 'Seen', database = 'd' }}\ndatabases.d.url_env = 'THE_URL_THAT_NOBODY_SET'
             [sinks.hook]\nstream = 'Seen'\nurl = 'http://127.0.0.1:{port}/secret'\nheaders_file.Authorization = 'token'"
        )
    };
    let port = free_port();
    let deployment = Deployment::up("", &[("throng.toml", &settings(port)), RULES, ("token", "Bearer secret\n")]);
    let (watch, phone) = (deployment.watch("Seen"), Phone::new(&deployment, "gateway-1"));
    let send = |id: &str| {
        assert_eq!(phone.send(LocationReport::new(id, Timestamp::from_millis(now()), 1.0, 2.0)), Verdict::OnTime);
        watch.event()["at"].as_i64().unwrap()
    };
    let [.., last] = ["a", "wrong", "b\r\nX: y"].map(send);
    entry_when(&deployment, "sinks", "hook", |sink| sink["waiting"] == 3 && says(&sink["fault"], "refused"));

    // From then on only the spool has them.
    deployment.status_when(|status| status["checkpoint"].as_i64() > Some(last + 3_000));
    kill(&deployment, "sinks", "hook", || {});
    send("c");
    entry_when(&deployment, "sinks", "hook", |sink| sink["waiting"] == 4 && sink["gaps"] == 0);
    entry_when(&deployment, "sinks", "unset", |sink| sink["waiting"] == 4 && says(&sink["fault"], "is not set"));
    let busy = Web::start(port, |_| (StatusCode::SERVICE_UNAVAILABLE, [("retry-after", "600")]).into_response());
    entry_when(&deployment, "sinks", "hook", |sink| says(&sink["fault"], "503"));

    let web = Web::start(0, picky);
    deployment.write("throng.toml", &settings(web.url.rsplit(':').next().unwrap().parse().unwrap()));
    let sink = entry_when(&deployment, "sinks", "hook", |sink| sink["waiting"] == 0);
    assert_eq!(json!([sink["stored"], sink["refused"], sink["fault"], busy.requests().len()]), json!([3, 1, null, 1]));
    assert_eq!(bodies(&web), eventually(|| Some(lines(&deployment)).filter(|lines| lines.len() >= 4)));
    assert_eq!(subjects(&once_each(bodies(&web))), ["a", "b\r\nX: y", "c", "wrong"]);
    for (request, body) in web.requests().iter().zip(bodies(&web)) {
        assert_eq!(request.headers["idempotency-key"], body["id"].as_str().unwrap());
        assert_eq!(
            (request.uri.path(), request.headers["authorization"].as_bytes()),
            ("/secret", &b"Bearer secret"[..])
        );
    }
    assert!(
        !deployment["up"].notes().concat().contains("secret") && !deployment.status().to_string().contains("secret")
    );
}

#[test]
fn a_replay_serves_webhooks_and_files_and_tells_of_what_was_refused() {
    let web = Web::start(0, picky);
    let settings = "networks = ['seen']
        sinks.copy = { stream = 'MNLocationReport', file = 'data/seen.jsonl' }
        sinks.hook = { stream = 'Seen', url_file = 'url', batch = 40 }";
    let rows = (0..100)
        .map(|n| format!("{},{},1,2\n", if n == 57 { "wrong".into() } else { n.to_string() }, 1_700_000_000 + n));
    let input = format!("id,ts,lat,lon\n{}", rows.collect::<String>());
    let deployment = Deployment::new(&[("throng.toml", settings), RULES, ("url", &web.url), ("in.csv", &input)]);
    let told = deployment.start("run --input in.csv --sinks").failure();
    assert!(told.contains("hook: stored 99 events; 1 were refused") && told.contains("answered 422"), "{told}");
    let mut taken = bodies(&web);
    taken.retain(|list| !list.to_string().contains("wrong"));
    let sizes = Vec::from_iter(taken.iter().map(|list| list.as_array().unwrap().len()));
    assert!(sizes.iter().sum::<usize>() == 99 && sizes.iter().all(|&size| size <= 40), "{sizes:?}");

    assert!(deployment.start("run --input in.csv --sinks").failure().contains("copy: stored 0 events; 100 were there"));
    let replay = |file| deployment.start(&format!("run --input {file}")).finish();
    assert_eq!((replay("data/seen.jsonl"), lines(&deployment).len()), (replay("in.csv"), 100));
}
