//! A runtime's smoke tests: a small program in its language, run by the very interpreter that the user's runs in.

use std::path::Path;
use std::process::Command;

use super::heap::HeapSampler;
use super::sampler::Managed;
use super::smoke_program::{check_time, smoke_launch};
use crate::analysis::costs::under;
use crate::analysis::names::matching::mark;
use crate::error::{Error, Result};
use crate::formats::frames::Frames;
use crate::model::language::{Language, RuntimeUse};
use crate::model::units::{Unit, clip};
use crate::process::control::Control;
use crate::process::output_of;
use crate::process::own::own_path;
use crate::process::plan::Plan;
use crate::process::sandbox::DENIED;
use crate::profilers::profiler::{Identity, Profiler, SmokeOutcome, file_fingerprint, verdict};
use crate::profilers::sampler::{SamplerKind, Sampling};
use crate::profilers::{pause, sampler_smoke};
use crate::runtimes::registry;

/// What each program's `leak` holds at its end.
const LEAKED_BYTES: f64 = 16e6;

#[derive(Clone, Copy)]
pub enum Measure {
    /// Beside this native sampler.
    Time(&'static SamplerKind),
    Heap,
}

pub struct KnownAnswer {
    runtime: RuntimeUse,
    measure: Measure,
}

impl KnownAnswer {
    /// `None` for a program that cannot run ours: one that embeds its runtime, or that Go has built.
    pub fn of(runtime: &RuntimeUse, measure: Measure) -> Option<Self> {
        let path = runtime.program.to_string_lossy();
        let runs_others = Language::of_interpreter(&path) == Some(runtime.language) || path.ends_with("/bin/go");
        (runs_others && runtime.program.is_file()).then(|| Self { runtime: runtime.clone(), measure })
    }

    pub fn on_path(language: Language, measure: Measure) -> Result<Self> {
        let name = registry::of(language).command;
        let missing = |_| {
            Error::unavailable(
                format!("`{name}` is not on PATH."),
                format!("It is needed only for {} programs.", language.runtime()),
            )
        };
        Ok(Self { runtime: RuntimeUse { language, program: which::which(name).map_err(missing)? }, measure })
    }

    /// For `doctor`.
    pub fn locate(language: Language) -> Result<Box<dyn Profiler>> {
        let kind = if language == Language::Python || DENIED.ptrace { &pause::SIGNAL } else { &pause::KIND };
        Ok(Box::new(Self::on_path(language, Measure::Time(kind))?))
    }

    fn test_time(&self, kind: &SamplerKind, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
        let launch = smoke_launch(&self.runtime, scratch, "time")?;
        let sampling = Sampling { launch: launch.clone(), ..Sampling::default() };
        let sampler = Managed::around((kind.prepare)(&sampling)?, &sampling)?;
        sampler_smoke::with_retries(scratch, check_time, |folder| {
            Ok(sampler_smoke::sample(&*sampler, launch.clone(), folder, control)?.map(|read| read.profile))
        })
    }

    fn test_heap(&self, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
        let sampler = HeapSampler::new(self.runtime.language, LEAKED_BYTES, false)?;
        let (mut plan, mut frames) =
            (Plan::new(smoke_launch(&self.runtime, scratch, "heap")?, 300.0), Frames::default());
        sampler.instrument(&mut plan)?;
        let execution = crate::process::execute_whole(&plan, control)?;
        sampler.collect(scratch)?;
        let heaps = sampler.read(scratch, &mut frames.builder)?;
        let profile = frames.finish();
        let is_leaks = under(&profile, &mark(&profile, &["leak".into()]));
        let snapshots = heaps.iter().flat_map(|heap| &heap.snapshots).filter_map(|snapshot| snapshot.holders.as_ref());
        let leaked = snapshots.map(|holders| holders.iter().filter(|it| is_leaks[it.0.index()]).map(|it| it.1).sum());
        let held = leaked.max().unwrap_or(0u64) as f64;
        let miss = format!(
            "It measured a known leak of {} as {}. {} {}",
            Unit::Bytes.show(LEAKED_BYTES),
            Unit::Bytes.show(held),
            self.runtime.language.known_versions(),
            clip(&execution.stderr.tail, 200)
        );
        Ok(verdict((0.75..1.4).contains(&(held / LEAKED_BYTES)), miss))
    }
}

impl Profiler for KnownAnswer {
    fn identity(&self) -> Identity<'_> {
        let RuntimeUse { language, program } = &self.runtime;
        let measure = if let Measure::Time(kind) = self.measure { kind.name } else { "heap" };
        let fingerprint = format!("{} {measure} {}", file_fingerprint(program), file_fingerprint(&own_path()));
        Identity::new(language.profiler(), fingerprint, move || {
            let said =
                output_of(Command::new(program).arg(registry::of(*language).version_argument)).unwrap_or_default();
            clip(said.lines().next().unwrap_or("unknown"), 60)
        })
    }

    fn smoke_test(&self, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
        match self.measure {
            Measure::Time(kind) => self.test_time(kind, scratch, control),
            Measure::Heap => self.test_heap(scratch, control),
        }
    }
}
