//! What a back end of `cpu_sampler` provides.

use std::path::{Path, PathBuf};

use super::profiler::Profiler;
use crate::binary::catalog::Search;
use crate::binary::symbolize::Symbolized;
use crate::error::Result;
use crate::model::execution::{Execution, Usage};
use crate::model::language::Language;
use crate::model::notice::Notice;
use crate::model::waiting::Clock;
use crate::process::control::Control;
use crate::process::plan::{Launch, Plan};
use crate::runtimes::expected::language_behind_wrappers;

/// perf's own 8 KiB loses the whole stack to one large frame.
const DEFAULT_STACK_BYTES: u32 = 32 << 10;
pub const DROPPED: &str = "Samples were dropped, or the processes were too short-lived: try another `frequency`.";

pub struct SamplerKind {
    pub name: &'static str,
    pub abilities: &'static [Ability],
    /// Whether this is the right one for a command, whatever else would work.
    pub suits: fn(&Sampling) -> bool,
    /// Fails if the profiler is missing, or the program was not built for it.
    pub prepare: fn(&Sampling) -> Result<Box<dyn Sampler>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ability {
    /// It takes any native program as it is, so `auto` may choose it.
    General,
    WallClock,
    Attach,
    Load,
    Delay,
    Events,
    Frequency,
    StackBytes,
    /// It samples the kernel, if the user may. The others charge the kernel's time to its callers.
    Kernel,
}

impl SamplerKind {
    pub fn has(&self, ability: Ability) -> bool {
        self.abilities.contains(&ability)
    }

    /// The first argument that asks for more than it can do.
    pub fn unmet(&self, sampling: &Sampling) -> Option<&'static str> {
        let needs = [
            ("clock", sampling.clock == Clock::Wall, Ability::WallClock),
            ("pid", sampling.pid.is_some(), Ability::Attach),
            ("load", sampling.has_load, Ability::Load),
            ("delay_ms", sampling.delay_s.is_some(), Ability::Delay),
            ("event", sampling.event.is_some(), Ability::Events),
            ("frequency", sampling.frequency.is_some(), Ability::Frequency),
            ("stack_bytes", sampling.stack_bytes.is_some(), Ability::StackBytes),
        ];
        needs.into_iter().find(|&(_, is_asked, ability)| is_asked && !self.has(ability)).map(|(argument, ..)| argument)
    }
}

/// What the caller asked for.
#[derive(Clone, Debug, Default)]
pub struct Sampling {
    pub launch: Launch,
    pub pid: Option<u32>,
    pub clock: Clock,
    /// Anything but time on a CPU.
    pub event: Option<String>,
    pub frequency: Option<u32>,
    pub stack_bytes: Option<u32>,
    pub keeps_stacks: bool,
    pub delay_s: Option<f64>,
    pub has_load: bool,
    pub estimated_s: f64,
    /// How long sampling will last, if the run has a planned end.
    pub planned_s: Option<f64>,
    /// For a guest language that has no built-in smoke test.
    pub smoke_program: Option<PathBuf>,
    /// An interpreter is to be seen as the native program that it is.
    pub is_native_only: bool,
    /// On the CPU clock too.
    pub records_operations: bool,
}

impl Sampling {
    /// About 10,000 samples a thread tell shares to within a point, and more only fill the disk. But an estimate may
    /// be far too high, so only a planned duration lowers the rate all the way. No rate is round, so that it does not
    /// run in step with the program's timers.
    pub fn default_frequency(&self) -> u32 {
        match self.planned_s {
            Some(seconds) => (10_000.0 / seconds).clamp(99.0, 999.0) as u32 | 1,
            None if self.estimated_s > 200.0 => 249,
            None if self.estimated_s > 20.0 => 499,
            // Node is sampled twice over, by V8 too.
            None if self.estimated_s > 2.0 && language_behind_wrappers(&self.launch) == Some(Language::JavaScript) => {
                499
            }
            None => 999,
        }
    }

    pub fn stack_bytes(&self) -> u32 {
        self.stack_bytes.unwrap_or(DEFAULT_STACK_BYTES)
    }
}

/// `Err` says why the measurement is broken, and what to do.
pub type Capture = std::result::Result<Symbolized, String>;

pub trait Sampler: Profiler {
    /// Samples a second of one busy thread.
    fn frequency(&self) -> f64;

    /// Changes a plain run into one that leaves a capture in `folder`.
    fn instrument(&self, plan: &mut Plan, folder: &Path) -> Result<()>;

    /// After the run: whatever the profiler's own tools must do to make the capture readable.
    fn convert(&self, _folder: &Path, _execution: &Execution, _control: &Control) -> Result<()> {
        Ok(())
    }

    /// For a profiler that stands between us and the program: makes `execution` that of the program.
    fn correct(&self, _folder: &Path, _execution: &mut Execution) {}

    /// The names of the captures in `folder`, the main one first. It is asked before the run and after.
    fn captures(&self, folder: &Path) -> Vec<String>;

    /// Blind spots that apply to this run go into the profile's `caveats`.
    fn read(&self, folder: &Path, execution: &Execution, search: &Search) -> Result<Capture>;

    /// What its agents inside the program have noted since they were last asked. `read` adds it to the `caveats`.
    fn take_faults(&self) -> Option<Notice> {
        None
    }

    /// It sees a guest language's functions and tiers, and not the machine code that runs them.
    fn sees_guest(&self) -> bool {
        false
    }

    /// Why the samples may fall short of the CPU time that was used, and what to do.
    fn why_uncovered(&self, _used: &Usage) -> String {
        DROPPED.into()
    }
}
