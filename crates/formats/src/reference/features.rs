//! GeoJSON features, and plain JSON objects: alone, in an array or one to a line.
//!
//! It is read member by member, because a strict parser would refuse a whole file for one slightly wrong feature.

use std::collections::HashMap;

use rayon::prelude::*;
use serde_json::value::RawValue;
use throng_model::{Geometry, GeometryError, Surface, Type, Value};

use super::cell::{names_an_id, spell};
use super::sheet::{Sheet, Typing};
use crate::blocks::count_line_ends;
use crate::error::{Fault, escaped, quoted};
use crate::json::value::{Member, member, mend, parse_object, string, uncommented};
use crate::{Cause, Effect};

pub(super) fn is_json(text: &str) -> bool {
    let mut marks = uncommented(text).chars().filter(|&c| !c.is_whitespace() && c != RECORD_SEPARATOR);
    matches!((marks.next(), marks.next()), (Some('{'), Some('"' | '}')) | (Some('['), Some('{' | ']')))
}

pub(super) fn read(whole: &str) -> Result<Sheet, Fault> {
    let mut reader = Reader::default();
    reader.sheet.sparse = true;
    reader.sheet.summary.place = Some("object");
    // Most files are one sound object, which need not be copied and mended first.
    if let Some(members) = object(whole) {
        reader.document(whole.trim(), &members)?;
        return reader.finish();
    }
    let text = uncommented(whole);
    let lines_above = "\n".repeat(count_line_ends(&whole[..whole.len() - text.len()]));
    let mended = mend(text);
    let text = lines_above + &mended.as_deref().unwrap_or(text).replace(RECORD_SEPARATOR, " ");
    for document in serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>() {
        let json = document.map_err(|error| Cause::Table(format!("is not valid JSON: {error}")))?.get();
        reader.document(json, &object(json).unwrap_or_default())?;
    }
    reader.finish()
}

/// What one object holds.
struct Item<'a> {
    is_feature: bool,
    id: Option<&'a str>,
    /// Nothing if it names none.
    geometry: Option<Result<Value, GeometryError>>,
    properties: Vec<Member<'a>>,
}

impl<'a> Item<'a> {
    fn new(json: &'a str) -> Option<Self> {
        let members = object(json)?;
        let has = |key| member(&members, key).is_some();
        let is_feature = member(&members, "type").is_some_and(|kind| kind.eq_ignore_ascii_case("\"feature\""))
            || has("geometry") && has("properties");
        let (id, geometry, properties) = if is_feature {
            let properties = member(&members, "properties").and_then(object).unwrap_or_default();
            (member(&members, "id"), member(&members, "geometry"), properties)
        } else if has("type") && (has("coordinates") || has("geometries")) {
            (None, Some(json), Vec::new())
        } else {
            (None, None, members)
        };
        let geometry =
            geometry.map(|json| if json == "null" { Ok(Value::Null) } else { shape(json).map(Value::Geometry) });
        Some(Item { is_feature, id, geometry, properties })
    }
}

#[derive(Default)]
struct Reader {
    sheet: Sheet,
    columns: HashMap<String, usize>,
    objects: u64,
    /// By row: a feature's own id, and its geometry.
    extras: Vec<(Value, Value)>,
    is_geojson: bool,
}

impl Reader {
    fn document(&mut self, json: &str, members: &[Member]) -> Result<(), Cause> {
        let features = member(members, "features").filter(|list| list.starts_with('['));
        if member(members, "type") == Some("\"Topology\"") {
            return Err(Cause::Table("is TopoJSON; convert it to GeoJSON".into()));
        } else if member(members, "geometryType").is_some() && features.is_some() {
            return Err(Cause::Table("is Esri JSON; ask for GeoJSON, with f=geojson".into()));
        }
        self.is_geojson |= features.is_some();
        let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(features.unwrap_or(json)) else {
            return self.row(json, Item::new(json));
        };
        for items in items.chunks(ITEMS_AT_ONCE) {
            let read: Vec<_> = items.par_iter().map(|item| Item::new(item.get())).collect();
            items.iter().zip(read).try_for_each(|(json, item)| self.row(json.get(), item))?;
        }
        Ok(())
    }

    fn row(&mut self, json: &str, item: Option<Item>) -> Result<(), Cause> {
        self.objects += 1;
        let Some(Item { is_feature, id, geometry, properties }) = item else {
            self.sheet.summary.count(Effect::Skipped, "", "it is not an object", self.objects, || quoted(json));
            return Ok(());
        };
        self.is_geojson |= is_feature || geometry.is_some();
        let geometry = geometry.unwrap_or(Ok(Value::Null)).unwrap_or_else(|error| {
            let why = || escaped(&error.to_string().chars().take(MAX_CAUSE_CHARS).collect::<String>());
            self.sheet.summary.count(Effect::Nulled, "", "the geometry cannot be read", self.objects, why);
            Value::Null
        });
        self.extras.push((id.map_or(Value::Null, |id| value(id, true)), geometry));
        let mut row = Vec::new();
        for (name, json) in properties {
            let column = self.column(&name)?;
            row.resize(row.len().max(column + 1), Value::Null);
            row[column] = value(json, matches!(self.sheet.columns[column].typing, Typing::Known(_)));
        }
        self.sheet.push_at(self.objects, row)
    }

    fn column(&mut self, name: &str) -> Result<usize, Cause> {
        if let Some(&column) = self.columns.get(name) {
            return Ok(column);
        } else if self.columns.len() == MAX_PROPERTIES {
            return Err(Cause::Table(format!("has more than the limit of {MAX_PROPERTIES} different properties")));
        }
        let typing = if names_an_id(name) { Typing::Known(Type::String) } else { Typing::ByValues };
        let column = self.sheet.add_column(name.trim(), typing);
        self.columns.insert(name.to_owned(), column);
        Ok(column)
    }

    /// Adds the columns that come from outside the properties, unless a property has the name.
    fn finish(self) -> Result<Sheet, Fault> {
        let Reader { mut sheet, extras, is_geojson, .. } = self;
        let has_shapes = extras.iter().any(|(_, geometry)| !geometry.is_null());
        if let Some(fault) = sheet.summary.first_fault().filter(|_| sheet.rows.is_empty() || is_geojson && !has_shapes)
        {
            return Err(Cause::NoUsableRow(format!("; {}", fault.describe())).into());
        }
        let (ids, shapes): (Vec<_>, Vec<_>) = extras.into_iter().unzip();
        let degrees = |axis: usize| {
            let degrees = |shape: &Value| match shape {
                Value::Geometry(shape) if shape.surface() == Surface::Globe => {
                    shape.position().map_or(Value::Null, |position| Value::Float(position[axis]))
                }
                _ => Value::Null,
            };
            shapes.iter().map(degrees).collect::<Vec<_>>()
        };
        let (lats, lons) = (degrees(1), degrees(0));
        for (name, ty, values) in [("id", Type::String, ids), ("lat", Type::Double, lats), ("lon", Type::Double, lons)]
        {
            if !values.iter().all(Value::is_null) && !sheet.columns.iter().any(|column| column.name == name) {
                sheet.append_column(name, ty, values)?;
            }
        }
        if is_geojson {
            // Rules count on this name, so here it is a property that gives way.
            sheet.columns.iter_mut().filter(|column| column.name == GEOMETRY).for_each(|column| column.name.push('_'));
            sheet.append_column(GEOMETRY, Type::Geometry, shapes)?;
        }
        Ok(sheet)
    }
}

fn object(json: &str) -> Option<Vec<Member<'_>>> {
    let mut members = Vec::new();
    parse_object(json, &mut members).then_some(members)
}

/// Some writers put a whole geometry in a string, and some each coordinate.
fn shape(json: &str) -> Result<Geometry, GeometryError> {
    Geometry::parse(string(json).as_deref().unwrap_or(json), Surface::Globe).or_else(|error| {
        let Some(coordinates) = object(json).and_then(|members| member(&members, "coordinates")) else {
            return Err(error);
        };
        Geometry::parse(&json.replacen(coordinates, &coordinates.replace('"', ""), 1), Surface::Globe).or(Err(error))
    })
}

/// Arrays, objects and whole numbers past 64 bits stay as their text.
fn value(json: &str, as_text: bool) -> Value {
    let is_whole = !json.contains(['.', 'e', 'E']);
    let typed = match (json, json.parse::<f64>()) {
        ("null", _) => Value::Null,
        ("true" | "false", _) => Value::Bool(json == "true"),
        (_, Ok(x)) if !x.is_finite() => Value::Null,
        (_, Ok(_)) if is_whole => json.parse().map_or_else(|_| json.into(), Value::Int),
        // A writer that holds all numbers as doubles gives the id 13 as 13.0.
        (_, Ok(_)) if as_text => json.strip_suffix(".0").unwrap_or(json).into(),
        (_, Ok(x)) => Value::Float(x),
        _ => string(json).as_deref().unwrap_or(json).into(),
    };
    if as_text && !typed.is_null() { spell(&typed).as_str().into() } else { typed }
}

const GEOMETRY: &str = "geometry";

/// So many are parsed side by side, before the table's limits are checked.
const ITEMS_AT_ONCE: usize = 4_096;

/// A parser may quote any amount of the input.
const MAX_CAUSE_CHARS: usize = 200;

/// Starts each text of a GeoJSON sequence.
const RECORD_SEPARATOR: char = '\x1e';

/// As many as a spreadsheet can have columns. An extract of OpenStreetMap has a few thousand.
const MAX_PROPERTIES: usize = 16_384;
