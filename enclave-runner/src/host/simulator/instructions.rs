//! The leaves of ENCLU. Entering is a plain call; the others arrive as faults.

use std::arch::naked_asm;
use std::ptr;

use libc::{REG_EFL, REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RIP};
use sgx_isa::{Enclu, Keypolicy, Keyrequest, Report, Tcs};
use sha2::{Digest, Sha256};

use super::{ENCLAVE, Enclave, traps};

pub const ENCLU: [u8; 3] = [0x0f, 0x01, 0xd7];

const ARCH_SET_GS: usize = 0x1001;
const ZERO_FLAG: i64 = 1 << 6;

/// EENTER, called as the kernel's `__vdso_sgx_enter_enclave` is. The enclave's arguments are in
/// rdi, rsi, rdx and r8 to r10. The stack holds the address of a record whose first word is the
/// thread control structure, and whose next 32 bits get the leaf by which the enclave left.
#[unsafe(naked)]
pub unsafe extern "C" fn enter() {
    naked_asm!(
        "push rbp; mov rbp, rsp; push rbx",
        "mov rbx, [rbp + 16]; mov rbx, [rbx]",
        "push rdi; push rsi; push rdx; push r8; push r9; push r10; sub rsp, 8",
        "mov rdi, rbx; call {prepare}; mov r11, rax",
        "add rsp, 8; pop r10; pop r9; pop r8; pop rdx; pop rsi; pop rdi",
        // The enclave finds its thread in rbx and its way back in rcx, and restores rbp and rsp.
        "xor eax, eax; lea rcx, [rip + 2f]; jmp r11",
        "2: mov rbx, [rbp + 16]; mov [rbx + 8], eax",
        "xor eax, eax; pop rbx; pop rbp; ret",
        prepare = sym prepare,
    )
}

/// Readies the calling thread to run as `thread`, and gives the address to jump to.
extern "C" fn prepare(thread: &Tcs) -> usize {
    let base = ENCLAVE.wait().range.base;
    traps::prepare_thread();
    // SAFETY: nothing outside the enclave uses GS, so it need not be put back either. The enclave
    // does not use FS.
    unsafe { libc::syscall(libc::SYS_arch_prctl, ARCH_SET_GS, base + thread.ogsbasgx as usize) };
    base + thread.oentry as usize
}

/// Does the work of the ENCLU at which `registers` stopped, unless its leaf is unknown.
///
/// # Safety
/// The operands must be as the processor requires.
pub unsafe fn emulate(enclave: &Enclave, registers: &mut [i64; 23]) -> Option<()> {
    let [rax, rbx, rcx, rdx, rip] =
        [REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RIP].map(|name| registers[name as usize]);
    let mut next = rip + ENCLU.len() as i64;
    match Enclu::try_from(rax as u32).ok()? {
        Enclu::EExit => next = rbx,
        // SAFETY: rcx points to 64 bytes of data, and rdx to room for a report.
        Enclu::EReport => unsafe {
            let report = Report { reportdata: *operand(rcx), ..enclave.identity.clone() };
            ptr::copy(report.as_ref().as_ptr(), operand(rdx), Report::UNPADDED_SIZE);
        },
        Enclu::EGetkey => {
            // SAFETY: rbx points to a request, and rcx to room for a key.
            unsafe { *operand(rcx) = key(&enclave.identity, &*operand(rbx)) };
            registers[REG_RAX as usize] = 0;
            registers[REG_EFL as usize] &= !ZERO_FLAG;
        }
        _ => return None,
    }
    registers[REG_RIP as usize] = next;
    Some(())
}

/// A key that depends on what the processor's does, but on no secret.
fn key(identity: &Report, request: &Keyrequest) -> [u8; 16] {
    // No request can leave out whether this is a debug enclave.
    let flags = identity.attributes.flags.bits() & (request.attributemask[0] | 0b11);
    let mut hash = Sha256::new().chain_update(request).chain_update(flags.to_le_bytes());
    hash.update((identity.attributes.xfrm & request.attributemask[1]).to_le_bytes());
    hash.update((identity.miscselect.bits() & request.miscmask).to_le_bytes());
    hash.update(identity.isvprodid.to_le_bytes());
    if request.keypolicy.contains(Keypolicy::MRENCLAVE) {
        hash.update(identity.mrenclave);
    }
    if request.keypolicy.contains(Keypolicy::MRSIGNER) {
        hash.update(identity.mrsigner);
    }
    let digest = hash.finalize();
    std::array::from_fn(|index| digest[index])
}

fn operand<T>(register: i64) -> *mut T {
    ptr::with_exposed_provenance_mut(register as usize)
}
