//! Whether a scalar loop's iterations are independent enough to run side by side.

use super::loops::{Loop, Pattern};
use crate::model::code::{Access, Domain, Flow, Instruction, Operation};

pub struct Vectorizable {
    /// It adds floating-point numbers into one sum, which a compiler may not reorder unasked.
    pub sums_floats: bool,
    pub stores: bool,
    pub element_bytes: u8,
}

/// `None` on any doubt. `snapshot` holds the registers at some moment in the loop.
pub fn vectorizable(cycle: &Loop<'_>, snapshot: Option<&[u64; 32]>) -> Option<Vectorizable> {
    let count = |test: fn(Flow) -> bool| cycle.instructions().filter(|(_, instruction)| test(instruction.flow)).count();
    let is_plain = count(|flow| matches!(flow, Flow::Branch(_))) == 1
        && count(|flow| matches!(flow, Flow::Call(_))) == 0
        && cycle.instructions().all(|(_, instruction)| {
            let is_integer_division =
                instruction.operation == Operation::Divide && instruction.domain == Domain::Integer;
            instruction.domain != Domain::Vector && instruction.operation != Operation::Atomic && !is_integer_division
        });
    if !is_plain || depends_on_data_to_end(cycle) {
        return None;
    }
    let mut streams: Vec<(usize, Access)> = Vec::new();
    for (index, access) in cycle.instructions().filter_map(|(index, instruction)| Some((index, instruction.memory?))) {
        let is_dense =
            cycle.stride(index).is_some_and(|stride| stride.saturating_abs() <= cycle.bytes_per_iteration(&access));
        match cycle.pattern(index)? {
            Pattern::Sequential if is_dense => streams.push((index, access)),
            Pattern::Fixed if !access.stores => {}
            _ => return None,
        }
    }
    let element_bytes = streams.iter().map(|(_, access)| access.size).max()?;
    if carries_through_memory(cycle, &streams, snapshot) {
        return None;
    }
    let mut sums_floats = false;
    // Results that feed themselves in a later iteration.
    for (index, instruction) in cycle.instructions().filter(|&(index, _)| cycle.sources(index).contains(&index)) {
        if !is_counter_or_sum(cycle, index) {
            return None;
        }
        sums_floats |= instruction.domain == Domain::ScalarFloat;
    }
    Some(Vectorizable { sums_floats, stores: streams.iter().any(|(_, access)| access.stores), element_bytes })
}

/// A search, which stops at some element.
fn depends_on_data_to_end(cycle: &Loop<'_>) -> bool {
    let decides = |it: &Instruction| it.operation == Operation::Compare || matches!(it.flow, Flow::Branch(_));
    let decisions = cycle.instructions().filter(|(_, it)| decides(it));
    decisions.flat_map(|(index, _)| cycle.sources(index).into_iter().chain([index])).any(|it| cycle.loads_data(it))
}

fn is_counter_or_sum(cycle: &Loop<'_>, index: usize) -> bool {
    let instruction = &cycle.code[index];
    let carried: Vec<_> = instruction
        .reads
        .iter()
        .filter(|&register| cycle.slice(index, [register].into_iter()).contains(&index))
        .collect();
    let only_accumulates = match (instruction.operation, &carried[..]) {
        (Operation::Step(_) | Operation::Move, [_]) => true,
        // Not `x + x`.
        (Operation::Add, [_]) => instruction.reads.iter().count() == 2 || instruction.memory.is_some(),
        (Operation::MultiplyAdd(accumulator), [register]) => accumulator == *register,
        _ => false,
    };
    let sources = cycle.sources(index);
    let sums_data = sources.iter().any(|&source| cycle.loads_data(source));
    // A running sum that the loop itself uses or stores is a prefix sum.
    let uses_it =
        |other: &usize| !sources.contains(other) && cycle.slice(*other, cycle.inputs(*other)).contains(&index);
    only_accumulates && !(sums_data && cycle.body.iter().any(uses_it))
}

/// Whether an element that one iteration stores may be loaded by another.
fn carries_through_memory(cycle: &Loop<'_>, streams: &[(usize, Access)], snapshot: Option<&[u64; 32]>) -> bool {
    /// Further apart than this, a whole vector fits between the two.
    const NEAR: u64 = 256;
    // Relative to the registers as the iteration begins.
    let offset = |&(index, access): &(usize, Access)| {
        let earlier = cycle.instructions().take_while(|&(other, _)| other != index);
        earlier.fold(access.displacement, |offset, (_, instruction)| {
            let step = if let Operation::Step(step) = instruction.operation {
                step
            } else {
                instruction.memory.and_then(|a| a.writeback).unwrap_or(0)
            };
            let weight = |register: Option<u8>, scale: i64| {
                if register.is_some_and(|r| instruction.writes.has(r)) { scale } else { 0 }
            };
            offset.wrapping_add(step.wrapping_mul(weight(access.base, 1) + weight(access.index, access.scale.into())))
        })
    };
    let stores = || streams.iter().filter(|(_, access)| access.stores);
    streams.iter().filter(|(_, access)| access.loads).any(|load| {
        let same_array = || stores().filter(|store| store.1.base == load.1.base && store.1.index == load.1.index);
        let is_in_place = same_array().any(|store| offset(store) == offset(load));
        let is_near = |store: &(usize, Access)| {
            snapshot.is_some_and(|at| (1..=NEAR).contains(&store.1.address(at).abs_diff(load.1.address(at))))
        };
        !is_in_place && (same_array().next().is_some() || stores().any(is_near))
    })
}
