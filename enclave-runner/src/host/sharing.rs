#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::ptr;

use anyhow::{Context, Result};
use oubliette_device::remote::{MAX_TRANSFER, Region, Sharing};

/// The most of a store that is mapped. Addresses cost nothing until they are used, and a mapping
/// that passes the file's end never has to move.
const MAX_MAPPED: usize = 1 << 42;

/// The memory that the enclave uses to reach the store. It stays mapped until the process ends,
/// since there is no telling when the enclave has finished with it.
pub struct SharedMemory {
    store: Region,
    staging: Region,
}

impl SharedMemory {
    pub fn new(store: Option<&Path>) -> Result<Self> {
        let file = store.map(File::open).transpose()?;
        // A limit on address space, or the file system, may allow less or nothing. The rest of the
        // store then goes by the stream.
        let sizes = (24..=MAX_MAPPED.ilog2()).rev().step_by(6).map(|bits| 1 << bits);
        let mut mappings = sizes.filter_map(|len| {
            map(len, libc::PROT_READ, libc::MAP_SHARED, file.as_ref()?.as_raw_fd()).ok()
        });
        let store = mappings.next().unwrap_or(Region { address: 0, len: 0 });
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let staging = map(MAX_TRANSFER, libc::PROT_READ | libc::PROT_WRITE, flags, -1);
        Ok(Self { store, staging: staging.context("cannot map memory to share")? })
    }
}

impl Sharing for SharedMemory {
    fn store(&self) -> Region {
        self.store
    }

    fn staging(&self) -> Region {
        self.staging
    }

    fn staged(&self, len: usize) -> Vec<u8> {
        let start = ptr::with_exposed_provenance::<u8>(self.staging.address as usize);
        // SAFETY: the range lies in the staging area, and its one writer is waiting for our reply.
        unsafe { std::slice::from_raw_parts(start, len.min(MAX_TRANSFER)) }.to_vec()
    }
}

/// Maps `len` bytes wherever there is room.
pub fn map(len: usize, protection: i32, flags: i32, descriptor: i32) -> io::Result<Region> {
    assert_eq!(flags & libc::MAP_FIXED, 0);
    // SAFETY: without MAP_FIXED, no memory that is in use is touched.
    match unsafe { libc::mmap(ptr::null_mut(), len, protection, flags, descriptor, 0) } {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        start => Ok(Region { address: start.expose_provenance() as u64, len: len as u64 }),
    }
}
