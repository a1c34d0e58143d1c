//! Can this profile be believed, and does it bear out the estimate?

use super::{Check, Observation, Quantity, STOP_FACTOR, WARN_FACTOR, runtime_checks};
use crate::analysis::costs::calls::call_count;
use crate::analysis::costs::lines::OwnCode;
use crate::analysis::costs::{Amounts, Costs, under_any};
use crate::analysis::names::matching;
use crate::analysis::time::health;
use crate::binary::catalog::VDSO;
use crate::model::execution::Execution;
use crate::model::language::{Language, OVERHEAD};
use crate::model::notice::Code;
use crate::model::ownership::{is_foreign, is_interpreter, is_language_runtime};
use crate::model::profile::{BinaryState, Calls, Function, FunctionKind, Module, ModuleKind};
use crate::model::units::{Amount, Unit, clip, decimals, percent, significant};
use crate::spec::profiles::CallEstimate;

pub const MINIMUM_SAMPLES: u64 = 50;
/// Naming functions as hot claims this share of the time for them.
const CLAIMED_SHARE: f64 = 0.5;
/// With less than this in its own code, a better build of a dependency would hardly show.
const HOT_DEPENDENCY_SHARE: f64 = 0.15;

pub const DEBUG_INFO_REMEDY: &str = "Rebuild with -g (C, C++) or CARGO_PROFILE_RELEASE_DEBUG=true (Rust), and do not strip. `cargo run --release` as the command gets lines unasked.";
pub const OPTIMIZATION_REMEDY: &str = "Rebuild with -O2 -g (C, C++) or `cargo build --release` (Rust).";

pub fn name_top_functions(observation: &mut Observation, costs: &Costs<'_>) {
    let hottest = costs.functions().into_iter().filter(|row| row.own > 0.0).take(5);
    observation.top_functions = hottest.map(|row| costs.profile[row.function].name.clone()).collect();
    // A list of library functions says little about the program, so the user's costliest one joins it.
    let profile = costs.profile;
    let is_own: Vec<bool> = profile.files.iter().map(|file| !is_foreign(file)).collect();
    let own = OwnCode::new(profile, &is_own);
    let by_function = costs.leaves().filter_map(|(leaf, cost)| Some((own.charged(costs, leaf)?.function, cost)));
    let costliest = by_function.largest().map(|(function, _)| profile[function].name.clone());
    let unlisted = costliest.filter(|name| !observation.top_functions.contains(name));
    observation.top_functions.extend(unlisted);
}

/// Stops a run of too few samples, and otherwise weighs the claim that `hot` are hot.
pub fn check_claim(observation: &mut Observation, costs: &Costs<'_>, hot: &[String]) {
    if costs.series.sampled && costs.samples < MINIMUM_SAMPLES {
        observation.stops.push(Code::TooFewSamples.says(format!(
            "Only {} samples were taken, and under {MINIMUM_SAMPLES} cannot rank functions. Give the program more \
             work (about a second of CPU time), or raise `frequency`.",
            costs.samples
        )));
        return;
    }
    if hot.is_empty() {
        return;
    }
    let claim = matching::weigh_claim(costs, hot);
    let share = decimals(100.0 * claim.share, 1);
    let factor = (CLAIMED_SHARE / claim.share.max(0.001)).max(1.0);
    let (estimated, actual) = (Amount(100.0 * CLAIMED_SHARE), Amount(share));
    observation.checks.push(Check {
        name: "hot_functions_percent".into(),
        estimated,
        actual,
        factor: significant(factor, 3),
    });
    let names = clip(&hot.join(", "), 200);
    if factor > STOP_FACTOR {
        // With so many cut, they may have had the share that the gate asks for.
        let may_be_cut = |complete: &f64| 1.0 - complete / 100.0 + claim.share >= CLAIMED_SHARE / STOP_FACTOR;
        let cut = health::stacks_complete_percent(costs).filter(may_be_cut).map(|complete| {
            format!(
                "They may be among the callers that {}% of the stacks have lost. Name a function that they call.",
                decimals(100.0 - complete, 0)
            )
        });
        let cause = if let Some(cut) = &cut {
            cut
        } else if matching::mark(costs.profile, hot).contains(&true) {
            "They ran, but the time is elsewhere. `main` counts only by its own time, and what follows a tail call may not count."
        } else if runtime_checks::bare_interpreter(costs).is_some() {
            "The profile is of an interpreter's own code, so the names of the program that it runs cannot appear."
        } else if costs.profile.has_managed_frames() {
            "No sample has those names: they did not run, or are misspelt."
        } else {
            "No sample has those names: they did not run, are misspelt, were inlined or stripped in a build without -g, or \
             end in a tail call, which can leave no frame (-fno-optimize-sibling-calls keeps it)."
        };
        let message =
            format!("The functions named as hot ({names}) have {share}% of the profile with their callees. {cause}");
        observation.stops.push(Code::HotFunctionsMissed.says(message));
        return;
    }
    if factor > WARN_FACTOR {
        let message = format!(
            "The functions named as hot ({names}) have only {share}%. Revise your model before you optimise them."
        );
        observation.warnings.push(Code::EstimateOff.says(message));
    }
    if let Some((rival, rival_share)) = claim.rival.filter(|&(_, share)| share >= 0.3) {
        observation.warnings.push(Code::UnexpectedHotspot.says(format!(
            "`{}` has {}% and is neither among nor under the functions that you named. Find out why before you change code.",
            costs.profile[rival].name,
            decimals(100.0 * rival_share, 0)
        )));
    }
}

pub fn check_calls(observation: &mut Observation, costs: &Costs<'_>, estimates: &[CallEstimate]) {
    for estimate in estimates {
        let marked = matching::mark_calls(costs.profile, &estimate.function);
        let doubt = if marked.contains(&true) { "" } else { " (never called: inlined or misspelt?)" };
        let name = format!("calls of {}{doubt}", estimate.function);
        observation.compare(&Quantity::new(name, Unit::Count, estimate.count, call_count(costs, &marked) as f64));
    }
}

/// Warnings that the capture alone supports.
pub fn check_capture(observation: &mut Observation, costs: &Costs<'_>) {
    let profile = costs.profile;
    observation.warnings.extend(profile.caveats.iter().cloned());
    if profile.partial {
        let message = "The capture is cut short or damaged; this is what it holds. Record it again for the whole run.";
        observation.warnings.push(Code::Partial.says(message));
    }
    if profile.lost_samples > 0 {
        let share = percent(profile.lost_samples as f64, profile.lost_samples as f64 + costs.samples as f64);
        observation.warnings.push(Code::LostSamples.says(format!(
            "{} samples ({share}%) were lost, which may bias the shares. Record at a lower frequency.",
            profile.lost_samples
        )));
    }
    let complete =
        health::stacks_complete_percent(costs).filter(|_| costs.series.sampled && costs.samples >= MINIMUM_SAMPLES);
    if let Some(complete) = complete.filter(|&complete| complete < 90.0) {
        let is_cut = under_any(profile, |function| function.kind == FunctionKind::Marker);
        let cut_in = |language: &Language| {
            let is_in_it = under_any(profile, |function| function.language == Some(*language));
            costs.percent(costs.sum_where(|it| is_cut[it.index()] && is_in_it[it.index()])) > (100.0 - complete) / 2.0
        };
        let remedy = match (Language::ALL.into_iter().find(cut_in), profile.calls) {
            (Some(Language::JavaScript), _) => "V8 keeps only the innermost 255 frames.",
            (Some(Language::Java), Calls::ReportedStacks) => {
                "JFR keeps 64 frames, unless it is given -XX:FlightRecorderOptions:stackdepth=1024."
            }
            (Some(Language::Java), _) => {
                "A virtual thread that has yielded keeps its outer frames on the heap. A deep stack needs a larger `stack_bytes` (at most 65528)."
            }
            (Some(Language::Go), _) => {
                "Go leaves a goroutine's stack to run C code, or to grow that stack. Go's own profile has those callers: pass it to `perf_analyzer`."
            }
            (_, Calls::UnwoundStacks) => {
                "Deep stacks or large frames need a larger `stack_bytes` (at most 65528), and the kernel stops copying at a stack page that was never touched. JIT code needs frame pointers."
            }
            _ => {
                "Record with `cpu_sampler` or `perf record --call-graph dwarf`, or build with -fno-omit-frame-pointer."
            }
        };
        observation.warnings.push(Code::IncompleteStacks.says(format!(
            "Only {complete}% of stacks reach their root, so totals and callers are too low; self time holds. {remedy}"
        )));
    }
    check_binaries(observation, costs);
    runtime_checks::check(observation, costs);
}

fn check_binaries(observation: &mut Observation, costs: &Costs<'_>) {
    let profile = costs.profile;
    let by_module = health::by_module(costs);
    let own_cost = |module: &Module| {
        by_module.iter().find(|(id, _)| std::ptr::eq(&profile[*id], module)).map_or(0.0, |(_, cost)| *cost)
    };
    let is_users = |it: &Module| {
        it.kind == ModuleKind::File && ![is_foreign, is_interpreter, is_language_runtime].iter().any(|is| is(&it.path))
    };
    let is_scripted = profile.has_managed_frames() || runtime_checks::bare_interpreter(costs).is_some();
    let users_cost: f64 = profile.modules.iter().filter(|module| is_users(module)).map(own_cost).sum();
    // A user's binary matters even if all its time is in a library, since its lines are the ones to blame.
    let matters = |module: &Module| {
        let cost = own_cost(module);
        costs.share(cost) >= 0.1 || (is_users(module) && cost >= 0.3 * users_cost)
    };
    let mut warn = |code: Code, test: &dyn Fn(&Module) -> bool, problem: &str, remedy: &str| {
        let names: Vec<&str> = profile.modules.iter().filter(|module| test(module)).map(Module::name).take(4).collect();
        if !names.is_empty() {
            observation.warnings.push(code.says(format!("{}: {problem} {remedy}", clip(&names.join(", "), 200))));
        }
    };
    warn(
        Code::BinaryChanged,
        &|module| module.binary == BinaryState::Changed,
        "the file is not the one that was recorded, so its code has no names.",
        "Record again, or pass the recorded build in `binaries`.",
    );
    warn(
        Code::BinaryMissing,
        &|module| module.binary == BinaryState::Missing && costs.share(own_cost(module)) >= 0.02,
        "the recorded build is not on this machine, so its code has no names.",
        "Pass it to `perf_analyzer` in `binaries`.",
    );
    warn(
        Code::UnoptimizedBuild,
        &|module| module.optimized == Some(false) && is_users(module) && matters(module),
        "built without optimisation, so its hotspots are not those of a release build.",
        OPTIMIZATION_REMEDY,
    );
    let is_hot_dependency = |it: &Module| {
        !is_users(it) && !is_language_runtime(&it.path) && costs.share(own_cost(it)) >= HOT_DEPENDENCY_SHARE
    };
    warn(
        Code::UnoptimizedBuild,
        &|module| module.optimized == Some(false) && is_hot_dependency(module),
        "a hot dependency that seems to be built without optimisation.",
        "Install a release build of it, or rebuild it with -O2 (CMAKE_BUILD_TYPE=Release, or --release for Rust).",
    );
    let nameless_cost = |module: &Module| -> f64 {
        let is_lump = |it: &Function| {
            it.kind == FunctionKind::Unnamed && it.range.is_none() && profile[it.module].path == module.path
        };
        costs.leaves().filter(|(leaf, _)| is_lump(&profile[profile.function_at(*leaf)])).map(|(_, cost)| cost).sum()
    };
    warn(
        Code::BinaryMissing,
        &|it| {
            it.binary == BinaryState::NotNeeded
                && costs.share(own_cost(it)) >= 0.1
                && costs.share(nameless_cost(it)) >= 0.1
        },
        "the capture names none of this code, so its row stands for many functions.",
        "Have the profiler add the names, as by saving again from its own viewer, or record with `cpu_sampler`.",
    );
    let lacks_lines = |module: &Module| module.binary == BinaryState::Found && !module.has_debug_info;
    let problem = "no debug information, so no source lines or inlined functions.";
    warn(Code::NoDebugInfo, &|it| lacks_lines(it) && is_users(it) && matters(it), problem, DEBUG_INFO_REMEDY);
    // A program of the system's stands in for the user's own only if there is none.
    let has_users_code =
        is_scripted || profile.modules.iter().any(|it| is_users(it) && it.binary == BinaryState::Found);
    warn(
        Code::NoDebugInfo,
        &|it| lacks_lines(it) && !has_users_code && it.path != VDSO && costs.share(own_cost(it)) >= 0.5,
        problem,
        "Install its package of debug symbols, or set DEBUGINFOD_URLS and install `debuginfod-find`.",
    );
}

/// Warnings from setting CPU samples beside the time that the kernel accounted. `remedy` is for too few of them.
pub fn check_coverage(observation: &mut Observation, costs: &Costs<'_>, execution: &Execution, remedy: &str) {
    let window = &execution.window;
    let running = health::running_percent(Some(costs.series), window);
    // A wait for a core that is known is no part of the run. One that is only bounded counts as running.
    let queued = percent(execution.wait_for_cores_s(), window.wall_s);
    let least = if execution.knows_wait_for_cores() { (100.0 - queued) / 2.0 } else { 50.0 - queued };
    if running < least && window.wall_s >= 0.05 {
        observation.warnings.push(Code::MostlyWaiting.says(format!(
            "The program was on a CPU for {}% of its {}. The rest is sleep, I/O or locks, which a \
             CPU profile cannot show: sample with `clock: \"wall\"`.",
            decimals(running, 0),
            Unit::Seconds.show(window.wall_s)
        )));
    }
    let overhead = costs.profile.series_named(OVERHEAD).map_or(0.0, |series| series.total());
    let covered = percent((costs.total + overhead) / 1e9, window.cpu_s());
    if costs.series.metric.unit == Unit::Nanoseconds && window.cpu_s() >= 0.1 && covered < 75.0 {
        observation.warnings.push(Code::LowCoverage.says(format!(
            "Samples cover {}% of the {} of CPU time, and the percentages are of that part only. {remedy}",
            decimals(covered, 0),
            Unit::Seconds.show(window.cpu_s())
        )));
    }
}

/// On the wall clock. The time in which a sampler is held up goes to its next look, unless the program ends first.
pub fn check_last_look(observation: &mut Observation, costs: &Costs<'_>, wall_s: f64) {
    let samples = costs.profile.series.iter().flat_map(|series| &series.samples);
    let seen_s = samples.map(|sample| sample.time).max().unwrap_or(0) as f64 / 1e9;
    if seen_s < 0.75 * wall_s && wall_s - seen_s > 0.25 {
        let [seen, all] = [seen_s, wall_s].map(|it| Unit::Seconds.show(it));
        observation.warnings.push(Code::LowCoverage.says(format!(
            "The sampler saw only the first {seen} of {all}, and the percentages are of that part. A busy disk or machine \
             can hold it up, so run it again."
        )));
    }
}

/// For a recording of our own that ended before the program did.
pub fn explain_early_end(observation: &mut Observation, costs: &Costs<'_>, execution: &Execution) {
    let recorded_s = costs.series.samples.iter().map(|sample| sample.time).max().unwrap_or(0) as f64 / 1e9;
    let partial = observation.warnings.iter_mut().find(|warning| warning.code == Code::Partial);
    if let Some(warning) =
        partial.filter(|_| execution.capture_is_full || (1e-9..0.95 * execution.window.wall_s).contains(&recorded_s))
    {
        warning.message = format!(
            "Recording stopped after {}, as it does when the capture reaches 8 GiB. All shares are of that part, and \
             later work is missing. Lower `frequency` or `stack_bytes`, or shorten the run.",
            Unit::Seconds.show(recorded_s)
        );
    }
}

/// `wrapper` names the command if it is a shell, script or launcher.
pub fn check_wrapper(observation: &mut Observation, costs: &Costs<'_>, wrapper: Option<&str>) {
    let Some(wrapper) = wrapper else { return };
    // An interpreter is mostly started through a shim or a launcher, which then takes no time to speak of.
    let is_one = |it: &health::Program<'_>| costs.share(it.cost) >= 0.85 && !costs.profile.runtimes.is_empty();
    if health::by_program(costs).first().is_some_and(is_one) {
        return;
    }
    let programs = health::by_program(costs).into_iter().take(4);
    let shares: Vec<String> =
        programs.map(|it| format!("{} {}%", it.name, decimals(costs.percent(it.cost), 0))).collect();
    observation.warnings.push(Code::WrapperProcess.says(format!(
        "`{wrapper}` is a wrapper, and the profile holds all that it ran ({}). If that is more than your program, \
         pass the program itself as `command`.",
        if shares.is_empty() { "no samples".into() } else { shares.join(", ") }
    )));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::builder::profile_of;

    fn codes(stacks: &[&str], hot: &str, lost_samples: u64) -> Vec<Code> {
        let profile = crate::model::profile::Profile { lost_samples, ..profile_of(stacks) };
        let costs = Costs::new(&profile, &profile.series[0]);
        let mut observation = Observation::default();
        check_claim(&mut observation, &costs, &[hot.into()]);
        check_capture(&mut observation, &costs);
        observation.stops.iter().chain(&observation.warnings).map(|notice| notice.code).collect()
    }

    #[test]
    fn a_sampler_that_missed_the_end_of_a_run_says_so() {
        // A sample for each millisecond.
        let profile = profile_of(&["main;a 880"]);
        let warnings = [0.9, 1.1, 1.8].map(|wall_s| {
            let mut observation = Observation::default();
            check_last_look(&mut observation, &Costs::new(&profile, &profile.series[0]), wall_s);
            Vec::from_iter(observation.warnings.iter().map(|it| it.code))
        });
        assert_eq!(warnings, [vec![], vec![], vec![Code::LowCoverage]]);
    }

    #[test]
    fn each_rule_has_its_threshold() {
        assert_eq!(codes(&["main;a 50"], "a", 0), []);
        assert_eq!(codes(&["main;a 49"], "a", 0), [Code::TooFewSamples]);
        assert_eq!(codes(&["main;a 4", "main;b 96"], "a", 0), [Code::HotFunctionsMissed]);
        assert_eq!(codes(&["main;a 5", "main;b 95"], "a", 0), [Code::EstimateOff, Code::UnexpectedHotspot]);
        assert_eq!(codes(&["main;a 80", "a 20"], "a", 0), [Code::IncompleteStacks]);
        assert_eq!(codes(&["main;a 80"], "a", 7), [Code::LostSamples]);
    }
}
