//! The values in the catalog, their text, and casts between their types.

use std::rc::Rc;

use oubliette_protocol::limits::MAX_NAME_LENGTH;
use oubliette_protocol::{
    Failure, Result, SqlState, Type, Value, ValueExt, array_elements, quote, quote_element,
};

use super::model::Model;
use super::types::{CHAR, FLOAT4, INT2, INT4, INT8, Kind, NAME, RECORD, Ty};

/// In the order of an ascending sort.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Datum {
    Boolean(bool),
    Integer(i64),
    Text(Rc<str>),
    /// The subscript of its first element, and its elements. A record is held as one too.
    Array(u8, Row),
    Null,
}

pub type Row = Rc<[Datum]>;

macro_rules! conversions {
    ($($from:ty => $variant:ident,)*) => {
        $(impl From<$from> for Datum {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        })*
    };
}

conversions! {
    bool => Boolean,
    i16 => Integer,
    i32 => Integer,
    u32 => Integer,
    i64 => Integer,
    &str => Text,
    String => Text,
}

impl From<usize> for Datum {
    fn from(count: usize) -> Self {
        Self::Integer(count as i64)
    }
}

impl<T: Into<Datum>> From<Option<T>> for Datum {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl Datum {
    pub fn array<T: Into<Self>>(elements: impl IntoIterator<Item = T>) -> Self {
        Self::Array(1, elements.into_iter().map(Into::into).collect())
    }

    /// An `int2vector` or `oidvector`.
    pub fn vector<T: Into<Self>>(elements: impl IntoIterator<Item = T>) -> Self {
        Self::Array(0, elements.into_iter().map(Into::into).collect())
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Self::Boolean(true))
    }

    pub fn integer(&self) -> Option<i64> {
        if let Self::Integer(number) = self { Some(*number) } else { None }
    }

    pub fn as_str(&self) -> &str {
        if let Self::Text(text) = self { text } else { "" }
    }

    pub fn elements(&self) -> &[Self] {
        if let Self::Array(_, elements) = self { elements } else { &[] }
    }

    /// The bytes that a copy of it would take.
    pub fn weight(&self) -> usize {
        size_of::<Self>() + self.as_str().len() + weight(self.elements())
    }

    /// As PostgreSQL prints a value of `ty`.
    pub fn print(&self, ty: Ty, model: &Model) -> String {
        match self {
            Self::Null => "NULL".into(),
            Self::Boolean(truth) => if *truth { "t" } else { "f" }.into(),
            Self::Integer(oid) if ty.is_reference() => model.name_of(ty, *oid as u32),
            Self::Integer(number) => number.to_string(),
            Self::Text(text) => text.to_string(),
            Self::Array(first, elements) => {
                let print = |it: &Self| match it.print(ty.element().unwrap_or(INT8), model) {
                    text if it.is_null() => text,
                    text => quote_element(&text),
                };
                let all: Vec<_> = elements.iter().map(print).collect();
                match first {
                    _ if ty.is_vector() => all.join(" "),
                    _ if ty == RECORD => format!("({})", all.join(",")),
                    0 if !all.is_empty() => format!("[0:{}]={{{}}}", all.len() - 1, all.join(",")),
                    _ => format!("{{{}}}", all.join(",")),
                }
            }
        }
    }

    pub fn parse(text: &str, ty: Ty, model: &Model) -> Result<Self> {
        let invalid =
            || Failure::new(SqlState::INVALID_TEXT, format!("{} is not a valid {ty}", quote(text)));
        Ok(match ty.kind() {
            Kind::Boolean => Value::parse(text, Type::Boolean)?.as_bool().into(),
            Kind::Integer => match text.trim().parse() {
                Ok(number) => Self::Integer(fit(Some(number), ty)?),
                Err(_) if ty.is_reference() => model.find(ty, text)?.into(),
                Err(_) => return Err(invalid()),
            },
            Kind::Text if ty == CHAR => text[..text.ceil_char_boundary(1.min(text.len()))].into(),
            Kind::Text if ty == NAME => text[..text.floor_char_boundary(MAX_NAME_LENGTH)].into(),
            Kind::Text => text.into(),
            Kind::Array(element) if ty.is_vector() => {
                let each = text.split_whitespace().map(|it| Self::parse(it, element, model));
                Self::Array(0, each.collect::<Result<_>>()?)
            }
            Kind::Array(element) => {
                let parse = |it: Option<String>| {
                    it.map_or(Ok(Self::Null), |text| Self::parse(&text, element, model))
                };
                let each = array_elements(text)?.into_iter().map(parse);
                Self::Array(1, each.collect::<Result<_>>()?)
            }
            Kind::Other => return Err(not_in_catalog(format!("a value of type {ty}"))),
        })
    }

    pub fn cast(self, from: Ty, to: Ty, model: &Model) -> Result<Self> {
        Ok(match (self, to.kind()) {
            (Self::Null, _) => Self::Null,
            (Self::Text(text), _) if to == super::types::BPCHAR && text.ends_with(' ') => {
                return Err(not_in_catalog("a padded CHAR"));
            }
            (same, _) if from == to => same,
            (Self::Text(text), _) => Self::parse(&text, to, model)?,
            (Self::Boolean(truth), Kind::Text) => truth.to_string().into(),
            (Self::Boolean(truth), Kind::Integer) => i64::from(truth).into(),
            (Self::Integer(number), Kind::Boolean) => (number != 0).into(),
            (Self::Integer(number), Kind::Integer) => fit(Some(number), to)?.into(),
            (other, Kind::Text) => Self::parse(&other.print(from, model), to, model)?,
            (Self::Array(first, elements), Kind::Array(to)) if let Some(from) = from.element() => {
                let each = elements.iter().map(|it| it.clone().cast(from, to, model));
                Self::Array(first, each.collect::<Result<_>>()?)
            }
            _ => return Err(not_in_catalog(format!("a cast from {from} to {to}"))),
        })
    }
}

pub fn weight(row: &[Datum]) -> usize {
    row.iter().map(Datum::weight).sum()
}

pub fn not_in_catalog(what: impl std::fmt::Display) -> Failure {
    Failure::unsupported(format_args!("{what:.200}, in a query of the catalog,"))
}

/// The number, unless there is none or it is too large for `ty`.
pub fn fit(number: Option<i64>, ty: Ty) -> Result<i64> {
    let fits = |number: &i64| match ty {
        INT2 => i16::try_from(*number).is_ok(),
        INT4 => i32::try_from(*number).is_ok(),
        INT8 | FLOAT4 => true,
        _ => u32::try_from(*number).is_ok(),
    };
    let failure = || Failure::new(SqlState::NUMBER_OUT_OF_RANGE, format!("{ty} out of range"));
    number.filter(fits).ok_or_else(failure)
}
