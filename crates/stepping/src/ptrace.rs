//! The system calls that control another process.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{Error, Result};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{mem, ptr};

use crate::program::Role;

pub type Registers = libc::user_regs_struct;

/// A thread of a process that this thread traces.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Thread(pub i32);

pub enum Stop {
    Ended,
    /// At either end of a system call.
    Call,
    /// It has started another thread.
    Cloned,
    Signal(i32),
}

fn checked(result: impl Into<i64>) -> Result<()> {
    if result.into() < 0 { Err(Error::last_os_error()) } else { Ok(()) }
}

/// Starts `command` at fixed addresses, and stops it before its first instruction. Gives its memory.
///
/// It shares one core with the caller, so that it shares out no work, and stops are quick.
pub fn start(command: &mut Command, core: usize) -> Result<(Thread, File)> {
    // SAFETY: each set is plain bytes of the size that is given. Between fork and exec the child
    // makes only system calls.
    unsafe {
        let (mut cores, size): (libc::cpu_set_t, _) = (mem::zeroed(), size_of::<libc::cpu_set_t>());
        checked(libc::sched_getaffinity(0, size, &raw mut cores))?;
        let allowed = Vec::from_iter((0..8 * size).filter(|core| libc::CPU_ISSET(*core, &cores)));
        libc::CPU_ZERO(&mut cores);
        libc::CPU_SET(allowed[core % allowed.len()], &mut cores);
        checked(libc::sched_setaffinity(0, size, &raw const cores))?;
        command.pre_exec(|| {
            checked(libc::personality(libc::ADDR_NO_RANDOMIZE as _))?;
            checked(libc::ptrace(libc::PTRACE_TRACEME, 0, 0, 0))
        });
    }
    let main = Thread(command.spawn()?.id() as i32);
    main.wait()?;
    let options = libc::PTRACE_O_TRACECLONE | libc::PTRACE_O_TRACESYSGOOD | libc::PTRACE_O_EXITKILL;
    main.request(libc::PTRACE_SETOPTIONS, options as usize)?;
    Ok((main, File::options().read(true).write(true).open(format!("/proc/{}/mem", main.0))?))
}

/// The next thread to stop.
pub fn wait_for_any() -> Result<(Thread, Stop)> {
    wait(-1)
}

fn wait(id: i32) -> Result<(Thread, Stop)> {
    let mut status = 0;
    // SAFETY: it writes only the status.
    let id = unsafe { libc::waitpid(id, &raw mut status, libc::__WALL | libc::__WNOTHREAD) };
    checked(id)?;
    let stop = match libc::WSTOPSIG(status) {
        _ if !libc::WIFSTOPPED(status) => Stop::Ended,
        _ if status >> 16 == libc::PTRACE_EVENT_CLONE => Stop::Cloned,
        signal if signal == libc::SIGTRAP | 0x80 => Stop::Call,
        signal => Stop::Signal(signal),
    };
    Ok((Thread(id), stop))
}

impl Thread {
    pub fn wait(self) -> Result<Stop> {
        Ok(wait(self.0)?.1)
    }

    /// Lets it run, with a signal unless that is zero.
    pub fn resume(self, signal: i32) -> Result<()> {
        self.request(libc::PTRACE_CONT, signal as usize)
    }

    pub fn resume_until_call(self, signal: i32) -> Result<()> {
        self.request(libc::PTRACE_SYSCALL, signal as usize)
    }

    pub fn kill(self) {
        // SAFETY: it uses no memory.
        unsafe { libc::kill(self.0, libc::SIGKILL) };
    }

    pub fn registers(self) -> Result<Registers> {
        // SAFETY: the registers are plain numbers, and the call fills just that structure.
        unsafe {
            let mut registers: Registers = mem::zeroed();
            checked(libc::ptrace(libc::PTRACE_GETREGS, self.0, 0, &raw mut registers))?;
            Ok(registers)
        }
    }

    pub fn set_registers(self, registers: &Registers) -> Result<()> {
        // SAFETY: the call only reads that structure.
        checked(unsafe { libc::ptrace(libc::PTRACE_SETREGS, self.0, 0, ptr::from_ref(registers)) })
    }

    fn request(self, request: u32, number: usize) -> Result<()> {
        // SAFETY: these requests take a number, and use no memory of this process.
        checked(unsafe { libc::ptrace(request, self.0, 0, number) })
    }
}

/// The C library's functions that have roles, by their offsets. Its copiers depend on the processor.
pub fn library_roles() -> [(u64, Role); 6] {
    let functions = [
        (libc::memcpy as *const (), Role::Copy),
        (libc::memmove as _, Role::Copy),
        (libc::memset as _, Role::Fill),
        (libc::malloc as _, Role::Allocate(0)),
        // The library itself asks for one item at a time.
        (libc::calloc as _, Role::Allocate(1)),
        (libc::free as _, Role::Runtime),
    ];
    functions.map(|(function, role)| {
        // SAFETY: the answer is plain pointers, which are not followed.
        let library = unsafe {
            let mut found: libc::Dl_info = mem::zeroed();
            assert_ne!(libc::dladdr(function.cast(), &raw mut found), 0);
            found.dli_fbase
        };
        ((function.addr() - library.addr()) as u64, role)
    })
}
