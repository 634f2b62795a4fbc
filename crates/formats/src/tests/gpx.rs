use super::*;

const FILE: &str = r#"<?xml version="1.0" encoding="ISO-8859-1"?>
<gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1">
  <metadata><name>Not an id</name><time>2020-01-01T00:00:00Z</time></metadata>
  <wpt lat="1.5" lon="2.5"><time>2023-11-14T22:13:20Z</time><name><![CDATA[<camp>]]></name></wpt>
  <wpt lat="9" lon="9"><name>No time</name></wpt>
  <trk><name> Zoé &amp; &#66;o </name><trkseg>
    <trkpt lon="4.5" lat="3.5"><ele>7</ele><time>2023-11-14T19:13:21-03:00</time><name>turn</name><type>x</type>
      <extensions><tpx:TrackPointExtension><tpx:speed>2.5</tpx:speed></tpx:TrackPointExtension></extensions></trkpt>
  </trkseg></trk>
  <trk><trkseg><trkpt lat="5.5" lon="6.5"><time>2023-11-14T22:13:22Z</time></trkpt><trkpt/></trkseg></trk>
</gpx>"#;

#[test]
fn points_take_the_name_of_their_track_or_else_of_the_file() {
    let mut track = report("Zoé & Bo", T + 1_000, 3.5, 4.5);
    track[4] = Value::Float(2.5);
    let expected = [report("<camp>", T, 1.5, 2.5), track, report("walk", T + 2_000, 5.5, 6.5)];
    let utf16 = [0xfeff].into_iter().chain(FILE.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    for bytes in [FILE.into(), encoding_rs::WINDOWS_1252.encode(FILE).0.into_owned(), utf16, gzipped(FILE)] {
        let options = Options { time_format: Some("%d/%m/%Y".into()), ..Options::default() };
        let outcome = read_files(&[("walk.gpx.gz", bytes)], options).unwrap();
        assert_eq!((outcome.rows(), outcome.findings()), (expected.to_vec(), vec![("time is missing", 2, 2)]));
    }
    let by_file = read_files(&[("walk.gpx", FILE)], columns("id=file")).unwrap();
    assert!(by_file.rows().iter().all(|row| row[0] == "walk".into()));
}

#[test]
fn a_damaged_file_is_an_error_with_its_line() {
    assert_refused(FILE.replace("</gpx>", ""), Options::default(), &["line 11", "before </gpx>"]);
    assert_refused(FILE.replace("</ele>", "</e>"), Options::default(), &["line 7", "XML cannot be read"]);
    assert_refused(FILE.replace("<ele>", &"<a>".repeat(99)), Options::default(), &["line 7", "deeper than"]);
}
