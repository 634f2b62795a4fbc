//! Kafka, against a broker of its protocol, with librdkafka at the other end.

use std::collections::BTreeSet;
use std::time::Duration;

use rskafka::client::ClientBuilder;
use rskafka::client::partition::UnknownTopicHandling;
use serde_json::Value;

use super::brokers::Broker;
use super::{PATIENT, RULES, entry_when, exported, kill, kill_waiting_sink, once_each, report, says, subjects};
use crate::deployment::{Deployment, eventually};
use crate::phone::wait;

fn client(broker: &Broker) -> rskafka::client::Client {
    wait(ClientBuilder::new(vec![format!("127.0.0.1:{}", broker.port)]).build()).unwrap()
}

fn create(broker: &Broker, topic: &str, partitions: i32) {
    wait(client(broker).controller_client().unwrap().create_topic(topic, partitions, 1, 10_000)).unwrap();
}

/// With their ids as keys, which are shared out as Java's client does.
fn produce(broker: &Broker, compression: &str, count: usize) -> Vec<String> {
    let ids = Vec::from_iter((0..count).map(|number| format!("{compression}{number}")));
    let records = String::from_iter(ids.iter().map(|id| format!("{id}|{}\n", report("in the key"))));
    broker.kcat(&format!("-P -t fleet -K | -z {compression} -X partitioner=murmur2"), &records);
    ids
}

/// Each key with its partition.
fn places(records: &[Value]) -> BTreeSet<(String, Option<i64>)> {
    records
        .iter()
        .filter_map(|record| Some((record["key"].as_str()?.to_owned(), record["partition"].as_i64())))
        .collect()
}

#[test]
#[ignore = "needs a broker; .ci/connectors runs it"]
fn nothing_is_lost_or_doubled_in_either_direction_while_the_broker_and_the_roles_restart() {
    let mut broker = Broker::kafka();
    ["fleet", "seen"].into_iter().for_each(|topic| create(&broker, topic, 3));
    broker.kcat("-P -t fleet", &report("before the source began"));
    let settings = format!(
        "{PATIENT}
         [sources.fleet]\nurl = 'kafka://127.0.0.1:{0}'\ntopics = ['fleet']\nfields.id = '$key'\nlateness = '30s'
         [sinks.seen]\nurl = 'kafka://127.0.0.1:{0}'\nstream = 'Seen'\ntopic = 'seen'",
        broker.port
    );
    let deployment = Deployment::up("", &[("throng.toml", &settings), RULES]);
    let await_source = |holds: fn(&Value) -> bool| entry_when(&deployment, "sources", "fleet", holds);
    await_source(|source| source["connected"] == true);
    let mut sent = [produce(&broker, "none", 1_000), produce(&broker, "gzip", 100)].concat();
    await_source(|source| source["on_time"] == 1_100);

    kill(&deployment, "sources", "fleet", || sent.extend(produce(&broker, "snappy", 400)));
    await_source(|source| source["on_time"] == 400);

    broker.stop();
    await_source(|source| source["connected"] == false && says(&source["fault"], "keeps trying"));
    sent.push(kill_waiting_sink(&deployment));
    broker.start();
    sent.extend([produce(&broker, "lz4", 200), produce(&broker, "zstd", 200)].concat());

    sent.sort();
    let records = eventually(|| {
        std::thread::sleep(Duration::from_secs(1));
        Some(broker.kcat("-C -t seen -e -J", "")).filter(|all| places(all).len() >= sent.len())
    });
    let event = |record: &Value| {
        let event: Value = serde_json::from_str(record["payload"].as_str().unwrap()).unwrap();
        assert_eq!([&record["headers"][1], &record["key"]], [&event["id"], &event["event"]["id"]]);
        event
    };
    let events = once_each(records.iter().map(event).collect());
    assert_eq!((subjects(&events), subjects(&exported(&deployment))), (sent.clone(), sent));
    assert!(places(&records).is_superset(&places(&broker.kcat("-C -t fleet -e -J", ""))));
}

#[test]
#[ignore = "needs a broker; .ci/connectors runs it"]
fn a_source_waits_for_its_topic_reads_what_a_replay_wrote_and_counts_what_was_deleted_unread() {
    let broker = Broker::kafka();
    let settings = format!(
        "{PATIENT}
         sources.all = {{ url = 'kafka://127.0.0.1:{0}', topics = ['all'], start = 'earliest' }}
         sinks.all = {{ url = 'kafka://127.0.0.1:{0}', topic = 'all', stream = 'MNLocationReport' }}",
        broker.port
    );
    let deployment = Deployment::new(&[RULES, ("in.csv", "id,ts,lat,lon\na,1700000000,1,2\nb,1700000001,3,4\n")]);
    let writer = Deployment::new(&[("throng.toml", &settings), RULES]);
    deployment.write("throng.toml", settings.rsplit_once('\n').unwrap().0);
    let up = deployment.start("up");
    assert!(up.line().contains("ready"));
    entry_when(&deployment, "sources", "all", |source| says(&source["fault"], "it has no topic all"));

    let input = deployment.path("in.csv");
    let replayed = writer.start(&format!("run --input {} --sinks --emit MNLocationReport", input.display())).finish();
    entry_when(&deployment, "sources", "all", |source| source["late"] == 2 && source["late_share"] == 1.0);
    assert_eq!(subjects(&exported(&deployment)), subjects(&replayed));

    kill(&deployment, "sources", "all", || {
        broker.kcat("-P -t all", &["c", "d", "e", "f"].map(report).join("\n"));
        let partition = wait(client(&broker).partition_client("all", 0, UnknownTopicHandling::Error)).unwrap();
        wait(partition.delete_records(5, 10_000)).unwrap();
    });
    entry_when(&deployment, "sources", "all", |source| source["missed"] == 3 && source["messages"] == 1);
    deployment.await_status_line("deleted 3 records before the source all read them");
}
