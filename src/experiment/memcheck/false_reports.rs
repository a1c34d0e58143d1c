//! Where Memcheck is known to report faults of a correct program.

use std::cell::LazyCell;

use itertools::Itertools;

use crate::analysis::names::matching::is_entry_point;
use crate::binary::elf::Elf;
use crate::formats::valgrind_frames::Loaded;
use crate::model::memory::{Fault, FaultKind};
use crate::model::ownership::{is_foreign, is_language_runtime};
use crate::model::profile::{NodeId, Profile};
use crate::profilers::valgrind::stack::switches_stacks;

const SWITCHED: &str = "The program switches stacks (coroutines or fibers), which Valgrind takes for frames that come \
    and go. Register each stack with VALGRIND_STACK_REGISTER, and run again.";

pub fn add_doubts(faults: &mut Vec<Fault>, profile: &Profile, loaded: &[Loaded]) {
    // Valgrind's own last call finds no room on a stack that has overflowed.
    faults.retain(|fault| !profile[profile.function_at(fault.stack)].name.starts_with("_vgnU_freeres"));
    let binaries = LazyCell::new(|| {
        let others = loaded.iter().filter(|it| !is_language_runtime(&it.path) && !it.path.ends_with("-linux"));
        others.filter_map(|it| Elf::open(it.path.as_ref()).ok()).collect::<Vec<_>>()
    });
    let is_rooted = |stack: NodeId| {
        profile.stack(stack).count() >= 50
            || profile.stack(stack).any(|it| is_entry_point(&profile[profile.function_at(it)].name))
    };
    let is_on_a_heap_stack = |fault: &Fault| is_within_live_block(fault) && !is_rooted(fault.stack);
    let has_signs = faults.iter().any(is_on_a_heap_stack);
    // OpenSSL can switch stacks too, so some report must be from a stack that is no thread's own.
    let has_stray_stack = faults.iter().any(|fault| !is_rooted(fault.stack));
    let switching =
        LazyCell::new(|| Vec::from_iter(binaries.iter().filter(|it| has_stray_stack && switches_stacks(it))));
    let switches = |fault: &Fault| {
        let is_reason = |elf: &&Elf| !is_rooted(fault.stack) || !is_foreign(&elf.path.to_string_lossy());
        has_signs || switching.iter().any(is_reason)
    };
    let aliased = LazyCell::new(|| binaries.iter().find(|elf| has_aliased_allocator(elf)));
    for fault in faults {
        let is_uninitialised =
            matches!(fault.kind, FaultKind::UninitValue | FaultKind::UninitCondition | FaultKind::SyscallParam);
        let is_on_stack = fault.details.iter().any(|(text, _)| text.contains("'s stack"));
        if fault.kind == FaultKind::MismatchedFree {
            fault.doubt = aliased.map(|elf| {
                format!(
                    "The allocator in {} has one function for several of malloc, new and new[], or of free and delete, \
                     so Valgrind cannot tell which was called. Link without it to check their pairing.",
                    elf.path.file_name().unwrap_or_default().to_string_lossy()
                )
            });
        } else if (is_uninitialised || is_on_stack || is_within_live_block(fault)) && switches(fault) {
            fault.doubt = Some(SWITCHED.into());
        }
    }
}

/// `Invalid write of size 8`, `Address 0x4a51028 is 65,384 bytes inside a block of size 65,536 alloc'd`
fn is_within_live_block(fault: &Fault) -> bool {
    let numbers = |text: &str| Vec::from_iter(text.replace(',', "").split(' ').filter_map(|it| it.parse::<u64>().ok()));
    let address = fault.details.iter().find(|(text, _)| text.contains("inside a block") && text.ends_with("alloc'd"));
    matches!(
        (&numbers(&fault.what)[..], address.map(|(text, _)| numbers(text)).as_deref()),
        ([size], Some([offset, block])) if offset.saturating_add(*size) <= *block
    )
}

fn has_aliased_allocator(elf: &Elf) -> bool {
    let families = [["malloc", "_Znwm", "_Znam"], ["free", "_ZdlPv", "_ZdaPv"], ["free", "_ZdlPvm", "_ZdaPvm"]];
    families.iter().any(|names| !names.iter().filter_map(|name| elf.address_of(name)).all_unique())
}
