//! Which experiment carries out a spec.

use super::import::Import;
use super::setup::{Setup, Subject};
use super::workload::Workload;
use super::{
    baseline, building, compare, counters, cpu_sampler, execution_counts, jit_trace, latency, massif, memcheck,
    microbench, perf_analyzer,
};
use crate::error::{Error, Result};
use crate::spec::{Spec, Task};
use crate::store::Store;
use crate::store::record::Method;
use crate::store::run::Run;

pub use super::cpu_sampler::choice::sampler_names;
pub use super::execution_counts::counter_names;
pub use super::massif::profiler_names as heap_profiler_names;

pub enum Choice {
    Measure(Box<Start>),
    /// The file to read is the capture of this run, which the gate is holding.
    Held(Box<Run>),
}

pub enum Start {
    Ready(Setup),
    /// How to measure a program depends on the program, so this is set up after its build.
    Unbuilt(Box<Spec>, Box<Workload>),
}

/// What the record of a run says until its program is built.
pub fn usual_method(task: &Task) -> Method {
    match task {
        Task::CpuSampler(_) => Method::Sampling,
        Task::Baseline(_) | Task::Counters(_) | Task::Latency(_) => Method::Timing,
        _ => Method::Instrumentation,
    }
}

/// A run that the spec gives by its name gets its id there, as the name would mean another run tomorrow.
pub fn choose(store: &Store, spec: &mut Spec) -> Result<Choice> {
    let mut import = spec.file.as_ref().map(|file| Import::new(store, file, spec));
    if let Some(held) =
        import.as_mut().filter(|_| spec.command.is_none() && spec.pid.is_none()).and_then(Import::take_held)
    {
        return Ok(Choice::Held(held.into()));
    }
    match &mut spec.task {
        Task::ExecutionCounts(task) => execution_counts::name_sampled_run(store, task)?,
        Task::Compare(task) => compare::name_baseline(store, task)?,
        _ => {}
    }
    let start = match &spec.task {
        Task::Compare(_) | Task::Microbench(_) => Start::Ready(set_up(store, spec, None)?),
        _ => match Subject::of(store, spec, import)? {
            Subject::Command(workload) if workload.pid.is_none() && building::is_needed(&workload) => {
                Start::Unbuilt(spec.clone().into(), workload)
            }
            subject => Start::Ready(set_up(store, spec, Some(subject))?),
        },
    };
    Ok(Choice::Measure(start.into()))
}

/// `subject` is `None` for a task that finds its own.
pub fn set_up(store: &Store, spec: &Spec, subject: Option<Subject>) -> Result<Setup> {
    let subject = || subject.ok_or_else(|| Error::internal("a task has nothing to measure"));
    match &spec.task {
        Task::CpuSampler(task) => cpu_sampler::set_up(store, spec, task, subject()?),
        Task::PerfAnalyzer(task) => perf_analyzer::set_up(store, spec, task, subject()?),
        Task::Memcheck(task) => memcheck::set_up(store, spec, task, subject()?),
        Task::Massif(task) => massif::set_up(store, spec, task, subject()?),
        Task::Baseline(task) => baseline::set_up(store, task, subject()?),
        Task::Compare(task) => compare::set_up(store, spec, task),
        Task::ExecutionCounts(task) => execution_counts::set_up(store, spec, task, subject()?),
        Task::Counters(task) => counters::set_up(task, subject()?),
        Task::Microbench(task) => microbench::set_up(store, task),
        Task::Latency(task) => latency::set_up(spec, task, subject()?),
        Task::JitTrace(task) => jit_trace::set_up(store, task, subject()?),
    }
}
