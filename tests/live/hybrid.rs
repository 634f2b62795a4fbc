//! A query that follows the deployment looks back into the store.

use serde_json::json;
use throng_client::{LocationReport, Timestamp};
use throng_model::time::now;

use crate::deployment::{Deployment, eventually};
use crate::phone::Phone;

#[test]
fn a_live_match_finds_imported_and_stored_ones() {
    let rules = "create schema Slowing(id string, lat double, lon double);
        insert into Seen select
          (select count(*) from MNLocationReport#history(1 day) as b where distance(a.lat, a.lon, b.lat, b.lon) < 50) as reports,
          (select count(*) from Slowing#history(1 day) as b where b.id = a.id) as slowings
        from MNLocationReport(speed = 1) as a";
    let then = now() - 3_600_000;
    let rows = [(0, 12), (10_000, 0), (70_000, 9)].map(|(later, speed)| format!("old,{},52,5,{speed}\n", then + later));
    let files = [
        ("throng.toml", "networks = ['deja_vu']\nhistory.keep.Slowing = '1d'"),
        ("old.csv", &format!("id,ts,lat,lon,speed\n{}", rows.concat())),
        ("seen.epl", rules),
    ];
    let deployment = Deployment::up("", &files);
    deployment.start("import --input old.csv").output();
    let (phone, mut last) = (Phone::new(&deployment, "gateway-1"), 0);
    let mut drive = |speeds: &[f64]| {
        for &speed in speeds {
            last = eventually(|| Some(now()).filter(|&time| time > last));
            phone.send(LocationReport::new("phone", Timestamp::from_millis(last), 52.0, 5.0).speed(speed));
        }
        last
    };
    let from = drive(&[10.0, 0.0, 10.0]) + 1;
    eventually(|| deployment.start("export Slowing").finish().pop());
    let [deja_vu, seen] = ["--use deja_vu", "--rules seen.epl"]
        .map(|rules| deployment.start(&format!("query {rules} --from {from} --follow")));
    deployment.start("query --rules seen.epl --no-optimize --follow").wait_for_note("follows only input");
    deja_vu.wait_for_note("going on live");
    let mut notes = Vec::new();
    eventually(|| {
        notes.extend(seen.notes());
        notes.iter().any(|note| note.contains("going on live")).then_some(())
    });
    assert!(!notes.concat().contains("follows only input"), "{notes:?}");
    drive(&[10.0, 1.0, 10.0]);
    eventually(|| deployment.start("export Slowing").finish().get(1).cloned());
    drive(&[1.0]);
    // The first of the earlier ones was imported, the second came before the query, and the third while it ran.
    for ids in [json!(["old", "phone"]), json!(["old", "phone", "phone"])] {
        let latest = deja_vu.event()["event"]["latest"].take();
        assert_eq!(json!(Vec::from_iter(latest.as_array().unwrap().iter().map(|it| &it["id"]))), ids);
        assert_eq!(latest[0]["seconds"], 60.0);
    }
    assert_eq!(seen.event()["event"], json!({"reports": 7, "slowings": 1}));
    assert_eq!(seen.event()["event"], json!({"reports": 9, "slowings": 2}));
}
