//! The mathematical functions, and their types.

use serde::{Deserialize, Serialize};

use crate::Type;

/// Below, T is `DOUBLE PRECISION` or [`Type::AnyNumeric`], the same throughout. The latter has the
/// scale that PostgreSQL 15 gives it. An operand outside the function's domain fails with 22023.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Math {
    /// T gives T.
    Sqrt,
    /// A [`Type::AnyNumeric`] gives its square root, at its own scale.
    SqrtAtScale,
    /// T gives T.
    Exp,
    /// T gives T.
    Ln,
    /// A `DOUBLE PRECISION` gives its logarithm to the base ten. Two [`Type::AnyNumeric`]s give that
    /// of the second to the base of the first.
    Log,
    /// (T, T) gives T.
    Power,
    /// A `DOUBLE PRECISION` gives its whole part, and ([`Type::AnyNumeric`], `INT`) the first, cut
    /// after so many places.
    Trunc,
    /// (value T, one end T, the other T, count `INT`) gives the `INT` number of the value's bucket.
    WidthBucket,
}

impl Math {
    pub(super) fn rule(self, operands: &[Type]) -> Option<Type> {
        use Type::{AnyNumeric, Double, Int};
        let ty = operands.first().copied().filter(|ty| matches!(ty, Double | AnyNumeric))?;
        match (self, operands) {
            (Self::Sqrt | Self::Exp | Self::Ln, [_])
            | (Self::SqrtAtScale, [AnyNumeric])
            | (Self::Log, [Double] | [AnyNumeric, AnyNumeric])
            | (Self::Trunc, [Double] | [AnyNumeric, Int]) => Some(ty),
            (Self::Power, &[_, exponent]) => (exponent == ty).then_some(ty),
            (Self::WidthBucket, &[_, low, high, Int]) => ([low, high] == [ty; 2]).then_some(Int),
            _ => None,
        }
    }
}
