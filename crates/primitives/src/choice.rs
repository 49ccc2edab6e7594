use core::cmp::Reverse;
use core::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, BitXor, BitXorAssign, Not};

use crate::{Secret, Word, arch, memcheck};

/// A secret truth value. It selects and swaps, but cannot be branched on.
///
/// ```
/// # use oubliette_primitives::Secret;
/// let (mut low, mut high) = (Secret::new(9_u8), Secret::new(2_u8));
/// low.greater(high).swap(&mut low, &mut high);
/// assert_eq!(low.declassify("an example"), 2);
/// ```
///
/// # Leakage
/// None, in any method but [`declassify`](Self::declassify).
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Choice(pub(crate) u64);

impl Choice {
    /// The constant truth.
    pub const TRUE: Self = Self(u64::MAX);
    /// The constant falsehood.
    pub const FALSE: Self = Self(0);

    /// Hides a truth value.
    ///
    /// # Leakage
    /// None, though the compiler may branch wherever the caller computes a `bool`.
    #[inline]
    pub fn new(value: bool) -> Self {
        Self(arch::below(0, u64::from(value)))
    }

    /// `yes` if this is true, and else `no`.
    ///
    /// # Leakage
    /// None.
    #[inline(always)]
    pub fn select<T: Select>(self, yes: T, no: T) -> T {
        T::select(self, yes, no)
    }

    /// Sets `target` to `value` if this is true.
    ///
    /// # Leakage
    /// None.
    #[inline(always)]
    pub fn assign<T: Select>(self, target: &mut T, value: T) {
        *target = self.select(value, *target);
    }

    /// Exchanges `a` and `b` if this is true.
    ///
    /// # Leakage
    /// None.
    #[inline(always)]
    pub fn swap<T: Select>(self, a: &mut T, b: &mut T) {
        (*a, *b) = (self.select(*b, *a), self.select(*a, *b));
    }

    /// One if this is true, and else zero.
    ///
    /// # Leakage
    /// None.
    #[inline(always)]
    pub fn to_word<T: Word>(self) -> Secret<T> {
        Secret::new(self.0 & 1).cast()
    }

    /// Makes the value public. `reason` says why the host may learn it.
    ///
    /// # Leakage
    /// The value.
    #[inline]
    pub fn declassify(mut self, reason: &'static str) -> bool {
        memcheck::declassify(&mut self.0, reason);
        self.0 != 0
    }
}

/// A value that a [`Choice`] can pick without a branch.
///
/// # Leakage
/// None, if an implementation only selects among its parts.
pub trait Select: Copy {
    /// `yes` if `choice` is true, and else `no`.
    ///
    /// # Leakage
    /// None.
    fn select(choice: Choice, yes: Self, no: Self) -> Self;
}

impl Select for Choice {
    #[inline(always)]
    fn select(choice: Choice, yes: Self, no: Self) -> Self {
        Self(arch::select(choice.0, yes.0, no.0))
    }
}

impl<T: Select, const N: usize> Select for [T; N] {
    #[inline(always)]
    fn select(choice: Choice, yes: Self, no: Self) -> Self {
        core::array::from_fn(|i| choice.select(yes[i], no[i]))
    }
}

impl<T: Select> Select for Reverse<T> {
    #[inline(always)]
    fn select(choice: Choice, yes: Self, no: Self) -> Self {
        Self(choice.select(yes.0, no.0))
    }
}

macro_rules! tuples {
    ($(($($part:ident $at:tt),*))*) => {$(
        impl<$($part: Select),*> Select for ($($part,)*) {
            #[inline(always)]
            fn select(choice: Choice, yes: Self, no: Self) -> Self {
                ($(choice.select(yes.$at, no.$at),)*)
            }
        }
    )*};
}
tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

macro_rules! logic {
    ($($op:ident $method:ident $assign_op:ident $assign_method:ident),*) => {$(
        impl $op for Choice {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }
        impl $assign_op for Choice {
            #[inline(always)]
            fn $assign_method(&mut self, other: Self) {
                self.0.$assign_method(other.0);
            }
        }
    )*};
}
logic!(
    BitAnd bitand BitAndAssign bitand_assign,
    BitOr bitor BitOrAssign bitor_assign,
    BitXor bitxor BitXorAssign bitxor_assign
);

impl Not for Choice {
    type Output = Self;
    #[inline(always)]
    fn not(self) -> Self {
        Self(!self.0)
    }
}

impl zeroize::DefaultIsZeroes for Choice {}

impl From<subtle::Choice> for Choice {
    fn from(choice: subtle::Choice) -> Self {
        Secret::new(choice.unwrap_u8()).is_nonzero()
    }
}

/// For calls into code built on `subtle`, whose own rules then protect the value.
impl From<Choice> for subtle::Choice {
    fn from(choice: Choice) -> Self {
        Self::from((choice.0 & 1) as u8)
    }
}
