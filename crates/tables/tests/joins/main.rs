//! Joins, unions and subqueries give the right rows under any settings, and show the host only
//! counts, or with padding not even those. `EXPLAIN` tells what they do.

#![allow(clippy::unwrap_used)]

#[allow(dead_code)]
#[path = "../tables/database.rs"]
mod database;
mod explain;
mod limits;
mod model;
mod padding;
mod traces;
