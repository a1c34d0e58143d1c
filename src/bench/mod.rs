//! Timing whole programs: running them, and running yesterday's build again.

pub mod programs;
pub mod timer;
