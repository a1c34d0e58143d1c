//! The built-in samplers, which need no perf and no root. They differ in how a running thread is made to stand still.
//!
//! With `signal` it does so by itself: see `signal.c`. With `pause` it is traced, but only for the microseconds that a copy of its
//! registers and stack takes, or until a transfer that this cut short is complete. So signals and exit statuses go
//! their usual way, and our death leaves nothing stopped.

mod family;
mod goroutines;
mod pace;
mod recorder;
mod repair;
mod short_threads;
mod sink;
mod thread;
#[cfg(target_arch = "x86_64")]
mod transfer;
mod waits;

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::profiler::{Identity, Profiler, SmokeOutcome};
use super::sampler::{Ability::*, Capture, Sampler, SamplerKind, Sampling};
use super::sampler_smoke;
use crate::binary::catalog::Search;
use crate::binary::elf::Elf;
use crate::error::{Error, Result};
use crate::model::execution::Execution;
use crate::model::language::Language;
use crate::model::notice::Notice;
use crate::model::waiting::Clock;
use crate::process::control::Control;
use crate::process::plan::Plan;
use crate::process::sandbox::DENIED;
use crate::process::{machine, running};
use crate::runtimes::expected::{language, language_behind_wrappers};
use crate::runtimes::hooks::Hooks;
use sink::{Settings, Signals};

pub use recorder::main;

pub const SUBCOMMAND: &str = "__pause";
const CAPTURE: &str = "pause.data";
/// Each look costs a running thread tens of microseconds.
const HIGHEST_DEFAULT_FREQUENCY: u32 = 499;

pub const KIND: SamplerKind = SamplerKind {
    name: "pause",
    abilities: &[General, WallClock, Attach, Load, Delay, Frequency, StackBytes],
    // Only these two read Python's frames, and perf beside them would add nothing but time.
    suits: |sampling| language(&sampling.launch) == Some(Language::Python) && !(SIGNAL.suits)(sampling),
    prepare: |sampling| {
        if DENIED.ptrace {
            let remedy = "Only the wall clock and `pid` need it. In Docker, `--cap-add SYS_PTRACE` allows it.";
            return Err(Error::unavailable("A sandbox denies ptrace.", remedy));
        }
        // Opening a process's memory takes the same right as tracing it.
        let is_open = |pid: &u32| {
            let denied = |error: std::io::Error| error.kind() == std::io::ErrorKind::PermissionDenied;
            !std::fs::File::open(format!("/proc/{pid}/mem")).is_err_and(denied)
                // Another look of ours may be under way.
                && (0..3).any(|_| running::tracer(*pid).is_none())
        };
        match sampling.pid.filter(|pid| !is_open(pid)) {
            Some(pid) => Err(Error::argument("pid", running::why_denied(pid))),
            None => Ok(Box::new(Pause { sampling: sampling.clone(), library: None })),
        }
    },
};

pub const SIGNAL: SamplerKind = SamplerKind {
    name: "signal",
    abilities: &[General, Load, Delay, Frequency, StackBytes],
    suits: |sampling| {
        language_behind_wrappers(&sampling.launch) == Some(Language::Python)
            && SIGNAL.unmet(sampling).is_none()
            && sampling.frequency.is_none_or(|asked| asked <= machine::ticks_a_second())
    },
    prepare: |sampling| {
        let (launch, hooks) = (&sampling.launch, Hooks::new()?);
        if language(launch).is_none() && Elf::open(&launch.program).is_ok_and(|elf| !elf.has_section(".interp")) {
            return Err(Error::unavailable(
                format!("{} is linked statically, so only perf or ptrace could sample it.", launch.program.display()),
                "Link it without -static, or count its instructions with `execution_counts`.",
            ));
        }
        let library = hooks.install("fermiscope-signal.so", include_bytes!(concat!(env!("OUT_DIR"), "/signal.so")))?;
        Ok(Box::new(Pause { sampling: sampling.clone(), library: Some((library, hooks)) }))
    },
};

/// Beside another sampler: finds the runtimes, and samples only the processes that run Python.
pub fn watch_python(plan: &mut Plan, capture: &Path, sampling: &Sampling) -> Result<()> {
    Pause { sampling: sampling.clone(), library: None }.record(plan, capture, true)
}

struct Pause {
    sampling: Sampling,
    /// For `signal`.
    library: Option<(PathBuf, Hooks)>,
}

impl Pause {
    fn kind(&self) -> &'static SamplerKind {
        if self.library.is_some() { &SIGNAL } else { &KIND }
    }

    fn record(&self, plan: &mut Plan, capture: &Path, only_python: bool) -> Result<()> {
        let settings = Settings {
            capture: capture.into(),
            pid: plan.attach_to,
            is_wall: self.sampling.clock == Clock::Wall,
            frequency: self.frequency() as u32,
            stack_bytes: self.sampling.stack_bytes(),
            keeps_stacks: self.sampling.keeps_stacks,
            load_marker: plan.load.as_mut().map(|load| load.marker.insert(capture.with_extension("loaded")).clone()),
            delay_s: self.sampling.delay_s.unwrap_or(0.0),
            duration_s: plan.duration_s,
            only_python,
            may_hurry_perf: only_python && self.sampling.frequency.is_none() && plan.attach_to.is_none(),
            signals: self.library.as_ref().map(|(library, _)| Signals {
                library: library.clone(),
                tick: Duration::from_secs(1) / machine::ticks_a_second(),
                may_stop_go: DENIED.ptrace,
            }),
        };
        plan.ancestor = vec![SUBCOMMAND.into(), serde_json::to_string(&settings).map_err(Error::internal)?];
        Ok(())
    }
}

impl Sampler for Pause {
    fn frequency(&self) -> f64 {
        let wanted =
            self.sampling.frequency.unwrap_or(self.sampling.default_frequency().min(HIGHEST_DEFAULT_FREQUENCY));
        if self.library.is_some() { wanted.min(machine::ticks_a_second()) } else { wanted }.into()
    }

    fn instrument(&self, plan: &mut Plan, folder: &Path) -> Result<()> {
        plan.warm_up_s = self.sampling.delay_s;
        self.library.iter().for_each(|(library, _)| plan.launch.preload(library));
        self.record(plan, &folder.join(CAPTURE), false)
    }

    fn captures(&self, _: &Path) -> Vec<String> {
        vec![CAPTURE.into()]
    }

    fn read(&self, folder: &Path, _: &Execution, search: &Search) -> Result<Capture> {
        let read =
            crate::formats::pause::read(&folder.join(CAPTURE), search).map(crate::runtimes::python::stacks::merge);
        let read = read.map(|mut it| (it.profile.caveats.extend(self.take_faults()), it).1);
        Ok(read.map_err(|error| format!("The sampler left no readable capture. {error}")))
    }

    fn take_faults(&self) -> Option<Notice> {
        self.library.as_ref()?.1.take_faults()
    }
}

impl Profiler for Pause {
    fn identity(&self) -> Identity<'_> {
        let ours = Identity::built_in(self.kind().name);
        Identity {
            fingerprint: format!("{} {} {:?}", ours.fingerprint, machine::ptrace_scope(), self.sampling.clock),
            ..ours
        }
    }

    fn smoke_test(&self, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
        let sampling = Sampling { clock: self.sampling.clock, frequency: Some(999), ..Sampling::default() };
        sampler_smoke::test_sampler(&*(self.kind().prepare)(&sampling)?, self.sampling.clock, scratch, control)
    }

    fn abilities(&self) -> Option<String> {
        if self.library.is_some() {
            let rate = machine::ticks_a_second();
            return Some(format!(
                "Built in, and needs neither perf nor ptrace. Samples CPU time {rate} times a second."
            ));
        }
        let is_barred = machine::ptrace_scope() == 1 && !rustix::process::geteuid().is_root();
        let attach = if is_barred { " kernel.yama.ptrace_scope is 1, so it cannot attach by `pid`." } else { "" };
        Some(format!("Built in. Samples CPU or wall time; kernel time goes to the calling line.{attach}"))
    }
}
