//! Linux perf.

mod permissions;
pub mod stat;

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Packages, Profiler, SmokeOutcome, file_fingerprint, smoke_workloads};
use crate::binary::catalog::Search;
use crate::error::Result;
use crate::formats::Format;
use crate::model::units::clip;
use crate::process::control::Control;
use crate::process::plan::{Launch, Observer, Plan};
use crate::process::{self, output_of};

const PACKAGES: Packages =
    Packages { debian: "linux-perf", ubuntu: "linux-tools-generic linux-tools-$(uname -r)", others: "perf" };

/// A timer: it works with hardware counters and without, and its weights are nanoseconds.
pub const DEFAULT_EVENT: &str = "cpu-clock";
/// perf's own 8 KiB loses the whole stack to one large frame.
pub const DEFAULT_STACK_BYTES: u32 = 32 << 10;
pub const LARGEST_STACK_BYTES: u32 = 65528;

#[derive(Clone)]
pub struct Perf {
    path: PathBuf,
    pub sees_kernel: bool,
}

#[derive(Clone, Debug)]
pub struct Sampling {
    pub event: String,
    pub frequency: u32,
    pub stack_bytes: u32,
    pub delay_s: Option<f64>,
}

impl Default for Sampling {
    fn default() -> Self {
        // Not a round number, so that it does not run in step with the program's timers.
        Self { event: DEFAULT_EVENT.into(), frequency: 999, stack_bytes: DEFAULT_STACK_BYTES, delay_s: None }
    }
}

impl Perf {
    pub fn locate() -> Result<Self> {
        Ok(Self { path: PACKAGES.find("perf")?, sees_kernel: permissions::may_sample_kernel() })
    }

    pub fn record(&self, sampling: &Sampling, capture: &Path) -> Observer {
        let mut argv = vec![self.path.to_string_lossy().into_owned()];
        // perf's own handling of build ids and BPF costs a second; the kernel can put the ids in the mappings.
        let fixed = "record --control fd:0,1 --no-bpf-event -B -N --max-size 8G";
        argv.extend(fixed.split(' ').map(str::to_owned));
        if permissions::kernel_reports_build_ids() {
            argv.push("--buildid-mmap".into());
        }
        if !self.sees_kernel {
            // Without the second, such a user is denied call stacks altogether.
            argv.extend(["--all-user".into(), "--user-callchains".into()]);
        }
        if sampling.delay_s.is_some() {
            argv.push("--delay=-1".into());
        }
        argv.extend([
            format!("--event={}", sampling.event),
            format!("--freq={}", sampling.frequency),
            format!("--call-graph=dwarf,{}", sampling.stack_bytes / 8 * 8),
            format!("--mmap-pages={}", permissions::buffer_pages()),
            format!("--output={}", capture.display()),
        ]);
        Observer { argv, delay_s: sampling.delay_s, ends_on_interrupt: false }
    }

    /// perf's complaint in a sentence or two, with the remedy.
    pub fn explain(&self, messages: &str) -> String {
        let lines = messages.lines().map(str::trim).take_while(|line| !line.starts_with("Usage:"));
        let said = clip(&lines.filter(|line| !line.is_empty() && *line != "Error:").collect::<Vec<_>>().join(" "), 220);
        let mentions = |signs: &[&str]| signs.iter().any(|sign| messages.contains(sign));
        let remedy = if mentions(&["Permission error mapping pages"]) {
            "Raise the locked-memory limit (`ulimit -l`), or wait for this user's other perf to end.".into()
        } else if mentions(&["paranoid", "ermission", "not permitted", "Access to performance"]) {
            permissions::remedy()
        } else if mentions(&["not found for kernel", "unknown option"]) {
            format!("Install perf 5.12 or newer for this kernel: `{}`.", PACKAGES.install_command())
        } else {
            "Call `doctor` to see what works here.".into()
        };
        format!("perf failed{}{said} {remedy}", if said.is_empty() { " without a word." } else { ": " })
    }

    fn has_hardware_counters(&self) -> bool {
        let mut command = Command::new(&self.path);
        command.args(["stat", "-x,", "--log-fd", "1", "-e", "instructions:u", "true"]);
        output_of(&mut command)
            .is_some_and(|counts| counts.lines().any(|line| line.starts_with(|c: char| c.is_ascii_digit())))
    }
}

/// Whether perf refused the event that was asked for.
pub fn rejects_event(messages: &str) -> bool {
    let signs =
        ["event syntax error", "is not supported", "unknown tracepoint", "doesn't support sampling", "Cannot find PMU"];
    signs.iter().any(|sign| messages.contains(sign))
}

impl Profiler for Perf {
    fn name(&self) -> &'static str {
        "perf"
    }

    fn fingerprint(&self) -> String {
        format!("{} {} {}", file_fingerprint(&self.path), self.sees_kernel, permissions::paranoia())
    }

    fn version(&self) -> String {
        let said = output_of(Command::new(&self.path).arg("--version")).unwrap_or("unknown".into());
        clip(said.trim_start_matches("perf version "), 60)
    }

    fn smoke_test(&self, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
        let capture = scratch.join("perf.data");
        let mut plan = Plan::new(Launch::of_self(&[smoke_workloads::SUBCOMMAND, smoke_workloads::cpu::NAME]), 60.0);
        plan.observer = Some(self.record(&Sampling::default(), &capture));
        if let Some(messages) = process::execute_whole(&plan, control)?.observer_failure {
            return Ok(Err(self.explain(&messages)));
        }
        Ok(match Format::PerfData.read_profile(&capture, &Search { names_only: true, ..Search::default() }) {
            Ok(read) => smoke_workloads::check_cpu_profile(&read.profile),
            Err(_) => Err("It wrote no capture that can be read. Check that `perf` on PATH is the real one.".into()),
        })
    }

    fn abilities(&self) -> Option<String> {
        let kernel = if self.sees_kernel {
            "user and kernel code"
        } else {
            "user code only (kernel code needs root or CAP_PERFMON)"
        };
        let counters = if self.has_hardware_counters() { "hardware counters work" } else { "no hardware counters" };
        Some(format!("Samples {kernel}; {counters}."))
    }
}
