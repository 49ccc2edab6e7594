//! Fortanix's runner enters an enclave by calling the kernel's `__vdso_sgx_enter_enclave`. That name
//! is defined here, which wins at link time, and leads on to the kernel or to the simulator.

#![allow(unsafe_code)]

use std::arch::naked_asm;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use anyhow::{Result, ensure};

static ENTER: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());

#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn __vdso_sgx_enter_enclave() {
    naked_asm!("jmp qword ptr [rip + {}]", sym ENTER)
}

/// Sends each entry to the kernel's function.
pub fn use_kernel() -> Result<()> {
    let function = in_vdso(c"__vdso_sgx_enter_enclave");
    ensure!(
        !function.is_null(),
        "this kernel cannot enter enclaves: that takes Linux 5.11 with SGX"
    );
    ENTER.store(function, Ordering::Release);
    Ok(())
}

/// Sends each entry to `function`.
///
/// # Safety
/// It must have the calling convention of the kernel's.
pub unsafe fn use_function(function: unsafe extern "C" fn()) {
    ENTER.store(function as *mut c_void, Ordering::Release);
}

/// Looks in the vDSO alone, and so never finds the definition above.
fn in_vdso(name: &std::ffi::CStr) -> *mut c_void {
    // SAFETY: both names are C strings, and RTLD_NOLOAD runs no library's code.
    unsafe {
        let vdso = libc::dlopen(c"linux-vdso.so.1".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if vdso.is_null() { vdso } else { libc::dlsym(vdso, name.as_ptr()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernels_functions_are_found_and_ours_is_not() {
        assert!(!in_vdso(c"__vdso_clock_gettime").is_null());
        assert_ne!(in_vdso(c"__vdso_sgx_enter_enclave"), __vdso_sgx_enter_enclave as *mut c_void);
    }
}
