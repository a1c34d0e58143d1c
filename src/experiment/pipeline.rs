//! The one path from a spec to a saved run: save the estimate, lock, build, smoke test, measure, observe, validate.
//!
//! An [`Experiment`] describes its steps and the pipeline acts, so none can skip the gate.

use std::time::{Duration, Instant};

use super::building::{self, Site};
use super::choice::{self, Start};
use super::setup::{Call, Experiment, Subject};
use super::workload::Workload;
use super::{jobs, sanitized, smoke};
use crate::error::{Error, IoContext, Result, catch_panic};
use crate::gate::{Observation, Smoke, Status, workload_checks};
use crate::model::execution::Ending;
use crate::model::notice::Code;
use crate::process::machine::Machine;
use crate::process::plan::OUTPUT_FILES;
use crate::spec::{Spec, Task};
use crate::store::record::{ProfilerRecord, Record, State};
use crate::store::run::Run;
use crate::store::{Store, files};

const DEFAULT_WAIT_S: f64 = 45.0;
/// A cancelled run is promised to end within 3 s.
const CANCEL_WAIT_S: f64 = 5.0;

/// Saves the result and the reports of a run that has ended, in whatever state.
pub type Conclude = fn(&Store, &mut Run) -> Result<()>;

/// Starts the run, waits for it for at most `wait_s`, and returns it as it is then.
pub fn start(call: &Call, spec: &Spec, start: Start, conclude: Conclude) -> Result<Run> {
    let (default_name, method, workload) = match &start {
        Start::Ready(setup) => (setup.default_name.clone(), setup.method, setup.workload()),
        Start::Unbuilt(_, workload) => (workload.default_name(), choice::usual_method(&spec.task), Some(&**workload)),
    };
    let mut record = Record::default();
    record.name = spec.labels.name.clone().unwrap_or(default_name);
    (record.question, record.method, record.machine) = (spec.labels.question.clone(), method, Machine::describe());
    record.command = workload.map(|workload| workload.record(&call.store));
    let secrets = workload.map(|workload| workload.secrets.clone()).unwrap_or_default();
    let mut run = call.store.create_run(record, spec, secrets)?;
    tracing::info!(run = run.id(), tool = run.record.tool(), "started");
    call.control.watch_for(run.cancel_file());
    let (folder, job) = (run.folder.clone(), call.clone());
    let finished = jobs::spawn(move || {
        let outcome = catch_panic(|| conduct(&job, &mut run, start, conclude));
        outcome.or_else(|error| end_early(&job.store, &mut run, error, conclude))
    });
    let patience = Duration::from_secs_f64(spec.labels.wait_s.unwrap_or(DEFAULT_WAIT_S));
    let outcome = if call.may_leave_running { finished.recv_timeout(patience).ok() } else { finished.recv().ok() };
    outcome.transpose()?;
    Run::open(folder)
}

/// For a run of any server.
pub fn wait_for(call: &Call, id: &str, wait_s: Option<f64>, cancel: bool) -> Result<Run> {
    let mut run = call.store.find_run("run", id)?;
    let mut wait_s = wait_s.unwrap_or(DEFAULT_WAIT_S);
    if cancel && run.record.state == State::Running {
        files::open_lock(&run.cancel_file())?;
        wait_s = CANCEL_WAIT_S;
    }
    call.control.enter(format!("waiting for run {}", run.id()));
    let deadline = Instant::now() + Duration::from_secs_f64(wait_s);
    if run.record.state == State::Running {
        while run.is_alive() && Instant::now() < deadline && !call.control.is_cancelled() {
            std::thread::sleep(Duration::from_millis(50));
        }
        run = Run::open(run.folder)?;
    }
    Ok(run)
}

fn conduct(call: &Call, run: &mut Run, start: Start, conclude: Conclude) -> Result<()> {
    let Call { store, control, .. } = call;
    let only_reads = matches!(&start, Start::Ready(setup) if setup.experiment.profiler().is_none());
    // Held through the build and the analysis, which would themselves disturb another measurement.
    let _lock = (!only_reads).then(|| store.lock_measurement(control)).transpose()?;
    match judge(call, run, start) {
        Err(error @ Error::BuildFailed { .. }) => {
            let stops = vec![Code::BuildFailed.says(error.to_string())];
            let observation = Observation { stops, ..Observation::default() };
            (run.record.gate, run.record.execution) = (observation.verdict(true, run.record.gate.smoke), None);
        }
        other => other?,
    }
    run.record.state = State::Done;
    conclude(store, run)
}

/// Leaves the gate's verdict in the record.
fn judge(call: &Call, run: &mut Run, start: Start) -> Result<()> {
    let Call { store, control, .. } = call;
    let mut setup = match start {
        Start::Ready(setup) => setup,
        Start::Unbuilt(spec, workload) => {
            let built = building::build(store, run, &workload, &Site::in_place(store, &workload.launch.cwd)?, control)?;
            run.learn_secrets(&store.project);
            let setup = choice::set_up(store, &spec, Some(Subject::Command(built.into())))?;
            (run.record.method, run.record.command) = (setup.method, setup.workload().map(|it| it.record(store)));
            setup
        }
    };
    let (subject, experiment) = (setup.subject.as_ref(), &mut *setup.experiment);
    let workload = subject.and_then(|subject| subject.workload().ok());
    let mut smoke_failure = smoke_test(call, run, experiment, true)?;
    while smoke_failure.as_ref().is_some_and(|why| experiment.fall_back(why)) {
        smoke_failure = smoke_test(call, run, experiment, true)?;
    }
    let mut observation = Observation::default();
    if smoke_failure.is_none() {
        if let Some(workload) = workload {
            run.record.git = store.git_state(&workload.launch.cwd);
            run.record.inputs = store.input_files(&workload.launch);
        }
        control.check()?;
        control.enter(if workload.is_some() { "measuring" } else { "reading the capture" });
        if let Some(Subject::File(import)) = subject {
            import.fetch(store, run)?;
        }
        let observed = measure_and_observe(call, run, workload, experiment, &mut observation);
        // Only now, as masking a secret could also change a path that the capture needs.
        observed.and(seal_files(store, run, workload))?;
        if observation.doubts_the_profiler() && run.record.gate.smoke == Smoke::Cached {
            smoke_failure = smoke_test(call, run, experiment, false)?;
        }
        for profiler in experiment.profilers_met() {
            let tested = smoke::test(store, &*profiler, control, !observation.doubts_the_profiler())?;
            if tested.status != Smoke::Cached && smoke_failure.is_none() {
                (run.record.gate.smoke, smoke_failure) = (tested.status, tested.failure);
            }
        }
    }
    if let Some(message) = smoke_failure {
        observation = Observation::broken(Code::SmokeFailed.says(message));
    }
    let was_checked =
        experiment.profiler().is_some() || !observation.checks.is_empty() || !observation.stops.is_empty();
    run.record.gate = observation.verdict(run.record.estimate().is_some() && was_checked, run.record.gate.smoke);
    (run.record.warnings, run.record.top_functions) = (observation.warnings, observation.top_functions);
    if let Some(imported) = run.record.imported.as_ref().filter(|_| run.record.gate.status == Status::Stopped) {
        store.mark_capture(&store.resolve(&imported.path), run)?;
    }
    Ok(())
}

fn measure_and_observe(
    call: &Call,
    run: &mut Run,
    workload: Option<&Workload>,
    experiment: &mut dyn Experiment,
    observation: &mut Observation,
) -> Result<()> {
    experiment.measure(&call.store, run, &call.control)?;
    call.control.check()?;
    // A profiler may have lost its output without saying so.
    if files::is_disk_full(&run.folder) {
        return Err(Error::disk_full(&run.folder));
    }
    let execution = run.record.execution.as_ref().filter(|execution| execution.ending != Ending::NotStarted);
    if let Some((workload, execution)) = workload.zip(execution) {
        workload_checks::check_outcome(observation, execution, &workload.expectation);
        workload_checks::check_shell_words(observation, execution, &workload.expectation, &workload.launch.argv);
    }
    let went_well = observation.stops.is_empty();
    call.control.enter("analysing");
    match experiment.observe(&call.store, run, observation) {
        Err(Error::Broken(fault)) => observation.faults.push(fault),
        other => other?,
    }
    run.record.execution.iter().for_each(|it| workload_checks::check_agent_was_allowed(observation, it));
    if went_well && observation.faults.is_empty() {
        experiment.follow_up(call, run, observation)?;
    }
    if !matches!(run.spec.task, Task::Memcheck(_)) {
        sanitized::warn(&call.store, run, workload, observation);
    }
    if let Some(file) = &run.record.imported {
        check_wholeness(&call.store, &call.store.resolve(&file.path), observation);
    }
    Ok(())
}

/// A file that parses to its end may still hold only part of a run.
fn check_wholeness(store: &Store, path: &std::path::Path, observation: &mut Observation) {
    let maker = store.run_of_capture(path).filter(|maker| maker.record.command.is_some());
    if maker.is_some_and(|maker| matches!(maker.record.state, State::Cancelled | State::Failed)) {
        let message = "The run that recorded this was ended early, so it holds only the program's start. Measure again for the whole.";
        observation.warnings.push(Code::EndedEarly.says(message));
    }
    if observation.warnings.iter().all(|it| it.code != Code::Partial) && crate::formats::packed::is_cut_short(path) {
        let message =
            "The compressed file is cut short or damaged; this is what it holds. Copy it again for the whole run.";
        observation.warnings.push(Code::Partial.says(message));
    }
}

/// Returns the reason if it failed.
fn smoke_test(call: &Call, run: &mut Run, experiment: &dyn Experiment, may_reuse: bool) -> Result<Option<String>> {
    let Some(profiler) = experiment.profiler() else { return Ok(None) };
    let tested = smoke::test(&call.store, profiler, &call.control, may_reuse)?;
    let record = run.record.profiler.get_or_insert_with(ProfilerRecord::default);
    (record.name, record.version) = (profiler.name().into(), tested.version);
    run.record.gate.smoke = tested.status;
    Ok(tested.failure)
}

/// Makes what other programs wrote fit to keep: free of secrets, readable by the folder's users, known again.
fn seal_files(store: &Store, run: &mut Run, workload: Option<&Workload>) -> Result<()> {
    run.record.captures.retain(|name| run.folder.join(name).exists());
    if workload.is_none() {
        return Ok(());
    }
    let certain = run.secrets.certain();
    let captures = run.record.captures.iter().map(|name| (name.as_str(), &certain));
    for (name, secrets) in captures.chain(OUTPUT_FILES.map(|(_, name)| (name, &run.secrets))) {
        let path = run.path(name);
        if path.exists() {
            secrets.mask_file(&path).doing("write", &path)?;
            files::share(&path, false);
        }
    }
    run.record.captures.iter().take(8).try_for_each(|name| store.mark_capture(&run.path(name), run))
}

fn end_early(store: &Store, run: &mut Run, error: Error, conclude: Conclude) -> Result<()> {
    tracing::info!(run = run.id(), %error, "ended early");
    let is_cancelled = matches!(error, Error::Cancelled);
    run.record.state = if is_cancelled { State::Cancelled } else { State::Failed };
    run.record.error = (!is_cancelled).then(|| error.to_string());
    run.record.gate.status = Status::Pending;
    // On a full disk these fail too. The run then shows as failed because its lock is gone.
    let _ = conclude(store, run).or_else(|_| run.save());
    if is_cancelled { Ok(()) } else { Err(error.reworded(|text| run.secrets.mask(text))) }
}
