//! The processor, from inside an enclave.

#![allow(unsafe_code)]

use oubliette_device::remote::{Region, Window};
use sgx_isa::{Keyrequest, Report, Targetinfo};

use super::window::HostWindow;

#[cfg(not(all(target_feature = "aes", target_feature = "avx2")))]
compile_error!("RUSTFLAGS hides the target features: build with enclave-runner/build-enclave.sh");

unsafe extern "C" {
    /// The size of the enclave's range, which is measured with the image.
    safe static ENCLAVE_SIZE: u64;
    /// That of its heap, which is measured too.
    safe static HEAP_SIZE: usize;
}

pub fn heap_bytes() -> usize {
    HEAP_SIZE
}

pub fn report(target: &Targetinfo, data: &[u8; 64]) -> Report {
    Report::for_target(target, data)
}

pub fn key(request: &Keyrequest) -> Option<[u8; 16]> {
    request.egetkey().ok()
}

pub fn admit(region: Region) -> Option<Box<dyn Window>> {
    // The processor insists that the range is a power of two, aligned to its size.
    let address = (&raw const ENCLAVE_SIZE).addr() as u64 & !(ENCLAVE_SIZE - 1);
    // SAFETY: all that Rust owns here lies in the enclave's range. If the host has not mapped the
    // region, the enclave faults, and the host can stop it anyway.
    let window = unsafe { HostWindow::outside(Region { address, len: ENCLAVE_SIZE }, region) }?;
    Some(Box::new(window))
}
