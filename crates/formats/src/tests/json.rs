use super::*;
use crate::write_event;

#[test]
fn our_own_lines_are_read_back_as_they_were_written() {
    let flat = r#"{"type":"Trip","ts":5,"n":1,"stops":[{"y":2,"x":0.1},null,{}]}"#;
    let own = r#"{"type":"Trip","at":5,"event":{"ts":5,"n":1,"ok":null,"stops":[{"x":0.1,"y":2.0},null,{"x":null,"y":null}]}}"#;
    for text in [flat, own] {
        let (outcome, mut out) = (read(text), Vec::new());
        write_event(&mut out, &schemas()[1], outcome.times()[0], &outcome.rows()[0]);
        assert_eq!(String::from_utf8(out).unwrap(), format!("{own}\n"));
    }
    let mut out = Vec::new();
    write_event(&mut out, &schemas()[0], 1, &report("\"\u{9b}", 2, f64::NAN, f64::INFINITY));
    assert!(String::from_utf8(out).unwrap().contains(r#"{"id":"\"\u009b","ts":2,"lat":null,"lon":null,"#));
}

#[test]
fn bad_lines_and_fields_are_counted() {
    let outcome = read(
        r#"{"type":"MNLocationReport","ts":1,"id":17,"lat":1,"lon":2,"speed":NaN}
           {"type":"Trips","ts":2}
           {"type":"Trip","ts":3
           {"type":"Trip","ts":1e300}
           {"type":"MNLocationReport","ts":9,"id":"a","lat":0,"lon":0}"#,
    );
    assert_eq!(outcome.rows(), [report("17", 1, 1.0, 2.0)]);
    assert_eq!(outcome.findings().iter().map(|found| found.2).collect::<Vec<_>>(), [1, 2, 3, 4, 5]);
    assert!(outcome.summary.to_string().contains("`Trips`; did you mean `Trip`?"));
    assert_refused(r#"{"bus":"a","ts":1,"lat":1,"lon":2}"#, Options::default(), &["`bus`", "--columns id="]);
}

#[test]
fn clock_lines_take_their_place_in_the_replay() {
    let chunks = |text: &str| {
        let outcome = read(text.replace('E', r#""type":"Trip","#).replace(' ', "\n"));
        outcome.chunks.into_iter().map(|chunk| (chunk.times, chunk.clock)).collect::<Vec<_>>()
    };
    assert_eq!(chunks(r#"{"ts":0} {E"ts":0} {"ts":9}"#), [(vec![], Some(0)), (vec![0], Some(9))]);
    assert_eq!(chunks(r#"{E"ts":7} {"ts":5}"#), [(vec![], Some(5)), (vec![7], None)]);
    assert_eq!(chunks(r#"{"ts":9} {E"ts":9} {E"ts":1}"#), [(vec![1], Some(9)), (vec![9], None)]);
}
