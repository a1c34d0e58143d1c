//! What the tree of the user's own frames is made of.

use crate::model::profile::{FileId, FunctionId, NodeId, SourceLine};

/// A function as it is written, with its closures, its instances and its inlined copies.
pub struct Routine {
    pub function: FunctionId,
    pub file: Option<FileId>,
    pub is_inlined: bool,
}

/// A routine, as called from one line on one path. Its caller comes before it.
#[derive(Default)]
pub struct Branch {
    pub routine: usize,
    pub caller: Option<Spot>,
    pub total: f64,
    /// How often the samples came back to it, which is a lower bound on its calls.
    pub visits: u32,
    pub is_repeated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Spot {
    pub branch: usize,
    pub line: Option<SourceLine>,
}

/// The innermost own frame of a stack, and what lies beyond it.
#[derive(Clone, Copy, Default)]
pub struct Reach {
    pub spot: Option<Spot>,
    /// The first foreign function.
    pub via: Option<FunctionId>,
    /// Some foreign function was really called, and not inlined.
    pub is_call: bool,
    pub is_in_system: bool,
}

/// The cost of one stack.
pub struct Charge {
    /// `None` for a call in a capture without stacks.
    pub leaf: Option<NodeId>,
    pub cost: f64,
    pub spent: Spot,
    /// The frame that answers for it: `spent`, or the caller of a helper.
    pub blamed: Spot,
    pub via: Option<FunctionId>,
}
