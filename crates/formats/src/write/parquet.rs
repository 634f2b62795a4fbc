use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int32Type, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type as Node;
use throng_model::{Field, Type, Value};

use super::write_value;

/// Writes a flat table, a row group at a time. Arrays and shapes are JSON, and the column `at` is a timestamp.
pub(super) struct ParquetWriter<W: Write + Send> {
    file: SerializedFileWriter<W>,
    /// The row group so far, in which JSON is text already.
    columns: Vec<(Type, Vec<Value>)>,
    bytes: usize,
}

impl<W: Write + Send> ParquetWriter<W> {
    pub fn new(columns: &[Field], out: W) -> io::Result<Self> {
        let open = || {
            let fields = columns.iter().map(|column| node(column).map(Arc::new)).collect::<Result<_>>()?;
            let schema = Node::group_type_builder("results").with_fields(fields).build()?;
            let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
            SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties))
        };
        let columns = columns.iter().map(|column| (column.ty.clone(), Vec::new())).collect();
        Ok(ParquetWriter { file: open().map_err(unwrapped)?, columns, bytes: 0 })
    }

    pub fn write(&mut self, row: &[Value]) -> io::Result<()> {
        for ((ty, values), value) in self.columns.iter_mut().zip(row) {
            let mut value = value.clone();
            if matches!(value, Value::Row(_) | Value::Geometry(_)) {
                let mut json = Vec::new();
                write_value(&mut json, ty, &value);
                value = Value::from(&*String::from_utf8_lossy(&json));
            }
            self.bytes += size_of::<Value>() + if let Value::Text(text) = &value { text.len() } else { 0 };
            values.push(value);
        }
        if self.bytes >= ROW_GROUP_BYTES { self.write_group().map_err(unwrapped) } else { Ok(()) }
    }

    pub fn finish(mut self) -> io::Result<W> {
        if self.bytes > 0 {
            self.write_group().map_err(unwrapped)?;
        }
        self.file.into_inner().map_err(unwrapped)
    }

    fn write_group(&mut self) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        for (ty, values) in &mut self.columns {
            let mut column = group.next_column()?.ok_or(ParquetError::General("a column is missing".into()))?;
            let whole = |value: &Value| if let Value::Int(n) = value { Some(*n) } else { None };
            match ty {
                Type::Bool => {
                    write::<BoolType>(&mut column, values, |value| (!value.is_null()).then(|| value.is_true()))
                }
                Type::Int => write::<Int32Type>(&mut column, values, |value| whole(value)?.try_into().ok()),
                Type::Long => write::<Int64Type>(&mut column, values, whole),
                Type::Double => write::<DoubleType>(&mut column, values, Value::as_f64),
                _ => write::<ByteArrayType>(&mut column, values, |value| {
                    if let Value::Text(text) = value { Some(ByteArray::from(&**text)) } else { None }
                }),
            }?;
            column.close()?;
            values.clear();
        }
        self.bytes = 0;
        group.close().map(drop)
    }
}

fn node(Field { name, ty }: &Field) -> Result<Node> {
    let (physical, logical) = match ty {
        Type::Long if name == "at" => (Physical::INT64, Some(LogicalType::timestamp(true, TimeUnit::MILLIS))),
        Type::Bool => (Physical::BOOLEAN, None),
        Type::Int => (Physical::INT32, None),
        Type::Long => (Physical::INT64, None),
        Type::Double => (Physical::DOUBLE, None),
        Type::String | Type::Null => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        Type::Geometry | Type::Array(_) | Type::Event(_) => (Physical::BYTE_ARRAY, Some(LogicalType::Json)),
    };
    Node::primitive_type_builder(name, physical)
        .with_repetition(Repetition::OPTIONAL)
        .with_logical_type(logical)
        .build()
}

fn write<T: DataType>(
    column: &mut SerializedColumnWriter,
    values: &[Value],
    convert: impl Fn(&Value) -> Option<T::T>,
) -> Result<()> {
    let (mut present, mut levels) = (Vec::new(), Vec::new());
    for value in values.iter().map(convert) {
        levels.push(i16::from(value.is_some()));
        present.extend(value);
    }
    column.typed::<T>().write_batch(&present, Some(&levels), None).map(drop)
}

/// Gives a failed write's own error back, so that a closed pipe is known for one.
fn unwrapped(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    }
}

/// In memory. It is some hundred thousand rows, which readers like a row group to have.
const ROW_GROUP_BYTES: usize = 32 << 20;
