//! What changed between two versions?

pub mod diff;
pub mod functions;
pub mod next_targets;
pub mod operations;
pub mod schedule;
pub mod stacks;
