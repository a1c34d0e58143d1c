//! How much of the truth a profile holds.

use itertools::Itertools;

use crate::analysis::costs::{Amounts, Costs, under_any};
use crate::analysis::names::matching::is_entry_point;
use crate::model::execution::Usage;
use crate::model::language::Language;
use crate::model::profile::*;
use crate::model::units::{Unit, percent};

/// The share of samples whose stack reaches the root of its thread. `None` without stacks, or if nothing tells.
pub fn stacks_complete_percent(costs: &Costs<'_>) -> Option<f64> {
    let profile = costs.profile;
    let is_marker = |function: &Function| function.kind == FunctionKind::Marker && function.name == INCOMPLETE_STACK;
    let marks_its_cuts = profile.calls == Calls::UnwoundStacks
        || (profile.calls == Calls::ReportedStacks && profile.functions.iter().any(is_marker));
    if !(marks_its_cuts || profile.calls == Calls::Stacks) || costs.series.samples.is_empty() {
        return None;
    }
    // A script may have a `main` or a `start` anywhere.
    let is_native = |function: &Function| function.language.is_none_or(|it| it == Language::Go);
    let reaches_entry = under_any(profile, |function| is_native(function) && is_entry_point(&function.name));
    let was_lost = under_any(profile, is_marker);
    let is_complete = |node: NodeId| reaches_entry[node.index()] || (marks_its_cuts && !was_lost[node.index()]);
    Some(costs.percent(costs.sum_where(is_complete)))
}

/// The share of wall time in which at least one thread was on a CPU.
pub fn running_percent(series: Option<&Series>, window: &Usage) -> f64 {
    // CPU time counts twice when two threads run at once. The samples show how often they did.
    let mut without_overlap = 1.0;
    if let Some(series) = series.filter(|series| series.metric.unit == Unit::Nanoseconds && series.samples.len() > 1) {
        let in_order =
            series.samples.iter().map(|it| (it.time, it.thread, it.weight)).sorted_unstable_by_key(|it| it.0);
        let switches = in_order.tuple_windows().filter(|((_, left, _), (_, entered, _))| left != entered);
        let overlaps = switches.map(|((before, ..), (time, _, weight))| (weight - (time - before) as f64).max(0.0));
        without_overlap -= overlaps.sum::<f64>() / series.total();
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
    costs.leaves().map(|(node, weight)| (profile[profile.function_at(node)].module, weight)).ranked()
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
    let by_thread = costs.series.samples.iter().map(|sample| (sample.thread, sample.weight));
    let leaders: rustc_hash::FxHashMap<u32, &Thread> =
        profile.threads.iter().filter(|thread| thread.pid == thread.tid).map(|thread| (thread.pid, thread)).collect();
    let program = |thread: &'a Thread| {
        if thread.pid == thread.tid { thread } else { leaders.get(&thread.pid).unwrap_or(&thread) }
    };
    let by_process =
        by_thread.ranked().into_iter().map(|(id, cost)| ((program(&profile[id]).name.as_str(), profile[id].pid), cost));
    let by_name = by_process.ranked().into_iter().map(|((name, _), cost)| (name, cost)).collect_vec();
    let processes = by_name.iter().counts_by(|&(name, _)| name);
    let programs = by_name.into_iter().ranked().into_iter();
    programs.map(|(name, cost)| Program { name, cost, processes: processes[name] }).collect()
}
