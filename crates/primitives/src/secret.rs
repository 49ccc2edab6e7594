use core::ops::{
    Add, AddAssign, BitAnd, BitAndAssign, BitOr, BitOrAssign, BitXor, BitXorAssign, Mul, MulAssign,
    Neg, Not, Shl, Shr, Sub, SubAssign,
};

use crate::{Choice, Select, arch, memcheck};

/// A number that cannot be compared with `==`, used as an index, divided by hardware or printed.
///
/// Arithmetic wraps. The right-hand side of an operator or comparison may be a plain number.
/// It is `Copy`, and so is not wiped when dropped, but it implements `Zeroize`.
///
/// ```
/// # use oubliette_primitives::Secret;
/// let age = Secret::classify(41_u32);
/// let adults = age.at_least(18).to_word::<u32>() + 2;
/// assert_eq!(adults.declassify("an example"), 3);
/// ```
///
/// ```compile_fail
/// # use oubliette_primitives::Secret;
/// if Secret::new(1_u8) == Secret::new(2_u8) {}
/// ```
///
/// ```compile_fail
/// # use oubliette_primitives::Secret;
/// println!("{:?}", Secret::new(1_u8));
/// ```
///
/// # Leakage
/// None, in any method but [`declassify`](Self::declassify). The distance of a shift is public.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Secret<T>(pub(crate) T);

/// The integer types that a [`Secret`] can compute with. It is sealed.
///
/// # Leakage
/// None.
pub trait Word: sealed::Integer {}

mod sealed {
    pub trait Integer: Copy + Default {
        const SIGNED: bool;
        /// Extends to 128 bits, with the sign if there is one.
        fn widen(self) -> u128;
        fn narrow(wide: u128) -> Self;
    }
}

macro_rules! words {
    ($($word:ty)*) => {$(
        impl Word for $word {}
        impl sealed::Integer for $word {
            const SIGNED: bool = <$word>::MIN != 0;
            #[inline(always)]
            fn widen(self) -> u128 {
                self as u128
            }
            #[inline(always)]
            fn narrow(wide: u128) -> Self {
                wide as Self
            }
        }
    )*};
}
words!(u8 u16 u32 u64 u128 i8 i16 i32 i64 i128);

impl<T: Copy> Secret<T> {
    /// Wraps a constant, or any other value that the host may already know.
    ///
    /// # Leakage
    /// None.
    #[inline(always)]
    pub const fn new(value: T) -> Self {
        Self(value)
    }

    /// Wraps a value that the host must not learn, and marks it so for Valgrind's memcheck.
    ///
    /// # Leakage
    /// None.
    #[inline]
    pub fn classify(mut value: T) -> Self {
        memcheck::classify(&mut value);
        Self(value)
    }

    /// Makes the value public. `reason` says why the host may learn it.
    ///
    /// # Leakage
    /// The value.
    #[inline]
    pub fn declassify(mut self, reason: &'static str) -> T {
        memcheck::declassify(&mut self.0, reason);
        self.0
    }
}

impl<T: Word> Secret<T> {
    const WIDE: bool = size_of::<T>() > 8;

    /// Converts as `as` does.
    ///
    /// # Leakage
    /// None.
    #[inline(always)]
    pub fn cast<U: Word>(self) -> Secret<U> {
        Secret(U::narrow(self.0.widen()))
    }

    /// Whether this is zero.
    ///
    /// # Leakage
    /// None.
    #[inline(always)]
    pub fn is_zero(self) -> Choice {
        let [low, high] = self.limbs();
        Choice(arch::below(if Self::WIDE { low | high } else { low }, 1))
    }

    /// Whether this is not zero.
    ///
    /// # Leakage
    /// None.
    #[inline(always)]
    pub fn is_nonzero(self) -> Choice {
        !self.is_zero()
    }

    /// Whether the bit at a public `position` is set.
    ///
    /// # Leakage
    /// The position.
    #[inline(always)]
    pub fn bit(self, position: u32) -> Choice {
        ((self >> position).cast::<u64>() & 1).is_nonzero()
    }

    /// `self == other`.
    ///
    /// # Leakage
    /// None.
    #[inline(always)]
    pub fn equals(self, other: impl Into<Self>) -> Choice {
        (self ^ other.into()).is_zero()
    }

    /// `self != other`.
    ///
    /// # Leakage
    /// None.
    #[inline(always)]
    pub fn differs(self, other: impl Into<Self>) -> Choice {
        !self.equals(other)
    }

    /// `self < other`.
    ///
    /// # Leakage
    /// None.
    #[inline(always)]
    pub fn less(self, other: impl Into<Self>) -> Choice {
        let sign = u64::from(T::SIGNED) << 63;
        let (a, b) = (self.limbs(), other.into().limbs());
        Choice(if Self::WIDE {
            arch::below_wide([a[0], a[1] ^ sign], [b[0], b[1] ^ sign])
        } else {
            arch::below(a[0] ^ sign, b[0] ^ sign)
        })
    }

    /// `self > other`.
    ///
    /// # Leakage
    /// None.
    #[inline(always)]
    pub fn greater(self, other: impl Into<Self>) -> Choice {
        other.into().less(self)
    }

    /// `self <= other`.
    ///
    /// # Leakage
    /// None.
    #[inline(always)]
    pub fn at_most(self, other: impl Into<Self>) -> Choice {
        !self.greater(other)
    }

    /// `self >= other`.
    ///
    /// # Leakage
    /// None.
    #[inline(always)]
    pub fn at_least(self, other: impl Into<Self>) -> Choice {
        !self.less(other)
    }

    /// The lesser of the two.
    ///
    /// # Leakage
    /// None.
    #[inline(always)]
    pub fn min(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        self.less(other).select(self, other)
    }

    /// The greater of the two.
    ///
    /// # Leakage
    /// None.
    #[inline(always)]
    pub fn max(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        self.less(other).select(other, self)
    }

    /// This if `choice` is true, and else zero.
    ///
    /// # Leakage
    /// None.
    #[inline(always)]
    pub fn only_if(self, choice: Choice) -> Self {
        choice.select(self, Self::default())
    }

    /// Reverses the order of the bytes.
    ///
    /// # Leakage
    /// None.
    #[inline(always)]
    pub fn swap_bytes(self) -> Self {
        Self(T::narrow(self.0.widen().swap_bytes() >> (128 - 8 * size_of::<T>())))
    }

    #[inline(always)]
    fn limbs(self) -> [u64; 2] {
        let wide = self.0.widen();
        [wide as u64, (wide >> 64) as u64]
    }
}

impl<T: Copy + Default> zeroize::DefaultIsZeroes for Secret<T> {}

impl<T: Word> From<T> for Secret<T> {
    #[inline(always)]
    fn from(value: T) -> Self {
        Self(value)
    }
}

impl<T: Word> Select for Secret<T> {
    #[inline(always)]
    fn select(choice: Choice, yes: Self, no: Self) -> Self {
        let (yes, no) = (yes.limbs(), no.limbs());
        let low = arch::select(choice.0, yes[0], no[0]);
        let high = if Self::WIDE { arch::select(choice.0, yes[1], no[1]) } else { 0 };
        Self(T::narrow(u128::from(high) << 64 | u128::from(low)))
    }
}

macro_rules! operators {
    ($($op:ident $method:ident $assign_op:ident $assign_method:ident $wrapping:ident),*) => {$(
        impl<T: Word, R: Into<Self>> $op<R> for Secret<T> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: R) -> Self {
                Self(T::narrow(self.0.widen().$wrapping(other.into().0.widen())))
            }
        }
        impl<T: Word, R: Into<Self>> $assign_op<R> for Secret<T> {
            #[inline(always)]
            fn $assign_method(&mut self, other: R) {
                *self = $op::$method(*self, other);
            }
        }
    )*};
}
operators!(
    Add add AddAssign add_assign wrapping_add,
    Sub sub SubAssign sub_assign wrapping_sub,
    Mul mul MulAssign mul_assign wrapping_mul,
    BitAnd bitand BitAndAssign bitand_assign bitand,
    BitOr bitor BitOrAssign bitor_assign bitor,
    BitXor bitxor BitXorAssign bitxor_assign bitxor
);

impl<T: Word> Not for Secret<T> {
    type Output = Self;
    #[inline(always)]
    fn not(self) -> Self {
        Self(T::narrow(!self.0.widen()))
    }
}

impl<T: Word> Neg for Secret<T> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self::default() - self
    }
}

impl<T: Word> Shl<u32> for Secret<T> {
    type Output = Self;
    #[inline(always)]
    fn shl(self, distance: u32) -> Self {
        Self(T::narrow(self.0.widen().unbounded_shl(distance)))
    }
}

impl<T: Word> Shr<u32> for Secret<T> {
    type Output = Self;
    #[inline(always)]
    fn shr(self, distance: u32) -> Self {
        let wide = self.0.widen();
        Self(T::narrow(if T::SIGNED {
            (wide as i128).unbounded_shr(distance) as u128
        } else {
            wide.unbounded_shr(distance)
        }))
    }
}
