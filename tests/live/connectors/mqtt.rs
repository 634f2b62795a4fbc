//! MQTT, against Mosquitto.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use throng_model::time::now;

use super::brokers::{Broker, PASSWORD, run};
use super::{PATIENT, RULES, entry_when, exported, kill, kill_waiting_sink, report, says, subjects};
use crate::deployment::{Deployment, THRONG};

/// The keys that reach the broker, with this file of authorities and this password.
fn endpoint(broker: &Broker, authority: &str, password: &str) -> String {
    let [authority, certificate, key] = [authority, "host.pem", "host.key"].map(|name| broker.path(name));
    let tls = format!("authority = {authority:?}\ncertificate = {certificate:?}\nkey = {key:?}");
    format!("url = 'mqtts://127.0.0.1:{}'\n{tls}\nusername = 'throng'\n{password}", broker.port)
}

fn trusted(broker: &Broker) -> String {
    endpoint(broker, "authority.pem", &format!("password_file = {:?}", broker.path("password")))
}

fn publish(broker: &Broker, prefix: &str, count: usize) -> Vec<String> {
    let ids = Vec::from_iter((0..count).map(|number| format!("{prefix}{number:04}")));
    run(
        &mut broker.mosquitto_client("pub", "-t fleet/all -l"),
        &String::from_iter(ids.iter().map(|id| report(id) + "\n")),
    );
    ids
}

/// The reader has a lasting session, which keeps what comes meanwhile.
fn reader(broker: &Broker) -> Command {
    broker.mosquitto_client("sub", "-t seen/# -c -i reader -x 3600 -v -W 120")
}

/// The events of this many topics, one of each.
fn read(broker: &Broker, count: usize) -> (Vec<String>, Vec<Value>) {
    let (mut reader, mut topics) = (reader(broker).stdout(Stdio::piped()).spawn().unwrap(), BTreeSet::new());
    let message = |line: String| {
        let (topic, json) = line.split_once(' ').unwrap();
        topics.insert(topic.to_owned()).then(|| serde_json::from_str(json).unwrap())
    };
    let events = BufReader::new(reader.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap)
        .filter_map(message)
        .take(count)
        .collect();
    reader.kill().and_then(|()| reader.wait()).unwrap();
    (topics.into_iter().collect(), events)
}

#[test]
#[ignore = "needs Mosquitto; .ci/connectors runs it"]
fn nothing_is_lost_or_doubled_in_either_direction_while_the_broker_and_the_roles_restart() {
    let mut broker = Broker::mosquitto();
    let (from_file, from_variable) =
        (trusted(&broker), endpoint(&broker, "authority.pem", "password_env = 'MQTT_PASSWORD'"));
    let settings = format!(
        "{PATIENT}
         [sources.fleet]\n{from_file}\ntopics = ['fleet/#']\nlateness = '30s'
         [sources.phones]\n{from_variable}\ntopics = ['owntracks/+/+']\nformat = 'owntracks'\nlateness = '30s'
         [sinks.seen]\n{from_file}\nstream = 'Seen'\ntopic = 'seen/{{id}}'"
    );
    let deployment = Deployment::new(&[("throng.toml", &settings), RULES]).launched_by(|_| {
        let mut command = Command::new(THRONG);
        command.env("MQTT_PASSWORD", PASSWORD);
        command
    });
    let up = deployment.start("up");
    assert!(up.line().contains("ready"));
    let await_source = |name, holds: fn(&Value) -> bool| entry_when(&deployment, "sources", name, holds);
    for name in ["fleet", "phones"] {
        await_source(name, |source| source["connected"] == true);
    }
    run(reader(&broker).arg("-E"), "");

    let location = json!({"_type": "location", "tst": now() / 1_000, "lat": 1.5, "lon": 2.5});
    run(
        &mut broker.mosquitto_client("pub", "-t owntracks/ann/phone -r -l"),
        &format!("{location}\n{location}\nnot JSON\n"),
    );
    let phones = await_source("phones", |source| source["unreadable"] == 1 && source["repeats"] == 1);
    assert!(phones["on_time"] == 1 && says(&phones["complaint"], "owntracks/ann/phone"), "{phones}");
    let mut sent = [vec!["ann/phone".to_owned()], publish(&broker, "a", 1_000)].concat();

    // These reach a process that never logs them.
    kill(&deployment, "sources", "fleet", || sent.extend(publish(&broker, "b", 500)));
    await_source("fleet", |source| source["on_time"].as_u64() >= Some(500));

    broker.stop();
    await_source("fleet", |source| source["connected"] == false && says(&source["fault"], "keeps trying"));
    sent.push(kill_waiting_sink(&deployment));
    broker.start();
    sent.extend(publish(&broker, "c", 500));

    sent.sort();
    let (topics, events) = read(&broker, sent.len());
    assert!(topics.contains(&"seen/ann%2Fphone".into()) && events.is_sorted_by_key(|event| event["at"].as_i64()));
    assert_eq!((subjects(&events), subjects(&exported(&deployment))), (sent.clone(), sent));
    assert!(!up.notes().concat().contains("secret"));
}

#[test]
#[ignore = "needs Mosquitto; .ci/connectors runs it"]
fn a_replay_publishes_what_the_broker_takes_and_names_a_wrong_password_or_authority() {
    let broker = Broker::mosquitto();
    let input =
        format!("id,ts,lat,lon,route\na,1700000000,1,2,\nb,1700000001,1,2,{}\n#,1700000002,1,2,", "x".repeat(25_000));
    let deployment = Deployment::new(&[RULES, ("in.csv", &input), ("wrong", "secret")]);
    let replay = |endpoint: String| {
        let sink = "stream = 'MNLocationReport'\ntopic = 'seen/{id}'\nretain = true";
        deployment.write("throng.toml", &format!("networks = ['seen']\n[sinks.all]\n{endpoint}\n{sink}"));
        deployment.start("run --input in.csv --sinks").failure()
    };
    for (authority, password, cause) in [
        ("authority.pem", "password_file = 'wrong'", "refused the login"),
        ("authority.pem", "password_env = 'a secret'", "that `password_env` names is not set"),
        ("stranger.pem", "", "UnknownIssuer"),
        ("host.key", "", "host.key: it has no certificate"),
    ] {
        let told = replay(endpoint(&broker, authority, password));
        assert!(told.contains(cause) && !told.contains("secret"), "{told}");
    }
    let told = replay(trusted(&broker));
    assert!(told.contains("stored 2 events; 1 were refused") && told.contains("limit of 20000 bytes"), "{told}");
    assert_eq!(read(&broker, 2).0, ["seen/%23", "seen/a"]);
}
