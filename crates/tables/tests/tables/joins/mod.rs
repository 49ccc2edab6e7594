//! Joins, unions and subqueries give the right rows under any settings, and show the host only
//! counts, or with padding not even those. `EXPLAIN` tells what they do.

mod explain;
mod limits;
mod model;
mod padding;
mod traces;
