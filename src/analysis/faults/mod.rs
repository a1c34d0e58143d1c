//! What the kinds of fault mean: what usually fixes each, which checker sees it, and which leaks are harmless.

pub mod races;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::heap::sites::site_key;
use crate::model::memory::{Fault, FaultKind, Leak, LeakKind, Sanitizer};
use crate::model::profile::Profile;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Checker {
    #[default]
    Memcheck,
    Helgrind,
    Sanitizers(Vec<Sanitizer>),
    /// Apple's `leaks`, or the instrument.
    Leaks,
}

/// The kinds of fault, as far as checkers differ in them.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    HeapError,
    StackBufferOverflow,
    GlobalBufferOverflow,
    Leak,
    UninitialisedValue,
    DataRace,
    LockOrder,
    UndefinedBehavior,
}

impl Class {
    /// Each in words, with the sanitizers that see it.
    const ALL: [(Self, &str, &[Sanitizer]); 8] = [
        (Self::HeapError, "misuse of the heap", &[Sanitizer::Address]),
        (Self::StackBufferOverflow, "overflows of stack arrays", &[Sanitizer::Address]),
        (Self::GlobalBufferOverflow, "overflows of global arrays", &[Sanitizer::Address]),
        (Self::Leak, "leaks", &[Sanitizer::Address, Sanitizer::Leak]),
        (Self::UninitialisedValue, "uninitialised values", &[Sanitizer::Memory]),
        (Self::DataRace, "data races", &[Sanitizer::Thread]),
        (Self::LockOrder, "lock order", &[Sanitizer::Thread]),
        (Self::UndefinedBehavior, "other undefined behaviour", &[Sanitizer::Undefined]),
    ];

    pub fn words(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

impl Checker {
    pub fn blind_spots(&self) -> Vec<Class> {
        let sees = |class: Class, seen_by: &[Sanitizer]| match self {
            Self::Memcheck => matches!(class, Class::HeapError | Class::Leak | Class::UninitialisedValue),
            Self::Helgrind => matches!(class, Class::DataRace | Class::LockOrder),
            Self::Sanitizers(all) => all.iter().any(|sanitizer| seen_by.contains(sanitizer)),
            Self::Leaks => class == Class::Leak,
        };
        Class::ALL.into_iter().filter(|&(class, _, seen_by)| !sees(class, seen_by)).map(|it| it.0).collect()
    }
}

/// The first fault of each kind at each line, with the count of them all.
pub fn group_faults<'a>(profile: &Profile, faults: &'a [Fault]) -> Vec<(&'a Fault, u64)> {
    let mut groups = BTreeMap::new();
    for fault in faults {
        let (_, count) = groups.entry((&fault.kind, site_key(profile, fault.stack))).or_insert((fault, 0u64));
        *count = count.saturating_add(fault.count);
    }
    let mut rows: Vec<(&Fault, u64)> = groups.into_values().collect();
    rows.sort_by_key(|&(fault, count)| (fault.doubt.is_some(), &fault.kind, std::cmp::Reverse(count)));
    rows
}

pub fn usual_fix(fault: &Fault) -> Option<&'static str> {
    const BAD_POINTER: &str = "A null, stale or corrupted pointer: find where it was set.";
    let address = fault.details.first().map_or("", |(text, _)| text.as_str());
    let says = |sign: &str| fault.what.contains(sign);
    let was_freed =
        (address.ends_with("free'd") && address.contains("inside")) || says("after-free") || says("double-free");
    Some(match fault.kind {
        FaultKind::InvalidFree if was_freed => "A double free: give the block one owner.",
        FaultKind::InvalidFree => "Free only the very pointer that the allocator returned.",
        FaultKind::InvalidRead | FaultKind::InvalidWrite => match () {
            _ if was_freed => "Use after free: free it later, or stop keeping the pointer.",
            _ if says("use-after-") => "A pointer has outlived its local variable: copy the value, or keep it longer.",
            _ if address.contains("block of size") || says("flow:") => {
                "Out of bounds: check the index, and the size that was allocated."
            }
            _ => BAD_POINTER,
        },
        FaultKind::InvalidJump => BAD_POINTER,
        FaultKind::Race => "Hold one lock around both accesses, or make the variable atomic.",
        FaultKind::LockOrder => "Take the locks in one order everywhere, or the threads can deadlock.",
        FaultKind::MismatchedFree => "Pair malloc with free, new with delete, and new[] with delete[].",
        FaultKind::Overlap => "Use memmove, or separate buffers.",
        FaultKind::UninitValue | FaultKind::UninitCondition => "Initialise the value where it is made.",
        FaultKind::SyscallParam => "Initialise the whole buffer, padding too, and check its length.",
        FaultKind::FishyValue => "A size is negative or overflowed: check its arithmetic.",
        FaultKind::FdNotClosed => "Close it on every path.",
        _ => return None,
    })
}

pub fn why_harmless(profile: &Profile, leak: &Leak) -> Option<&'static str> {
    let names = || profile.stack(leak.stack).map(|node| &profile[profile.function_at(node)].name);
    let through = |signs: &[&str]| names().any(|name| signs.iter().any(|sign| name.contains(sign)));
    match leak.kind {
        LeakKind::Definite | LeakKind::Indirect => None,
        LeakKind::Possible if through(&["hashbrown"]) => {
            Some("A Rust HashMap that is still in use, as in a static: it points into the middle of its block.")
        }
        _ if through(&["allocate_dtv", "_dl_allocate_tls"]) => {
            Some("Storage of a thread that was not joined before exit.")
        }
        _ if through(&["_dl_open", "dlopen"]) => Some("The dynamic linker's record of a loaded library."),
        _ if through(&["std::rt::"]) && !names().any(|name| name.ends_with("::main")) => {
            Some("The Rust runtime's own, made once.")
        }
        _ => None,
    }
}
