//! Time that goes to starting and ending processes, and not to their work.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::rule::{Advice, Evidence, Kind, whole_percent};
use crate::analysis::costs::{Amounts, Tally, under, under_any};
use crate::analysis::time::health;
use crate::model::ownership::is_language_runtime;
use crate::model::profile::{ModuleKind, SHORT_RUNS, Sample};
use crate::model::units::Unit;

const FEWEST_PROCESSES: usize = 20;
/// Of a process's CPU time.
const SHORT_NS: f64 = 6e6;
/// More time than this without a sample, as at a low rate, may be work.
const LONGEST_START_NS: f64 = 3.1e6;
const LEAST_SHARE: f64 = 0.3;
/// Of the short processes' time, at most this is in their own code.
const MOST_WORK: f64 = 0.3;

pub fn advise(evidence: &Evidence<'_>) -> Option<Advice> {
    let (costs, profile) = (evidence.costs, evidence.costs.profile);
    let samples = || costs.series.samples.iter().map(|sample| (profile[sample.thread].pid, sample));
    let by_process = samples().map(|(pid, sample)| (pid, sample.weight)).ranked();
    let short: FxHashSet<u32> = by_process.iter().filter(|(_, cost)| *cost < SHORT_NS).map(|(pid, _)| *pid).collect();
    if short.len() < FEWEST_PROCESSES || costs.series.metric.unit != Unit::Nanoseconds {
        return None;
    }
    let under_main = under_any(profile, |it| it.name == "main" || it.name.starts_with("__libc_start"));
    let is_overhead = |sample: &Sample| {
        let module = profile.module_at(sample.node);
        module.kind == ModuleKind::Kernel
            || (module.path == SHORT_RUNS && sample.weight <= LONGEST_START_NS)
            || (is_language_runtime(&module.path) && !under_main[sample.node.index()])
    };
    let starts_one =
        |name: &str| ["fork", "Fork", "spawn", "execve", "wait4", "waitpid"].iter().any(|it| name.contains(it));
    let marked: Vec<bool> = profile
        .function_ids()
        .map(|id| is_language_runtime(&profile.module_of(id).path) && starts_one(&profile[id].name))
        .collect();
    let (mut stacks, mut all, mut work) = (under(profile, &marked), 0.0, 0.0);
    for (_, sample) in samples().filter(|(pid, _)| short.contains(pid)) {
        stacks[sample.node.index()] |= is_overhead(sample);
        all += sample.weight;
        work += if is_overhead(sample) { 0.0 } else { sample.weight };
    }
    let is_part = |(pid, sample): &(u32, &Sample)| {
        stacks[sample.node.index()]
            && (short.contains(pid) || profile.stack(sample.node).any(|it| marked[profile.function_at(it).index()]))
    };
    let by_function: Tally<_> =
        samples().filter(is_part).map(|(_, it)| (profile.function_at(it.node), it.weight)).collect();
    let share =
        Some(costs.share(by_function.sum())).filter(|&share| share >= LEAST_SHARE && work <= MOST_WORK * all)?;
    let programs = health::by_program(costs).into_iter().sorted_by_key(|it| std::cmp::Reverse(it.processes));
    let mut most = programs.take(3).filter(|it| it.processes > 1).map(|it| format!("{} {}", it.name, it.processes));
    let text = format!(
        "{} of the CPU time goes to starting and ending {} short processes, of {} each on average ({}).",
        whole_percent(share),
        Unit::Count.show(short.len() as f64),
        Unit::Nanoseconds.show(all / short.len() as f64),
        most.join(", ")
    );
    let remedy = (
        "Start fewer processes: give one many inputs at a time (xargs, or one sed or awk over the whole file), use the shell's built-ins, or do the work in one program.",
        "A failure is harder to trace to its input.",
    );
    Some(Advice { stacks, ..Advice::new(Kind::ProcessStartup, by_function.largest()?.0, share, text, remedy) })
}
