//! Checks what a memory tool has found in the built-in `heap` workload.

use super::profiler::SmokeOutcome;
use super::smoke_workloads::heap as known;
use crate::analysis::costs::under;
use crate::analysis::names::matching;
use crate::model::memory::Heap;
use crate::model::profile::{NodeId, Profile};

pub fn sum_under(profile: &Profile, amounts: impl Iterator<Item = (NodeId, u64)>, function: &str) -> u64 {
    let inside = under(profile, &matching::mark(profile, &[function.into()]));
    amounts.filter(|(stack, _)| inside[stack.index()]).map(|(_, amount)| amount).sum()
}

pub fn check_bytes(
    profile: &Profile,
    blocks: impl Iterator<Item = (NodeId, u64)>,
    function: &str,
    expected: u64,
) -> SmokeOutcome {
    let found = sum_under(profile, blocks, function);
    if found == expected { Ok(()) } else { Err(format!("It found {found} of {expected} planted bytes.")) }
}

/// The leak is still there at the peak.
pub fn check_heap(profile: &Profile, heap: &Heap) -> SmokeOutcome {
    let peak = heap.snapshots.iter().max_by_key(|snapshot| snapshot.heap);
    let held = || peak.into_iter().flat_map(|peak| peak.holders.iter().flatten().copied());
    check_bytes(profile, held(), known::PEAKS, known::PEAK_BYTES)?;
    check_bytes(profile, held(), known::LEAKS, known::LEAKED_BYTES)
}
