//! Parquet and GeoParquet. Each row is a record, and only the columns that fill a field are decoded.

mod guard;
mod leaf;
mod tree;

use std::fs::File;
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::metadata::FileMetaData;
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};

use super::Records;
use crate::batch::Context;
use crate::columns::{self, Unbound};
use crate::error::{Fault, escaped, quoted};
use crate::{Cause, Progress};
use guard::guarded;
use leaf::{Form, Leaf};
use tree::Node;

/// A column as the records have it. The parts of a struct are columns too, with dots in their names.
#[derive(Clone)]
struct Column {
    name: String,
    node: Node,
}

pub(crate) fn read(
    file: File,
    progress: Option<Arc<Progress>>,
    context: &Context,
    records: &mut Records,
) -> Result<(), Fault> {
    let reader = guarded(|| SerializedFileReader::new(file)).map_err(damaged)?;
    let mut columns = all_columns(reader.metadata().file_metadata(), context)?;
    let is_results = records.may_be_results(columns.iter().map(|column| &*column.name));
    if !is_results {
        select(&mut columns, context)?;
    }
    let (mut text, mut ends) = (Vec::new(), Vec::new());
    for group in 0..reader.num_row_groups() {
        let group = guarded(|| reader.get_row_group(group)).map_err(damaged)?;
        let open = |column: &Column| column.node.leaves().into_iter().map(|leaf| open(&*group, leaf)).collect();
        let mut leaves: Vec<Vec<Leaf>> = columns.iter().map(open).collect::<Result<_, _>>()?;
        for _ in 0..group.metadata().num_rows() {
            text.clear();
            ends.clear();
            for (column, leaves) in columns.iter().zip(&mut leaves) {
                leaves.iter_mut().try_for_each(Leaf::begin_row).map_err(damaged)?;
                column.node.write(leaves, &mut text).map_err(damaged)?;
                ends.push(text.len());
            }
            let (text, mut start) = (String::from_utf8_lossy(&text), 0);
            let cells = columns.iter().zip(&ends);
            let cells = cells.map(|(column, &end)| (&*column.name, &text[std::mem::replace(&mut start, end)..end]));
            let cells: Vec<_> = cells.collect();
            if !(is_results && records.result(&cells)?) {
                records.object(cells)?;
            }
        }
        let sizes = group.metadata().columns().iter().map(|column| column.compressed_size().max(0) as u64);
        progress.iter().for_each(|progress| progress.add(sizes.clone().fold(0, u64::saturating_add)));
    }
    Ok(())
}

/// A column of points gives `lat` and `lon`, in place of any columns of those names.
fn all_columns(metadata: &FileMetaData, context: &Context) -> Result<Vec<Column>, Fault> {
    let mut columns = Vec::new();
    for (name, node) in tree::fields(metadata.schema_descr()).map_err(damaged)? {
        node.flatten(name, context, &mut columns);
    }
    let geo = metadata.key_value_metadata().into_iter().flatten().find(|pair| pair.key == "geo");
    let geo: serde_json::Value =
        geo.and_then(|pair| serde_json::from_str(pair.value.as_ref()?).ok()).unwrap_or_default();
    for Column { name, node } in &mut columns {
        if geo["columns"][&*name]["encoding"] == "WKB" {
            node.reform(Form::Shape);
        }
    }
    let first_shape = columns.iter().find(|column| column.node.form() == Some(Form::Shape));
    let Some(name) = geo["primary_column"].as_str().or(first_shape.map(|column| &*column.name)).map(str::to_owned)
    else {
        return Ok(columns);
    };
    if geo["columns"][&name]["crs"]["type"] == "ProjectedCRS" {
        let why =
            format!("its column {} is in a projection, and not in degrees; convert it to EPSG:4326", quoted(&name));
        return Err(Cause::Malformed(why).into());
    }
    let find = |name: &str| columns.iter().find(|column| column.name == name).map(|column| column.node.clone());
    let axis = |axis: &str, form| match find(&name).filter(|node| node.form() == Some(Form::Shape)) {
        Some(mut node) => {
            node.reform(form);
            Some(node)
        }
        None => find(&format!("{name}.{axis}")),
    };
    if let (Some(lat), Some(lon)) = (axis("y", Form::Latitude), axis("x", Form::Longitude)) {
        columns.retain(|column| !matches!(&*column.name, "lat" | "lon"));
        columns.extend([Column { name: "lat".into(), node: lat }, Column { name: "lon".into(), node: lon }]);
    }
    Ok(columns)
}

/// Leaves the other columns null, so that all keep their numbers, and the choice among them is told as for any table.
fn select(columns: &mut [Column], context: &Context) -> Result<(), Cause> {
    let names: Vec<_> = columns.iter().map(|column| &*column.name).collect();
    let has_types = names.contains(&"type");
    let binding = match columns::bind(&names, context.table_target()?, &context.options.columns, false) {
        Ok(binding) => binding,
        Err(_) if has_types && names.contains(&"ts") => return Ok(()),
        Err(Unbound::Missing(message) | Unbound::Refused(message)) => return Err(Cause::Columns(message)),
    };
    let date = binding.date.or(columns::date_beside(&names, binding.time));
    for (place, Column { name, node }) in columns.iter_mut().enumerate() {
        let is_typed = has_types && context.targets.iter().any(|target| target.schema.position(name).is_some());
        let fills = binding.fields.iter().any(|&(_, column)| column == place);
        if place == binding.time {
            node.name_unit();
        } else if !(fills || is_typed || name == "type" || date == Some(place)) {
            *node = Node::Unread;
        }
    }
    Ok(())
}

fn open(group: &dyn RowGroupReader, (column, form): (usize, Form)) -> Result<Leaf, Fault> {
    let missing = || damaged(ParquetError::General("a row group lacks a column".into()));
    let chunk = group.metadata().columns().get(column).ok_or_else(missing)?;
    let refusal = |why: &str| Cause::Malformed(format!("its column {} {why}", quoted(&chunk.column_path().string())));
    if matches!(chunk.compression(), Compression::BROTLI(_) | Compression::LZO) {
        return Err(refusal("is compressed with Brotli or LZO; write it with Snappy, zstd, gzip or LZ4").into());
    } else if form == Form::Unsupported {
        return Err(refusal("has a type that cannot be read; cast it to text or to a double").into());
    }
    Ok(Leaf::new(guarded(|| group.get_column_reader(column)).map_err(damaged)?, chunk.column_descr(), form))
}

fn damaged(error: ParquetError) -> Fault {
    let why: String = error.to_string().chars().take(MAX_CAUSE_CHARS).collect();
    Cause::Malformed(format!("its Parquet data is damaged or cut short ({})", escaped(&why))).into()
}

/// The library's messages quote names from the file, which may be of any length.
const MAX_CAUSE_CHARS: usize = 200;
