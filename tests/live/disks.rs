//! Logs and checkpoints that are torn, lost, full, old or far away.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use throng_model::time::now;

use crate::deployment::{Deployment, THRONG, each, eventually, member};
use crate::members::{SINKS, kill_everything};
use crate::trial::{self, Trial, await_checkpoint};

const ALL: &str = "balancer-1 gateway-1 node-1 node-2";

#[test]
fn a_torn_log_and_a_torn_checkpoint_give_way_to_the_last_good_state() {
    let mut deployment = trial::deployment("");
    deployment.add(ALL);
    let mut trial = Trial::begin(&deployment);
    await_checkpoint(&deployment);
    let torn_from = await_checkpoint(&deployment);
    trial.flows();
    deployment.kill(ALL);

    // A write that the power cut short was never acknowledged, so it follows the last whole block.
    let segment = segments(&deployment, "gateway-1").pop().unwrap();
    let half_a_block = &fs::read(&segment).unwrap()[..20];
    File::options().append(true).open(&segment).unwrap().write_all(half_a_block).unwrap();
    let time = |state: &Path| state.file_name()?.to_str()?.split('-').nth(1)?.parse::<i64>().ok();
    files(&deployment, "data/checkpoints/states").iter().filter(|state| time(state) >= Some(torn_from)).for_each(tear);

    deployment.spawn(ALL);
    deployment["gateway-1"].wait_for_note("ends in a torn write");
    deployment["balancer-1"].wait_for_note("it is torn or damaged");
    trial.assert_exact(&deployment);
}

#[test]
fn what_is_lost_for_good_is_reported_and_the_rules_go_on() {
    let mut deployment = trial::deployment("");
    deployment.add(&format!("{ALL} gateway-2"));
    let mut trial = Trial::begin(&deployment);

    deployment.kill("gateway-2");
    fs::remove_dir_all(deployment.path("data/logs/gateway-2")).unwrap();
    deployment.add("gateway-2");
    trial.goes_on_despite(&deployment, "gateway-2 came back with a new disk");

    await_checkpoint(&deployment);
    deployment.kill("gateway-1");
    tear(&segments(&deployment, "gateway-1").pop().unwrap());
    assert!(deployment.start("export MNLocationReport").failure().contains("gateway-1 has lost its last"));
    deployment.add("gateway-1");
    trial.goes_on_despite(&deployment, "gateway-1 has lost its last");

    deployment.kill("balancer-1");
    files(&deployment, "data/checkpoints/plans").last().into_iter().for_each(tear);
    deployment.spawn("balancer-1");
    trial.goes_on_despite(&deployment, "the last assignment is lost");
}

#[test]
fn a_store_that_is_not_the_deployments_is_noticed() {
    let mut deployment = trial::deployment("");
    deployment.add(ALL);
    Trial::begin(&deployment).stop();
    deployment.kill(ALL);
    let stored = deployment.start("export MNLocationReport").output();

    files(&deployment, "data/checkpoints/rules").iter().for_each(tear);
    assert_eq!(deployment.start("export MNLocationReport").output(), stored);
    fs::remove_dir_all(deployment.path("data/checkpoints")).unwrap();
    assert!(deployment.start("export MNLocationReport --on-time").failure().contains("storage.checkpoints"));
    deployment.add(ALL);
    deployment.await_status_line("the rules know nothing of what the gateway gateway-1 logged");
    deployment.kill(ALL);
    fs::remove_file(deployment.path("data/logs/gateway-1/id")).unwrap();
    assert!(deployment.start("export MNLocationReport").failure().contains("gateway-1/id"));
}

#[test]
fn mistakes_in_the_settings_of_s3_are_named() {
    for (variable, value, cause) in [
        ("AWS_ENDPOINT", "127.0.0.1:9", "AWS_ENDPOINT must be a URL"),
        ("AWS_ENDPOINT", "http://127.0.0.1:9 ", "AWS_ENDPOINT has a space"),
        ("AWS_ACCESS_KEY_ID", "key\n", "AWS_ACCESS_KEY_ID has a space, a line end"),
        ("AWS_REGION", "eu west", "AWS_REGION may have only"),
        ("AWS_ALLOW_HTTP", "false", "takes AWS_ALLOW_HTTP=true"),
    ] {
        let files = [("throng.toml", "storage.checkpoints = 's3://bucket'"), ("data/logs/none", "")];
        let deployment = Deployment::new(&files).launched_by(move |_| {
            let mut command = Command::new(THRONG);
            command.env_clear().env("AWS_ENDPOINT", "http://127.0.0.1:9").env("AWS_ALLOW_HTTP", "true");
            command.env("AWS_ACCESS_KEY_ID", "key").env("AWS_SECRET_ACCESS_KEY", "secret").env(variable, value);
            command
        });
        let failure = deployment.start("export MNLocationReport").failure();
        assert!(failure.contains(cause), "{failure}");
    }
}

#[test]
fn retention_bounds_the_log_and_the_checkpoints() {
    let mut deployment = trial::deployment("storage.retention = '2s'");
    deployment.add(ALL);
    let mut trial = Trial::begin(&deployment);
    let (begun, states) = (await_checkpoint(&deployment), files(&deployment, "data/checkpoints/states"));
    // The log outlasts its retention while a checkpoint that is kept needs it.
    let first = segments(&deployment, "gateway-1").remove(0);
    eventually(|| {
        trial.flows();
        (!first.exists()).then_some(())
    });
    assert!(deployment.start("export MNLocationReport").finish()[0]["at"].as_i64() > Some(begun));
    eventually(|| (!states[0].exists()).then_some(()));
    let bytes: u64 = segments(&deployment, "gateway-1").iter().flat_map(fs::metadata).map(|file| file.len()).sum();
    assert!(member(&deployment.status(), "gateway-1")["log_bytes"].as_u64() < Some(2 * bytes));

    // What is left suffices to recover.
    deployment.kill("node-1");
    trial.flows();
    let status = deployment.status();
    assert!(member(&status, "gateway-1")["fault"].is_null() && each(&status, "flaws", "text").is_empty());

    // The rules can no longer begin again at the start.
    deployment.kill("balancer-1 node-2");
    files(&deployment, "data/checkpoints/states").iter().for_each(tear);
    deployment.spawn("balancer-1 node-2");
    trial.goes_on_despite(&deployment, "no checkpoint could be used");
}

#[test]
#[ignore = "mounts a file system: run .ci/faults"]
fn a_full_disk_acknowledges_nothing_and_is_reported() {
    let mut deployment = trial::deployment("");
    let [log, store] = ["data/logs", "data/checkpoints"].map(|folder| SmallDisk::mount(deployment.path(folder)));
    deployment.add(ALL);
    let mut trial = Trial::begin(&deployment);
    let is_full = |fault: &Value| fault.as_str().is_some_and(|fault| fault.contains("No space left on device"));

    log.fill();
    let full = deployment.status_when(|status| is_full(&member(status, "gateway-1")["fault"]));
    assert_eq!(member(&full, "gateway-1")["open"], false);
    deployment.await_status_line("cannot write its log");
    // Whatever it has acknowledged must outlive it.
    deployment.kill("gateway-1");
    deployment.spawn("gateway-1");
    deployment["gateway-1"].wait_for_note("No space left on device");
    log.free();
    trial.flows();

    store.fill();
    let faults =
        |status: &Value| ["nodes", "balancers"].map(|role| each(status, role, "fault").into_iter().any(is_full));
    deployment.status_when(|status| faults(status).contains(&true));
    trial.flows();
    deployment.kill("node-1");
    deployment.status_when(|status| member(status, "node-1").is_null());
    store.free();
    await_checkpoint(&deployment);
    deployment.status_when(|status| faults(status) == [false, false]);
    trial.assert_exact(&deployment);
}

#[test]
#[ignore = "needs an S3 server: run .ci/faults"]
fn checkpoints_in_s3_outlive_every_member() {
    let given = |name| std::env::var(format!("THRONG_TEST_S3_{name}")).expect("`.ci/faults` starts the server");
    let settings = format!("{SINKS}\nstorage.checkpoints = 's3://throng/run-{}'", now());
    let deployment = kill_everything(trial::deployment(&settings).launched_by(move |_| {
        let mut command = Command::new(THRONG);
        command.env_clear().env("AWS_ENDPOINT", given("ENDPOINT")).env("AWS_ALLOW_HTTP", "true");
        command.env("AWS_ACCESS_KEY_ID", given("KEY")).env("AWS_SECRET_ACCESS_KEY", given("SECRET"));
        command
    }));
    assert!(!deployment.path("data/checkpoints").exists());
}

/// A tmpfs.
struct SmallDisk(PathBuf);

impl SmallDisk {
    fn mount(folder: PathBuf) -> Self {
        fs::create_dir_all(&folder).unwrap();
        let mount = Command::new("mount").args(["-t", "tmpfs", "-o", "size=16m", "tmpfs"]).arg(&folder).status();
        assert!(mount.unwrap().success());
        SmallDisk(folder)
    }

    fn fill(&self) {
        let mut ballast = File::create(self.0.join("ballast")).unwrap();
        while ballast.write_all(&[0; 4_096]).is_ok() {}
    }

    fn free(&self) {
        fs::remove_file(self.0.join("ballast")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

/// In order of name.
fn files(deployment: &Deployment, folder: &str) -> Vec<PathBuf> {
    let mut files: Vec<_> = fs::read_dir(deployment.path(folder)).unwrap().map(|entry| entry.unwrap().path()).collect();
    // Those are drafts.
    files.retain(|file| !file.to_string_lossy().contains('#'));
    files.sort();
    files
}

fn segments(deployment: &Deployment, gateway: &str) -> Vec<PathBuf> {
    let mut files = files(deployment, &format!("data/logs/{gateway}"));
    files.retain(|file| file.extension().is_some_and(|extension| extension == "log"));
    files
}

fn tear(path: &PathBuf) {
    let file = File::options().write(true).open(path).unwrap();
    file.set_len(file.metadata().unwrap().len() / 2).unwrap();
}
