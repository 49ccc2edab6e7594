//! The tree ORAMs against models, and as the host sees them.

#![allow(clippy::unwrap_used)]

mod model;
mod tagged;

use oubliette_tree_oram::{CircuitOram, PathOram};

oubliette_testkit::oram_tests!(circuit, CircuitOram);
oubliette_testkit::oram_tests!(path, PathOram);
