//! With `count_calls`: the runs that count, once the samples have shown where to look.

use std::path::{Path, PathBuf};

use crate::analysis::costs::Costs;
use crate::analysis::time::calls::CallCounts;
use crate::analysis::time::health;
use crate::binary::catalog::Search;
use crate::error::{Error, IoContext, Result};
use crate::experiment::setup::Call;
use crate::experiment::workload::Workload;
use crate::experiment::{guidance, keeping, smoke};
use crate::gate::profile_checks::MINIMUM_SAMPLES;
use crate::gate::{Observation, Smoke};
use crate::model::execution::Execution;
use crate::model::language::Language;
use crate::model::notice::Code;
use crate::model::profile::{Counted, Profile};
use crate::model::units::clip;
use crate::profilers::profiler::files_starting;
use crate::profilers::sampler::Sampler;
use crate::runtimes::expected::language_behind_wrappers;
use crate::runtimes::{journal, node};
use crate::spec::profiles::CpuSampler;
use crate::spec::refuse_any;
use crate::store::files;
use crate::store::run::Run;
use crate::store::sources::SourcePolicy;

/// Before anything runs.
pub fn check(task: &CpuSampler, workload: &Workload, sees_guest: bool) -> Result<()> {
    let partial = [
        ("pid", workload.pid.is_some()),
        ("duration_s", workload.duration_s.is_some() && workload.load.is_none()),
        ("delay_ms", task.delay_ms > Some(0) && workload.load.is_none()),
    ];
    refuse_any(&partial, "`count_calls` needs a command that does the same work again. Leave one of the two out.")?;
    let why = match language_behind_wrappers(&workload.launch) {
        _ if sees_guest => {
            "a Truffle launcher counts in `execution_counts`. Leave it out, and pass this run there as `sampled_run`."
        }
        Some(Language::Java) => "the JVM's calls cannot be counted. Leave it out.",
        _ => return Ok(()),
    };
    Err(Error::argument("count_calls", why))
}

/// A run that was sampled.
pub struct Sampled<'a> {
    pub size: Option<u64>,
    pub workload: Workload,
    pub execution: &'a Execution,
    /// Within the run's folder.
    pub folder: String,
}

/// Adds counts to the run's profile. `sampled` starts with the run that the main figures are of. Where counting fails,
/// the samples stand alone, with a warning.
pub fn count(
    call: &Call,
    run: &mut Run,
    (profile, sources): (&Profile, &SourcePolicy),
    sampled: &[Sampled<'_>],
    observation: &mut Observation,
) -> Result<()> {
    if sampled.iter().any(|it| it.workload.load.is_some()) {
        let message = "Another load would do other work, so calls are not counted. Operations are, in the sampled run.";
        observation.warnings.push(Code::NotCounted.says(message));
        return Ok(());
    }
    let (Some(series), focus) = (profile.work_series(), keeping::focus_of(run, profile)) else { return Ok(()) };
    let focused = Some(Costs::within(profile, series, focus.as_ref())).filter(|it| it.samples >= MINIMUM_SAMPLES);
    let costs = focused.unwrap_or_else(|| Costs::new(profile, series));
    let mut guide = guidance::guide(&call.store, run, &costs);
    let language = guide.leading.first().map_or_else(|| main_language(&costs), |&first| profile[first].language);
    let mut counted: Vec<Counted> = Vec::new();
    for sampled in sampled {
        guide.wall_s = sampled.execution.usage.wall_s;
        let counters = crate::profilers::call_counters(language, &sampled.workload.launch, &guide);
        let each = |(index, counter): (usize, &dyn Sampler)| {
            let profile = count_once(call, run, sampled, counter, &folder_of_counts(sampled, index), observation)?;
            Ok(Counted { size: sampled.size, profile })
        };
        let all = counters.and_then(|all| all.iter().map(|it| &**it).enumerate().map(each).collect::<Result<Vec<_>>>());
        match all {
            Ok(all) => counted.extend(all),
            Err(error @ (Error::Broken(_) | Error::Unavailable { .. })) => {
                let at = sampled.size.map(|size| format!(" at the value {size}")).unwrap_or_default();
                observation.warnings.push(Code::NotCounted.says(format!("No calls were counted{at}. {error}")));
                break;
            }
            Err(error) => return Err(error),
        }
        // Another size serves only to see how these counts grow.
        let known = CallCounts::of(profile, counted.iter().map(|it| &it.profile));
        guide.costly.clear();
        guide.leading.retain(|&function| known.of_function(function).is_some());
        if known.calls.iter().all(Option::is_none) {
            break;
        }
    }
    let mut whole = Profile { counted, ..profile.clone() };
    // The wall clock has its own, from a run that was not slowed by counting.
    if whole.journal.is_none() && !whole.counted.is_empty() {
        let folder = run.folder.join(folder_of_counts(&sampled[0], 0));
        whole = journal::add_to(whole, &folder, &files_starting(&folder, node::PREFIX), None)?;
        if whole.files.len() > profile.files.len() {
            keeping::keep_sources(&call.store, run, &whole, sources, &mut Observation::default())?;
        }
    }
    run.save_profile(whole).map(drop)
}

fn folder_of_counts(sampled: &Sampled<'_>, index: usize) -> PathBuf {
    Path::new(&sampled.folder).join(format!("counts-{}", index + 1))
}

/// For a program that has no code of the user's, like an installed tool.
fn main_language(costs: &Costs<'_>) -> Option<Language> {
    Language::ALL.into_iter().find(|&language| health::share_in(costs, language) >= 0.5)
}

fn count_once(
    Call { store, control, .. }: &Call,
    run: &mut Run,
    sampled: &Sampled<'_>,
    counter: &dyn Sampler,
    name: &Path,
    observation: &mut Observation,
) -> Result<Profile> {
    let failed = |cause: String| Error::broken(Code::NotCounted, cause);
    let tested = smoke::test(store, counter, control, true)?;
    tested.failure.map_or(Ok(()), |cause| Err(failed(cause)))?;
    if tested.status == Smoke::Passed {
        run.record.gate.smoke = Smoke::Passed;
    }
    control.enter("counting calls");
    let folder = run.folder.join(name);
    files::create_folder(&folder).doing("create", &folder)?;
    let mut plan = sampled.workload.plan(&folder);
    counter.instrument(&mut plan, &folder)?;
    let execution = crate::process::execute(&plan, control)?;
    counter.convert(&folder, &execution, control)?;
    let made = counter.captures(&folder).into_iter().chain(["stdout.txt".into(), "stderr.txt".into()]);
    run.record.captures.extend(made.map(|file| name.join(file).to_string_lossy().into_owned()));
    control.check()?;
    if execution.status() != sampled.execution.status() {
        let said = clip(&run.secrets.mask(&execution.stderr.tail), 200);
        return Err(failed(format!("Run again, the command {}. {said}", execution.describe_exit())));
    }
    if execution.stdout.fingerprint() != sampled.execution.stdout.fingerprint()
        && !differ_only_in_times(&run.folder.join(&sampled.folder), &folder)
    {
        return Err(failed(format!(
            "Run again, the command printed something else (see {}/stdout.txt), so it may have done other work. Make its output repeat, or use `execution_counts` alone.",
            name.display()
        )));
    }
    let mut profile = counter.read(&folder, &execution, &Search::default())?.map_err(failed)?.profile;
    observation.warnings.append(&mut profile.caveats);
    Ok(profile)
}

/// As the report of a test runner does, from one run to the next.
fn differ_only_in_times(first: &Path, second: &Path) -> bool {
    let times = regex::bytes::regex!(
        r"(?-u)[ =]*\d+([.,]\d+)? ?(([mnu]|\xC2\xB5)?s|sec(ond)?s?)\b[ =]*|\d\d?:\d\d:\d\d([.,]\d+)?"
    );
    let [first, second] = [first, second].map(|folder| {
        std::fs::read(folder.join("stdout.txt")).ok().map(|it| times.replace_all(&it, &b""[..]).into_owned())
    });
    first.is_some() && first == second
}
