//! When CPU time can stand for wall time, and whether two programs on one core keep their speeds.

use crate::analysis::statistics::{all_beyond, median, speedup};
use crate::model::execution::Usage;

/// Of a program's CPU time. A runtime's helpers may have the rest.
const ON_ONE_THREAD: f64 = 0.8;
/// Of a run's time: what it may wait, and how far the sides may differ in that or in their helpers' work.
const LITTLE_WAIT: f64 = 0.05;
const ALIKE: f64 = 0.005;
/// Of the helpers' time, from run to run.
const HELPERS_VARY: f64 = 0.3;
/// What it takes to start a program and to see it end.
const SLACK_S: f64 = 0.002;
const CROWDED: f64 = 0.01;
/// A side that takes this much longer at its best, for sharing a core, has lost its caches to the other.
const SLOWED: f64 = 1.15;
/// While each pair in turn is this far from the others' result, on one side of it, more are run.
const FAR_APART: f64 = 1.05;
const ERROR_RATE_TO_OVERRULE: f64 = 0.02;

/// Old, new.
type Pairs = [(Usage, Usage)];

pub fn cpu_times(pairs: &Pairs) -> Vec<(f64, f64)> {
    pairs.iter().map(|(old, new)| (old.cpu_s(), new.cpu_s())).collect()
}

/// By side. Noise only ever adds to these figures.
fn least(pairs: &Pairs, figure: impl Fn(&Usage) -> f64) -> [f64; 2] {
    pairs.iter().fold([f64::MAX; 2], |[old, new], it| [old.min(figure(&it.0)), new.min(figure(&it.1))])
}

/// By how much a run is longer than its CPU time, or shorter. A program gives up its CPU once by ending. If that is all,
/// the rest of its time was the machine's.
fn gap_s(run: &Usage) -> f64 {
    (if run.voluntary_switches <= 1 { run.first_thread_s } else { run.wall_s - run.queued_s }) - run.cpu_s()
}

/// Completes "The program ...". `None` if both sides only compute, on one thread.
pub fn more_than_cpu(in_turn: &Pairs) -> Option<&'static str> {
    let [cpu, gaps] = [Usage::cpu_s, gap_s].map(|figure| least(in_turn, figure));
    let helpers = least(in_turn, |it| it.cpu_s() - it.first_thread_s);
    let run_s = cpu[0].max(cpu[1]);
    let room_s = ALIKE * run_s + SLACK_S + HELPERS_VARY * helpers[0].min(helpers[1]).max(0.0);
    let differ = |[old, new]: [f64; 2]| (old - new).abs() > room_s;
    if helpers.iter().zip(cpu).any(|(part, all)| *part > (1.0 - ON_ONE_THREAD) * all) || differ(helpers) {
        Some("works on several threads or processes")
    } else if gaps[0].max(gaps[1]) > LITTLE_WAIT * run_s + SLACK_S || differ(gaps) {
        Some("waits")
    } else {
        None
    }
}

/// Whether other work has kept its runs from a core.
pub fn is_crowded(in_turn: &Pairs) -> bool {
    let sum = |figure: fn(&Usage) -> f64| in_turn.iter().map(|(old, new)| figure(old) + figure(new)).sum::<f64>();
    sum(|it| it.queued_s) > CROWDED * sum(|it| it.wall_s)
}

/// The programs share their caches on one core, so a change in the working set counts for less there, or for more.
pub fn disagree(in_turn: &Pairs, together: &Pairs) -> bool {
    let [old, new] = least(together, Usage::cpu_s);
    let alone = |side: fn(&(Usage, Usage)) -> f64| median(&Vec::from_iter(in_turn.iter().map(side)));
    let is_slowed = old > SLOWED * alone(|it| it.0.cpu_s()) || new > SLOWED * alone(|it| it.1.cpu_s());
    let Some(found) = speedup(&cpu_times(together), ERROR_RATE_TO_OVERRULE) else { return false };
    let left_over = Vec::from_iter(cpu_times(in_turn).into_iter().map(|(old, new)| (old, new * found.estimate)));
    is_slowed
        || all_beyond(&left_over, FAR_APART)
        || speedup(&left_over, ERROR_RATE_TO_OVERRULE).is_some_and(|it| it.low > 1.0 || it.high < 1.0)
}
