//! What PostgreSQL knows of a value beyond the type that the engine computes it in.

use oubliette_protocol::{Column, Function, Type};

#[derive(Clone, Copy, Default)]
pub(crate) struct Detail {
    /// The digits after the point that are printed of a `NUMERIC(p,s)`.
    pub(crate) shown: u8,
    /// Whether `shown` follows from a literal, so that nothing in the plan may depend on it.
    pub(crate) is_secret: bool,
    /// Whether a `VARCHAR` is `TEXT`, whose last spaces count even beside a `CHAR`.
    pub(crate) is_text: bool,
    /// Whether the scale of a `NUMERIC(p,s)` was declared, and is not just enough for what was computed.
    pub(crate) is_declared: bool,
    /// The digits of a second to which a cast has rounded a time.
    pub(crate) second_digits: Option<u8>,
}

impl Detail {
    pub(crate) const TEXT: Self =
        Self { shown: 0, is_secret: false, is_text: true, is_declared: false, second_digits: None };

    /// That of a value which is just what its type says.
    pub(crate) fn of(ty: Type) -> Self {
        Self { shown: ty.digits().map_or(0, |(_, scale)| scale), ..Self::default() }
    }

    pub(crate) fn of_column(column: &Column) -> Self {
        Self { is_text: column.is_text, is_declared: true, ..Self::of(column.ty) }
    }

    /// That of a `NUMERIC` whose scale a literal has given.
    pub(crate) fn written(shown: u8) -> Self {
        Self { shown, is_secret: true, ..Self::default() }
    }

    /// That of a value which may be any of these.
    pub(crate) fn of_any(details: impl Iterator<Item = Self>) -> Self {
        details.fold(Self::default(), |a, b| Self {
            shown: a.shown.max(b.shown),
            is_secret: a.is_secret || b.is_secret,
            is_text: a.is_text || b.is_text,
            ..Self::default()
        })
    }

    /// That of the result of `function`, which is of type `ty`.
    pub(crate) fn of_call(
        function: Function,
        ty: Type,
        operands: impl Iterator<Item = Self> + Clone,
    ) -> Self {
        let any = Self::of_any(operands.clone());
        match (function, ty) {
            (Function::Multiply, Type::Numeric { .. }) => {
                Self { shown: operands.map(|each| each.shown).fold(0, u8::saturating_add), ..any }
            }
            (_, Type::Numeric { .. }) => Self { is_text: false, ..any },
            (Function::Case | Function::Coalesce | Function::Cast(_), Type::Varchar(_)) => any,
            (_, Type::Varchar(_)) => Self::TEXT,
            _ => Self::default(),
        }
    }
}
