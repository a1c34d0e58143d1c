//! The stopwatch.

use std::path::Path;

use super::profiler::{Identity, Profiler, SmokeOutcome, verdict};
use super::smoke_workloads;
use crate::error::Result;
use crate::process;
use crate::process::control::Control;
use crate::process::plan::Plan;

pub struct Timer;

impl Profiler for Timer {
    fn identity(&self) -> Identity<'_> {
        Identity::built_in("timer")
    }

    fn smoke_test(&self, _: &Path, control: &Control) -> Result<SmokeOutcome> {
        let plan = Plan::new(smoke_workloads::launch(smoke_workloads::cpu::NAME), 60.0);
        let usage = process::execute_whole(&plan, control)?.usage;
        let miss = format!("It timed 0.12 s of work as {} s, with {} s of CPU.", usage.wall_s, usage.cpu_s());
        Ok(verdict((0.11..0.3).contains(&usage.cpu_s()) && usage.wall_s >= 0.11, miss))
    }
}
