//! The command, driven as a user drives it.

#![allow(clippy::unwrap_used)]

mod documents;
mod everyday;
mod files;
mod fixture;
mod help;
#[cfg(unix)]
mod kills;
#[cfg(target_os = "linux")]
mod limits;
mod mistakes;
#[cfg(target_os = "linux")]
mod operating;
mod pace;
mod passwords;
mod proxy;
mod scripts;
mod secrecy;
mod tampering;
mod upkeep;
mod volume;
