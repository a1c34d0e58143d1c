//! The heap profilers that are preloaded into a native program.

pub mod gperftools;
pub mod heaptrack;
pub mod recorder;
