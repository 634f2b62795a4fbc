use serde_json::json;
use throng_link::{TokenKey, Value};

use super::*;

const NOW: i64 = 1_800_000_000_000;

const TRACCAR: &str = r#"{"location": {
    "timestamp": "2023-11-14T22:13:20.000Z", "uuid": "5c1b", "is_moving": true, "odometer": 812.5, "event": "motionchange",
    "coords": {"latitude": -22.9, "longitude": -43.2, "accuracy": 4.5, "speed": 10, "heading": 270, "altitude": -3},
    "battery": {"level": 0.57, "is_charging": false}, "activity": {"type": "in_vehicle", "confidence": 100},
    "extras": {"alarm": "sos", "seats": 4, "lat": 1, "id": "other"}}, "device_id": "van"}"#;

const OWNTRACKS: &str = r#"{"_type": "location", "tid": "ph", "tst": 1700000000, "created_at": 1700000003, "conn": "m",
    "lat": -22.9, "lon": -43.2, "acc": 5, "alt": 12, "vel": 36, "cog": 270, "batt": 57, "bs": 2, "t": "u",
    "inregions": ["Home"], "topic": "owntracks/jane/phone"}"#;

fn read_as(holder: Option<&str>, headers: &[(&str, &str)], query: &str, body: &str) -> Result<Message, Rejection> {
    let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    let grant = holder.map(|holder| Grant { holder: holder.into(), ..Grant::default() });
    let query = Parameters::parse(query.as_bytes());
    Message::read(Envelope { headers: &headers, query, grant: grant.as_ref(), now: NOW }, body.as_bytes())
}

fn fix(query: &str, body: &str) -> Result<Fix, Unusable> {
    read_as(None, &[], query, body).unwrap().fixes.remove(0)
}

/// With numbers to six places.
fn fields(query: &str, body: &str) -> Json {
    let event = fix(query, body).unwrap().into_event();
    let plain = |value| match value {
        Value::Bool(flag) => json!(flag),
        Value::Int(number) => json!(number),
        Value::Float(number) => json!((number * 1e6).round() / 1e6),
        Value::Text(text) => json!(text),
        other => panic!("{other:?}"),
    };
    let fields = event.fields.into_iter().map(|(name, value)| (name, plain(value)));
    fields.chain([("ts".into(), json!(event.time))]).collect()
}

#[test]
fn a_query_gives_its_fields_in_throngs_units() {
    let query = "id=van&timestamp=1700000000&lat=-22.9&lon=-43.2&speed=18.0&bearing=270.0&altitude=-3.0&accuracy=4.5\
                 &batt=57.0&charge=true&hdop=0.8&route=1.10&driver=007&seats=4&mock=false&ts=1&sender=other";
    let expected = json!({
        "id": "van", "ts": 1_700_000_000_000_i64, "lat": -22.9, "lon": -43.2, "speed": 9.26, "heading": 270.0,
        "altitude": -3.0, "accuracy": 4.5, "battery": 57.0, "charging": true, "hdop": 0.8, "route": "1.10",
        "driver": "007", "seats": 4, "mock": false,
    });
    assert_eq!(fields(query, ""), expected);
    assert_eq!(fields("", query), expected);
    let speed = |unit| fields(&format!("{query}&speed_unit={unit}"), "")["speed"].as_f64();
    assert_eq!(["mps", "kmh", "furlongs"].map(speed), [Some(18.0), Some(5.0), None]);
}

#[test]
fn variants_of_a_query_are_the_same_fix() {
    let plain = fix("id=van 1&timestamp=1700000000&lat=-22.9&lon=-43.2", "").unwrap();
    for (query, body) in [
        ("deviceId=van%201&location=-22.9,+-43.2&timestamp=2023-11-14+22:13:20&valid=1", ""),
        ("lon=-43,2&lat=-22,9&id=van+1&timestamp=1700000000000&speed=-1&bearing=&accuracy=NaN&altitude={4}", ""),
        ("id=van+1&token=secret", "LAT=-22.90&lng=-43.2&timestamp=2023-11-14T23:13:20+01:00\r\n"),
    ] {
        let variant = fix(query, body).unwrap();
        assert_eq!((&variant, variant.digest()), (&plain, plain.digest()), "{query}");
    }
    assert_eq!(fix("id=van&lat=1&lon=2", "").unwrap().time, NOW);
}

#[test]
fn traccars_json_gives_its_fields_alone_and_in_a_batch() {
    let expected = json!({
        "id": "van", "ts": 1_700_000_000_000_i64, "lat": -22.9, "lon": -43.2, "speed": 10.0, "heading": 270.0,
        "altitude": -3.0, "accuracy": 4.5, "battery": 57.0, "charging": false, "moving": true, "odometer": 812.5,
        "event": "motionchange", "activity": "in_vehicle", "alarm": "sos", "seats": 4,
    });
    assert_eq!(fields("", TRACCAR), expected);
    assert_eq!(fields("", &format!("\u{feff}\r\n{}", TRACCAR.replace("-22.9", "\"-22.9\""))), expected);
    let sample: Json = serde_json::from_str(TRACCAR).unwrap();
    let batch = json!({"device_id": "van", "location": [{"coords": null}, sample["location"]]}).to_string();
    assert_eq!(read_as(None, &[], "", &batch).unwrap().fixes, [Err(Unusable::NoPosition), fix("", TRACCAR)]);

    let unknown = r#"{"device_id": 48, "location": {"battery": {"level": -1},
        "coords": {"latitude": 1, "longitude": 2, "speed": -1, "heading": -1, "accuracy": null}}}"#;
    assert_eq!(fields("", unknown), json!({"id": "48", "ts": NOW, "lat": 1.0, "lon": 2.0}));
}

#[test]
fn owntracks_gives_its_fields_in_throngs_units() {
    let expected = json!({
        "id": "jane/phone", "ts": 1_700_000_000_000_i64, "lat": -22.9, "lon": -43.2, "speed": 10.0, "heading": 270.0,
        "altitude": 12.0, "accuracy": 5.0, "battery": 57.0, "charging": true,
    });
    assert_eq!(fields("", OWNTRACKS), expected);
    assert_eq!(fields("", &format!("[{}]", OWNTRACKS.replace("1700000000", "\"1700000000\""))), expected);
}

#[test]
fn an_owntracks_device_is_named_as_its_token_allows() {
    let id = |holder, headers, query, body| read_as(holder, headers, query, body).unwrap().fixes.remove(0).unwrap().id;
    let (headers, bare) = ([("X-Limit-U", "joe"), ("X-Limit-D", "tab")], r#"{"_type":"location","lat":1,"lon":2}"#);
    assert_eq!(id(None, &headers, "", OWNTRACKS), "joe/tab");
    assert_eq!(id(None, &headers, "u=ann&d=car", OWNTRACKS), "ann/car");
    assert_eq!(id(None, &headers, "id=van", OWNTRACKS), "van");
    assert_eq!(id(None, &[("Authorization", "Basic am9lOg==")], "", bare), "joe");
    assert_eq!(id(Some("van"), &[], "", bare), "van");
    for (holder, expected) in [("joe/tab", "joe/tab"), ("joe", "joe"), ("tab", "tab"), ("van", "joe/tab")] {
        assert_eq!(id(Some(holder), &headers, "", OWNTRACKS), expected);
    }
}

#[test]
fn what_can_never_be_taken_is_told_from_what_a_setting_cures() {
    for (query, body, expected) in [
        ("id=van&batt=5", "", Unusable::NoPosition),
        ("id=van&lat=NaN&lon=2", "", Unusable::NoPosition),
        ("id=van&lat=1&lon=2&timestamp=yesterday", "", Unusable::BadTime),
        ("id=van&lat=1&lon=2&valid=false", "", Unusable::Invalid),
        (&format!("id={}&lat=1&lon=2", "v".repeat(257)), "", Unusable::BadId),
        ("id=van", "[]", Unusable::OtherMessage),
        ("", r#"{"_type":"waypoint","lat":1,"lon":2,"tst":1700000000}"#, Unusable::OtherMessage),
    ] {
        assert_eq!(fix(query, body), Err(expected), "{query} {body}");
    }
    let deletion = read_as(None, &[("X-Limit-U", "joe")], "", "");
    assert_eq!(deletion, Ok(Message { app: App::OwnTracks, fixes: vec![Err(Unusable::OtherMessage)] }));
    for (body, expected) in [
        ("lat=1&lon=2", Rejection::NoDevice),
        (r#"{"_type":"encrypted","data":"AAAA"}"#, Rejection::Encrypted),
        ("{\"location\":\n}", Rejection::BadJson(2, 1)),
        (&json!({"device_id": "van", "location": vec![0; MAX_FIXES + 1]}).to_string(), Rejection::LargeBody),
    ] {
        assert_eq!(read_as(None, &[], "", body), Err(expected));
    }
    assert!(matches!(read_as(None, &[], "", &"[".repeat(60_000)), Err(Rejection::BadJson(..))));
}

#[test]
fn no_token_becomes_part_of_an_event() {
    let token = TokenKey([1; 32]).issue(&Grant { holder: "van".into(), ..Grant::default() }).unwrap();
    let token = token.reveal();
    let query = format!("id=van&lat=1&lon=2&token={token}&key={token}&{token}=1&x=?y={token}&notificationToken=abc");
    assert_eq!(fields(&query, ""), json!({"id": "van", "ts": NOW, "lat": 1.0, "lon": 2.0}));
    assert_eq!(fix(&format!("id={token}&lat=1&lon=2"), ""), Err(Unusable::BadId));
}

#[test]
fn a_digest_is_fixed_and_depends_on_all_of_a_fix() {
    let digest = |query: &str| fix(query, "").unwrap().digest();
    let plain = "id=van&timestamp=1700000000&lat=1&lon=2";
    assert_eq!(digest(plain), 3_291_065_224_662_905_950);
    for change in ["id=bus", "timestamp=1700000001", "lat=2", "alarm=sos"] {
        assert_ne!(digest(&format!("{change}&{plain}")), digest(plain), "{change}");
    }
}
