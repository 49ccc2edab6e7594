//! Joins, unions, subqueries and intervals give the right rows, and show the host only counts.

#![allow(clippy::unwrap_used)]

#[allow(dead_code)]
#[path = "../tables/database.rs"]
mod database;
mod limits;
mod model;
mod traces;
