//! One step up a stack, from saved registers and a copy of the stack's top.
//!
//! This is written on gimli because callers must know whether a walk reached the outermost frame or was lost on
//! the way, and because signal frames and the dynamic linker need more registers than the frame pointer.

use gimli::{EvaluationResult, Expression, LittleEndian};

use super::cfi::{FrameAddress, Recover, Rule};
use crate::model::code::{Arch, Register};

/// Indexed by DWARF register number.
#[derive(Clone, Copy, Debug, Default)]
pub struct Registers {
    pub pc: u64,
    pub general: [u64; 32],
}

/// A thread at one moment.
pub struct Snapshot<'a> {
    pub arch: Arch,
    pub registers: Registers,
    /// Memory from the stack pointer upwards.
    pub stack: &'a [u8],
}

pub(super) enum Step {
    Caller { was_interrupted: bool },
    Outermost,
    Lost,
}

const X86_RIP: u16 = 16;
const AARCH64_LINK: Register = 30;
/// Above these bits AArch64 keeps pointer authentication codes.
const AARCH64_ADDRESS_BITS: u64 = (1 << 48) - 1;

pub(super) struct Cursor<'a> {
    snapshot: &'a Snapshot<'a>,
    pub registers: Registers,
}

impl<'a> Cursor<'a> {
    pub fn new(snapshot: &'a Snapshot<'a>) -> Self {
        Self { snapshot, registers: snapshot.registers }
    }

    fn get(&self, register: Register) -> u64 {
        self.registers.general[usize::from(register & 31)]
    }

    pub fn arch(&self) -> Arch {
        self.snapshot.arch
    }

    pub fn stack_pointer(&self) -> u64 {
        self.get(self.snapshot.arch.stack_pointer())
    }

    /// A register that the snapshot does not have is 0, which no frame pointer in use is.
    pub fn lacks_frame_pointer_for(&self, rule: &Rule) -> bool {
        let pointer = self.snapshot.arch.frame_pointer();
        self.get(pointer) == 0 && matches!(rule.frame_address, FrameAddress::Offset(base, _) if base == pointer)
    }

    pub fn read(&self, address: u64) -> Option<u64> {
        let top = self.snapshot.registers.general[usize::from(self.snapshot.arch.stack_pointer())];
        let rest = self.snapshot.stack.get(usize::try_from(address.checked_sub(top)?).ok()?..)?;
        rest.first_chunk().copied().map(u64::from_le_bytes)
    }

    fn evaluate(&self, program: &[u8], initial: Option<u64>) -> Option<u64> {
        let encoding = gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 4 };
        let mut evaluation = Expression(gimli::EndianSlice::new(program, LittleEndian)).evaluation(encoding);
        evaluation.set_max_iterations(200);
        if let Some(value) = initial {
            evaluation.set_initial_value(value);
        }
        let mut state = evaluation.evaluate().ok()?;
        loop {
            state = match state {
                EvaluationResult::Complete => return evaluation.value_result()?.to_u64(u64::MAX).ok(),
                EvaluationResult::RequiresRegister { register, .. } => {
                    let is_pc = self.snapshot.arch == Arch::X86_64 && register.0 == X86_RIP;
                    let value = if is_pc { self.registers.pc } else { self.get(register.0 as u8) };
                    evaluation.resume_with_register(gimli::Value::Generic(value)).ok()?
                }
                EvaluationResult::RequiresMemory { address, .. } => {
                    evaluation.resume_with_memory(gimli::Value::Generic(self.read(address)?)).ok()?
                }
                _ => return None,
            };
        }
    }

    fn recover(&self, how: &Recover, frame: u64) -> Option<u64> {
        match how {
            Recover::Undefined | Recover::Elsewhere => None,
            Recover::InRegister(register) => Some(self.get(*register)),
            Recover::StoredAt(offset) => self.read(frame.wrapping_add_signed(*offset)),
            Recover::Is(offset) => Some(frame.wrapping_add_signed(*offset)),
            Recover::StoredAtExpression(program) => self.read(self.evaluate(program, Some(frame))?),
            Recover::IsExpression(program) => self.evaluate(program, Some(frame)),
        }
    }

    pub fn step(&mut self, rule: &Rule) -> Step {
        if matches!(rule.return_address, Recover::Undefined) {
            return Step::Outermost;
        }
        let frame = match &rule.frame_address {
            FrameAddress::Offset(register, offset) => Some(self.get(*register).wrapping_add_signed(*offset)),
            FrameAddress::Expression(program) => self.evaluate(program, None),
        };
        let Some(frame) = frame else { return Step::Lost };
        let Some(pc) = self.recover(&rule.return_address, frame) else { return Step::Lost };
        if pc == 0 && matches!(rule.return_address, Recover::InRegister(_)) {
            return self.step_without_link(frame);
        }
        let mut caller = Registers { pc, ..self.registers };
        caller.general[usize::from(self.snapshot.arch.stack_pointer())] = frame;
        for (register, how) in &rule.saved {
            // In an epilogue the slot lies below the copied stack, and the register already has its old value.
            if let Some(value) = self.recover(how, frame) {
                caller.general[usize::from(*register)] = value;
            }
        }
        self.enter(caller, rule.is_signal_frame)
    }

    /// /proc does not show a blocked thread's link register. GCC keeps an AArch64 function's frame record at the bottom
    /// of its frame, so the caller's is at `frame`, and the walk goes on from that caller's caller.
    fn step_without_link(&mut self, frame: u64) -> Step {
        let arch = self.snapshot.arch;
        let record = self.read(frame).zip(self.read(frame.wrapping_add(8))).filter(|_| arch == Arch::Aarch64);
        let Some((outer, pc @ 1..)) = record.filter(|&(outer, _)| outer > frame && self.read(outer).is_some()) else {
            return Step::Lost;
        };
        self.enter_record(pc, outer, outer)
    }

    /// For code without call frame information, such as a JIT's.
    pub fn step_by_frame_pointer(&mut self) -> Step {
        let frame = self.get(self.arch().frame_pointer());
        let (Some(outer), Some(pc @ 1..)) = (self.read(frame), self.read(frame.wrapping_add(8))) else {
            return Step::Lost;
        };
        self.enter_record(pc, outer, frame.wrapping_add(16))
    }

    fn enter_record(&mut self, pc: u64, frame_pointer: u64, stack_pointer: u64) -> Step {
        let mut caller = Registers { pc, ..self.registers };
        caller.general[usize::from(self.arch().frame_pointer())] = frame_pointer;
        caller.general[usize::from(self.arch().stack_pointer())] = stack_pointer;
        self.enter(caller, false)
    }

    fn enter(&mut self, mut caller: Registers, was_interrupted: bool) -> Step {
        if self.snapshot.arch == Arch::Aarch64 {
            caller.pc &= AARCH64_ADDRESS_BITS;
        }
        if caller.pc == 0 {
            return Step::Outermost;
        }
        let sp = self.snapshot.arch.stack_pointer();
        let (before, after) = (self.get(sp), caller.general[usize::from(sp)]);
        // A signal handler may run on a stack of its own, anywhere.
        if !was_interrupted && (after < before || (after == before && caller.pc == self.registers.pc)) {
            return Step::Lost;
        }
        self.registers = caller;
        Step::Caller { was_interrupted }
    }
}

/// The rule at a function's first instruction, which also serves linker stubs.
pub(super) fn rule_at_entry(arch: Arch) -> Rule {
    let (size, return_address) = match arch {
        Arch::X86_64 => (8, Recover::StoredAt(-8)),
        Arch::Aarch64 => (0, Recover::InRegister(AARCH64_LINK)),
    };
    let frame_address = FrameAddress::Offset(arch.stack_pointer(), size);
    Rule { frame_address, return_address, saved: Vec::new(), is_signal_frame: false }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aarch64_walks_from_the_link_register_through_a_signed_return_address() {
        let mut registers = Registers { pc: 0x100, ..Registers::default() };
        (registers.general[30], registers.general[31]) = (0x200, 0x8000);
        let stack = [0u64, 0x00a5_0000_0000_0300].map(u64::to_le_bytes).concat();
        let snapshot = Snapshot { arch: Arch::Aarch64, registers, stack: &stack };
        let framed = Rule {
            frame_address: FrameAddress::Offset(31, 16),
            return_address: Recover::StoredAt(-8),
            ..rule_at_entry(Arch::Aarch64)
        };
        let mut cursor = Cursor::new(&snapshot);
        cursor.step(&rule_at_entry(Arch::Aarch64));
        assert_eq!(cursor.registers.pc, 0x200);
        cursor.step(&framed);
        assert_eq!(cursor.registers.pc, 0x300);
        assert!(matches!(cursor.step(&framed), Step::Lost));
    }
}
