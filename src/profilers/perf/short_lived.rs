//! The time of many short processes. Each starts its own timer, and may end before that first fires.

use rustc_hash::FxHashMap;

use crate::model::builder::ProfileBuilder;
use crate::model::execution::Usage;
use crate::model::profile::*;
use crate::model::units::Unit;

const FEWEST_PROCESSES: usize = 20;
/// Of the CPU time.
const LEAST_SHARE: f64 = 0.1;
/// A process also runs after perf has seen it end, and has a timer for each CPU.
const MOST_STRETCH: f64 = 3.0;

/// Gives each process one more sample, for its part of the CPU time that the kernel accounted and no sample has.
pub fn add_their_time(profile: &mut Profile, used: &Usage, period_ns: f64, is_delayed: bool) {
    let mut lives = std::mem::take(&mut profile.lives);
    // Only the first sample tells when a delay was over. Without one, dozens of processes can end before that.
    lives.retain(|life| !is_delayed || life.ended > 0);
    let [series] = &profile.series[..] else { return };
    if lives.len() < FEWEST_PROCESSES || series.metric.unit != Unit::Nanoseconds || profile.partial {
        return;
    }
    let mut sampled: FxHashMap<u32, f64> = FxHashMap::default();
    series.samples.iter().for_each(|sample| *sampled.entry(profile[sample.thread].pid).or_default() += sample.weight);
    let rest = |life: &Life| {
        (life.length as f64 - sampled.get(&life.thread.pid).unwrap_or(&0.0)).clamp(0.1 * period_ns, period_ns)
    };
    let rests: Vec<f64> = lives.iter().map(rest).collect();
    let (all, missing) =
        (rests.iter().sum::<f64>(), 1e9 * used.cpu_s() - series.total() - profile.lost_samples as f64 * period_ns);
    let stretch = (missing / all).min(MOST_STRETCH);
    if stretch * all < LEAST_SHARE * 1e9 * used.cpu_s() || stretch <= 0.0 {
        return;
    }
    let mut threads: FxHashMap<Thread, ThreadId> =
        profile.threads.iter().cloned().zip((0..).map(ThreadId::at)).collect();
    let mut builder = ProfileBuilder::extending(std::mem::take(profile));
    let module = builder.module(SHORT_RUNS);
    for (Life { thread, ended, .. }, rest) in lives.into_iter().zip(rests) {
        let function = builder.function(module, FunctionKind::Named, &format!("[short runs of {}]", thread.name));
        let location = builder.location(Location::in_function(function));
        let node = builder.node(None, location);
        let thread = *threads.entry(thread).or_insert_with_key(|thread| builder.thread(thread.clone()));
        builder.profile.series[0].samples.push(Sample { node, thread, time: ended, weight: (rest * stretch).round() });
    }
    *profile = builder.profile;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_that_ended_before_the_first_sample_counts_unless_sampling_was_delayed() {
        let counted = [false, true].map(|is_delayed| {
            let mut profile = crate::model::builder::profile_of(&["main 1"]);
            let life = |pid: u32| {
                let thread = Thread { pid, tid: pid, name: "true".into() };
                Life { thread, ended: pid.saturating_sub(10).into(), length: 500_000 }
            };
            (profile.lives, profile.series[0].metric.unit) = ((1..=40).map(life).collect(), Unit::Nanoseconds);
            add_their_time(&mut profile, &Usage { user_s: 0.02, ..Usage::default() }, 1e6, is_delayed);
            profile.series[0].samples.len() - 1
        });
        assert_eq!(counted, [40, 30]);
    }
}
