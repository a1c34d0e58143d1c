//! Decodes a function's machine code, on either architecture.

use std::ops::Range;

use super::elf::Elf;
use super::{aarch64, x86};
use crate::model::code::{Arch, Instruction};

/// Empty for an architecture that we do not decode.
pub fn instructions(elf: &Elf, range: &Range<u64>) -> Vec<Instruction> {
    match (elf.arch, elf.code(range)) {
        (Some(Arch::X86_64), Some(code)) => x86::decode(code, range.start),
        (Some(Arch::Aarch64), Some(code)) => aarch64::decode(code, range.start),
        _ => Vec::new(),
    }
}

/// One instruction in assembly language: Intel syntax on x86-64.
pub fn text(elf: &Elf, instruction: &Instruction) -> String {
    let range = instruction.address..instruction.address + u64::from(instruction.size);
    match (elf.arch, elf.code(&range)) {
        (Some(Arch::X86_64), Some(code)) => x86::text(code, range.start),
        (Some(Arch::Aarch64), Some(code)) => aarch64::text(code, range.start),
        _ => String::new(),
    }
}

/// Sorted.
pub fn jump_targets(code: &[Instruction]) -> Vec<u64> {
    let mut targets: Vec<u64> = code.iter().filter_map(|instruction| instruction.flow.target()).collect();
    targets.sort_unstable();
    targets.dedup();
    targets
}
