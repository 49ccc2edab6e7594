//! Steps through a program's machine code, and notes what a host could see of each instruction:
//! its address, the addresses that it uses, the mask of a masked move and the operands of a division.
//!
//! The program is the unchanged native server, or the unchanged image in the simulator. A trap at
//! every instruction would take hours, so the steps are displaced, as a debugger's may be: each
//! instruction runs from a copy, between others that take the notes.
//!
//! Two runs must draw the same random numbers and read the same time, so both are supplied here.

#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]

mod compare;
mod displace;
mod program;
mod ptrace;
mod trace;
mod tracer;

pub use compare::{Comparison, Difference, Sight};
pub use program::Program;
pub use trace::Pager;
pub use tracer::{Stepped, Trace};
