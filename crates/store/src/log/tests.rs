use std::fs;
use std::path::Path;

use super::segment::Segment;
use super::*;

/// Segments of three blocks.
const SMALL: Retention = Retention { age: 1_000_000, bytes: 16 * 100 };

fn filled(folder: &Path, times: std::ops::Range<i64>) -> Log {
    let mut log = Log::open(folder, SMALL).unwrap();
    times.for_each(|time| log.append(time, format!("block {time:6}").as_bytes()).unwrap());
    log
}

/// The number of each block from `time` on, and -1 for each error.
fn read(folder: &Path, time: i64) -> Vec<i64> {
    let mut reader = Reader::new(folder);
    let mut position = reader.seek(time).unwrap();
    let number = |block: Vec<u8>| str::from_utf8(&block[6..]).unwrap().trim().parse().unwrap();
    std::iter::from_fn(|| reader.read(&mut position).transpose()).map(|block| block.map_or(-1, number)).collect()
}

#[test]
fn a_seek_finds_any_time_across_segments_and_restarts() {
    let folder = tempfile::tempdir().unwrap();
    let id = filled(folder.path(), 1..11).id;
    let log = filled(folder.path(), 11..21);
    assert_eq!((log.id, log.reached()), (id, 20));
    assert!(matches!(Log::open(folder.path(), SMALL), Err(Error::Locked(_))));
    (1..23).for_each(|time| assert_eq!(read(folder.path(), time), Vec::from_iter(time..21)));
}

#[test]
fn a_tail_torn_anywhere_loses_only_its_own_block() {
    for cut in 1..40 {
        let folder = tempfile::tempdir().unwrap();
        drop(filled(folder.path(), 1..6));
        let last = Segment::all(folder.path()).unwrap().pop().unwrap().path(folder.path());
        let bytes = fs::read(&last).unwrap();
        fs::write(&last, &bytes[..bytes.len() - cut]).unwrap();
        assert_eq!(read(folder.path(), 0), [1, 2, 3, 4]);
        drop(filled(folder.path(), 6..8));
        assert_eq!(read(folder.path(), 0), [1, 2, 3, 4, 6, 7]);
        assert_eq!(fs::read(last.with_extension("torn")).unwrap().len(), 40 - cut);
    }
}

#[test]
fn damage_and_missing_segments_are_told_and_passed() {
    let folder = tempfile::tempdir().unwrap();
    drop(filled(folder.path(), 1..13));
    let paths: Vec<_> = Segment::all(folder.path()).unwrap().iter().map(|s| s.path(folder.path())).collect();
    for (path, place) in [(&paths[0], 119), (&paths[3], 50)] {
        let mut bytes = fs::read(path).unwrap();
        bytes[place] ^= 1;
        fs::write(path, bytes).unwrap();
    }
    fs::remove_file(&paths[2]).unwrap();
    drop(filled(folder.path(), 13..14));
    assert_eq!(read(folder.path(), 0), [1, 2, -1, 4, 5, 6, -1, 10, -1, 12, 13]);
}

#[test]
fn retention_bounds_size_and_age_but_spares_what_is_needed() {
    let folder = tempfile::tempdir().unwrap();
    let mut log = filled(folder.path(), 1..101);
    log.trim(100, 20).unwrap();
    assert_eq!(read(folder.path(), 0), Vec::from_iter(19..101));
    log.trim(100, 100).unwrap();
    assert!((SMALL.bytes - 120..=SMALL.bytes).contains(&log.bytes()));
    log.trim(SMALL.age + 90, 100).unwrap();
    assert_eq!(read(folder.path(), 0), Vec::from_iter(88..101));
}

#[test]
fn kept_files_are_replaced_and_removed() {
    let folder = tempfile::tempdir().unwrap();
    let log = filled(folder.path(), 0..0);
    for (name, content) in [("a", Some(&b"1"[..])), ("b", Some(b"2")), ("a", Some(b"3")), ("b", None), ("c", None)] {
        log.keep(name, content).unwrap();
    }
    assert_eq!(log.kept().unwrap().into_iter().map(Result::unwrap).collect::<Vec<_>>(), [b"3"]);
}
