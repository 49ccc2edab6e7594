//! Parquet's types as ours, and its values as text.

use oubliette_protocol::limits::{MAX_PRECISION, MAX_TEXT_WIDTH};
use oubliette_protocol::{
    Date, Decimal, Failure, Interval, Result, Time, Timestamp, Type, Uuid, Value, quote,
};
use parquet::basic::{ConvertedType as Old, LogicalType as New, TimeUnit, Type as Physical};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{DataType, Int96};
use parquet::errors::ParquetError;
use parquet::schema::types::ColumnDescriptor;

use crate::lines::Line;
use crate::{damaged, refused};

/// The values that are decoded at a time. Each may keep a page in memory.
const BATCH: usize = 64;
/// The Julian day of 1970-01-01.
const EPOCH: i128 = 2_440_588;
const NANOS_A_DAY: i128 = 86_400_000_000_000;

/// What a column holds.
pub(super) struct Declared {
    /// Any width is for the import to find.
    pub(super) ty: Type,
    /// The nanoseconds in the unit of a time.
    unit: i128,
    is_unsigned: bool,
}

type Take<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

impl Declared {
    /// Fails for a column that no table can have. Parquet has no durations, so pandas writes
    /// integers, and notes their `numpy_type`.
    pub(super) fn of(column: &ColumnDescriptor, numpy_type: &str) -> Result<Self> {
        let (new, old, path) = (column.logical_type_ref(), column.converted_type(), column.path());
        let unsupported = |what: &str| {
            let message =
                format!("column {} {what}, which is not supported", quote(&path.parts()[0]));
            Err(refused(message, "write the file without it, or with it as JSON or text"))
        };
        if path.parts().len() > 1 || column.max_rep_level() > 0 {
            return unsupported("is a list, a map or a struct");
        } else if numpy_type.starts_with("period[") {
            return unsupported("holds periods");
        }
        let units = ["ns", "us", "ms", "s"].map(|unit| format!("timedelta64[{unit}]"));
        if let Some(at) = units.iter().position(|unit| unit == numpy_type) {
            return Ok(Self {
                ty: Type::Interval,
                unit: 1000_i128.pow(at as u32),
                is_unsigned: false,
            });
        }
        let (precision, scale) = (column.type_precision(), column.type_scale());
        let ty = match (new, old, column.physical_type()) {
            (Some(New::Timestamp(time)), ..) if time.is_adjusted_to_u_t_c => Type::Timestamptz,
            (Some(New::Timestamp(_)), ..) | (.., Physical::INT96) => Type::Timestamp,
            (_, Old::TIMESTAMP_MILLIS | Old::TIMESTAMP_MICROS, _) => Type::Timestamptz,
            (Some(New::Time(_)), ..) | (_, Old::TIME_MILLIS | Old::TIME_MICROS, _) => Type::Time,
            (Some(New::Uuid), ..) => Type::Uuid,
            (Some(New::Float16), ..) => return unsupported("has floats of 16 bits"),
            (_, Old::DECIMAL, _) if precision > MAX_PRECISION.into() => {
                return unsupported(&format!("has over {MAX_PRECISION} digits"));
            }
            (_, Old::DECIMAL, _) => {
                Type::Numeric { precision: precision as u8, scale: scale as u8 }
            }
            (_, Old::DATE, _) => Type::Date,
            (_, Old::INTERVAL, _) => Type::Interval,
            (_, Old::JSON, _) => Type::Json(MAX_TEXT_WIDTH),
            (Some(New::Unknown), ..) | (_, Old::UTF8 | Old::ENUM, _) => {
                Type::Varchar(MAX_TEXT_WIDTH)
            }
            (_, Old::INT_8 | Old::INT_16 | Old::UINT_8, _) => Type::SmallInt,
            (_, Old::UINT_64, _) => Type::numeric(20, 0),
            (_, Old::UINT_32, _) | (.., Physical::INT64) => Type::BigInt,
            (.., Physical::INT32) => Type::Int,
            (.., Physical::BOOLEAN) => Type::Boolean,
            (.., Physical::FLOAT) => Type::Real,
            (.., Physical::DOUBLE) => Type::Double,
            (.., Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY) => {
                Type::Bytea(MAX_TEXT_WIDTH)
            }
        };
        let unit = match (new, old) {
            (Some(New::Time(time) | New::Timestamp(time)), _) if time.unit == TimeUnit::NANOS => 1,
            (_, Old::TIME_MILLIS | Old::TIMESTAMP_MILLIS) => 1_000_000,
            (Some(New::Time(time) | New::Timestamp(time)), _) if time.unit == TimeUnit::MILLIS => {
                1_000_000
            }
            _ => 1000,
        };
        let is_unsigned = matches!(old, Old::UINT_32 | Old::UINT_64);
        Ok(Self { ty, unit, is_unsigned })
    }

    /// Gives `take` the text of each value, which it writes in `field`. That of NULL is empty.
    pub(super) fn read(
        &self,
        column: ColumnReader,
        field: &mut Line,
        take: Take<'_>,
    ) -> Result<()> {
        use ColumnReader as C;
        match column {
            C::BoolColumnReader(from) => self.each(from, field, take, |it, out| out.bare(it)),
            C::Int32ColumnReader(from) => self.each(from, field, take, |&it, out| {
                self.integer(if self.is_unsigned { (it as u32).into() } else { it.into() }, out)
            }),
            C::Int64ColumnReader(from) => self.each(from, field, take, |&it, out| {
                self.integer(if self.is_unsigned { (it as u64).into() } else { it.into() }, out)
            }),
            C::Int96ColumnReader(from) => self.each(from, field, take, |it: &Int96, out| {
                let [low, high, day] = [0, 1, 2].map(|at| i128::from(it.data()[at]));
                self.time((day - EPOCH) * NANOS_A_DAY + (high << 32 | low), out)
            }),
            C::FloatColumnReader(from) => {
                self.each(from, field, take, |&it, out| out.number(Value::Real(it)))
            }
            C::DoubleColumnReader(from) => {
                self.each(from, field, take, |&it, out| out.number(Value::Double(it)))
            }
            C::ByteArrayColumnReader(from) => {
                self.each(from, field, take, |it, out| self.bytes(it.data(), out))
            }
            C::FixedLenByteArrayColumnReader(from) => {
                self.each(from, field, take, |it, out| self.bytes(it.data(), out))
            }
        }
    }

    fn each<T: DataType>(
        &self,
        mut column: ColumnReaderImpl<T>,
        field: &mut Line,
        take: Take<'_>,
        write: impl Fn(&T::T, &mut Line) -> Result<()>,
    ) -> Result<()> {
        let (mut levels, mut values) = (Vec::new(), Vec::new());
        loop {
            levels.clear();
            let read = column.read_records(BATCH, Some(&mut levels), None, &mut values);
            let (rows, ..) = read.map_err(failure)?;
            let mut present = values.drain(..);
            // A column that cannot be NULL has no levels.
            levels.resize(rows, 1);
            for &level in &levels {
                field.clear();
                if level > 0 {
                    write(&present.next().ok_or_else(|| damaged("a value is missing"))?, field)?;
                }
                take(&field.bytes)?;
            }
            if rows == 0 {
                return Ok(());
            }
        }
    }

    fn integer(&self, value: i128, out: &mut Line) -> Result<()> {
        match self.ty {
            Type::Numeric { scale, .. } => out.number(self.within(Decimal::new(value, scale))?),
            Type::Date => out.bare(self.within(value.try_into().ok().and_then(Date::from_days))?),
            Type::Time | Type::Interval if value * self.unit % 1000 != 0 => Err(refused(
                "a value is finer than a microsecond",
                "round it, or write the column as text",
            )),
            Type::Time | Type::Timestamp | Type::Timestamptz => self.time(value * self.unit, out),
            Type::Interval => {
                let micros = value * self.unit / 1000;
                out.bare(Interval::new(0, 0, self.within(micros.try_into().ok())?))
            }
            _ => out.bare(value),
        }
    }

    /// Writes every digit, so that the import can keep them as text.
    fn time(&self, nanos: i128, out: &mut Line) -> Result<()> {
        const SECOND: i128 = 1_000_000_000;
        let micros = i64::try_from(nanos.div_euclid(SECOND) * 1_000_000).ok();
        match self.ty {
            Type::Time => out.bare(self.within(micros.and_then(Time::from_micros))?)?,
            _ => out.bare(self.within(micros.and_then(Timestamp::from_micros))?)?,
        }
        if nanos % SECOND != 0 {
            out.bare(format_args!(".{:09}", nanos.rem_euclid(SECOND)))?;
        }
        out.push(if self.ty == Type::Timestamptz { b"Z" } else { b"" })
    }

    fn bytes(&self, bytes: &[u8], out: &mut Line) -> Result<()> {
        match self.ty {
            Type::Numeric { .. } => {
                let sign = -i128::from(bytes.first().is_some_and(|&byte| byte >= 0x80));
                let shift =
                    |number: i128, &byte: &u8| Some(number.checked_mul(256)? | i128::from(byte));
                self.integer(self.within(bytes.iter().try_fold(sign, shift))?, out)
            }
            Type::Uuid => out.bare(Uuid(self.within(bytes.try_into().ok())?)),
            Type::Interval => {
                let parts: [[u8; 4]; 3] = self.within(bytes.as_chunks().0.try_into().ok())?;
                let [months, days, millis] = parts.map(u32::from_le_bytes);
                let [months, days] = [months, days].map(|it| self.within(it.try_into().ok()));
                out.bare(Interval::new(months?, days?, i64::from(millis) * 1000))
            }
            Type::Bytea(_) if bytes.len() <= MAX_TEXT_WIDTH.into() => out.bare(Value::from(bytes)),
            Type::Bytea(_) => self.within(None),
            _ => out.text(bytes),
        }
    }

    fn within<T>(&self, value: Option<T>) -> Result<T> {
        let message = || format!("a value is out of range for {}", self.ty);
        value.ok_or_else(|| refused(message(), "write the column as text"))
    }
}

fn failure(error: ParquetError) -> Failure {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(damaged, |ours| *ours),
        other => damaged(other),
    }
}
