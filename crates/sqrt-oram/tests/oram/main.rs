//! Square-Root ORAM passes the shared checks, and shows only fresh, uniform positions.

#![allow(clippy::unwrap_used)]

mod failures;
mod positions;

use oubliette_sqrt_oram::SqrtOram;

oubliette_testkit::oram_tests!(square_root, SqrtOram);
