use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use throng_store::Server;

use super::*;

fn setting(name: &str) -> String {
    std::env::var(format!("THRONG_TEST_POSTGRES_{name}")).expect("run this under .ci/postgres")
}

fn at(address: &str, options: &str, password: &str) -> Database {
    let url = format!("postgres://throng@{address}/postgres{options}");
    let mut server = Server::parse(&url, Path::new(&setting("CERTIFICATES"))).unwrap();
    server.set_password(password.as_bytes());
    Database::Postgres(Box::new(server))
}

fn address() -> String {
    format!("127.0.0.1:{}", setting("PORT"))
}

fn database() -> Database {
    at(&address(), "", &setting("PASSWORD"))
}

fn execute(sql: &str) {
    let url = format!("postgres://throng:{}@{}/postgres", setting("PASSWORD"), address());
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let (client, connection) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await.unwrap();
        tokio::spawn(connection);
        client.batch_execute(sql).await.unwrap();
    });
}

#[test]
#[ignore = "needs .ci/postgres"]
fn every_type_is_read_whatever_the_servers_habits() {
    execute(
        "create schema fleet;
         create table fleet.\"Depots\" (id text, n int, price numeric, open bool, seen timestamptz, day date, tags text[]);
         insert into fleet.\"Depots\" values ('b', null, 'NaN', null, 'infinity', null, null),
           ('007', -1, 1.250, true, '2024-01-31 13:05:09.5+00', '2024-02-03', '{a,b}')",
    );
    let expected = [
        "{id string, n long, price double, open boolean, seen long, day string, tags string}",
        r#"["007",-1,1.25,true,1706706309500,"2024-02-03","{a,b}"]"#,
        r#"["b",null,null,null,null,null,null]"#,
        "kept 1 row with a null: `seen` is not a whole number (row 1: `infinity`)",
    ];
    assert_eq!(read(&database(), Query::Table("fleet.Depots")).unwrap(), expected);
    assert_eq!(read(&database(), Query::Sql("select 1.5 as x where false")).unwrap(), ["{x double}"]);
    assert_eq!(read(&database(), Query::Table("none")).unwrap_err(), "relation \"none\" does not exist");
}

#[test]
#[ignore = "needs .ci/postgres"]
fn text_stays_text() {
    super::text_stays_text(&database());
    let fields = [("text", Type::String), ("list", Type::Array(Type::String.into()))];
    let tally = store(&database(), "nul", &fields, [(0, vec!["a\0".into(), Value::Row(Row::new(["\0".into()]))])]);
    assert_eq!((tally.stored, tally.altered), (1, 1));
    assert_eq!(sql(&database(), "select text, list->>0 as first from nul"), ["[\"a\u{fffd}\",\"\u{fffd}\"]"]);
    let long = Arc::new(Schema::new("A", [("x".repeat(64).as_str(), Type::Long)]));
    assert!(start(database(), "long", long).err().unwrap().to_string().contains("63 bytes"));
}

#[test]
#[ignore = "needs .ci/postgres"]
fn nothing_is_stored_twice() {
    super::nothing_is_stored_twice(&database());
}

#[test]
#[ignore = "needs .ci/postgres"]
fn the_users_own_tables_are_respected() {
    super::the_users_own_tables_are_respected(&database(), execute);
}

#[test]
#[ignore = "needs .ci/postgres"]
fn tls_and_the_password_are_checked() {
    let attempt = |address: &str, options: &str, password: &str| {
        let query = Query::Sql("select ssl from pg_stat_ssl where pid = pg_backend_pid()");
        read(&at(address, options, password), query).map(|mut lines| lines.remove(1))
    };
    let (right, password) = (address(), setting("PASSWORD"));
    // The certificate names only the address.
    let other_name = right.replace("127.0.0.1", "localhost");
    assert_eq!(attempt(&right, "", &password).unwrap(), "[false]");
    for (address, options) in [
        (&right, "?sslmode=prefer"),
        (&right, "?sslmode=require"),
        (&right, "?sslmode=verify-full&sslrootcert=authority.pem"),
        (&other_name, "?sslmode=verify-ca&sslrootcert=authority.pem"),
    ] {
        assert_eq!(attempt(address, options, &password).unwrap(), "[true]", "{options}");
    }
    for (address, options, cause) in [
        (&right, "?sslmode=verify-full&sslrootcert=stranger.pem", "UnknownIssuer"),
        (&right, "?sslmode=require&sslrootcert=stranger.pem", "UnknownIssuer"),
        (&right, "?sslmode=verify-full&sslrootcert=absent.pem", "absent.pem"),
        (&other_name, "?sslmode=verify-full&sslrootcert=authority.pem", "not valid for name"),
    ] {
        let refusal = attempt(address, options, &password).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert_eq!(attempt(&right, "", "wrong").unwrap_err(), "password authentication failed for user \"throng\"");
}

/// Passes bytes to and from the server. While `away` is set it loses the server's answers, and hangs up.
fn relay(away: Arc<AtomicBool>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let near = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let (mut server, away) = (TcpStream::connect(address()).unwrap(), away.clone());
            let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            thread::spawn(move || (std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
            thread::spawn(move || {
                let mut bytes = [0; 4_096];
                while let Ok(count @ 1..) = server.read(&mut bytes)
                    && !away.load(SeqCst)
                    && client.write_all(&bytes[..count]).is_ok()
                {}
                client.shutdown(Shutdown::Both)
            });
        }
    });
    near
}

#[test]
#[ignore = "needs .ci/postgres"]
fn a_batch_whose_answer_was_lost_is_stored_once_when_the_server_is_back() {
    let away = Arc::new(AtomicBool::new(false));
    let relayed = at(&relay(away.clone()), "", &setting("PASSWORD"));
    let mut sink = start(relayed, "patient", Arc::new(Schema::new("A", [("n", Type::Long)]))).unwrap();
    offer(&mut sink, numbers(0..100));
    assert!(sink.flush(PATIENCE));

    away.store(true, SeqCst);
    offer(&mut sink, numbers(100..300));
    while sink.tally().fault.is_none() {
        thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(sink.tally().waiting, 200);

    away.store(false, SeqCst);
    assert!(sink.flush(PATIENCE));
    let tally = sink.tally();
    assert_eq!((tally.stored + tally.repeats, tally.fault), (300, None));
    assert_eq!(sql(&database(), "select count(*), count(distinct n) as kinds from patient"), ["[300,300]"]);
}
