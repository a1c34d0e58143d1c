//! The result of a baseline.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::answer::Findings;
use super::next;
use crate::analysis::statistics::scaling::{self, Fit};
use crate::analysis::statistics::{mean, median, quantile, standard_deviation};
use crate::error::{Error, Result};
use crate::experiment::baseline::{TIMINGS, Timings};
use crate::model::execution::Usage;
use crate::model::notice::{Code, NextCall};
use crate::model::style::{Bytes, Seconds, Share, Verbatim};
use crate::model::units::{Unit, decimals, percent, significant};
use crate::spec::Task;
use crate::spec::timing::Baseline;
use crate::store::Store;
use crate::store::replay;
use crate::store::run::{Released, Run};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Fields {
    /// How many runs were timed.
    count: usize,
    pub wall_s: Seconds<Spread>,
    /// Like the figures that follow, the median of the runs.
    user_s: Seconds,
    system_s: Seconds,
    /// CPU time over wall time. 200 is two busy cores.
    cpu_percent: Share,
    /// Of the largest process.
    peak_rss_bytes: Bytes,
    page_faults: u64,
    context_switches: u64,
    output_sha256: String,
    output_stable: bool,
    /// The executables and libraries that ran, of which copies are kept.
    kept: Verbatim<Vec<String>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub points: Vec<Point>,
    scaling: Option<Fit>,
}

/// A percentile is given only with at least two runs above it.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Spread {
    median: Seconds,
    mean: Seconds,
    min: Seconds,
    max: Seconds,
    stddev: Seconds,
    p90: Option<Seconds>,
    p99: Option<Seconds>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Point {
    value: u64,
    /// Without the wait for a CPU, unless the values are `threads`.
    median_s: Seconds,
}

pub fn analyse(run: &Released, task: &Baseline) -> Result<Findings> {
    let timings: Timings = run.read_json(TIMINGS)?;
    let case = timings
        .cases
        .last()
        .ok_or_else(|| Error::format(&run.path(TIMINGS), "it holds no timings. Make the run again."))?;
    let (walls, round) = (case.walls(), |seconds| Seconds(significant(seconds, 4)));
    let typical = |figure| case.median_of(figure);
    let tail =
        |fraction: f64| (walls.len() as f64 * (1.0 - fraction) > 1.99).then(|| round(quantile(&walls, fraction)));
    let curve = |figure: fn(&Usage) -> f64| {
        let timed = timings.cases.iter().filter(|case| !case.runs.is_empty());
        Vec::from_iter(timed.filter_map(|case| Some((case.value? as f64, case.median_of(figure)))))
    };
    // Threads also wait for each other's cores, which is a part of how they scale.
    let times = curve(if task.threads { |usage| usage.wall_s } else { Usage::unqueued_s });
    let points =
        Vec::from_iter(times.iter().map(|&(value, time)| Point { value: value as u64, median_s: round(time) }));
    let fit = || match task.threads {
        true => scaling::amdahl(&times),
        // The waits of a command's other threads and processes are not known, and a longer run has more than its share.
        false if run.record.warns(Code::Noisy) => scaling::growth(&times).or(scaling::growth(&curve(Usage::cpu_s))),
        false => scaling::growth(&times),
    };
    let fields = Fields {
        count: walls.len(),
        wall_s: Seconds(Spread {
            median: round(median(&walls)),
            mean: round(mean(&walls)),
            min: round(quantile(&walls, 0.0)),
            max: round(quantile(&walls, 1.0)),
            stddev: Seconds(significant(standard_deviation(&walls), 2)),
            p90: tail(0.9),
            p99: tail(0.99),
        }),
        user_s: round(typical(|usage| usage.user_s)),
        system_s: round(typical(|usage| usage.system_s)),
        cpu_percent: Share(decimals(typical(|usage| percent(usage.cpu_s(), usage.wall_s)), 1)),
        peak_rss_bytes: Bytes(typical(|usage| usage.peak_rss_bytes as f64) as u64),
        page_faults: typical(|usage| (usage.minor_faults + usage.major_faults) as f64) as u64,
        context_switches: typical(|usage| (usage.voluntary_switches + usage.involuntary_switches) as f64) as u64,
        output_sha256: timings.output_sha256,
        output_stable: timings.output_is_stable,
        kept: Verbatim(run.record.binaries.iter().map(|binary| binary.path.clone()).collect()),
        scaling: (times.len() >= 3).then(fit),
        points,
    };
    let seconds = |Seconds(seconds)| Unit::Seconds.show(seconds);
    let growth = fields.scaling.as_ref().map(|fit| match fit.serial_fraction {
        Some(serial) => format!(" {:.0}% of it is serial.", 100.0 * serial),
        None if fit.model == "unknown" => " No model fits its growth.".into(),
        None => format!(" It grows as {}.", [std::slice::from_ref(&fit.model), &fit.also_fits].concat().join(" or ")),
    });
    let Spread { median, min, max, .. } = *fields.wall_s;
    let times = match fields.count {
        1 => format!("One run took {}.", seconds(median)),
        count => format!("The median of {count} runs is {} ({} to {}).", seconds(median), seconds(min), seconds(max)),
    };
    let summary = times + &growth.unwrap_or_default();
    let profile = next::same_command(run, Task::CpuSampler(Default::default()), "Find where the time goes.")
        .filter(|_| case.value.is_none());
    let compare =
        NextCall::new("compare", json!({"baseline": run.id()}), "After a change, prove the gain.").needing("estimate");
    let compare = replay::needs(&run.record).into_iter().fold(compare, NextCall::needing);
    Ok(Findings {
        next: profile.into_iter().chain(run.spec.run.duration_s.is_none().then_some(compare)).collect(),
        ..Findings::new(summary, &fields)
    })
}

/// How much longer a profiled run took than the newest baseline of the same command and build.
pub fn overhead_percent(store: &Store, profiled: &Run) -> Option<f64> {
    let (command, execution) = profiled.record.command.as_ref().zip(profiled.record.execution.as_ref())?;
    let program = profiled.record.binaries.iter().find(|binary| binary.path == command.program)?;
    let is_same = |run: &Run| {
        matches!(run.spec.task, Task::Baseline(_))
            && run.released().is_some()
            && run.record.command.as_ref() == Some(command)
            && run.record.binaries.iter().any(|binary| binary.kept == program.kept)
    };
    let timings: Timings = store.runs().take(100).find(is_same)?.released()?.read_json(TIMINGS).ok()?;
    let unprofiled = median(&timings.cases.last()?.walls());
    Some(decimals(percent(execution.usage.wall_s - unprofiled, unprofiled), 1))
}
