use crate::{Choice, Secret, Word};

/// Arithmetic that also tells, in secret, whether the result wrapped.
///
/// ```
/// # use oubliette_primitives::Secret;
/// let (sum, wrapped) = Secret::new(200_u8).overflowing_add(100);
/// assert_eq!((sum.declassify("an example"), wrapped.declassify("an example")), (44, true));
/// ```
impl<T: Word> Secret<T> {
    /// Whether this is below zero.
    ///
    /// # Leakage
    /// None.
    #[inline(always)]
    pub fn is_negative(self) -> Choice {
        if T::SIGNED { self.less(Self::default()) } else { Choice::FALSE }
    }

    /// The negation if `choice` is true, and else this.
    ///
    /// # Leakage
    /// None.
    #[inline(always)]
    pub fn negate_if(self, choice: Choice) -> Self {
        choice.select(-self, self)
    }

    /// The distance from zero.
    ///
    /// # Leakage
    /// None.
    #[inline(always)]
    pub fn magnitude(self) -> Secret<u128> {
        self.cast::<u128>().negate_if(self.is_negative())
    }

    /// Converts as `as` does, and tells whether that changed the value.
    ///
    /// # Leakage
    /// None.
    #[inline(always)]
    pub fn overflowing_cast<U: Word>(self) -> (Secret<U>, Choice) {
        let cast = self.cast::<U>();
        (cast, cast.cast::<T>().differs(self) | (cast.is_negative() ^ self.is_negative()))
    }

    /// The sum, and whether it wrapped.
    ///
    /// # Leakage
    /// None.
    #[inline(always)]
    pub fn overflowing_add(self, other: impl Into<Self>) -> (Self, Choice) {
        let other = other.into();
        let sum = self + other;
        (sum, sum.less(self) ^ other.is_negative())
    }

    /// The difference, and whether it wrapped.
    ///
    /// # Leakage
    /// None.
    #[inline(always)]
    pub fn overflowing_sub(self, other: impl Into<Self>) -> (Self, Choice) {
        let other = other.into();
        let difference = self - other;
        (difference, difference.greater(self) ^ other.is_negative())
    }

    /// The product, and whether it wrapped.
    ///
    /// # Leakage
    /// None.
    #[inline(always)]
    pub fn overflowing_mul(self, other: impl Into<Self>) -> (Self, Choice) {
        let other = other.into();
        let product = self * other;
        if size_of::<T>() <= 8 {
            return (product, (self.cast::<u128>() * other.cast()).differs(product.cast()));
        }
        let (low, high) = self.magnitude().widening_mul(other.magnitude());
        let negative = (self.is_negative() ^ other.is_negative()) & low.is_nonzero();
        (product, high.is_nonzero() | (product.is_negative() ^ negative))
    }
}

impl Secret<u128> {
    /// The low and the high half of the whole product.
    #[inline(always)]
    pub(super) fn widening_mul(self, other: Self) -> (Self, Self) {
        let halves = |word: Self| (word & u128::from(u64::MAX), word >> 64);
        let ((a0, a1), (b0, b1)) = (halves(self), halves(other));
        let (middle, carry) = halves(a1 * b0 + ((a0 * b0) >> 64));
        (self * other, a1 * b1 + carry + ((a0 * b1 + middle) >> 64))
    }
}
