//! Calls that follow from a run, and that work as written.

use crate::model::notice::{Code, NextCall};
use crate::model::waiting::Clock;
use crate::profilers::SAMPLERS;
use crate::profilers::sampler::Ability;
use crate::spec::profiles::{CpuSampler, ExecutionCounts};
use crate::spec::shared::{Labels, RunArguments, Shared};
use crate::spec::{Spec, Task, Written};
use crate::store::run::Run;

/// Of the sampler that made the run.
pub fn has_ability(run: &Run, ability: Ability) -> bool {
    let name = run.record.profiler.as_ref().map(|profiler| profiler.name.as_str());
    SAMPLERS.iter().any(|kind| Some(kind.name) == name && kind.has(ability))
}

/// The same call again, with another `task`.
pub fn repeat(run: &Run, task: Task, why: &str) -> NextCall {
    let Written { tool, arguments, .. } = Spec { task, ..run.spec.clone() }.write();
    with_needs(run, NextCall::new(&tool, arguments, why))
}

/// A task without a subject.
pub fn bare(task: Task, why: &str) -> NextCall {
    let Written { tool, arguments, .. } = Spec::new(task, Shared::default()).write();
    NextCall::new(&tool, arguments, why)
}

/// Another task on the same command. `None` for a run that had no command.
pub fn same_command(run: &Run, task: Task, why: &str) -> Option<NextCall> {
    on_command_of(run, &run.spec.at_last_value(), task, why)
}

/// `spec` has the run's command, or one that follows from it.
pub fn on_command_of(run: &Run, spec: &Spec, task: Task, why: &str) -> Option<NextCall> {
    run.record.command.as_ref().filter(|_| spec.pid.is_none() || task.can_attach())?;
    if spec.run.load.command.is_some() && !task.takes_load() {
        return None;
    }
    // Counts are joined only to a run that ended by itself, for which a planned end meant nothing.
    let is_joined = task.sampled_run().is_some();
    let shared = Shared {
        run: RunArguments {
            timeout_s: None,
            duration_s: spec.run.duration_s.filter(|_| !is_joined),
            ..spec.run.clone()
        },
        labels: Labels { name: spec.labels.name.clone(), ..Labels::default() },
    };
    let whole = Spec { command: spec.command.clone(), pid: spec.pid, ..Spec::new(task.clone(), shared) }.write();
    // What is new comes first.
    let mut call = bare(task, why);
    call.arguments.as_object_mut()?.extend(whole.arguments.as_object()?.clone());
    Some(with_needs(run, call))
}

pub fn simulation(run: &Run, why: &str) -> Option<NextCall> {
    let task = ExecutionCounts { profiler: Some("cachegrind".into()), ..ExecutionCounts::default() };
    same_command(run, Task::ExecutionCounts(task), why)
}

/// The same call at half the size too. The size is taken to be the command's one large number, if it has one.
pub fn at_two_sizes(run: &Run) -> Option<NextCall> {
    let task = run.spec.task.sampling().filter(|task| task.values.is_empty() && task.clock != Some(Clock::Wall))?;
    let mut command =
        run.spec.command.clone().filter(|_| run.covers_whole_program() && run.spec.run.duration_s.is_none())?;
    let size =
        |(index, word): (usize, &String)| Some((index, word.parse().ok().filter(|it| (8..=1 << 40).contains(it))?));
    let sizes: Vec<(usize, u64)> = command.iter().enumerate().skip(1).filter_map(size).collect();
    let [(index, size)] = sizes[..] else {
        let why = "Test whether the cost grows faster than the input: put {} in `command` for its size, or in its file's name, and give two sizes.";
        return Some(repeat(run, run.spec.task.clone(), why).needing("values"));
    };
    command[index] = "{}".into();
    let task = Task::CpuSampler(CpuSampler { values: vec![size / 2, size], ..task.clone() });
    let Written { tool, arguments, .. } = Spec { task, command: Some(command), ..run.spec.clone() }.write();
    let why = format!("If {size} is the size of the input, this tests whether the cost grows faster than it.");
    Some(with_needs(run, NextCall::new(&tool, arguments, &why)))
}

/// The same call, with its calls counted.
pub fn with_counts(run: &Run) -> Option<NextCall> {
    let task = run.spec.task.sampling().filter(|task| !task.count_calls && task.clock != Some(Clock::Wall))?;
    let can_repeat = run.spec.command.is_some() && run.covers_whole_program() && run.spec.run.duration_s.is_none();
    let why = "If the command is safe to run twice: count its calls, and see which repeat their arguments.";
    can_repeat.then(|| repeat(run, Task::CpuSampler(CpuSampler { count_calls: true, ..task.clone() }), why))
}

/// For a CPU profile of a program that mostly waited.
pub fn on_the_wall_clock(run: &Run) -> Option<NextCall> {
    let delay_ms = run.spec.task.sampling().and_then(|task| task.delay_ms);
    let task = Task::CpuSampler(CpuSampler { clock: Some(Clock::Wall), delay_ms, ..CpuSampler::default() });
    same_command(run, task, "See where it waits, and for what.").filter(|_| run.record.warns(Code::MostlyWaiting))
}

fn with_needs(run: &Run, call: NextCall) -> NextCall {
    let secrets = run.record.command.iter().flat_map(|command| &command.secret_env);
    secrets.fold(call.needing("estimate"), |call, name| call.needing(format!("env.{name}")))
}
