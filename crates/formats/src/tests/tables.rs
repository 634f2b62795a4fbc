use std::io::Write;

use super::*;

#[test]
fn a_table_means_the_same_however_it_is_saved() {
    let plain = "id,ts,lat,lon\né,1700000000000,-22.5,43.125\n";
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(plain.as_bytes()).unwrap();
    let forms: [Vec<u8>; 13] = [
        plain.replace('\n', "\r").into(),
        format!("\u{feff}{}", plain.replace(',', "\t").replace('\n', "\r\n")).into(),
        format!("sep=;\n{}", plain.replace(',', ";").replace('.', ",")).into(),
        format!("Buses,,,\nTime,2023-11-14\n\n{plain},,,\n  \nid,ts,lat,lon\n# the end\n").into(),
        "\"LON\", \"Latitude (deg)\", \"Vehicle ID\", \"Timestamp\"\n\"43,125\", \"-22,5\", \"é\", \"1700000000\""
            .into(),
        "MMSI|gps_timestamp|lat|lng|\n é |14/11/2023 22:13:20|-22.5|43.125|\n".into(),
        "id,Date,Time,lat,lon\né,14 Nov 2023,22:13:20,-22.5,43.125\n".into(),
        "id,time,lat,lon\né,20231114221320,-22.5,43.125\n".into(),
        b"id,ts,lat,lon\n\xe9,1700000000000000,-22.5,43.125\n".into(),
        format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        plain.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        gzip.finish().unwrap(),
        r#"{"vehicle_id":"é","timestamp":1700000000,"latitude":-22.5,"lng":"43.125"}"#.into(),
    ];
    for form in forms {
        let outcome = read(&form);
        assert_eq!(outcome.rows(), [report("é", T, -22.5, 43.125)], "{}", String::from_utf8_lossy(&form));
        assert!(outcome.summary.is_clean(), "{}", outcome.summary);
    }
    let headless = read_with("1700000000,x,43.125,-22.5,é\n", columns("id=5,ts=1,lat=4,lon=3")).unwrap();
    assert_eq!(headless.rows(), [report("é", T, -22.5, 43.125)]);
}

#[test]
fn bad_rows_are_counted_by_cause_and_strict_stops_at_the_first() {
    let text = "id,ts,lat,lon,speed\na,1700000000,1,2,\nb,1700000001,0,0,1\nb,1700000001,NaN,2,1\nb,1700000001,95,2,1\n\
                \"b,1700000001,1,2,1\nc,1700000002,1,2,inf\n,1700000001,1,2,1\nb,soon,1,2,1\nb,1700000001,0,0,x\n\
                b,1700000001,1,2,3,4\nb,1700000001,1,2";
    let outcome = read(text);
    assert_eq!(outcome.rows(), [report("a", T, 1.0, 2.0), report("c", T + 2_000, 1.0, 2.0)]);
    let expected = [
        ("position is exactly 0, 0", 2, 3),
        ("position is not a number", 1, 4),
        ("position is off the globe", 1, 5),
        ("a quote is not closed properly", 1, 6),
        ("is not a number", 1, 7),
        ("id is missing", 1, 8),
        ("time cannot be read; give its layout with --time-format", 1, 9),
        ("row has more cells than the table has columns", 1, 11),
        ("row is cut short", 1, 12),
    ];
    assert_eq!(outcome.findings(), expected);
    assert_refused(text, Options { strict: true, ..Options::default() }, &["line 3", "exactly 0, 0"]);
}

#[test]
fn a_later_date_tells_day_from_month_in_any_block() {
    let start = "id,ts,lat,lon\na,01/02/1970,1,2\na,01/01/1970,1,2\n";
    for block_bytes in [7, 4096] {
        let days = |last: &str| {
            let outcome = read_in_blocks(format!("{start}a,{last},1,2\n"), Options::default(), block_bytes).unwrap();
            outcome.times().iter().map(|time| time / 86_400_000).collect::<Vec<_>>()
        };
        assert_eq!((days("13/01/1970"), days("01/13/1970")), (vec![0, 12, 31], vec![0, 1, 12]));
    }
    assert_refused(start, Options::default(), &["line 2", "01/02/1970", "--time-format '%d/%m/%Y'"]);
    let mixed = format!("{start}a,13/01/1970,1,2\na,01/13/1970,1,2\n");
    assert_refused(mixed, Options::default(), &["line 5", "line 4", "--time-format"]);
}

#[test]
fn the_more_usual_column_wins_with_a_note() {
    let outcome = read("vehicle_id,id,time,timestamp,lat,lon\nv,a,1,1700000000,1,2\n");
    assert_eq!(outcome.rows(), [report("a", T, 1.0, 2.0)]);
    assert!(outcome.summary.to_string().contains("ts is read from `timestamp`, not `time`"));
}

#[test]
fn a_table_fills_any_type() {
    let text = "TS,N,ok,stops\n1700000000,7.0,Yes,[]\n";
    let rows = read_with(text, Options { table_type: 1, ..Options::default() }).unwrap().rows();
    assert_eq!(rows, [[Value::Int(T), Value::Int(7), Value::Bool(true), Value::Row(throng_model::Row::new([]))]]);
}

#[test]
fn refusals_name_the_cause_and_the_mend() {
    let cases: [(&[u8], &str, &[&str]); 14] = [
        (b"", "", &["is empty"]),
        (b"id,ts,lat,lon\n", "", &["no usable row", "only a header"]),
        (b"id,ts,lat,lon\na,1700000000,0,0\n", "", &["no usable row", "0, 0", "--columns"]),
        (b"id,ts,lattitude,lon,\x1b[2J\na,1,2,3,4\n", "", &["--columns lat=lattitude", "`\\u{1b}[2J`"]),
        (b"bus,ts,lat,lon\na,1,2,3\n", "id=buss", &["no column `buss`", "did you mean `bus`"]),
        (b"id,ts,lat,lon\na,1,2,3\n", "sped=2", &["no field `sped`", "did you mean `speed`"]),
        (b"mmsi,vehicle_id,ts,lat,lon\na,b,1,2,3\n", "", &["--columns id=1 or --columns id=2"]),
        (b"a,1700000000,1,2\n", "", &["no header", "--columns"]),
        (b"id,ts,lat,lon\na,45322.5,1,2\n", "", &["--time-format spreadsheet"]),
        (b"PK\x03\x04....[Content_Types].xml", "", &["xlsx"]),
        (b"PAR1\x15\x04\x15\x10", "", &["Parquet"]),
        (b"[\n {\"id\": 1}]", "", &["no usable row", "no column for ts, lat, lon"]),
        (b"<kml></kml>", "", &["XML", "GeoJSON, GPX"]),
        (b"\x1f\x8b\x08\0\0\0\0\0\0\x03\x4b", "", &["gzip data is damaged"]),
    ];
    for (bytes, map, words) in cases {
        assert_refused(bytes, columns(map), words);
    }
}

#[test]
fn chunks_are_bounded_even_where_rows_are_tiny() {
    let text = format!("ts\n{}", "7\n".repeat(70_000));
    let outcome = read_with(text, Options { table_type: 1, ..Options::default() }).unwrap();
    assert_eq!(outcome.chunks.iter().map(|chunk| chunk.times.len()).collect::<Vec<_>>(), [65_536, 4_464]);
}

#[test]
fn two_stray_quotes_in_one_column_cost_one_line() {
    let rows = ["a,1700000000,1,2,\"x", "b,1700000000,1,2,y", "c,1700000000,1,2,5\"", "d,1700000000,1,2,z"];
    let outcome = read(format!("id,ts,lat,lon,note\n{}\n", rows.join("\n")));
    assert_eq!(outcome.rows(), ["b", "c", "d"].map(|id| report(id, T, 1.0, 2.0)));
    assert_eq!(outcome.findings(), [("a quote is not closed properly", 1, 2)]);
}

#[test]
fn a_second_header_in_another_order_is_an_error() {
    let joined = "id,ts,lat,lon\na,1700000000,1,2\nid,ts,lon,lat\nb,1700000000,2,1\n";
    let error = read_with(joined, Options::default()).unwrap_err();
    assert!(matches!((error.line, &error.cause), (Some(3), crate::Cause::ReorderedHeader)), "{error}");
}

#[test]
fn a_date_and_a_time_of_day_may_have_a_column_each() {
    for (text, map) in [
        ("id,start_date,GPS Time,GPS Date,lat,lon\na,2020-01-01,22:13:20,20231114,1,2\n", ""),
        ("id;Datum;lat;lon;time\na;14.11.2023;1;2;22:13:20\n", ""),
        ("id,Date,Hora,lat,lon\na,11/14/2023,10:13:20 PM,1,2\n", ""),
        ("id,d1,d2,time,lat,lon\na,2020-01-01,2023-11-14,22:13:20,1,2\n", "ts=d2+time"),
        ("1,2,a,2023-11-14,22:13:20\n", "lat=1,lon=2,id=3,ts=5"),
        ("1,2,a,2023-11-14,22:13:20\n", "lat=1,lon=2,id=3,ts=4+5"),
        (r#"{"id":"a","dia":"2023-11-14","hora":"22:13:20","lat":1,"lon":2}"#, "ts=dia+hora"),
        ("id,date,time,lat,lon\na,2023-11-14 00:00:00.000,22:13:20,1,2\n", ""),
        ("id,date,time,lat,lon\na,11/14/2023 12:00:00 AM,10:13:20 PM,1,2\n", ""),
        ("id;Date;Hora;lat;lon\na;14/11/2023 0:00;22:13:20;1;2\n", ""),
        ("id,date,time,lat,lon\na,2023-11-14,1899-12-30 22:13:20,1,2\n", ""),
        ("id,date,time,lat,lon\na,20231114,221320,1,2\n", ""),
        ("id,date,time,lat,lon\na,14/11/2023,221320.00,1,2\n", ""),
        (r#"{"id":"a","date":"2023-11-14T00:00:00Z","time":"221320","lat":1,"lon":2}"#, ""),
        (r#"{"id":"a","date":1699920000000,"time":"22:13:20","lat":1,"lon":2}"#, ""),
    ] {
        assert_eq!(read_with(text, columns(map)).unwrap().times(), [T], "{text}");
    }
    let digits = Options { time_format: Some("%d%m%y %H%M%S".into()), ..columns("ts=d+t") };
    assert_eq!(read_with("id,d,t,lat,lon\na,141123,221320,1,2\n", digits).unwrap().times(), [T]);
    let unclear = "id,d1,d2,time,lat,lon\na,2020-01-01,2023-11-14,22:13:20,1,2\n";
    assert_refused(unclear, Options::default(), &["only the time of day", "--columns ts=2+4 or --columns ts=3+4"]);
    assert!(read("date,id,lat,lon,delay\n2023-11-14,a,1,2,0:05\n").summary.to_string().contains("--columns ts=1+5"));
}

#[test]
fn a_time_that_does_not_fit_the_date_beside_it_is_not_guessed() {
    for time in ["90500", "0.54"] {
        let text = format!("id,date,time,lat,lon\na,2023-11-14,{time},1,2\n");
        assert_refused(&text, Options::default(), &["`time` has small numbers", "`date`", "--time-format s"]);
        assert!(read_with(text, Options { time_format: Some("s".into()), ..Options::default() }).is_ok());
    }
    for date in ["2023-11-14 00:01", "2023-11-14 12:00", "11/14/2023 12:00 PM", "1699920000001"] {
        let text = format!("id,date,time,lat,lon\na,{date},22:13:20,1,2\n");
        assert_refused(text, Options::default(), &["time cannot be read"]);
    }
    assert_eq!(read("id,ts,delay,lat,lon\na,1970-01-01 00:00:00,0:05,1,2\n").times(), [0]);
}

#[test]
fn lines_that_no_delimiter_splits_are_told_of() {
    let spaced = "\"id\" \"ts\" \"lat\" \"lon\"\n\"a\" 1700000000 1 2\n";
    let table = "id,ts,lat,lon\na,1700000000,1,2\n";
    assert_refused(spaced, Options::default(), &["line 1", "no comma, semicolon, tab or pipe"]);
    assert!(read_files(&[("a", table), ("b", spaced)], Options::default()).is_err());
    assert!(read(format!("\"Fleet\" report\n{table}")).summary.to_string().contains("passed over 1 line(s)"));
}

#[test]
fn a_compact_date_is_a_date_wherever_it_stands() {
    assert_eq!(read("id,ts,lat,lon\na,0,1,2\nb,20231114221320,1,2\n").times(), [0, T]);
    assert_eq!(read(r#"{"id":"a","ts":20231114221320,"lat":1,"lon":2}"#).times(), [T]);
}

#[test]
fn what_follows_a_zone_is_not_dropped_if_it_bears_on_the_time() {
    let rows =
        "a,2023-11-14 22:13:20 +00:00 UTC,1,2\nb,2023-11-14 10:13:20 +00:00 PM,1,2\nc,2023-11-14 22:13:20+05.30,1,2";
    let outcome = read(format!("id,ts,lat,lon\n{rows}\n"));
    assert_eq!((outcome.times(), outcome.summary.skipped()), (vec![T], 2));
}

#[test]
fn a_line_that_is_taken_as_the_header_of_numbered_columns_is_told_of() {
    let options = Options { columns: "id=1,ts=2,lat=3,lon=4".parse().unwrap(), ..Options::default() };
    let outcome = read_with("bus,,,\na,1700000000,1,2\n", options).unwrap();
    assert_eq!(outcome.summary.notes, ["line 1 is taken as the header"]);
}
