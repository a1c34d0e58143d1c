//! How much of the truth a profile holds.

use crate::analysis::costs::{Costs, Tally, under_any};
use crate::analysis::names::matching::is_entry_point;
use crate::model::execution::Usage;
use crate::model::language::Language;
use crate::model::profile::*;
use crate::model::units::{Unit, percent};

/// The share of samples whose stack reaches the root of its thread. `None` without stacks, or without known roots.
pub fn stacks_complete_percent(costs: &Costs<'_>) -> Option<f64> {
    let profile = costs.profile;
    if !profile.calls.has_stacks() || profile.calls == Calls::ReportedStacks || costs.series.samples.is_empty() {
        return None;
    }
    let reaches_entry = under_any(profile, |function| is_entry_point(&function.name));
    let was_lost = under_any(profile, |function| function.kind == FunctionKind::Marker);
    let is_complete = |node: NodeId| {
        reaches_entry[node.index()] || (profile.calls == Calls::UnwoundStacks && !was_lost[node.index()])
    };
    Some(costs.percent(costs.sum_where(is_complete)))
}

/// The share of wall time in which at least one thread was on a CPU.
pub fn running_percent(series: Option<&Series>, window: &Usage) -> f64 {
    // CPU time counts twice when two threads run at once. The samples show how often they did.
    let mut without_overlap = 1.0;
    if let Some(series) = series.filter(|series| series.metric.unit == Unit::Nanoseconds && series.samples.len() > 1) {
        let mut moments: Vec<(u64, ThreadId, f64)> =
            series.samples.iter().map(|s| (s.time, s.thread, s.weight)).collect();
        moments.sort_unstable_by_key(|&(time, ..)| time);
        let overlap = |pair: &[(u64, ThreadId, f64)]| {
            if pair[0].1 == pair[1].1 { 0.0 } else { (pair[1].2 - (pair[1].0 - pair[0].0) as f64).max(0.0) }
        };
        without_overlap -= moments.windows(2).map(overlap).sum::<f64>() / series.total();
    }
    percent(window.cpu_s() * without_overlap, window.wall_s).min(100.0)
}

/// The share of the cost that has a frame of this language on its stack.
pub fn share_in(costs: &Costs<'_>, language: Language) -> f64 {
    share_under(costs, |function| function.language == Some(language))
}

pub fn share_under(costs: &Costs<'_>, test: impl Fn(&Function) -> bool) -> f64 {
    let marked = under_any(costs.profile, test);
    costs.share(costs.sum_where(|node| marked[node.index()]))
}

/// Each module's own cost, largest first.
pub fn by_module(costs: &Costs<'_>) -> Vec<(ModuleId, f64)> {
    let profile = costs.profile;
    costs
        .leaves()
        .map(|(node, weight)| (profile[profile.function_at(node)].module, weight))
        .collect::<Tally<_>>()
        .ranked()
}

pub struct Program<'a> {
    /// That of its main thread.
    pub name: &'a str,
    pub cost: f64,
    /// Those that have any of the cost.
    pub processes: usize,
}

/// The costliest first.
pub fn by_program<'a>(costs: &Costs<'a>) -> Vec<Program<'a>> {
    let profile = costs.profile;
    let by_thread: Tally<ThreadId> = costs.series.samples.iter().map(|sample| (sample.thread, sample.weight)).collect();
    let leaders: rustc_hash::FxHashMap<u32, &Thread> =
        profile.threads.iter().filter(|thread| thread.pid == thread.tid).map(|thread| (thread.pid, thread)).collect();
    let program = |thread: &'a Thread| {
        if thread.pid == thread.tid { thread } else { leaders.get(&thread.pid).unwrap_or(&thread) }
    };
    let by_process =
        by_thread.ranked().into_iter().map(|(id, cost)| ((program(&profile[id]).name.as_str(), profile[id].pid), cost));
    let mut programs: std::collections::BTreeMap<&str, Program<'a>> = Default::default();
    for ((name, _), cost) in by_process.collect::<Tally<_>>().ranked() {
        let program = programs.entry(name).or_insert(Program { name, cost: 0.0, processes: 0 });
        (program.cost, program.processes) = (program.cost + cost, program.processes + 1);
    }
    let mut programs: Vec<Program<'a>> = programs.into_values().collect();
    programs.sort_by(|a, b| b.cost.total_cmp(&a.cost));
    programs
}
