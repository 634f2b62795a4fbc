use std::io::{self, Read};

use super::*;

/// Gives one line per read. With `idle`, a read past the last line would block for good, and so fails the test.
struct Pipe {
    lines: std::vec::IntoIter<String>,
    idle: bool,
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let line = self.lines.next();
        assert!(line.is_some() || !self.idle, "the reader waited on an idle pipe");
        line.unwrap_or_default().as_bytes().read(buffer)
    }
}

fn stream(lines: Vec<String>, idle: bool, strict: bool) -> Reader {
    let source = Source::Stream { name: "pipe".into(), bytes: Box::new(Pipe { lines: lines.into_iter(), idle }) };
    Reader::open(source, &schemas(), Options { lateness: 2_000, strict, ..Options::default() }, Arc::default()).unwrap()
}

fn table(offsets: &[Time]) -> Vec<String> {
    let rows = offsets.iter().map(|offset| format!("a,{},1,2\n", T + offset));
    ["id,ts,lat,lon\n".to_owned()].into_iter().chain(rows).collect()
}

fn replayed(offsets: &[Time]) -> (Vec<Time>, u64) {
    let outcome = Outcome::of(stream(table(offsets), false, false)).unwrap();
    assert_eq!(outcome.summary.used, outcome.times().len() as u64);
    (outcome.times().iter().map(|time| time - T).collect(), outcome.summary.skipped())
}

#[test]
fn a_stream_is_reordered_within_the_lateness() {
    assert_eq!(replayed(&[0, 5_000, 3_000, 2_999, 4_000]), (vec![0, 3_000, 4_000, 5_000], 1));
    let error = Outcome::of(stream(table(&[0, 5_000, 2_999]), false, true)).unwrap_err().to_string();
    assert!(error.starts_with("pipe, line 4") && error.contains("--lateness"), "{error}");
}

#[test]
fn a_wrong_clock_makes_no_row_late_but_an_idle_gap_moves_time() {
    const YEARS: Time = 5 * 365 * 86_400_000;
    assert_eq!(replayed(&[0, YEARS, 1, YEARS, 2]), (vec![0, 1, 2, YEARS, YEARS], 0));
    assert_eq!(replayed(&[YEARS, 0, 1]), (vec![0, 1, YEARS], 0));
    let mut reader = stream(table(&[0, YEARS, YEARS + 1, YEARS + 2, YEARS + 2_000]), true, false);
    assert_eq!(reader.next().unwrap().unwrap().times, [T, T + YEARS]);
}

#[test]
fn final_events_do_not_wait_for_more_input() {
    assert_eq!(stream(table(&[0, 2_000]), true, false).next().unwrap().unwrap().times, [T]);
    let lines = vec!["{\"type\":\"Trip\",\"ts\":1}\n".to_owned(), "{\"ts\":5}\n".to_owned()];
    let chunk = stream(lines, true, false).next().unwrap().unwrap();
    assert_eq!((chunk.times, chunk.clock), (vec![1], Some(5)));
}
