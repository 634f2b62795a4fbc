use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use throng_model::time::MAX_TIME;

use super::*;
use crate::ReportWriter;

const AWKWARD: &str = "[a#='+,;\" \t\r\né\u{0}]{1,12}";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// The plain way is the csv crate, the standard library's numbers, and a stable sort.
    #[test]
    fn blocks_in_parallel_agree_with_a_plain_reader(
        rows in prop::collection::vec(("[a-c][a,;\"\r\né]{0,12}z", 0..20_i64, -95.0..95.0_f64), 0..40),
        delimiter in prop::sample::select(&b",;\t|"[..]),
        crlf: bool,
        block_bytes in 1..300_usize,
    ) {
        let terminator = if crlf { csv::Terminator::CRLF } else { csv::Terminator::Any(b'\n') };
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).terminator(terminator).from_writer(Vec::new());
        writer.write_record(["id", "ts", "lat", "lon"]).unwrap();
        for (id, time, lat) in [("first".to_owned(), 7, 1.0)].into_iter().chain(rows) {
            writer.write_record([id, (T + time).to_string(), lat.to_string(), "1e-3".into()]).unwrap();
        }
        let text = writer.into_inner().unwrap();

        let (mut expected, mut bad_lines, mut line) = (Vec::new(), Vec::new(), 2);
        for record in csv::ReaderBuilder::new().delimiter(delimiter).from_reader(&text[..]).records() {
            let record = record.unwrap();
            match record[2].parse::<f64>().unwrap() {
                lat if lat.abs() > 90.0 => bad_lines.push(line),
                lat => expected.push(report(&record[0], record[1].parse().unwrap(), lat, 0.001)),
            }
            line += record[0].replace("\r\n", "\n").split(['\r', '\n']).count() as u64;
        }
        expected.sort_by_key(|row| row[1].clone());

        let outcome = read_in_blocks(&text, Options::default(), block_bytes).unwrap();
        prop_assert_eq!(outcome.rows(), expected);
        let found = outcome.findings().into_iter().find(|found| found.0 == "position is off the globe");
        prop_assert_eq!(found.map(|found| (found.1, found.2)), bad_lines.first().map(|&at| (bad_lines.len() as u64, at)));
    }

    #[test]
    fn damaged_text_reads_the_same_wherever_blocks_are_cut(
        pieces in prop::collection::vec(prop_oneof![AWKWARD, Just("b,1700000001,3,4\n".to_owned())], 0..30),
        block_bytes in 1..60_usize,
    ) {
        let text = format!("id,ts,lat,lon\na,1700000000,1,2\n{}", pieces.concat());
        let (whole, cut) = (read(&text), read_in_blocks(&text, Options::default(), block_bytes).unwrap());
        prop_assert_eq!((whole.rows(), whole.summary), (cut.rows(), cut.summary));
    }

    #[test]
    fn written_reports_are_read_back_exactly(
        rows in prop::collection::vec((
            AWKWARD,
            prop_oneof![-MAX_TIME..=MAX_TIME, 0..5_000_i64, T..T + 5],
            1e-9..90.0_f64,
            prop::option::of(prop::num::f64::NORMAL | prop::num::f64::SUBNORMAL),
            prop::option::of(prop_oneof![AWKWARD, Just(String::new())]),
        ), 1..10),
    ) {
        let mut writer = ReportWriter::new(Vec::new(), &schemas()[0]);
        let mut expected = Vec::new();
        for (id, time, lat, speed, route) in rows {
            let mut row = report(&id, time, lat, -lat);
            row[4] = speed.map_or(Value::Null, Value::Float);
            row[5] = route.as_deref().map_or(Value::Null, Value::from);
            writer.write(&row).unwrap();
            expected.push(row);
        }
        expected.sort_by_key(|row| row[1].clone());
        prop_assert_eq!(read(writer.finish().unwrap()).rows(), expected);
    }
}
