//! Queries that move with their user.

use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use throng_client::{Answer, Answers, Client, Finding, LocationReport, MovingQuery, PrepareBy, Switch, Timestamp};
use throng_model::geo::{METRES_PER_DEGREE, distance};
use throng_model::time::now;
use tokio::time::{Instant, timeout_at};

use crate::deployment::{Deployment, PATIENCE, each, eventually, member};
use crate::phone::{Phone, gateway, wait};

const SETTINGS: &str = "link.lateness = '500ms'
    balancer.patience = '1s'
    moving.networks = ['near']
    moving.max_radius = '1km'\n";

/// An event more or less in a graph changes all its later results. The deployment itself does not run this.
const NEAR: &str = "
    insert into Seen select id, count(*) as reports from MNLocationReport;
    insert into Seen select 'all' as id, count(*) as reports from MNLocationReport output snapshot every 250 msec;";

fn deployment(settings: &str, members: &str) -> Deployment {
    let mut deployment =
        Deployment::new(&[("throng.toml", &[SETTINGS, settings].concat()), ("networks/near/Seen.epl", NEAR)]);
    deployment.add(members);
    deployment
}

fn near(history: u64) -> MovingQuery {
    MovingQuery::new("near", 500.0, Duration::from_secs(history), 100.0)
}

/// Goes east, and keeps what its query gives.
struct User {
    phone: Phone,
    answers: Answers,
    /// In metres from the middle of the crowd.
    east: f64,
    legs: Vec<(Switch, Vec<Finding>)>,
}

impl User {
    fn new(deployment: &Deployment, id: &str, preferred: &str, query: MovingQuery) -> Self {
        let mut gateways = deployment.status()["gateways"].as_array().unwrap().clone();
        gateways.sort_by_key(|gateway| gateway["name"] != preferred);
        let builder = Client::builder(id).gateways(gateways.iter().map(gateway)).patience(Duration::from_secs(2));
        let phone = Phone::connect(builder);
        User { answers: phone.0.query(query).unwrap(), phone, east: -400.0, legs: Vec::new() }
    }

    fn place(east: f64) -> (f64, f64) {
        (1.0, 1.0 + east / METRES_PER_DEGREE)
    }

    fn report(&self) {
        let (lat, lon) = User::place(self.east);
        drop(wait(self.phone.0.send(LocationReport::new(self.phone.0.id(), Timestamp::from_millis(now()), lat, lon))));
    }

    /// Reports five times a second, each time this much further on.
    #[track_caller]
    fn go(&mut self, stride: f64, until: impl Fn(&User) -> bool) {
        let end = Instant::now() + PATIENCE;
        while !until(self) {
            assert!(Instant::now() < end, "gave up waiting, after {} switches", self.legs.len());
            // On a busy machine it waits for its switches, and so stays within the crowd.
            let (lat, lon) = User::place(self.east);
            let is_near = |(Switch { region, .. }, _): &(Switch, _)| distance(lat, lon, region.lat, region.lon) < 300.0;
            self.east += if self.legs.last().is_some_and(is_near) { stride } else { 0.0 };
            self.report();
            let next = Instant::now() + Duration::from_millis(200);
            while let Ok(answer) = wait(async { timeout_at(next, self.answers.next()).await }) {
                match answer.unwrap() {
                    Answer::Switch(switch) => self.legs.push((switch, Vec::new())),
                    Answer::Result(finding) => self.legs.last_mut().unwrap().1.push(finding),
                    Answer::Warning(text) if text.starts_with("results wait for a processing node") => {}
                    other => panic!("{other:?}"),
                }
            }
        }
    }

    /// Stays until it has results of the present time.
    #[track_caller]
    fn stay(&mut self) {
        let time = now();
        self.go(0.0, |user| user.reached() > time);
    }

    fn reached(&self) -> i64 {
        self.legs.last().and_then(|(_, results)| results.last()).map_or(0, |last| last.time().as_millis())
    }

    /// Holds each graph's results to a query of the store for its region and interval.
    fn check(&self, deployment: &Deployment) {
        let ends =
            self.legs[1..].iter().map(|(next, _)| next.previous_until.unwrap().as_millis()).chain([self.reached()]);
        for (number, ((switch, results), end)) in self.legs.iter().zip(ends).enumerate() {
            let (Switch { region, history, .. }, from) = (switch, switch.history.start.as_millis());
            let near = format!("{},{},{}m", region.lat, region.lon, region.radius);
            let replayed =
                deployment.start(&format!("query --on-time --use near --near {near} --from {from}")).finish();
            let expected = Vec::from_iter(replayed.into_iter().filter(|line| line["at"].as_i64() < Some(end)));
            let is_last = number + 1 == self.legs.len();
            let given =
                Vec::from_iter(results.iter().filter(|result| !is_last || result.time().as_millis() < end).map(line));
            let difference = given.iter().zip(&expected).find(|(given, expected)| given != expected);
            assert_eq!((difference, given.len()), (None, expected.len()), "after {switch:?}");
            assert!(
                results.iter().all(|result| result.region() == *region && *result.interval().start() == history.start)
            );
            assert!(end >= history.end.as_millis(), "{switch:?} ends within its history, at {end}");
        }
    }
}

fn line(result: &Finding) -> Value {
    let event = json!({"id": result.get("id").as_str(), "reports": result.get("reports").as_i64()});
    json!({"type": result.kind(), "at": result.time().as_millis(), "event": event})
}

fn sum(status: &Value, role: &str, field: &str) -> u64 {
    each(status, role, field).iter().map(|count| count.as_u64().unwrap()).sum()
}

const CROWD: &str = "sim waypoint --nodes 40 --period 400ms --centre 1,1 --region 2km --speed 5m..20m --duration 1h";

#[test]
fn results_equal_a_replay_of_their_region_and_interval_through_switches_and_crashes() {
    let mut deployment = deployment("", "balancer-1 gateway-1 gateway-2 node-1");
    let _crowd = deployment.start(CROWD);
    deployment.status_when(|status| sum(status, "gateways", "on_time") > 100);
    let query =
        near(3).route([User::place(-1000.0), User::place(5000.0)]).quality(0.8, 0.8).prepare_by(PrepareBy::Both);
    let mut user = User::new(&deployment, "user", "gateway-1", query);
    user.go(0.0, |user| !user.legs.is_empty());
    user.go(25.0, |user| user.legs.len() > 4);
    assert!(!user.legs[0].0.prepared && user.legs.iter().any(|(switch, _)| switch.prepared));
    assert!(user.legs[1..].iter().all(|(_, results)| results.first().is_none_or(Finding::is_history)));

    user.answers.set_route([]).unwrap();
    // No graph is prepared for this, so a fresh one has the user at its centre.
    user.east -= 500.0;
    let (_, lon) = User::place(user.east);
    user.go(0.0, |user| user.legs.last().is_some_and(|(switch, _)| (switch.region.lon - lon).abs() < 5e-4));
    deployment.add("node-2");
    user.stay();
    let switches = user.legs.len();
    deployment.kill("node-1");
    user.stay();
    deployment.kill("gateway-1");
    user.stay();
    assert_eq!(user.legs.len(), switches, "the same graph goes on");
    assert_eq!(sum(&deployment.status(), "gateways", "queries"), 1);

    user.go(25.0, |user| user.legs.len() > switches);
    user.stay();
    assert!(user.legs.iter().map(|(_, results)| results.len()).sum::<usize>() > 200);
    user.check(&deployment);
}

#[test]
fn users_share_a_graph_at_their_own_pace_and_it_is_freed_when_they_vanish() {
    let mut deployment = deployment("", "balancer-1 gateway-1 gateway-2 node-1 node-2");
    let query = near(60).eagerness(0);
    let mut quick = User::new(&deployment, "quick", "gateway-1", query.clone());
    let mut slow = User::new(&deployment, "slow", "gateway-2", query);
    quick.stay();
    slow.report();
    let counts = |status: &Value| ["graphs", "graph_holds"].map(|field| sum(status, "nodes", field));
    deployment.status_when(|status| counts(status) == [1, 2]);

    // It takes nothing for many more steps than it has credit for, and then leaves.
    let time = now() + 3_000;
    quick.go(0.0, |user| user.reached() > time);
    slow.east += 300.0;
    slow.report();
    deployment.status_when(|status| counts(status) == [2, 3]);
    slow.go(0.0, |user| user.legs.len() == 2);
    slow.stay();
    let [quick_leg, slow_leg] = [&quick, &slow].map(|user| &user.legs[0]);
    assert_eq!((quick_leg.0.region, quick_leg.0.history.start), (slow_leg.0.region, slow_leg.0.history.start));
    assert!(slow.legs[1].0.previous_until.unwrap().as_millis() > time - 1_500);
    slow.check(&deployment);

    drop(slow.answers);
    deployment.status_when(|status| counts(status) == [1, 1] && member(status, "gateway-2")["queries"] == 0);
    // Its client cannot follow, so that the node alone must notice.
    deployment["gateway-1"].signal(Signal::SIGSTOP);
    wait(quick.phone.0.close());
    deployment.kill("gateway-1");
    deployment.status_when(|status| counts(status) == [0, 0]);

    // A busy machine needs longer.
    let crowd = "sim waypoint --nodes 3 --period 200ms --region 1km --speed 100m --pause 0s --query near --duration";
    let has_switched = |duration| {
        let summary = &deployment.start(&format!("{crowd} {duration}")).finish()[0]["queries"];
        summary["switches"].as_u64() > Some(0) && summary["results"].as_u64() > Some(0)
    };
    assert!(["2s", "10s", "60s"].into_iter().any(has_switched));
}

#[test]
fn a_query_is_held_to_the_settings_and_the_token_and_follows_the_rules() {
    let limits = "link.auth = 'tokens'\nmoving.max_queries = 2\nmoving.renew_after = '2s'";
    let deployment = deployment(limits, "balancer-1 gateway-1 node-1");
    let at = gateway(member(&deployment.status(), "gateway-1"));
    let phone = |id: &str, options: &str| {
        let token = deployment.start(&format!("token issue {id} {options}")).output();
        Phone::connect(Client::builder(id).gateway(at.clone()).token(&token))
    };
    let (allowed, other) = (phone("a", "--stream Seen"), phone("b", "--stream ClusterList"));
    let refusal = |phone: &Phone, query| wait(phone.0.query(query).unwrap().next()).unwrap_err().to_string();
    let asking = |network, radius| MovingQuery::new(network, radius, Duration::ZERO, 100.0);
    for (query, why) in [
        (asking("naer", 500.0), "does not offer the network `naer`; did you mean `near`?"),
        (asking("clusters", 500.0), "add \"clusters\" to `networks` under `[moving]` in throng.toml"),
        (asking("near", 1001.0), "the radius is 1001 m, above `moving.max_radius`"),
        (asking("near", f64::NAN), "the radius is NaN m"),
        (near(3_600), "above `moving.max_history`"),
        (near(1).quality(2.0, 0.5), "the completeness is 2, but must be from 0 to 1"),
        (near(1).route([(1.0, 1.0), (91.0, 1.0)]), "place 2 of the route is off the globe"),
    ] {
        let said = refusal(&allowed, query);
        assert!(said.contains(why), "{said}");
    }
    assert!(refusal(&other, near(1)).contains("the token does not allow the stream `Seen`"));
    let _second = allowed.0.query(near(0)).unwrap();
    let mut user = User { answers: allowed.0.query(near(0)).unwrap(), phone: allowed, east: 0.0, legs: Vec::new() };
    assert!(refusal(&user.phone, near(0)).contains("`moving.max_queries`"));
    deployment.status_when(|status| sum(status, "gateways", "refused_queries") == 9);

    // One that stands still gets a fresh graph now and then.
    user.go(0.0, |user| user.legs.len() == 2);
    user.stay();
    user.check(&deployment);

    deployment.write("networks/near/Seen.epl", "insert into Seen select 'new' as id from MNLocationReport;");
    user.go(0.0, |user| user.legs.last().unwrap().1.iter().any(|result| result.get("id").as_str() == Some("new")));
    assert!(user.legs.last().unwrap().1.iter().all(|result| result.get("id").as_str() == Some("new")));
    deployment.write("throng.toml", "link.auth = 'tokens'");
    let end = eventually(|| wait(user.answers.next()).err());
    assert!(end.to_string().contains("does not offer the network `near`"), "{end}");
}

#[test]
fn a_full_graph_gives_way_with_no_gap_and_what_finds_no_room_is_told() {
    let mut deployment = Deployment::new(&[
        ("throng.toml", "link.lateness = '500ms'\nmoving = { networks = ['big', 'huge'], max_graphs = 2 }"),
        (
            "networks/big/Big.epl",
            "insert into Big select trip from MNLocationReport#lastevent output snapshot every 8 msec",
        ),
        ("networks/huge/Huge.epl", "insert into Huge select trip, trip as again from MNLocationReport"),
    ]);
    deployment.add("balancer-1 gateway-1 node-1");
    let phone = Phone::new(&deployment, "gateway-1");
    let ask =
        |network, radius| phone.0.query(MovingQuery::new(network, radius, Duration::ZERO, 100.0).eagerness(0)).unwrap();
    let report = || {
        phone.send(LocationReport::new("phone", Timestamp::from_millis(now() + 500), 1.0, 1.0).trip("x".repeat(30_000)))
    };
    let next = |answers: &mut Answers| wait(answers.next()).unwrap();
    let (mut big, mut times) = (ask("big", 500.0), Vec::new());
    report();
    assert!(matches!(next(&mut big), Answer::Switch(_)));
    report();
    let end = loop {
        match next(&mut big) {
            Answer::Result(result) => times.push(result.time().as_millis()),
            Answer::Switch(switch) => break switch.previous_until.unwrap().as_millis(),
            other => panic!("{other:?}"),
        }
    };
    assert_eq!(times, Vec::from_iter((times[0]..end).step_by(8)));
    drop(big);

    let mut huge = [ask("huge", 500.0), ask("huge", 600.0)];
    huge.iter_mut().for_each(|answers| assert!(matches!(next(answers), Answer::Switch(_))));
    report();
    assert!(matches!(next(&mut huge[0]), Answer::Warning(text) if text.contains("32 KiB")));
    let mut third = ask("huge", 700.0);
    assert!(matches!(next(&mut third), Answer::Warning(text) if text.contains("has room")));
    drop(huge);
    assert!(matches!(next(&mut third), Answer::Switch(_)));
}

const BLOCKED_LANE: &str = include_str!("../../config-repo/networks/accidents/tests/blocked-lane/input.csv");

#[test]
fn the_library_finds_an_accident_live_and_in_the_history_of_a_user_who_comes_near() {
    let mut deployment =
        Deployment::new(&[("throng.toml", "link.lateness = '500ms'\nmoving.networks = ['accidents']")]);
    deployment.add("balancer-1 gateway-1 node-1");
    let query = MovingQuery::new("accidents", 500.0, Duration::from_secs(300), 100.0).eagerness(0);
    let [mut present, mut distant] = [("present", 0.0), ("distant", -2_000.0)].map(|(id, east)| {
        let mut user = User { east, ..User::new(&deployment, id, "gateway-1", query.clone()) };
        user.go(0.0, |user| !user.legs.is_empty());
        user
    });

    // Dated ahead and sent at once, so that a busy machine makes none of them late.
    let shift = now() + 5_000 - 1_700_000_000_000;
    for row in BLOCKED_LANE.lines().skip(1) {
        let cells = Vec::from_iter(row.split(','));
        let [seconds, lat, lon, heading] = [0, 2, 3, 4].map(|column| cells[column].parse::<f64>().unwrap());
        let time = Timestamp::from_millis(seconds as i64 * 1_000 + shift);
        drop(wait(present.phone.0.send(LocationReport::new(cells[1], time, lat, lon).heading(heading))));
    }
    present.go(0.0, |user| user.reached() > 0);
    distant.east = -100.0;
    distant.go(0.0, |user| user.reached() > 0);

    assert_eq!(Vec::from_iter(distant.legs.iter().map(|(_, results)| results.len())), [0, 1]);
    for (user, is_history) in [(&present, false), (&distant, true)] {
        let found = &user.legs.last().unwrap().1[0];
        assert_eq!((found.kind(), found.time().as_millis()), ("Accident", 1_700_000_026_000 + shift));
        assert_eq!((found.get("blocked").as_str(), found.is_history()), (Some("right"), is_history));
    }
}
