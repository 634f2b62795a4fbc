//! A reference table that changes, and a sink, while members die.

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use throng_client::{Client, Gateway, LocationReport, Timestamp, Verdict};
use throng_model::time::now;
use throng_store::{Database, Query};

use crate::deployment::{Deployment, each, eventually, signal};

const SETTINGS: &str = "networks = ['limits']
    tables.limits.refresh = '200ms'
    sinks.seen = { stream = 'Limited', file = 'data/seen.db' }";

const RULE: &str = "insert into Limited select r.id as id, l.top as top
    from MNLocationReport as r, limits as l where r.route = l.route";

/// A version of it takes many samples on the bus.
fn limits(top: u32) -> String {
    let rows = (0..10_000).map(|route| format!("{route:06},{top},the name of route {route}\n"));
    ["route,top,name\n".to_owned()].into_iter().chain(rows).collect()
}

#[test]
fn a_table_is_refreshed_and_a_stream_is_stored_once_through_restarts() {
    let files = [("throng.toml", SETTINGS), ("networks/limits/Limited.epl", RULE), ("tables/limits.csv", &limits(1))];
    let deployment = Deployment::up("--gateways 2 --nodes 2", &files);
    let (watch, status) = (deployment.watch("Limited"), deployment.status());
    let text = |field| each(&status, "gateways", field)[1].as_str().unwrap();
    let gateway = Gateway::new(text("address").parse().unwrap(), text("fingerprint").parse().unwrap());
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let client = runtime.block_on(Client::builder("phone").gateway(gateway).connect()).unwrap();
    let top_for = |id: &str| {
        let report = LocationReport::new(id, Timestamp::from_millis(now()), 10.0, 20.0).route("009999");
        assert_eq!(runtime.block_on(async { client.send(report).await.unwrap().await.unwrap() }), Verdict::OnTime);
        let event = watch.event()["event"].take();
        assert_eq!(event["id"], id);
        event["top"].clone()
    };
    let replace = |text: &str| {
        let (draft, file) = (deployment.repo.path().join("draft"), deployment.repo.path().join("tables/limits.csv"));
        std::fs::write(&draft, text).and_then(|()| std::fs::rename(&draft, file)).unwrap();
    };
    let table_when = |holds: fn(&Value) -> bool| deployment.status_when(|status| holds(&status["tables"][0]));
    assert_eq!(top_for("a"), 1);

    replace(&limits(2));
    let status = table_when(|table| table["versions"] == 2);
    assert_eq!(each(&status, "tables", "rows"), [10_000]);
    assert_eq!(top_for("b"), 2);

    // The members that start again must need neither the file nor its columns.
    replace("road,top\n1,3\n");
    let status = table_when(|table| table["fault"].as_str().is_some_and(|fault| fault.contains("no column `route`")));
    let killed = [&status["nodes"][0]["pid"], &status["sinks"][0]["pid"]];
    killed.iter().for_each(|pid| signal(pid, Signal::SIGKILL).unwrap());
    assert_eq!(top_for("c"), 2);

    let status = deployment.status_when(|status| {
        let mut sinks = status["sinks"].as_array().unwrap().iter().filter(|sink| sink["pid"] != *killed[1]);
        sinks.any(|sink| sink["stored"].as_u64().unwrap() > 0 && sink["waiting"] == 0 && sink["gaps"] == 0)
    });
    assert_eq!(each(&status, "tables", "versions"), [2]);
    let database = Database::Sqlite(deployment.repo.path().join("data/seen.db"));
    let stored = eventually(|| {
        let mut sheet = database.read(Query::Sql("select id || top from seen")).unwrap();
        let schema = sheet.infer("");
        Some(sheet.conform(&schema).unwrap().0).filter(|rows| rows.len() >= 3)
    });
    assert_eq!(json!(stored), json!(["a1", "b2", "c2"].map(|text| json!({"Row": [{"Text": text}]}))));

    replace(&limits(3));
    let status = table_when(|table| table["versions"] == 3 && table["fault"].is_null());
    let reader = &status["tables"][0]["gateway"];
    let mut gateways = status["gateways"].as_array().unwrap().iter();
    signal(&gateways.find(|gateway| gateway["name"] == *reader).unwrap()["pid"], Signal::SIGKILL).unwrap();
    deployment.status_when(|status| {
        let table = &status["tables"][0];
        table["gateway"] != *reader && table["versions"] == 1 && table["rows"] == 10_000
    });
}
