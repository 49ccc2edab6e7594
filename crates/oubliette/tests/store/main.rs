//! The library's promises about pins, crashes and what is made public.

#![allow(clippy::unwrap_used)]

mod api;
mod declassified;
mod documents;
mod freshness;
mod home;
mod rows;
mod statements;
mod upkeep;
mod volume;
#[cfg(target_os = "linux")]
mod wiping;
mod writing;
