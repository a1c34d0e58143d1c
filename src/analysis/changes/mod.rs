//! What changed between two profiles?

pub mod diff;
pub mod functions;
pub mod stacks;
