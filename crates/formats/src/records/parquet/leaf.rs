use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::column::reader::ColumnReader;
use parquet::data_type::{ByteArray, FixedLenByteArray, Int96};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::ColumnDescriptor;

use super::guard::guarded;
use crate::blocks::to_text;
use crate::json::value::NOT_FINITE;
use crate::records::wkb;
use crate::write::write_string;

/// One column of a row group, read a batch of rows at a time and written as JSON value by value.
pub(super) struct Leaf {
    reader: ColumnReader,
    form: Form,
    /// The definition level of a value that is not null.
    present: i16,
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    values: Values,
    /// How many pairs of levels the batch has, and the next of them and of its values.
    levels: usize,
    level: usize,
    value: usize,
}

/// What a column's values mean.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Plain,
    Unsigned,
    Decimal { scale: i32 },
    Date,
    TimeOfDay { per_milli: i64 },
    Timestamp { per_milli: i64, with_unit: bool },
    Uuid,
    Shape,
    Latitude,
    Longitude,
    Unsupported,
}

/// Only that of the column's physical type is used.
#[derive(Default)]
struct Values {
    bools: Vec<bool>,
    ints: Vec<i32>,
    longs: Vec<i64>,
    stamps: Vec<Int96>,
    floats: Vec<f32>,
    doubles: Vec<f64>,
    texts: Vec<ByteArray>,
    fixed: Vec<FixedLenByteArray>,
}

impl Form {
    pub fn of(column: &ColumnDescriptor) -> Form {
        let per_milli = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1,
            TimeUnit::MICROS => 1_000,
            TimeUnit::NANOS => 1_000_000,
        };
        let timestamp = |per_milli| Form::Timestamp { per_milli, with_unit: false };
        match (column.logical_type_ref(), column.converted_type()) {
            (Some(LogicalType::Timestamp(ty)), _) => timestamp(per_milli(&ty.unit)),
            (Some(LogicalType::Time(ty)), _) => Form::TimeOfDay { per_milli: per_milli(&ty.unit) },
            (Some(LogicalType::Uuid), _) => Form::Uuid,
            (Some(LogicalType::Geometry(_) | LogicalType::Geography(_)), _) => Form::Shape,
            (Some(LogicalType::Float16), _) | (_, ConvertedType::INTERVAL) => Form::Unsupported,
            (_, ConvertedType::TIMESTAMP_MILLIS) => timestamp(1),
            (_, ConvertedType::TIMESTAMP_MICROS) => timestamp(1_000),
            (_, ConvertedType::TIME_MILLIS) => Form::TimeOfDay { per_milli: 1 },
            (_, ConvertedType::TIME_MICROS) => Form::TimeOfDay { per_milli: 1_000 },
            (_, ConvertedType::DATE) => Form::Date,
            (_, ConvertedType::DECIMAL) => Form::Decimal { scale: column.type_scale() },
            (_, ConvertedType::UINT_32 | ConvertedType::UINT_64) => Form::Unsigned,
            _ if column.physical_type() == Physical::INT96 => timestamp(1),
            _ => Form::Plain,
        }
    }

    fn write_whole(self, number: i128, out: &mut Vec<u8>) {
        let mut digits = itoa::Buffer::new();
        match self {
            Form::Decimal { scale } if scale != 0 => out.extend(format!("{number}e{}", -i64::from(scale)).bytes()),
            Form::Date => {
                let date = jiff::Timestamp::from_second(number.saturating_mul(86_400) as i64);
                write_string(out, &date.map_or(number.to_string(), |date| date.strftime("%F").to_string()));
            }
            Form::TimeOfDay { per_milli } => {
                let millis = number / i128::from(per_milli);
                let (hour, minute, second) = (millis / 3_600_000, millis / 60_000 % 60, millis / 1_000 % 60);
                write_string(out, &format!("{hour:02}:{minute:02}:{second:02}.{:03}", millis % 1_000));
            }
            Form::Timestamp { per_milli, with_unit } => {
                let millis = digits.format((number as i64).div_euclid(per_milli));
                let parts = if with_unit { ["\"", millis, "ms\""] } else { ["", millis, ""] };
                parts.iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
            }
            _ => out.extend_from_slice(digits.format(number).as_bytes()),
        }
    }

    fn write_bytes(self, bytes: &[u8], out: &mut Vec<u8>) {
        match self {
            Form::Decimal { .. } => {
                let sign = if bytes.first().is_some_and(|&byte| byte >= 0x80) { -1 } else { 0 };
                let grow = |sum: i128, &byte: &u8| sum.checked_mul(256)?.checked_add(byte.into());
                match bytes.iter().try_fold(sign, grow) {
                    Some(number) => self.write_whole(number, out),
                    None => out.extend(NOT_FINITE.bytes()),
                }
            }
            Form::Uuid => {
                let dash = |place| if matches!(place, 4 | 6 | 8 | 10) { "-" } else { "" };
                let pairs = bytes.iter().enumerate().map(|(place, byte)| format!("{}{byte:02x}", dash(place)));
                write_string(out, &pairs.collect::<String>());
            }
            // What is no shape is written as something that no field can read, so that it is counted.
            Form::Shape => out.extend(wkb::to_geojson(bytes).map_or("{}".into(), |shape| shape.to_string()).bytes()),
            Form::Latitude | Form::Longitude => match wkb::point(bytes) {
                Some([lon, lat]) => write_float(if self == Form::Latitude { lat } else { lon }, out),
                None => out.extend(b"null"),
            },
            _ => match str::from_utf8(bytes) {
                Ok(text) => write_string(out, text),
                Err(_) => write_string(out, &to_text(bytes.to_vec()).0),
            },
        }
    }
}

impl Leaf {
    pub fn new(reader: ColumnReader, column: &ColumnDescriptor, form: Form) -> Self {
        let (definitions, repetitions, values) = Default::default();
        let present = column.max_def_level();
        Leaf { reader, form, present, definitions, repetitions, values, levels: 0, level: 0, value: 0 }
    }

    /// A batch ends with a row, so this is the only place to read on.
    pub fn begin_row(&mut self) -> Result<()> {
        if self.level < self.levels {
            return Ok(());
        }
        self.definitions.clear();
        self.repetitions.clear();
        self.values = Values::default();
        let (rows, values) = (BATCH_ROWS, &mut self.values);
        let (definitions, repetitions) = (Some(&mut self.definitions), Some(&mut self.repetitions));
        use ColumnReader::*;
        (_, _, self.levels) = guarded(|| match &mut self.reader {
            BoolColumnReader(reader) => reader.read_records(rows, definitions, repetitions, &mut values.bools),
            Int32ColumnReader(reader) => reader.read_records(rows, definitions, repetitions, &mut values.ints),
            Int64ColumnReader(reader) => reader.read_records(rows, definitions, repetitions, &mut values.longs),
            Int96ColumnReader(reader) => reader.read_records(rows, definitions, repetitions, &mut values.stamps),
            FloatColumnReader(reader) => reader.read_records(rows, definitions, repetitions, &mut values.floats),
            DoubleColumnReader(reader) => reader.read_records(rows, definitions, repetitions, &mut values.doubles),
            ByteArrayColumnReader(reader) => reader.read_records(rows, definitions, repetitions, &mut values.texts),
            FixedLenByteArrayColumnReader(reader) => {
                reader.read_records(rows, definitions, repetitions, &mut values.fixed)
            }
        })?;
        (self.level, self.value) = (0, 0);
        Ok(())
    }

    pub fn definition(&self) -> Result<i16> {
        (self.level < self.levels).then(|| *self.definitions.get(self.level).unwrap_or(&self.present)).ok_or_else(short)
    }

    /// 0 where a row begins.
    pub fn repetition(&self) -> i16 {
        *self.repetitions.get(self.level).unwrap_or(&0)
    }

    /// Passes the place of a value whose parent is null or empty.
    pub fn skip(&mut self) {
        self.level += 1;
    }

    pub fn write(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let is_null = self.definition()? < self.present;
        self.level += 1;
        if is_null {
            out.extend(b"null");
            return Ok(());
        }
        let (Leaf { form, values, .. }, at) = (&*self, self.value);
        let is_unsigned = *form == Form::Unsigned;
        use ColumnReader::*;
        let written = match self.reader {
            BoolColumnReader(_) => {
                values.bools.get(at).map(|&yes| out.extend(if yes { "true" } else { "false" }.bytes()))
            }
            Int32ColumnReader(_) => (values.ints.get(at))
                .map(|&n| form.write_whole(if is_unsigned { n.cast_unsigned().into() } else { n.into() }, out)),
            Int64ColumnReader(_) => (values.longs.get(at))
                .map(|&n| form.write_whole(if is_unsigned { n.cast_unsigned().into() } else { n.into() }, out)),
            Int96ColumnReader(_) => values.stamps.get(at).map(|stamp| form.write_whole(stamp.to_millis().into(), out)),
            FloatColumnReader(_) => values.floats.get(at).map(|&x| write_float(x, out)),
            DoubleColumnReader(_) => values.doubles.get(at).map(|&x| write_float(x, out)),
            ByteArrayColumnReader(_) => values.texts.get(at).map(|bytes| form.write_bytes(bytes.data(), out)),
            FixedLenByteArrayColumnReader(_) => values.fixed.get(at).map(|bytes| form.write_bytes(bytes.data(), out)),
        };
        self.value += 1;
        written.ok_or_else(short)
    }
}

/// A float of 32 bits is taken as the decimal that it shows, as it would be from CSV.
fn write_float<F: zmij::Float + Into<f64>>(x: F, out: &mut Vec<u8>) {
    let mut digits = zmij::Buffer::new();
    out.extend_from_slice(if x.into().is_finite() { digits.format_finite(x) } else { NOT_FINITE }.as_bytes());
}

fn short() -> ParquetError {
    ParquetError::General("a column ends before its row group".into())
}

/// Enough to spread the cost of a call, and few enough that a thousand columns take little memory.
const BATCH_ROWS: usize = 1_024;
