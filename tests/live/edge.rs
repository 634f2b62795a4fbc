//! What a mobile node is told about its reports.

use std::collections::BTreeSet;

use serde_json::json;
use throng_client::{Event, LocationReport, Timestamp, Verdict};
use throng_model::time::now;

use crate::deployment::{Deployment, each, eventually};
use crate::phone::Phone;

const WEEK: i64 = 7 * 86_400_000;

#[test]
fn bad_and_untimely_reports_get_their_verdict_and_hold_nothing_up() {
    let deployment = Deployment::up("", &[("throng.toml", "[parameters.clusters]\nCN = 0")]);
    let (late, clusters) = (deployment.watch("LateEvent"), deployment.watch("ClusterList"));
    let phone = Phone::new(&deployment, "gateway-1");
    let start = now();
    let report = |id, ahead: i64, lat, lon| {
        Event::from(LocationReport::new(id, Timestamp::from_millis(start + ahead), lat, lon))
    };
    let cases = [
        (report("ahead", 260 * WEEK, 10.0, 20.0), "ahead of the gateway's clock"),
        (report("rolled", -1_024 * WEEK, 10.0, 20.0), "GPS week rollover"),
        (report("island", 0, 0.0, 0.0), "exactly 0, 0"),
        (report("north", 0, 95.0, 20.0), "off the globe"),
        (report("nan", 0, f64::NAN, 20.0), "no number for lat"),
        (Event::new("MNLocationRepot", Timestamp::from_millis(start)), "did you mean MNLocationReport?"),
        (Event::new("ClusterList", Timestamp::from_millis(start)), "no event type of that name"),
        (report("slow", -60_000, 10.0, 20.0), "Late"),
        (report("good", 3_000, 10.0, 20.0).field("colour", "red"), "OnTime"),
        (
            Event::new("MNLocationReport", Timestamp::from_millis(start + 3_000)).field("lat", 10).field("lon", 20),
            "OnTime",
        ),
    ];
    for (event, expected) in cases {
        let verdict = match phone.send(event) {
            Verdict::Refused { reason, .. } => reason,
            other => format!("{other:?}"),
        };
        assert!(verdict.contains(expected), "{verdict}");
    }
    let late = &late.event()["event"];
    assert_eq!((&late["id"], &late["stamped"]), (&json!("slow"), &json!(start - 60_000)));
    let found = clusters.event();
    assert_eq!(found["at"], ((start + 3_000) / 1_000 + 1) * 1_000);
    assert_eq!(found["event"]["clusters"], json!([{"id": "good", "lat": 10.0, "lon": 20.0, "neighbors": 1}]));
    let status = deployment.status();
    let counts = ["on_time", "late", "refused", "dropped_fields"].map(|field| each(&status, "gateways", field)[0]);
    assert_eq!(counts, [2, 1, 7, 1]);

    let exported = |what: &str| {
        let events = deployment.start(&format!("export {what}")).finish();
        events.iter().map(|line| line["event"]["id"].as_str().unwrap().to_owned()).collect::<BTreeSet<_>>()
    };
    assert_eq!(json!(exported("MNLocationReport")), json!(["good", "phone", "slow"]));
    assert_eq!(json!(exported("MNLocationReport --on-time")), json!(["good", "phone"]));
    assert_eq!(json!(exported("LateEvent")), json!(["slow"]));
    assert_eq!(eventually(|| deployment.start("export ClusterList").finish().into_iter().next()), found);
}

#[test]
fn a_window_closes_though_another_gateway_has_no_traffic() {
    let rules = "insert into Batch select count(*) as n from MNLocationReport#time_batch(1 sec) having count(*) > 0";
    let deployment = Deployment::up("--gateways 2", &[("networks/clusters/Batch.epl", rules)]);
    let (batches, phone, start) = (deployment.watch("Batch"), Phone::new(&deployment, "gateway-1"), now() + 1_000);
    assert_eq!(phone.send(LocationReport::new("a", Timestamp::from_millis(start), 10.0, 20.0)), Verdict::OnTime);
    assert_eq!(batches.event(), json!({"type": "Batch", "at": (start / 1_000 + 1) * 1_000, "event": {"n": 1}}));
    assert!(each(&deployment.status(), "gateways", "on_time").contains(&&json!(0)));
}
