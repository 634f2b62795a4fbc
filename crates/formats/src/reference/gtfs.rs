//! Static GTFS: a folder or a zip archive of CSV files.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::Path;

use throng_model::{Geometry, Surface, Type, Value};
use zip::ZipArchive;

use super::sheet::{Sheet, Typing};
use super::{cell, whole};
use crate::error::{Fault, quoted};
use crate::scalar::Decimal;
use crate::{Cause, Effect, columns};

/// The bytes of `TABLE.txt`. In an archive it may lie within a folder. None if the feed does without it, as it may.
pub(super) fn member(feed: &Path, table: &str) -> Result<Option<Vec<u8>>, Fault> {
    if feed.is_dir() {
        let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
        let names: Vec<_> = fs::read_dir(feed)?.map(name).collect::<io::Result<_>>()?;
        return choose(&names, table)?.map(|place| whole(File::open(feed.join(&names[place]))?)).transpose();
    }
    let damaged = |error| Cause::Table(format!("cannot be read as a zip archive: {error}"));
    let mut archive = ZipArchive::new(BufReader::new(File::open(feed)?)).map_err(damaged)?;
    let names = archive.file_names().map(|name| Ok(name?.into_owned())).collect::<Result<Vec<_>, _>>();
    let place = choose(&names.map_err(damaged)?, table)?;
    place.map(|place| whole(archive.by_index(place).map_err(damaged)?)).transpose()
}

fn choose(paths: &[String], table: &str) -> Result<Option<usize>, Cause> {
    let stem = |path: &String| {
        let name = path.rsplit(['/', '\\']).next()?.to_ascii_lowercase();
        name.strip_suffix(".txt").filter(|stem| !stem.starts_with('.')).map(str::to_owned)
    };
    let stems: Vec<_> = paths.iter().map(stem).collect();
    let mut found = (0..paths.len()).filter(|&place| stems[place].as_ref().is_some_and(|stem| stem == table));
    let mut known: Vec<_> = stems.iter().flatten().map(String::as_str).collect();
    known.sort_unstable();
    Err(Cause::Table(match (found.next(), found.next()) {
        (Some(place), None) => return Ok(Some(place)),
        (Some(one), Some(other)) => format!("holds two feeds: {} and {}", quoted(&paths[one]), quoted(&paths[other])),
        _ if known.is_empty() => "is not a GTFS feed: it has no .txt file".into(),
        _ if OPTIONAL.iter().any(|(name, _)| *name == table) => return Ok(None),
        _ => format!("has no table {}; found {}", quoted(table), columns::list(&known)),
    }))
}

/// Stands for an optional file that a feed lacks, so that one set of rules serves feeds with and without it.
pub(super) fn absent(table: &str) -> Result<Sheet, Fault> {
    let columns = OPTIONAL.iter().filter(|(name, _)| *name == table).flat_map(|(_, columns)| columns.split(' '));
    let mut sheet = Sheet::new(columns.map(|column| (column.to_owned(), None)));
    sheet.summary.note(format!("the feed has no {table}.txt, so this table is empty"));
    interpret(table, sheet)
}

/// Gives the columns the types of the GTFS reference, so that they are the same for every feed.
pub(super) fn interpret(table: &str, mut sheet: Sheet) -> Result<Sheet, Fault> {
    // Most columns are optional.
    sheet.sparse = true;
    for column in &mut sheet.columns {
        // The reference spells them so, but a feed that went through a spreadsheet may not.
        column.name = column.name.to_lowercase().replace(' ', "_");
        let among = |names: &str| names.split_whitespace().any(|name| name == column.name);
        column.typing = Typing::Known(match () {
            () if among(DOUBLES) => Type::Double,
            () if among(LONGS) => Type::Long,
            () => Type::String,
        });
        column.decimal = Decimal::Either;
    }
    for moment in ["arrival", "departure", "start", "end"] {
        if let Some(time) = sheet.position(&format!("{moment}_time")) {
            // What is no time stays text, and so is counted as a misfit.
            let value = |time: &Value| seconds(time).map_or_else(|| time.clone(), Value::Int);
            let values = sheet.rows.iter().map(|(_, row)| row.get(time).map_or(Value::Null, value)).collect();
            sheet.append_column(&format!("{moment}_seconds"), Type::Long, values)?;
        }
    }
    if table == "shapes" { lines(sheet) } else { Ok(sheet) }
}

/// Since the start of the service day, which may last more than 24 hours.
fn seconds(time: &Value) -> Option<i64> {
    let Value::Text(time) = time else { return None };
    let parts: Vec<u16> = time.split(':').map(|part| part.trim().parse().ok()).collect::<Option<_>>()?;
    let (hours, minutes, seconds) = match parts[..] {
        [hours, minutes @ ..60] => (hours, minutes, 0),
        [hours, minutes @ ..60, seconds @ ..60] => (hours, minutes, seconds),
        _ => return None,
    };
    Some(i64::from(hours) * 3_600 + i64::from(minutes * 60 + seconds))
}

/// One row for each shape, with its points in the order of their sequence.
fn lines(mut points: Sheet) -> Result<Sheet, Fault> {
    let place = |name| points.position(name).ok_or_else(|| Cause::Table(format!("has no column `{name}`")));
    let (id, sequence) = (place("shape_id")?, place("shape_pt_sequence")?);
    let (lat, lon) = (place("shape_pt_lat")?, place("shape_pt_lon")?);
    let mut shapes: BTreeMap<Value, Vec<(f64, u64, [f64; 2])>> = BTreeMap::new();
    for (line, row) in std::mem::take(&mut points.rows) {
        let number = |column: usize| cell::convert(row.get(column)?, &Type::Double, Decimal::Either)?.as_f64();
        let position =
            number(lat).zip(number(lon)).filter(|&(lat, lon)| throng_model::report::check_fix(lat, lon).is_ok());
        match (row.get(id).filter(|id| !id.is_null()), number(sequence), position) {
            (Some(id), Some(sequence), Some((lat, lon))) => {
                shapes.entry(id.clone()).or_default().push((sequence, line, [lon, lat]));
            }
            _ => {
                let example = || quoted(&row.iter().map(cell::spell).collect::<Vec<_>>().join(","));
                points.summary.count(
                    Effect::Skipped,
                    "",
                    "a point lacks its shape, sequence or position",
                    line,
                    example,
                );
            }
        }
    }
    let mut sheet = Sheet::default();
    sheet.summary = points.summary;
    sheet.add_column("shape_id", Typing::Known(Type::String));
    sheet.add_column("geometry", Typing::Known(Type::Geometry));
    for (id, mut points) in shapes {
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let path: Vec<_> = points.iter().filter_map(|point| Geometry::point(Surface::Globe, point.2)).collect();
        let (line, geometry) = (points[0].1, Geometry::line(&path).map(Value::Geometry));
        if geometry.is_none() {
            sheet.summary.count(Effect::Nulled, "", "the points make no line", line, || quoted(&cell::spell(&id)));
        }
        sheet.push_at(line, vec![id, geometry.unwrap_or_default()])?;
    }
    Ok(sheet)
}

/// The files that add to a timetable, with the columns that they must have.
const OPTIONAL: [(&str, &str); 3] = [
    ("frequencies", "trip_id start_time end_time headway_secs"),
    ("shapes", "shape_id shape_pt_lat shape_pt_lon shape_pt_sequence"),
    ("transfers", "from_stop_id to_stop_id transfer_type"),
];

const DOUBLES: &str = "stop_lat stop_lon shape_dist_traveled price amount length max_slope min_width level_index";

const LONGS: &str = "stop_sequence location_type wheelchair_boarding route_type route_sort_order continuous_pickup \
    continuous_drop_off wheelchair_accessible bikes_allowed cars_allowed pickup_type drop_off_type timepoint monday \
    tuesday wednesday thursday friday saturday sunday exception_type headway_secs exact_times transfer_type \
    min_transfer_time payment_method transfers transfer_duration pathway_mode is_bidirectional traversal_time \
    stair_count";
