//! Memcheck, Helgrind, Massif and DHAT.

use std::path::{Path, PathBuf};

use super::files::{self, outputs};
use super::{Valgrind, output_pattern, run_smoke_workload};
use crate::error::Result;
use crate::formats::frames::Frames;
use crate::formats::{dhat, massif, memcheck, text};
use crate::model::memory::{FaultKind, LeakKind};
use crate::process::control::Control;
use crate::process::plan::Plan;
use crate::profilers::heap_smoke;
use crate::profilers::profiler::{Identity, Profiler, SmokeOutcome};
use crate::profilers::smoke_workloads::{heap as known, race};

/// Where Massif writes what is live at exit, of which it takes no snapshot.
pub const MASSIF_AT_EXIT: &str = "at-exit.";

#[derive(Clone, Debug, Default)]
pub struct CheckOptions {
    pub tracks_origins: bool,
    pub tracks_descriptors: bool,
    pub writes_suppressions: bool,
    pub suppressions: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub enum Mode {
    Memcheck(CheckOptions),
    Helgrind(CheckOptions),
    Massif { stacks: bool, pages: bool },
    Dhat,
}

#[derive(Clone)]
pub struct MemoryTool {
    valgrind: Valgrind,
    pub mode: Mode,
}

impl MemoryTool {
    pub fn locate(mode: Mode) -> Result<Self> {
        Ok(Self { valgrind: Valgrind::locate()?, mode })
    }

    pub fn plan(&self, plan: Plan, folder: &Path) -> Plan {
        let file = |flag: &str, name: &str| format!("--{flag}={}", output_pattern(folder, name));
        let words = |flags: &str| flags.split(' ').map(str::to_owned).collect::<Vec<_>>();
        // The first -v names each binary that ran, and the second says where it lay. In Rust, the user's own frame can be the 18th.
        let mut flags =
            words(&format!("--tool={} -v -v --read-inline-info=yes --fullpath-after= --num-callers=60", self.name()));
        match &self.mode {
            Mode::Memcheck(options) | Mode::Helgrind(options) => {
                flags.extend(words("--xml=yes --error-limit=no --keep-debuginfo=yes"));
                flags.extend(words(match self.mode {
                    // Without it a thread that spins can keep the others from running.
                    Mode::Helgrind(_) => "--fair-sched=try",
                    _ => "--leak-check=full --show-leak-kinds=all",
                }));
                flags.push(file("xml-file", &format!("{}.%p.xml{}", self.name(), files::FRESH)));
                let switches = [
                    (options.tracks_origins, "--track-origins=yes"),
                    (options.tracks_descriptors, "--track-fds=yes"),
                    (options.writes_suppressions, "--gen-suppressions=all"),
                ];
                flags.extend(switches.iter().filter(|(is_on, _)| *is_on).map(|(_, flag)| (*flag).to_owned()));
                flags.extend(options.suppressions.iter().map(|path| format!("--suppressions={}", path.display())));
            }
            Mode::Massif { stacks, pages } => {
                // A site that is small beside a large table may be the one that grows, so every snapshot lists all.
                flags.extend(words("--detailed-freq=1 --threshold=0.01 --depth=50 --peak-inaccuracy=0.1"));
                flags.push(file("massif-out-file", "massif.%p.out"));
                flags.extend(stacks.then(|| "--stacks=yes".into()));
                if *pages {
                    flags.push("--pages-as-heap=yes".into());
                } else {
                    flags.extend([
                        "--xtree-memory=allocs".into(),
                        file("xtree-memory-file", &format!("{MASSIF_AT_EXIT}%p.ms")),
                    ]);
                }
            }
            Mode::Dhat => flags.push(file("dhat-out-file", "dhat.%p.json")),
        }
        self.valgrind.wrap(plan, folder, flags)
    }

    /// Each is named `TOOL.PID.…`.
    pub fn captures(&self, folder: &Path, first_pid: u32) -> Vec<String> {
        outputs(folder, &format!("{}.", self.name()), first_pid)
    }

    /// Checks a smoke test's capture.
    fn check_known(&self, path: &Path) -> Result<SmokeOutcome> {
        let (mut frames, input) = (Frames::default(), text::open(path)?);
        let heap = match self.mode {
            Mode::Memcheck(_) => {
                let leaks = memcheck::read(input, &mut frames).leaks;
                // A stale register may still point at the last block, but not at all of them.
                let finds_losses = leaks.iter().any(|leak| leak.kind == LeakKind::Definite);
                let lost = leaks.iter().filter(|_| finds_losses).map(|leak| (leak.stack, leak.bytes));
                return Ok(heap_smoke::check_bytes(&frames.finish(), lost, known::LEAKS, known::LEAKED_BYTES));
            }
            Mode::Helgrind(_) => {
                let faults = memcheck::read(input, &mut frames).faults;
                let races = faults.iter().filter(|it| it.kind == FaultKind::Race).map(|it| (it.stack, 1));
                let is_found = heap_smoke::sum_under(&frames.finish(), races, race::RACES) > 0;
                return Ok(is_found.then_some(()).ok_or("It missed a planted race.".into()));
            }
            Mode::Massif { .. } => massif::read(path, input, &mut frames)?,
            Mode::Dhat => dhat::read(path, input, &mut frames)?,
        };
        Ok(heap_smoke::check_heap(&frames.finish(), &heap))
    }
}

impl Profiler for MemoryTool {
    fn identity(&self) -> Identity<'_> {
        let tool = match self.mode {
            Mode::Memcheck(_) => "memcheck",
            Mode::Helgrind(_) => "helgrind",
            Mode::Massif { .. } => "massif",
            Mode::Dhat => "dhat",
        };
        self.valgrind.identity(tool, false)
    }

    fn smoke_test(&self, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
        // The caller's suppressions and options must not change the known answer.
        let mode = match self.mode {
            Mode::Memcheck(_) => Mode::Memcheck(CheckOptions::default()),
            Mode::Helgrind(_) => Mode::Helgrind(CheckOptions::default()),
            Mode::Massif { .. } => Mode::Massif { stacks: false, pages: false },
            Mode::Dhat => Mode::Dhat,
        };
        let plain = Self { mode, ..self.clone() };
        let workload = if matches!(self.mode, Mode::Helgrind(_)) { race::NAME } else { known::NAME };
        let execution = run_smoke_workload(workload, scratch, control, |plan| plain.plan(plan, scratch))?;
        Ok(execution.and_then(|execution| {
            let capture = plain.captures(scratch, execution.pid).pop().ok_or("It wrote no results.")?;
            plain.check_known(&scratch.join(capture)).map_err(|error| error.to_string())?
        }))
    }
}
