//! Queries that look back into the store, held against a direct reading of their definition.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{repository, throng};

#[derive(Clone)]
struct Report {
    id: String,
    ts: i64,
    lat: f64,
    lon: f64,
    speed: Option<i64>,
}

const START: i64 = 1_700_000_000_000;
const FROM: i64 = START + 1_200_000;
const LONGEST: i64 = 60_000;
const LOOK_BACK: i64 = 500_000;

/// Buses that crawl and cruise in turn at a few places, with ties in time. In order of time.
fn reports(seed: u64, [lat, lon]: [f64; 2]) -> Vec<Report> {
    let (rng, mut ts) = (&mut ChaCha8Rng::seed_from_u64(seed), START);
    let report = |_| {
        ts += 1_000 * rng.random_range(0..3);
        let [north, east] = [0.004, 0.001].map(|most| rng.random_range(-most..most));
        let speed = *[None, Some(0), Some(2), Some(3), Some(7), Some(8), Some(12)].choose(rng).unwrap();
        let lon = (lon + east + 180.0).rem_euclid(360.0) - 180.0;
        Report { id: format!("bus{}", rng.random_range(0..8)), ts, lat: lat + north, lon, speed }
    };
    (0..2_000).map(report).collect()
}

fn imported(reports: &[Report], files: &[(&str, &str)]) -> TempDir {
    let row = |r: &Report| {
        format!("{},{},{},{},{}\n", r.id, r.ts, r.lat, r.lon, r.speed.map_or(String::new(), |it| it.to_string()))
    };
    let input = format!("id,ts,lat,lon,speed\n{}", reports.iter().map(row).collect::<String>());
    let folder = repository(&[files, &[("in.csv", &input)]].concat());
    let done = throng(folder.path(), "import --input in.csv");
    assert_eq!(done.code, Some(0), "{}", done.stderr);
    folder
}

fn metres(a: &Report, b: &Report) -> f64 {
    crate::clusters::metres([a.lat, a.lon], [b.lat, b.lon])
}

/// Each first crawl after a report under way, with that report and the next one under way. In the order of the crawls.
fn crawls(reports: &[Report]) -> Vec<(&Report, &Report, Option<&Report>)> {
    let of_crawl = |(place, crawl): (usize, &'_ Report)| {
        let is_own = |other: &&Report| other.id == crawl.id && other.speed.is_some();
        let before = reports[..place].iter().rev().filter(is_own).find(|it| !(3..8).contains(&it.speed.unwrap()))?;
        let after = reports[place..].iter().filter(is_own).find(|it| it.speed >= Some(8));
        (crawl.speed? <= 2 && before.speed? >= 8).then_some((before, &reports[place], after))
    };
    reports.iter().enumerate().filter_map(of_crawl).collect()
}

fn deja_vu(reports: &[Report], from: i64) -> Vec<Value> {
    let crawls = crawls(reports);
    let mut ended: Vec<_> = crawls.iter().filter_map(|&(cruise, crawl, again)| Some((cruise, crawl, again?))).collect();
    // One that is under way at `from` belongs to neither side.
    ended.retain(|(cruise, _, again)| again.ts - cruise.ts < LONGEST && (again.ts < from || cruise.ts >= from));
    ended.sort_by_key(|&(.., again)| std::ptr::from_ref(again));
    let live = crawls.iter().filter(|(cruise, crawl, _)| cruise.ts >= from && crawl.ts - cruise.ts < LONGEST);
    let answer = |&(_, now, _): &(_, &Report, _)| {
        let is_earlier = |again: &Report| now.ts - LOOK_BACK < again.ts && again.ts < now.ts;
        let here = ended.iter().filter(|(_, crawl, again)| is_earlier(again) && metres(now, crawl) <= 100.0);
        let (mut seconds, earlier): (Vec<_>, Vec<_>) = here
            .map(|(_, r, again)| {
                let (seconds, metres) = ((again.ts - r.ts) as f64 / 1_000.0, metres(r, again).round() as i64);
                (seconds, json!({"id": r.id, "since": r.ts, "lat": r.lat, "lon": r.lon, "seconds": seconds, "metres": metres}))
            })
            .unzip();
        seconds.sort_by(f64::total_cmp);
        let times = seconds.len();
        let usual = (seconds.get(times / 2)? + seconds[(times - 1) / 2]) / 2.0;
        let latest = &earlier[times.saturating_sub(5)..];
        let event = json!({"id": now.id, "lat": now.lat, "lon": now.lon, "times": times, "usual_seconds": usual, "latest": latest});
        Some(json!({"type": "DejaVu", "at": now.ts, "event": event}))
    };
    live.filter_map(answer).collect()
}

#[test]
fn a_live_match_finds_the_archived_ones_that_brute_force_finds() {
    for (seed, place) in [[-22.97, -43.18], [52.0, 180.0]].into_iter().enumerate() {
        let reports = reports(seed as u64, place);
        let folder = imported(&reports, &[]);
        let ask = |how: &str| {
            throng(
                folder.path(),
                &format!("{how} --use deja_vu --set LONGEST={LONGEST}ms --set LOOK_BACK={LOOK_BACK}ms"),
            )
            .lines()
        };
        let expected = deja_vu(&reports, FROM);
        let unaided = deja_vu(&reports[reports.partition_point(|it| it.ts < FROM)..], FROM);
        assert!(expected.len() > 50 && expected.len() > unaided.len(), "{} {}", expected.len(), unaided.len());
        for way in ["", "--no-optimize"] {
            assert_eq!(ask(&format!("query --from {FROM} {way}")), expected, "{place:?} {way}");
        }
        for how in ["query", "run --input in.csv --slices 5"] {
            assert_eq!(ask(how), deja_vu(&reports, START), "{place:?} {how}");
        }
        let own = Vec::from_iter(reports.iter().filter(|it| it.id == "bus1").cloned());
        assert_eq!(ask(&format!("query --from {FROM} --id bus1")), deja_vu(&own, FROM));
    }
}

#[test]
fn lookups_in_the_index_find_what_brute_force_finds() {
    let rules = "insert into Out select
        (select count(*) from MNLocationReport(speed > 2)#history(500 sec) as b
         where distance(a.lat, a.lon, b.lat, b.lon) <= 60 + min(b.speed, 10) * 3) as near,
        (select count(*) from MNLocationReport#history(300 sec) as b where b.id = a.id) as own,
        (select count(*) from MNLocationReport#history(100 sec) as b where b.speed = a.speed + 2) as alike
        from MNLocationReport(speed = 0) as a";
    let reports = reports(7, [-16.8, 180.0]);
    let folder = imported(&reports, &[("r.epl", rules)]);
    let expected = |is_selected: &dyn Fn(&Report) -> bool| {
        let selected = || reports.iter().filter(|it| is_selected(it));
        let answer = |a: &Report| {
            let back = |period| selected().filter(move |b| a.ts - period < b.ts && b.ts < a.ts);
            let is_near =
                |b: &&Report| b.speed.is_some_and(|it| it > 2 && metres(a, b) <= (60 + it.min(10) * 3) as f64);
            let event = json!({
                "near": back(500_000).filter(is_near).count(),
                "own": back(300_000).filter(|b| b.id == a.id).count(),
                "alike": back(100_000).filter(|b| b.speed == Some(2)).count(),
            });
            json!({"type": "Out", "at": a.ts, "event": event})
        };
        Vec::from_iter(selected().filter(|it| it.ts >= FROM && it.speed == Some(0)).map(answer))
    };
    let ask = |more: &str| throng(folder.path(), &format!("query --rules r.epl --from {FROM} {more}")).lines();
    assert!(expected(&|_| true).len() > 50);
    for way in ["", "--no-optimize"] {
        assert_eq!(ask(way), expected(&|_| true), "{way}");
        assert_eq!(ask(&format!("--id bus2 {way}")), expected(&|it| it.id == "bus2"), "{way}");
        let centre = Report { lat: -16.801, lon: 180.0, ..reports[0].clone() };
        assert_eq!(
            ask(&format!("--near=-16.801,180,200 {way}")),
            expected(&|it| metres(it, &centre) <= 200.0),
            "{way}"
        );
    }
    let explained = throng(folder.path(), "explain --rules r.epl").stdout;
    for told in ["by place and time", "by id and time", "first reads all of it"] {
        assert!(explained.contains(told), "{explained}");
    }
}

#[test]
fn rules_that_make_the_past_may_look_back_themselves() {
    let rules = "
        insert into Back select id from MNLocationReport(speed = 12) as a
        where not exists (select * from MNLocationReport(speed = 12)#history(90 sec) as b where b.id = a.id);
        insert into Tally select count(*) as n from Back#time_batch(1 min);
        insert into Out select (select sum(n) from Tally#history(10 min)) as n from MNLocationReport(speed = 0);
        create schema First(id string);
        insert into First select id from MNLocationReport as a
        where not exists (select * from First#history(1 day) as b where b.id = a.id)";
    let folder = imported(&reports(3, [10.0, 10.0]), &[("r.epl", rules)]);
    let ask = |how: &str| throng(folder.path(), &format!("{how} --rules r.epl --emit Out --emit First")).lines();
    // On a boundary of the batches, nothing is under way.
    let from = FROM - FROM % 60_000;
    let mut expected = ask("run --input in.csv");
    // One bus begins with two reports of one time.
    assert_eq!(expected.iter().filter(|line| line["type"] == "First").count(), 9);
    expected.retain(|line| line["at"].as_i64() >= Some(from));
    assert!(expected.len() > 50 && expected[0]["event"]["n"].as_i64() > Some(3), "{}", expected[0]);
    assert_eq!(ask(&format!("query --from {from}")), expected);
}

#[test]
fn a_past_that_cannot_be_read_is_told_of() {
    let rules =
        "insert into Out select (select count(*) from MNLocationReport#history(1 day) as b where b.id = a.id) as n
        from MNLocationReport as a";
    let later = format!("id,ts,lat,lon\nbus1,{FROM},10,10\n");
    let folder = imported(&reports(1, [10.0, 10.0])[..100], &[("r.epl", rules), ("later.csv", &later)]);
    for file in std::fs::read_dir(folder.path().join("data/history/imports")).unwrap() {
        let path = file.unwrap().path();
        if path.extension().is_some_and(|it| it == "pack") {
            std::fs::write(path, "torn").unwrap();
        }
    }
    assert_eq!(throng(folder.path(), "import --input later.csv").code, Some(0));
    for rules in ["--rules r.epl", "--rules r.epl --no-optimize", "--use deja_vu"] {
        let done = throng(folder.path(), &format!("query --from {FROM} {rules}"));
        assert!(done.code == Some(1) && done.stderr.contains("may be incomplete"), "{rules}: {}", done.stderr);
    }
}
