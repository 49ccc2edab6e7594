//! Turns notes into events, in which an address is named by what it lies in.
//!
//! Where the heap has room, and which stack a thread gets, depend on the timing of threads and on
//! the ORAMs' random paths. So an address is an allocation and an offset, or a depth in the stack.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::displace::{ARGUMENTS, HEADER, Note, Run};
use crate::program::Role;

/// More than a stack holds, and more than lies above its first frame.
const STACK_BYTES: u64 = 1 << 20;
const ABOVE_STACK: u64 = 16 << 10;
const CACHE_LINE: u64 = 64;

/// Whether the pager is stepped through too.
#[derive(Clone, Copy, PartialEq)]
pub enum Pager {
    /// It is, cipher and all. No ORAM may have shown a path that depends on the secret.
    Compared,
    /// It is left out, since it follows the ORAMs' random paths. So are the addresses within the
    /// pages that it lends, though not the instructions that use them.
    LeftOut,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Seen {
    /// The start of a run of so many instructions.
    Run(u32),
    Operand(u64),
    Allocation {
        id: u32,
        size: u64,
    },
    /// A `Buffer` starts at the first whole cache line of its allocation, which is `gap` bytes in.
    Heap {
        id: u32,
        gap: u8,
        offset: u64,
    },
    Stack(i64),
    /// Code, or data that the program was loaded with.
    Fixed(u64),
    /// In a page that the pager has lent.
    Path,
    /// Outside the enclave.
    Host,
}

#[derive(Clone, Copy)]
pub struct Event {
    /// The instruction's offset in the program.
    pub at: u64,
    pub seen: Seen,
}

#[derive(Clone, Copy)]
struct Allocation {
    size: u64,
    /// None for one of the pager's, if that is left out.
    id: Option<u32>,
}

/// What the threads of a process share.
pub struct Process {
    pub pager: Pager,
    /// Where the program lies.
    pub base: u64,
    pub enclave: Option<Range<u64>>,
    /// Whether events are kept. Allocations are followed anyway.
    pub is_recording: bool,
    heap: BTreeMap<u64, Allocation>,
    allocations: u32,
}

/// A call of a function with a role, which has yet to return.
struct Frame {
    role: Role,
    stack: u64,
    at: u64,
    arguments: [u64; ARGUMENTS.len()],
}

#[derive(Default)]
pub struct Thread {
    pub events: Vec<Event>,
    /// Whether it has ended, or waits for a client.
    pub is_idle: bool,
    stack_top: Option<u64>,
    frames: Vec<Frame>,
}

impl Process {
    pub fn new(pager: Pager) -> Self {
        Self {
            pager,
            base: 0,
            enclave: None,
            is_recording: false,
            heap: BTreeMap::new(),
            allocations: 0,
        }
    }

    fn is_outside(&self, address: u64) -> bool {
        self.enclave.as_ref().is_some_and(|range| !range.contains(&address))
    }
}

impl Thread {
    /// Takes in the notes of all the runs that are whole in `log`, and tells how many notes those are.
    pub fn follow(&mut self, process: &mut Process, runs: &[Run], log: &[u64]) -> usize {
        let mut rest = log;
        while let [number, stack, result, ..] = *rest {
            let run = &runs[number as usize];
            let head = HEADER + if run.role.is_some() { ARGUMENTS.len() } else { 0 };
            let Some(notes) = rest.split_off(..head + run.notes.len()) else { break };
            let at = run.start.wrapping_sub(process.base);
            if !process.is_outside(stack) {
                self.stack_top.get_or_insert(stack);
                while let Some(frame) = self.frames.pop_if(|frame| frame.stack < stack) {
                    self.leave(process, &frame, result);
                }
            }
            if let (Some(role), Ok(arguments)) = (run.role, notes[HEADER..head].try_into()) {
                self.enter(process, Frame { role, stack, at, arguments });
            }
            if !self.is_watched(process) {
                continue;
            }
            self.events.push(Event { at, seen: Seen::Run(run.instructions) });
            self.push_address(process, at, stack);
            for ((note, ip), value) in run.notes.iter().zip(&notes[head..]) {
                let at = ip.wrapping_sub(process.base);
                match note {
                    Note::Address => self.push_address(process, at, *value),
                    Note::Operand(bits) => {
                        self.events.push(Event { at, seen: Seen::Operand(value & bits) })
                    }
                }
            }
        }
        log.len() - rest.len()
    }

    fn innermost(&self) -> Option<Role> {
        self.frames.last().map(|frame| frame.role)
    }

    fn is_watched(&self, process: &Process) -> bool {
        process.is_recording && matches!(self.innermost(), None | Some(Role::Borrower))
    }

    fn enter(&mut self, process: &mut Process, frame: Frame) {
        let is_ordinary = match frame.role {
            Role::Pages | Role::Borrower => process.pager == Pager::Compared,
            role => role == Role::Clock,
        };
        // One allocator may call another, and a copier may jump back to its own start.
        if is_ordinary || !matches!(self.innermost(), None | Some(Role::Pages | Role::Borrower)) {
            return;
        }
        let (at, [first, second, third, _]) = (frame.at, frame.arguments);
        if self.is_watched(process) {
            let (addresses, len): (&[u64], _) = match frame.role {
                Role::Copy => (&[first, second], third),
                Role::Fill => (&[first], third),
                Role::Free | Role::Reallocate => (&[first], second),
                _ => (&[], 0),
            };
            self.events.push(Event { at, seen: Seen::Operand(len) });
            addresses.iter().filter(|_| len > 0).for_each(|it| self.push_address(process, at, *it));
        }
        if matches!(frame.role, Role::Free | Role::Reallocate) {
            process.heap.remove(&first);
        }
        self.frames.push(frame);
    }

    fn leave(&mut self, process: &mut Process, frame: &Frame, result: u64) {
        let size = match frame.role {
            Role::Allocate(size) => frame.arguments[size],
            Role::Reallocate => frame.arguments[3],
            _ => return,
        };
        process.allocations += 1;
        let id = Some(process.allocations).filter(|_| self.innermost() != Some(Role::Pages));
        // The program's own crate may have freed these without a call.
        process.heap.extract_if(result..result + size, |_, _| true).for_each(drop);
        process.heap.insert(result, Allocation { size, id });
        if let Some(id) = id.filter(|_| self.is_watched(process)) {
            self.events.push(Event { at: frame.at, seen: Seen::Allocation { id, size } });
        }
    }

    fn push_address(&mut self, process: &Process, at: u64, address: u64) {
        let top = self.stack_top.unwrap_or_default();
        let allocation = || {
            let (start, allocation) = process.heap.range(..=address).next_back()?;
            (address - start < allocation.size).then_some((*start, allocation.id))
        };
        let is_in_stack = (top.saturating_sub(STACK_BYTES)..top + ABOVE_STACK).contains(&address);
        let seen = match allocation() {
            Some((_, None)) => Seen::Path,
            Some((start, Some(id))) => Seen::Heap {
                id,
                gap: (start.wrapping_neg() % CACHE_LINE) as u8,
                offset: address - start,
            },
            // A small number is an offset from a segment of the thread's own.
            None if address < 4096 => Seen::Fixed(address),
            None if is_in_stack => Seen::Stack(address.wrapping_sub(top) as i64),
            None if process.is_outside(address) => Seen::Host,
            None => Seen::Fixed(address.wrapping_sub(process.base)),
        };
        self.events.push(Event { at, seen });
    }
}
