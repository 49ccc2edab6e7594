//! Catches the faults of a simulated enclave.

use std::cell::Cell;
use std::ffi::c_void;
use std::{io, mem, ptr};

use super::instructions::{self, ENCLU};
use super::{ENCLAVE, Enclave};
use crate::host::entry;

const SIGNAL_STACK: usize = 128 << 10;

pub fn install() -> io::Result<()> {
    // ENCLU outside an enclave is an illegal instruction, or, with SGX on, a protection fault.
    for signal in [libc::SIGILL, libc::SIGSEGV, libc::SIGBUS] {
        // SAFETY: all zeros is a valid action, and the handler has the type that SA_SIGINFO names.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = handle as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            if libc::sigaction(signal, &action, ptr::null_mut()) != 0 {
                return Err(io::Error::last_os_error());
            }
        }
    }
    // SAFETY: `enter` is written to that convention.
    unsafe { entry::use_function(instructions::enter) };
    Ok(())
}

/// Gives the calling thread a stack for signals, since the enclave's own may be full.
pub fn prepare_thread() {
    thread_local!(static READY: Cell<bool> = const { Cell::new(false) });
    if !READY.replace(true) {
        let ss_sp = vec![0_u8; SIGNAL_STACK].leak().as_mut_ptr().cast();
        let stack = libc::stack_t { ss_sp, ss_flags: 0, ss_size: SIGNAL_STACK };
        // SAFETY: the memory is leaked, so it outlives the thread.
        unsafe { libc::sigaltstack(&stack, ptr::null_mut()) };
    }
}

extern "C" fn handle(signal: i32, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the interrupted thread's context, for this call alone.
    let registers = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs };
    let at = registers[libc::REG_RIP as usize] as usize;
    let Some(enclave) = ENCLAVE.get().filter(|enclave| enclave.range.contains(at)) else {
        // SAFETY: the fault is the runner's own, and gets the usual treatment after this returns.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
        return;
    };
    // SAFETY: an image that breaks the processor's rules is a program that the user chose to run.
    if is_enclu(enclave, at) && unsafe { instructions::emulate(enclave, registers) }.is_some() {
        return;
    }
    let message = match signal {
        libc::SIGBUS => {
            "error: cannot read the store: its disk failed, or its file was cut short\n"
        }
        libc::SIGSEGV => "error: the enclave faulted, most likely on overflowing a stack\n",
        _ => "error: the enclave ran an illegal instruction\n",
    };
    // SAFETY: the pointer and length are a string's, and a signal handler may make both calls.
    unsafe {
        libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
        libc::_exit(1);
    }
}

fn is_enclu(enclave: &Enclave, at: usize) -> bool {
    let code = enclave.range.pointer(at - enclave.range.base).cast::<u8>();
    // SAFETY: a byte is read only while those before it begin a longer instruction, so the
    // processor has just fetched it.
    ENCLU.iter().enumerate().all(|(index, &byte)| unsafe { *code.add(index) } == byte)
}
