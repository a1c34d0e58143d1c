//! Scalar loops that could use vectors, and vector accesses at bad addresses.

use super::hot_code::Region;
use super::rule::{Advice, Evidence, Kind};
use crate::analysis::machine_code::recurrence::vectorizable;
use crate::model::code::{Arch, Domain};
use crate::model::units::Unit;

pub fn vectorize(evidence: &Evidence<'_>, region: &Region<'_>) -> Option<Advice> {
    let snapshot =
        region.members.iter().find_map(|&index| region.annotated.registers_after(evidence.costs, index).first());
    let found = vectorizable(&region.cycle, snapshot)?;
    let executed = region.counts(evidence).filter(|counts| counts.instructions > 0.0);
    let text = format!(
        "A scalar loop of {} instructions walks adjacent {}-byte elements, and no iteration needs another's result{}.{}",
        region.members.len(),
        found.element_bytes,
        if found.sums_floats { " except for a sum" } else { "" },
        executed
            .map(|counts| format!(" It executes {} instructions.", Unit::Count.show(counts.instructions)))
            .unwrap_or_default()
    );
    let remedy = match found {
        _ if found.sums_floats => (
            "Keep several partial sums, or allow reordering (`#pragma omp simd reduction` with -fopenmp-simd, or -ffast-math), and build with -O3.",
            "Reordering a floating-point sum changes its rounding.",
        ),
        _ if found.stores => (
            "Build with -O3, and show that the arrays do not overlap (`restrict`; in Rust, zipped iterators).",
            "It is wrong if they do overlap, and short loops pay for the set-up.",
        ),
        _ => (
            "Build with -O3 and the widest -march that your users have.",
            "The code grows, and may not run on older CPUs.",
        ),
    };
    Some(region.suspect(evidence, Kind::Vectorize, &region.members, text, remedy))
}

/// An unaligned mnemonic is as fast as an aligned one on aligned data, so only sampled addresses count.
pub fn misaligned(evidence: &Evidence<'_>, region: &Region<'_>) -> Option<Advice> {
    let annotated = region.annotated;
    let misalignment = |index: usize| {
        let instruction = &annotated.code[index];
        let access =
            instruction.memory.filter(|it| instruction.domain == Domain::Vector && matches!(it.size, 16 | 32 | 64))?;
        let is_intact = access.registers().all(|register| register < 32 && !instruction.writes.has(register))
            && access.base.is_some_and(|base| Some(base) != annotated.elf.arch.map(Arch::stack_pointer));
        let snapshots = annotated.registers_after(evidence.costs, index);
        let (size, seen) = (u64::from(access.size), snapshots.len());
        let crooked = snapshots.iter().filter(|registers| access.address(registers) % size != 0).count();
        // Data that is misaligned only now and then is laid out by someone else's rules.
        (is_intact && crooked >= 8 && crooked * 10 >= seen * 9).then_some((index, size, crooked, seen))
    };
    let hottest = annotated.ranked().into_iter().filter(|index| region.members.contains(index));
    let (index, size, crooked, seen) = hottest.take(8).find_map(misalignment)?;
    let text = format!(
        "In {crooked} of {seen} sampled executions, `{}` used an address that is no multiple of {size}, so some cross a cache line.",
        annotated.text(index)
    );
    let remedy = (
        "Align the buffer to the vector's size (aligned_alloc, alignas, #[repr(align)]), or handle the first elements apart.",
        "Padding takes memory. The gain is usually small unless the data is in L1.",
    );
    Some(region.suspect(evidence, Kind::Misaligned, &[index], text, remedy))
}
