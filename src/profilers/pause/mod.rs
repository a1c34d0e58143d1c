//! The built-in sampler. It needs no perf and no root: it looks at each thread through /proc and ptrace.
//!
//! A blocked thread is read where it lies. A running one is traced only for the microseconds that a copy of its
//! registers and stack takes, or until a transfer that this cut short is complete. So signals and exit statuses go
//! their usual way, and our death leaves nothing stopped.

mod family;
mod goroutines;
mod recorder;
mod repair;
mod sink;
mod thread;
#[cfg(target_arch = "x86_64")]
mod transfer;
mod waits;

use std::path::Path;

use super::profiler::{Identity, Profiler, SmokeOutcome};
use super::sampler::{Ability::*, Capture, Sampler, SamplerKind, Sampling};
use super::sampler_smoke;
use crate::binary::catalog::Search;
use crate::error::{Error, Result};
use crate::model::execution::Execution;
use crate::model::language::Language;
use crate::model::waiting::Clock;
use crate::process::control::Control;
use crate::process::plan::Plan;
use crate::process::{machine, running};
use sink::Settings;

pub use recorder::main;

pub const SUBCOMMAND: &str = "__pause";
const CAPTURE: &str = "pause.data";
/// Each look costs a running thread tens of microseconds.
const HIGHEST_DEFAULT_FREQUENCY: u32 = 499;

pub const KIND: SamplerKind = SamplerKind {
    name: "pause",
    abilities: &[General, WallClock, Attach, Delay, Frequency, StackBytes],
    // Only it can read Python's frames, and perf beside it would add nothing but time.
    suits: |launch| crate::runtimes::expected::language(launch) == Some(Language::Python),
    prepare: |sampling| {
        // Opening a process's memory takes the same right as tracing it.
        let is_open = |pid: &u32| {
            let denied = |error: std::io::Error| error.kind() == std::io::ErrorKind::PermissionDenied;
            !std::fs::File::open(format!("/proc/{pid}/mem")).is_err_and(denied)
                // Another look of ours may be under way.
                && (0..3).any(|_| running::tracer(*pid).is_none())
        };
        match sampling.pid.filter(|pid| !is_open(pid)) {
            Some(pid) => Err(Error::argument("pid", running::why_denied(pid))),
            None => Ok(Box::new(Pause(sampling.clone()))),
        }
    },
};

/// Beside another sampler: finds the runtimes, and samples only the processes that run Python.
pub fn watch_python(plan: &mut Plan, capture: &Path, sampling: &Sampling) -> Result<()> {
    Pause(sampling.clone()).record(plan, capture, true)
}

struct Pause(Sampling);

impl Pause {
    fn record(&self, plan: &mut Plan, capture: &Path, only_python: bool) -> Result<()> {
        let settings = Settings {
            capture: capture.into(),
            pid: plan.attach_to,
            is_wall: self.0.clock == Clock::Wall,
            frequency: self.frequency() as u32,
            stack_bytes: self.0.stack_bytes(),
            keeps_stacks: self.0.keeps_stacks,
            load_marker: plan.load.as_mut().map(|load| load.marker.insert(capture.with_extension("loaded")).clone()),
            delay_s: self.0.delay_s.unwrap_or(0.0),
            duration_s: plan.duration_s,
            only_python,
        };
        plan.ancestor = vec![SUBCOMMAND.into(), serde_json::to_string(&settings).map_err(Error::internal)?];
        Ok(())
    }
}

impl Sampler for Pause {
    fn frequency(&self) -> f64 {
        self.0.frequency.unwrap_or(self.0.default_frequency().min(HIGHEST_DEFAULT_FREQUENCY)).into()
    }

    fn instrument(&self, plan: &mut Plan, folder: &Path) -> Result<()> {
        plan.warm_up_s = self.0.delay_s;
        self.record(plan, &folder.join(CAPTURE), false)
    }

    fn captures(&self, _: &Path) -> Vec<String> {
        vec![CAPTURE.into()]
    }

    fn read(&self, folder: &Path, _: &Execution, search: &Search) -> Result<Capture> {
        let read =
            crate::formats::pause::read(&folder.join(CAPTURE), search).map(crate::runtimes::python::stacks::merge);
        Ok(read.map_err(|error| format!("The sampler left no readable capture. {error}")))
    }
}

impl Profiler for Pause {
    fn identity(&self) -> Identity<'_> {
        let ours = Identity::built_in(KIND.name);
        Identity { fingerprint: format!("{} {} {:?}", ours.fingerprint, machine::ptrace_scope(), self.0.clock), ..ours }
    }

    fn smoke_test(&self, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
        let pause = Self(Sampling { clock: self.0.clock, frequency: Some(999), ..Sampling::default() });
        sampler_smoke::test_sampler(&pause, self.0.clock, scratch, control)
    }

    fn abilities(&self) -> Option<String> {
        let is_barred = machine::ptrace_scope() == 1 && !rustix::process::geteuid().is_root();
        let attach = if is_barred { " kernel.yama.ptrace_scope is 1, so it cannot attach by `pid`." } else { "" };
        Some(format!("Built in. Samples CPU or wall time; kernel time goes to the calling line.{attach}"))
    }
}
