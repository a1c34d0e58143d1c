//! `perf record` as a back end of `cpu_sampler`.

use std::path::Path;

use super::{Perf, permissions, rejects_event, runner, short_lived};
use crate::binary::catalog::Search;
use crate::error::{Error, Result};
use crate::formats::perf_data;
use crate::model::execution::{Ending, Execution, Usage};
use crate::model::notice::Code;
use crate::model::units::{Unit, clip, decimals, percent};
use crate::model::waiting::Clock;
use crate::process::control::Control;
use crate::process::plan::{Observer, Plan};
use crate::process::tree;
use crate::profilers::profiler::{Identity, Profiler, SmokeOutcome};
use crate::profilers::sampler::{Ability::*, Capture, DROPPED, Sampler, SamplerKind, Sampling};
use crate::profilers::sampler_smoke;

const CAPTURE: &str = "perf.data";
/// A timer: it works with hardware counters and without, and its weights are nanoseconds.
pub const DEFAULT_EVENT: &str = "cpu-clock";

pub const KIND: SamplerKind = SamplerKind {
    name: "perf",
    abilities: &[General, Attach, Load, Delay, Events, Frequency, StackBytes, Kernel],
    suits: |_| false,
    prepare: |sampling| {
        if sampling.pid.and_then(tree::member).is_some_and(|process| process.is_zombie) {
            let problem =
                "its main thread has exited, and perf then finds none of its code. Use `profiler: \"pause\"`.";
            return Err(Error::argument("pid", problem));
        }
        Ok(Box::new(Recorder { perf: Perf::locate()?, sampling: sampling.clone() }))
    },
};

struct Recorder {
    perf: Perf,
    sampling: Sampling,
}

impl Sampler for Recorder {
    fn frequency(&self) -> f64 {
        self.sampling.frequency.unwrap_or(self.sampling.default_frequency()).into()
    }

    fn instrument(&self, plan: &mut Plan, folder: &Path) -> Result<()> {
        let sampling = &self.sampling;
        let mut argv = vec![self.perf.path.to_string_lossy().into_owned()];
        // perf's own handling of build ids and BPF costs a second; the kernel can put the ids in the mappings.
        argv.extend(["record", "--control", runner::CONTROL, "--no-bpf-event", "-B", "-N"].map(str::to_owned));
        if permissions::kernel_reports_build_ids() {
            argv.push("--buildid-mmap".into());
        }
        if !self.perf.sees_kernel {
            // Without the second, such a user is denied call stacks altogether.
            argv.extend(["--all-user".into(), "--user-callchains".into()]);
        }
        let delay_s = sampling.delay_s.or(plan.load.as_ref().map(|_| 0.0));
        if delay_s.is_some() {
            argv.push("--delay=-1".into());
        }
        argv.extend([
            format!("--event={}", sampling.event.as_deref().unwrap_or(DEFAULT_EVENT)),
            format!("--freq={}", self.frequency()),
            // The clock of a jitdump.
            "--clockid=monotonic".into(),
            format!("--call-graph=dwarf,{}", sampling.stack_bytes() / 8 * 8),
            format!("--mmap-pages={}", permissions::buffer_pages()),
        ]);
        let capture = folder.join(CAPTURE).to_string_lossy().into_owned();
        let runner = if sampling.keeps_stacks {
            argv.extend(["--max-size".into(), "8G".into(), format!("--output={capture}")]);
            Vec::new()
        } else {
            argv.push("--output=-".into());
            vec![runner::SUBCOMMAND.into(), capture]
        };
        plan.observer = Some(Observer { argv, delay_s, ends_on_interrupt: false, runner });
        Ok(())
    }

    fn captures(&self, _: &Path) -> Vec<String> {
        vec![CAPTURE.into()]
    }

    fn read(&self, folder: &Path, execution: &Execution, search: &Search) -> Result<Capture> {
        let path = folder.join(CAPTURE);
        match (&execution.observer_failure, &self.sampling.event) {
            (Some(messages), _) if messages.contains("No space left") => return Err(Error::disk_full(&path)),
            (Some(messages), Some(event)) if rejects_event(messages) => {
                return Err(Error::argument(
                    "event",
                    format!(
                        "perf cannot sample {event:?} on this machine. `perf list` shows what it can; cpu-clock and page-faults need no hardware counters."
                    ),
                ));
            }
            // A perf that we had to kill after a time-out has still left a readable part.
            (Some(messages), _) if execution.ending != Ending::TimedOut => return Ok(Err(self.perf.explain(messages))),
            _ => {}
        }
        let mut read = match perf_data::read(&path, search) {
            Ok(read) => read,
            Err(error) => {
                return Ok(Err(format!(
                    "perf left no readable capture. Check that `perf` on PATH is the real one. {}",
                    clip(&error.to_string(), 300)
                )));
            }
        };
        read.profile.join_kinds_of_core();
        read.profile.partial |= execution.capture_is_full;
        let is_delayed = self.sampling.delay_s.is_some() || execution.load.is_some();
        short_lived::add_their_time(&mut read.profile, &execution.window, 1e9 / self.frequency(), is_delayed);
        let timer = read.profile.default_series().map(|it| &it.metric).filter(|it| it.unit == Unit::Nanoseconds);
        if let Some((timer, event)) = timer.zip(self.sampling.event.as_ref().filter(|it| !it.contains("-clock"))) {
            let message = format!(
                "This machine cannot count {event}, so perf sampled {} instead. Use `execution_counts` for simulated counts.",
                timer.name
            );
            read.profile.caveats.push(Code::EventSubstituted.says(message));
        }
        Ok(Ok(read))
    }

    fn why_uncovered(&self, used: &Usage) -> String {
        if self.perf.sees_kernel {
            return format!("{DROPPED} `profiler: \"signal\"` sees threads however short they are.");
        }
        format!(
            "This user cannot sample the kernel, where {}% of it went: use `profiler: \"pause\"`, which charges it to \
             the calling line, or run as root or with CAP_PERFMON.",
            decimals(percent(used.system_s, used.cpu_s()), 0)
        )
    }
}

impl Profiler for Recorder {
    fn identity(&self) -> Identity<'_> {
        self.perf.identity(KIND.name)
    }

    fn smoke_test(&self, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
        let plain = Self { perf: self.perf.clone(), sampling: Sampling::default() };
        sampler_smoke::test_sampler(&plain, Clock::Cpu, scratch, control)
    }

    fn abilities(&self) -> Option<String> {
        let kernel = if self.perf.sees_kernel {
            "user and kernel code"
        } else {
            "user code only (kernel code needs root or CAP_PERFMON)"
        };
        let counters =
            if self.perf.can_count("instructions:u") { "hardware counters work" } else { "no hardware counters" };
        Some(format!("Samples {kernel}; {counters}."))
    }
}
