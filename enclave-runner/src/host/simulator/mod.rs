//! Runs an unchanged image in plain memory, with the enclave instructions emulated.
//!
//! It protects nothing: the host can read the enclave, forge its reports and derive its keys.

#![allow(unsafe_code)]

mod instructions;
mod traps;

use std::ffi::c_void;
use std::sync::OnceLock;
use std::{io, ptr};

use anyhow::{Result, ensure};
use oubliette_device::remote::SIMULATED_CPUSVN;
use sgx_isa::{Attributes, AttributesFlags, Miscselect, PageType, Report, SecinfoFlags, Sigstruct};
use sgxs::loader::{Load, Mapping, MappingInfo, Tcs};
use sgxs::sgxs::{Meas, PageReader, SgxsRead, SgxsWrite};
use sha2::{Digest, Sha256};

use super::{sharing, signing};

const PAGE: usize = 4096;

/// The process's one enclave, which signal handlers must be able to find.
static ENCLAVE: OnceLock<Enclave> = OnceLock::new();

struct Enclave {
    range: Range,
    /// What each of its reports says, but for the caller's data.
    identity: Report,
}

/// The enclave's addresses, which are aligned to their size and never given back.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    base: usize,
    size: usize,
}

/// The address of a thread control structure.
#[derive(Debug)]
pub struct Thread(usize);

pub struct Simulator;

impl Load for Simulator {
    type MappingInfo = Range;
    type Tcs = Thread;

    fn load<R: SgxsRead>(
        &mut self,
        reader: &mut R,
        signed: &Sigstruct,
        attributes: Attributes,
        miscselect: Miscselect,
    ) -> Result<Mapping<Self>> {
        let supported = is_x86_feature_detected!("aes") && is_x86_feature_detected!("avx2");
        ensure!(supported, "this processor lacks AES-NI or AVX2");
        let mut measuring = Measuring { reader, hash: Sha256::new() };
        let (range, threads) = add_pages(&mut measuring)?;
        let mrenclave = measuring.hash.finalize().into();
        check_signature(signed, mrenclave, attributes)?;
        let identity = Report {
            cpusvn: SIMULATED_CPUSVN,
            attributes: Attributes {
                flags: attributes.flags | AttributesFlags::INIT,
                ..attributes
            },
            miscselect,
            mrenclave,
            mrsigner: Sha256::digest(signed.modulus).into(),
            isvprodid: signed.isvprodid,
            isvsvn: signed.isvsvn,
            ..Report::default()
        };
        ensure!(ENCLAVE.set(Enclave { range, identity }).is_ok(), "an enclave is loaded already");
        traps::install()?;
        Ok(Mapping { info: range, tcss: threads })
    }
}

/// The checks that the processor makes before it starts an enclave.
fn check_signature(signed: &Sigstruct, mrenclave: [u8; 32], launch: Attributes) -> Result<()> {
    ensure!(signing::is_valid(signed), "the signature is not valid");
    ensure!(signed.enclavehash == mrenclave, "the signature is of another image");
    let [flags_mask, xfrm_mask] = signed.attributemask;
    let flags = (signed.attributes.flags ^ launch.flags).bits() & flags_mask;
    ensure!(flags == 0, "the signature does not allow this choice of --debug");
    let xfrm = (signed.attributes.xfrm ^ launch.xfrm) & xfrm_mask;
    ensure!(xfrm == 0, "the signature does not allow AVX: sign with --xfrm 7/0");
    Ok(())
}

fn add_pages(reader: &mut impl SgxsRead) -> Result<(Range, Vec<Thread>)> {
    let (header, mut pages) = PageReader::new(reader)?;
    let size = header.ecreate.size as usize;
    ensure!(header.sized && size.is_power_of_two() && size <= 1 << 40, "its size is not valid");
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    let room = sharing::map(2 * size, libc::PROT_READ | libc::PROT_WRITE, flags, -1)?;
    let range = Range { base: (room.address as usize).next_multiple_of(size), size };

    let (mut threads, mut runs) = (Vec::new(), Vec::<(usize, usize, i32)>::new());
    while let Some((page, _, bytes)) = pages.read_page()? {
        let offset = page.offset as usize;
        ensure!(offset < size && size - offset >= PAGE, "a page lies outside the enclave");
        // Leaving the heap's zeros untouched keeps them out of memory.
        if bytes != [0; PAGE] {
            // SAFETY: the page lies in the new mapping, which nothing else uses yet.
            unsafe { range.pointer(offset).cast::<[u8; PAGE]>().write(bytes) };
        }
        let mut protection = protection(page.secinfo.flags);
        if page.secinfo.flags.page_type() == PageType::Tcs as u8 {
            threads.push(Thread(range.base + offset));
            protection = libc::PROT_READ;
        }
        match runs.last_mut() {
            Some((start, len, last)) if *start + *len == offset && *last == protection => {
                *len += PAGE;
            }
            _ => runs.push((offset, PAGE, protection)),
        }
    }
    ensure!(!threads.is_empty(), "it has no thread");
    for (offset, len, protection) in [(0, size, libc::PROT_NONE)].into_iter().chain(runs) {
        // SAFETY: as above.
        if unsafe { libc::mprotect(range.pointer(offset), len, protection) } != 0 {
            return Err(io::Error::last_os_error().into());
        }
    }
    Ok((range, threads))
}

fn protection(flags: SecinfoFlags) -> i32 {
    let bit = |flag, bit| if flags.contains(flag) { bit } else { 0 };
    bit(SecinfoFlags::R, libc::PROT_READ)
        | bit(SecinfoFlags::W, libc::PROT_WRITE)
        | bit(SecinfoFlags::X, libc::PROT_EXEC)
}

/// Computes MRENCLAVE as an image is read.
struct Measuring<'a, R> {
    reader: &'a mut R,
    hash: Sha256,
}

impl<R: SgxsRead> SgxsRead for Measuring<'_, R> {
    fn read_meas(&mut self) -> Result<Option<Meas>> {
        let step = self.reader.read_meas()?;
        if let Some(step @ (Meas::ECreate(_) | Meas::EAdd(_) | Meas::EExtend { .. })) = &step {
            let mut bytes = Vec::new();
            bytes.write_meas(step)?;
            self.hash.update(bytes);
        }
        Ok(step)
    }
}

impl Range {
    fn pointer(self, offset: usize) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.base + offset)
    }

    fn contains(self, address: usize) -> bool {
        address.wrapping_sub(self.base) < self.size
    }
}

impl MappingInfo for Range {
    fn address(&self) -> *mut c_void {
        self.pointer(0)
    }

    fn size(&self) -> usize {
        self.size
    }
}

impl Tcs for Thread {
    fn address(&self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.0)
    }
}
