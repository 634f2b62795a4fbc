//! `throng.toml` and the environment.

mod common;

use std::path::Path;

use common::{assert_says, open, repository, write};
use throng_repo::{Choice, Error, Interface, Outlet, Repository, Rules, Settings, Storage};

fn with(settings: &str, variables: &[(&str, &str)]) -> Result<Repository, Error> {
    open(&repository(&[("throng.toml", settings)]), variables)
}

fn period(rules: &Rules) -> Option<i64> {
    rules.program.statements.iter().find_map(|statement| match statement.schedule()? {
        throng_model::calendar::Schedule::Every(period) => Some(*period),
        _ => None,
    })
}

#[test]
fn the_shipped_file_shows_the_defaults() {
    let (shown, default) = (open(&repository(&[]), &[]).unwrap().settings, Settings::default());
    assert_eq!((shown.link, shown.bus), (default.link, default.bus));
    assert_eq!((shown.storage, shown.balancer), (default.storage, default.balancer));
    assert_eq!(shown.history, default.history);
}

#[test]
fn every_host_setting_comes_alike_from_the_file_and_the_environment() {
    let all = [
        ("link.listen", "'127.0.0.1:1'", "127.0.0.1:1"),
        ("link.lateness", "3", "3"),
        ("link.max_ahead", "'1h'", "1h"),
        ("bus.interface", "'auto'", "auto "),
        ("bus.peers", "['a.example', '192.0.2.1']", "a.example, 192.0.2.1,"),
        ("bus.domain", "7", "7"),
        ("bus.deployment", "'12'", "12"),
        ("storage.data", "'var'", "var\r"),
        ("storage.checkpoints", "'s3://b/p'", "s3://b/p"),
        ("storage.checkpoint_every", "'500ms'", "500ms"),
        ("storage.retention", "'1d'", "1d"),
        ("storage.max_log", "'1GiB'", "1 GiB"),
        ("storage.max_backlog", "64000", "64KB"),
        ("history.outputs", "false", "false"),
        ("history.max_size", "'1GB'", "1GB"),
        ("balancer.patience", "'1s'", "1s"),
        ("balancer.warm_up", "0", "0s"),
        ("balancer.rotate_every", "'2min'", "2min"),
        ("balancer.follow_edits", "false", "False"),
    ];
    let file = with(&all.map(|(key, value, _)| format!("{key} = {value}\n")).concat(), &[]).unwrap().settings;
    let variables = all.map(|(key, _, value)| (format!("THRONG_{}", key.replace('.', "_").to_uppercase()), value));
    for folder in [repository(&[]), repository(&[("throng.toml", "")])] {
        let given = Repository::open_with_variables(folder.path(), variables.clone()).unwrap().settings;
        assert_eq!((&given.link, &given.bus), (&file.link, &file.bus));
        assert_eq!((&given.storage, given.balancer), (&file.storage, file.balancer));
        assert_eq!(given.history, file.history);
    }
    assert_eq!(
        (file.bus.interface, file.storage.max_log, file.balancer.rotate_every),
        (Interface::Auto, 1 << 30, 120_000)
    );
}

#[test]
fn a_bad_value_is_blamed_on_its_line_or_its_variable() {
    for (key, value, cause) in [
        ("link.listen", "here", "socket address"),
        ("bus.interface", "eth0", "neither an IPv4 address nor \"auto\""),
        ("storage.data", "s3://b", "not a URL"),
        ("storage.checkpoint_every", "499ms", "at least 500ms"),
        ("storage.retention", "soon", "not a length of time"),
        ("storage.max_log", "999KB", "at least 1 MB"),
        ("storage.max_log", "99999999999999999999GB", "at most 1 PB"),
        ("storage.max_backlog", "256", "at least 64 kB"),
        ("storage.max_backlog", "-1MB", "not a size"),
        ("balancer.patience", "2d", "at most 1d"),
        ("balancer.rotate_every", "0", "at least 1s"),
    ] {
        assert_says(with(&format!("\n{key} = '{value}'"), &[("THRONG_BUS_DOMAIN", "1")]), &["throng.toml:2:", cause]);
        let name = format!("THRONG_{}", key.replace('.', "_").to_uppercase());
        assert_says(open(&repository(&[]), &[(&name, value)]), &[&format!("{name}: "), cause]);
    }
}

#[test]
fn faults_in_the_environment_name_the_variable() {
    let folder = repository(&[]);
    for (name, value, cause) in [
        ("THRONG_LINK_LATNESS", "1s", "did you mean `THRONG_LINK_LATENESS`?"),
        ("THRONG_BUS_COLOUR", "red", "the choices are THRONG_BUS_INTERFACE, "),
        ("THRONG_BUS_DOMAIN", "one", "not a whole number"),
        ("THRONG_BUS_DOMAIN", "70000", "70000"),
        ("THRONG_BUS_PEERS", "a, b:7400", "`b:7400` is not a host"),
        ("THRONG_BUS_PEERS", "192.0.2", "`192.0.2` is not a host"),
        ("THRONG_BUS_PEERS", &"a,".repeat(65), "at most 64 hosts"),
        ("THRONG_BALANCER_FOLLOW_EDITS", "maybe", "not true or false"),
        ("THRONG_NETWORKS", "clusters,vesels", "did you mean `vessels`?"),
        ("THRONG_PARAMETERS__cluster__D", "1", "did you mean `clusters`?"),
        ("THRONG_PARAMETERS__clusters__EVRY", "1", "did you mean `EVERY`?"),
        ("THRONG_PARAMETERS__clusters__CN", "2.5", "not a whole number"),
        ("THRONG_PARAMETERS_clusters_CN", "2", "double underscores"),
        ("THRONG_SINKS__alerts__STRAEM", "X", "did you mean `THRONG_SINKS__alerts__STREAM`?"),
        ("THRONG_SINKS__alerts__STREAM", "X", "needs a `file`"),
        ("THRONG_SINKS__alerts__FILE", "a.db", "`stream`"),
        ("THRONG_TABLES__t__COLUMNS", "a float", "one of string"),
        ("THRONG_TABLES__t__DATABASE", "postgres://u:secret@localhost/d", "not a URL"),
        ("THRONG_DATABASES__d__URL", "postgres://u:secret@localhost/d", "holds a password"),
        ("THRONG_STORAGE_CHECKPOINTS", "s3://u:secret@b/p", "no credentials"),
    ] {
        let rules = open(&folder, &[(name, value)]).and_then(|repository| repository.rules(&Choice::default()));
        assert_says(rules, &[&format!("{name}: "), cause]);
    }
}

#[test]
fn a_space_that_is_none_is_named() {
    let error = with("version\u{a0}= 1", &[]).err().unwrap().to_string();
    assert!(error.contains("U+00A0"), "{error}");
}

#[test]
fn other_variables_are_ignored() {
    let names = "LOG REPO NAME SEEDS BLESS VERSION TEST_POSTGRES_PORT GATEWAY_PORT BALANCER BALANCER_PORT \
        BALANCER_SERVICE_HOST BALANCER_SERVICE_PORT BALANCER_SERVICE_PORT_DDS BALANCER_PORT_7400_UDP \
        BALANCER_PORT_7400_UDP_ADDR BUS_0_SERVICE_HOST SINKS_PORT STORAGE_S3_PORT_9000_TCP_PORT";
    let variables = names.split(' ').map(|name| (format!("THRONG_{name}"), "x"));
    let variables = variables.chain([("THRONG_STORAGE_CHECKPOINTS".into(), ""), ("LINK_LISTEN".into(), "x")]);
    let settings = Repository::open_with_variables(repository(&[]).path(), variables).unwrap().settings;
    assert_eq!(settings.storage.checkpoints, None);
}

#[test]
fn variables_reach_sections_with_users_names() {
    let folder = repository(&[
        ("throng.toml", "parameters.clusters.EVERY = 5\nsinks.Alerts = { stream = 'Old', database = 'gone' }"),
        ("networks/n/N.epl", "insert into N select t.b as b from MNLocationReport as r unidirectional, my_T as t"),
    ]);
    let variables = [
        ("THRONG_NETWORKS", "clusters,n"),
        ("THRONG_PARAMETERS__clusters__EVERY", "4s"),
        ("THRONG_SINKS__Alerts__STREAM", "N"),
        ("THRONG_SINKS__Alerts__FILE", "a.db"),
        ("THRONG_DATABASES__Fleet__URL_ENV", "FLEET"),
        ("THRONG_TABLES__my_T__DATABASE", "Fleet"),
        ("THRONG_TABLES__my_T__COLUMNS", "a string, b int"),
    ];
    let repository = open(&folder, &variables).unwrap();
    let rules = repository.rules(&Choice::default()).unwrap();
    assert_eq!(period(&rules), Some(4_000));
    assert!(matches!(&rules.tables[0].1.storage, Storage::Database(name, _) if name == "Fleet"));
    let sink = repository.sinks(&rules.program).remove(0).1.unwrap();
    let outlet = Outlet::Table { storage: Storage::File(folder.path().join("a.db")), table: "Alerts".into() };
    assert_eq!((&*sink.name, sink.outlet), ("Alerts", outlet));
}

#[test]
fn test_cases_take_no_parameters_from_the_environment() {
    let folder = repository(&[]);
    let periods = [&[][..], &[("THRONG_PARAMETERS__clusters__EVERY", "77s")]].map(|variables| {
        let repository = open(&folder, variables).unwrap();
        let case = repository.cases(&["clusters".into()]).unwrap().remove(0);
        period(&repository.trial(&case, folder.path(), &mut |_| unreachable!()).unwrap().rules)
    });
    assert_eq!(periods[0], periods[1]);
}

#[test]
fn data_and_checkpoints_are_absolute_or_in_s3() {
    for (settings, data, store) in [
        ("", "data", "data/checkpoints"),
        ("storage.data = './var/'", "var", "var/checkpoints"),
        ("storage = { data = '/var/t', checkpoints = 'kept' }", "/var/t", "kept"),
    ] {
        let folder = repository(&[("throng.toml", settings)]);
        let (repository, root) = (open(&folder, &[]).unwrap(), folder.path().canonicalize().unwrap());
        assert_eq!(repository.data_folder().unwrap(), root.join(data));
        assert_eq!(Path::new(&repository.checkpoint_store().unwrap()), root.join(store));
    }
    let store = |url: &str| with(&format!("storage.checkpoints = '{url}'"), &[])?.checkpoint_store();
    assert_eq!([store("s3://b/p/q/").unwrap(), store("s3://b").unwrap()], ["s3://b/p/q", "s3://b"]);
    for (url, cause) in [
        ("gs://b/p", "is a folder, or s3://"),
        ("s3:/b", "is a folder, or s3://"),
        ("", "is a folder, or s3://"),
        ("s3:///p", "name of a bucket"),
        ("s3://b/../p", "has a prefix with"),
        ("s3://key:secret/x@b/p", "no credentials"),
        ("s3://b/p?key=secret", "no credentials"),
    ] {
        assert_says(store(url), &["throng.toml", cause]);
    }
}

#[test]
fn an_automatic_interface_is_not_loopback() {
    let folder = repository(&[]);
    let names = |variables| open(&folder, variables).unwrap().domain_and_deployment().unwrap();
    assert!(names(&[]).1.starts_with("local_"));
    assert_eq!(names(&[("THRONG_BUS_INTERFACE", "auto")]), (0, "throng".into()));
}

#[test]
fn a_copy_of_the_settings_stands_in_for_a_broken_file() {
    let folder = repository(&[("throng.toml", "[lin")]);
    write(&folder, "data/kept.toml", "storage.data = 'var'");
    let repository = Repository::open_with_settings(folder.path(), &folder.path().join("data/kept.toml")).unwrap();
    assert_eq!(repository.data_folder().unwrap(), folder.path().canonicalize().unwrap().join("var"));
    assert_says(Repository::open_with_settings(folder.path(), &folder.path().join("none.toml")), &["none.toml"]);
}
