//! Runs a process, and steps each thread from one call on its host to the next.
//!
//! One thread is stepped at a time. A native thread is taken up where a system call returns. In
//! the simulator only the enclave is stepped, from its entry to its exit.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{Error, Result};
use std::os::unix::fs::FileExt;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::displace::{
    BREAKPOINT, COPIES, CURSOR, END, LOG, RUN_BYTES, Run, START, TABLE, displace,
};
use crate::program::{Program, Role};
use crate::ptrace::{self, Registers, Stop, Thread};
use crate::trace::{self, Event, Pager, Process};

const SYSCALL: [u8; 2] = [0x0f, 0x05];
const ENCLU_LEN: u64 = 3;
const EEXIT: u32 = 4;
/// The enclave's calls that may wait for a client: none, at a thread's end; read; accept; wait.
const IDLE_USERCALLS: [u64; 4] = [0, 1, 7, 11];
const PATIENCE: Duration = Duration::from_secs(120);

/// What each thread of a process did, but for the first, which only accepts connections.
pub struct Trace(pub(crate) Vec<Vec<Event>>);

/// A process that is being stepped. It is killed when this is dropped.
pub struct Stepped {
    main: Thread,
    record: Arc<Mutex<Record>>,
    tracer: JoinHandle<()>,
}

struct Record {
    process: Process,
    /// In the order in which they started.
    threads: Vec<trace::Thread>,
}

impl Stepped {
    /// Starts `command`, which is `program` or the runner with it, on the core of that number.
    pub fn start(mut command: Command, program: Arc<Program>, pager: Pager, core: usize) -> Self {
        let record =
            Arc::new(Mutex::new(Record { process: Process::new(pager), threads: Vec::new() }));
        let ((send, started), shared) = (mpsc::channel(), record.clone());
        let tracer = thread::spawn(move || {
            let (main, memory) = ptrace::start(&mut command, core).expect("a traced process");
            drop(command);
            send.send(main).expect("the caller waits");
            let mut tracer = Tracer::new(main, memory, program, shared);
            let Err(error) = tracer.run();
            // These mean that the process has been killed.
            let is_gone = matches!(error.raw_os_error(), Some(libc::ESRCH | libc::ECHILD));
            main.kill();
            while ptrace::wait_for_any().is_ok() {}
            assert!(is_gone, "stepping failed: {error}");
        });
        Self { main: started.recv().expect("the process starts"), record, tracer }
    }

    /// What the process does for `work`, until all its threads wait for clients again.
    pub fn watch(&self, work: impl FnOnce()) -> Trace {
        self.when_idle().process.is_recording = true;
        work();
        let mut record = self.when_idle();
        record.process.is_recording = false;
        let threads = record.threads.iter_mut().map(|thread| std::mem::take(&mut thread.events));
        Trace(Vec::from_iter(threads).split_off(1))
    }

    fn when_idle(&self) -> MutexGuard<'_, Record> {
        let start = Instant::now();
        loop {
            let record = self.record.lock().expect("stepping goes on");
            if record.threads.iter().all(|thread| thread.is_idle) {
                return record;
            }
            drop(record);
            assert!(
                !self.tracer.is_finished() && start.elapsed() < PATIENCE,
                "it never comes to rest"
            );
            thread::sleep(Duration::from_millis(2));
        }
    }
}

impl Drop for Stepped {
    fn drop(&mut self) {
        if !self.tracer.is_finished() {
            self.main.kill();
        }
    }
}

struct Tracer {
    main: Thread,
    memory: File,
    program: Arc<Program>,
    record: Arc<Mutex<Record>>,
    /// The place in the record of each native thread, or of the thread in each of the enclave's slots.
    numbers: HashMap<u64, usize>,
    runs: Vec<Run>,
    /// By the low half of the original's address: all of that, and the copy's.
    copies: HashMap<u32, (u64, u64)>,
    next_copy: u64,
    exits: HashMap<u64, u64>,
    /// Where the enclave is entered, and the bytes that the breakpoints there replace.
    entries: HashMap<u64, u8>,
    library_roles: HashMap<u64, Role>,
    log: Vec<u64>,
    draws: u8,
}

impl Tracer {
    fn new(main: Thread, memory: File, program: Arc<Program>, record: Arc<Mutex<Record>>) -> Self {
        let (numbers, runs, copies, exits, entries, library_roles, log) = Default::default();
        let (next_copy, draws) = (COPIES, 0);
        Self {
            main,
            memory,
            program,
            record,
            numbers,
            runs,
            copies,
            next_copy,
            exits,
            entries,
            library_roles,
            log,
            draws,
        }
    }

    fn run(&mut self) -> Result<std::convert::Infallible> {
        self.add_memory()?;
        let is_native = self.program.enclave_bytes.is_none();
        if is_native {
            self.record().process.base = self.mapped(|_| true)?.unwrap_or_default();
            self.step_native(self.main, self.main.registers()?)?;
        } else {
            self.main.resume(0)?;
        }
        loop {
            let (thread, stop) = ptrace::wait_for_any()?;
            let signal = match stop {
                Stop::Ended => continue,
                Stop::Signal(signal) => signal,
                Stop::Call | Stop::Cloned => 0,
            };
            let registers = thread.registers()?;
            let has_returned =
                matches!(stop, Stop::Call) && registers.rax as i64 != -i64::from(libc::ENOSYS);
            match (is_native, signal) {
                // A new thread starts with this signal.
                (true, _) if has_returned || signal == libc::SIGSTOP => {
                    self.step_native(thread, registers)?
                }
                (true, _) => thread.resume_until_call(signal)?,
                (false, libc::SIGSTOP) => thread.resume(0)?,
                (false, libc::SIGTRAP) => self.step_enclave(thread, registers)?,
                // The first of these is the enclave's first call on its host, and shows where it lies.
                (false, libc::SIGILL | libc::SIGSEGV) if self.entries.is_empty() => {
                    self.find_enclave(registers.rip)?;
                    thread.resume(signal)?;
                }
                (false, _) => thread.resume(signal)?,
            }
        }
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().expect("no test panics while it holds the record")
    }

    /// Has the process map the memory for the copies and the log.
    fn add_memory(&mut self) -> Result<()> {
        let (before, mut first) = (self.main.registers()?, [0; 3]);
        self.memory.read_exact_at(&mut first, before.rip)?;
        self.memory.write_all_at(&[SYSCALL[0], SYSCALL[1], BREAKPOINT], before.rip)?;
        let rights = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
        let flags = libc::MAP_PRIVATE
            | libc::MAP_ANONYMOUS
            | libc::MAP_NORESERVE
            | libc::MAP_FIXED_NOREPLACE;
        let call = Registers { rax: libc::SYS_mmap as u64, rdi: START, rsi: END - START, ..before };
        self.main.set_registers(&Registers {
            rdx: rights as u64,
            r10: flags as u64,
            r8: u64::MAX,
            r9: 0,
            ..call
        })?;
        self.main.resume(0)?;
        self.main.wait()?;
        assert_eq!(self.main.registers()?.rax, START, "no room for the copies");
        self.memory.write_all_at(&first, before.rip)?;
        self.memory.write_all_at(&LOG.to_le_bytes(), CURSOR)?;
        self.main.set_registers(&before)
    }

    /// The start of the first file in the process whose line is `wanted`.
    fn mapped(&self, wanted: impl Fn(&str) -> bool) -> Result<Option<u64>> {
        let maps = fs::read_to_string(format!("/proc/{}/maps", self.main.0))?;
        let line = maps.lines().find(|line| line.contains('/') && wanted(line));
        Ok(line.and_then(|line| u64::from_str_radix(line.split_once('-')?.0, 16).ok()))
    }

    fn find_enclave(&mut self, within: u64) -> Result<()> {
        let size = self.program.enclave_bytes.unwrap_or(1);
        let base = within - within % size;
        let process = &mut self.record.lock().expect("a record").process;
        (process.base, process.enclave) = (base, Some(base..base + size));
        let entry = base + self.program.offset_of("sgx_entry").expect("an image has an entry");
        plant(&self.memory, &mut self.entries, entry)
    }

    fn step_native(&mut self, thread: Thread, registers: Registers) -> Result<()> {
        if registers.orig_rax == libc::SYS_getrandom as u64 {
            self.draws = self.draws.wrapping_add(1);
            let drawn = vec![self.draws; (registers.rax as i64).max(0) as usize];
            self.memory.write_all_at(&drawn, registers.rdi)?;
        } else if registers.orig_rax == libc::SYS_mmap as u64
            && self.library_roles.is_empty()
            && let Some(library) = self.mapped(|line| line.contains("/libc.so"))?
        {
            let roles = ptrace::library_roles().map(|(offset, role)| (library + offset, role));
            self.library_roles.extend(roles);
        }
        self.step(thread, thread.0 as u64, registers, |call| match call.rax as i64 {
            libc::SYS_futex => {
                matches!(call.rsi as i32 & 0x7f, libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET)
            }
            number => matches!(number, libc::SYS_recvfrom | libc::SYS_accept4 | libc::SYS_exit),
        })?;
        thread.resume_until_call(0)
    }

    fn step_enclave(&mut self, thread: Thread, mut registers: Registers) -> Result<()> {
        registers.rip -= 1;
        assert!(self.entries.contains_key(&registers.rip), "a stray breakpoint");
        // Each of the enclave's threads has a segment of its own, whichever of the runner's it runs on.
        let slot = registers.gs_base;
        let is_idle =
            |call: &Registers| call.rax as u32 == EEXIT && IDLE_USERCALLS.contains(&call.rdi);
        let call = self.step(thread, slot, registers, is_idle)?;
        if call.rax as u32 != EEXIT {
            plant(&self.memory, &mut self.entries, call.rip + ENCLU_LEN)?;
        } else if call.rdi == 0 {
            self.numbers.remove(&slot);
        }
        thread.resume(0)
    }

    /// Steps `thread` up to its next call on its host, and leaves it there.
    fn step(
        &mut self,
        thread: Thread,
        name: u64,
        mut registers: Registers,
        is_idle: impl FnOnce(&Registers) -> bool,
    ) -> Result<Registers> {
        let shared = self.record.clone();
        let Record { process, threads } = &mut *shared.lock().expect("a record");
        let number = *self.numbers.entry(name).or_insert(threads.len());
        threads.resize_with(threads.len().max(number + 1), Default::default);
        registers.rip = self.copy_of(registers.rip, process.base)?;
        loop {
            thread.set_registers(&registers)?;
            thread.resume(0)?;
            let Stop::Signal(signal) = thread.wait()? else {
                return Err(Error::from_raw_os_error(libc::ESRCH));
            };
            registers = thread.registers()?;
            match (signal, self.exits.get(&registers.rip).copied()) {
                (libc::SIGTRAP, None) => {
                    registers.rcx = self.copy_of(registers.rax, process.base)?
                }
                (libc::SIGTRAP, Some(call)) => {
                    registers.rip = call;
                    break;
                }
                (libc::SIGSEGV, _) if registers.rcx == END => {
                    self.empty_log(process, &mut threads[number])?;
                    registers.rcx = LOG;
                }
                _ => panic!("signal {signal} in a copy at {:#x}", registers.rip),
            }
        }
        self.empty_log(process, &mut threads[number])?;
        threads[number].is_idle = is_idle(&registers);
        thread.set_registers(&registers).map(|()| registers)
    }

    fn empty_log(&mut self, process: &mut Process, thread: &mut trace::Thread) -> Result<()> {
        let mut cursor = [0; 8];
        self.memory.read_exact_at(&mut cursor, CURSOR)?;
        let mut bytes = vec![0; (u64::from_le_bytes(cursor) - LOG) as usize];
        self.memory.read_exact_at(&mut bytes, LOG)?;
        self.log.extend(bytes.as_chunks().0.iter().map(|note| u64::from_le_bytes(*note)));
        let followed = thread.follow(process, &self.runs, &self.log);
        self.log.drain(..followed);
        self.memory.write_all_at(&LOG.to_le_bytes(), CURSOR)
    }

    /// Where the copy of the run at `start` lies. It is made if there is none.
    fn copy_of(&mut self, start: u64, base: u64) -> Result<u64> {
        if let Some(&(known, copy)) = self.copies.get(&(start as u32)) {
            assert_eq!(known, start, "two instructions share a place in the table");
            return Ok(copy);
        }
        let mut original = vec![0; RUN_BYTES];
        let len = self.memory.read_at(&mut original, start)?;
        original.truncate(len);
        for (entry, byte) in &self.entries {
            original
                .get_mut(entry.wrapping_sub(start) as usize)
                .into_iter()
                .for_each(|it| *it = *byte);
        }
        let role =
            self.program.role(start.wrapping_sub(base)).or(self.library_roles.get(&start).copied());
        let place = self.next_copy;
        let copy = displace(&original, start, role, self.runs.len(), place);
        self.next_copy += copy.code.len() as u64;
        assert!(self.next_copy <= TABLE, "no room for more copies");
        self.memory.write_all_at(&copy.code, place)?;
        self.memory
            .write_all_at(&(place as u32).to_le_bytes(), TABLE + 4 * u64::from(start as u32))?;
        self.copies.insert(start as u32, (start, place));
        self.exits.extend(copy.exit);
        self.runs.push(copy.run);
        Ok(place)
    }
}

/// Puts a breakpoint at `address`, unless there is one.
fn plant(memory: &File, entries: &mut HashMap<u64, u8>, address: u64) -> Result<()> {
    let mut byte = [0];
    memory.read_exact_at(&mut byte, address)?;
    entries.entry(address).or_insert(byte[0]);
    memory.write_all_at(&[BREAKPOINT], address)
}
