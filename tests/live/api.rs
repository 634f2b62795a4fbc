//! The HTTP API of a real console.

use std::io::Read;

use serde_json::{Value, json};
use throng_client::{Client, Interests, LocationReport, Timestamp};
use throng_model::time::now;

use crate::deployment::{Deployment, eventually, member};
use crate::http::Api;
use crate::phone::{Phone, gateway};
use crate::trial::await_checkpoint;

const SETTINGS: &str = "networks = ['pace']
    link.lateness = '1s'
    console.listen = '127.0.0.1:0'
    storage.checkpoint_every = '2s'
    ";

const RULES: &str = "
    insert into Moving select id, speed from MNLocationReport(speed > 0);
    insert into Fast select id, speed from Moving(speed > 50);";

fn start(settings: &str) -> (Deployment, Api) {
    let settings = SETTINGS.to_owned() + settings;
    let mut deployment = Deployment::new(&[("throng.toml", &settings), ("networks/pace/Pace.epl", RULES)]);
    deployment.spawn("console-1");
    deployment.add("balancer-1 gateway-1 node-1");
    let api = Api::of(&deployment);
    (deployment, api)
}

/// All at one time, which lies ahead so that a slow test makes none late.
fn send(api: &Api, speeds: std::ops::Range<i64>) -> Vec<Value> {
    let (ts, count) = (now() + 500, speeds.clone().count());
    let report =
        |speed| json!({"id": format!("n{speed}"), "ts": ts, "lat": 1, "lon": speed as f64 / 1e3, "speed": speed});
    assert_eq!(api.expect(200, "POST events", Value::from_iter(speeds.clone().map(report)))["on_time"], count);
    speeds.map(|speed| json!(speed as f64)).collect()
}

fn ids(found: Value) -> Vec<Value> {
    found["positions"].as_array().unwrap().iter().map(|report| report["id"].clone()).collect()
}

#[test]
fn events_go_in_once_and_streams_resume_with_no_gap_also_after_a_crash() {
    let (mut deployment, api) = start("");
    let (mut output, mut inner) = (api.follow("types=Fast"), api.follow("types=Mov*"));
    let first = send(&api, 49..57);
    assert_eq!(inner.take(8, "speed"), first);
    assert_eq!(output.take(2, "speed"), first[2..4]);
    // In the middle of a millisecond.
    let mut output = api.with("Last-Event-ID", &output.last_id).follow("types=Fast");
    assert_eq!(output.take(4, "speed"), first[4..]);
    assert_eq!(api.follow("types=Fast&recent=3").take(3, "speed"), first[5..]);

    assert_eq!(ids(api.get("positions?near=1,0.0532&radius=100m")), ["n53", "n54"]);
    assert_eq!(ids(api.get("positions?box=0.0545,0,-179,2")), ["n55", "n56"]);
    assert_eq!(ids(api.get("positions?search=N5&limit=2")), ["n50", "n51"]);
    assert_eq!(api.get("/page/map?box=0,0,0.0505,2&width=800&height=600")["in_view"], 2);
    let network = api.get("network");
    assert_eq!(
        (&network["agents"][0]["file"], &network["agents"][0]["nodes"]),
        (&json!("networks/pace/Pace.epl"), &json!(["node-1"]))
    );

    await_checkpoint(&deployment);
    let second = send(&api, 60..64);
    assert_eq!(output.take(1, "speed"), second[..1]);
    deployment.kill("console-1");
    let phone = Phone::new(&deployment, "gateway-1");
    phone.send(LocationReport::new("phone", Timestamp::from_millis(now()), 1.0, 1.0).speed(70.0));
    deployment.spawn("console-1");
    let api = Api::of(&deployment);
    let mut output = api.with("Last-Event-ID", &output.last_id).follow("types=Fast");
    let third = send(&api, 80..82);
    assert_eq!(output.take(6, "speed"), [&second[1..], &[json!(70.0)], &third].concat());
    assert_eq!(api.follow("types=Fast&after=1000.1.0").next().0, "gap");

    let mixed =
        r#"{"id":"once","lat":2,"lon":2} {"id":"old","lat":2,"lon":2,"ts":"2020-01-01 00:00"} {"lat":0,"lon":0} 7"#;
    let keyed = api.with("Idempotency-Key", "k");
    let verdicts =
        ["on time", "late", "refused: the report's position is exactly 0, 0", "refused: it is not an object"];
    (0..2).for_each(|_| assert_eq!(keyed.expect(200, "POST events", mixed)["verdicts"], json!(verdicts)));
    let stored = deployment.start("export MNLocationReport --senders").finish();
    let once: Vec<_> = stored.iter().filter(|line| line["event"]["id"] == "once").map(|line| &line["sender"]).collect();
    assert_eq!(once, ["local"]);
}

#[test]
fn a_stream_that_new_rules_lack_is_resumed_whole_or_with_a_gap() {
    let (_deployment, api) = start("");
    let (mut both, mut fast) = (api.follow("types=Fast,Moving"), api.follow("types=Fast"));
    let before = api.with("Last-Event-ID", &both.last_id);
    send(&api, 1..2);
    assert_eq!(both.take(1, "id"), ["n1"]);
    let rules = "insert into Fast select id, speed from MNLocationReport(speed > 50);";
    api.expect(200, "POST rules/deploy", json!({"files": {"networks/pace/Pace.epl": rules}}));
    send(&api, 60..61);
    assert_eq!([both.take(1, "id"), fast.take(1, "id")], [["n60"], ["n60"]]);
    api.expect(404, "GET events?types=Fast,Moving", "");
    assert_eq!(before.follow("types=Fast,Moving").take(2, "id"), ["n1", "n60"]);
    // No subscription has these names, and a slow test may have outlived the checkpoint.
    let (name, first) = before.follow("types=Fast,Mov*").next();
    assert!(name == "gap" || first["event"]["id"] == "n1", "{first}");
}

#[test]
fn a_draft_is_checked_tried_and_deployed_and_a_message_and_a_fence_take_effect() {
    let (deployment, api) = start("");
    let mut reports = api.follow("types=MNLocationReport");
    send(&api, 1..4);
    reports.take(3, "id");
    let square = json!({"type": "Polygon", "coordinates": [[[0.0015, 0], [1, 0], [1, 2], [0.0015, 2], [0.0015, 0]]]});
    let base = api.get("rules")["base"].clone();
    deployment.write("tables/fences.geojson", "");
    api.expect(204, "PUT fences/%3Cb%3E%2Feast", &square);
    api.expect(400, "PUT fences/line", json!({"type": "LineString", "coordinates": [[0, 0], [1, 1]]}));
    assert_eq!(api.get("fences")["features"][0]["properties"]["name"], "<b>/east");

    let rule = "// é\ninsert into Inside select r.id as id, f.name as fence\nfrom MNLocationReport as r unidirectional, fences as f \
        where contains(f.geometry, point(r.lat, r.lon));";
    let draft =
        |text: &str| json!({"files": {"networks/zones/Zones.epl": text}, "networks": ["pace", "zones"], "base": base});
    let broken = draft(&rule.replace("r.id", "r.idd"));
    let fault = &api.expect(200, "POST rules/check", &broken)["diagnostics"][0];
    assert_eq!(
        (&fault["file"], &fault["line"], &fault["column"]),
        (&json!("networks/zones/Zones.epl"), &json!(2), &json!(29))
    );
    assert_eq!(api.expect(422, "POST rules/deploy", &broken)["diagnostics"][0], *fault);
    api.expect(422, "POST rules/deploy", json!({"files": {"../x.epl": ""}}));
    let trial = api.expect(200, "POST rules/trial", draft(rule));
    assert_eq!((&trial["inputs"], &trial["counts"]), (&json!(3), &json!({"Fast": 0, "Inside": 2})), "{trial}");
    assert!(!deployment.path("networks/zones").exists());

    let mut all = api.follow("types=Fas*,MNLocationReport");
    let version = api.expect(200, "POST rules/deploy", draft(rule))["version"].clone();
    api.expect(409, "POST rules/deploy", draft(""));
    eventually(|| (api.get("network")["version"] == version).then_some(()));
    assert_eq!(api.get("rules")["is_deployed"], true);
    let mut inside = api.follow("types=Inside");
    send(&api, 60..61);
    assert_eq!(inside.take(1, "fence"), ["<b>/east"]);
    assert_eq!(all.take(2, "id"), ["n60", "n60"]);

    let entry = gateway(member(&deployment.status(), "gateway-1"));
    let phone = Phone::connect(Client::builder("phone").gateway(entry).listen(Interests::new().group("crew")));
    phone.send(LocationReport::new("phone", Timestamp::from_millis(now()), 5.0, 5.0));
    eventually(|| {
        (api.get("positions?search=phone")["total"] == 1 && api.get("positions/phone")["groups"] == json!(["crew"]))
            .then_some(())
    });
    assert_eq!(api.get("positions/phone")["gateway"], "gateway-1");
    api.expect(400, "POST messages", json!({"body": "to whom?"}));
    api.expect(202, "POST messages", json!({"body": "home", "group": "crew", "name": "m"}));
    assert_eq!(phone.hear_until("home"), "");
    eventually(|| (api.get("messages/m")["delivered"] == 1).then_some(()));

    assert_ne!(api.expect(200, "POST rules/rollback", "")["version"], version);
    eventually(|| (api.get("rules")["is_deployed"] == false).then_some(()));
    api.expect(204, "DELETE fences/%3Cb%3E%2Feast", "");
    assert_eq!(api.expect(200, "POST rules/check", "{}")["ok"], true);
    let actions =
        Vec::from_iter(api.get("audit")["changes"].as_array().unwrap().iter().map(|change| change["action"].clone()));
    assert_eq!(actions, ["fence.remove", "rules.rollback", "message.send", "rules.deploy", "fence.put"]);
}

#[test]
fn each_route_asks_for_its_right_and_no_other_site_or_token_passes() {
    let (deployment, api) = start("console.auth = 'tokens'\nlink.auth = 'tokens'");
    let issue = |arguments: &str| deployment.start(&format!("token issue {arguments}")).output();
    let (reading, for_gateways) = (issue("rui --api read"), issue("phone"));
    let (reader, changer) = (api.holding(&reading), api.holding(&issue("ana --api change")));
    eventually(|| (reader.ask("GET status", "").0 == 200).then_some(()));
    let description = api.get("openapi.json");
    let paths = description["paths"].as_object().unwrap().iter();
    let routes =
        paths.flat_map(|(path, methods)| methods.as_object().unwrap().keys().map(move |method| (method, path)));
    let own = ["/page/map", "/page/positions", "/page/session", "/page/backdrop"].map(|path| format!("GET {path}"));
    let routes: Vec<_> = routes
        .map(|(method, path)| format!("{} {}", method.to_uppercase(), path.replace(['{', '}'], "")))
        .chain(own)
        .collect();
    assert!(routes.len() > 20);
    for route in &routes {
        api.expect(401, route, "");
        api.holding(&for_gateways).expect(401, route, "");
        changer.with("Origin", "https://example.org").expect(403, route, "");
        let only_reads = route.starts_with("GET") && !route.ends_with("tokens") || route.contains("/queries");
        assert_eq!(reader.ask(route, "").0 == 403, !only_reads, "{route}");
    }
    let entry = gateway(member(&deployment.status(), "gateway-1"));
    let connect = |id: &str, token: &str| {
        crate::phone::wait(Client::builder(id).gateway(entry.clone()).token(token.trim()).connect())
    };
    assert!(connect("rui", &reading).is_err());
    let issued = changer.expect(201, "POST tokens", json!({"holder": "bus"}));
    assert!(connect("bus", issued["secret"].as_str().unwrap()).is_ok());

    let mut stream = reader.follow("types=Fast");
    send(&changer, 60..61);
    assert_eq!(stream.take(1, "id"), ["n60"]);
    assert_eq!(deployment.start("export MNLocationReport --senders").finish()[0]["sender"], "ana");
    let tokens = changer.get("tokens");
    let rui = tokens["tokens"].as_array().unwrap().iter().find(|token| token["api"] == "read").unwrap();
    changer.expect(204, &format!("DELETE tokens/{}", rui["token"].as_str().unwrap()), "");
    reader.expect(401, "GET status", "");
    assert_eq!(stream.next(), ("end".into(), json!({"error": "the token has been revoked"})));
    let audit = std::fs::read_to_string(deployment.path("data/audit.jsonl")).unwrap();
    assert!(audit.lines().count() == 2 && audit.matches(r#""user":"ana""#).count() == 2 && !audit.contains("throng1_"));
}

#[test]
fn up_starts_a_console_that_answers_only_to_this_host_and_explains_what_it_refuses() {
    let deployment = Deployment::new(&[("throng.toml", "console.listen = '127.0.0.1:0'")]);
    let up = deployment.start("up");
    let api = Api::at(up.line().split_once("console: ").unwrap().1);
    let mut page = String::new();
    api.ask("GET /", "").1.read_to_string(&mut page).unwrap();
    assert!(page.contains("<title>"), "{page}");
    assert_eq!(api.get("status")["nodes"][0]["name"], "node-1");
    let refusals = [
        (403, api.with("Host", "example.org"), "GET status", "only to localhost"),
        (403, api.with("Origin", "http://localhost:1"), "POST messages", "another site"),
        (404, api.clone(), "GET events?types=ClusterLst", "did you mean `ClusterList`?"),
        (400, api.clone(), "GET events?types=ClusterList&after=x", "not the id"),
        (400, api.clone(), "GET positions?radios=5", "unknown field `radios`"),
        (400, api.clone(), "GET positions?near=91,0", "LAT,LON"),
        (400, api.clone(), "POST rules/check", "the body: EOF"),
        (405, api.clone(), "PUT status", "Method Not Allowed"),
        (404, api.clone(), "GET /../Cargo.toml", "no such route"),
    ];
    for (status, api, request, cause) in refusals {
        let error = api.expect(status, request, "")["error"].clone();
        assert!(error.as_str().unwrap().contains(cause), "{request}: {error}");
    }
    let open = Deployment::new(&[("throng.toml", "[console]\nlisten = '0.0.0.0:0'\nauth = 'none'")]);
    assert!(open.start("console").failure().contains("needs tokens"));
}
