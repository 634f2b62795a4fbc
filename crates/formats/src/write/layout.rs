use std::io;
use std::sync::Arc;

use throng_model::{Field, Schema, Time, Type, Value};

/// How the events of several streams become the rows of one table.
///
/// The columns are `type`, `at` and the streams' fields, where streams share a column of one name and type. A nested
/// event's fields are columns, such as `A.lat`. An event with just one array of events has a row for each item, whose
/// position from 1 is in a column such as `clusters.#`; that is 0 in the one row of an empty array.
pub(super) struct Layout {
    pub columns: Vec<Field>,
    streams: Vec<Stream>,
}

/// The columns that may say where a row is.
pub(super) enum Place {
    Shape(usize),
    Point { lat: usize, lon: usize },
}

#[derive(Default)]
struct Stream {
    name: Value,
    cells: Vec<Cell>,
    list: Option<List>,
    /// The likeliest first: shapes, then the items' points, then the event's.
    places: Vec<Place>,
}

struct List {
    field: usize,
    /// The column of the item's position.
    column: usize,
    cells: Vec<Cell>,
}

struct Cell {
    column: usize,
    /// A field's place in the event or the item, then one in that field, and so on.
    path: Vec<usize>,
}

impl Layout {
    pub fn new(schemas: &[Arc<Schema>]) -> io::Result<Self> {
        let columns = Schema::new("", [("type", Type::String), ("at", Type::Long)]).fields;
        let mut layout = Layout { columns, streams: Vec::new() };
        for schema in schemas {
            let is_list = |field: &&Field| matches!(&field.ty, Type::Array(item) if matches!(**item, Type::Event(_)));
            let has_one_list = schema.fields.iter().filter(is_list).count() == 1;
            let mut stream = Stream { name: schema.name.as_str().into(), ..Stream::default() };
            for (field, Field { name, ty }) in schema.fields.iter().enumerate() {
                match ty {
                    Type::Array(item) if has_one_list && matches!(**item, Type::Event(_)) => {
                        let column = layout.column(&schema.name, format!("{name}.{POSITION}"), &Type::Long)?;
                        let cells = layout.cells(&schema.name, name.clone(), item, Vec::new())?;
                        stream.list = Some(List { field, column, cells });
                    }
                    _ => stream.cells.extend(layout.cells(&schema.name, name.clone(), ty, vec![field])?),
                }
            }
            stream.places = layout.find_places(&stream);
            layout.streams.push(stream);
        }
        Ok(layout)
    }

    /// Calls `write` with the cells of each of an event's rows. A number that is not finite is null, as in JSON.
    pub fn rows(
        &self,
        stream: usize,
        at: Time,
        event: &[Value],
        mut write: impl FnMut(&[Value]) -> io::Result<()>,
    ) -> io::Result<()> {
        let stream = &self.streams[stream];
        let mut row = vec![Value::Null; self.columns.len()];
        (row[0], row[1]) = (stream.name.clone(), Value::Int(at));
        fill(&mut row, &stream.cells, event);
        let Some((list, Some(Value::Row(items)))) = stream.list.as_ref().map(|list| (list, event.get(list.field)))
        else {
            return write(&row);
        };
        if items.is_empty() {
            row[list.column] = Value::Int(0);
            return write(&row);
        }
        items.iter().zip(1..).try_for_each(|(item, position)| {
            row[list.column] = Value::Int(position);
            fill(&mut row, &list.cells, if let Value::Row(fields) = item { fields } else { &[] });
            write(&row)
        })
    }

    pub fn columns_of(&self, stream: usize) -> impl Iterator<Item = usize> {
        let Stream { cells, list, .. } = &self.streams[stream];
        let of_items =
            list.iter().flat_map(|list| [list.column].into_iter().chain(list.cells.iter().map(|cell| cell.column)));
        [0, 1].into_iter().chain(cells.iter().map(|cell| cell.column)).chain(of_items)
    }

    pub fn places(&self, stream: usize) -> &[Place] {
        &self.streams[stream].places
    }

    fn cells(&mut self, stream: &str, name: String, ty: &Type, path: Vec<usize>) -> io::Result<Vec<Cell>> {
        let Type::Event(schema) = ty else { return Ok(vec![Cell { column: self.column(stream, name, ty)?, path }]) };
        let mut cells = Vec::new();
        for (place, field) in schema.fields.iter().enumerate() {
            cells.extend(self.cells(
                stream,
                format!("{name}.{}", field.name),
                &field.ty,
                [&path[..], &[place]].concat(),
            )?);
        }
        Ok(cells)
    }

    /// A name that is taken, or that a reader would misunderstand, gets the stream's name before it.
    fn column(&mut self, stream: &str, name: String, ty: &Type) -> io::Result<usize> {
        let known = self.columns.iter().position(|column| column.name == name);
        let looks_qualified = name.strip_prefix(stream).is_some_and(|rest| rest.starts_with('.'));
        let name = match known {
            Some(column) if column > 1 && self.columns[column].ty == *ty && !looks_qualified => return Ok(column),
            None if !looks_qualified => name,
            _ => format!("{stream}.{name}"),
        };
        if self.columns.len() == MAX_COLUMNS {
            return Err(io::Error::other(format!("they need more than the limit of {MAX_COLUMNS} columns")));
        }
        self.columns.push(Field { name, ty: ty.clone() });
        Ok(self.columns.len() - 1)
    }

    fn find_places(&self, stream: &Stream) -> Vec<Place> {
        let columns = || stream.list.iter().flat_map(|list| &list.cells).chain(&stream.cells).map(|cell| cell.column);
        let ending = |column: usize, words: &[&str]| {
            let name = self.columns[column].name.to_ascii_lowercase();
            let start = words.iter().find_map(|word| name.strip_suffix(word)).map(str::to_owned);
            start.filter(|_| self.columns[column].ty.is_numeric())
        };
        let point = |lat| {
            let start = ending(lat, &["lat", "latitude"])?;
            let lon = columns().find(|&lon| ending(lon, &["lon", "lng", "longitude"]).as_ref() == Some(&start))?;
            Some(Place::Point { lat, lon })
        };
        let shapes = columns().filter(|&column| self.columns[column].ty == Type::Geometry).map(Place::Shape);
        shapes.chain(columns().filter_map(point)).collect()
    }
}

fn fill(row: &mut [Value], cells: &[Cell], fields: &[Value]) {
    for Cell { column, path } in cells {
        let mut value = fields.get(path[0]);
        for &place in &path[1..] {
            value = if let Some(Value::Row(fields)) = value { fields.get(place) } else { None };
        }
        row[*column] = value.filter(|value| value.as_f64().is_none_or(f64::is_finite)).cloned().unwrap_or_default();
    }
}

/// Ends the name of the column of an item's position. No field can have such a name by chance.
pub(crate) const POSITION: &str = "#";

/// As many as a spreadsheet, and our own reader, can take.
const MAX_COLUMNS: usize = 16_384;
