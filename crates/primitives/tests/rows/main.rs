//! Rows are rearranged as a plain model says, whatever their shape and the memory budget.

#![allow(clippy::unwrap_used)]

mod budget;
mod faulty;
mod model;
mod oram;
mod trace;
