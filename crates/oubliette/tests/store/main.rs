//! The library's promises about pins, crashes and what is made public.

#![allow(clippy::unwrap_used)]

mod declassified;
mod freshness;
mod writing;
