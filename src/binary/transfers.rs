//! Where a call or a jump in a binary leads.
//!
//! A function that ends in a jump leaves no frame, but its caller's call instruction still says that it was called.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::cfi::FrameTable;
use super::decode;
use super::elf::Elf;
use super::symbols::stub_around;
use crate::model::code::{Arch, Flow, Instruction};

#[derive(Clone, Copy)]
pub enum Target {
    Address(u64),
    /// The pointer at this address, which the dynamic linker fills in.
    Slot(u64),
}

/// Of the call or jump whose last byte is at `address`.
pub fn target_of(elf: &Elf, address: u64) -> Option<Target> {
    let end = address.checked_add(1)?;
    let operand = i32::from_le_bytes(elf.array(end.checked_sub(4)?)?);
    match elf.arch? {
        Arch::X86_64 => match (elf.array(end.checked_sub(6)?)?, end.wrapping_add_signed(operand.into())) {
            ([0xff, 0x15 | 0x25], slot) => Some(Target::Slot(slot)),
            ([_, 0xe8 | 0xe9], target) => Some(Target::Address(target)),
            _ => None,
        },
        // `b` and `bl`
        Arch::Aarch64 => (operand >> 26 & 0x1f == 5)
            .then(|| Target::Address((end - 4).wrapping_add_signed(i64::from(operand << 6 >> 6) * 4))),
    }
}

/// The function that is called by the instruction whose last byte is at `address`, if that is fixed.
pub fn callee_at(elf: &Elf, frames: &FrameTable, address: u64) -> Option<Range<u64>> {
    let Target::Address(target) = target_of(elf, address)? else { return None };
    frames.function_range(target).filter(|range| range.start == target && !range.contains(&address))
}

/// The jumps by which one binary's functions may hand over to others, by the function's start.
#[derive(Default)]
pub struct Exits(FxHashMap<u64, Vec<Instruction>>);

impl Exits {
    /// An address for the missing frame of `function`: its jump to `next`, the function on the stack if that is in the
    /// same binary. Where it cannot be told which jump was taken, its start.
    pub fn towards(&mut self, elf: &Elf, function: &Range<u64>, next: Option<Range<u64>>) -> Option<u64> {
        let leaves = |flow: Flow| flow == Flow::IndirectJump || flow.target().is_some_and(|it| !function.contains(&it));
        let exits = self.0.entry(function.start).or_insert_with(|| match stub_around(elf, function.start) {
            Some(_) => Vec::new(),
            None => decode::instructions(elf, function).extract_if(.., |it| leaves(it.flow)).collect(),
        });
        let is_in_next = |target: u64| next.as_ref().is_some_and(|next| next.contains(&target));
        match (exits.iter().find(|exit| exit.flow.target().is_some_and(is_in_next)), &exits[..]) {
            (Some(exit), _) | (None, [exit]) => Some(exit.address + u64::from(exit.size) - 1),
            (None, []) => None,
            (None, _) => Some(function.start),
        }
    }
}
