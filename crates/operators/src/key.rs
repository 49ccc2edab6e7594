//! Cells as keys: bytes that `memcmp` puts in the order of their values.
//!
//! A key is as wide as its cell: a marker of 0 or 1 that places NULL, then the payload, big-endian
//! and with its sign turned over, and with every bit turned over for a descending order.

use oubliette_primitives::{Buffer, Byte, Choice, Result, Rows, Secret, SecretBytes, Space, Word};
use oubliette_protocol::{Range, Type};

use crate::expr::{BigDecimal, Interval};
use crate::scalar::{ByTrimmedBytes, ByUnmarkedBytes, Scalar, clear_unless, is_present};
use crate::scalar::{trimmed_backwards, unmarked};
use crate::{Context, UNCHECKED, Vector};

/// A marker that sorts after that of every key.
pub(crate) const BEYOND: u8 = 2;

/// The place of one column's key in a row.
#[derive(Clone, Copy)]
pub(crate) struct Key {
    pub ty: Type,
    pub offset: usize,
    pub descending: bool,
    pub nulls_first: bool,
}

/// A change of payload that keeps its width.
trait Coding {
    fn encode(payload: &[Byte], key: &mut [Byte], flip: u8);
    fn decode(key: &[Byte], payload: &mut [Byte], flip: u8);
}

#[inline(always)]
fn spread<T: Word>(flip: u8) -> Secret<T> {
    Secret::new(u128::from_ne_bytes([flip; 16])).cast()
}

macro_rules! codings {
    ($($ty:ty: $bits:ty, $rank:expr, $from_rank:expr;)*) => {$(
        impl Coding for $ty {
            #[inline(always)]
            fn encode(payload: &[Byte], key: &mut [Byte], flip: u8) {
                let rank: Secret<$bits> = $rank(Secret::<$ty>::load(payload));
                key.store(0, rank.swap_bytes() ^ spread(flip));
            }
            #[inline(always)]
            fn decode(key: &[Byte], payload: &mut [Byte], flip: u8) {
                $from_rank((key.load::<$bits>(0) ^ spread(flip)).swap_bytes()).store(payload);
            }
        }
    )*};
}
codings! {
    i16: i16, |n| n ^ i16::MIN, |n: Secret<i16>| n ^ i16::MIN;
    i32: i32, |n| n ^ i32::MIN, |n: Secret<i32>| n ^ i32::MIN;
    i64: i64, |n| n ^ i64::MIN, |n: Secret<i64>| n ^ i64::MIN;
    i128: i128, |n| n ^ i128::MIN, |n: Secret<i128>| n ^ i128::MIN;
    f32: u32, Secret::<f32>::rank, Secret::<f32>::from_rank;
    f64: u64, Secret::<f64>::rank, Secret::<f64>::from_rank;
}

impl Coding for u8 {
    #[inline(always)]
    fn encode(payload: &[Byte], key: &mut [Byte], flip: u8) {
        let ((words, rest), (from, from_rest)) =
            (key.as_chunks_mut::<8>(), payload.as_chunks::<8>());
        for (to, from) in words.iter_mut().zip(from) {
            to.store(0, from.load::<u64>(0) ^ spread(flip));
        }
        rest.iter_mut().zip(from_rest).for_each(|(to, from)| *to = *from ^ flip);
    }

    #[inline(always)]
    fn decode(key: &[Byte], payload: &mut [Byte], flip: u8) {
        Self::encode(key, payload, flip);
    }
}

impl Coding for ByTrimmedBytes {
    #[inline(never)]
    fn encode(payload: &[Byte], key: &mut [Byte], flip: u8) {
        let bytes = key.iter_mut().rev().zip(trimmed_backwards(payload));
        bytes.for_each(|(to, from)| *to = from ^ flip);
    }

    fn decode(key: &[Byte], payload: &mut [Byte], flip: u8) {
        u8::decode(key, payload, flip);
    }
}

impl Coding for ByUnmarkedBytes {
    fn encode(payload: &[Byte], key: &mut [Byte], flip: u8) {
        key.iter_mut().zip(unmarked(payload)).for_each(|(to, from)| *to = from ^ flip);
    }

    fn decode(key: &[Byte], payload: &mut [Byte], flip: u8) {
        u8::decode(key, payload, flip);
    }
}

impl Coding for Interval {
    fn encode(payload: &[Byte], key: &mut [Byte], flip: u8) {
        key.store_ordered(0, Self::load(payload).total() ^ spread(flip));
    }

    fn decode(key: &[Byte], payload: &mut [Byte], flip: u8) {
        Self::of_total(key.load_ordered::<i128>(0) ^ spread(flip)).store(payload);
    }
}

/// The bytes of the limbs in the opposite order, and then a constant in place of the scale.
impl Coding for BigDecimal {
    fn encode(payload: &[Byte], key: &mut [Byte], flip: u8) {
        let limbs = payload.iter().rev().skip(1).copied().chain([Byte::new(0)]);
        key.iter_mut().zip(limbs).for_each(|(to, from)| *to = from ^ flip);
        key[0] ^= 0x80;
    }

    fn decode(key: &[Byte], payload: &mut [Byte], flip: u8) {
        let limbs = key.iter().rev().skip(1);
        payload.iter_mut().zip(limbs).for_each(|(to, from)| *to = *from ^ flip);
        payload[key.len() - 2] ^= 0x80;
        Self::load(payload).trimmed().store(payload);
    }
}

macro_rules! in_coding_of {
    ($key:ident.$method:ident($($argument:expr),*)) => {
        match $key.ty {
            Type::Boolean | Type::Varchar(_) | Type::Char(_) => $key.$method::<u8>($($argument),*),
            Type::SmallInt => $key.$method::<i16>($($argument),*),
            Type::Int | Type::Date => $key.$method::<i32>($($argument),*),
            Type::BigInt | Type::Timestamp => $key.$method::<i64>($($argument),*),
            Type::Numeric { .. } => $key.$method::<i128>($($argument),*),
            Type::AnyNumeric => $key.$method::<BigDecimal>($($argument),*),
            Type::Bpchar(_) => $key.$method::<ByTrimmedBytes>($($argument),*),
            Type::Timestamptz | Type::Time => $key.$method::<i64>($($argument),*),
            Type::Interval => $key.$method::<Interval>($($argument),*),
            Type::Uuid | Type::Bytea(_) | Type::Json(_) | Type::Array(_) => {
                $key.$method::<u8>($($argument),*)
            }
            Type::Jsonb(_) => $key.$method::<ByUnmarkedBytes>($($argument),*),
            Type::Real => $key.$method::<f32>($($argument),*),
            Type::Double => $key.$method::<f64>($($argument),*),
        }
    };
}

impl Key {
    /// In the order of indexes and joins, which has NULLs first.
    pub(crate) fn ascending(ty: Type, offset: usize) -> Self {
        Self { ty, offset, descending: false, nulls_first: true }
    }

    /// Writes the key of each cell into its row of `rows`, which are `width` bytes wide.
    pub(crate) fn encode(self, cells: &Vector, rows: &mut [Byte], width: usize) {
        in_coding_of!(self.encode_by(cells, rows, width));
    }

    /// The cell of each row's key. A marker other than 0 or 1 gives NULL, and a value whose type is
    /// not [canonical](Type::is_canonical) comes back as one that equals it.
    pub(crate) fn decode(self, rows: &[Byte], width: usize) -> Result<Vector> {
        in_coding_of!(self.decode_by(rows, width))
    }

    fn encode_by<C: Coding>(self, cells: &Vector, rows: &mut [Byte], width: usize) {
        let (len, turned) = (self.ty.payload_width(), u8::from(!self.nulls_first));
        let (values, flip) = (cells.values(), self.flip());
        cells.marks().each_into(rows, width, self.offset, [1; 2], |mark, marker| {
            marker[0] = mark[0] ^ turned;
        });
        let encode = |payload: &[Byte], key: &mut [Byte]| C::encode(payload, key, flip);
        // The commonest lengths get loops of their own.
        match [values.width, len] {
            [1, 1] => values.each_into(rows, width, self.offset + 1, [1; 2], encode),
            [4, 4] => values.each_into(rows, width, self.offset + 1, [4; 2], encode),
            [16, 16] => values.each_into(rows, width, self.offset + 1, [16; 2], encode),
            lens => values.each_into(rows, width, self.offset + 1, lens, encode),
        }
    }

    fn decode_by<C: Coding>(self, rows: &[Byte], width: usize) -> Result<Vector> {
        Vector::build(self.ty, rows.len() / width, |at, cell| {
            let key = &rows[at * width + self.offset..][..cell.len()];
            let present = key[0].equals(u8::from(self.nulls_first));
            cell[0] = present.to_word();
            C::decode(&key[1..], &mut cell[1..], self.flip());
            clear_unless(&mut cell[1..], present);
        })
    }

    fn flip(self) -> u8 {
        if self.descending { u8::MAX } else { 0 }
    }
}

/// The keys that a [`Range`] spans, in an ascending order with NULLs first.
///
/// # Leakage
/// The type. A range that can hold nothing, because a bound is NULL or the bounds cross, gives
/// keys like any other, and no cell's key lies between them.
pub struct KeyRange(Buffer);

impl KeyRange {
    /// The keys of a range between parameters of `context`. If the range is [`Range::single`], the
    /// least key alone decides what it holds.
    pub fn new(context: &Context, range: Range) -> Result<Self> {
        let (low, high) = (context.parameter(range.low)?, context.parameter(range.high)?);
        let key = Key::ascending(low.ty(), 0);
        let width = key.ty.cell_width();
        let mut keys = Buffer::zeroed(2 * width)?;
        let (least, greatest) = keys.split_at_mut(width);
        key.encode(low, least, width);
        key.encode(high, greatest, width);
        let crossed = if range.single { !least.equals(greatest) } else { Choice::FALSE };
        let empty = crossed | !is_present(least) | !is_present(greatest);
        empty.assign(&mut least[0], Byte::new(BEYOND));
        Ok(Self(keys))
    }

    /// The key of each of `values`, which are [single](Range::single) and of one type, in some
    /// order. In place of one that repeats, there is a key that no cell has.
    pub fn distinct<S: Space>(space: &S, context: &Context, values: &[Range]) -> Result<Rows<S>> {
        let width = context.parameter(values.first().ok_or(UNCHECKED)?.low)?.ty().cell_width();
        let mut keys = Rows::scratch(space, width, values.len() as u64)?;
        for (at, value) in (0..).zip(values) {
            keys.write(at, Self::new(context, *value)?.low())?;
        }
        if values.len() > 1 {
            keys.sort_by_bytes(width)?;
            let mut last = Buffer::zeroed(width)?;
            keys.update(|_, key| {
                let repeats = key.equals(&last);
                last.copy_from_slice(key);
                repeats.assign(&mut key[0], Byte::new(BEYOND));
                Ok(())
            })?;
        }
        Ok(keys)
    }

    /// Keeps only the keys that `other`, a range over the same type, holds too.
    pub fn narrow(&mut self, other: &Self) {
        let (low, high) = self.0.split_at_mut(other.low().len());
        low.assign_if(low.less(other.low()), other.low());
        high.assign_if(other.high().less(high), other.high());
    }

    /// The least key.
    pub fn low(&self) -> &[Byte] {
        &self.0[..self.0.len() / 2]
    }

    /// The greatest key.
    pub fn high(&self) -> &[Byte] {
        &self.0[self.0.len() / 2..]
    }
}
