use crate::{Bit, Garbled, Word};

/// A value that is made of garbled bits, and so can be selected, swapped and kept in an
/// [`Oram`](crate::Oram). Arrays, vectors and tuples of such values are too.
///
/// ```
/// use oubliette_two_party::{Bit, Garbled, Wires};
///
/// #[derive(Clone)]
/// struct Account {
///     balance: Garbled<i64>,
///     frozen: Bit,
/// }
///
/// impl Wires for Account {
///     fn wires(&mut self) -> impl Iterator<Item = &mut Bit> {
///         self.balance.wires().chain(self.frozen.wires())
///     }
/// }
/// ```
pub trait Wires: Clone {
    /// Every bit of the value, always in the same order.
    fn wires(&mut self) -> impl Iterator<Item = &mut Bit>;

    #[doc(hidden)]
    fn to_bits(&mut self) -> Vec<Bit> {
        let mut bits = Vec::new();
        self.wires().for_each(|bit| bits.push(*bit));
        bits
    }

    #[doc(hidden)]
    fn set_bits(&mut self, bits: &[Bit]) {
        self.wires().enumerate().for_each(|(at, wire)| *wire = bits[at]);
    }
}

impl Wires for Bit {
    fn wires(&mut self) -> impl Iterator<Item = &mut Bit> {
        std::iter::once(self)
    }
}

impl<T: Word> Wires for Garbled<T> {
    fn wires(&mut self) -> impl Iterator<Item = &mut Bit> {
        self.bits_mut().iter_mut()
    }
}

impl<T: Wires, const N: usize> Wires for [T; N] {
    fn wires(&mut self) -> impl Iterator<Item = &mut Bit> {
        self.iter_mut().flat_map(T::wires)
    }
}

impl<T: Wires> Wires for Vec<T> {
    fn wires(&mut self) -> impl Iterator<Item = &mut Bit> {
        self.iter_mut().flat_map(T::wires)
    }
}

macro_rules! tuples {
    ($(($($part:ident $at:tt),*))*) => {$(
        impl<$($part: Wires),*> Wires for ($($part,)*) {
            fn wires(&mut self) -> impl Iterator<Item = &mut Bit> {
                std::iter::empty()$(.chain(self.$at.wires()))*
            }
        }
    )*};
}
tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));
