//! Memory faults, sanitizers and heap snapshots. Their stacks are nodes of a [`Profile`](super::profile::Profile).
//!
//! Runs keep these as JSON, so fields are only added, with defaults.

use serde::{Deserialize, Serialize};

use super::profile::NodeId;

/// In Valgrind's words, whichever checker found it. The gravest come first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum FaultKind {
    InvalidWrite,
    InvalidFree,
    InvalidJump,
    InvalidRead,
    Race,
    LockOrder,
    MismatchedFree,
    Overlap,
    SyscallParam,
    UninitValue,
    UninitCondition,
    UndefinedBehavior,
    FishyValue,
    FdNotClosed,
    #[serde(untagged)]
    Other(String),
}

impl FaultKind {
    pub fn named(name: &str) -> Self {
        serde_json::from_value(name.into()).unwrap_or_else(|_| Self::Other(name.into()))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fault {
    pub kind: FaultKind,
    pub what: String,
    pub count: u64,
    pub stack: NodeId,
    /// What the checker says of the address or the value, each with its stack if it has one.
    pub details: Vec<(String, Option<NodeId>)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suppression: Option<String>,
    /// Why the checker may well be wrong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
}

/// What the stack of a fault's detail shows.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Freed,
    Allocated,
    /// Of an uninitialised value.
    Origin,
    /// The other access of a race, or the other order of two locks.
    Rival,
}

impl Part {
    pub fn of(detail: &str) -> Option<Self> {
        let signs: [(Self, &[&str]); 4] = [
            (Self::Freed, &["free'd", "freed by"]),
            (Self::Allocated, &["alloc'd", "allocated by"]),
            (Self::Origin, &["was created by"]),
            (Self::Rival, &["conflicts with", "Previous ", "acquired here while", "a later acquisition"]),
        ];
        signs.into_iter().find(|(_, signs)| signs.iter().any(|sign| detail.contains(sign))).map(|(part, _)| part)
    }
}

impl Fault {
    pub fn new(kind: FaultKind, what: impl Into<String>, stack: NodeId) -> Self {
        Self { kind, what: what.into(), count: 1, stack, details: Vec::new(), suppression: None, doubt: None }
    }

    /// Helgrind lists the order that it observed before the one that was established.
    pub fn part(&self, part: Part) -> Option<NodeId> {
        let mut stacks = self.details.iter().filter(|(text, _)| Part::of(text) == Some(part)).filter_map(|it| it.1);
        if part == Part::Rival { stacks.next_back() } else { stacks.next() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Sanitizer {
    Address,
    Thread,
    Memory,
    Leak,
    Undefined,
}

impl Sanitizer {
    pub const ALL: [Self; 5] = [Self::Address, Self::Thread, Self::Memory, Self::Leak, Self::Undefined];

    /// Its runtime's symbols, library and options are named by this.
    pub fn short_name(self) -> &'static str {
        ["asan", "tsan", "msan", "lsan", "ubsan"][self as usize]
    }

    pub fn title(self) -> &'static str {
        ["AddressSanitizer", "ThreadSanitizer", "MemorySanitizer", "LeakSanitizer", "UndefinedBehaviorSanitizer"]
            [self as usize]
    }

    /// Like `libasan.so.8` or `libclang_rt.asan-x86_64.so`.
    pub fn of_library(path: &str) -> Option<Self> {
        let name = path.rsplit('/').next()?.strip_prefix("lib")?;
        let stem = name.trim_start_matches("clang_rt.").split(['.', '-', '_']).next()?;
        Self::ALL.into_iter().find(|it| it.short_name() == stem)
    }

    /// `-fsanitize=address,undefined`
    pub fn flag(all: &[Self]) -> String {
        format!("-fsanitize={}", all.iter().map(super::units::name_of).collect::<Vec<_>>().join(","))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LeakKind {
    Definite,
    Indirect,
    Possible,
    Reachable,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Leak {
    pub kind: LeakKind,
    /// Without the blocks that hang from these, which are leaks of their own.
    pub bytes: u64,
    pub blocks: u64,
    pub stack: NodeId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suppression: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HeapSnapshot {
    pub time: u64,
    /// What the program asked for.
    pub heap: u64,
    /// The allocator's headers and padding.
    pub overhead: u64,
    pub stacks: u64,
    /// `None` in a snapshot that has only totals.
    pub holders: Option<Vec<(NodeId, u64)>>,
}

impl HeapSnapshot {
    pub fn of(time: u64, mut holders: Vec<(NodeId, u64)>) -> Self {
        holders.sort_unstable();
        let heap = holders.iter().fold(0, |sum, &(_, bytes)| bytes.saturating_add(sum));
        Self { time, heap, holders: Some(holders), ..Self::default() }
    }
}

/// What measured a heap, as far as that changes what its figures mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HeapSource {
    /// Massif, or a runtime's sampler.
    #[default]
    Snapshots,
    /// It has only totals, the peak and the end.
    Dhat,
    Heaptrack,
    Gperftools,
    /// A file with one snapshot.
    Moment,
}

/// The heap of one process.
#[derive(Clone, Debug, Default)]
pub struct Heap {
    pub source: HeapSource,
    /// Its path, if the capture has it.
    pub program: String,
    pub options: String,
    pub time_unit: String,
    pub snapshots: Vec<HeapSnapshot>,
    pub is_cut_short: bool,
    /// In a sampled heap: how many bytes one sample stands for, at most.
    pub interval: u64,
    /// Bytes allocated, freed or not, and in how many blocks if that is known.
    pub allocated: Vec<(NodeId, u64, Option<u64>)>,
    /// How many of those blocks were freed soon after, if that is known.
    pub short_lived: Option<Vec<(NodeId, u64)>>,
    /// Node's buffers, which are outside its heap: at their largest, and at the end.
    pub buffer_bytes: u64,
    pub kept_buffer_bytes: u64,
    pub keepers: Vec<Keeper>,
}

impl Heap {
    pub fn at_one_moment(snapshot: HeapSnapshot) -> Self {
        Self { source: HeapSource::Moment, snapshots: vec![snapshot], ..Self::default() }
    }

    pub fn peak_bytes(&self) -> u64 {
        self.snapshots.iter().map(|snapshot| snapshot.heap).max().unwrap_or(0)
    }

    pub fn allocated_bytes(&self) -> u64 {
        self.allocated.iter().fold(0, |sum, &(_, bytes, _)| bytes.saturating_add(sum))
    }
}

/// What keeps many objects alive.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Keeper {
    pub bytes: u64,
    pub count: u64,
    pub kind: String,
    /// From a root to the keeper.
    pub path: Vec<Step>,
    /// Another way to the same objects, which would keep them too.
    pub other_path: Vec<Step>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl Keeper {
    /// As the source would have it: `Report.count`, or `bus._events.tick`. Without any name, its kind.
    pub fn name(&self) -> String {
        let named = self.path.iter().skip_while(|it| it.name.is_empty());
        let parts: Vec<String> =
            named.map(|it| if it.name.is_empty() { "[…]".into() } else { format!(".{}", it.name) }).collect();
        let name = parts[parts.len().saturating_sub(4)..].concat();
        let name = name.trim_start_matches('.').trim_end_matches("[…]");
        if name.is_empty() { self.path.last().map(|it| it.kind.clone()).unwrap_or_default() } else { name.into() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    /// The variable, attribute or event. Empty for an item of a collection.
    pub name: String,
    /// The name may be a key of the user's data, unless the source has it.
    pub may_be_data: bool,
    pub kind: String,
}

impl std::fmt::Display for Step {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.name.is_empty() { out.write_str(&self.kind) } else { write!(out, "{}: {}", self.name, self.kind) }
    }
}
