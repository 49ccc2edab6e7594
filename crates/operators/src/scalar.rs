//! Payloads as numbers, and their order.

use std::marker::PhantomData;

use oubliette_primitives::{Byte, Choice, Secret, SecretBytes, Select, Word};
use oubliette_protocol::JSONB_MARK;

use crate::plane::NARROW;

/// A value that fills a payload. The default is all zeros.
pub(crate) trait Scalar: Select + Default {
    /// Whether it is a signed integer in two's complement.
    const IS_INTEGER: bool = false;
    fn load(payload: &[Byte]) -> Self;
    fn store(self, payload: &mut [Byte]);
    fn less(self, other: Self) -> Choice;
}

macro_rules! scalars {
    ($($ty:ty: $bits:ty, $from_bits:expr, $to_bits:expr;)*) => {$(
        impl Scalar for Secret<$ty> {
            const IS_INTEGER: bool = <$bits>::MIN != 0;
            #[inline(always)]
            fn load(payload: &[Byte]) -> Self {
                if size_of::<$bits>() > NARROW && payload.len() == NARROW {
                    return $from_bits(payload.load::<i64>(0).cast::<$bits>());
                }
                $from_bits(payload.load::<$bits>(0))
            }
            #[inline(always)]
            fn store(self, payload: &mut [Byte]) {
                payload.store(0, $to_bits(self));
            }
            #[inline(always)]
            fn less(self, other: Self) -> Choice {
                Secret::<$ty>::less(self, other)
            }
        }
    )*};
}
scalars! {
    u8: u8, same, same;
    i16: i16, same, same;
    i32: i32, same, same;
    i64: i64, same, same;
    i128: i128, same, same;
    f32: u32, Self::from_bits, Self::to_bits;
    f64: u64, Self::from_bits, Self::to_bits;
}

#[inline(always)]
fn same<T: Word>(word: Secret<T>) -> Secret<T> {
    word
}

/// How the payloads of one type compare.
pub(crate) trait Order {
    /// Whether they are signed integers, which compare many at a time.
    const OF_INTEGERS: bool = false;
    /// Whether they compare as `memcmp` does.
    const OF_BYTES: bool = false;
    fn less(a: &[Byte], b: &[Byte]) -> Choice;
}

pub(crate) struct ByValue<T>(PhantomData<T>);
pub(crate) struct ByBytes;
/// By the bytes before the last spaces.
pub(crate) struct ByTrimmedBytes;
/// By the bytes before a [`JSONB_MARK`].
pub(crate) struct ByUnmarkedBytes;

impl<T: Scalar> Order for ByValue<T> {
    const OF_INTEGERS: bool = T::IS_INTEGER;
    #[inline(always)]
    fn less(a: &[Byte], b: &[Byte]) -> Choice {
        T::load(a).less(T::load(b))
    }
}

impl Order for ByTrimmedBytes {
    fn less(a: &[Byte], b: &[Byte]) -> Choice {
        let pairs = trimmed_backwards(a).zip(trimmed_backwards(b));
        pairs.fold(Choice::FALSE, |later, (a, b)| a.equals(b).select(later, a.less(b)))
    }
}

/// The bytes of a text from its last to its first, with zeros for its last spaces.
#[inline(always)]
pub(crate) fn trimmed_backwards(text: &[Byte]) -> impl Iterator<Item = Byte> {
    let mut kept = Choice::FALSE;
    text.iter().rev().map(move |&byte| {
        kept |= (byte & !b' ').is_nonzero();
        byte.only_if(kept)
    })
}

impl Order for ByUnmarkedBytes {
    fn less(a: &[Byte], b: &[Byte]) -> Choice {
        let first = |(x, y): (Byte, Byte), next| x.equals(y).select(next, (x, y));
        let (a, b) = unmarked(a).zip(unmarked(b)).fold(Default::default(), first);
        a.less(b)
    }
}

/// The bytes of a `JSONB`, with zeros from its mark on.
pub(crate) fn unmarked(payload: &[Byte]) -> impl Iterator<Item = Byte> {
    let mut kept = Choice::TRUE;
    payload.iter().map(move |&byte| {
        kept &= byte.differs(JSONB_MARK);
        byte.only_if(kept)
    })
}

impl Order for ByBytes {
    const OF_BYTES: bool = true;
    #[inline(always)]
    fn less(a: &[Byte], b: &[Byte]) -> Choice {
        a.less(b)
    }
}

/// Calls a function that is generic over an [`Order`] with that of a type.
macro_rules! in_order_of {
    ($ty:expr, $function:ident($($argument:expr),*)) => {{
        use oubliette_primitives::Secret;
        use oubliette_protocol::Type;
        use $crate::expr::{BigDecimal, Interval};
        use $crate::scalar::{ByBytes, ByTrimmedBytes, ByUnmarkedBytes, ByValue};
        match $ty {
            Type::Boolean => $function::<ByValue<Secret<u8>>>($($argument),*),
            Type::SmallInt => $function::<ByValue<Secret<i16>>>($($argument),*),
            Type::Int | Type::Date => $function::<ByValue<Secret<i32>>>($($argument),*),
            Type::BigInt | Type::Timestamp => $function::<ByValue<Secret<i64>>>($($argument),*),
            Type::Numeric { .. } => $function::<ByValue<Secret<i128>>>($($argument),*),
            Type::AnyNumeric => $function::<ByValue<BigDecimal>>($($argument),*),
            Type::Real => $function::<ByValue<Secret<f32>>>($($argument),*),
            Type::Double => $function::<ByValue<Secret<f64>>>($($argument),*),
            Type::Varchar(_) | Type::Char(_) => $function::<ByBytes>($($argument),*),
            Type::Timestamptz | Type::Time => $function::<ByValue<Secret<i64>>>($($argument),*),
            Type::Interval => $function::<ByValue<Interval>>($($argument),*),
            Type::Uuid | Type::Bytea(_) | Type::Json(_) | Type::Array(_) => {
                $function::<ByBytes>($($argument),*)
            }
            Type::Jsonb(_) => $function::<ByUnmarkedBytes>($($argument),*),
            Type::Bpchar(_) => $function::<ByTrimmedBytes>($($argument),*),
        }
    }};
}
pub(crate) use in_order_of;

/// Whether a cell is not NULL.
#[inline(always)]
pub(crate) fn is_present(cell: &[Byte]) -> Choice {
    cell[0].is_nonzero()
}

/// Whether a `BOOLEAN` cell is true, and neither false nor NULL.
#[inline(always)]
pub(crate) fn is_true(cell: &[Byte]) -> Choice {
    cell[1].is_nonzero()
}

/// Writes `value` as a cell, or NULL.
#[inline(always)]
pub(crate) fn put<T: Scalar>(cell: &mut [Byte], present: Choice, value: T) {
    cell[0] = present.to_word();
    present.select(value, T::default()).store(&mut cell[1..]);
}

/// Sets the bytes to zero unless `keep` is true.
#[inline]
pub(crate) fn clear_unless(bytes: &mut [Byte], keep: Choice) {
    let mut words = bytes.chunks_exact_mut(8);
    words.by_ref().for_each(|word| word.store(0, word.load::<u64>(0).only_if(keep)));
    words.into_remainder().iter_mut().for_each(|byte| *byte = byte.only_if(keep));
}
