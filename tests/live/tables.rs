//! A reference table that changes, and a sink, while members die.

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use throng_client::{LocationReport, Timestamp, Verdict};
use throng_model::time::now;
use throng_store::{Database, Query};

use crate::deployment::{Deployment, each, eventually, member, signal};
use crate::phone::Phone;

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
    let (watch, phone) = (deployment.watch("Limited"), Phone::new(&deployment, "gateway-2"));
    let top_for = |id: &str| {
        let report = LocationReport::new(id, Timestamp::from_millis(now()), 10.0, 20.0).route("009999");
        assert_eq!(phone.send(report), Verdict::OnTime);
        let event = watch.event()["event"].take();
        assert_eq!(event["id"], id);
        event["top"].clone()
    };
    let replace = |text: &str| deployment.write("tables/limits.csv", text);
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
    let database = Database::Sqlite(deployment.path("data/seen.db"));
    let stored = eventually(|| {
        let mut sheet = database.read(Query::Sql("select id || top from seen")).unwrap();
        let schema = sheet.infer("");
        Some(sheet.conform(&schema).unwrap().0).filter(|rows| rows.len() >= 3)
    });
    assert_eq!(json!(stored), json!(["a1", "b2", "c2"].map(|text| json!({"Row": [{"Text": text}]}))));

    replace(&limits(3));
    let status = table_when(|table| table["versions"] == 3 && table["fault"].is_null());
    let reader = status["tables"][0]["gateway"].as_str().unwrap();
    let killed = &member(&status, reader)["pid"];
    signal(killed, Signal::SIGKILL).unwrap();
    deployment.status_when(|status| {
        let (table, gateway) = (&status["tables"][0], member(status, reader));
        gateway["pid"] != *killed && gateway["open"] == true && table["gateway"] == reader && table["rows"] == 10_000
    });
    assert_eq!(top_for("d"), 3);

    // Another gateway takes the reading over.
    deployment.start(&format!("drain {reader}")).finish();
    replace(&limits(4));
    deployment.status_when(|status| status["tables"][0]["gateway"] != reader && status["tables"][0]["rows"] == 10_000);
    eventually(|| (top_for("e") == 4).then_some(()));
}
