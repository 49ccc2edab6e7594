//! Stands in for buckets in a build without them.

use std::path::Path;

use oubliette_device::Device;
use oubliette_protocol::{Failure, Result};

use crate::Options;

fn refuse<T>() -> Result<T> {
    Err(Failure::unsupported("a store in a bucket").with_help("build with the feature `s3`"))
}

pub(super) fn name(_: &Path) -> Result<String> {
    refuse()
}

pub(super) fn open(_: &Path, _: &Options) -> Result<(Box<dyn Device>, u64)> {
    refuse()
}

pub(super) fn delete(_: &Path, _: &str, _: &Options) -> Result<()> {
    refuse()
}
