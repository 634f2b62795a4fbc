//! A crowd that reports and a subscriber that listens, while a test does harm to the deployment between them.

use std::collections::BTreeSet;
use std::time::Instant;

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use throng_model::time::now;

use crate::deployment::{Deployment, PATIENCE, Process, each, eventually};

pub struct Trial {
    pub watch: Process,
    sim: Process,
    seen: Vec<Value>,
}

/// What a trial leaves once the crowd has stopped.
pub struct Outcome {
    pub watch: Process,
    seen: Vec<Value>,
    /// The last line of `sim`.
    pub counts: Value,
}

/// Beside the spatial stages of `clusters`: state by key that is never forgotten, an alert that must come once, a
/// pattern, a global window, a table that rules write, and a reference table. Any report that is lost or taken twice
/// changes all later `Totals` of its node.
const AGENTS: &str = "
    insert into Totals select id, count(*) as reports from MNLocationReport group by id;
    insert into Arrived select id from MNLocationReport#firstunique(id);
    insert into WentNorth select a.id as id, b.ts - a.ts as took
        from pattern [every a=MNLocationReport -> b=MNLocationReport(id = a.id, lat > a.lat + 0.001)];
    insert into Traffic select count(*) as reports from MNLocationReport#time(10 sec)
        having count(*) > 0 output last every 1 sec;
    create table Northmost(id string primary key, lat double);
    on MNLocationReport as r merge Northmost as n where n.id = r.id
        when not matched then insert select r.id as id, r.lat as lat
        when matched and r.lat > n.lat then insert into Record select r.id as id, n.lat as former
            then update set lat = r.lat;
    insert into Zoned select r.id as id, z.name as zone
        from MNLocationReport as r, zones as z where r.lat >= z.south and r.lat < z.north;";

const ZONES: &str = "name,south,north\nnear,-22.5,-22.4995\nfar,-22.4995,-22.49\n";

const STREAMS: [&str; 7] = ["ClusterList", "Totals", "Arrived", "WentNorth", "Traffic", "Record", "Zoned"];

/// The square lies on a corner where slices meet.
const CROWD: &str = "sim attractor --nodes 40 --centre -22.5,-45 --square 100m --stay 1..4 --duration 1h";

/// A deployment with the agents of a trial, and short waits. `settings` are dotted keys of `throng.toml`.
pub fn deployment(settings: &str) -> Deployment {
    let settings = format!(
        "parameters.clusters = {{ CN = 5, MAX_AGE = '4s', EVERY = '500ms' }}
        link.lateness = '1s'
        storage.checkpoint_every = '2s'
        {settings}"
    );
    Deployment::new(&[("throng.toml", &settings), ("networks/clusters/Trial.epl", AGENTS), ("tables/zones.csv", ZONES)])
}

impl Trial {
    /// Returns once results flow.
    pub fn begin(deployment: &Deployment) -> Self {
        let mut trial = Trial::starting(deployment, "1s");
        trial.flows();
        trial
    }

    /// `period` is the time between two reports of one node.
    pub fn starting(deployment: &Deployment, period: &str) -> Self {
        let watch = deployment.watch(&STREAMS.join(" "));
        Trial {
            watch,
            sim: deployment.start(&format!("{CROWD} --period {period} --record sent.csv")),
            seen: Vec::new(),
        }
    }

    /// Waits for the result of a report that has yet to be made.
    #[track_caller]
    pub fn flows(&mut self) {
        let now = now();
        eprintln!("test: waits at {} for results", std::panic::Location::caller());
        let end = Instant::now() + PATIENCE;
        while !self.seen.last().is_some_and(|event| event["type"] == "Totals" && event["at"].as_i64() > Some(now)) {
            assert!(Instant::now() < end, "no report gets through");
            self.seen.push(self.watch.event());
        }
    }

    /// Waits until `status` and the subscriber both tell of a flaw, and results flow again.
    #[track_caller]
    pub fn goes_on_despite(&mut self, deployment: &Deployment, flaw: &str) {
        let tells = |text: &&Value| text.as_str().unwrap().contains(flaw);
        deployment.status_when(|status| each(status, "flaws", "text").iter().any(tells));
        deployment.await_status_line(flaw);
        self.watch.wait_for_note(flaw);
        self.flows();
    }

    /// Reports may still be on their way, so `sim` need not succeed.
    pub fn stop(mut self) -> Outcome {
        self.sim.signal(Signal::SIGINT);
        self.sim.code();
        Outcome { counts: self.sim.event(), watch: self.watch, seen: self.seen }
    }

    /// Ends the trial, and holds the deployment to its whole promise. Gives the results.
    #[track_caller]
    pub fn assert_exact(mut self, deployment: &Deployment) -> Vec<Value> {
        self.flows();
        let mut outcome = self.stop();
        outcome.assert_nothing_lost(deployment);
        let results = outcome.assert_equals_replay(deployment);
        let lists = Vec::from_iter(results.iter().filter(|event| event["type"] == "ClusterList").cloned());
        let stored = || deployment.start("export ClusterList").finish();
        let stored = eventually(|| Some(stored()).filter(|all| all.last().map(at) >= lists.last().map(at)));
        assert!(stored.starts_with(&lists), "the stored results differ");
        assert_eq!(outcome.watch.notes(), [""; 0]);
        assert_eq!(deployment.status()["flaws"], json!([]));
        results
    }
}

impl Outcome {
    /// Each report that was acknowledged is stored, and none twice.
    #[track_caller]
    pub fn assert_nothing_lost(&self, deployment: &Deployment) {
        let stored = deployment.start("export MNLocationReport").finish();
        let distinct: BTreeSet<_> = stored.iter().map(Value::to_string).collect();
        assert_eq!(distinct.len(), stored.len(), "a report is exported twice");
        let count = |name: &str| self.counts[name].as_u64().unwrap() as usize;
        assert!((count("acked")..=count("sent")).contains(&stored.len()), "{} of {}", stored.len(), self.counts);
        deployment.write("echo.epl", "insert into Echo select id from MNLocationReport");
        let key = |line: &Value| (line["at"].as_i64(), line["event"]["id"].to_string());
        let stored: BTreeSet<_> = stored.iter().map(key).collect();
        for report in deployment.start("run --input sent.csv --rules echo.epl").finish() {
            assert!(stored.contains(&key(&report)), "{report} was acknowledged, and is not stored");
        }
    }

    #[track_caller]
    pub fn assert_equals_replay(&mut self, deployment: &Deployment) -> Vec<Value> {
        let replayed = replay(deployment, &emit_all());
        assert!(deployment.start(&format!("query --on-time {}", emit_all())).finish() == replayed, "a query differs");
        for stream in STREAMS {
            assert!(replayed.iter().any(|event| event["type"] == stream), "the trial has no {stream}");
        }
        let mut seen = std::mem::take(&mut self.seen).into_iter();
        for (place, expected) in replayed.iter().enumerate() {
            assert_eq!(&seen.next().unwrap_or_else(|| self.watch.event()), expected, "{place} of {}", replayed.len());
        }
        replayed
    }
}

pub fn at(event: &Value) -> i64 {
    event["at"].as_i64().unwrap()
}

pub fn emit_all() -> String {
    STREAMS.map(|stream| format!("--emit {stream}")).join(" ")
}

/// What `run` makes of the stored events that were on time.
pub fn replay(deployment: &Deployment, options: &str) -> Vec<Value> {
    deployment.write("stored.jsonl", &deployment.start("export MNLocationReport --on-time").output());
    deployment.start(&format!("run --input stored.jsonl {options}")).finish()
}

/// Waits for a checkpoint that covers all input so far, and gives its time.
pub fn await_checkpoint(deployment: &Deployment) -> i64 {
    let now = now();
    deployment.status_when(|status| status["checkpoint"].as_i64() > Some(now))["checkpoint"].as_i64().unwrap()
}
