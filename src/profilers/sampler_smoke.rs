//! Smoke tests of samplers: a built-in workload is sampled, and its known answer checked.

use std::path::Path;

use super::profiler::SmokeOutcome;
use super::sampler::{Capture, Sampler};
use super::smoke_workloads::{self, cpu, wall};
use crate::analysis::costs::{Costs, under};
use crate::analysis::names::matching::{mark, weigh_claim};
use crate::analysis::waiting::looks;
use crate::binary::catalog::Search;
use crate::error::{IoContext, Result};
use crate::model::profile::Profile;
use crate::model::waiting::{Clock, Reason};
use crate::process::control::Control;
use crate::process::plan::{Launch, Plan};

pub fn sample(sampler: &dyn Sampler, launch: Launch, scratch: &Path, control: &Control) -> Result<Capture> {
    let mut plan = Plan::new(launch, 60.0);
    sampler.instrument(&mut plan, scratch)?;
    let execution = crate::process::execute_whole(&plan, control)?;
    sampler.convert(scratch, &execution, control)?;
    sampler.read(scratch, &execution, &Search { names_only: true, ..Search::default() })
}

/// A busy machine can stall a sampler for much of so short a run, while a broken one misses every time. `record` gets
/// a new folder each time, and its own failure is final.
pub fn with_retries(
    scratch: &Path,
    check: impl Fn(&Profile) -> SmokeOutcome,
    record: impl Fn(&Path) -> Result<std::result::Result<Profile, String>>,
) -> Result<SmokeOutcome> {
    let mut outcome = Ok(());
    for folder in ["first", "second", "third"].map(|name| scratch.join(name)) {
        std::fs::create_dir(&folder).doing("create", &folder)?;
        match record(&folder)? {
            Ok(profile) => outcome = check(&profile),
            Err(cause) => return Ok(Err(cause)),
        }
        let Err(miss) = &outcome else { break };
        tracing::info!(miss, "a smoke test missed");
    }
    Ok(outcome)
}

/// For a sampler that takes any native program.
pub fn test_sampler(sampler: &dyn Sampler, clock: Clock, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
    let (workload, check): (_, fn(&Profile) -> SmokeOutcome) = match clock {
        Clock::Cpu => (cpu::NAME, check_cpu_profile),
        Clock::Wall => (wall::NAME, check_wall_profile),
    };
    // A blind spot says better than a wrong share why a test failed.
    let explained = |it: &Profile| check(it).map_err(|miss| it.caveats.first().map_or(miss, |it| it.message.clone()));
    with_retries(scratch, explained, |folder| {
        Ok(sample(sampler, smoke_workloads::launch(workload), folder, control)?.map(|read| read.profile))
    })
}

/// In times and not shares, as a busy machine stretches the running part.
fn check_wall_profile(profile: &Profile) -> SmokeOutcome {
    let series = profile.default_series().ok_or("It took no samples.")?;
    let milliseconds = |name: &str, reason: Option<Reason>| {
        let named = under(profile, &mark(profile, &[name.into()]));
        let found = looks(profile, series).filter(|(sample, it)| named[sample.node.index()] && it.reason() == reason);
        found.fold(0.0, |sum, (sample, _)| sum + sample.weight / 1e6)
    };
    let (asleep, busy) = (milliseconds(wall::ASLEEP, Some(Reason::Sleep)), milliseconds(cpu::HOT, None));
    if (0.5..3.0).contains(&(asleep / wall::SLEPT_MS as f64)) && busy >= 20.0 {
        return Ok(());
    }
    Err(format!(
        "It measured {} ms of sleep as {asleep:.0} ms, and 60 ms of work as {busy:.0} ms. This kernel or sandbox may lack /proc/PID/syscall.",
        wall::SLEPT_MS
    ))
}

/// Checks a sampled profile of the `cpu` workload.
fn check_cpu_profile(profile: &Profile) -> SmokeOutcome {
    let series = profile.default_series().filter(|series| series.sample_count() >= 10);
    let series = series.ok_or("It took almost no samples of a loop that ran for 120 ms.")?;
    let costs = Costs::new(profile, series);
    let share = |name: &str| weigh_claim(&costs, &[name.into()]).share;
    let (hot, cold, caller) = (share(cpu::HOT), share(cpu::COLD), share(cpu::CALLER));
    if hot + cold < 0.5 || !(0.55..0.92).contains(&(hot / (hot + cold))) {
        return Err(format!(
            "It measured a known 75:25 split as {:.0}:{:.0}. If this fermiscope binary was stripped, install one with its symbols.",
            100.0 * hot,
            100.0 * cold
        ));
    }
    if caller < 0.9 * (hot + cold) { Err("Its call stacks miss a known caller.".into()) } else { Ok(()) }
}
