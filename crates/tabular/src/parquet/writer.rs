//! Rows as a Parquet file.

use std::io::{self, Write};
use std::sync::Arc;

use oubliette_protocol::{Column, Type, Value};
use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::column::writer::{ColumnWriter, ColumnWriterImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::Result as Written;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type as Field;

/// About the bytes of memory that the values of a row group take.
const GROUP: usize = 16 << 20;

/// Writes rows with their types, compressed with Snappy. An `INTERVAL` and a `NUMERIC` without a scale
/// are written as text, since no type of Parquet holds all their values.
pub struct ParquetWriter<'a> {
    out: &'a mut dyn Write,
    /// It writes to a buffer, since it wants an output that can be sent to another thread.
    file: SerializedFileWriter<Vec<u8>>,
    columns: Vec<(Type, Vec<Value>)>,
    held: usize,
}

impl<'a> ParquetWriter<'a> {
    /// Starts a file of these columns.
    pub fn new(out: &'a mut dyn Write, columns: &[Column]) -> io::Result<Self> {
        let fields = columns.iter().map(|it| field(it).map(Arc::new)).collect::<Written<_>>()?;
        let schema = Field::group_type_builder("schema").with_fields(fields).build()?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let file = SerializedFileWriter::new(Vec::new(), schema.into(), properties.into())?;
        let columns = columns.iter().map(|column| (column.ty, Vec::new())).collect();
        Ok(Self { out, file, columns, held: 0 })
    }

    /// Writes a row that has a value of its type for each column. Fails as the output does.
    pub fn row(&mut self, row: Vec<Value>) -> io::Result<()> {
        for ((_, values), value) in self.columns.iter_mut().zip(row) {
            self.held += size_of::<Value>()
                + match &value {
                    Value::Text(text) | Value::Json(text) => text.len(),
                    Value::Bytes(bytes) => bytes.len(),
                    _ => 0,
                };
            values.push(value);
        }
        if self.held >= GROUP { self.write_group() } else { Ok(()) }
    }

    /// Writes the rest, and flushes the output. Fails as the output does.
    pub fn finish(mut self) -> io::Result<()> {
        if self.held > 0 {
            self.write_group()?;
        }
        self.out.write_all(&self.file.into_inner()?)?;
        self.out.flush()
    }

    fn write_group(&mut self) -> io::Result<()> {
        let mut group = self.file.next_row_group()?;
        for (ty, values) in &mut self.columns {
            let mut column = group.next_column()?.ok_or(io::ErrorKind::InvalidInput)?;
            write_column(column.untyped(), *ty, values)?;
            column.close()?;
            values.clear();
        }
        group.close()?;
        self.held = 0;
        self.file.flush()?;
        self.out.write_all(&std::mem::take(self.file.inner_mut()))
    }
}

fn field(column: &Column) -> Written<Field> {
    let (physical, logical) = match column.ty {
        Type::Boolean => (Physical::BOOLEAN, None),
        Type::SmallInt => (Physical::INT32, Some(LogicalType::integer(16, true))),
        Type::Int => (Physical::INT32, None),
        Type::BigInt => (Physical::INT64, None),
        Type::Real => (Physical::FLOAT, None),
        Type::Double => (Physical::DOUBLE, None),
        Type::Date => (Physical::INT32, Some(LogicalType::Date)),
        Type::Time => (Physical::INT64, Some(LogicalType::time(false, TimeUnit::MICROS))),
        ty @ (Type::Timestamp | Type::Timestamptz) => (
            Physical::INT64,
            Some(LogicalType::timestamp(ty == Type::Timestamptz, TimeUnit::MICROS)),
        ),
        Type::Numeric { precision, scale } => (
            Physical::FIXED_LEN_BYTE_ARRAY,
            Some(LogicalType::decimal(scale.into(), precision.into())),
        ),
        Type::Uuid => (Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::Uuid)),
        Type::Bytea(_) => (Physical::BYTE_ARRAY, None),
        Type::Json(_) | Type::Jsonb(_) => (Physical::BYTE_ARRAY, Some(LogicalType::Json)),
        _ => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
    };
    let mut field = Field::primitive_type_builder(&column.name, physical)
        .with_repetition(Repetition::OPTIONAL)
        .with_logical_type(logical);
    if physical == Physical::FIXED_LEN_BYTE_ARRAY {
        field = field.with_length(16);
    }
    if let Type::Numeric { precision, scale } = column.ty {
        field = field.with_precision(precision.into()).with_scale(scale.into());
    }
    field.build()
}

fn write_column(column: &mut ColumnWriter<'_>, ty: Type, values: &[Value]) -> Written<()> {
    let integer = |value: &Value| match value {
        Value::Date(date) => Some(date.days().into()),
        Value::Time(time) => Some(time.micros()),
        Value::Timestamp(time) => Some(time.micros()),
        Value::Timestamptz(time) => Some(time.utc().micros()),
        other => other.as_i64(),
    };
    let bytes = |value: &Value| -> ByteArray {
        match value {
            Value::Numeric(it) if ty != Type::AnyNumeric => {
                it.units().to_be_bytes().to_vec().into()
            }
            Value::Uuid(uuid) => uuid.0.to_vec().into(),
            Value::Bytes(bytes) => bytes.clone().into(),
            other => other.to_string().into_bytes().into(),
        }
    };
    match column {
        ColumnWriter::BoolColumnWriter(to) => write(to, values, Value::as_bool),
        ColumnWriter::Int32ColumnWriter(to) => write(to, values, |it| integer(it)?.try_into().ok()),
        ColumnWriter::Int64ColumnWriter(to) => write(to, values, integer),
        ColumnWriter::Int96ColumnWriter(to) => write(to, values, |_| None),
        ColumnWriter::FloatColumnWriter(to) => write(to, values, |it| Some(it.as_f64()? as f32)),
        ColumnWriter::DoubleColumnWriter(to) => write(to, values, Value::as_f64),
        ColumnWriter::ByteArrayColumnWriter(to) => write(to, values, |it| Some(bytes(it))),
        ColumnWriter::FixedLenByteArrayColumnWriter(to) => {
            write(to, values, |it| Some(bytes(it).into()))
        }
    }
}

fn write<T: DataType>(
    column: &mut ColumnWriterImpl<'_, T>,
    values: &[Value],
    convert: impl Fn(&Value) -> Option<T::T>,
) -> Written<()> {
    let levels: Vec<_> = values.iter().map(|value| i16::from(!value.is_null())).collect();
    let present: Option<Vec<_>> = values.iter().filter(|it| !it.is_null()).map(convert).collect();
    let present = present.ok_or_else(|| io::Error::other("a value is not of its column's type"))?;
    column.write_batch(&present, Some(&levels), None).map(drop)
}
