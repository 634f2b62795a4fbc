//! History and queries through a real console.

use serde_json::{Value, json};
use throng_model::time::now;

use crate::deployment::{Deployment, eventually};
use crate::http::{Api, Stream};

const SETTINGS: &str = "networks = ['pace']
    link.lateness = '1s'
    console.listen = '127.0.0.1:0'
    ";

const FAST: &str = "insert into Fast select id, lat, lon from MNLocationReport(speed > 50);";
const COUNT: &str = "insert into Count select count(*) as n from MNLocationReport;";

const LISTED: &str = "version = 1
    parameters.LIST = { type = 'text', default = '', meaning = 'A file' }
    tables.list.file = { from = 'LIST' }";

/// Of the imported reports: 2024-05-01 12:00 UTC.
const START: i64 = 1_714_564_800_000;

/// Thirty nodes walk east in a line, 11 m apart, and each reports every second for a minute.
fn walk(is_wanted: impl Fn(i64, i64) -> bool) -> String {
    let all = (0..60).flat_map(|second| (0..30).map(move |node| (second, node)));
    let row = |(second, node)| format!("w{node},{},10.{node:04},20.{second:04}\n", START + second * 1_000);
    "id,ts,lat,lon\n".to_owned() + &String::from_iter(all.filter(|&(second, node)| is_wanted(second, node)).map(row))
}

fn start(settings: &str) -> (Deployment, Api) {
    let settings = SETTINGS.to_owned() + settings;
    let files = [("throng.toml", &*settings), ("networks/pace/Pace.epl", FAST), ("all.csv", &walk(|_, _| true))];
    let mut deployment = Deployment::new(&files);
    deployment.start("import --input all.csv").output();
    deployment.spawn("console-1");
    deployment.add("balancer-1 gateway-1 node-1");
    let api = Api::of(&deployment);
    (deployment, api)
}

fn send(api: &Api, id: &str, count: usize) {
    let report = json!({"id": id, "ts": now() + 500, "lat": 1, "lon": 2, "speed": 60});
    assert_eq!(api.expect(200, "POST events", json!(vec![report; count]))["on_time"], count);
}

/// The results up to the first event of this name, and that event.
#[track_caller]
fn until(stream: &mut Stream, wanted: &str) -> (Vec<Value>, Value) {
    let mut results = Vec::new();
    loop {
        match stream.next() {
            (name, data) if name == wanted => return (results, data),
            (name, data) if name.is_empty() => results.push(data),
            (name, data) => assert!(["progress", "mode"].contains(&&*name), "{name}: {data}"),
        }
    }
}

#[track_caller]
fn answer(api: &Api, question: Value) -> Vec<Value> {
    let (results, end) = until(&mut api.query(question).1, "end");
    assert_eq!((&end["reason"], &end["results"]), (&json!("done"), &json!(results.len())), "{end}");
    results
}

#[test]
fn a_query_answers_as_run_does_and_the_past_can_be_read_and_forgotten() {
    let (deployment, api) = start("");
    deployment.write("part.csv", &walk(|second, node| (10..40).contains(&second) && node <= 20));
    let question = json!({"networks": ["clusters"], "set": {"CN": 5, "D": "40m"}, "from": "2024-05-01T12:00:10Z",
        "to": START + 40_000, "box": "19,9,21,10.00205"});
    let expected = deployment.start("run --input part.csv --use clusters --set CN=5 --set D=40m").finish();
    assert!(expected.len() >= 30);
    assert_eq!([answer(&api, question.clone()), answer(&api, question)], [&expected[..], &expected]);
    let near = json!({"rules": COUNT, "near": "10,20", "radius": 12, "to": START + 60_000});
    assert_eq!(answer(&api, near).last().unwrap()["event"]["n"], 3);

    let hybrid = "insert into Seen select (select count(*) from MNLocationReport#history(1 day) as b where b.id = a.id
        and b.ts < a.ts) as n from MNLocationReport as a;";
    let seen = answer(&api, json!({"rules": hybrid, "id": "w1", "from": START + 58_000}));
    assert_eq!(Vec::from_iter(seen.iter().map(|result| &result["event"]["n"])), [58, 59]);

    // A plan that is kept must not outlive a change of its rules or its table.
    let named = "insert into Fast select name from MNLocationReport as r unidirectional, names where r.id = names.id;";
    deployment.write("tables/names.csv", "id,name\nw1,Ana\n");
    let draft = json!({"files": {"networks/pace/Pace.epl": named}, "id": "w1", "to": START + 1});
    assert_eq!(answer(&api, draft.clone())[0]["event"]["name"], "Ana");
    deployment.write("tables/names.csv", "id,name\nw1,Rui\n");
    assert_eq!(answer(&api, draft)[0]["event"]["name"], "Rui");
    let idle = json!({"networks": ["idle"], "id": "w1", "to": START + 1});
    for number in [1, 2] {
        deployment.write("networks/idle/A.epl", &format!("insert into A select {number} as n from MNLocationReport;"));
        assert_eq!(answer(&api, idle.clone())[0]["event"]["n"], number);
    }

    let (results, end) = until(&mut api.query(json!({"rules": COUNT, "limit": 7})).1, "end");
    assert_eq!((results.len(), &end["reason"]), (7, &json!("limit")));
    let endless = "insert into A select id from MNLocationReport; insert into A select id from A;
        insert into B select id from A(id is null);";
    let (_, stopped) = until(&mut api.query(json!({"rules": endless, "to": START + 1})).1, "stopped");
    assert!(stopped["text"].as_str().unwrap().starts_with("A was stopped: "), "{stopped}");
    let fault = &api.expect(422, "POST queries", json!({"rules": FAST.replace("speed", "sped")}))["diagnostics"][0];
    assert_eq!((&fault["file"], &fault["column"]), (&json!("rules"), &json!(60)));
    for bad in [json!({"from": "soon"}), json!({"from": 2, "to": 1}), json!({"near": "1,2"}), json!({"timeout": 0})] {
        api.expect(400, "POST queries", bad);
    }

    let stock = &api.get("history")["types"][0];
    assert_eq!(
        (&stock["first"], &stock["last"], &stock["events"]),
        (&json!(START), &json!(START + 59_000), &json!(1_800))
    );
    let search =
        format!("history/events?types=MNLoc*&from={}&to={}&box=19,9,21,10.00205", START + 10_000, START + 40_000);
    let pages = std::iter::successors(Some(api.get(&format!("{search}&limit=100"))), |page| {
        page["next"].as_str().map(|next| api.get(&format!("{search}&limit=100&after={next}")))
    });
    let paged = Vec::from_iter(pages.flat_map(|page| page["events"].as_array().unwrap().clone()));
    assert_eq!(paged, deployment.start("run --input part.csv --emit MNLocationReport").finish());
    let track = api.get("history/nodes/w3?limit=5");
    let times =
        Vec::from_iter(track["points"].as_array().unwrap().iter().map(|point| point[0].as_i64().unwrap() - START));
    assert_eq!(
        (&track["total"], &track["every"], times),
        (&json!(60), &json!(16), vec![0, 16_000, 32_000, 48_000, 59_000])
    );

    // Those who have left the box since are not in it.
    let at = START + 30_500;
    assert_eq!(api.get(&format!("positions?at={at}&box=19,9,20.00295,11"))["total"], 0);
    assert_eq!(api.get(&format!("positions?at={at}&near=10,20.003&radius=12"))["total"], 2);
    assert_eq!(api.get(&format!("positions/w3?at={at}"))["report"]["ts"], START + 30_000);
    let map = |at| api.get(&format!("/page/map?box=0,0,30,30&width=800&height=600&at={at}"));
    for (at, lon) in [(at, 20.003), (at + 2_000, 20.0032), (at - 1_000, 20.0029)] {
        assert_eq!((&map(at)["total"], &map(at)["nodes"][0]["lon"]), (&json!(30), &json!(lon)));
    }

    let mut fast = api.follow("types=Fast");
    let before = api.with("Last-Event-ID", &fast.last_id);
    ["w3", "other"].iter().for_each(|id| send(&api, id, 1));
    assert_eq!(fast.take(2, "id").len(), 2);
    eventually(|| (map(now())["marks"].as_array().unwrap().len() == 2).then_some(()));
    assert_eq!(map(at)["total"], 30);
    assert_eq!(api.expect(200, "DELETE history/nodes/w3", "")["events"], 62);
    assert_eq!((&api.get("history/nodes/w3")["total"], &map(at)["total"]), (&json!(0), &json!(29)));
    api.expect(404, "GET positions/w3", "");
    assert_eq!(before.follow("types=Fast").take(1, "id"), ["other"]);
    assert_eq!(api.get("audit")["changes"][0]["action"], "node.forget");

    let files = std::fs::read_dir(deployment.path("data/history/imports")).unwrap().map(|file| file.unwrap().path());
    let packs = files.filter(|path| path.extension().is_some_and(|extension| extension == "pack"));
    packs.for_each(|pack| std::fs::remove_file(pack).unwrap());
    let (_, missing) = until(&mut api.query(json!({"rules": COUNT})).1, "missing");
    assert!(missing["text"].as_str().unwrap().contains(".pack"), "{missing}");
    assert_eq!(api.get("history/nodes/w4")["missing"], json!([missing["text"]]));
}

#[test]
fn a_query_goes_on_live_with_no_gap_until_it_is_cancelled_and_a_reader_runs_only_the_networks() {
    let (deployment, api) = start("console.auth = 'tokens'");
    let issue = |arguments: &str| api.holding(&deployment.start(&format!("token issue {arguments}")).output());
    let (reader, changer) = (issue("rui --api read"), issue("ana --api change"));
    eventually(|| (reader.ask("GET status", "").0 == 200).then_some(()));

    // Reports keep coming while it catches up, so that some lie on each side of the seam.
    let counts = |results: Vec<Value>| results.into_iter().map(|result| result["event"]["n"].as_u64().unwrap());
    send(&changer, "a", 5);
    let (id, mut stream) = changer.query(json!({"rules": COUNT, "follow": true, "from": START}));
    (0..20).for_each(|_| send(&changer, "a", 5));
    let (results, mode) = until(&mut stream, "mode");
    assert!(mode["mode"] == "push" && results.len() >= 1_800, "{mode}");
    send(&changer, "a", 5);
    let mut all = Vec::from_iter(counts(results));
    while all.len() < 1_910 {
        all.extend(counts(until(&mut stream, "progress").0));
    }
    assert_eq!(all, Vec::from_iter(1..=1_910));
    let listed = &reader.get("queries")[0];
    assert_eq!((&listed["id"], &listed["user"], &listed["mode"]), (&json!(id), &json!("ana"), &json!("push")));
    reader.expect(403, &format!("DELETE queries/{id}"), "");
    changer.expect(204, &format!("DELETE queries/{id}"), "");
    let (rest, end) = until(&mut stream, "end");
    assert_eq!((rest.len(), &end["reason"], &end["inputs"]), (0, &json!("cancelled"), &json!(1_910)));

    assert_eq!(answer(&reader, json!({"networks": ["pace"]})).len(), 110);
    reader.expect(403, "POST queries", json!({"rules": COUNT}));
    reader.expect(403, "POST queries", json!({"files": {"networks/pace/Pace.epl": COUNT}}));
    deployment.write("networks/listed/network.toml", LISTED);
    deployment.write("networks/listed/Known.epl", "insert into Known select id from list;");
    let listed = json!({"networks": ["listed"], "set": {"LIST": deployment.path("all.csv")}});
    assert!(reader.expect(422, "POST queries", listed).to_string().contains("the right to `change`"));

    let endless = json!({"follow": true, "from": now()});
    let brief = json!({"follow": true, "timeout": 50});
    assert_eq!(until(&mut reader.query(brief).1, "end").1["reason"], "timeout");
    eventually(|| (reader.get("queries") == json!([])).then_some(()));
    let mut seats = Vec::from_iter((0..16).map(|_| reader.query(endless.clone())));
    reader.expect(503, "POST queries", &endless);
    let (id, mut stream) = seats.pop().unwrap();
    changer.expect(204, &format!("DELETE queries/{id}"), "");
    assert_eq!(until(&mut stream, "end").1["error"], "ana cancelled it");
    assert_eq!(changer.get("audit")["changes"][0]["detail"], format!("{id} of rui"));
    drop(seats);
    eventually(|| (reader.get("queries") == json!([])).then_some(()));
}

#[cfg(target_os = "linux")]
#[test]
fn a_query_that_fills_the_console_is_ended_and_the_next_is_answered() {
    let (_deployment, api) = start("console.max_memory = '1MB'");
    let rules = "insert into Long select id || 'x' as text from MNLocationReport;
        insert into Never select max(text) as text from Long#length(5000) having count(*) < 0;"
        .replace("'x'", &format!("'{}'", "x".repeat(150_000)));
    let (_, end) = until(&mut api.query(json!({"rules": rules, "follow": true})).1, "end");
    assert!(end["reason"] == "failed" && end["error"].as_str().unwrap().contains("console.max_memory"), "{end}");
    assert_eq!(answer(&api, json!({"rules": COUNT})).len(), 1_800);
}
