use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn table(rows: &str) -> String {
    format!("id,ts,lat,lon\n{rows}")
}

#[test]
fn files_of_any_format_are_merged_with_ties_in_their_order() {
    let files = [
        ("z.csv", table("c,1700000001,1,2\nb,1700000000,1,2\n")),
        ("empty.csv", String::new()),
        (
            "a.json",
            r#"[{"vehicle":"a","time":1700000000,"lat":1,"lng":2},{"vehicle":"x","time":1700000000,"lat":0,"lng":0}]"#
                .into(),
        ),
        ("bad.csv", table("y,1700000000,0,0\n")),
    ];
    let outcome = read_files(&files, Options::default()).unwrap();
    assert_eq!(outcome.rows(), [("b", T), ("a", T), ("c", T + 1_000)].map(|(id, time)| report(id, time, 1.0, 2.0)));
    let told = outcome.summary.to_string();
    for part in ["2 file(s) have no usable row", "skipped 2 rows", "record 2 of ", "a.json", "used 3 of 5"] {
        assert!(told.contains(part), "{told}");
    }
    let error = |files: &[_]| read_files(files, Options::default()).unwrap_err().to_string();
    assert!(error(&[files[1].clone(), files[3].clone()]).contains("the input of 2 files: has no usable row"));
    assert!(error(&[files[0].clone(), ("other.json", "[{\"n\":1}]".into())]).contains("other.json: has no usable row"));
}

#[test]
fn a_date_far_on_or_in_another_file_tells_day_from_month() {
    let day = |date: &str| table(&format!("a,{date} 22:13:20,1,2\n"));
    let (unsure, day_first, month_first) =
        (("1", day("01/11/2023")), ("2", day("14/11/2023")), ("3", day("11/14/2023")));
    let times = |files: &[_]| read_files(files, Options::default()).map(|outcome| outcome.times());
    assert_eq!(times(&[unsure.clone(), day_first.clone()]).unwrap(), [T - 13 * 86_400_000, T]);
    assert_eq!(times(&[day_first.clone(), month_first.clone()]).unwrap(), [T, T]);
    assert!(times(&[unsure, day_first, month_first]).unwrap_err().to_string().contains("--time-format"));

    let limits = Limits { block_bytes: 30, unsettled_bytes: 50, ..Limits::default() };
    let long = table(&"a,01/11/2023 22:13:20,1,2\n".repeat(200));
    let settled = read_within(format!("{long}a,14/11/2023 22:13:20,1,2\n"), Options::default(), limits).unwrap();
    assert_eq!(settled.times(), [[T - 13 * 86_400_000; 200].as_slice(), &[T]].concat());
    assert!(read_within(long, Options::default(), limits).unwrap_err().to_string().contains("line 2: `01/11/2023"));
}

/// Events and clock lines, however they are cut into chunks.
fn sequence(outcome: &Outcome) -> Vec<(Time, Option<(usize, throng_model::Row)>)> {
    let of = |chunk: &Chunk| {
        let events = chunk.events().map(|(time, ty, row)| (time, Some((ty, row))));
        events.chain(chunk.clock.map(|time| (time, None))).collect::<Vec<_>>()
    };
    outcome.chunks.iter().flat_map(of).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// With so little memory two runs are merged at a time, through several levels.
    #[test]
    fn sorting_on_disk_agrees_with_sorting_in_memory(
        mut lines in prop::collection::vec((-5..15_i64, 0..8_u8), 1..80),
        in_order in 0..80_usize,
        block_bytes in 1..400_usize,
        sort_memory in 0..4_000_usize,
    ) {
        let sorted = in_order.min(lines.len());
        lines[..sorted].sort_by_key(|&(time, _)| time);
        let line = |(n, (ts, kind)): (usize, &(i64, u8))| match kind {
            0 => format!("{{\"ts\":{ts}}}\n"),
            1 | 2 => format!("{{\"type\":\"Trip\",\"ts\":{ts},\"n\":{n},\"ok\":true,\"stops\":[{{\"x\":0.1}},null]}}\n"),
            3 => format!("{{\"type\":\"MNLocationReport\",\"ts\":{ts},\"id\":\"{n:é>20}\",\"lat\":1,\"lon\":2,\"speed\":-0.5}}\n"),
            _ => format!("{{\"type\":\"MNLocationReport\",\"ts\":{ts},\"id\":\"{n}\",\"lat\":1,\"lon\":2}}\n"),
        };
        let text: String = lines.iter().enumerate().map(line).collect();
        let spilled = read_in_blocks(&text, Options { sort_memory: Some(sort_memory), ..Options::default() }, block_bytes);
        let expected = sequence(&read(&text));
        prop_assert_eq!(expected.len(), lines.len());
        prop_assert_eq!(sequence(&spilled.unwrap()), expected);
    }
}
