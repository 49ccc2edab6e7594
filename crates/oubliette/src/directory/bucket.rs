//! Stores in buckets.

use std::path::Path;

use oubliette_device::{Device, Error};
use oubliette_object_store::{Location, Settings};
use oubliette_protocol::{Failure, Result};

use crate::Options;
use crate::error::{bad_argument, file_failure};

fn location(url: &Path) -> Result<Location> {
    Location::parse(&url.to_string_lossy())
        .map_err(|error| bad_argument(error.to_string()).at(url.display()))
}

fn settings(options: &Options) -> Settings {
    let Options { ref cache, cache_size, instance_credentials, .. } = *options;
    Settings { cache: cache.clone(), cache_size, instance_credentials }
}

fn failure(url: &Path, error: Error) -> Failure {
    match error {
        Error::Damaged(how) => Failure::untrusted(how),
        other => file_failure(url, other),
    }
}

/// One spelling of the URL.
pub(super) fn name(url: &Path) -> Result<String> {
    location(url).map(|location| location.to_string())
}

/// The device, and its size.
pub(super) fn open(url: &Path, options: &Options) -> Result<(Box<dyn Device>, u64)> {
    let mut bucket = location(url)?.open(&settings(options)).map_err(|it| failure(url, it))?;
    let size = bucket.size().map_err(|error| failure(url, error))?;
    Ok((Box::new(bucket), size))
}

pub(super) fn delete(url: &Path, name: &str, options: &Options) -> Result<()> {
    let objects = location(url)?.connect(&settings(options));
    objects.and_then(|objects| objects.delete(vec![name.into()])).map_err(|it| failure(url, it))
}
