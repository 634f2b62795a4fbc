use throng_repo::Repository;

use super::*;

/// The events as text, their digests, and why others were left out.
fn decode(settings: &str, topic: &str, payload: &str) -> (Vec<String>, Vec<u64>, Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    let settings = format!("[sources.s]\nurl = 'mqtt://localhost'\ntopics = ['#']\n{settings}");
    std::fs::write(folder.path().join("throng.toml"), settings).unwrap();
    let mut decoder = Decoder::new(&Repository::open(folder.path()).unwrap().source("s").unwrap()).unwrap();
    let (mut events, mut causes) = (Vec::new(), Vec::new());
    let message = Message { payload: payload.as_bytes(), topic, key: b"k7", time: 99 };
    decoder.decode(&message, &mut events, &mut |_, why| causes.push(why));
    let text = |Event { kind, time, fields }: &Event| {
        fields.iter().fold(format!("{kind} {time}"), |text, (name, value)| format!("{text} {name}={value:?}"))
    };
    (events.iter().map(|(_, event)| text(event)).collect(), events.iter().map(|(digest, _)| *digest).collect(), causes)
}

#[test]
fn json_is_read_by_its_usual_names_or_as_mapped() {
    let report = r#"MNLocationReport 1700000000000 id=Text("a") lat=Float(1.5) lon=Float(2.5)"#;
    for (settings, payload) in [
        ("", r#"{"id":"a","ts":1700000000,"lat":1.5,"lon":2.5}"#),
        ("", "\u{feff}[{\"deviceId\":\"a\",\"Timestamp\":\"2023-11-14T22:13:20Z\",\"Latitude\":\" 1.5\",\"lng\":2.5}]"),
        ("", r#"{"id":"9-f-0","type":"MNLocationReport","at":1700000000000,"event":{"id":"a","lat":1.5,"lon":2.5}}"#),
        (
            "items = 'data.all'\ntime_format = '%d/%m/%Y %H:%M:%S'
             fields = { id = '$topic.2', ts = '/t.x', lat = 'p.1', lon = 'p.0' }",
            r#"{"data":{"all":[{"t.x":"14/11/2023 22:13:20","p":[2.5,1.5]}]}}"#,
        ),
    ] {
        // Logs and bookmarks hold the digest, so a change would make every event that comes again a new one.
        assert_eq!(decode(settings, "fleet/a", payload), (vec![report.into()], vec![DIGEST], vec![]), "{payload}");
    }
    let (events, ..) = decode("type = 'Reading'\nfields.id = '$key'", "", r#"{"latitude":"7"} {"time":1700000000}"#);
    let second = r#"Reading 1700000000000 id=Text("k7") time=Int(1700000000)"#;
    assert_eq!(events, [r#"Reading 99 id=Text("k7") latitude=Text("7")"#, second]);
}

#[test]
fn what_cannot_be_read_is_told_and_spoils_nothing_else() {
    for (settings, payload, cause) in [
        ("", "{\"id\":", "not JSON"),
        ("", &"[".repeat(10_000), "not JSON"),
        ("", "7", "an object"),
        ("", r#"{"lat":1,"lon":2}"#, "no id"),
        ("", r#"{"id":"a","ts":"soon"}"#, "time"),
        ("fields.ts = 'when'", r#"{"id":"a"}"#, "time"),
        ("items = 'all'", "{}", "nothing at /all"),
        ("format = 'owntracks'", r#"{"_type":"encrypted"}"#, "encrypted"),
        ("format = 'owntracks'", r#"{"_type":"location"}"#, "latitude"),
        ("format = 'gtfs-realtime'", "<html>", "not a GTFS Realtime feed"),
        ("format = 'nmea'", "!AIVDM,1,1,,A,13u?etPv2;0n:dDPwUM1U1Cb069D,0*00", "checksum"),
    ] {
        let (events, _, causes) = decode(settings, "owntracks/ann/phone", payload);
        assert!(events.is_empty() && causes.len() == 1 && causes[0].contains(cause), "{payload:.40}: {causes:?}");
    }
    let (events, _, causes) = decode("", "", r#"[{"id":"a"},null,{"id":"b"}]"#);
    assert_eq!((events.len(), causes.len()), (2, 1));
}

#[test]
fn owntracks_is_named_by_its_topic_and_its_other_messages_are_passed_over() {
    let read = |payload| decode("format = 'owntracks'", "owntracks/ann/phone", payload);
    let (events, ..) = read(r#"{"_type":"location","tst":1700000000,"lat":1.5,"lon":2.5,"vel":36}"#);
    let fields = r#"id=Text("ann/phone") lat=Float(1.5) lon=Float(2.5) speed=Float(10.0)"#;
    assert_eq!(events, [format!("MNLocationReport 1700000000000 {fields}")]);
    assert_eq!([read(r#"{"_type":"lwt"}"#), read("")], [Default::default(), Default::default()]);
}

const DIGEST: u64 = 2_448_296_962_577_484_031;
