//! Loops that could use vectors or wider ones, and vector accesses at bad addresses.

use super::hot_code::Region;
use super::rule::{Advice, Evidence, Kind};
use crate::analysis::machine_code::recurrence::vectorizable;
use crate::model::code::{Arch, Domain, Flow, Operation};
use crate::model::units::Unit;

/// How the mnemonics of SSE start that AVX2 has no wider form of.
const ONLY_128_BITS: [&str; 5] = ["aes", "sha", "pclmul", "pcmpestr", "pcmpistr"];
/// With less of a loop's instructions on vectors than this, the others set its pace.
const LEAST_ON_VECTORS: f64 = 0.4;

pub fn vectorize(evidence: &Evidence<'_>, region: &Region<'_>) -> Option<Advice> {
    from_scalars(evidence, region).or_else(|| widen(evidence, region))
}

/// A loop over arrays in SSE's own encoding, which a compiler no longer uses once it may use AVX.
fn widen(evidence: &Evidence<'_>, region: &Region<'_>) -> Option<Advice> {
    let (annotated, cycle) = (region.annotated, &region.cycle);
    let is_compiled = evidence.costs.profile[annotated.function].language.is_none();
    (evidence.pace.has_avx2 && is_compiled && annotated.elf.arch == Some(Arch::X86_64)).then_some(())?;
    let vectors: Vec<_> = cycle.instructions().filter(|(_, it)| it.domain != Domain::Integer).collect();
    let has_wider_form = |index: usize| {
        let text = annotated.text(index);
        !text.starts_with('v') && !ONLY_128_BITS.iter().any(|start| text.starts_with(start))
    };
    let mut strides = vectors.iter().filter_map(|&(index, it)| Some((cycle.stride(index), it.memory?)));
    let is_wide_enough = vectors.len() as f64 >= LEAST_ON_VECTORS * cycle.body.len() as f64
        && vectors.iter().all(|&(index, _)| has_wider_form(index))
        && vectors.iter().any(|(_, it)| it.domain == Domain::Vector && it.operation != Operation::Move)
        && cycle.instructions().all(|(_, it)| !matches!(it.flow, Flow::Call(_)))
        && strides.any(|(stride, access)| access.size == 16 && stride == Some(cycle.bytes_per_iteration(&access)));
    let text = format!(
        "{} of the loop's {} instructions work on 128-bit SSE vectors, and this CPU has AVX2, with 256 bits.",
        vectors.len(),
        cycle.body.len()
    );
    let remedy = (
        "Build with -march=x86-64-v3 or -march=native (in Rust, -C target-cpu=native). A loop of `_mm_` intrinsics also needs a version with `_mm256_` ones, which a library may already have.",
        "The program then fails on older CPUs, rounding may change, and a loop that waits for memory gains less.",
    );
    is_wide_enough.then(|| region.suspect(evidence, Kind::BuildFlags, &region.members, text, remedy))
}

fn from_scalars(evidence: &Evidence<'_>, region: &Region<'_>) -> Option<Advice> {
    let snapshot =
        region.members.iter().find_map(|&index| region.annotated.registers_after(evidence.costs, index).first());
    let found = vectorizable(&region.cycle, snapshot)?;
    let executed = region.counts(evidence).filter(|counts| counts.instructions > 0.0);
    let text = format!(
        "A scalar loop of {} instructions walks adjacent {}-byte elements, and no iteration needs another's result{}{}.{}",
        region.members.len(),
        found.element_bytes,
        if found.sums_floats { " except for a sum" } else { "" },
        if found.stores && snapshot.is_none() { ", unless the arrays overlap" } else { "" },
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
