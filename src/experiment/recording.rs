//! Runs a workload for an experiment: plainly, beside an observer, or under a [`Sampler`].

use super::workload::Workload;
use crate::binary::catalog::Search;
use crate::binary::symbolize::Symbolized;
use crate::error::{Error, Result};
use crate::gate::{Observation, workload_checks};
use crate::model::execution::{Ending, Execution};
use crate::model::notice::Code;
use crate::process::control::Control;
use crate::process::machine;
use crate::process::plan::{Observer, Plan};
use crate::profilers::sampler::Sampler;
use crate::store::Store;
use crate::store::run::Run;

/// Runs a plan for an experiment, and records how it went.
pub fn execute(run: &mut Run, plan: &Plan, control: &Control) -> Result<Execution> {
    let execution = crate::process::execute(plan, control)?;
    run.record.execution = Some(execution.clone());
    if execution.ending == Ending::Cancelled { Err(Error::Cancelled) } else { Ok(execution) }
}

/// For a plan whose own command line holds the profiler.
pub fn execute_instrumented(run: &mut Run, plan: &Plan, control: &Control) -> Result<()> {
    run.record.profiler.get_or_insert_default().argv = plan.profiler_argv(0);
    execute(run, plan, control).map(drop)
}

pub fn check_noise(observation: &mut Observation, execution: &Execution) {
    workload_checks::check_noise(observation, execution.others_cpu_s, execution.usage.wall_s, machine::online_cores());
}

/// Runs the workload beside an observer that writes `capture`.
pub fn watch(workload: &Workload, observer: Observer, capture: &str, run: &mut Run, control: &Control) -> Result<()> {
    run.record.profiler.get_or_insert_default().argv.clone_from(&observer.argv);
    run.record.captures.push(capture.into());
    execute(run, &Plan { observer: Some(observer), ..workload.plan(&run.folder) }, control).map(drop)
}

pub fn record(sampler: &dyn Sampler, workload: &Workload, run: &mut Run, control: &Control) -> Result<()> {
    let mut plan = workload.plan(&run.folder);
    sampler.instrument(&mut plan, &run.folder)?;
    super::sanitized::spare_leak_check(workload, &mut plan);
    run.record.captures = sampler.captures(&run.folder);
    run.save()?;
    let execution = execute(run, &plan, control);
    if let Ok(execution) = &execution {
        run.record.profiler.get_or_insert_default().argv = plan.profiler_argv(execution.pid);
        sampler.convert(&run.folder, execution, control)?;
        run.record.execution.iter_mut().for_each(|execution| sampler.correct(&run.folder, execution));
    }
    run.record.captures = sampler.captures(&run.folder);
    execution.map(drop)
}

pub fn read(
    sampler: &dyn Sampler,
    workload: &Workload,
    store: &Store,
    run: &Run,
    observation: &Observation,
) -> Result<Symbolized> {
    // A running program's file may have been replaced, and this is still the one that it runs.
    let supplied = Vec::from_iter(workload.pid.map(|pid| format!("/proc/{pid}/exe").into()));
    let search = Search { supplied, kept: Some(store.objects_folder()), names_only: false };
    let read = sampler.read(&run.folder, &run.record.execution.clone().unwrap_or_default(), &search)?;
    read.map_err(|cause| Error::broken(Code::ProfilerFailed, observation.after_first_stop(&cause)))
}
