use std::io::{Cursor, Write};
use std::sync::Arc;

use throng_model::{Schema, Type};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::{Container, Error, Sheet, write_value};

/// The columns, each row as JSON, and the summary.
fn show(sheet: Result<Sheet, Error>, declared: Option<Schema>) -> Result<Vec<String>, String> {
    let mut sheet = sheet.map_err(|error| error.to_string())?;
    let schema = Arc::new(declared.unwrap_or_else(|| sheet.infer("")));
    let (rows, summary) = sheet.conform(&schema).map_err(|cause| cause.to_string())?;
    let json = |row| {
        let mut json = Vec::new();
        write_value(&mut json, &Type::Array(Type::Null.into()), row);
        String::from_utf8(json).unwrap()
    };
    let notes = Vec::from_iter(summary.to_string().lines().map(str::to_owned));
    Ok([Type::Event(schema).to_string()].into_iter().chain(rows.iter().map(json)).chain(notes).collect())
}

fn declared(bytes: impl AsRef<[u8]>, fields: &[(&str, Type)]) -> Result<Vec<String>, String> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    let schema = (!fields.is_empty()).then(|| Schema::new("", fields.iter().cloned()));
    show(Sheet::read(file.path(), schema.as_ref()), schema)
}

fn read(bytes: impl AsRef<[u8]>) -> Vec<String> {
    declared(bytes, &[]).unwrap()
}

#[test]
fn a_column_is_a_number_only_if_nothing_is_lost() {
    let text = "vehicle_id,DepotID,plate,big,call,hex,seats,fare,open,country,host,empty\n\
                12,1,007,99999999999999999999,+4912,12E3,40,2,TRUE,NA,10.100.200.100,\n\
                13,2,8,1,5,1,NA,2.5,false,BR,10.100.200.101,\n";
    let expected = [
        "{vehicle_id string, DepotID string, plate string, big string, call string, hex string, seats long, \
         fare double, open boolean, country string, host string, empty string}",
        r#"["12","1","007","99999999999999999999","+4912","12E3",40,2.0,true,"NA","10.100.200.100",null]"#,
        r#"["13","2","8","1","5","1",null,2.5,false,"BR","10.100.200.101",null]"#,
    ];
    assert_eq!(read(text), expected);
    assert_eq!(read("paid,grid\n1,2")[0], "{paid long, grid long}");
    assert_eq!(read("a;b\n1.500;2,5")[..2], ["{a long, b double}", "[1500,2.5]"]);
    let notes = [
        "note: `n` is text, because of `ca. 2`; for numbers, declare `columns`",
        "note: in 1 row: what may be a total is read as data (line 4: `Total`)",
    ];
    assert_eq!(read("name,n\na,1\nb,ca. 2\nTotal,1")[4..], notes);
    let expected = [
        "{name string, top double, load long}",
        r#"["a",1.5,2]"#,
        r#"["b",null,null]"#,
        "note: passed over line 2, which gives the columns' units",
        "kept 1 row with a null: `top` is not a number (line 4: `-inf`)",
        "kept 1 row with a null: `load` is not a whole number (line 4: `#DIV/0!`)",
    ];
    assert_eq!(read("name,top,load\n-,[km/h],kg\na,1.5,2\nb,-inf,#DIV/0!"), expected);
    assert_eq!(read("size,sex\nS,M\nL,F")[1], r#"["S","M"]"#);
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let expected = ["{name string, lat double, load double}", r#"["São, A",-22.971,1.5]"#, r#"["B",-23.0,1234.0]"#];
    let plain = "name,lat,load\n\"São, A\",-22.971,1.5\nB,-23,\"1,234\"\n";
    let utf16: Vec<u8> = "\u{feff}".encode_utf16().chain(plain.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(plain.as_bytes()).unwrap();
    let forms: [&[u8]; 8] = [
        &format!("```csv\n{plain}```\n").into_bytes(),
        plain.as_bytes(),
        &utf16,
        &gzip.finish().unwrap(),
        b"name;lat;load\r\nS\xe3o, A;-22,971;1,5\r\n;;\r\nB;-23;1.234\r\n",
        "Depots\t\t\nExported\t2024-01-31\t\n\nname\tlat\tload\t\nSão, A\t-22.971\t1.5\t\nB\t-23\t1234\t".as_bytes(),
        "sep=|\nname|lat|load\nSão, A|-22.971|1.5\nname|lat|load\nB|-23|1234\n".as_bytes(),
        "[{\"name\":\"São, A\",\"lat\":-22.971,\"load\":1.5},\n{\"load\":1234,\"lat\":-23,\"name\":\"B\"}]".as_bytes(),
    ];
    for form in forms {
        assert_eq!(read(form)[..3], expected, "{}", String::from_utf8_lossy(form));
    }
    assert_eq!(read("id\n007\n8\n"), ["{id string}", r#"["007"]"#, r#"["8"]"#]);
    assert_eq!(read("a,b\n"), ["{a string, b string}"]);
    assert_eq!(read(",a,a\n0,x,y\n")[..2], ["{column_1 long, a string, a_3 string}", r#"[0,"x","y"]"#]);
}

#[test]
fn bad_rows_and_values_are_counted() {
    let text = "Name,extra,opened,seats\na,x,2024-01-31T13:05:09Z,4\nb,x,,many\nc,x,,1,2\nd,x\n\"e,x,,5\n";
    let expected = [
        "{seats int, name string, opened long}",
        r#"[4,"a",1706706309000]"#,
        r#"[null,"b",null]"#,
        r#"[null,"d",null]"#,
        "kept 1 row with a null: `seats` is not a whole number (line 3: `many`)",
        "skipped 1 row: row has more cells than the table has columns (line 4: `c,x,,1,2`)",
        "kept 1 row with a null: row has fewer cells than the table has columns (line 5: `d,x`)",
        "skipped 1 row: a quote is not closed properly (line 6: `\"e,x,,5`)",
        "used 3 of 5 rows",
    ];
    let fields = [("seats", Type::Int), ("name", Type::String), ("opened", Type::Long)];
    assert_eq!(declared(text, &fields).unwrap(), expected);
}

#[test]
fn what_is_no_table_is_refused_with_the_cause() {
    let projected = r#"{"type":"Feature","geometry":{"type":"Point","coordinates":[687000,7465000]}}"#;
    for (bytes, cause) in [
        ("", "is empty"),
        ("a,1\nb,2\n", "line 1: there is no header above `a,1`"),
        ("<?xml version='1.0'?><kml/>", "looks like XML or HTML"),
        (
            "{\"type\":\"FeatureCollection\",\n\"features\":[{",
            "is not valid JSON: EOF while parsing an object at line 2",
        ),
        (r#"{"type":"Topology","objects":{}}"#, "is TopoJSON"),
        (projected, "longitude 687000 and latitude 7465000 are off the globe"),
    ] {
        let refusal = declared(bytes, &[]).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert_eq!(declared("a,b\n", &[("c", Type::Long)]).unwrap_err(), "has no column `c`; found `a`, `b`");
    assert_eq!(declared("name,2024\na,1\n", &[("2024", Type::Long)]).unwrap()[1], "[1]");
}

#[test]
fn slightly_invalid_geojson_loads() {
    let text = r#"// Drawn by hand
    {"features": [
        {"type": "Feature", "id": 7, "properties": {"name": "open ring", "zone_id": 13.0, "limit": 30, "tags": ["a"]},
         "geometry": {"type": "Polygon", "coordinates": [[[0, 0, 5], [1, 0, 5], [1, 1, 5]]]}},
        {"properties": null, "geometry": {"type": "Point", "coordinates": ["-43.5", "-22.5"]}},
        null,
        {"type": "Feature", "properties": {"name": "007", "limit": NaN}, "geometry": null},
        {"type": "Feature", "properties": {"limit": 2.5}, "geometry": {"type": "Polygon", "coordinates": "none"}}
    ]}"#;
    let expected = [
        "{name string, zone_id string, limit double, tags string, id string, lat double, lon double, geometry geometry}",
        r#"["open ring","13",30.0,"[\"a\"]","7",null,null,{"type":"Polygon","coordinates":[[[0.0,0.0],[1.0,0.0],[1.0,1.0],[0.0,0.0]]]}]"#,
        r#"[null,null,null,null,null,-22.5,-43.5,{"type":"Point","coordinates":[-43.5,-22.5]}]"#,
        r#"["007",null,null,null,null,null,null,null]"#,
        "[null,null,2.5,null,null,null,null,null]",
        "skipped 1 row: it is not an object (object 3: `null`)",
    ];
    let lines = read(text);
    assert_eq!(lines[..6], expected);
    assert!(lines[6].starts_with("kept 1 row with a null: the geometry cannot be read"), "{lines:?}");
    let emptied = declared(r#"{"type":"FeatureCollection","features":[]}"#, &[("name", Type::String)]);
    assert_eq!(emptied.unwrap(), ["{name string}"]);
}

#[test]
fn a_gtfs_feed_is_a_folder_or_an_archive() {
    let files = [
        ("stops.txt", "\u{feff}stop_id,Stop Name,STOP_LAT,stop_lon,location_type\n007,12,-22,-43.5,\n"),
        ("stop_times.txt", "trip_id,arrival_time,stop_id,stop_sequence\n1,25:10:05,007,1\n1,,8,2\n1, 6:00:00,9,3\n"),
        ("shapes.txt", "shape_id,shape_pt_lat,shape_pt_lon,shape_pt_sequence\n1,3,4,10\n1,0,0,5\n1,1,2,9\n"),
    ];
    let folder = tempfile::tempdir().unwrap();
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
        for path in [format!("feed/{name}"), format!("__MACOSX/feed/._{name}")] {
            archive.start_file(path, SimpleFileOptions::default()).unwrap();
            archive.write_all(text.as_bytes()).unwrap();
        }
    }
    let zip = folder.path().join("feed.zip");
    std::fs::write(&zip, archive.finish().unwrap().into_inner()).unwrap();
    for feed in [folder.path(), &zip] {
        assert_eq!(Container::of(feed).unwrap(), Container::Gtfs);
        let table = |name| show(Sheet::read_gtfs(feed, name), None);
        let stops = "{stop_id string, stop_name string, stop_lat double, stop_lon double, location_type long}";
        assert_eq!(table("stops").unwrap(), [stops, r#"["007","12",-22.0,-43.5,null]"#]);
        let times = [r#"["1","25:10:05","007",1,90605]"#, r#"["1",null,"8",2,null]"#, r#"["1","6:00:00","9",3,21600]"#];
        assert_eq!(table("stop_times").unwrap()[1..], times);
        let shapes = table("shapes").unwrap();
        assert_eq!(shapes[1], r#"["1",{"type":"LineString","coordinates":[[2.0,1.0],[4.0,3.0]]}]"#);
        assert!(shapes[2].starts_with("skipped 1 row: a point lacks"), "{shapes:?}");
        assert!(table("trips").unwrap_err().ends_with("has no table `trips`; found `shapes`, `stop_times`, `stops`"));
    }
}

#[test]
fn what_a_gtfs_feed_may_lack_is_empty_or_null() {
    let feed = tempfile::tempdir().unwrap();
    std::fs::write(feed.path().join("trips.txt"), "route_id,trip_id\n7,a\n").unwrap();
    let table = |name, columns: &[&str]| {
        let schema = Schema::new("", columns.iter().map(|&column| (column, Type::String)));
        show(Sheet::read_gtfs(feed.path(), name), (!columns.is_empty()).then_some(schema))
    };
    let trips = table("trips", &["trip_id", "shape_id"]).unwrap();
    assert!(trips[1] == r#"["a",null]"# && trips[2].contains("no row has `shape_id`"), "{trips:?}");
    assert!(table("trips", &["stop_id"]).unwrap_err().starts_with("has no column `stop_id`"));
    let shapes = table("shapes", &[]).unwrap();
    assert!(shapes[0] == "{shape_id string, geometry geometry}" && shapes[1].contains("no shapes.txt"), "{shapes:?}");
    assert!(table("frequencies", &["trip_id"]).unwrap()[1].contains("no frequencies.txt"));
}
