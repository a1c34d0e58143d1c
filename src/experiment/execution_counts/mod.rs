//! Counts calls and instructions, and decides whether sampled time may be joined to them.

mod instrumented;
mod simulated;

use super::setup::Setup;
use super::subject::Subject;
use super::workload::Workload;
use crate::error::{Error, Result};
use crate::model::language::Language;
use crate::profilers::sampler::Sampling;
use crate::profilers::valgrind::counting::Counter;
use crate::profilers::{COUNTERS, graal};
use crate::spec::Spec;
use crate::spec::profiles::ExecutionCounts;
use crate::store::Store;
use crate::store::record::Method;
use crate::store::run::Run;

const CACHEGRIND: &str = "cachegrind";

pub fn counter_names() -> Vec<&'static str> {
    ["callgrind", CACHEGRIND].into_iter().chain(COUNTERS.iter().map(|kind| kind.name)).collect()
}

pub fn name_sampled_run(store: &Store, task: &mut ExecutionCounts) -> Result<()> {
    if let Some(id) = &mut task.sampled_run {
        *id = store.find_run_where("sampled_run", id, |run| run.spec.task.sampling().is_some())?.id().into();
    }
    Ok(())
}

pub fn set_up(store: &Store, spec: &Spec, task: &ExecutionCounts, subject: Subject) -> Result<Setup> {
    let (estimate, workload) = (task.estimate.clone(), subject.workload()?.clone());
    let instrumenting = COUNTERS.iter().find(|kind| match &task.profiler {
        Some(name) => name == kind.name,
        None => (kind.suits)(&workload.launch),
    });
    let is_cachegrind = task.profiler.as_deref() == Some(CACHEGRIND);
    let has_instructions = estimate.instructions.is_some() && instrumenting.is_none();
    if !has_instructions && (estimate.calls.is_empty() || is_cachegrind) {
        return Err(Error::argument(
            "estimate",
            "it needs `instructions` (callgrind, cachegrind) or `calls` (all but cachegrind), like {\"calls\": [{\"function\": \"parse\", \"count\": 1000}]}.",
        ));
    }
    let mut method = if is_cachegrind { Method::Simulation } else { Method::Instrumentation };
    if let Some(id) = &task.sampled_run {
        let sampled = store.find_run("sampled_run", id)?;
        check_joinable(store, &sampled, &workload, instrumenting.is_some_and(|kind| kind.name == graal::COUNTER.name))?;
        method = Method::Hybrid;
    }
    let sources = subject.sources(store, spec)?;
    if let Some(kind) = instrumenting {
        let counter = (kind.prepare)(&Sampling {
            launch: workload.launch.clone(),
            smoke_program: task.smoke_program.as_ref().map(|path| store.resolve(path)),
            ..Sampling::default()
        })?;
        return Setup::new(method, subject, instrumented::Counting { counter, estimate, sources, workload });
    }
    let instead = "Use `cpu_sampler` for where the time goes, and `baseline` with `compare` to prove a gain.";
    super::under_valgrind::refuse_runtimes(&workload, &[Language::JavaScript, Language::Java, Language::Go], instead)?;
    super::sanitized::refuse(store, &workload, "Valgrind")?;
    let counter = if is_cachegrind { Counter::cachegrind()? } else { Counter::callgrind(task.sampled_run.is_some())? };
    Setup::new(method, subject, simulated::Counting { counter, estimate, sources, workload })
}

/// Time divided by the counts of some other work would be a confident wrong answer.
fn check_joinable(store: &Store, sampled: &Run, workload: &Workload, counts_guest: bool) -> Result<()> {
    sampled.require_released("sampled_run")?;
    // A guest program is a file that the command names, and no binary.
    let inputs = if counts_guest { store.input_files(&workload.launch) } else { Vec::new() };
    let (record, now) = (&sampled.record, workload.record(store));
    let is_same_command = record.command.as_ref().is_some_and(|then| {
        (&then.program, &then.argv[1..], &then.cwd, &then.env, &then.stdin_file)
            == (&now.program, &now.argv[1..], &now.cwd, &now.env, &now.stdin_file)
    });
    let is_whole = sampled.covers_whole_program();
    let rebuilt = record
        .binaries
        .iter()
        .filter(|binary| !binary.path.starts_with('['))
        .find(|binary| !store.is_unchanged(binary));
    let problem = if sampled.spec.task.sampling().is_none() {
        format!("it is a {} run", record.tool())
    } else if !is_same_command {
        "it ran another command, or with another `cwd`, `env` or `stdin_file`".into()
    } else if record.profiler.as_ref().is_some_and(|profiler| profiler.name == graal::SAMPLER.name) != counts_guest {
        "one sees a guest language's functions and the other machine code".into()
    } else if let Some(input) = record.inputs.iter().find(|input| counts_guest && !inputs.contains(input)) {
        format!("{} has changed since", input.path)
    } else if !is_whole || workload.duration_s.is_some() {
        "with `delay_ms` or `duration_s` the two runs do different amounts of work".into()
    } else if let Some(binary) = rebuilt {
        format!("{} has changed since", binary.path)
    } else {
        return Ok(());
    };
    Err(Error::argument(
        "sampled_run",
        format!("its time cannot be joined to these counts: {problem}. Sample this very command, whole, first."),
    ))
}
