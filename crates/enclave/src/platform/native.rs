//! A stand-in for the processor. Its keys are public.

use oubliette_device::remote::{Region, SIMULATED_CPUSVN, Window};
use sgx_isa::{Attributes, AttributesFlags, Keyrequest, Report, Targetinfo};

pub fn heap_bytes() -> usize {
    super::HEAP_BYTES
}

pub fn report(_target: &Targetinfo, data: &[u8; 64]) -> Report {
    let flags = AttributesFlags::INIT | AttributesFlags::MODE64BIT;
    let attributes = Attributes { flags, xfrm: 0b111 };
    Report { cpusvn: SIMULATED_CPUSVN, attributes, reportdata: *data, ..Report::default() }
}

pub fn key(request: &Keyrequest) -> Option<[u8; 16]> {
    request.keyid.first_chunk().copied()
}

/// Outside an enclave, the host's addresses belong to another process.
pub fn admit(_region: Region) -> Option<Box<dyn Window>> {
    None
}
