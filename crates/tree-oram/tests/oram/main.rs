//! The tree ORAMs against models, and as the host sees them.

#![allow(clippy::unwrap_used)]

macro_rules! for_both_schemes {
    ($($test:ident),*) => {$(
        mod $test {
            #[test]
            fn circuit() {
                super::$test::<oubliette_tree_oram::Circuit>();
            }
            #[test]
            fn path() {
                super::$test::<oubliette_tree_oram::Path>();
            }
        }
    )*};
}

mod erasure;
mod leaves;
mod mapped;
mod model;
mod tagged;
