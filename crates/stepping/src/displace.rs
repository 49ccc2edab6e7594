//! Copies a run of instructions, with others among them that write notes to a log.
//!
//! The added instructions change no flag and use no stack, and put back the registers that they
//! borrow. Return addresses are the original ones, so the program cannot tell that it runs from copies.

use iced_x86::Code::*;
use iced_x86::Register::{
    self, EAX, ECX, EDX, R8, R9, R10, R11, RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP,
};
use iced_x86::{
    Decoder, DecoderOptions, Encoder, FlowControl, IcedError, Instruction, InstructionInfo,
    InstructionInfoFactory, MemoryOperand, Mnemonic, OpKind,
};

use crate::program::Role;

// The memory that is added to the process. It lies low, where any instruction can name it.
pub const START: u64 = 0x1000_0000;
/// Where the next note goes.
pub const CURSOR: u64 = START;
const SAVED: [u64; 3] = [START + 8, START + 16, START + 24];
const NEXT_COPY: u64 = START + 32;
const DRAWS: u64 = START + 40;
/// Room for a vector.
const LANES: u64 = START + 64;
pub const COPIES: u64 = START + 4096;
/// For each address, by its low 32 bits, that of the copy which starts there, or zero.
pub const TABLE: u64 = 0x4000_0000;
pub const LOG: u64 = TABLE + (4 << 32);
/// A note here faults, which has the log emptied.
pub const END: u64 = LOG + (8 << 20);

pub const BREAKPOINT: u8 = 0xcc;
/// How much code to fetch for one run.
pub const RUN_BYTES: usize = 1024;

/// The notes that each run starts with: its number, the stack pointer and the last result.
pub const HEADER: usize = 3;
/// Those that follow at the start of a function that has a role.
pub const ARGUMENTS: [Register; 4] = [RDI, RSI, RDX, RCX];

#[derive(Clone, Copy, PartialEq)]
pub enum Note {
    Address,
    /// The bits of it that count.
    Operand(u64),
}

/// Instructions that run one after another, up to a jump.
pub struct Run {
    pub start: u64,
    pub instructions: u32,
    pub role: Option<Role>,
    /// What each further note is, and the instruction that it is of.
    pub notes: Vec<(Note, u64)>,
}

pub struct Displaced {
    pub run: Run,
    pub code: Vec<u8>,
    /// If it ends at an instruction that must run in its own place: where the copy stops, and that place.
    pub exit: Option<(u64, u64)>,
}

/// Displaces the run that starts `original`, which lies at `start`, to a copy at `place`.
///
/// A jump to code that has no copy yet stops at a breakpoint, with its target in RAX. It goes on
/// with the address of the copy in RCX.
pub fn displace(
    original: &[u8],
    start: u64,
    role: Option<Role>,
    number: usize,
    place: u64,
) -> Displaced {
    let run = Run { start, instructions: 0, role, notes: Vec::new() };
    let mut copy = Copier { run, code: Vec::new(), place, encoder: Encoder::new(64) };
    let exit =
        copy.all(original, number).unwrap_or_else(|error| panic!("near {start:#x}: {error}"));
    Displaced { run: copy.run, code: copy.code, exit }
}

type Done<T = ()> = Result<T, IcedError>;

struct Copier {
    run: Run,
    code: Vec<u8>,
    place: u64,
    encoder: Encoder,
}

fn at(address: u64) -> MemoryOperand {
    MemoryOperand::with_displ(address, 8)
}

impl Copier {
    fn all(&mut self, original: &[u8], number: usize) -> Done<Option<(u64, u64)>> {
        let role = self.run.role;
        self.log(|copy| copy.set(RAX, number as u64))?;
        let arguments = ARGUMENTS.into_iter().filter(|_| role.is_some());
        for register in [RSP, RAX].into_iter().chain(arguments) {
            self.log(|copy| copy.fetch(register))?;
        }
        if role == Some(Role::Clock) {
            self.set(RAX, 1000)?;
            self.emit(Instruction::with2(Mov_r32_imm32, EDX, 0)?)?;
            return self.jump(&Instruction::with(Retnq)).map(|()| None);
        }
        let mut decoder = Decoder::with_ip(64, original, self.run.start, DecoderOptions::NONE);
        let mut facts = InstructionInfoFactory::new();
        while decoder.position() == 0 || decoder.position() + 15 <= original.len() {
            let instruction = decoder.decode();
            self.run.instructions += 1;
            if matches!(instruction.mnemonic(), Mnemonic::Syscall | Mnemonic::Enclu) {
                self.code.push(BREAKPOINT);
                return Ok(Some((self.place + self.code.len() as u64, instruction.ip())));
            }
            let facts = facts.info(&instruction);
            self.watch(&instruction, facts)?;
            match instruction.flow_control() {
                FlowControl::Next | FlowControl::Exception => self.carry_out(instruction, facts)?,
                _ => return self.jump(&instruction).map(|()| None),
            }
        }
        self.jump(&Instruction::with_branch(Jmp_rel32_64, decoder.ip())?).map(|()| None)
    }

    /// Notes all that the host could see of an instruction that is about to run.
    fn watch(&mut self, instruction: &Instruction, facts: &InstructionInfo) -> Done {
        let (ip, mnemonic) = (instruction.ip(), instruction.mnemonic());
        if instruction.is_vsib() {
            self.watch_lanes(instruction)?;
        }
        let used = facts.used_memory().iter().filter(|it| it.vsib_size() == 0);
        let used = used.map(|it| (it.base(), it.index(), it.scale(), it.displacement()));
        let is_prefetch = format!("{mnemonic:?}").starts_with("Prefetch");
        let hinted = (is_prefetch && !instruction.is_ip_rel_memory_operand()).then(|| {
            let it = operand(instruction);
            (it.base, it.index, it.scale, it.displacement as u64)
        });
        for (base, index, scale, offset) in used.chain(hinted) {
            // The others follow from the header.
            if index != Register::None || !matches!(base, Register::None | RSP) {
                let size = if base == Register::None { 8 } else { 1 };
                let address = MemoryOperand::with_base_index_scale_displ_size(
                    base,
                    index,
                    scale,
                    offset as i64,
                    size,
                );
                self.note(Note::Address, ip, |copy| {
                    copy.emit(Instruction::with2(Lea_r64_m, RAX, address)?)
                })?;
            }
        }
        let whole = Note::Operand(u64::MAX);
        if instruction.is_string_instruction()
            && (instruction.has_rep_prefix() || instruction.has_repne_prefix())
        {
            // One that compares would also have to show where it stopped.
            assert!(instruction.rflags_written() == 0, "a repeated comparison at {ip:#x}");
            self.note(whole, ip, |copy| copy.fetch(RCX))?;
        }
        if instruction.op_mask() != Register::None && !facts.used_memory().is_empty() {
            let mask = Instruction::with2(VEX_Kmovq_r64_kr, RAX, instruction.op_mask())?;
            self.note(whole, ip, |copy| copy.emit(mask))?;
        }
        match mnemonic {
            Mnemonic::Div | Mnemonic::Idiv => {
                let register = instruction.op0_register();
                let bytes = if register == Register::None {
                    instruction.memory_size().size()
                } else {
                    register.size()
                };
                let bits = Note::Operand(u64::MAX >> (64 - 8 * bytes));
                self.note(bits, ip, |copy| copy.fetch_operand(instruction))?;
                if bytes == 1 {
                    return self.note(Note::Operand(0xffff), ip, |copy| copy.fetch(RAX));
                }
                [RAX, RDX]
                    .into_iter()
                    .try_for_each(|half| self.note(bits, ip, |copy| copy.fetch(half)))
            }
            Mnemonic::Vpmaskmovd
            | Mnemonic::Vmaskmovps
            | Mnemonic::Vpmaskmovq
            | Mnemonic::Vmaskmovpd => self.watch_mask(instruction, instruction.op1_register()),
            Mnemonic::Maskmovdqu | Mnemonic::Vmaskmovdqu => {
                panic!("a store of masked bytes at {ip:#x}")
            }
            _ => Ok(()),
        }
    }

    /// Notes the address of each lane of a gather or scatter, even of one that its mask leaves out.
    fn watch_lanes(&mut self, instruction: &Instruction) -> Done {
        let (address, indexes) = (operand(instruction), instruction.memory_index());
        let values = instruction.op_register(u32::from(instruction.op0_kind() == OpKind::Memory));
        let (load, size) =
            if instruction.is_vsib64() { (Mov_r64_rm64, 8) } else { (Movsxd_r64_rm32, 4) };
        // The longer encoding needs AVX-512, and only that has such a register.
        let store = match indexes.size() {
            16 if indexes.number() < 16 => VEX_Vmovdqu_xmmm128_xmm,
            32 if indexes.number() < 16 => VEX_Vmovdqu_ymmm256_ymm,
            16 => EVEX_Vmovdqu64_xmmm128_k1z_xmm,
            32 => EVEX_Vmovdqu64_ymmm256_k1z_ymm,
            _ => EVEX_Vmovdqu64_zmmm512_k1z_zmm,
        };
        self.emit(Instruction::with2(store, at(LANES), indexes)?)?;
        let index = if address.base == RAX { RCX } else { RAX };
        let address = MemoryOperand { index, displ_size: 8, ..address };
        let lanes = values.size() / instruction.memory_size().element_size();
        for lane in 0..lanes.min(indexes.size() / size) {
            self.note(Note::Address, instruction.ip(), |copy| {
                copy.emit(Instruction::with2(load, index, at(LANES + (lane * size) as u64))?)?;
                copy.emit(Instruction::with2(Lea_r64_m, RAX, address)?)
            })?;
        }
        match instruction.op_count() {
            3 => self.watch_mask(instruction, instruction.op2_register()),
            _ => Ok(()),
        }
    }

    /// Notes which lanes of its memory an instruction uses, where a vector says so.
    fn watch_mask(&mut self, instruction: &Instruction, mask: Register) -> Done {
        let code = match (instruction.memory_size().element_size(), mask.is_ymm()) {
            (4, true) => VEX_Vmovmskps_r32_ymm,
            (4, false) => VEX_Vmovmskps_r32_xmm,
            (_, true) => VEX_Vmovmskpd_r32_ymm,
            (_, false) => VEX_Vmovmskpd_r32_xmm,
        };
        let fetch = |copy: &mut Self| copy.emit(Instruction::with2(code, EAX, mask)?);
        self.note(Note::Operand(u64::MAX), instruction.ip(), fetch)
    }

    /// Copies an instruction that does not jump.
    fn carry_out(&mut self, mut instruction: Instruction, facts: &InstructionInfo) -> Done {
        match instruction.mnemonic() {
            // It changes only the time, and a hardened image has one after every load.
            Mnemonic::Lfence => Ok(()),
            Mnemonic::Rdrand => {
                self.emit(Instruction::with1(Inc_rm64, at(DRAWS))?)?;
                let register = instruction.op0_register().full_register();
                self.emit(Instruction::with2(Mov_r64_rm64, register, at(DRAWS))?)?;
                self.emit(Instruction::with(Stc))
            }
            // From here, the address is too far to be given as a distance.
            _ if instruction.is_ip_rel_memory_operand() => {
                let used = facts.used_registers();
                let is_free =
                    |it: &Register| used.iter().all(|used| used.register().full_register() != *it);
                let spare = [RSI, RDI, RBX, RBP, R8, R9, R10, R11].into_iter().find(is_free);
                let spare = spare.expect("no instruction uses all of those");
                self.emit(Instruction::with2(Mov_rm64_r64, at(SAVED[2]), spare)?)?;
                self.set(spare, instruction.ip_rel_memory_address())?;
                instruction.set_memory_base(spare);
                instruction.set_memory_displacement64(0);
                instruction.set_memory_displ_size(0);
                self.emit(instruction)?;
                self.emit(Instruction::with2(Mov_r64_rm64, spare, at(SAVED[2]))?)
            }
            _ => self.emit(instruction),
        }
    }

    /// Does what a jump, call or return does, but goes on at the copy of its target.
    fn jump(&mut self, instruction: &Instruction) -> Done {
        self.borrow()?;
        let flow = instruction.flow_control();
        match flow {
            FlowControl::UnconditionalBranch | FlowControl::Call => {
                self.set(RAX, instruction.near_branch_target())?
            }
            FlowControl::IndirectBranch | FlowControl::IndirectCall => {
                self.fetch_operand(instruction)?
            }
            FlowControl::Return if instruction.code() == Retnq => {
                self.emit(Instruction::with1(Pop_r64, RAX)?)?
            }
            FlowControl::ConditionalBranch => {
                self.set(RAX, instruction.near_branch_target())?;
                let mut skip = *instruction;
                skip.as_short_branch();
                // Over its own two bytes, and the ten that follow.
                skip.set_near_branch64(self.place + self.code.len() as u64 + 12);
                self.emit(skip)?;
                self.set(RAX, instruction.next_ip())?;
            }
            // Padding after a call that never returns may be reached by no thread.
            _ => self.emit(Instruction::with(Ud2))?,
        }
        if matches!(flow, FlowControl::Call | FlowControl::IndirectCall) {
            self.set(RCX, instruction.next_ip())?;
            self.emit(Instruction::with1(Push_r64, RCX)?)?;
        }
        self.emit(Instruction::with2(Mov_r32_rm32, ECX, EAX)?)?;
        let entry = MemoryOperand::with_index_scale_displ_size(RCX, 4, TABLE as i64, 8);
        self.emit(Instruction::with2(Mov_r32_rm32, ECX, entry)?)?;
        // `jrcxz +2; jmp +1; int3`, which needs no flags.
        self.code.extend([0xe3, 2, 0xeb, 1, BREAKPOINT]);
        self.emit(Instruction::with2(Mov_rm64_r64, at(NEXT_COPY), RCX)?)?;
        self.give_back()?;
        self.emit(Instruction::with1(Jmp_rm64, at(NEXT_COPY))?)
    }

    fn note(&mut self, note: Note, ip: u64, fetch: impl FnOnce(&mut Self) -> Done) -> Done {
        self.run.notes.push((note, ip));
        self.log(fetch)
    }

    /// Appends to the log what `fetch` puts in RAX.
    fn log(&mut self, fetch: impl FnOnce(&mut Self) -> Done) -> Done {
        self.borrow()?;
        fetch(self)?;
        self.emit(Instruction::with2(Mov_r64_rm64, RCX, at(CURSOR))?)?;
        self.emit(Instruction::with2(Mov_rm64_r64, MemoryOperand::with_base(RCX), RAX)?)?;
        self.emit(Instruction::with2(Lea_r64_m, RCX, MemoryOperand::with_base_displ(RCX, 8))?)?;
        self.emit(Instruction::with2(Mov_rm64_r64, at(CURSOR), RCX)?)?;
        self.give_back()
    }

    fn borrow(&mut self) -> Done {
        self.emit(Instruction::with2(Mov_rm64_r64, at(SAVED[0]), RAX)?)?;
        self.emit(Instruction::with2(Mov_rm64_r64, at(SAVED[1]), RCX)?)
    }

    fn give_back(&mut self) -> Done {
        self.emit(Instruction::with2(Mov_r64_rm64, RAX, at(SAVED[0]))?)?;
        self.emit(Instruction::with2(Mov_r64_rm64, RCX, at(SAVED[1]))?)
    }

    /// Puts in RAX the first operand of `instruction`.
    fn fetch_operand(&mut self, instruction: &Instruction) -> Done {
        if instruction.op0_kind() == OpKind::Register {
            let register = instruction.op0_register();
            if register.is_gpr8() {
                return self.emit(Instruction::with2(Movzx_r32_rm8, EAX, register)?);
            }
            return self.fetch(register.full_register());
        }
        let mut source = operand(instruction);
        if instruction.is_ip_rel_memory_operand() {
            self.set(RAX, instruction.ip_rel_memory_address())?;
            source = MemoryOperand::with_base(RAX);
        }
        self.emit(match instruction.memory_size().size() {
            1 => Instruction::with2(Movzx_r32_rm8, EAX, source)?,
            2 => Instruction::with2(Movzx_r32_rm16, EAX, source)?,
            4 => Instruction::with2(Mov_r32_rm32, EAX, source)?,
            _ => Instruction::with2(Mov_r64_rm64, RAX, source)?,
        })
    }

    fn fetch(&mut self, register: Register) -> Done {
        self.emit(Instruction::with2(Mov_r64_rm64, RAX, register)?)
    }

    fn set(&mut self, register: Register, value: u64) -> Done {
        self.emit(Instruction::with2(Mov_r64_imm64, register, value)?)
    }

    fn emit(&mut self, instruction: Instruction) -> Done {
        self.encoder.encode(&instruction, self.place + self.code.len() as u64)?;
        self.code.append(&mut self.encoder.take_buffer());
        Ok(())
    }
}

fn operand(instruction: &Instruction) -> MemoryOperand {
    MemoryOperand::new(
        instruction.memory_base(),
        instruction.memory_index(),
        instruction.memory_index_scale(),
        instruction.memory_displacement64() as i64,
        instruction.memory_displ_size(),
        false,
        instruction.segment_prefix(),
    )
}
