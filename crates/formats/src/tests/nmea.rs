use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{Fix, NmeaDecoder, TimeReader};

/// Of ship 244000001 at 22.5 S, 43.25 W, as pyais encodes them: types 1, 18, 19, 27 and 9.
const PAYLOADS: [&str; 5] = [
    "13`dU0EP1sLr16Qk81`3T2l1P000",
    "B3`dU0@02W>PA`Lj0J06GwP00000",
    "C3`dU0@3wo>PA`Lj0J3Q03P0h000000000000000000000000000",
    "K3`dU0@>J`fFR2Q@",
    "93`dU0@01TLr16Qk81`1hP000000",
];
const SHIP: &str = "!AIVDM,1,1,,A,13`dU0EP1sLr16Qk81`3T2l1P000,0*10";

fn summed(text: &str) -> String {
    format!("{text}*{:02X}", text.bytes().skip(1).fold(0, |sum, byte| sum ^ byte))
}

fn rmc(clock: &str, date: &str) -> String {
    summed(&format!("$GNRMC,{clock},A,2230.000,S,04315.000,W,10.0,84.4,{date},,"))
}

fn gga(clock: &str) -> String {
    summed(&format!("$GPGGA,{clock},2230.000,S,04315.000,W,1,08,0.9,545.4,M,46.9,M,,"))
}

fn decode(lines: &[impl AsRef<str>], received: Option<Time>) -> (Vec<Fix>, Vec<&'static str>) {
    let (mut decoder, mut fixes) = (NmeaDecoder::new("own", TimeReader::default()), Vec::new());
    let mut causes: Vec<_> =
        lines.iter().filter_map(|line| decoder.line(line.as_ref(), received, &mut fixes).err()).collect();
    causes.extend(decoder.finish(&mut fixes).err());
    (fixes, causes)
}

fn number(fix: &Fix, name: &str) -> Option<f64> {
    fix.fields.iter().find(|(field, _)| *field == name)?.1.as_f64()
}

#[test]
fn every_kind_of_position_message_gives_a_fix() {
    let (fixes, causes) = decode(&PAYLOADS.map(|payload| summed(&format!("!BSVDM,1,1,,B,{payload},0"))), Some(T));
    assert!(fixes.iter().all(|fix| (&*fix.id, fix.time, fix.lat, fix.lon) == ("244000001", T, -22.5, -43.25)));
    let motions: Vec<_> = fixes.iter().map(|fix| (number(fix, "speed"), number(fix, "heading"))).collect();
    let expected = [
        (Some(6.328), Some(90.0)),
        (Some(0.514), Some(10.1)),
        (None, Some(7.0)),
        (None, None),
        (Some(51.444), Some(45.0)),
    ];
    assert_eq!((motions, causes), (expected.to_vec(), vec![]));
}

#[test]
fn a_time_beside_a_sentence_goes_before_the_time_of_reception() {
    let lines = [
        format!("{}\\{SHIP}", summed("\\s:2573135,c:1700000000")),
        format!("\\c:1700000000000\\{SHIP}"),
        format!("2023-11-14 22:13:20 {SHIP}"),
        format!("[20231114T221320Z] {SHIP}"),
        format!("1700000000.0;{SHIP}"),
        format!("17 {SHIP},1700000000"),
        format!("{SHIP},s1234,d-119,r003669958,1700000000\r"),
    ];
    assert_eq!(decode(&lines, Some(0)).0.iter().map(|fix| fix.time).collect::<Vec<_>>(), [T; 7]);
    assert_eq!(decode(&[&*rmc("221320", "141123"), SHIP], None).0[1].time, T);
}

#[test]
fn a_receivers_sentences_of_one_instant_are_one_fix() {
    let lines = [gga("235959.50"), rmc("235959.50", "311299"), gga("000000"), gga("000001"), rmc("000002", "010100")];
    let (fixes, causes) = decode(&[&lines[..], &[gga("000002"), gga("000003")]].concat(), None);
    let times: Vec<_> = fixes.iter().map(|fix| fix.time - 946_684_800_000).collect();
    assert_eq!((times, causes), (vec![-500, 0, 1_000, 2_000, 3_000], vec![]));
    assert_eq!((&*fixes[0].id, fixes[0].lat, fixes[0].lon), ("own", -22.5, -43.25));
    assert_eq!(["speed", "altitude"].map(|name| number(&fixes[0], name)), [Some(5.144), Some(545.4)]);
    assert_eq!(decode(&[summed("$GPZDA,221319,14,11,2023,00,00"), gga("221320")], None).0[0].time, T);
}

#[test]
fn what_gives_no_fix_has_a_cause_unless_it_has_no_position() {
    let cases = [
        (SHIP.to_owned(), "time is missing"),
        (SHIP.replace("*10", "*11"), "wrong checksum"),
        (format!("\\c:1700000000*00\\{SHIP}"), "tag block"),
        ("1700000000 !AIVDM,1,1,,A,13`dU0EP1sLr16Qk".to_owned(), "cut short"),
        ("1700000000 !AIVDM,1,1,,A,13`dU0OP00<tSF0l4Q@00001P000,0*2F".to_owned(), "position is missing"),
        ("$GPRMC,221320,V,,,,,,,141123,,".to_owned(), "no fix"),
        (gga("221320"), "no date"),
        ("hello".to_owned(), "not an NMEA sentence"),
    ];
    for (line, cause) in cases {
        let (fixes, causes) = decode(&[&line], None);
        assert!(fixes.is_empty() && causes.len() == 1 && causes[0].contains(cause), "{line}: {causes:?}");
    }
    let quiet = ["", "$GPGSV,1,1,00", "$PGRMC,A,1", "!AIVDM,2,1,0,A,53`dU0@0,0", "!AIVDM,2,2,0,A,10000000000,2"];
    assert_eq!(decode(&quiet, None), (vec![], vec![]));
}

#[test]
fn a_log_is_known_by_its_sentences_and_a_table_that_quotes_them_is_none() {
    let log = ["0,S,04315.000,W*00".to_owned(), rmc("221320", "141123"), format!("{SHIP},1700000001"), gga("221322")];
    for end in ["\r\n", "\r"] {
        let outcome = read_files(&[("boat.nmea", log.join(end))], Options::default()).unwrap();
        let ids: Vec<_> = outcome.rows().into_iter().map(|row| row[0].clone()).collect();
        assert_eq!(
            (ids, outcome.times()),
            (["boat", "244000001", "boat"].map(Value::from).to_vec(), vec![T, T + 1_000, T + 2_000])
        );
        assert_eq!(outcome.findings(), [("line is not an NMEA sentence", 1, 1)]);
    }
    assert_eq!(read(format!("id,ts,lat,lon,raw\na,1700000000,1,2,\"{SHIP}\"\n")).rows(), [report("a", T, 1.0, 2.0)]);
    assert_refused(SHIP, Options::default(), &["no usable row", "AIS needs a tag block"]);
}

#[test]
fn sentences_of_other_kinds_are_counted_and_are_no_fault() {
    let others = "$GPGSV,1,1,00\n\n!AIVDM,2,1,0,A,53`dU0@0,0\n!AIVDM,2,2,0,A,10000000000,2\n";
    let log = format!("{}\n{others}", rmc("221320", "141123"));
    let outcome = read_with(log, Options { strict: true, ..Options::default() }).unwrap();
    assert!(matches!(outcome.findings()[..], [(cause, 3, 2)] if cause.contains("passed over")), "{outcome:?}");
    assert_eq!((outcome.times(), outcome.summary.is_clean()), (vec![T], true));
    assert_refused(others, Options::default(), &["no usable row", "in 3 rows", "passed over"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_line_gives_a_sound_fix_or_none(kind in 0..3_usize, at in 0..60_usize, cut in 0..4_usize, junk in "[ -~é]{0,3}") {
        let line = [SHIP.to_owned(), rmc("221320", "141123"), gga("221320")][kind].clone();
        let mut line = line.split('*').next().unwrap().to_owned();
        line.replace_range(at.min(line.len())..(at + cut).min(line.len()), &junk);
        let (fixes, _) = decode(&[line], Some(T));
        prop_assert!(fixes.iter().all(|fix| throng_model::report::check_fix(fix.lat, fix.lon).is_ok()));
    }
}
