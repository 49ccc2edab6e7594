//! Columns: what was declared of them, and how wide they are stored.

use std::fmt;

use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::limits::{DEFAULT_TEXT_WIDTH, LEAST_TEXT_WIDTH, MAX_TEXT_WIDTH};
use crate::{DEFAULT_CELL, Failure, Result, SqlState, Type, Value, ValueExt};

/// The most bytes in a character.
const CHARACTER_BYTES: u16 = 4;

/// A column of a table or of a result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Column {
    /// The name, compared exactly.
    pub name: String,
    /// The type of its cells. The width of text is that of the longest value so far, rounded up.
    pub ty: Type,
    /// Whether it refuses NULL.
    pub not_null: bool,
    /// Whether it was declared as `TEXT` and not `VARCHAR`. Its last spaces then count in a
    /// comparison with a `CHAR`.
    pub is_text: bool,
    /// The most characters in a value, or the digits of a second, if that was declared.
    pub length: Option<u16>,
    /// What it takes if it is given no value.
    pub default: Option<ColumnDefault>,
    /// The sequence that is dropped with it.
    pub owns: Option<String>,
    /// The cell of a constant default, or the text of a computed one.
    #[serde(skip)]
    pub hidden: Hidden,
}

/// What is public about a default.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ColumnDefault {
    /// A cell of this type, which the column had when the default was set.
    Constant(Type),
    /// An expression, which the client plans with each write.
    Computed,
    /// The next value of the sequence of this name.
    Sequence(String),
    /// The same, as `GENERATED AS IDENTITY`.
    Identity {
        /// The name of the sequence.
        sequence: String,
        /// Whether a statement must say `OVERRIDING SYSTEM VALUE` to give a value of its own.
        always: bool,
    },
}

/// The literals of a definition, as a client holds them. They travel apart from the schema, as its
/// [secrets](crate::TableSchema::secrets), and count in no comparison of schemas.
#[derive(Clone, Default)]
pub struct Hidden {
    /// Cells, back to back.
    pub cells: Zeroizing<Vec<u8>>,
    /// SQL.
    pub text: Zeroizing<String>,
}

impl PartialEq for Hidden {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Hidden {}

impl fmt::Debug for Hidden {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Hidden")
    }
}

impl Type {
    /// Whether the two differ at most in their width.
    pub fn is_like(self, other: Self) -> bool {
        self.with_width(1) == other.with_width(1)
    }

    /// This type, at the width of `other` if that is greater.
    #[must_use]
    pub fn at_least(self, other: Self) -> Self {
        self.with_width(self.width().max(other.width()).unwrap_or(1))
    }

    /// The type in which keys of the two types are compared, if one can refer to the other.
    pub fn key_with(self, other: Self) -> Option<Self> {
        let is_alike = self.is_like(other) || self.is_integer() && other.is_integer();
        let wider = if self.payload_width() < other.payload_width() { other } else { self };
        (is_alike || self.agrees_with(other)).then_some(wider)
    }
}

impl Column {
    /// A column of this name and type. If it is text, its length is that of a `CHAR`, or else open.
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self {
            name: name.into(),
            ty,
            not_null: false,
            is_text: false,
            length: if let Type::Char(length) = ty { Some(length) } else { None },
            default: None,
            owns: None,
            hidden: Hidden::default(),
        }
    }

    /// Its type as it was declared, such as `VARCHAR(40)`.
    pub fn declared(&self) -> String {
        match (self.ty, self.length) {
            (Type::Varchar(_), None) => if self.is_text { "TEXT" } else { "VARCHAR" }.into(),
            (Type::Char(_) | Type::Bpchar(_), Some(length)) => Type::Char(length).to_string(),
            (ty, Some(digits)) if ty.has_seconds() => format!("{ty}({digits})"),
            (ty, length) => length.map_or(ty, |length| ty.with_width(length)).to_string(),
        }
    }

    /// The most characters in a value, if it is text of a declared length.
    pub fn most_characters(&self) -> Option<u16> {
        self.length.filter(|_| self.ty.is_text())
    }

    /// The digits of a second that it keeps, if they are fewer than all.
    pub fn second_digits(&self) -> Option<u8> {
        self.length.filter(|digits| self.ty.has_seconds() && *digits < 6).map(|digits| digits as u8)
    }

    /// The most bytes that a value of its declared length can take.
    pub fn widest(&self) -> u16 {
        let bytes = self.most_characters().map(|length| length.saturating_mul(CHARACTER_BYTES));
        bytes.unwrap_or(u16::MAX).min(MAX_TEXT_WIDTH)
    }

    /// Gives it the width of a new column, in a table that has this `text_width` and may be `padded`.
    pub fn reset_width(&mut self, text_width: Option<u16>, padded: bool) {
        let length = self.most_characters().unwrap_or(0);
        let width = match (text_width, self.ty) {
            (Some(width), _) => width,
            (None, Type::Char(_)) => length,
            (None, _) if padded => length.max(DEFAULT_TEXT_WIDTH),
            (None, _) => LEAST_TEXT_WIDTH,
        };
        self.ty = self.ty.with_width(width.min(self.widest()));
    }

    /// The width to which it grows from `width`, unless it is then as wide as it can be.
    pub fn next_width(&self, width: u16) -> Option<u16> {
        (width < self.widest())
            .then(|| (width + 1).next_power_of_two().max(LEAST_TEXT_WIDTH).min(self.widest()))
    }

    /// Widens it until it holds a value of so many `bytes`, or is as wide as it can be.
    pub fn make_room(&mut self, bytes: usize) {
        while let Some(width) = self.ty.width().filter(|&width| usize::from(width) < bytes)
            && let Some(wider) = self.next_width(width)
        {
            self.ty = self.ty.with_width(wider);
        }
    }

    /// `text` without any spaces past the declared length. Fails if it has anything else there.
    pub fn shortened<'a>(&self, text: &'a str) -> Result<&'a str> {
        let most = self.most_characters().map_or(usize::MAX, usize::from);
        let end = (text.len() > most).then(|| text.char_indices().nth(most)).flatten();
        match end.map(|(end, _)| text.split_at(end)) {
            None => Ok(text),
            Some((kept, rest)) if rest.bytes().all(|byte| byte == b' ') => Ok(kept),
            Some(_) => {
                let (count, ty) = (text.chars().count(), self.declared());
                let message = format!("{count} characters do not fit {ty}");
                Err(Failure::new(SqlState::STRING_TOO_LONG, message))
            }
        }
    }

    /// Converts `value` for storing, and widens the column for it unless its width `is_fixed`.
    pub fn admit(&mut self, value: &Value, is_fixed: bool) -> Result<Value> {
        let Some(width) = self.ty.width().filter(|_| !value.is_null()) else {
            let (value, digits) = (value.cast(self.ty)?, self.second_digits().unwrap_or(u8::MAX));
            let outside =
                || Failure::new(SqlState::DATETIME_OUT_OF_RANGE, "a date is out of range");
            return value.rounded_seconds(digits).ok_or_else(outside);
        };
        let value = match value {
            Value::Boolean(truth) if self.ty.is_text() => {
                self.shortened(&truth.to_string())?.into()
            }
            _ if self.ty.is_text() => self.shortened(&value.to_string())?.into(),
            _ => value.cast(self.ty.with_width(MAX_TEXT_WIDTH))?,
        };
        let bytes = value.stored_len(self.ty);
        if is_fixed && bytes > width.into() {
            let message = format!("{bytes} bytes do not fit its fixed width of {width}");
            let failure = Failure::new(SqlState::STRING_TOO_LONG, message);
            return Err(failure.with_help("give the table a greater text_width"));
        }
        self.make_room(bytes);
        value.cast(self.ty)
    }

    /// The sequence that gives its default.
    pub fn sequence(&self) -> Option<&str> {
        match self.default.as_ref()? {
            ColumnDefault::Sequence(sequence) | ColumnDefault::Identity { sequence, .. } => {
                Some(sequence)
            }
            ColumnDefault::Constant(_) | ColumnDefault::Computed => None,
        }
    }

    /// The value of a constant default.
    pub fn constant(&self) -> Option<Value> {
        let Some(ColumnDefault::Constant(ty)) = self.default else { return None };
        let value = Value::decode(ty, &self.hidden.cells).ok()?;
        Some(match value.as_str() {
            Some(text) if ty.is_char() => text.trim_end_matches(' ').into(),
            _ => value,
        })
    }

    /// Its default as SQL, unless it has none or is an identity.
    pub fn default_text(&self) -> Option<String> {
        let quoted = |text: &str| format!("'{}'", text.replace('\'', "''"));
        Some(match self.default.as_ref()? {
            ColumnDefault::Identity { .. } => return None,
            ColumnDefault::Computed => self.hidden.text.to_string(),
            ColumnDefault::Sequence(name) => {
                let is_plain = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '_' | '.');
                let name = match name.chars().all(is_plain) {
                    true => name.clone(),
                    false => format!("\"{}\"", name.replace('"', "\"\"")),
                };
                format!("nextval({}::regclass)", quoted(&name))
            }
            ColumnDefault::Constant(_) => match self.constant()? {
                Value::Null => "NULL".into(),
                Value::Boolean(truth) => truth.to_string(),
                number @ (Value::Integer(_) | Value::Numeric(_)) => number.to_string(),
                other => quoted(&other.to_string()),
            },
        })
    }

    /// Appends the cell that stands for the column's default, which is NULL unless it has one. For
    /// a computed one that is a cell which the engine refuses.
    pub fn encode_default(&self, out: &mut Vec<u8>) {
        let end = out.len() + self.ty.cell_width();
        match self.default {
            None => {}
            Some(ColumnDefault::Constant(_)) => out.extend_from_slice(&self.hidden.cells),
            Some(_) => out.push(DEFAULT_CELL),
        }
        out.resize(end, 0);
    }

    /// Fails unless its length and its default suit its type.
    pub(crate) fn check(&self) -> Result<()> {
        let default_fits = match &self.default {
            Some(ColumnDefault::Constant(ty)) => {
                ty.is_like(self.ty) && ty.check()?.width() <= self.ty.width()
            }
            _ => self.sequence().is_none() || self.ty.is_integer(),
        };
        let length = self.most_characters().unwrap_or(1);
        if !default_fits {
            let message = format!("the default of column {:?} is not of its type", self.name);
            Err(Failure::new(SqlState::TYPE_MISMATCH, message))
        } else if !(1..=MAX_TEXT_WIDTH).contains(&length) {
            Err(Failure::malformed("a declared length is out of range"))
        } else {
            Ok(())
        }
    }
}
