//! Scheduling delay from `/proc/PID/task/TID/schedstat`, which needs neither perf nor privileges.

mod discovery;
#[cfg(target_os = "linux")]
pub mod poller;

use std::path::Path;

use super::profiler::{Identity, Profiler, SmokeOutcome, verdict};
use super::smoke_workloads::{self, rivals};
use crate::error::{Error, Result};
use crate::formats::times;
use crate::formats::times::reading::Hints;
use crate::process::control::Control;
use crate::process::plan::{Launch, Observer, Plan};
use crate::process::{self, machine};

pub const SUBCOMMAND: &str = "__schedstat";

pub struct Schedstat;

impl Schedstat {
    pub fn locate() -> Result<Self> {
        if Path::new("/proc/self/schedstat").exists() {
            return Ok(Self);
        }
        Err(Error::unavailable(
            "This kernel has no /proc/PID/schedstat.",
            "Use a Linux kernel built with CONFIG_SCHED_INFO, or pass a `file` of times.",
        ))
    }

    pub fn observer(&self, output: &Path) -> Observer {
        Observer { argv: Launch::of_self(&[SUBCOMMAND, &output.to_string_lossy()]).argv, ..Observer::default() }
    }
}

impl Profiler for Schedstat {
    fn identity(&self) -> Identity<'_> {
        let version = Box::new(|| format!("Linux {}", machine::read("/proc/sys/kernel/osrelease")));
        Identity { version, ..Identity::built_in("schedstat") }
    }

    fn smoke_test(&self, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
        let output = scratch.join("schedstat.txt");
        let launch = smoke_workloads::launch(rivals::NAME);
        let plan = Plan { observer: Some(self.observer(&output)), ..Plan::new(launch, 60.0) };
        if let Some(failure) = process::execute_whole(&plan, control)?.observer_failure {
            return Ok(Err(failure));
        }
        let times = times::read(&output, &Hints::default())?.times;
        let waited_ms =
            times.series.iter().flat_map(|series| series.items.iter()).filter_map(|item| item.ns).sum::<f64>() / 1e6;
        let miss = format!(
            "It saw {waited_ms:.1} ms of waiting where two threads shared a core for {} ms. This kernel or sandbox \
             does not account for run-queue delay.",
            2 * rivals::SPIN_MS
        );
        // Other work on the core adds to it, so only too little is a miss.
        Ok(verdict(waited_ms >= rivals::SPIN_MS as f64 / 2.0, miss))
    }
}
