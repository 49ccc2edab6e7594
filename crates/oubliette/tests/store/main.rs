//! The library's promises about pins, crashes and what is made public.

#![allow(clippy::unwrap_used)]

mod api;
mod declassified;
mod documents;
mod freshness;
mod upkeep;
mod volume;
mod writing;
