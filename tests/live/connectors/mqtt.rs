//! MQTT, against Mosquitto.

use std::process::Command;

use serde_json::{Value, json};
use throng_model::time::now;

use super::brokers::{Broker, PASSWORD};
use super::{RULES, entry_when, exported, kill, once_each, report, says, subjects};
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
    broker.mosquitto_client("pub", "-t fleet/all -l", &String::from_iter(ids.iter().map(|id| report(id) + "\n")));
    ids
}

/// The reader has a lasting session, which keeps what comes meanwhile.
fn read(broker: &Broker, until: &str) -> Vec<(String, Value)> {
    let printed = broker.mosquitto_client("sub", &format!("-t seen/# -c -i reader -x 3600 -v -W 80 {until}"), "");
    let line = |(topic, json): (&str, &str)| (topic.to_owned(), serde_json::from_str(json).unwrap());
    printed.lines().map(|text| line(text.split_once(' ').unwrap())).collect()
}

#[test]
#[ignore = "needs Mosquitto; .ci/connectors runs it"]
fn nothing_is_lost_or_doubled_in_either_direction_while_the_broker_and_the_roles_restart() {
    let mut broker = Broker::mosquitto();
    let (from_file, from_variable) =
        (trusted(&broker), endpoint(&broker, "authority.pem", "password_env = 'MQTT_PASSWORD'"));
    let settings = format!(
        "networks = ['seen']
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
    read(&broker, "-E");

    let location = json!({"_type": "location", "tst": now() / 1_000, "lat": 1.5, "lon": 2.5});
    broker.mosquitto_client("pub", "-t owntracks/ann/phone -r -l", &format!("{location}\n{location}\nnot JSON\n"));
    let phones = await_source("phones", |source| source["unreadable"] == 1 && source["repeats"] == 1);
    assert!(phones["on_time"] == 1 && says(&phones["complaint"], "owntracks/ann/phone"), "{phones}");
    let mut sent = [vec!["ann/phone".to_owned()], publish(&broker, "a", 1_000)].concat();

    // These reach a process that never logs them.
    kill(&deployment, "sources", "fleet", || sent.extend(publish(&broker, "b", 500)));
    await_source("fleet", |source| source["on_time"].as_u64() >= Some(500));

    broker.stop();
    await_source("fleet", |source| source["connected"] == false && says(&source["fault"], "keeps trying"));
    entry_when(&deployment, "sinks", "seen", |sink| sink["waiting"].as_u64() > Some(0) && !sink["fault"].is_null());
    kill(&deployment, "sinks", "seen", || {});
    broker.start();
    sent.extend(publish(&broker, "c", 500));

    sent.sort();
    let (topics, events): (Vec<_>, Vec<_>) = read(&broker, &format!("-C {}", sent.len())).into_iter().unzip();
    assert!(topics.contains(&"seen/ann%2Fphone".into()) && events.is_sorted_by_key(|event| event["at"].as_i64()));
    assert_eq!((subjects(&once_each(events)), subjects(&exported(&deployment))), (sent.clone(), sent));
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
    let mut topics = Vec::from_iter(read(&broker, "-C 2").into_iter().map(|(topic, _)| topic));
    topics.sort();
    assert_eq!(topics, ["seen/%23", "seen/a"]);
}
