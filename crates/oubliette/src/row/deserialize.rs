//! Values and rows, as serde reads them.

use oubliette_protocol::quote;
use serde::de::value::{Error, SeqDeserializer};
use serde::de::{DeserializeSeed, Error as _, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

use super::Row;
use crate::{Column, Value};

#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub column: &'a Column,
    pub value: &'a Value,
}

impl Cell<'_> {
    pub fn read<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self).map_err(|error| self.blame(error))
    }

    fn blame(self, error: Error) -> Error {
        let Column { name, sql_type, .. } = self.column;
        Error::custom(format_args!("column {} of type {sql_type}: {error}", quote(name)))
    }

    fn json(self) -> Option<Result<serde_json::Value, Error>> {
        let Value::Json(text) = self.value else { return None };
        Some(serde_json::from_str(text).map_err(Error::custom))
    }
}

/// Any number is read as the integer or float that it is, or else as whatever it is.
macro_rules! numbers {
    ($($method:ident)* => $convert:ident $visit:ident) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            match self.value.$convert() {
                Some(number) => visitor.$visit(number),
                None => self.deserialize_any(visitor),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Cell<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            _ if let Some(json) = self.json() => {
                json?.deserialize_any(visitor).map_err(Error::custom)
            }
            Value::Null => {
                visitor.visit_unit().map_err(|_: Error| Error::custom("NULL needs an Option"))
            }
            Value::Boolean(truth) => visitor.visit_bool(*truth),
            Value::Integer(number) => visitor.visit_i64(*number),
            Value::Real(number) => visitor.visit_f32(*number),
            Value::Double(number) => visitor.visit_f64(*number),
            Value::Bytes(bytes) => {
                SeqDeserializer::new(bytes.iter().copied()).deserialize_any(visitor)
            }
            // Other crates read a time in the form of ISO 8601.
            Value::Timestamp(time) => visitor.visit_string(time.to_string().replacen(' ', "T", 1)),
            Value::Timestamptz(time) => {
                visitor.visit_string(format!("{}Z", time.utc()).replacen(' ', "T", 1))
            }
            other => visitor.visit_string(other.to_string()),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Value::Json(text) => visitor.visit_str(text),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match (self.json(), self.value.as_str()) {
            (Some(json), _) => {
                json?.deserialize_enum(name, variants, visitor).map_err(Error::custom)
            }
            (_, Some(text)) => visitor.visit_enum(text.into_deserializer()),
            _ => self.deserialize_any(visitor),
        }
    }

    numbers!(deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 => as_i64 visit_i64);
    numbers!(deserialize_u8 deserialize_u16 deserialize_u32 => as_i64 visit_i64);
    numbers!(deserialize_f32 deserialize_f64 => as_f64 visit_f64);

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Value::Numeric(number) if let Ok(whole) = number.to_string().parse() => {
                visitor.visit_u64(whole)
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_i128<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Value::Numeric(number) if number.scale() == 0 => visitor.visit_i128(number.units()),
            _ => self.deserialize_any(visitor),
        }
    }

    forward_to_deserialize_any! {
        bool u128 char str bytes byte_buf unit unit_struct seq tuple tuple_struct map struct
        identifier ignored_any
    }
}

pub struct Whole<'a>(pub &'a Row);

/// The cells that are left, and the one whose name was read last.
struct Cells<'a, I>(I, Option<Cell<'a>>);

impl<'de, 'a, I: Iterator<Item = Cell<'a>>> MapAccess<'de> for Cells<'a, I> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.1 = self.0.next();
        self.1
            .map(|cell| seed.deserialize(cell.column.name.as_str().into_deserializer()))
            .transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        self.1.ok_or_else(|| Error::custom("a value was asked for before its name"))?.read(seed)
    }
}

impl<'de, 'a, I: Iterator<Item = Cell<'a>>> SeqAccess<'de> for Cells<'a, I> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.0.next().map(|cell| cell.read(seed)).transpose()
    }
}

impl<'a> Whole<'a> {
    fn expect(&self, count: usize) -> Result<(), Error> {
        match self.0.values.len() {
            found if found == count => Ok(()),
            found => {
                Err(Error::custom(format_args!("the result has {found} columns, not {count}")))
            }
        }
    }

    fn only(&self) -> Result<Cell<'a>, Error> {
        self.expect(1).map(|()| Cell { column: &self.0.columns[0], value: &self.0.values[0] })
    }
}

/// A row is read as a single value through its only column.
macro_rules! single_values {
    ($($method:ident($($argument:ident: $ty:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $ty,)* visitor: V) -> Result<V::Value, Error> {
            let cell = self.only()?;
            cell.$method($($argument,)* visitor).map_err(|error| cell.blame(error))
        }
    )*};
}

impl<'de> Deserializer<'de> for Whole<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(Cells(self.0.cells(), None))
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        count: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.expect(count).and_then(|()| visitor.visit_seq(Cells(self.0.cells(), None)))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        count: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(count, visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    single_values! {
        deserialize_bool() deserialize_char() deserialize_str() deserialize_string()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_f32() deserialize_f64() deserialize_bytes() deserialize_byte_buf()
        deserialize_option() deserialize_seq()
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }

    forward_to_deserialize_any! { unit unit_struct map struct identifier ignored_any }
}
