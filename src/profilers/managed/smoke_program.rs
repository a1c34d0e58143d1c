//! Starts a runtime's small program with known answers, and checks its profile of time.

use std::path::Path;

use crate::analysis::costs::Costs;
use crate::analysis::names::matching::weigh_claim;
use crate::error::{IoContext, Result};
use crate::model::language::RuntimeUse;
use crate::model::profile::Profile;
use crate::process::plan::Launch;
use crate::profilers::profiler::SmokeOutcome;
use crate::runtimes::registry;
use crate::runtimes::runtime::SmokeProgram;

pub fn smoke_launch(runtime: &RuntimeUse, scratch: &Path, task: &str) -> Result<Launch> {
    let SmokeProgram { file, bytes, arguments, env } = registry::of(runtime.language).smoke;
    std::fs::write(scratch.join(file), bytes).doing("write", scratch)?;
    let program = runtime.program.clone();
    let argv = [&*program.to_string_lossy()].iter().chain(arguments).chain([&task]).map(|&word| word.into()).collect();
    let env = env.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    Ok(Launch { program, argv, cwd: scratch.into(), env, stdin: None })
}

pub fn check_time(profile: &Profile) -> SmokeOutcome {
    let costs = Costs::new(profile, profile.default_series().ok_or("It took no samples.")?);
    let [hot, cold, caller] = ["hot", "cold", "both"].map(|name| weigh_claim(&costs, &[name.into()]).share);
    if hot + cold >= 0.15 && (0.55..0.92).contains(&(hot / (hot + cold))) && caller >= 0.9 * (hot + cold) {
        return Ok(());
    }
    let versions = profile.runtimes.first().map(|it| it.language.known_versions());
    let cause = profile.caveats.first().map(|it| &*it.message).or(versions);
    Err(format!(
        "It measured a known 75:25 split as {:.0}:{:.0}. {} `profiler: \"perf\"` shows the machine code alone.",
        100.0 * hot,
        100.0 * cold,
        cause.unwrap_or("The runtime did not start.")
    ))
}
