//! The settings of sources and sinks.

use crate::{repository, throng};

#[test]
fn slips_are_refused_with_their_place_and_cause_and_no_secret_is_shown() {
    let source = |keys: &str| format!("[sources.s]\n{}", keys.replace("; ", "\n"));
    let mqtt = |keys: &str| source(&format!("url = 'mqtt://localhost'; topics = ['a/#']; {keys}"));
    let sink = |keys: &str| format!("[sinks.s]\nstream = 'ClusterList'\n{}", keys.replace("; ", "\n"));
    for (settings, causes) in [
        (source("format = 'json'"), ["throng.toml:1", "needs a `url`"]),
        (source("url = 'mqqt://localhost'"), ["throng.toml:2", "did you mean `mqtt`?"]),
        (source("url = 'localhost:1883'"), ["throng.toml:2", "begins with its scheme"]),
        (source("url = 'mqtt://localhost/a/b'"), ["throng.toml:2", "just HOST or HOST:PORT"]),
        (source("url = 'tcp://localhost'"), ["throng.toml:2", "just HOST:PORT"]),
        (source("url = 'http://localhost:99999/?secret'"), ["[sources.s]", "invalid port"]),
        (source("url = 'mqtt://localhost'"), ["throng.toml:1", "`topics`"]),
        (source("url = 'mqtt://localhost'; topics = ['a/#/b']"), ["throng.toml:3", "`#` comes last"]),
        (source("url = 'kafka://localhost,[::1]:9'; topics = ['a/b']"), ["throng.toml:3", "a Kafka topic has"]),
        (source("url = 'http://localhost'; every = '10ms'"), ["throng.toml:3", "at least 1s"]),
        (source("url = 'http://localhost'; items = 'a'"), ["throng.toml:3", "gtfs-realtime takes no `items`"]),
        (source("url = 'http://localhost'; headers.X = \"a\\r\\nsecret: b\""), ["[sources.s]", "HTTP forbids"]),
        (source("url = 'http://localhost'; headers.authorization = 'secret'"), ["[sources.s]", "`headers_env`"]),
        (source("url = 'mqtt://u:secret@localhost'"), ["[sources.s]", "holds a login"]),
        (mqtt("password = 'secret'"), ["[sources.s]", "`password_env`"]),
        (mqtt("password_env = 'X'"), ["throng.toml:1", "needs a `username`"]),
        (mqtt("latenes = '1s'"), ["throng.toml:4", "did you mean `lateness`?"]),
        (mqtt("topic = 'a'"), ["throng.toml:4", "did you mean `topics`?"]),
        (mqtt("format = 'owntraks'"), ["throng.toml:4", "did you mean `owntracks`?"]),
        (mqtt("authority = 'ca.pem'"), ["throng.toml:4", "takes the scheme mqtts"]),
        (mqtt("type = 'MNLocationRepot'"), ["throng.toml:4", "did you mean `MNLocationReport`?"]),
        (mqtt("fields.sped = 'v'"), ["throng.toml:4", "did you mean `speed`?"]),
        (mqtt("fields.id = '$topic.0'"), ["throng.toml:4", "N from 1"]),
        (mqtt("time_format = 'yesterday'"), ["[sources.s]", "`time_format`"]),
        ("[sources.'../s']\nurl = 'http://localhost'".into(), ["throng.toml:1", "letters, digits"]),
        (sink("url = 'mqtt://localhost'"), ["throng.toml:1", "needs a `topic`"]),
        (sink("url = 'mqtt://localhost'; topic = 'a/#'"), ["throng.toml:4", "no `+` or `#`"]),
        (sink("url = 'mqtt://localhost'; topic = 'a/{id'"), ["throng.toml:4", "enclose the name of a field"]),
        (sink("url = 'mqtt://localhost'; topic = '{cluster}'"), ["throng.toml:4", "did you mean `clusters`?"]),
        (sink("url = 'kafka://localhost'; topic = 'a'; record_key = '{id}'"), ["throng.toml:5", "no field `id`"]),
        (sink("url = 'http://localhost'; batch = 0"), ["throng.toml:4", "from 1 to"]),
        (sink("url = 'http://localhost'; file = 'a.db'"), ["throng.toml:4", "a webhook takes no `file`"]),
        (sink("url = 'tcp://localhost:1'"), ["throng.toml:1", "HTTP, MQTT or Kafka"]),
        (sink("file = 'a.csv'"), ["throng.toml:3", "*.jsonl"]),
        (sink("file = 'a.jsonl'; max_spool = 100"), ["throng.toml:4", "at least 1 MB"]),
    ] {
        let done = throng(repository(&[("throng.toml", &settings)]).path(), "check");
        done.failed_saying(&causes);
        assert!(!done.stderr.contains("secret"), "{}", done.stderr);
    }
}

#[test]
fn a_source_does_not_start_under_a_wrong_name_or_without_its_secret() {
    let repo = repository(&[("throng.toml", "sources.buses.url_env = 'THE_FEED_THAT_NOBODY_SET'")]);
    assert_eq!(throng(repo.path(), "check").code, Some(0));
    throng(repo.path(), "source busses").failed_saying(&["did you mean `buses`?"]);
    throng(repo.path(), "source buses").failed_saying(&["[sources.buses]", "`url_env` names is not set"]);
}
