use core::cmp::Reverse;

use super::{Field, Key};
use crate::{Byte, Choice, Secret, SecretBytes, Word};

/// A secret value of a fixed size: a [`Secret`] number, a [`Choice`], an array or tuple of
/// elements, the [`Reverse`] of one, or a struct made by [`element!`](crate::element), which is the
/// only way to implement it.
///
/// Elements are ordered as their plain counterparts are: numbers by value, false before true, and
/// the others by their first part, and then their second.
///
/// # Leakage
/// The size.
pub trait Element: Copy {
    /// The bytes that it takes.
    const SIZE: usize;
    /// The same shape, with a [`Field`] in place of each number.
    type Fields: Key;

    #[doc(hidden)]
    fn fields(offset: usize) -> Self::Fields;
    /// Writes itself at the start of `bytes`. Numbers are little-endian, so zeros are all zero.
    #[doc(hidden)]
    fn encode(self, bytes: &mut [Byte]);
    #[doc(hidden)]
    fn decode(bytes: &[Byte]) -> Self;
}

/// Defines a struct of [`Element`]s that is one itself. It is also `Copy` and
/// [`Select`](crate::Select).
///
/// ```
/// use oubliette_toolkit::{Byte, Choice, Secret, element};
///
/// element! {
///     /// A customer.
///     pub struct Account {
///         pub name: [Byte; 16],
///         pub balance: Secret<i64>,
///         frozen: Choice,
///     }
/// }
/// ```
///
/// A plain number, on which code could branch, is refused:
///
/// ```compile_fail,E0277
/// oubliette_toolkit::element! {
///     struct Account { balance: i64 }
/// }
/// ```
///
/// # Leakage
/// None.
#[macro_export]
macro_rules! element {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty),+ $(,)?
        }
    )+) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy)]
        $visibility struct $name {
            $($(#[$field_attribute])* $field_visibility $field: $type),+
        }

        const _: () = {
            #[doc(hidden)]
            #[derive(Clone, Copy)]
            $visibility struct __Fields {
                $($field_visibility $field: <$type as $crate::typed::Element>::Fields),+
            }

            impl $crate::typed::Key for __Fields {
                #[inline]
                fn each_field(self, visit: &mut dyn FnMut($crate::typed::Field)) {
                    $($crate::typed::Key::each_field(self.$field, visit);)+
                }
            }

            impl $crate::Select for $name {
                #[inline]
                fn select(choice: $crate::Choice, yes: Self, no: Self) -> Self {
                    Self { $($field: choice.select(yes.$field, no.$field)),+ }
                }
            }

            impl $crate::typed::Element for $name {
                type Fields = __Fields;
                $crate::__element_parts!(__Fields; $($field: $type),+);
            }
        };
    )+};
}

/// The items of an [`Element`] whose parts lie one after another.
#[doc(hidden)]
#[macro_export]
macro_rules! __element_parts {
    (@next $end:ident $type:ty) => {{
        $end += <$type as $crate::typed::Element>::SIZE;
        $end - <$type as $crate::typed::Element>::SIZE
    }};
    (@make $name:ident $(0: $first:expr $(, $at:tt: $rest:expr)*)?) => { ($($first, $($rest),*)?) };
    (@make $name:ident $($field:ident: $value:expr),+) => { $name { $($field: $value),+ } };
    ($fields:ident; $($field:tt: $type:ty),+) => {
        const SIZE: usize = 0 $(+ <$type as $crate::typed::Element>::SIZE)+;

        #[inline]
        fn fields(mut end: usize) -> Self::Fields {
            $crate::__element_parts!(@make $fields $(
                $field: <$type as $crate::typed::Element>::fields(
                    $crate::__element_parts!(@next end $type)
                )
            ),+)
        }

        #[inline]
        fn encode(self, bytes: &mut [$crate::Byte]) {
            let mut end = 0;
            $($crate::typed::Element::encode(
                self.$field,
                &mut bytes[$crate::__element_parts!(@next end $type)..],
            );)+
        }

        #[inline]
        fn decode(bytes: &[$crate::Byte]) -> Self {
            let mut end = 0;
            $crate::__element_parts!(@make Self $(
                $field: <$type as $crate::typed::Element>::decode(
                    &bytes[$crate::__element_parts!(@next end $type)..]
                )
            ),+)
        }
    };
}

macro_rules! tuples {
    ($(($($part:ident $at:tt),*))*) => {$(
        impl<$($part: Element),*> Element for ($($part,)*) {
            type Fields = ($($part::Fields,)*);
            __element_parts!(Tuple; $($at: $part),*);
        }

        impl<$($part: Key),*> Key for ($($part,)*) {
            fn each_field(self, visit: &mut dyn FnMut(Field)) {
                $(self.$at.each_field(visit);)*
            }
        }
    )*};
}
tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

impl<T: Word> Element for Secret<T> {
    const SIZE: usize = size_of::<T>();
    type Fields = Field;

    fn fields(offset: usize) -> Field {
        Field::new(offset, Self::SIZE, T::SIGNED)
    }

    #[inline]
    fn encode(self, bytes: &mut [Byte]) {
        bytes.store(0, self);
    }

    #[inline]
    fn decode(bytes: &[Byte]) -> Self {
        bytes.load(0)
    }
}

impl Element for Choice {
    const SIZE: usize = 1;
    type Fields = Field;

    fn fields(offset: usize) -> Field {
        Byte::fields(offset)
    }

    #[inline]
    fn encode(self, bytes: &mut [Byte]) {
        bytes[0] = self.to_word();
    }

    #[inline]
    fn decode(bytes: &[Byte]) -> Self {
        bytes[0].is_nonzero()
    }
}

impl<T: Element, const N: usize> Element for [T; N] {
    const SIZE: usize = N * T::SIZE;
    type Fields = [T::Fields; N];

    fn fields(offset: usize) -> Self::Fields {
        core::array::from_fn(|at| T::fields(offset + at * T::SIZE))
    }

    #[inline]
    fn encode(self, bytes: &mut [Byte]) {
        self.iter().enumerate().for_each(|(at, part)| part.encode(&mut bytes[at * T::SIZE..]));
    }

    #[inline]
    fn decode(bytes: &[Byte]) -> Self {
        core::array::from_fn(|at| T::decode(&bytes[at * T::SIZE..]))
    }
}

impl<T: Element> Element for Reverse<T> {
    const SIZE: usize = T::SIZE;
    type Fields = Reverse<T::Fields>;

    fn fields(offset: usize) -> Self::Fields {
        Reverse(T::fields(offset))
    }

    #[inline]
    fn encode(self, bytes: &mut [Byte]) {
        self.0.encode(bytes);
    }

    #[inline]
    fn decode(bytes: &[Byte]) -> Self {
        Self(T::decode(bytes))
    }
}

/// Lets `work` change the element that `bytes` hold.
#[inline]
pub(super) fn change<T: Element, R>(bytes: &mut [Byte], work: impl FnOnce(&mut T) -> R) -> R {
    let mut element = T::decode(bytes);
    let result = work(&mut element);
    element.encode(bytes);
    result
}
