//! What every structure is made and opened with.

use oubliette_primitives::{Error, MemoryId, Persistent, Random, Result, Rows, Stop, Stored};
use oubliette_protocol::documents::Layout;
use oubliette_tree_oram::{CircuitOram, PathOram};

pub(crate) const DAMAGED: Error = Error::Invalid("the record of the documents is damaged");

pub(crate) struct Context<S> {
    pub space: S,
    pub layout: Layout,
    pub random: Random,
}

/// The public numbers that the structures saved, to be read in the same order.
pub(crate) struct Saved<'a> {
    pub numbers: &'a [u64],
    pub stop: Stop,
}

impl Saved<'_> {
    pub fn number(&mut self) -> Result<u64> {
        self.numbers.split_off_first().copied().ok_or(DAMAGED)
    }

    pub fn open<S: Persistent, T: Stored<S>>(&mut self, cx: &mut Context<S>) -> Result<T> {
        T::open(&cx.space, MemoryId(self.number()?), self.stop, &mut cx.random)
    }

    pub fn rows<S: Persistent>(&mut self, space: &S, width: usize) -> Result<Rows<S>> {
        Rows::over(space, space.open(MemoryId(self.number()?))?, width)
    }
}

/// A structure under whichever scheme the layout names.
pub(crate) enum ByScheme<C, P> {
    Circuit(C),
    Path(P),
}

/// An ORAM that finds its own blocks.
pub(crate) type Blocks<S> = ByScheme<CircuitOram<S>, PathOram<S>>;

/// Makes a [`ByScheme`] from an expression that suits both schemes.
macro_rules! under {
    ($layout:expr, $make:expr) => {
        match $layout.scheme {
            oubliette_protocol::documents::OramScheme::Path => {
                $crate::context::ByScheme::Path($make)
            }
            _ => $crate::context::ByScheme::Circuit($make),
        }
    };
}
pub(crate) use under;

/// Uses what a [`ByScheme`] holds.
macro_rules! either {
    ($by_scheme:expr, $inner:ident => $work:expr) => {
        match $by_scheme {
            $crate::context::ByScheme::Circuit($inner) => $work,
            $crate::context::ByScheme::Path($inner) => $work,
        }
    };
}
pub(crate) use either;
