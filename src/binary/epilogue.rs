//! Unwinds x86-64 code that has no call frame information, as musl's has not, by following it on to a `ret`.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic as M, OpKind, Register as R};
use rustc_hash::FxHashSet;

use super::cfi::{FrameAddress, Recover, Rule};
use super::elf::Elf;
use super::unwind::rule_at_entry;
use crate::model::code::{Arch, Register};

const MOST_STEPS: usize = 4000;
const FRAME_POINTER: Register = 6;
const STACK_POINTER: Register = 7;

/// One way through the code.
#[derive(Clone)]
struct Path {
    address: u64,
    /// The stack pointer is now this far above what the register `base` held at the start.
    base: Register,
    height: i64,
    /// The height that the frame pointer was restored from.
    frame_pointer: Option<i64>,
    /// The height at a call, where the stack is aligned.
    aligned: Option<i64>,
}

/// `address` is an instruction if `is_exact`, and otherwise the last byte of a call.
pub fn rule(elf: &Elf, address: u64, is_exact: bool) -> Option<Rule> {
    elf.arch.filter(|&arch| arch == Arch::X86_64)?;
    let (address, aligned) = (address.checked_add(u64::from(!is_exact))?, (!is_exact).then_some(0));
    let mut paths = std::collections::VecDeque::from([Path {
        address,
        base: STACK_POINTER,
        height: 0,
        frame_pointer: None,
        aligned,
    }]);
    let (mut seen, mut is_certain) = (FxHashSet::default(), true);
    while let Some(mut path) = paths.pop_front() {
        if !seen.insert(path.address) {
            continue;
        }
        let code = (1..=15).rev().find_map(|size| elf.code(&(path.address..path.address.checked_add(size)?)));
        let it = Decoder::with_ip(64, code.filter(|_| seen.len() < MOST_STEPS)?, path.address, DecoderOptions::NONE)
            .decode();
        path.address = it.next_ip();
        match it.flow_control() {
            FlowControl::Return if path.may_return() => return Some(path.rule()),
            FlowControl::ConditionalBranch => {
                paths.extend([Path { address: it.near_branch_target(), ..path.clone() }, path])
            }
            FlowControl::UnconditionalBranch => paths.push_back(Path { address: it.near_branch_target(), ..path }),
            FlowControl::IndirectBranch => is_certain = false,
            FlowControl::Return | FlowControl::Exception | FlowControl::Interrupt => {}
            _ => paths.extend(path.after(&it)),
        }
    }
    // musl calls `main` and each thread's function from code that never returns.
    (is_certain && !is_exact && elf.is_musl())
        .then(|| Rule { return_address: Recover::Undefined, ..rule_at_entry(Arch::X86_64) })
}

impl Path {
    /// False after a call that does not return, where the path has run on into the next function.
    fn may_return(&self) -> bool {
        self.height >= 0 && self.aligned.is_none_or(|at| (self.height - at).rem_euclid(16) == 8)
    }

    fn rule(&self) -> Rule {
        let frame = self.height + 8;
        let saved = Vec::from_iter(self.frame_pointer.map(|at| (FRAME_POINTER, Recover::StoredAt(at - frame))));
        Rule { frame_address: FrameAddress::Offset(self.base, frame), saved, ..rule_at_entry(Arch::X86_64) }
    }

    /// `None` if it does something to the stack that cannot be followed.
    fn after(mut self, it: &Instruction) -> Option<Self> {
        let target = Some(it.op0_register()).filter(|_| it.op0_kind() == OpKind::Register);
        let constant = || it.try_immediate(1).ok().map(|value| i64::from(value as i32));
        let displacement = i64::from(it.memory_displacement64() as i32);
        match (it.mnemonic(), target) {
            (M::Call, _) => {
                // Two calls of one function agree on the alignment.
                self.aligned.get_or_insert(self.height).checked_sub(self.height).filter(|it| it % 16 == 0)?;
            }
            (M::Push | M::Pushfq, _) => self.height -= 8,
            (M::Pop | M::Popfq, _) => self.pop(target == Some(R::RBP)),
            (M::Leave, _) => {
                self.stand_on_frame_pointer(0)?;
                self.pop(true);
            }
            (M::Add, Some(R::RSP)) => self.height += constant()?,
            (M::Sub, Some(R::RSP)) => self.height -= constant()?,
            (M::Mov, Some(R::RSP)) if it.op1_register() == R::RBP => self.stand_on_frame_pointer(0)?,
            (M::Lea, Some(R::RSP)) if it.memory_base() == R::RBP => self.stand_on_frame_pointer(displacement)?,
            (M::Cmp | M::Test, _) => {}
            (_, Some(R::RSP)) => return None,
            (M::Mov, Some(R::RBP)) if it.op1_register() == R::RSP => return None,
            _ => {}
        }
        Some(self)
    }

    fn pop(&mut self, is_frame_pointer: bool) {
        // Below the start lies only what this path has pushed itself.
        if is_frame_pointer && (self.height >= 0 || self.base == FRAME_POINTER) {
            self.frame_pointer = Some(self.height);
        }
        self.height += 8;
    }

    fn stand_on_frame_pointer(&mut self, height: i64) -> Option<()> {
        (self.base, self.height, self.aligned) = (FRAME_POINTER, height, None);
        self.frame_pointer.is_none().then_some(())
    }
}
