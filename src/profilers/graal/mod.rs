//! Truffle's own tools, on any language's launcher: the CPU sampler, the CPU tracer and the compiler's log.

pub mod jit;
pub mod launcher;
mod smoke;

use std::path::Path;

use super::profiler::{Identity, Profiler, SmokeOutcome};
use super::sampler::{Ability, Capture, Sampler, SamplerKind, Sampling};
use crate::binary::catalog::Search;
use crate::error::Result;
use crate::formats::graal;
use crate::model::execution::Execution;
use crate::model::profile::Profile;
use crate::model::units::clip;
use crate::process::control::Control;
use crate::process::plan::Plan;
use launcher::Launcher;

/// Truffle's own default. Each sample stops every guest thread.
const DEFAULT_PERIOD_MS: u32 = 10;
const SMOKE_PERIOD_MS: u32 = 2;
/// A JVM writes its profile as it shuts down.
const GRACE_S: f64 = 20.0;

pub const SAMPLER: SamplerKind = SamplerKind {
    name: launcher::NAME,
    abilities: &[Ability::Delay, Ability::Frequency],
    suits: |sampling| launcher::is_truffle(&sampling.launch.program),
    prepare: |sampling| {
        let period_ms = sampling.frequency.map_or(DEFAULT_PERIOD_MS, |frequency| (1000 / frequency.max(1)).max(1));
        Instrument::prepare(sampling, Mode::Sample { period_ms, delay_s: sampling.delay_s.unwrap_or(0.0) })
    },
};

pub const COUNTER: SamplerKind =
    SamplerKind { abilities: &[], prepare: |sampling| Instrument::prepare(sampling, Mode::Count), ..SAMPLER };

/// For `doctor`.
pub fn locate() -> Result<Box<dyn Profiler>> {
    let mode = Mode::Sample { period_ms: DEFAULT_PERIOD_MS, delay_s: 0.0 };
    Ok(Box::new(Instrument { launcher: Launcher::locate()?, mode, sampling: Sampling::default() }))
}

/// Options go first, as all that follows the script is the script's.
fn add_options(plan: &mut Plan, options: Vec<String>) {
    plan.launch.argv.splice(1..1, options);
    plan.grace_s = GRACE_S;
}

#[derive(Clone, Copy)]
enum Mode {
    Sample { period_ms: u32, delay_s: f64 },
    Count,
}

struct Instrument {
    launcher: Launcher,
    mode: Mode,
    sampling: Sampling,
}

impl Instrument {
    fn prepare(sampling: &Sampling, mode: Mode) -> Result<Box<dyn Sampler>> {
        let launcher = Launcher::new(&sampling.launch, sampling.smoke_program.as_deref())?;
        Ok(Box::new(Self { launcher, mode, sampling: sampling.clone() }))
    }

    fn tool(&self) -> &'static str {
        if let Mode::Count = self.mode { "cputracer" } else { "cpusampler" }
    }

    fn capture(&self) -> String {
        format!("{}.json", self.tool())
    }

    fn options(&self, mode: Mode, folder: &Path) -> Vec<String> {
        let file = format!(".OutputFile={}", folder.join(self.capture()).display());
        let mut options = vec![String::new(), ".Output=json".into(), file];
        match mode {
            Mode::Sample { period_ms, delay_s } => options.extend([
                format!(".Period={period_ms}"),
                format!(".Delay={:.0}", 1e3 * delay_s),
                ".GatherHitTimes".into(),
            ]),
            Mode::Count if self.launcher.language.is_some_and(|language| language.traces_only_statements) => {
                options.push(".TraceStatements".into());
            }
            Mode::Count => {}
        }
        options.iter().map(|option| format!("--{}{option}", self.tool())).collect()
    }

    fn profile(&self, folder: &Path) -> std::result::Result<Profile, String> {
        graal::read(&folder.join(self.capture())).map_err(|error| {
            format!(
                "--{} left no readable capture. It is written at exit, so the program must not crash, be killed or \
                 call _exit. {}",
                self.tool(),
                clip(&error.to_string(), 300)
            )
        })
    }
}

impl Sampler for Instrument {
    fn frequency(&self) -> f64 {
        if let Mode::Sample { period_ms, .. } = self.mode { 1e3 / f64::from(period_ms) } else { 0.0 }
    }

    fn instrument(&self, plan: &mut Plan, folder: &Path) -> Result<()> {
        add_options(plan, self.options(self.mode, folder));
        Ok(())
    }

    fn captures(&self, _: &Path) -> Vec<String> {
        vec![self.capture()]
    }

    fn read(&self, folder: &Path, _: &Execution, _: &Search) -> Result<Capture> {
        let launch = &self.sampling.launch;
        Ok(self.profile(folder).map(|mut profile| {
            if let Some(guest) = &mut profile.guest {
                guest.ran_s += self.sampling.delay_s.unwrap_or(0.0);
                guest.compiler_off = launch.argv.iter().any(|word| word.ends_with("engine.Compilation=false"));
            }
            for file in &mut profile.files {
                if launch.cwd.join(&file).is_file() {
                    *file = launch.cwd.join(&file).to_string_lossy().into();
                }
            }
            profile.into()
        }))
    }

    fn sees_guest(&self) -> bool {
        true
    }
}

impl Profiler for Instrument {
    fn identity(&self) -> Identity<'_> {
        self.launcher.identity(self.tool())
    }

    fn smoke_test(&self, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
        let mode = match self.mode {
            Mode::Sample { .. } => Mode::Sample { period_ms: SMOKE_PERIOD_MS, delay_s: 0.0 },
            Mode::Count => Mode::Count,
        };
        super::sampler_smoke::with_retries(scratch, smoke::check, |folder| {
            let ran = self.launcher.run_smoke(self.options(mode, folder), folder, control)?;
            Ok(ran.and_then(|()| self.profile(folder)))
        })
    }

    fn abilities(&self) -> Option<String> {
        Some(format!(
            "Samples guest functions, with their tiers. Tried with {}.",
            self.launcher.launch.program.display()
        ))
    }
}
