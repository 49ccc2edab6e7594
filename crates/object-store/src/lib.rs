//! A [`Device`](oubliette_device::Device) in an object store. Internal: no stability is promised.
//!
//! Written bytes are gathered into immutable *packs*. A sync creates the next numbered *manifest*,
//! which says where each range of the device lies. Only one writer can create it, so whoever takes
//! a number out of turn *fences* the former writer. `docs/storage-format.md` has the format.
//!
//! # Leakage
//! This is the host's code. It sees what any device sees, and the object store sees less.

mod bucket;
mod cache;
mod extents;
mod journal;
mod layout;
mod objects;
mod pack;
mod s3;
mod signing;
mod transfers;

pub use bucket::Bucket;
pub use objects::{Objects, Put};
pub use s3::{Location, Settings};
