//! The two schemes, which differ only in how blocks get from the stash back into the tree.

/// How a tree ORAM evicts: [`Circuit`] or [`Path`]. It is sealed.
///
/// # Leakage
/// Which scheme is used.
pub trait Eviction: Sealed {}

/// Circuit ORAM (Wang, Chan and Shi): two blocks a bucket. Each access searches one path, and
/// evicts along two more in a single pass each.
///
/// # Leakage
/// Which scheme is used.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Circuit;

/// Path ORAM (Stefanov and others): four blocks a bucket. Each access touches a single path, which
/// it refills by an oblivious sort.
///
/// # Leakage
/// Which scheme is used.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Path;

pub trait Sealed {
    #[doc(hidden)]
    const RULES: Rules;
}

#[derive(Clone, Copy)]
pub struct Rules {
    pub method: Method,
    /// The slots of a full-sized stash. docs/stash.md derives the numbers.
    pub stash: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Circuit,
    Path,
}

impl Method {
    pub const fn bucket_slots(self) -> usize {
        match self {
            Self::Circuit => 2,
            Self::Path => 4,
        }
    }
}

impl Eviction for Circuit {}
impl Sealed for Circuit {
    const RULES: Rules = Rules { method: Method::Circuit, stash: 72 };
}

impl Eviction for Path {}
impl Sealed for Path {
    const RULES: Rules = Rules { method: Method::Path, stash: 96 };
}
