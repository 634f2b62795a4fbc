use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use throng_model::{Geometry, Row, Surface};

use super::*;
use crate::{OutputFormat, ResultWriter};

/// Streams that share some names, with and without their types, and that use the names of a table's own columns.
fn streams() -> Vec<Arc<Schema>> {
    use Type::*;
    let place = || Event(Arc::new(Schema::new("", [("id", String), ("lat", Double), ("lon", Double)])));
    let list = [("n", Long), ("places", Array(Box::new(place()))), ("tags", Array(Box::new(String)))];
    let other = [("n", Double), ("type", String), ("at", Int), ("Other", place()), ("ok", Bool), ("area", Geometry)];
    vec![Arc::new(Schema::new("List", list)), Arc::new(Schema::new("Other", other))]
}

fn row<const N: usize>(values: [Value; N]) -> Value {
    Value::Row(Row::new(values))
}

fn written(format: OutputFormat, events: &[(Time, usize, Row)]) -> Vec<u8> {
    let mut writer = ResultWriter::new(format, streams(), Vec::new()).unwrap();
    events.iter().for_each(|(at, stream, event)| writer.write(*stream, *at, event).unwrap());
    writer.finish().unwrap()
}

fn sample() -> Vec<(Time, usize, Row)> {
    let place = |id: &str| row([id.into(), Value::Float(1.5), Value::Float(2.0)]);
    let other = [Value::Float(f64::NAN), "-1".into(), Value::Int(3), place("@x"), Value::Bool(true), Value::Null];
    vec![
        (5, 0, Row::new([Value::Int(1), row([place("=1+1"), place("b")]), row(["t".into()])])),
        (6, 0, Row::new([Value::Null, row([]), Value::Null])),
        (7, 1, Row::new(other)),
    ]
}

#[test]
fn a_table_has_a_row_for_each_item_and_no_formula() {
    let expected = r#"type,at,n,"places.#",places.id,places.lat,places.lon,tags,Other.n,Other.type,Other.at,Other.Other.id,Other.Other.lat,Other.Other.lon,ok,area
List,5,1,1,"'=1+1",1.5,2.0,"[""t""]",,,,,,,,
List,5,1,2,b,1.5,2.0,"[""t""]",,,,,,,,
List,6,,0,,,,,,,,,,,,
Other,7,,,,,,,,-1,3,"'@x",1.5,2.0,true,
"#;
    assert_eq!(String::from_utf8(written(OutputFormat::Csv, &sample())).unwrap(), expected);
}

#[test]
fn saved_reports_read_back_after_a_spreadsheet_has_saved_them_again() {
    let text = "\"type\";\"at\";\"id\";\"lat\";\"lon\";\"route\"\r\n;;;;;\r\n\"MNLocationReport\";5;\"'=a\";1,5;2;\"\"\r\nx;y\r\n";
    let outcome = read(text);
    assert_eq!(
        (outcome.rows(), outcome.findings()),
        (vec![report("=a", 5, 1.5, 2.0)], vec![("record is malformed", 1, 4)])
    );
}

#[test]
fn geojson_has_a_point_for_each_row_with_a_position() {
    let parsed =
        |events: &[_]| serde_json::from_slice::<serde_json::Value>(&written(OutputFormat::GeoJson, events)).unwrap();
    let features = parsed(&sample())["features"].take();
    let point = serde_json::json!({"type": "Point", "coordinates": [2.0, 1.5]});
    assert_eq!([0, 1, 2, 3].map(|place| features[place]["geometry"] == point), [true, true, false, true]);
    assert_eq!(features[0]["properties"]["places.id"], "=1+1");
    assert_eq!(parsed(&[]), serde_json::json!({"type": "FeatureCollection", "features": []}));
}

fn event() -> impl Strategy<Value = (usize, Row)> {
    let text = || "[a=+@'1,;\" \t\r\né-]{0,6}".prop_map(|text| Value::from(&*text));
    let or_null =
        |values: BoxedStrategy<Value>| prop::option::weighted(0.8, values).prop_map(Option::unwrap_or_default);
    let number = || or_null(prop::num::f64::NORMAL.prop_map(Value::Float).boxed());
    let place = || (text(), number(), number()).prop_map(|(id, lat, lon)| row([id, lat, lon])).boxed();
    let array = |item| or_null(prop::collection::vec(item, 0..4).prop_map(|items| Value::Row(Row::new(items))).boxed());
    let list = (or_null(any::<i64>().prop_map(Value::Int).boxed()), array(place()), array(text().boxed()));
    let area = or_null(Just(Value::Geometry(Geometry::parse("LINESTRING(1 2,3 4)", Surface::Globe).unwrap())).boxed());
    let other = (number(), or_null(text().boxed()), any::<i32>(), or_null(place()), any::<bool>(), area);
    prop_oneof![
        list.prop_map(|(n, places, tags)| (0, Row::new([n, places, tags]))),
        other.prop_map(|(n, ty, at, place, ok, area)| (
            1,
            Row::new([n, ty, Value::Int(at.into()), place, Value::Bool(ok), area])
        )),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn results_are_read_back_from_every_format(events in prop::collection::vec(event(), 1..8), block_bytes in 1..300_usize) {
        let timed = |(place, (stream, event)): (usize, _)| (place as Time / 3 - 1, stream, event);
        let events: Vec<_> = events.into_iter().enumerate().map(timed).collect();
        for format in [OutputFormat::JsonLines, OutputFormat::Csv, OutputFormat::GeoJson, OutputFormat::Parquet] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, written(format, &events)).unwrap();
            let (source, limits) = (Source::File(file.path().into()), Limits { block_bytes, ..Limits::default() });
            let reader = Reader::open_within(source, &streams(), Options::default(), Arc::default(), limits);
            let outcome = Outcome::of(reader.unwrap()).unwrap();
            prop_assert_eq!(outcome.findings(), [], "{:?}", format);
            prop_assert_eq!(&outcome.chunks.iter().flat_map(Chunk::events).collect::<Vec<_>>(), &events, "{:?}", format);
        }
    }
}
