use std::io::Cursor;

use super::*;

/// `A` and `B` stand for the members of two reports.
fn spelled(text: &str) -> String {
    let a = r#""id":"a","ts":1700000000,"lat":1.5,"lon":2.5"#;
    let b = r#""id":"b","ts":"2023-11-14T22:13:21Z","lat":3.5,"lon":4.5"#;
    text.replace("<A>", a).replace("<B>", b)
}

fn both() -> [Vec<Value>; 2] {
    [report("a", T, 1.5, 2.5), report("b", T + 1_000, 3.5, 4.5)]
}

const STREAMABLE: [&str; 8] = [
    "[{<A>},{<B>}]",
    "\u{feff} [\r\n {<A>, \"note\": \"]}\\\"\"},\r\n {<B>},\r\n]\r\n[]",
    r#"{"count":2,"links":[{"rel":"self"}],"center":{"lat":9,"lon":9},"data":[{<A>},{<B>}]}"#,
    "{\n\"response\": {\"timestamp\": 5, \"veiculos\": [\n{<A>},\n{<B>}\n]}}",
    r#"{"COLUMNS":["id","ts","lat","lon"],"index":[0,1],"DATA":[["a",1700000000,1.5,2.5],["b",1700000001,3.5,4.5]]}"#,
    r#"[{<A>,"type":"bus"},{"type":"MNLocationReport","at":1700000001000,"event":{"id":"b","lat":3.5,"lon":4.5}}]"#,
    r#"{"type":"FeatureCollection","name":"x","features":[{"type":"Feature","geometry":null,"properties":{<A>}},
       {"type":"Feature","geometry":null,"properties":{<B>}}]}"#,
    r#"{"header":{"timestamp":1700000000},"entity":[{"id":"a","position":{"latitude":1.5,"longitude":2.5}},
       {"id":"b","time":1700000001,"position":{"latitude":3.5,"longitude":4.5}}]}"#,
];

#[test]
fn records_are_found_however_they_are_wrapped() {
    let others = [
        "// Saved by hand\n```json\n{\"data\": [{<A>,}, {<B>},],}\n```\n",
        "{<A>},\n{<B>,}",
        "{\"id\":\"a\",\"ts\":1700000000,\"gps\":{\"lat\":1.5,\"lon\":2.5},\"events\":[{\"door\":1},{}]}\n{<B>}",
        r#"{"schema":{"fields":[{"name":"lat"}]},"data":[{<A>},{<B>}]}"#,
        "{\n <A>,\n \"stops\": [{\"lat\": 7}]\n}\n{\n <B>\n}",
        "{\"data\":[{<A>}]}\n{\"data\":[{<B>}]}\n",
        r#"[{"points":[{"ts":1700000000,"lat":1.5,"lon":2.5}],"device":"a"},{"id":"x","points":[{<B>}]}]"#,
        r#"{"a":{"ts":1700000000,"lat":1.5,"lon":2.5},"1":{<B>}}"#,
        r#"{"id":{"0":"a","1":"b"},"ts":{"0":1700000000,"1":1700000001},"lat":[1.5,3.5],"lon":[2.5,4.5]}"#,
        r#"[{"id":"a","date":"2023-11-14","time":"22:13:20","lat":1.5,"lon":2.5},{<B>}]"#,
        "{<A>}\n{\"id\":\"b\",\"type\":\"bus\",\"time\":1700000001,\"gps\":{\"lat\":3.5,\"lng\":4.5}}",
    ];
    for text in STREAMABLE.into_iter().chain(others).map(spelled) {
        let stream = Source::Stream { name: "pipe".into(), bytes: Box::new(Cursor::new(text.clone())) };
        let streamed = Outcome::of(Reader::open(stream, &schemas(), Options::default(), Arc::default()).unwrap());
        for outcome in [read_with(&text, Options::default()), streamed] {
            let outcome = outcome.unwrap_or_else(|error| panic!("{text}: {error}"));
            assert_eq!((outcome.rows(), outcome.findings()), (both().to_vec(), vec![]), "{text}");
        }
    }
    let bare = read_with("[[1.5,2.5,\"a\",1700000000]]", columns("lat=1,lon=2,id=3,ts=4")).unwrap();
    assert_eq!(bare.rows(), both()[..1]);
}

#[test]
fn a_document_too_large_to_hold_gives_the_same() {
    let limits = Limits { record_bytes: 150, block_bytes: 16, ..Limits::default() };
    for text in STREAMABLE.map(spelled) {
        let padded = text.replace("},", &format!("}},{}", " ".repeat(20)));
        assert_eq!(read_within(&padded, Options::default(), limits).unwrap().rows(), both(), "{text}");
    }
    let error = read_within(spelled(&format!("[{{<A>,\"x\":\"{}\"}}]", "x".repeat(200))), Options::default(), limits);
    assert!(error.unwrap_err().to_string().contains("line 1: a record is larger than the limit"));
}

#[test]
fn an_event_with_no_position_is_not_taken_for_a_wrapper() {
    let trips = Options { table_type: 1, ..Options::default() };
    for text in [r#"{"ts":1700000000,"n":1,"values":[{},{}]}"#, r#"{"n":1,"values":[{"ts":1700000000}]}"#] {
        assert_eq!(
            read_with(text, trips.clone()).unwrap().rows(),
            [[Value::Int(T), Value::Int(1), Value::Null, Value::Null]]
        );
    }
}

#[test]
fn only_what_lies_beside_the_position_fills_a_field_from_a_nested_object() {
    let speed = |text: &str| read(text).rows()[0][4].clone();
    let text = r#"{"id":"a","ts":1700000000,"gps":{"lat":1,"lon":2,"speed":3},"wind":{"speed":4}}"#;
    assert_eq!([speed(text), speed(&text.replace(r#","speed":3"#, ""))], [Value::Float(3.0), Value::Null]);
}

#[test]
fn bad_records_are_counted_and_bad_json_is_an_error() {
    let outcome = read(spelled(r#"[{<A>,"speed":NaN}, 7, {"id":"c"}, {<B>}]"#));
    assert_eq!(outcome.rows(), both());
    assert_eq!(outcome.findings().iter().map(|found| found.2).collect::<Vec<_>>(), [1, 2, 3]);
    assert!(outcome.summary.to_string().contains("(record 2: `7`)"), "{}", outcome.summary);
    let deep = format!("{}{{<A>}}{}", "[".repeat(50), "]".repeat(50));
    for (text, words) in [
        ("[\n{<A>},\n{<B>", ["line 3", "cut short"]),
        ("[\n{<A>}\n{<B>}]", ["line 3", "expected `,` or `]`"]),
        ("{\n\"data\": [{<A>},\n{'id': 1}]}", ["line 3", "key must be a string"]),
        ("[{<A>}] junk", ["line 1", "`junk`"]),
        (r#"{"id":"a","ts":[1,2],"lat":[1],"lon":[1,2]}"#, ["`lat` has 1", "another 2"]),
        (r#"{"data":[]}"#, ["no usable", "row"]),
        (&deep, ["deeper than", "16"]),
    ] {
        assert_refused(spelled(text), Options::default(), &words);
    }
    assert_refused(spelled("[{<A>},{}]"), Options { strict: true, ..Options::default() }, &["record 2: "]);
    assert_eq!(read(spelled("{\"id\":\"x\",\"la\n{<A>}\n")).rows(), both()[..1]);
}

#[test]
fn geojson_has_points_with_times_and_lines_with_lists_of_them() {
    let feature = |ty: &str, coordinates: &str, properties: &str| {
        let geometry = format!(r#""geometry":{{"coordinates":{coordinates},"type":"{ty}"}}"#);
        format!(r#"{{{geometry},"id":"a","properties":{{{properties}}},"type":"Feature"}}"#)
    };
    let point = |at, time| feature("Point", at, &format!(r#""time":{time},"start_lat":9,"lat":9,"type":"bus""#));
    let points = [point("[2.5,1.5,80]", 1_700_000_000), point("[4.5,3.5]", 1_700_000_001)];
    let (line, times) = ("[[2.5,1.5],[4.5,3.5]]", r#"["2023-11-14T22:13:20Z",1700000001]"#);
    let texts = [
        format!(r#"{{"features":[{}],"type":"FeatureCollection"}}"#, points.join(",")),
        points.join("\n"),
        format!("\x1e{}\n", points.join("\n\x1e")),
        feature("LineString", line, &format!(r#""time":"2020-01-01","coordTimes":{times}"#)),
        feature("LineString", "[[2.5,1.5,0,1700000000],[4.5,3.5,0,1700000001]]", ""),
        feature(
            "MultiLineString",
            "[[[2.5,1.5]],[[4.5,3.5]]]",
            r#""coordinateProperties":{"times":[[1700000000],[1700000001]]}"#,
        ),
    ];
    for text in texts {
        assert_eq!(read(&text).rows(), [report("a", T, 1.5, 2.5), report("a", T + 1_000, 3.5, 4.5)], "{text}");
    }
    let named = feature("LineString", line, &format!(r#""vehicle_id":7,"when":{times},"speed":[1,2],"route":"r""#));
    let row = &read_with(named, columns("ts=when")).unwrap().rows()[1];
    assert_eq!([&row[0], &row[4], &row[5]], [&"7".into(), &Value::Float(2.0), &"r".into()]);

    let unusable =
        [feature("LineString", line, r#""times":[1700000000]"#), feature("Polygon", "[]", r#""time":1700000000"#)];
    let outcome = read([&points[..], &unusable].concat().join("\n"));
    assert_eq!(outcome.findings(), [("time is missing", 2, 3), ("position is missing", 1, 5)]);
}
