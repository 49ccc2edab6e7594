//! The only code that touches the host's memory.
//!
//! Each access is a whole aligned word, since narrower ones can leak stale data from the processor's
//! buffers (INTEL-SA-00615, INTEL-SA-00657). No reference to that memory is ever made.

#![allow(unsafe_code)]

use std::arch::asm;

use oubliette_device::remote::{Region, Window};

const WORD: usize = 8;

/// A region that is aligned to words, and lies wholly outside the enclave.
pub struct HostWindow(Region);

impl HostWindow {
    /// Admits `region` if it is aligned and shares no byte with `enclave`.
    ///
    /// # Safety
    /// Nothing that Rust holds a reference to may lie outside `enclave` and inside `region`.
    pub unsafe fn outside(enclave: Region, region: Region) -> Option<Self> {
        let end = region.address.checked_add(region.len)?;
        let past = region.address.checked_sub(enclave.address).is_some_and(|by| by >= enclave.len);
        let aligned = (region.address | region.len).is_multiple_of(WORD as u64);
        if !(aligned && (end <= enclave.address || past)) {
            return None;
        }
        // SAFETY: a fence changes nothing. It keeps a refused region from being used speculatively.
        unsafe { asm!("lfence", options(nostack, preserves_flags)) };
        Some(Self(region))
    }

    /// The address of a range that lies inside. So does each word that it touches.
    fn locate(&self, offset: u64, len: usize) -> Option<u64> {
        (offset.checked_add(len as u64)? <= self.0.len).then(|| self.0.address + offset)
    }
}

impl Window for HostWindow {
    fn read(&self, offset: u64, into: &mut [u8]) -> Option<()> {
        let address = self.locate(offset, into.len())?;
        let before = address.next_multiple_of(WORD as u64) - address;
        let (head, rest) = into.split_at_mut(into.len().min(before as usize));
        let (body, tail) = rest.as_chunks_mut::<WORD>();
        let body_at = address + before;
        // SAFETY: the words lie in the window, and `body` has room for them.
        unsafe { copy_words(body_at, exposed(body), body.len()) };
        for (at, part) in [(address, head), (body_at + size_of_val(body) as u64, tail)] {
            if !part.is_empty() {
                let (skip, mut word) = (at % WORD as u64, [0; WORD]);
                // SAFETY: this word holds a byte of the range, so it lies in the window.
                unsafe { copy_words(at - skip, exposed(&mut word), 1) };
                part.copy_from_slice(&word[skip as usize..][..part.len()]);
            }
        }
        Some(())
    }

    fn write(&mut self, offset: u64, from: &[u8]) -> Option<()> {
        let address =
            self.locate(offset, from.len()).filter(|at| at.is_multiple_of(WORD as u64))?;
        let (body, tail) = from.as_chunks::<WORD>();
        // SAFETY: the words lie in the window, and `body` holds as many.
        unsafe { copy_words(body.as_ptr().expose_provenance() as u64, address, body.len()) };
        if !tail.is_empty() {
            let mut word = [0; WORD];
            word[..tail.len()].copy_from_slice(tail);
            // SAFETY: this word holds a byte of the range, so it lies in the window.
            unsafe { copy_words(exposed(&mut word), address + size_of_val(body) as u64, 1) };
        }
        Some(())
    }
}

fn exposed<T>(slice: &mut [T]) -> u64 {
    slice.as_mut_ptr().expose_provenance() as u64
}

/// In assembly, so that the compiler can neither narrow an access nor read the host's bytes twice.
///
/// # Safety
/// `from` must be readable and `to` writable for `count` words, and they must not overlap.
unsafe fn copy_words(from: u64, to: u64, count: usize) {
    // SAFETY: the caller vouches for both ranges, and the direction flag is clear in Rust code.
    unsafe {
        asm!("rep movsq", inout("rsi") from => _, inout("rdi") to => _, inout("rcx") count => _,
            options(nostack, preserves_flags));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ENCLAVE: Region = Region { address: 0x1000, len: 0x1000 };

    fn admit(address: u64, len: u64) -> Option<HostWindow> {
        // SAFETY: only windows over the tests' own buffers are used, while those are not borrowed.
        unsafe { HostWindow::outside(ENCLAVE, Region { address, len }) }
    }

    #[test]
    fn only_aligned_regions_outside_the_enclave_are_admitted() {
        assert!(admit(0x800, 0x800).is_some() && admit(0x2000, 8).is_some());
        let overlapping = [(0x800, 0x808), (0x1000, 8), (0x1ff8, 16), (0, 0x3000)];
        let malformed = [(0x2000, !7), (0x2004, 8), (0x2000, 12)];
        for (address, len) in overlapping.into_iter().chain(malformed) {
            assert!(admit(address, len).is_none(), "{address:#x}, {len:#x}");
        }
    }

    #[test]
    fn copies_move_the_range_and_stay_inside() {
        let bytes: Vec<u8> = (1..=32).collect();
        let mut host = [!0_u64; 5];
        let mut window = admit(exposed(&mut host), 32).unwrap();
        window.write(0, &bytes).unwrap();
        for start in 0..=32 {
            for end in start..=32 {
                let mut read = vec![0; end - start];
                window.read(start as u64, &mut read).unwrap();
                assert_eq!(read, bytes[start..end]);
            }
        }
        assert_eq!(window.read(25, &mut [0; 8]), None);
        assert_eq!(window.read(u64::MAX, &mut [0; 8]), None);
        assert_eq!(window.write(24, &[0; 9]), None);
        assert_eq!(window.write(4, &[0; 8]), None);
        window.write(24, &[7]).unwrap();
        assert_eq!(host[3..], [7, !0]);
    }
}
