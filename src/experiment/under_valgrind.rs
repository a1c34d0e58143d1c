//! The steps that every tool which runs Valgrind shares.

use std::path::Path;

use super::recording;
use super::workload::Workload;
use crate::binary::allocator::{Hook, why_unseen};
use crate::binary::build_facts::BuildFacts;
use crate::binary::catalog::Origin;
use crate::binary::shipped::Binary;
use crate::error::{Error, Result};
use crate::formats::frames::Frames;
use crate::gate::Observation;
use crate::gate::profile_checks::{DEBUG_INFO_REMEDY, OPTIMIZATION_REMEDY};
use crate::model::language::Language;
use crate::model::notice::Code;
use crate::model::ownership::is_foreign;
use crate::process::control::Control;
use crate::process::plan::Plan;
use crate::profilers::valgrind::memory::MemoryTool;
use crate::profilers::valgrind::{self, Logs};
use crate::runtimes::expected;
use crate::spec::Task;
use crate::store::run::Run;
use crate::store::{Store, files};

/// `captures` lists the tool's files in a folder, given the first process's id. `on_load` is as in [`valgrind::watching`].
pub fn execute(
    run: &mut Run,
    plan: &Plan,
    control: &Control,
    captures: impl Fn(&Path, u32) -> Vec<String>,
    on_load: impl FnMut(&str) + Send,
) -> Result<()> {
    let folder = run.folder.clone();
    let outcome = valgrind::watching(&folder, on_load, || recording::execute_instrumented(run, plan, control));
    let pid = run.record.execution.as_ref().map_or(0, |execution| execution.pid);
    run.record.captures = captures(&folder, pid);
    // A log quotes the command line.
    for log in valgrind::outputs(&folder, "valgrind.", pid).iter().map(|name| folder.join(name)) {
        let _ = run.secrets.certain().mask_file(&log);
        files::share(&log, false);
    }
    outcome
}

pub fn measure_memory(
    workload: &Workload,
    tool: &MemoryTool,
    run: &mut Run,
    control: &Control,
    on_load: impl FnMut(&str) + Send,
) -> Result<()> {
    let plan = tool.plan(workload.plan(&run.folder), &run.folder);
    execute(run, &plan, control, |folder, pid| tool.captures(folder, pid), on_load)
}

/// An error if one of the user's programs allocates where Valgrind cannot see it. Valgrind
/// itself would report no errors and an empty heap.
pub fn check_intercepted(logs: &Logs) -> Result<()> {
    let started = logs.images.iter().filter(|image| !image.is_ignored && !image.is_fork);
    let programs: std::collections::BTreeSet<&String> = started.map(|image| &image.path).collect();
    let blind = programs.iter().find_map(|path| why_unseen(path, "Valgrind", Hook::Valgrind));
    blind.map_or(Ok(()), |message| Err(Error::broken(Code::NothingIntercepted, message)))
}

pub fn logs(run: &Run) -> Logs {
    run.record.execution.as_ref().map(|execution| Logs::read(&run.folder, execution)).unwrap_or_default()
}

/// Reads one of a memory tool's captures, and names the frames that Valgrind could not.
pub fn read<T>(run: &Run, logs: &Logs, capture: &str, frames: &mut Frames, read: impl Fn(&mut Frames) -> T) -> T {
    let loaded = logs.image_of(capture).map_or(&[][..], |image| &image.loaded);
    frames.with_own_symbols(loaded, &Origin::of_file(&run.path(capture), true), read)
}

/// An error if Valgrind did not see the program through.
pub fn check_finished(run: &Run, logs: &Logs) -> Result<()> {
    let silent = || {
        let ending = run.record.execution.as_ref().map(|execution| execution.describe_exit()).unwrap_or_default();
        format!(
            "Valgrind wrote no results: the program {ending}. It must be able to exit, or to end on SIGTERM; raise `timeout_s` if it ran out of time."
        )
    };
    let trouble = logs.trouble.clone().or_else(|| run.record.captures.is_empty().then(silent));
    trouble.map_or(Ok(()), |message| Err(Error::broken(Code::ProfilerFailed, message)))
}

/// Records the program's build, and warns of what in it makes the result less useful.
pub fn check_build(
    store: &Store,
    run: &mut Run,
    workload: &Workload,
    observation: &mut Observation,
    logs: &Logs,
) -> Result<()> {
    let mut warn = |code: Code, message: String| {
        if !observation.warnings.iter().any(|warning| warning.code == code) {
            observation.warnings.push(code.says(message));
        }
    };
    logs.limits.iter().for_each(|limit| warn(Code::ValgrindLimit, limit.clone()));
    let path = workload.launch.program.to_string_lossy();
    if logs.first_process_did_exec && workload.wrapper().is_none() && !matches!(run.spec.task, Task::Memcheck(_)) {
        warn(Code::Partial, "The program replaced itself with `exec`, and what it did before that is missing. Measure each program alone.".into());
    }
    let Some(binary) = Binary::open(&workload.launch.program).ok().filter(|_| !is_foreign(&path)) else {
        return Ok(());
    };
    let (name, facts) = (store.show(&*path), BuildFacts::examined(&binary));
    if !facts.debug_info {
        warn(Code::NoDebugInfo, format!("{name}: no debug information, so no source lines. {DEBUG_INFO_REMEDY}"));
    }
    // Memory use and memory errors are best found in an unoptimised build.
    if facts.optimized == Some(false) && matches!(run.spec.task, Task::ExecutionCounts(_)) {
        warn(
            Code::UnoptimizedBuild,
            format!(
                "{name}: built without optimisation, so its counts are not those of a release build. {OPTIMIZATION_REMEDY}"
            ),
        );
    }
    if !run.record.binaries.iter().any(|kept| kept.path == name) {
        run.record.binaries.push(store.keep_binary(&path, &binary)?);
    }
    Ok(())
}

/// Valgrind gives false errors, or meaningless counts, for code that a runtime generates or moves.
pub fn refuse_runtimes(workload: &Workload, refused: &[Language], instead: &str) -> Result<()> {
    match expected::language(&workload.launch).filter(|language| refused.contains(language)) {
        Some(language) => Err(Error::argument(
            "command",
            format!("it runs {}, of which Valgrind gives no true answer. {instead}", language.runtime()),
        )),
        None => Ok(()),
    }
}
