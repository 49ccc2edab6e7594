//! Whether cells are values of their types, which all that is stored must be.
//!
//! A client may send any bytes, and so may make an expression give any. A stored cell that no
//! client can decode would fail everyone who reads it.
//!
//! # Leakage
//! The types and the number of rows.

use oubliette_operators::{Needed, is_storable_numeric};
use oubliette_primitives::{Byte, Choice, Result, Rows, Secret, SecretBytes, Space};
use oubliette_protocol::{BYTEA_ESCAPE, Date, Failure, SqlState, Timestamp, Type};

/// Eight bytes side by side, the first of them lowest. Of a *mask*, only their top bits count.
type Lanes = Secret<u64>;

const LANES: usize = size_of::<u64>();
const TOP: u64 = splat(0x80);

/// A test of some of the cells of a row.
pub(crate) struct Validator(Vec<(usize, Type)>);

impl Validator {
    /// For rows that begin with cells of these types.
    pub(crate) fn new(types: &[Type]) -> Self {
        Self::among(types, &Needed::all(types.len()))
    }

    /// For only these `columns` of them.
    pub(crate) fn among(types: &[Type], columns: &Needed) -> Self {
        let (mut cells, mut offset) = (Vec::new(), 0);
        for (at, &ty) in types.iter().enumerate() {
            cells.extend(columns.contains(at).then_some((offset, ty)));
            offset += ty.cell_width();
        }
        Self(cells)
    }

    pub(crate) fn accepts(&self, row: &[Byte]) -> Choice {
        let cells = self.0.iter().map(|&(at, ty)| is_value(ty, &row[at..][..ty.cell_width()]));
        cells.fold(Choice::TRUE, |all, each| all & each)
    }

    /// Whether it refuses any of `rows` that `is_live`.
    pub(crate) fn refuses_any<S: Space>(
        &self,
        rows: &mut Rows<S>,
        is_live: impl Fn(&[Byte]) -> Choice,
    ) -> Result<Choice> {
        let mut refused = Choice::FALSE;
        rows.scan(|_, row| {
            refused |= is_live(row) & !self.accepts(row);
            Ok(())
        })?;
        Ok(refused)
    }
}

pub(crate) fn invalid_cell() -> Failure {
    Failure::new(SqlState::DATA_EXCEPTION, "a value to be stored is not valid for its type")
}

#[inline]
fn is_value(ty: Type, cell: &[Byte]) -> Choice {
    let (presence, payload) = (cell[0], &cell[1..]);
    let (in_range, is_zero) = match ty {
        Type::Varchar(_) | Type::Json(_) | Type::Jsonb(_) => {
            return is_text::<false>(presence, payload);
        }
        Type::Char(_) => return is_text::<true>(presence, payload),
        Type::Bpchar(_) | Type::Array(_) => return Choice::FALSE,
        Type::AnyNumeric => (is_storable_numeric(payload), are_zeros(payload)),
        Type::Bytea(_) => (is_escaped(payload), are_zeros(payload)),
        Type::Interval | Type::Uuid => (Choice::TRUE, payload.load::<u128>(0).is_zero()),
        Type::Time => {
            let micros = payload.load::<u64>(0);
            (micros.at_most(24 * 3600 * 1_000_000), micros.is_zero())
        }
        Type::Boolean => (payload[0].at_most(1), payload[0].is_zero()),
        Type::SmallInt => (Choice::TRUE, payload.load::<u16>(0).is_zero()),
        Type::Int | Type::Real => (Choice::TRUE, payload.load::<u32>(0).is_zero()),
        Type::BigInt | Type::Double => (Choice::TRUE, payload.load::<u64>(0).is_zero()),
        Type::Numeric { precision, .. } => {
            let (units, limit) = (payload.load::<i128>(0), 10_i128.pow(precision.into()));
            (units.greater(-limit) & units.less(limit), units.is_zero())
        }
        Type::Date => {
            let days = payload.load::<i32>(0);
            (days.at_least(Date::MIN.days()) & days.at_most(Date::MAX.days()), days.is_zero())
        }
        Type::Timestamp | Type::Timestamptz => {
            let micros = payload.load::<i64>(0);
            let (first, last) = (Timestamp::MIN.micros(), Timestamp::MAX.micros());
            (micros.at_least(first) & micros.at_most(last), micros.is_zero())
        }
    };
    (presence.equals(1) & in_range) | (presence.is_zero() & is_zero)
}

fn are_zeros(payload: &[Byte]) -> Choice {
    payload.iter().fold(Byte::new(0), |seen, byte| seen | *byte).is_zero()
}

/// Whether `payload` is bytes with whole escapes, and then zeros.
fn is_escaped(payload: &[Byte]) -> Choice {
    let (mut wrong, mut escaped, mut ended) = (Choice::FALSE, Choice::FALSE, Choice::FALSE);
    for &byte in payload {
        wrong |= (escaped & (byte - 1).greater(1)) | (ended & byte.is_nonzero());
        (escaped, ended) = (byte.equals(BYTEA_ESCAPE) & !escaped, byte.is_zero());
    }
    !(wrong | escaped)
}

/// Whether `payload` is UTF-8 and then zeros, with no space between the two if it is `TRIMMED`.
fn is_text<const TRIMMED: bool>(presence: Byte, payload: &[Byte]) -> Choice {
    let (words, rest) = payload.as_chunks::<LANES>();
    // It ends in a zero, which shows up a character that is cut short.
    let mut last = [Byte::new(0); LANES];
    last[..rest.len()].copy_from_slice(rest);
    // The presence byte stands before the text, so a NULL may be followed by zeros alone.
    let (mut earlier, mut faults) = (presence.cast::<u64>() << 56, Lanes::new(0));
    for word in words.iter().chain([&last]).map(|bytes| bytes.load::<u64>(0)) {
        let back = |bytes: u32| word << (8 * bytes) | earlier >> (64 - 8 * bytes);
        faults |= utf8_faults(word, [back(1), back(2), back(3)]);
        faults |= nonzero(word) & !nonzero(back(1));
        if TRIMMED {
            faults |= equal(back(1), b' ') & !nonzero(word);
        }
        earlier = word;
    }
    presence.at_most(1) & (faults & TOP).is_zero()
}

/// The mask of the bytes that break UTF-8, given the three that come before each.
#[inline(always)]
fn utf8_faults(word: Lanes, [first, second, third]: [Lanes; 3]) -> Lanes {
    let continues = word & !(word << 1);
    let must_continue = leads(first, 2) | leads(second, 3) | leads(third, 4);
    let never_occurs = equal(word & splat(0xfe), 0xc0) | (word & ((word & !TOP) + splat(0x0b)));
    let (from_a0, from_90) = (word << 2, word << 2 | word << 3);
    let overlong = (equal(first, 0xe0) & !from_a0) | (equal(first, 0xf0) & !from_90);
    let no_character = (equal(first, 0xed) & from_a0) | (equal(first, 0xf4) & from_90);
    (continues ^ must_continue) | never_occurs | overlong | no_character
}

/// The mask of the bytes that start a character of at least `len` bytes.
#[inline(always)]
fn leads(word: Lanes, len: u32) -> Lanes {
    (1..len).fold(word, |ones, bit| ones & word << bit)
}

#[inline(always)]
fn nonzero(word: Lanes) -> Lanes {
    ((word & !TOP) + !TOP) | word
}

#[inline(always)]
fn equal(word: Lanes, byte: u8) -> Lanes {
    !nonzero(word ^ splat(byte))
}

const fn splat(byte: u8) -> u64 {
    u64::from_le_bytes([byte; LANES])
}

#[cfg(test)]
mod tests {
    use oubliette_primitives::as_secret;

    use super::*;

    /// Each side of every boundary that UTF-8 has.
    const EDGES: [u8; 25] = [
        0, 1, b' ', 0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc0, 0xc1, 0xc2, 0xdf, 0xe0, 0xe1,
        0xec, 0xed, 0xee, 0xef, 0xf0, 0xf3, 0xf4, 0xf5, 0xff,
    ];

    #[test]
    fn text_is_valid_exactly_where_the_standard_library_finds_it_so() {
        for number in 0..EDGES.len().pow(4) {
            let bytes = [0, 1, 2, 3].map(|at| EDGES[number / EDGES.len().pow(at) % EDGES.len()]);
            // At the start of a word, across two, and at the end of one.
            for before in [0, 4 + number % 4] {
                let cell = [&[1][..], &b"abcdefg"[..before], &bytes].concat();
                let text = std::str::from_utf8(&cell[1..]).map(|text| text.trim_end_matches('\0'));
                let text = text.ok().filter(|text| !text.contains('\0'));
                let width = cell.len() as u16 - 1;
                let found = [Type::Varchar(width), Type::Char(width)]
                    .map(|ty| is_value(ty, as_secret(&cell)).declassify("a test"));
                let trimmed = text.is_some_and(|text| !text.ends_with(' '));
                assert_eq!(found, [text.is_some(), trimmed], "{cell:x?}");
            }
        }
    }
}
